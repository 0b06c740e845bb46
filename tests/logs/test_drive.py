"""Physics, window rows, labels in DATA, exports and the metres command."""

import csv
import math

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner

from edge_runtime.common.errors import UserError
from edge_runtime.store.export import write_export
from edge_runtime.store.notes import Note
from tests.support.logs import CHANNELS, HEADER, as_text, log_rows, read, said, write, write_site
from tests.support.machine import build
from tests.support.recording import record
from trainer.cli import commands
from trainer.logs.logs import read_samples

WINDOWS = '[log]\nrows = "windows"'
RINGS = [[100.0 + 1.5 * n, 9000.0 + n, 2000.0, 5.0, 50.0] for n in range(30)]
RING_HEADER = ["chainage", "thrust", "torque", "rpm", "speed"]
RING_CHANNELS = "".join(
    line for line in CHANNELS.splitlines(True) if line.split(",")[0] in ["name", *RING_HEADER]
)


def samples(site, path):
    return tuple(map(np.concatenate, zip(*read_samples([path], site), strict=True)))


def test_the_builder_gets_the_logs_own_values(tmp_path, site, rows):
    path = write(tmp_path / "log.csv", as_text(rows))
    time_s, values = samples(site, path)
    assert values[:, 1:].tolist() == [row[1:] for row in rows]
    live = build(site, time_s, values, range(1, len(rows))).metres
    for core_only in (False, True):
        metres = read(site, path, core_only=core_only).metres
        assert [m.stretch.core.tolist() for m in metres] == [m.stretch.core.tolist() for m in live]


@pytest.mark.parametrize("strokes", [1, 6])
@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("speed,mm/min", "speed,cm/min", '"speed"'),
        ("thrust,kN", "thrust,MN", '"thrust"'),
        ("torque,kNm", "torque,Nm", '"torque"'),
        ("rpm,rpm,rpm", "rpm,rpm,rev/s", '"rpm"'),
        ("chainage,m", "chainage,km", '"chainage"'),
        ("chainage,m", "chainage,mm", '"chainage"'),
        ("speed,mm/min\npenetration,penetration,mm/rev", "speed,m/h", '"speed"'),
        ("stroke,mm", "stroke,cm", '"stroke"'),
    ],
)
def test_a_wrong_unit_is_refused_by_name(tmp_path, strokes, right, wrong, named):
    site = write_site(tmp_path, channels=CHANNELS.replace(right, wrong))
    rows = log_rows(strokes)
    if "speed,m/h" in wrong:
        rows = [[*row[:6], row[6] / 4, *row[7:]] for row in rows]  # a speed that is still possible
    with pytest.raises(UserError, match=named):
        read(site, write(tmp_path / "log.csv", as_text(rows)))


@pytest.mark.parametrize("strokes", [1, 6])
def test_a_wrong_direction_is_refused(tmp_path, site, strokes):
    with pytest.raises(UserError, match='chainage_direction = "decreasing"'):
        read(site, write(tmp_path / "log.csv", as_text(log_rows(strokes, forward=-1))))


@pytest.mark.parametrize("share", [0, 0.5])
@pytest.mark.parametrize("name", ["thrust", "torque", "speed"])
def test_a_channel_that_turns_a_thousand_times_smaller_is_refused(tmp_path, site, name, share):
    rows = log_rows(6)
    for row in rows[int(len(rows) * share) :]:
        row[HEADER.index(name)] /= 1000
    with pytest.raises(UserError, match=f'"{name}"'):
        read(site, write(tmp_path / "log.csv", as_text(rows)))


def test_a_survey_correction_is_no_fault(tmp_path, site, rows):
    for row in rows[1600:]:
        row[1] += 40
    assert "Chainage corrections: once" in said(
        read(site, write(tmp_path / "a.csv", as_text(rows)))
    )


@pytest.mark.parametrize("start_m", [1200, 0])
@pytest.mark.parametrize("unset", [0.0, math.nan])
def test_metres_bored_before_the_chainage_came_are_labelled_from_it(
    tmp_path, site, rows, start_m, unset
):
    first_m = next(row[1] for row in rows if row[4] > 400) - 1200 + start_m
    for number, row in enumerate(rows):
        row[1] = unset if number < len(rows) * 0.7 else row[1] - 1200 + start_m
    drive = read(site, write(tmp_path / "log.csv", as_text(rows)))
    metres = [metre.stretch for metre in drive.metres]
    assert not any(one.faults for one in metres)
    assert metres[0].from_m == pytest.approx(first_m, abs=0.15)
    assert metres[-1].from_m == start_m + 3
    assert sum(one.covered_m for one in metres) == pytest.approx(3.45, abs=0.05)  # less free pushes
    assert not np.isnan([one.chainage_m for one in drive.slices]).any()


def test_a_passing_fault_costs_only_its_metres(tmp_path, site):
    rows = log_rows(6)
    sound = read(site, write(tmp_path / "sound.csv", as_text(rows)))
    for row in rows[2800:2900]:
        row[7] *= 3
    drive = read(site, write(tmp_path / "log.csv", as_text(rows)))
    assert f"marks 1 of {len(sound.metres)} metres" in said(drive)
    (spoiled,) = [metre for metre in drive.metres if metre.fault]
    assert np.isnan(spoiled.stretch.core[[0, 1, 3, 4]]).tolist() == [False, False, False, True]


def test_window_rows_keep_their_order_and_their_blanks(tmp_path):
    site = write_site(tmp_path, WINDOWS, RING_CHANNELS)
    rings = [
        *RINGS[:10],
        [115.0, 0.0, 0.0, 0.0, 0.0],
        [116.5, "#DIV/0!", 1.0, 1.0, 9.0],
        *RINGS[12:],
    ]
    write(
        tmp_path / "logs/a.csv", as_text([*rings[15:], ["Total", 1.0, 1.0, 1.0, 1.0]], RING_HEADER)
    )
    write(tmp_path / "logs/b.csv", as_text(rings[:20], RING_HEADER))
    stretches = [metre.stretch for metre in read(site, tmp_path / "logs").metres]
    assert [s.chainage_m for s in stretches] == [ring[0] for ring in RINGS]
    assert [n for n, s in enumerate(stretches) if not s.samples] == [10, 11]


def test_window_rows_can_be_replayed(tmp_path):
    site = write_site(tmp_path, WINDOWS, RING_CHANNELS)
    time_s, values = samples(site, write(tmp_path / "log.csv", as_text(RINGS, RING_HEADER)))
    assert (time_s.tolist(), values.tolist()) == (list(range(1, 31)), RINGS)


def test_labels_in_window_rows_are_no_input(tmp_path):
    site = write_site(tmp_path, WINDOWS, RING_CHANNELS + "ucs_mpa,,\n")
    cells = [["Ⅲb", 80.0], ["", ">250"], ["4", ""]]
    rings = [ring + rock for ring, rock in zip(RINGS, cells, strict=False)]
    path = write(tmp_path / "log.csv", as_text(rings, [*RING_HEADER, "Rock class", "ucs_mpa"]))
    drive = read(site, path, labels=True)
    assert [(x.row, x.value) for x in drive.labels.labels["rock_class"]] == [(0, "III"), (2, "IV")]
    assert [x.value for x in drive.labels.labels["ucs_mpa"]] == [80, 250]
    assert np.isnan(drive.metres[0].stretch.means[-1])


def test_labels_in_a_log_of_samples(tmp_path, site, rows):
    text = as_text([[*r, "II" if r[1] < 1202 else "V"] for r in rows], [*HEADER, "rock_class"])
    labels = read(site, write(tmp_path / "log.csv", text), labels=True).labels.labels["rock_class"]
    assert [(x.value, round(x.from_m), round(x.to_m)) for x in labels] == [
        ("II", 1200, 1202),
        ("V", 1202, 1204),
    ]


def test_exports_add_up_with_each_other_and_with_logs(tmp_path):
    lines = CHANNELS.splitlines()
    addressed = [f"{line},{4 * n},float64" for n, line in enumerate(lines[1:])]
    channels = "\n".join([f"{lines[0]},address,type", *addressed])
    site = write_site(tmp_path / "site", '[plc]\naddressing = "zero-based"', channels)
    rows = log_rows(4)
    whole = write(tmp_path / "whole.csv", as_text(rows))
    time_s, values = samples(site, whole)
    notes = [
        msgspec.convert({"kind": "mapping", "from_m": a, "to_m": b, "rock_class": c}, Note)
        for a, b, c in [(1201, 1205, "III"), (1204, 1206, "V")]
    ]
    record(site, tmp_path / "state", time_s[1500:3000], values[1500:3000])
    write_export(tmp_path / "state", site, tmp_path / "sticks/1")
    record(site, tmp_path / "state", time_s[3000:], values[3000:], notes)
    write_export(tmp_path / "state", site, tmp_path / "sticks/2")

    early = write(tmp_path / "early.csv", as_text(rows[:2100]))
    drive, expected = read(site, tmp_path / "sticks", early, labels=True), read(site, whole)
    for metre, other in zip(drive.metres, expected.metres, strict=True):
        assert (metre.stretch.from_m, metre.stretch.metre) == (
            other.stretch.from_m,
            other.stretch.metre,
        )
        assert metre.stretch.bored_m == pytest.approx(other.stretch.bored_m, abs=0.1)
        assert metre.stretch.samples == pytest.approx(other.stretch.samples, rel=0.1)
        assert metre.stretch.means[3:] == pytest.approx(other.stretch.means[3:], rel=0.01)
    mapped = [(x.from_m, x.to_m, x.value) for x in drive.labels.labels["rock_class"]]
    assert mapped == [(1201, 1204, "III"), (1204, 1206, "V")]
    alone = read(site, tmp_path / "sticks", labels=False).labels.labels["rock_class"]
    assert [(x.from_m, x.to_m, x.value) for x in alone] == mapped
    assert "Passed over" not in said(drive)
    other_machine = msgspec.structs.replace(site.machine, name="other")
    with pytest.raises(UserError, match='of the machine "test"'):
        read(msgspec.structs.replace(site, machine=other_machine), tmp_path / "sticks")


def run(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)))


def test_the_command_can_write_into_its_own_data_folder_twice(tmp_path, rows):
    write_site(tmp_path)
    log, out = write(tmp_path / "log.csv", as_text(rows)), tmp_path / "metres.csv"
    for options in ([], ["--all-channels"]):
        result = run("metres", tmp_path, "--site", tmp_path, "--out", out, *options)
        assert "Wrote 4 metres" in result.output
    metre = list(csv.DictReader(out.read_text().splitlines()))[1]
    assert (metre["chainage_m"], metre["complete"], metre["fpi"]) == ("1201.5", "1", "")
    assert metre["oil_mean"] == "45.0"
    result = run("metres", tmp_path, "--site", tmp_path, "--out", log)
    assert "one of the files being read" in result.stderr
    assert log.read_text() == as_text(rows)


def test_the_channels_read_change_no_verdict(tmp_path, rows):
    spare = ["water", "air", "grease"]
    site = write_site(tmp_path, channels=CHANNELS + "".join(f"{name},,\n" for name in spare))
    rows = [[*row, 1.0, 2.0, 3.0] for row in rows]
    del rows[900][3]  # every later field of this row is shifted
    write(tmp_path / "logs/a.csv", as_text(rows, HEADER + spare))
    for core_only in (False, True):
        assert "too few fields: 1," in said(read(site, tmp_path / "logs", core_only=core_only))
    write(tmp_path / "logs/b.csv", as_text([[1, 2, 3]] * 5, spare))
    for core_only in (False, True):
        with pytest.raises(UserError, match='no column "thrust"'):
            read(site, tmp_path / "logs", core_only=core_only)


def test_a_narrow_log_of_a_wide_site_is_read_in_bounded_parts(tmp_path, rows):
    absent = "".join(f"absent {number},,\n" for number in range(4000))
    wide = write_site(tmp_path / "site", channels=CHANNELS + absent)
    batches = read_samples([write(tmp_path / "log.csv", as_text(rows))], wide)
    sizes = [values.size for _, values in batches]
    assert sum(sizes) == len(rows) * len(wide.channels) > 8e6
    assert max(sizes) < 5.5e6

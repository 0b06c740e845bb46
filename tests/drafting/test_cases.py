"""Small invented files, each of a kind that was once misread, and further ones of each kind."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support.newcomer import CORE, NAMES, Newcomer, assert_drive, loads, rings

CASES = Path(__file__).parent / "fixtures"
ROCK = CASES / "rock"


def case(user, name):
    user.log = CASES / (name if (CASES / name).is_dir() else f"{name}.csv")
    return user.init()


def add_to_log_section(user, line):
    path = user.site / "site.toml"
    path.write_text(path.read_text("utf-8").replace("[log]\n", f"[log]\n{line}\n"), "utf-8")


def by_class(user, name, *more, site=ROCK / "site"):
    out, rock = user.folder / "report", ROCK / f"{name}.csv"
    user.run("report", ROCK / "log.csv", "--site", site, "--rock", rock, "--out", out, *more)
    return json.loads((out / "ground.json").read_text("utf-8"))["metres_by_class"].get("mapped", {})


@pytest.mark.parametrize("name", ["middle-record-dropped", "middle-record-last"])
def test_three_records_of_one_interval(user, name):
    assert by_class(user, name) == {"III": 200}
    assert "from 2100.0 to 2300.0 its rock_class II contradicts V" in user.said
    tender = "--baseline", ROCK / f"{name}.csv", "--out", user.folder
    user.run("report", ROCK / "log.csv", "--site", ROCK / "site", *tender, status=1)
    assert "contradicts" in user.said


def test_class_shares(user):
    tender = "--baseline", ROCK / "class-shares.csv"
    assert by_class(user, "class-shares", *tender) == {"II": 280, "III": 100, "IV": 20}


@pytest.mark.parametrize(
    "name",
    ["range-in-one-cell", "min-mean-max", "usual-rock-headings", "usual-ch", "usual-pk", "usual-q"],
)
def test_rock_table_layouts(user, name):
    shutil.copytree(ROCK / "site", user.site)
    if name == "min-mean-max":
        with (user.site / "site.toml").open("a") as file:
            file.write('[rock]\nrmr = "RMR mean"\nucs_mpa = "UCS mean"\n')
    assert by_class(user, name, site=user.site) == {"II": 150, "III": 150, "IV": 100}


def test_rock_outside_the_drive_is_told_on_the_console(user):
    assert by_class(user, "rock-outside-the-drive") == {}
    assert "2.0 to 2.4, all lie outside the logged chainage, 2000.0 to 2400.0" in user.said


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        *((name, "plain-14") for name in ("long-wincc", "long-tag-time-value", "one-file-a-tag")),
        ("tags-on-own-rows", "plain-14"),
        *((name, "plain-56") for name in ("logged-on-change", "java-date", "average-speed-name")),
    ],
)
def test_the_same_metres_as_from_a_plain_log(user, tmp_path, name, plain):
    columns = ["bored_m", "samples", "start_time", *CORE]
    table = case(user, name).metres()[columns]
    assert "Warning" not in user.said
    assert table.equals(case(Newcomer(tmp_path / "plain"), plain).metres()[columns])
    assert table["thrust_kn"][0] == pytest.approx(
        {"plain-14": 9016, "plain-56": 8976}[plain], abs=1
    )


def test_a_time_for_each_tag(user):
    assert case(user, "own-time-for-each-tag").metres()["thrust_kn"][0] == pytest.approx(
        10_020, 0.002
    )


def test_a_tag_whose_times_are_later_is_not_read_by_its_row(user):
    assert case(user, "own-time-shifted").metres()["thrust_kn"][0] == pytest.approx(9860, 0.01)


def test_bad_quality(user):
    assert case(user, "bad-quality").metres()["thrust_kn"][0] == pytest.approx(8980, 0.002)
    assert "marked as bad: 20, first in" in user.said


@pytest.mark.parametrize("name", ["two-machines-one-table", "two-machines-by-time"])
@pytest.mark.parametrize(("machine", "thrust_kn"), [("North", 10_887), ("south", 16_666)])
def test_two_machines(user, name, machine, thrust_kn):
    case(user, name).metres(status=1)
    assert '"Machine" has "North" and "South"' in user.said
    add_to_log_section(user, f'only = {{ Machine = "{machine}" }}')
    table = user.metres()
    assert (table["bored_m"][-1], round(table["thrust_kn"].mean())) == (37.5, thrust_kn)


def test_a_choice_that_fits_no_row_is_told(user):
    add_to_log_section(case(user, "two-machines-one-table"), 'only = { Machine = "Nord" }')
    assert not len(user.metres())
    assert "log.only chooses none of them: 50" in user.said and '"North"' in user.said


def test_two_drives_under_any_heading(user):
    rows = [[tube, "Day" if row[0] % 3 else "Night", *row] for tube in "LR" for row in rings()]
    user.save(["Röhre", "Shift", "Ring", *NAMES], rows).init().metres(status=1)
    assert '"Röhre" has "L" and "R"' in user.said


@pytest.mark.parametrize(
    ("name", "cells"),
    [("Machine", ["TBM-1", "tbm 1"]), ("TBM", ["Boring", "Stopped"]), ("Shield", [12.5, 13.0])],
)
def test_a_column_that_names_no_second_machine(user, name, cells):
    rows = [[*row, cells[row[0] % 2]] for row in rings()]
    assert_drive(user.save(["Ring", *NAMES, name], rows).init().metres())


def test_a_length_for_each_stroke(user):
    assert case(user, "length-of-each-stroke").metres()["bored_m"][-1] == pytest.approx(36)


@pytest.mark.parametrize("ringed", [True, False])
@pytest.mark.parametrize(
    ("name", "unit"),
    [("Ring length [mm]", 1000), ("Advance (m)", 1), ("循环进尺", 1), ("Hublänge", 1000)],
)
def test_other_names_for_a_rows_length(user, name, unit, ringed):
    lengths_m = [1.8, 0.4, 1.1, 0.7] * 10
    rows = [[*row[not ringed :], unit * m] for row, m in zip(rings(), lengths_m, strict=True)]
    table = user.save([*["Ring"] * ringed, *NAMES, name], rows).init().metres()
    assert table["to_m"].to_list() == pytest.approx(np.cumsum(lengths_m))


def test_a_running_total_is_no_rows_length(user):
    rows = [[*row, 1.5 * (n + 1)] for n, row in enumerate(rings())]
    assert "length" not in user.save(["Ring", *NAMES, "Advance (m)"], rows).init().roles


@pytest.mark.parametrize(
    ("name", "form"), [("Ora", "17 aprile 2025 alle 8h{:02}m00"), ("t_stamp", "D107-08-{:02}-00")]
)
def test_a_time_that_cannot_be_read_makes_no_rings_of_samples(user, name, form):
    user.save([name, *NAMES], [[form.format(n), *row] for n, row in enumerate(loads())]).init()
    assert f'"{name}" seems to be the time' in user.told
    user.metres(status=1)
    assert "is not a time" in user.said


def test_stages_are_not_mixed(user):
    assert case(user, "mixed-stages").metres()["speed_mm_min"].mean() == pytest.approx(
        47.3, abs=0.05
    )
    assert all(name.startswith("稳定段") for name in user.roles.values())


@pytest.mark.parametrize(
    "forms", [("{} rising", "{} steady"), ("{}_r", "{}_s"), ("{}", "Stable {}"), ("A1 {}", "A2 {}")]
)
def test_the_channels_come_from_one_set(user, forms):
    names = [form.format(name) for form in forms for name in ("Thrust", "Torque", "RPM", "Speed")]
    rows = [a + b for a, b in zip(loads(40, [0.7, 1.1, 1.05, 0.6]), loads(), strict=True)]
    assert_drive(user.save(names, rows).init().metres())


def test_an_index_is_no_load(user):
    user.run("init", CASES / "indices-as-loads.csv", "--out", user.site)
    assert (
        '"FPI" is an index' in user.said and "no channel has the role thrust or torque" in user.said
    )


@pytest.mark.parametrize("names", [("From (m)", "To (m)"), ("From", "To"), ("Pk da", "Pk a")])
def test_long_zones_between_from_and_to(user, names):
    rows = [[250 * n, 250 * (n + 1), *row] for n, row in enumerate(loads(18))]
    assert_drive(user.save([*names, *NAMES], rows).init().metres(), 18, 0, 4500)


@pytest.mark.parametrize(
    ("scales", "hint"), [([1, 1, 0.25, 0.5], '"soft-ground"'), ([0.3, 0.2, 2, 1], "small machine")]
)
def test_init_asks_for_what_no_log_tells(user, scales, hint):
    user.save(["Ring", *NAMES], rings(40, scales)).init()
    for text in (user.told, (user.site / "site.toml").read_text("utf-8")):
        assert "Set type, diameter_m, cutters and cutter_diameter_mm" in text and hint in text


def test_a_row_for_each_tag_with_no_time_is_named(user):
    rows = [[row[0], *pair] for row in rings() for pair in zip(NAMES, row[1:], strict=True)]
    user.save(["Ring", "Parameter", "Value"], rows).run("init", user.log, "--out", user.site)
    assert 'a row for each tag, named in "Parameter"' in user.said


def test_a_load_over_penetration_is_no_load(user):
    names = ["Ring", "Thrust/Penetration", "Torque per penetration", *NAMES[2:]]
    user.save(names, rings(40, [0.25, 0.2, 1, 1])).run("init", user.log, "--out", user.site)
    assert "no channel has the role thrust or torque" in user.said


def test_long_zones_with_only_their_lengths(user):
    rows = [[f"Zone {n}", (150, 350)[n % 2], *row] for n, row in enumerate(loads(18))]
    assert_drive(user.save(["Zone", "Length (m)", *NAMES], rows).init().metres(), 18, 0, 4500)


def test_a_stroke_among_rings_is_mentioned(user):
    rows = [[*row, (900, 1700)[row[0] % 2]] for row in rings()]
    assert (
        'If "Stroke (mm)" is how far'
        in user.save(["Ring", *NAMES, "Stroke (mm)"], rows).init().told
    )

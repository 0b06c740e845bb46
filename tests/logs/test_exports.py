"""Machine exports as DATA."""

import shutil

import numpy as np
import pytest
from click.testing import CliRunner

from edge_runtime.common.errors import UserError
from edge_runtime.service.requests import start_new_drive
from edge_runtime.store.export import write_export
from edge_runtime.store.notes import Note
from tests.support.plc import CHANNELS
from tests.support.recording import record
from tests.support.runs import drive_site, plain, short_drive, stored_metres
from trainer.cli import commands
from trainer.logs.drive import read_drive
from trainer.logs.exports import exported_recordings
from trainer.logs.recordings import as_one

DAY_S = 86_400


@pytest.fixture
def site(tmp_path):
    return drive_site(tmp_path / "site")


@pytest.fixture
def bore(site, tmp_path):
    def bore(pc, chainage_m=100.0, later_s=0.0, notes=()):
        time_s, values = short_drive(chainage_m=chainage_m)
        record(site, tmp_path / pc, time_s + later_s, values, notes)
        return write_export(tmp_path / pc, site, tmp_path / f"stick-{pc}").folder

    return bore


def whole(site, *folders):
    return as_one(
        exported_recordings([f / "records.tbmexport" for f in folders], site, False)[0], site
    )


@pytest.mark.parametrize(
    ("chainage_m", "later_s"),
    [(100, 0), (104, 0), (5000, 0), (5000, 400 * DAY_S), (300, 3600), (20, DAY_S)],
)
def test_two_machines_of_one_name_are_refused(site, bore, chainage_m, later_s):
    folders = [bore("a"), bore("b", chainage_m, later_s)]
    with pytest.raises(UserError, match="two machines with the same name") as error:
        read_drive(folders, site)
    assert all(str(folder) in str(error.value) for folder in folders)


def test_two_machines_from_one_disk_are_refused(site, bore, tmp_path):
    bore("a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    with pytest.raises(UserError, match="copies of one disk"):
        read_drive([bore("a", 103.5, 5000), bore("b", 103.5, 9000)], site)


def test_a_replaced_pc_goes_on_with_the_drive_and_all_that_the_cab_knew(site, bore, tmp_path):
    first = bore("old", notes=[Note("remark", text="wet")])
    second = bore("new", 110, DAY_S, [Note("cutters_changed")])
    drive = read_drive([second, first], site)
    assert [m.stretch.from_m for m in drive.metres] == [100, 101, 102, 103, 110, 111, 112, 113]
    assert "exports_joined" in [finding.code for finding in drive.findings]

    samples = len(short_drive()[0])
    assert [note.kind for note in drive.notes] == ["remark", "cutters_changed"]
    assert sum(end_s - start_s for start_s, end_s, _ in drive.phases) == 2 * (samples - 1)
    assert plain([drive.shown[n] for n in (4, 5, 6)]) == plain(stored_metres(tmp_path / "new"))


def test_phases_count_once_however_often_they_were_collected(site, tmp_path):
    time_s, values = short_drive()
    folders = []
    for part in (slice(500), slice(500, None)):
        record(site, tmp_path / "state", time_s[part], values[part])
        folders.append(write_export(tmp_path / "state", site, tmp_path / str(part.start)).folder)
    spans = whole(site, *folders).phases
    assert spans == whole(site, folders[1]).phases
    assert np.array_equal([s[0] for s in spans[1:]], [s[1] for s in spans[:-1]])
    assert {"steady", "regrip"} <= {phase for *_, phase in spans}


def test_the_samples_of_two_machines_are_kept_apart(bore, tmp_path):
    folders = [bore("a"), bore("b", 5000)]
    CliRunner().invoke(commands, ["samples", *map(str, folders), "--out", str(tmp_path / "raw")])
    written = {path.parent.name for path in (tmp_path / "raw").rglob("*.csv")}
    assert written == {folder.name for folder in folders}


def test_a_mapping_keeps_to_the_ground_that_it_was_made_on(site, bore, tmp_path):
    time_s, values = short_drive(length_m=9)
    values[values[:, 1] > 105, 1] -= 3  # a survey
    note = Note("mapping", 103.0, 105.0, "IV", bored_m=4.99)
    record(site, tmp_path / "new", time_s + DAY_S, values, [note])
    folder = write_export(tmp_path / "new", site, tmp_path / "stick").folder

    for folders in [folder], [bore("old", 90), folder]:
        both = whole(site, *folders)
        (label,), (note,) = both.mapping, both.notes
        assert (label.from_m, label.to_m) == pytest.approx((103, 105), abs=0.05)
        end_m = next(metre.bored_m for metre in both.metres if metre.to_m == 105)
        assert label.bored_m == pytest.approx((end_m - 2, end_m), abs=0.05)
        assert (note.from_bored_m, note.to_bored_m) == pytest.approx(label.bored_m, abs=0.05)


def test_only_the_channels_with_a_role_give_the_same_metres(tmp_path):
    header, *rows = CHANNELS.splitlines()
    others = [f"other{n},,,{16 + 2 * n},float32" for n in range(20)]
    site = drive_site(tmp_path / "site", "\n".join([header, *others, *rows]))
    time_s, values = short_drive()
    record(site, tmp_path / "state", time_s, np.hstack([np.ones((len(values), 20)), values]))
    folder = write_export(tmp_path / "state", site, tmp_path).folder
    every, core = (read_drive([folder], site, core_only=only) for only in (False, True))
    for wide, narrow in zip(every.slices[1:], core.slices[1:], strict=True):
        np.testing.assert_array_equal(narrow.core, wide.core)
        assert len(narrow.means) < 10 and wide.means[0] == 1 and len(narrow.cuts) == len(wide.cuts)
    # Up to the first cut, strokes may have to be told by the cylinders' mean.
    np.testing.assert_array_equal(core.slices[0].means[-4:], every.slices[0].means[-4:])


@pytest.mark.parametrize("second_m", [20.0, 130.0, 9000.0])
def test_neither_a_new_drive_nor_a_survey_counts_as_distance_bored(site, tmp_path, second_m):
    state, (time_s, values) = tmp_path / "state", short_drive(length_m=9)
    values[values[:, 1] > 105, 1] += 4
    record(site, state, time_s, values)
    start_new_drive(site, state)
    time_s, values = short_drive(chainage_m=second_m)
    record(site, state, time_s + DAY_S, values, [Note("mapping", second_m - 5, second_m + 1, "V")])
    first_m = stored_metres(state, 1)[-1].metre.stretch.bored_m

    drive = read_drive([write_export(state, site, tmp_path).folder], site)
    *_, last, _ = stretches = [metre.stretch for metre in drive.metres]
    shown = stored_metres(state, 2)[-1]
    assert (last.from_m, last.bored_m) == (second_m + 2, first_m + shown.metre.stretch.bored_m)
    assert [one.metre for one in stretches] == list(range(len(stretches)))
    assert plain(drive.shown[last.metre]) == plain(shown)
    assert drive.notes[0].to_bored_m == pytest.approx(first_m + 1, abs=0.05)
    (label,) = drive.labels.labels["rock_class"]
    assert label.bored_m == pytest.approx((first_m, first_m + 1), abs=0.05)
    assert (label.from_m, label.to_m) == pytest.approx((second_m, second_m + 1), abs=0.05)


def test_a_survey_is_no_distance_bored_where_two_pcs_are_joined(site, bore, tmp_path):
    time_s, values = short_drive(length_m=9, chainage_m=104)
    values[values[:, 1] > 109, 1] += 4
    record(site, tmp_path / "new", time_s + DAY_S, values)
    both = whole(site, bore("old"), write_export(tmp_path / "new", site, tmp_path).folder)
    assert both.metres[-1].bored_m == pytest.approx(13, abs=0.3)

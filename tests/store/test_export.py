import json
import re
import zipfile

import msgspec
import numpy as np
import pytest

from edge_runtime.common.errors import UserError
from edge_runtime.store import export
from edge_runtime.store.export import write_export
from edge_runtime.store.export_reader import read_exports, read_samples
from edge_runtime.store.notes import Note
from tests.support.machine import build
from tests.support.recording import record
from tests.support.runs import drive_site, plain, short_drive, stored_rows

TIME_S, VALUES = short_drive(length_m=1.7, strokes=8)


@pytest.fixture
def site(tmp_path):
    return drive_site(tmp_path / "site")


def sample_times(*folders):
    return np.concatenate([times_s for _, _, times_s, _ in read_samples(folders)])


def test_a_stick_gets_only_the_samples_it_lacks_and_holds_the_whole_drive(site, tmp_path):
    state, added = tmp_path / "state", []
    for part in (slice(0, 700), slice(700, 2500), slice(2500, None)):
        record(site, state, TIME_S[part], VALUES[part])
        added.append(write_export(state, site, tmp_path).samples)
    summary = write_export(state, site, tmp_path)
    assert [*added, summary.samples] == [700, 1800, len(TIME_S) - 2500, 0]
    np.testing.assert_array_equal(sample_times(summary.folder), TIME_S)

    (drive,) = read_exports([summary.folder])
    office = build(site, TIME_S, stored_rows(state, site)[2])
    assert plain([stretch for _, stretch in drive.slices]) == plain(office.slices)
    assert plain([shown.metre for _, shown in drive.metres]) == plain(office.metres)
    with zipfile.ZipFile(summary.folder / "records.tbmexport") as archive:
        assert json.loads(archive.read("diagnostics.json"))["plc"]["url"] == site.plc.url


def test_exports_add_up_in_any_order_and_a_corrected_note_counts_once(site, tmp_path):
    state = tmp_path / "state"
    record(site, state, TIME_S[:900], VALUES[:900], [Note("mapping", 100.0, 101.0, "II")])
    early = write_export(state, site, tmp_path / "a").folder
    correction = Note("mapping", 100.0, 101.0, "IV", replaces=1)
    record(site, state, TIME_S[900:], VALUES[900:], [correction])
    late = write_export(state, site, tmp_path / "b").folder

    for paths in ([early, late], [late, early, *late.glob("*.tbmexport")]):
        assert plain(read_exports(paths)) == plain(read_exports([late]))
    assert [note.rock_class for note in read_exports([late, early])[0].notes] == ["IV"]
    np.testing.assert_array_equal(sample_times(late, early), TIME_S)


def test_two_machines_share_a_stick_under_names_that_fat_takes(site, tmp_path):
    folders = []
    for name in ('../盾构 <1>: "a"?', "Łódź Мария"):
        named = msgspec.structs.replace(
            site, machine=msgspec.structs.replace(site.machine, name=name)
        )
        record(named, state := tmp_path / f"state{len(folders)}", TIME_S[:400], VALUES[:400])
        folders.append(write_export(state, named, tmp_path / "stick").folder)
    assert all(re.fullmatch(r"[\w.-]+", path.name) for path in (tmp_path / "stick").rglob("*"))
    assert [folder.name[:-9] for folder in folders] == ["盾构-1-a", "Łódź-Мария"]
    assert {folder.parent for folder in folders} == {tmp_path / "stick"}
    assert len({drive.machine for drive in read_exports(folders)}) == 2


def test_files_are_bounded_and_one_that_is_cut_short_is_named_and_copied_again(
    site, tmp_path, monkeypatch
):
    monkeypatch.setattr(export, "SAMPLE_FILE_BYTES", 1000)
    record(site, tmp_path / "state", TIME_S, VALUES)
    folder = write_export(tmp_path / "state", site, tmp_path).folder
    _, middle, *rest = sorted(folder.glob("samples-*"))
    assert rest
    middle.write_bytes(middle.read_bytes()[:-50])
    with pytest.raises(UserError, match=f"{middle.name}: the export is damaged"):
        sample_times(folder)
    assert 0 < write_export(tmp_path / "state", site, tmp_path).samples < len(TIME_S) / 2
    np.testing.assert_array_equal(sample_times(folder), TIME_S)


def test_an_altered_newer_or_incomplete_export_is_refused_with_the_cause(site, tmp_path):
    record(site, tmp_path / "state", TIME_S[:900], VALUES[:900])
    folder = write_export(tmp_path / "state", site, tmp_path).folder
    records = folder / "records.tbmexport"
    sound = records.read_bytes()
    middle = sound.index(b"slices/000001") + 200
    records.write_bytes(sound[:middle] + b"????" + sound[middle + 4 :])
    with pytest.raises(UserError, match="damaged"):
        read_exports([folder])
    with zipfile.ZipFile(records, "w") as archive:
        archive.writestr("export.json", '{"format": 2}')
    with pytest.raises(UserError, match="newer release"):
        read_exports([folder])
    records.unlink()
    with pytest.raises(UserError, match="whole folder"):
        read_exports([folder])

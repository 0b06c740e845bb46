"""A database and an export of format 1, from an invented drive. Never make them again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from edge_runtime.service.metres_table import export_metres
from edge_runtime.store import connection, reading, schema
from edge_runtime.store.export_reader import read_exports, read_samples
from tests.support.recording import record
from tests.support.runs import drive_site, plain, rows_of, short_drive, stored_metres, stored_rows

KEPT = Path(__file__).parent / "fixtures" / "format_1"
SAMPLES = 1330


@pytest.fixture
def state(tmp_path):
    shutil.copy(KEPT / schema.FILE_NAME, tmp_path)
    return tmp_path


def test_the_database_opens_whole_and_its_drive_goes_on(state):
    site = drive_site(state / "site")
    export_metres(site, state, state / "now.csv", None)
    *finished, in_progress = rows_of(state / "now.csv")
    for now, then in zip(finished, rows_of(KEPT / "export/metres-drive-1.csv"), strict=True):
        assert now.items() >= then.items()
    assert finished[-1]["ucs_mpa"] and in_progress["from_m"] == "104.0"
    with connection.connect(state) as db:
        first, correction = reading.note_history(db, 1)
        assert (first.rock_class, correction.rock_class) == ("II", "III")
        assert correction.from_bored_m == pytest.approx(correction.from_m - 100, abs=0.05)
        assert correction.time_s == first.time_s
        assert sum(end - start for start, end, _ in reading.spans(db, 0, 2e9)) == SAMPLES - 1
    assert read_exports([KEPT / "export"])[0].notes == [correction]

    time_s, values = short_drive(length_m=1, chainage_m=104.73)
    record(site, state, time_s + SAMPLES, values)
    assert stored_metres(state)[-1].metre.stretch.from_m == 104
    assert stored_metres(state)[-1].metre.stretch.complete


def test_the_export_opens_whole(state):
    (drive,) = read_exports([KEPT / "export"])
    assert plain([shown for _, shown in drive.metres[:-1]]) == plain(stored_metres(state))
    assert (len(drive.slices), [note.rock_class for note in drive.notes]) == (19, ["III"])
    values = np.vstack([values for *_, values in read_samples([KEPT / "export"])])
    assert len(values) == SAMPLES
    np.testing.assert_array_equal(values, stored_rows(state, drive_site(state / "site"))[2])

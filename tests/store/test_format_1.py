"""A database and an export of format 1, from an invented drive. Never make them again."""

import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import pytest

from edge_runtime.service.metres_table import export_metres
from edge_runtime.store import connection, reading, schema
from edge_runtime.store.export import write_export
from edge_runtime.store.export_reader import read_exports, read_samples
from tests.support.recording import record
from tests.support.runs import drive_site, plain, rows_of, short_drive, stored_metres, stored_rows
from trainer.logs.drive import read_drive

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
        zoned = {name: then[name] + "+00:00" for name in ("start_time", "end_time")}
        assert now.items() >= (then | zoned).items()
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


def rewrite_metre(state, number, change):
    """In the fields of format 1."""
    with closing(sqlite3.connect(schema.database_path(state))) as db, db:
        where = f"WHERE number = {number}"
        (data,) = db.execute(f"SELECT data FROM metre_records {where}").fetchone()
        change(record := msgspec.msgpack.decode(zlib.decompress(data)))
        data = zlib.compress(msgspec.msgpack.encode(record))
        db.execute(f"UPDATE metre_records SET data = ? {where}", [data])
        db.execute(f"UPDATE metres SET channel_fault = ? {where}", [record["channel_fault"]])


def test_a_sites_own_target_and_an_unnamed_fault_reach_every_table(state):
    def with_own_target(record):
        numbers = record["estimate"]["numbers"]
        numbers["cai"] = numbers["ucs_mpa"]

    rewrite_metre(state, 1, lambda record: record.update(channel_fault=True))
    rewrite_metre(state, 3, with_own_target)
    site = drive_site(state / "site")
    export_metres(site, state, state / "now.csv", None)
    _, faulty, sound, own, _ = rows_of(state / "now.csv")
    assert (faulty["weak_ground"], sound["weak_ground"], sound["fault"]) == ("", "0", "")
    assert faulty["fault"] and own["cai_high"] == own["ucs_mpa_high"] != sound["cai_high"] == ""
    with connection.connect(state) as db:
        rows = db.execute("SELECT fault, weak_ground, cai_high FROM metres").fetchall()
    assert (rows[1][:2], rows[3][2]) == ((faulty["fault"], None), float(own["cai_high"]))

    office = read_drive([write_export(state, site, state / "stick").folder], site).metres
    assert [np.isnan(metre.stretch.core).all() for metre in office] == [0, 1, 0, 0, 0]
    assert (office[1].fault, office[1].weak_ground) == (faulty["fault"], None)

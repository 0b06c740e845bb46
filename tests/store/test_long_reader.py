"""Another program holds a read open."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from edge_runtime.common.events import Event
from edge_runtime.store import connection, damage, long_reader, schema
from edge_runtime.store.batch import Batch
from edge_runtime.store.database import Database
from edge_runtime.store.resume import find_start
from tests.support.plc import MockPlc
from tests.support.recording import record
from tests.support.runs import drive_site, results, short_drive
from tests.support.service import RunningService, stored_events

TIME_S, VALUES = short_drive(strokes=2)
# It may write, as the sqlite3 shell may, and so would tidy "its" log away as it closes.
READER = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.execute("BEGIN")
for _ in range(2):
    print(db.execute("SELECT count(*) FROM events").fetchone()[0], flush=True)
    sys.stdin.readline()
db.close()
"""
SMALL_LIMITS = """
from edge_runtime.store import long_reader
long_reader.HELD_BYTES, long_reader.LONGEST_LOG_BYTES = 2e5, 1e6
from edge_runtime.cli import main
main()
"""


@contextmanager
def reader_of(state):
    command = [sys.executable, "-c", READER, schema.database_path(state)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as reader:
        seen = reader.stdout.readline()
        yield
        assert reader.communicate("\n\n")[0] == seen, "its view must not change"


@pytest.fixture
def database(tmp_path):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    record(site, state, TIME_S, VALUES)
    with closing(Database(state, site, find_start(state).checkpoint)) as database:
        database.open()
        yield database


def write(database, kilobytes):
    database.commit(Batch(events=[(1, None, Event("filler", "info", "x" * kilobytes * 1000))]))
    return True


def fillers(state):
    return sum(event.code == "filler" for event in stored_events(state))


def test_the_log_stays_bounded_and_what_is_written_during_the_move_is_kept(database):
    state, written = database.state_dir, []
    before, log = results(state), schema.log_path(schema.database_path(state))
    with reader_of(state):
        for _ in range(40):
            written.append(write(database, 500))
            database.escape_long_reader(lambda: written.append(write(database, 1)) or True)
            assert log.stat().st_size < long_reader.LONGEST_LOG_BYTES + 1e6
        assert database.long_reader.is_there and len(written) > 40
    written.append(write(database, 1))
    database.escape_long_reader(lambda: True)
    assert not database.long_reader.is_there
    assert (fillers(state), results(state)) == (len(written), before)
    assert not damage.is_damaged(state, thoroughly=True)


def test_a_move_that_is_broken_off_or_cut_by_the_power_loses_nothing(database, tmp_path):
    state, path = database.state_dir, schema.database_path(database.state_dir)
    with reader_of(state):
        write(database, 17_000)
        names = sorted(state.iterdir())
        with pytest.raises(OSError):
            database.escape_long_reader(lambda: False)
        assert (sorted(state.iterdir()), fillers(state)) == (names, 1)
        # The copy has its name, and the old log has not yet lost its own.
        (cut := tmp_path / "cut").mkdir()
        with closing(sqlite3.connect(schema.database_path(cut))) as copy:
            database.open().conn.backup(copy)
        shutil.copy(schema.log_path(path), cut)
    connection.check_pages(cut)
    assert (fillers(cut), results(cut)) == (1, results(state))


def test_the_screen_names_the_cause_and_recording_goes_on(tmp_path):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    with RunningService(site.path, state, program=("-c", SMALL_LIMITS)) as service:
        service.wait_for_event("service_started")
        first_file = schema.database_path(state).stat().st_ino
        with reader_of(state), MockPlc(site, VALUES, TIME_S):
            service.wait_for_samples(len(VALUES))
            service.wait(lambda: schema.database_path(state).stat().st_ino != first_file)
            service.wait(lambda: "log_held" in str(service.api("now")["notices"]))
        service.wait(lambda: "log_held" not in str(service.api("now")["notices"]))
    record(site, tmp_path / "calm", TIME_S, VALUES)
    assert results(state) == results(tmp_path / "calm")

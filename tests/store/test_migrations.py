"""A database of the first release: kills, upgrades, damage, and changes that are no damage."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edge_runtime.common.errors import UserError
from edge_runtime.service.requests import recover
from edge_runtime.store import connection, damage, raw, reading, schema, upgrade
from edge_runtime.store.migrations import create_tables, migrate
from edge_runtime.store.notes import Note
from edge_runtime.store.resume import find_start
from edge_runtime.store.table_map import map_of
from tests.support.recording import record
from tests.support.runs import drive_site, plain, results, short_drive, stored_rows
from tests.support.service import stored_events

KEPT = Path(__file__).parent / "fixtures" / "format_1" / schema.FILE_NAME
SAMPLES = 1330


@pytest.fixture
def site(tmp_path):
    return drive_site(tmp_path / "site")


def old_state(folder):
    folder.mkdir()
    shutil.copy(KEPT, folder)
    return folder


def everything(state):
    with connection.connect(state) as db:
        return results(state), plain(reading.note_history(db, 1)), raw.raw_bytes(db)


def stored_format(state):
    with connection.as_stored(state) as db:
        return map_of(db).format


def go_on(site, state, notes=()):
    time_s, values = short_drive(length_m=5, chainage_m=104.73)
    record(site, state, time_s + SAMPLES, values, notes)


def test_a_migrated_database_has_the_tables_of_a_new_one(site, tmp_path):
    def columns(db):
        return {t: db.execute(f"PRAGMA table_info({t})").fetchall() for t in map_of(db).tables}

    state = old_state(tmp_path / "state")
    before = everything(state)
    assert schema.database_path(state).read_bytes() == KEPT.read_bytes()
    with (
        closing(sqlite3.connect(schema.database_path(state))) as old,
        closing(sqlite3.connect(":memory:")) as new,
    ):
        migrate(old)
        create_tables(new)
        assert columns(old) == columns(new)
    assert (stored_format(state), everything(state)) == (schema.FORMAT, before)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_before_any_statement_of_a_migration_leaves_a_whole_database(tmp_path):
    def migrate_until(state, statements):
        def count(_):
            if next(left, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)

        left, db = iter(range(statements)), sqlite3.connect(schema.database_path(state))
        db.execute("PRAGMA cache_size = 1")  # so that half-done work reaches the disk
        db.set_trace_callback(count)
        migrate(db)
        os.kill(os.getpid(), signal.SIGTERM)  # with the log not yet written back

    whole, kills = everything(old_state(tmp_path / "calm")), 0
    while True:
        state = old_state(tmp_path / str(kills))
        if not (child := os.fork()):
            try:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                migrate_until(state, kills)
            finally:
                os._exit(1)
        ended_by = -os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        connection.check_pages(state)
        assert everything(state) == whole
        if ended_by == signal.SIGTERM:
            break
        assert (ended_by, stored_format(state)) == (signal.SIGKILL, 1)
        kills += 1
    assert kills > 20 and stored_format(state) == schema.FORMAT


def test_an_upgrade_is_no_change_of_the_sites_files(site, tmp_path):
    go_on(site, state := old_state(tmp_path / "state"))
    assert "setup_changed" not in [event.code for event in stored_events(state)]


def test_a_trial_leaves_the_database_to_the_old_release_until_it_is_kept(site, tmp_path):
    state, calm = old_state(tmp_path / "state"), old_state(tmp_path / "calm")
    note = Note("remark", 105.0, 105.0, text="during the trial")
    trial = upgrade.begin(state)
    go_on(site, trial, [note])
    assert schema.database_path(state).read_bytes() == KEPT.read_bytes()
    assert (trial / "models").resolve() == state / "models"

    upgrade.keep(state)
    go_on(site, calm, [note])
    assert everything(state) == everything(calm)
    for ours, calms in zip(stored_rows(state, site), stored_rows(calm, site), strict=True):
        np.testing.assert_array_equal(ours, calms)
    assert find_start(state).checkpoint.builder == find_start(calm).checkpoint.builder
    assert not trial.exists() and upgrade.begin(state) == state


def test_a_trial_does_not_set_a_damaged_database_aside(site, tmp_path):
    state = old_state(tmp_path / "state")
    schema.database_path(state).write_bytes(spoilt := bytes(100) + KEPT.read_bytes()[100:])
    go_on(site, upgrade.begin(state))
    upgrade.keep(state)
    assert schema.database_path(state).read_bytes() == spoilt


@pytest.mark.parametrize("migrated", [False, True])
@pytest.mark.parametrize(
    "change",
    ["DROP TABLE notes", "ALTER TABLE checkpoint RENAME data TO other", "DROP TABLE packs"],
)
def test_a_sound_database_that_someone_changed_is_refused_and_not_set_aside(
    site, tmp_path, change, migrated
):
    state = old_state(tmp_path / "state")
    with closing(sqlite3.connect(schema.database_path(state))) as db:
        if migrated:
            migrate(db)
        db.execute(change)
    with pytest.raises(UserError, match="sound, but not as tbm-edge writes it"):
        find_start(state)
    assert not damage.is_damaged(state, thoroughly=True)


def test_a_table_of_the_users_own_does_no_harm(site, tmp_path):
    state = old_state(tmp_path / "state")
    with closing(sqlite3.connect(schema.database_path(state))) as db:
        db.executescript(
            'CREATE TABLE "my rings" AS SELECT 1; CREATE VIEW v AS SELECT * FROM metres'
        )
    go_on(site, upgrade.begin(state))
    upgrade.keep(state)
    assert len(results(state)["metres"]) == 9 and not damage.set_aside_folders(state)
    with connection.connect(state) as db:
        assert db.execute('SELECT * FROM "my rings"').fetchall() == [(1,)]


@pytest.mark.parametrize("page", ["first", "a later one of the schema", "first, of format 1"])
def test_salvage_needs_no_page_of_the_schema(site, tmp_path, page):
    state, number = old_state(tmp_path / "state"), 1
    path = schema.database_path(state)
    if "format 1" not in page:
        with closing(sqlite3.connect(path)) as db:
            for table in range(12):
                db.execute(f"CREATE TABLE wide{table}({', '.join(f'c{n}' for n in range(200))})")
        go_on(site, state)
        assert path.read_bytes()[100] == 5, "the first page must point to others"
        number = 1 if page == "first" else int.from_bytes(path.read_bytes()[108:112])
    before = everything(state)[:2]
    with path.open("r+b") as file:
        file.seek((number - 1) * schema.PAGE_BYTES)
        file.write(b"\xff" * schema.PAGE_BYTES)
    recover(site, state)
    with connection.connect(state) as db:
        assert plain(list(reading.metres(db, 1))) == before[0]["metres"]
        assert plain(reading.note_history(db, 1)) == before[1]


def test_the_migrations_library_does_not_bring_pandas_into_the_service():
    script = "import sys, edge_runtime.service.service; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0

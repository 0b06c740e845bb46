"""Where a new release records while the installer has it on trial.

The release before cannot open a migrated database, and must come back after a failure or a power
cut. So a release with a later format is tried on a small copy, and the database is migrated only
once that release is the installed one. The installer runs this as `begin`, then `keep`. If the
trial ends in any other way, systemd runs `give-back` before it next starts the service.
"""

import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from edge_runtime.common import lock
from edge_runtime.common.durable import as_owner_of, write_durably
from edge_runtime.common.errors import UserError
from edge_runtime.store import connection, schema
from edge_runtime.store.hand_back import Fork, hand_back, last_rows
from edge_runtime.store.metre_rows import insert_metre
from edge_runtime.store.migrations import migrate
from edge_runtime.store.records import DamagedRecord, ShownMetre, decode
from edge_runtime.store.resume import caught_up
from edge_runtime.store.table_map import map_of, new_map

TRIAL_NAME = "trial"
_FORK_NAME = "fork.json"
# Of the bulk tables, enough for the page to show and for a start to replay.
_LAST_ROWS = {"metre_records": 200, "slices": 800, "packs": 16}
_ALL_BUT_BORED_M = 0.005  # by which two releases may differ on where a metre ends
_NOT_BROUGHT_BACK = {"store", "metres", "metre_records", "_sqlite_migrations"}


def begin(state_dir: Path) -> Path:
    """The state folder for the trial. The service must be stopped."""
    trial = state_dir / TRIAL_NAME
    give_back(state_dir)  # an earlier one
    with lock.holding(state_dir):
        try:
            with connection.connect(state_dir, alone=True) as db:
                caught_up(db)  # after every migration, in memory, on the real records
            with connection.as_stored(state_dir, alone=True) as db:
                if map_of(db).format == schema.FORMAT:
                    return state_dir
                trial.mkdir()
                _copy(db, schema.database_path(trial))
                write_durably(trial / _FORK_NAME, msgspec.json.encode(last_rows(db)))
        except (connection.NoDatabase, connection.DatabaseDamaged):
            shutil.rmtree(trial, ignore_errors=True)
            trial.mkdir()
    (trial / "models").symlink_to("../models")
    return trial


def keep(state_dir: Path) -> None:
    """Migrate the database, and add what the trial recorded. The service must be stopped."""
    with _ending_trial(state_dir) as db:
        if db:
            migrate(db)
            with _attached(db, state_dir):
                _bring_back(db)


def give_back(state_dir: Path) -> None:
    """Add what a trial stored, if there was one, and leave the format as it is."""
    fork_path = state_dir / TRIAL_NAME / _FORK_NAME
    with _ending_trial(state_dir) as db:
        if db and fork_path.exists():
            with suppress(
                Exception
            ):  # the metre code may be what failed, and the rest must go back
                _end_last_metre(fork_path.parent)
            with _attached(db, state_dir):
                hand_back(db, msgspec.json.decode(fork_path.read_bytes(), type=Fork), state_dir)


def _end_last_metre(trial: Path) -> None:
    """If it is all but bored. The release before may see it end in the samples that it replays,
    and then takes it to be stored already."""
    with closing(sqlite3.connect(schema.database_path(trial))) as db, db:
        if map_of(db).format != schema.FORMAT or not (found := caught_up(db)):
            return
        checkpoint, builder = found
        for metre in builder.finish().metres:
            stretch = metre.stretch
            left_m = (stretch.to_m - builder.chainage_m) * (stretch.to_m - stretch.from_m)
            if left_m <= _ALL_BUT_BORED_M:
                shown = ShownMetre(metre, channel_fault=bool(metre.fault))
                insert_metre(db, checkpoint.drive.id, checkpoint.setup, shown)


@contextmanager
def _ending_trial(state_dir: Path) -> Iterator[sqlite3.Connection | None]:
    """The database, if the trial has a copy of it. The copy is deleted unless this fails."""
    trial = state_dir / TRIAL_NAME
    with lock.holding(state_dir):
        if (identity := _identity(trial)) and identity == _identity(state_dir):
            with closing(sqlite3.connect(schema.database_path(state_dir))) as db:
                db.execute("PRAGMA synchronous = FULL")
                yield db
        else:
            yield None
        shutil.rmtree(trial, ignore_errors=True)


@contextmanager
def _attached(db: sqlite3.Connection, state_dir: Path) -> Iterator[None]:
    """One transaction, with the trial's copy as `trial`."""
    db.execute("ATTACH ? AS trial", (str(schema.database_path(state_dir / TRIAL_NAME)),))
    with db:
        yield


def _identity(state_dir: Path) -> object:
    with (
        suppress(connection.NoDatabase, connection.DatabaseDamaged),
        connection.as_stored(state_dir) as db,
    ):
        return db.execute("SELECT uid, generation FROM store").fetchone()
    return None


def _copy(db: sqlite3.Connection, path: Path) -> None:
    with closing(sqlite3.connect(path)) as copy, copy:
        for pragma in ("page_size", "user_version", "application_id"):
            copy.execute(f"PRAGMA {pragma} = {db.execute(f'PRAGMA {pragma}').fetchone()[0]}")
        copy.execute("BEGIN")
        own = "SELECT sql FROM sqlite_schema WHERE name NOT GLOB 'sqlite_*' ORDER BY rowid"
        for (sql,) in db.execute(own):
            copy.execute(sql)
        for table in (*map_of(db).tables, "sqlite_sequence"):
            name = schema.sql_name(table)
            last = f"ORDER BY rowid DESC LIMIT {_LAST_ROWS[table]}" if table in _LAST_ROWS else ""
            rows = db.execute(f"SELECT * FROM {name} {last}")
            copy.execute(f"DELETE FROM {name}")
            places = ", ".join("?" * len(rows.description))
            copy.executemany(f"INSERT INTO {name} VALUES ({places})", rows)
        copy.execute("UPDATE store SET raw_bytes = (SELECT total(length(data)) FROM packs)")


def _bring_back(db: sqlite3.Connection) -> None:
    for table in ("fresh", "checkpoint"):  # the trial began with all that these hold
        db.execute(f"DELETE FROM main.{table}")
    for table in new_map().tables.keys() - _NOT_BROUGHT_BACK:
        db.execute(f"INSERT OR IGNORE INTO main.{table} SELECT * FROM trial.{table}")
    new = (
        "SELECT drive, setup, data FROM trial.metre_records "
        "WHERE (drive, number) NOT IN (SELECT drive, number FROM main.metre_records)"
    )
    for drive, setup, data in db.execute(new).fetchall():
        insert_metre(db, drive, setup, decode(data, ShownMetre))


if __name__ == "__main__":
    action, folder = sys.argv[1], Path(sys.argv[2])
    try:
        with as_owner_of(folder):
            print({"begin": begin, "keep": keep, "give-back": give_back}[action](folder) or "")
    except (UserError, OSError, sqlite3.Error, DamagedRecord) as error:
        sys.exit(str(error))

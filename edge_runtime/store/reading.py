"""Reading the database from any thread or process, whether or not the service runs."""

import math
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from edge_runtime.boring.records import Metre
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.models.estimate import Estimate
from edge_runtime.store import schema
from edge_runtime.store.notes import Note, standing
from edge_runtime.store.records import DamagedRecord, Setup, ShownMetre, decode, decode_json

T = TypeVar("T")
Details = dict[str, str | float]


class NoDatabase(UserError):
    pass


class DatabaseDamaged(UserError):
    pass


class DatabaseTooNew(UserError):
    pass


class DatabaseWoke(UserError):
    """It was opened at rest, and changed while it was being read."""


def is_damage(error: BaseException) -> bool:
    """False for what passes by itself, such as a full disk or a lock."""
    if not isinstance(error, sqlite3.DatabaseError):
        return isinstance(error, DamagedRecord | DatabaseDamaged)
    # Our statements are fixed, so a plain error means a table or a text that is not as written.
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
    return not isinstance(error, sqlite3.ProgrammingError) and code in (
        sqlite3.SQLITE_CORRUPT,
        sqlite3.SQLITE_NOTADB,
        sqlite3.SQLITE_ERROR,
    )


@contextmanager
def connect(state_dir: Path, alone: bool = False) -> Iterator[sqlite3.Connection]:
    """One unchanging view of the database. Creates no file, and raises UserError for any fault.

    `alone` is for the holder of the folder's lock, before it writes. SQLite then keeps its index
    of the log in memory, since a full disk has no room for it.
    """
    path = schema.database_path(state_dir).absolute()
    try:
        changed_ns = path.stat().st_mtime_ns
    except FileNotFoundError:
        raise NoDatabase(
            f"{state_dir}: nothing has been recorded here. Check --state, or start `tbm-edge run`."
        ) from None
    at_rest = _log_is_empty(path)  # the file has everything, so SQLite need not create a log
    options = "&immutable=1" if at_rest else "&vfs=unix-none" if alone else ""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro{options}", uri=True)) as db:
            if alone:
                db.execute("PRAGMA locking_mode = EXCLUSIVE")
            db.execute("BEGIN")
            _check_format(db, path)
            yield db
    except (sqlite3.Error, DamagedRecord) as error:
        if is_damage(error):
            raise DatabaseDamaged(
                f"{path}: the database is damaged ({error}). Run `tbm-edge recover`, which sets "
                "it aside and brings back what can be read."
            ) from error
        raise UserError(
            f"{path}: the database cannot be read ({error}). "
            "Run this as root or as the service's user, and check the free space."
        ) from error
    finally:
        if at_rest and path.exists() and path.stat().st_mtime_ns != changed_ns:
            raise DatabaseWoke(f"{path}: the service started while this was being read. Try again.")


def read(state_dir: Path, query: Callable[[sqlite3.Connection], T]) -> T:
    """For a query that changes nothing: it is run again if the service starts meanwhile."""
    with suppress(DatabaseWoke), connect(state_dir) as db:
        return query(db)
    with connect(state_dir) as db:
        return query(db)


def _log_is_empty(path: Path) -> bool:
    try:
        return Path(f"{path}-wal").stat().st_size == 0
    except FileNotFoundError:
        return True


def _check_format(db: sqlite3.Connection, path: Path) -> None:
    (application,) = db.execute("PRAGMA application_id").fetchone()
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if application != schema.APPLICATION_ID or version < 1:
        raise DamagedRecord("it does not begin as one of tbm-edge's")
    if version > schema.FORMAT:
        raise DatabaseTooNew(
            f"{path}: a newer release of tbm-edge wrote this database (format {version}; this "
            f"release reads up to {schema.FORMAT}). It was not touched. Install that release again."
        )


def current_drive(db: sqlite3.Connection) -> int:
    drive: int = db.execute("SELECT coalesce(max(id), 1) FROM drives").fetchone()[0]
    return drive


def setups(db: sqlite3.Connection) -> dict[int, Setup]:
    return {key: decode_json(json, Setup) for key, json in db.execute("SELECT * FROM setups")}


def metre(db: sqlite3.Connection, drive: int, number: int) -> tuple[Metre, Estimate | None] | None:
    query = "SELECT data FROM metre_records WHERE drive = ? AND number = ?"
    row = db.execute(query, (drive, number)).fetchone()
    if row is None:
        return None
    shown = decode(row[0], ShownMetre)
    return shown.metre, shown.estimate


def metres(db: sqlite3.Connection, drive: int) -> Iterator[ShownMetre]:
    query = "SELECT data FROM metre_records WHERE drive = ? ORDER BY number"
    return (decode(data, ShownMetre) for (data,) in db.execute(query, (drive,)))


def note_history(db: sqlite3.Connection, drive: int) -> list[Note]:
    query = f"SELECT {', '.join(Note.__struct_fields__)} FROM notes WHERE drive = ? ORDER BY id"
    return [Note(*row) for row in db.execute(query, (drive,))]


def notes(db: sqlite3.Connection) -> list[Note]:
    """Of the current drive, without those that were corrected or withdrawn."""
    return standing(note_history(db, current_drive(db)))


def events(
    db: sqlite3.Connection, limit: int, from_s: float | None = None, to_s: float | None = None
) -> list[tuple[float, Event]]:
    """Newest first, each with its sample time: NaN before the first sample of all."""
    where, span = "", []
    if from_s is not None or to_s is not None:
        where = "WHERE time_s >= ? AND time_s < ?"
        span = [-math.inf if from_s is None else from_s, math.inf if to_s is None else to_s]
    rows = db.execute(
        f"SELECT time_s, code, level, text, details FROM events {where} ORDER BY id DESC LIMIT ?",
        (*span, limit),
    )
    return [
        (
            math.nan if time_s is None else time_s,
            Event(code, level, text, decode_json(details, Details)),
        )
        for time_s, code, level, text, details in rows
    ]


def phase_seconds(db: sqlite3.Connection, from_s: float, to_s: float) -> dict[str, float]:
    """Time with no samples belongs to no phase."""
    rows = db.execute(
        "SELECT phase, sum(min(end_s, :to) - max(start_s, :from)) FROM phases "
        "WHERE start_s >= :earliest AND start_s < :to AND end_s > :from GROUP BY phase",
        {"from": from_s, "to": to_s, "earliest": from_s - schema.LONGEST_PHASE_ROW_S},
    )
    return dict(rows)

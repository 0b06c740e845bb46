"""Opening the database to read, from any thread or process. Telling damage from other faults."""

import errno
import shutil
import sqlite3
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from edge_runtime.common.errors import UserError
from edge_runtime.store import schema
from edge_runtime.store.records import DamagedRecord, UnknownRecord, setup_id

T = TypeVar("T")

# The system caches the file too, and a long drive would fill the usual 2 MB of every connection.
SMALL_CACHE = "PRAGMA cache_size = -256"
_NO_LOCKS = "win32-none" if sys.platform == "win32" else "unix-none"


class NoDatabase(UserError):
    pass


class DatabaseDamaged(UserError):
    pass


class DatabaseTooNew(UserError):
    pass


class DatabaseWoke(UserError):
    """It was replaced while it was being read, or it was at rest and the service started."""


@contextmanager
def connect(state_dir: Path, alone: bool = False) -> Iterator[sqlite3.Connection]:
    """One unchanging view of the database, in this release's format whatever the file's.

    Changes and creates no file, and raises UserError for any fault. `alone` is for the holder of
    the folder's lock, before it writes. SQLite then keeps its index of the log in memory, since a
    full disk has no room for it.
    """
    path = schema.database_path(state_dir).absolute()
    with as_stored(state_dir, alone) as db:
        try:
            if stored_format(db, path) == schema.FORMAT:
                yield db
            else:
                with _as_migrated(path, alone) as migrated:
                    yield migrated
        except (sqlite3.Error, DamagedRecord) as error:
            if is_damage(error) or not _is_misfit(error):
                raise
            _check(db, ["1"])
            raise UserError(
                f"{path}: this database is sound, but not as tbm-edge writes it ({error}). It was "
                "not touched. Undo what changed it, or move it away to record in a new one."
            ) from error


def read(state_dir: Path, query: Callable[[sqlite3.Connection], T]) -> T:
    """For a query that changes nothing: it is run again if the service starts meanwhile."""
    with suppress(DatabaseWoke), connect(state_dir) as db:
        return query(db)
    with connect(state_dir) as db:
        return query(db)


def check_pages(state_dir: Path, tables: Sequence[str] | None = None) -> None:
    """Of these tables, or of the whole file. Raises DatabaseDamaged, or another UserError."""
    for scope in tables or ["1"]:  # one at a time, since a reader holds the log
        with as_stored(state_dir) as db:
            _check(db, [scope])


def is_damage(error: BaseException) -> bool:
    """Only what SQLite or a checksum calls corrupt: not a full disk, a lock or a missing table."""
    if isinstance(error, DamagedRecord | DatabaseDamaged):
        return not isinstance(error, UnknownRecord)
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_full(error: Exception, state_dir: Path) -> bool:
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return True
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
        return True
    # With no room for its index of the log, SQLite reports only an I/O error.
    with suppress(OSError):
        return shutil.disk_usage(state_dir).free < 100_000
    return False


def stored_format(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > schema.FORMAT:
        raise DatabaseTooNew(
            f"{path}: a newer release of tbm-edge wrote this database (format {version}; this "
            f"release reads up to {schema.FORMAT}). It was not touched. Install that release again."
        )
    return version


@contextmanager
def as_stored(state_dir: Path, alone: bool = False) -> Iterator[sqlite3.Connection]:
    """As `connect`, but in the file's own format."""
    path = schema.database_path(state_dir).absolute()
    try:
        before = path.stat()
    except FileNotFoundError:
        raise NoDatabase(
            f"{path.parent}: nothing has been recorded here. Check --state, or start "
            "`tbm-edge run`."
        ) from None
    at_rest = _log_is_empty(path)
    try:
        with closing(_connection(_uri(path, alone, at_rest), alone)) as db:
            db.execute(SMALL_CACHE)
            db.execute("BEGIN")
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
        with suppress(FileNotFoundError):
            after = path.stat()
            if after.st_ino != before.st_ino or (
                at_rest and after.st_mtime_ns != before.st_mtime_ns
            ):
                raise DatabaseWoke(f"{path}: it changed while it was being read. Try again.")


@contextmanager
def _as_migrated(path: Path, alone: bool) -> Iterator[sqlite3.Connection]:
    """A migrated copy, in memory, of all but the bulk tables. Their names lead to the file."""
    from edge_runtime.store.migrations import migrate

    with closing(_connection(":memory:", alone)) as db:
        db.execute("ATTACH ? AS file", (_uri(path, alone, _log_is_empty(path)),))
        db.execute("BEGIN")
        for kind, table, sql in db.execute(
            "SELECT type, tbl_name, sql FROM file.sqlite_schema WHERE type IN ('table', 'index') "
            "AND name NOT GLOB 'sqlite_*' ORDER BY type DESC"
        ).fetchall():
            if table not in schema.BULK_TABLES:
                db.execute(sql)
                if kind == "table":
                    name = schema.sql_name(table)
                    db.execute(f"INSERT INTO main.{name} SELECT * FROM file.{name}")
        migrate(db)
        yield db


def _connection(uri: str, alone: bool) -> sqlite3.Connection:
    db = sqlite3.connect(uri, uri=True)
    if alone:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
    return db


def _uri(path: Path, alone: bool, at_rest: bool) -> str:
    """A file at rest has everything, so SQLite need not create a log."""
    options = "&immutable=1" if at_rest else f"&vfs={_NO_LOCKS}" if alone else ""
    return f"{path.as_uri()}?mode=ro{options}"


def _log_is_empty(path: Path) -> bool:
    try:
        return schema.log_path(path).stat().st_size == 0
    except FileNotFoundError:
        return True


def _check(db: sqlite3.Connection, scopes: Sequence[str]) -> None:
    try:
        if not db.execute("PRAGMA page_count").fetchone()[0]:
            raise DamagedRecord("the file is empty")  # a new database is written whole
        db.execute("SELECT count(*) FROM sqlite_schema")
    except sqlite3.Error as error:
        if _is_misfit(error):  # what every database has: "unsupported file format"
            raise DamagedRecord(str(error)) from error
        raise
    for scope in scopes:
        if (found := db.execute(f"PRAGMA quick_check({scope})").fetchone()) != ("ok",):
            raise DamagedRecord(found[0].splitlines()[-1])
    if db.execute("SELECT 1 FROM sqlite_schema WHERE name = 'setups'").fetchone():
        for key, json in db.execute("SELECT id, CAST(json AS BLOB) FROM setups"):
            if setup_id(json.decode(errors="replace")) != key:
                raise DamagedRecord("a channel list does not match its checksum")


def _is_misfit(error: Exception) -> bool:
    """A table, column or field is not as expected, which damage and a person can both cause."""
    if isinstance(error, sqlite3.OperationalError):
        return _code(error) in (None, sqlite3.SQLITE_ERROR)  # no code: text that is not UTF-8
    return isinstance(error, UnknownRecord)


def _code(error: BaseException) -> int | None:
    code: int | None = getattr(error, "sqlite_errorcode", None)
    return code and code & 0xFF

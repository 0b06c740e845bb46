"""Reading what can still be read from a damaged database, which itself is never changed."""

import contextlib
import shutil
import sqlite3
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from edge_runtime.boring.records import Stretch
from edge_runtime.common.durable import write_durably
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.store import damage, schema
from edge_runtime.store.connection import is_full
from edge_runtime.store.database import Database
from edge_runtime.store.metre_rows import insert_metre
from edge_runtime.store.migrations import create_tables, migrate
from edge_runtime.store.packing import Run, pack, unpack
from edge_runtime.store.reading import Details
from edge_runtime.store.records import DamagedRecord, Setup, ShownMetre, decode, decode_json
from edge_runtime.store.table_map import TableMap, TablePlace, map_of, new_map, read_map
from edge_runtime.store.writer import Steps

COPY_NAME = "copy.sqlite"  # sound, and in this release's format
_DAMAGED_NAME = f"{COPY_NAME}.damaged"
_NOT_MERGED = ("store", "checkpoint", "metres", "_sqlite_migrations")
_ROWS_AT_ONCE = {"packs": 2}
_HIGHEST_ID = 2**50
_PAGE_COUNT = slice(28, 32)  # in SQLite's header; zero makes it go by the file's size

Row = tuple[Any, ...]


def make_copy(folder: Path) -> None:
    """Each row that passes its check goes into a new database, which is then migrated."""
    remove_copy(folder)
    try:
        _copy_rows(folder)
    except sqlite3.Error as error:
        raise UserError(
            f"{folder}: the recovery stopped ({error}), and can be run again. It needs free space "
            "for twice the damaged file."
        ) from error


def _copy_rows(folder: Path) -> None:
    damaged = folder / _DAMAGED_NAME
    shutil.copyfile(schema.database_path(folder), damaged)
    found = _own_map(damaged, schema.log_path(schema.database_path(folder)))
    found = found or read_map(folder) or new_map(1)
    if found.format > schema.FORMAT:
        raise UserError(f"{folder}: a newer release of tbm-edge wrote this. Recover with that one.")
    with contextlib.closing(sqlite3.connect(folder / COPY_NAME)) as copy:
        copy.execute("PRAGMA journal_mode = OFF")  # it is made again after any failure
        create_tables(copy, found.format)
        for table in _merged_tables(copy):
            if place := found.tables.get(table):
                _graft(damaged, table, place)
                with contextlib.closing(_open(damaged)) as source:
                    for row in _readable_rows(source, table):
                        _insert(copy, table, row)
        copy.commit()
        migrate(copy)
    damaged.unlink()


def remove_copy(folder: Path) -> None:
    for path in folder.glob(f"{COPY_NAME}*"):
        path.unlink()


def merge_copies(database: Database, request: str) -> Steps[Event]:
    """The command has made the copies, since that is too slow for the writer's thread."""
    added: Counter[str] = Counter()
    for folder in damage.unrecovered_folders(database.state_dir):
        if (folder / COPY_NAME).exists():
            added += yield from _merge(folder, database)
            write_durably(folder / damage.RECOVERED_MARK, b"")
    counts = {
        "metres": added["metre_records"],
        "notes": added["notes"],
        "samples": added["packs"] + added["fresh"],
    }
    text = (
        "Recovered from the damaged database: {metres} metres, {notes} notes and {samples} raw "
        "samples. The damaged file is kept."
    ).format(**counts)
    return Event("database_recovered", "info", text, {**counts, "request": request})


def failure_event(error: BaseException, request: str) -> Event:
    text = f"The recovery stopped part-way, and can be run again. {error}"
    return Event("recovery_failed", "warning", text, {"cause": str(error), "request": request})


def _merge(folder: Path, database: Database) -> Steps[Counter[str]]:
    """Add the copy's rows that the database lacks, a few at a time. Counts them by table."""
    added: Counter[str] = Counter()
    with contextlib.closing(sqlite3.connect(folder / COPY_NAME)) as copy:
        for table in _merged_tables(copy):
            rows = copy.execute(f"SELECT * FROM {table}")
            while some := list(islice(rows, _ROWS_AT_ONCE.get(table, 100))):
                target = database.open()
                with target.atomic():
                    added[table] += sum(_insert(target.conn, table, row) for row in some)
                database.untidy = True
                yield
    return added


def _merged_tables(db: sqlite3.Connection) -> list[str]:
    return [table for table in map_of(db).tables if table not in _NOT_MERGED]


def _open(damaged: Path) -> sqlite3.Connection:
    db = sqlite3.connect(damaged)
    db.execute("PRAGMA writable_schema = ON")  # lets SQLite open a file that has been cut short
    db.execute("PRAGMA cell_size_check = ON")
    return db


def _own_map(damaged: Path, log: Path) -> TableMap | None:
    """None unless its list of tables is whole. Also brings in what the original's log holds."""
    _take_in(log, damaged)
    with (
        contextlib.suppress(sqlite3.DatabaseError, UnicodeDecodeError),
        contextlib.closing(sqlite3.connect(damaged)) as db,
    ):
        if (found := map_of(db)).tables.keys() >= new_map(1).tables.keys():
            return found
    _graft(damaged, "drives", new_map(1).tables["drives"])  # without a header, SQLite reads no log
    _take_in(log, damaged)
    return None


def _take_in(log: Path, damaged: Path) -> None:
    if log.exists():
        shutil.copyfile(log, schema.log_path(damaged))
        try:
            with contextlib.closing(_open(damaged)) as db:
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if is_full(error, damaged.parent):  # the log's rows must not pass for lost
                raise
        schema.log_path(damaged).unlink(missing_ok=True)


def _graft(damaged: Path, table: str, place: TablePlace) -> None:
    """Give the file a first page that names this one table, so that nothing else need be whole."""
    with contextlib.closing(sqlite3.connect(":memory:")) as template:
        template.executescript(
            f"PRAGMA page_size = {schema.PAGE_BYTES}; PRAGMA writable_schema = ON;"
        )
        entry = "INSERT INTO sqlite_schema VALUES ('table', ?1, ?1, ?2, ?3)"
        template.execute("CREATE TABLE stand_in(x)")  # which sets the header's schema format
        template.execute("DELETE FROM sqlite_schema")
        template.execute(entry, (table, place.root_page, place.sql))
        template.commit()
        first_page = bytearray(template.serialize()[: schema.PAGE_BYTES])
    first_page[_PAGE_COUNT] = bytes(4)
    with damaged.open("r+b") as file:
        file.write(first_page)


def _readable_rows(db: sqlite3.Connection, table: str) -> Iterator[Row]:
    for key in _readable_keys(db, table):
        with contextlib.suppress(sqlite3.DatabaseError):
            if row := db.execute(
                f"SELECT * FROM {table} NOT INDEXED WHERE rowid = ?", (key,)
            ).fetchone():
                yield row


def _readable_keys(db: sqlite3.Connection, table: str) -> Iterator[int]:
    """Past a bad page, try ever further ahead, then walk back from the first row that answers."""
    after = f"SELECT min(rowid) FROM {table} NOT INDEXED WHERE rowid > ?"
    before = f"SELECT max(rowid) FROM {table} NOT INDEXED WHERE rowid < ?"
    try:
        db.execute(f"SELECT * FROM {table} LIMIT 0")
    except sqlite3.DatabaseError:
        return  # its first page lies beyond the end of the file
    last, leap = -1, 0
    while last + leap < _HIGHEST_ID:
        try:
            (key,) = db.execute(after, (last + leap,)).fetchone()
        except sqlite3.DatabaseError:
            leap += 1 + leap // 16
            continue
        skipped: list[int] = []
        with contextlib.suppress(sqlite3.DatabaseError):
            edge = _HIGHEST_ID if key is None else key
            while leap and (edge := db.execute(before, (edge,)).fetchone()[0]) is not None:
                if edge <= last or (skipped and edge >= skipped[-1]):
                    break
                skipped.append(edge)
        yield from reversed(skipped)
        if key is None:
            return
        if key <= last:  # a page of nonsense
            leap += 1 + leap // 16
            continue
        yield key
        last, leap = key, 0


def _insert(db: sqlite3.Connection, table: str, row: Row) -> int:
    """How many it adds: metres, notes or samples. A row that fails its check is passed over."""
    try:
        if table == "metre_records":
            return insert_metre(db, row[0], row[2], decode(row[3], ShownMetre))
        if table == "slices":
            decode(row[3], Stretch)
        elif table == "setups":
            decode_json(row[1], Setup)
        elif table == "events":
            decode_json(row[6], Details)
        elif table == "packs":
            unpack(Run(*row))
        elif table == "fresh":
            table, row = "packs", pack(Run(*row))
    except (DamagedRecord, ValueError, TypeError):
        return 0
    added = db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
    count: int = added.rowcount * (row[1] if table == "packs" else 1)
    return count

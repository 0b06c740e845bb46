"""Reading what can still be read from a damaged database, which itself is never changed."""

import contextlib
import shutil
import sqlite3
from collections import Counter
from collections.abc import Generator, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from edge_runtime.boring.records import Stretch
from edge_runtime.store import schema
from edge_runtime.store.batch import insert_metre
from edge_runtime.store.database import Database, empty_database
from edge_runtime.store.packing import Run, pack, unpack
from edge_runtime.store.reading import Details
from edge_runtime.store.records import DamagedRecord, Setup, ShownMetre, decode, decode_json

COPY_NAME = "copy.sqlite"
_TABLES = (
    "drives", "setups", "notes", "metre_records", "slices", "events", "phases", "packs", "fresh",
)  # fmt: skip
_ROWS_AT_ONCE = {"packs": 2}
_HIGHEST_ID = 2**50
_PAGE_COUNT = slice(28, 32)  # in SQLite's header; zero makes it go by the file's size

Row = tuple[Any, ...]


def make_copy(folder: Path) -> None:
    """A copy that SQLite will open: if its first page is lost, it gets that of a new database."""
    original, copy = schema.database_path(folder), folder / COPY_NAME
    remove_copy(folder)
    shutil.copyfile(original, copy)
    if not _has_tables(copy, Path(f"{original}-wal")):
        with contextlib.closing(empty_database()) as template:
            first_page = bytearray(template.serialize()[: schema.PAGE_BYTES])
        first_page[_PAGE_COUNT] = bytes(4)
        with copy.open("r+b") as file:
            file.write(first_page)
        _has_tables(copy, Path(f"{original}-wal"))


def remove_copy(folder: Path) -> None:
    for path in folder.glob(f"{COPY_NAME}*"):
        path.unlink()


def merge(folder: Path, database: Database) -> Generator[None, None, Counter[str]]:
    """Add the copy's rows that the database lacks, a few at a time. Counts them by table."""
    added: Counter[str] = Counter()
    with contextlib.closing(_open(folder / COPY_NAME)) as source:
        for table in _TABLES:
            rows = _readable_rows(source, table)
            while some := list(islice(rows, _ROWS_AT_ONCE.get(table, 100))):
                target = database.open()
                with target.atomic():
                    added[table] += sum(_insert(target.conn, table, row) for row in some)
                database.untidy = True
                yield
    return added


def _open(copy: Path) -> sqlite3.Connection:
    db = sqlite3.connect(copy)
    db.execute("PRAGMA writable_schema = ON")  # lets SQLite open a file that has been cut short
    db.execute("PRAGMA cell_size_check = ON")
    return db


def _has_tables(copy: Path, log: Path) -> bool:
    """Also brings what the original's log holds into the copy."""
    if log.exists():
        shutil.copyfile(log, f"{copy}-wal")
    try:
        with contextlib.closing(_open(copy)) as db:
            for table in _TABLES:
                db.execute(f"SELECT * FROM {table} LIMIT 0")
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return False
    return True


def _readable_rows(db: sqlite3.Connection, table: str) -> Iterator[Row]:
    for key in _readable_keys(db, table):
        with contextlib.suppress(sqlite3.DatabaseError):
            if row := db.execute(f"SELECT * FROM {table} WHERE rowid = ?", (key,)).fetchone():
                yield row


def _readable_keys(db: sqlite3.Connection, table: str) -> Iterator[int]:
    """Past a bad page, try ever further ahead, then walk back from the first row that answers."""
    after = f"SELECT min(rowid) FROM {table} WHERE rowid > ?"
    before = f"SELECT max(rowid) FROM {table} WHERE rowid < ?"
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

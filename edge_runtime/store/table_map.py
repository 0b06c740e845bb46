"""STATE/tables.json: where each table begins, in case the database's own list is lost."""

import contextlib
import functools
import sqlite3
from pathlib import Path

import msgspec

from edge_runtime.common.durable import write_durably
from edge_runtime.store import schema
from edge_runtime.store.migrations import create_tables


class TablePlace(msgspec.Struct, frozen=True):
    root_page: int
    sql: str


class TableMap(msgspec.Struct, frozen=True):
    format: int
    tables: dict[str, TablePlace]


def map_of(db: sqlite3.Connection) -> TableMap:
    rows = db.execute(
        "SELECT name, rootpage, sql FROM sqlite_schema "
        "WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
    )
    tables = {name: TablePlace(page, sql) for name, page, sql in rows}
    return TableMap(max(db.execute("PRAGMA user_version").fetchone()[0], 1), tables)


@functools.cache
def new_map(of_format: int = schema.FORMAT) -> TableMap:
    """Of a new database. Format 1 kept no map, and always had its tables on these pages."""
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        create_tables(db, of_format)
        return map_of(db)


def write_map(state_dir: Path, db: sqlite3.Connection) -> None:
    if (current := map_of(db)) != read_map(state_dir):
        with contextlib.suppress(OSError):  # a full disk: the next start tries again
            write_durably(state_dir / schema.MAP_NAME, msgspec.json.encode(current))


def read_map(folder: Path) -> TableMap | None:
    try:
        return msgspec.json.decode((folder / schema.MAP_NAME).read_bytes(), type=TableMap)
    except (OSError, ValueError):
        return None

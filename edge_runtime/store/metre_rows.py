"""Metres in the database: the whole record, and beside it the main values in plain columns."""

import sqlite3
from collections.abc import Mapping
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from edge_runtime.boring.records import Stretch
from edge_runtime.boring.stretches import labelled
from edge_runtime.common.csv_file import Cell, plain_cell
from edge_runtime.models.estimate import Estimate
from edge_runtime.store.metre_table import COLUMNS, target_columns, targets_of
from edge_runtime.store.records import (
    DISAGREED,
    DamagedRecord,
    DriveKey,
    ShownMetre,
    decode,
    encode,
)
from edge_runtime.store.schema import sql_name

_SQL_TYPES = {int: "INT", float: "REAL", str: "TEXT"}


def insert_metre(db: sqlite3.Connection, drive: int, setup: int, shown: ShownMetre) -> bool:
    """False if it is there already: what the cab showed is never rewritten."""
    stretch, estimate = shown.metre.stretch, shown.estimate
    columns = [c for c in (*COLUMNS, *target_columns(targets_of([estimate]))) if c.stored]
    row: dict[str, Cell] = {
        "drive": drive,
        "number": stretch.metre,
        "start_s": stretch.start_s,
        "end_s": stretch.end_s,
        "channel_fault": int(shown.channel_fault),
    }
    _add_columns(db, {column.stored: column.kind for column in columns})
    row |= {column.stored: plain_cell(column.of(shown.marked, estimate)) for column in columns}
    names, places = ", ".join(map(sql_name, row)), ", ".join("?" * len(row))
    db.execute(f"INSERT OR IGNORE INTO metres({names}) VALUES ({places})", [*row.values()])
    record = (drive, stretch.metre, setup, encode(shown))
    added = db.execute("INSERT OR IGNORE INTO metre_records VALUES (?, ?, ?, ?)", record)
    return added.rowcount > 0


def label_stored(db: sqlite3.Connection, drive: int, forward: int, start_m: float) -> None:
    """The slices and metres that were stored before the drive had a chainage."""
    slices = db.execute("SELECT id, data FROM slices WHERE drive = ?", (drive,)).fetchall()
    for key, data in slices:
        with suppress(DamagedRecord):
            stretch = labelled(decode(data, Stretch), forward, start_m)
            db.execute("UPDATE slices SET data = ? WHERE id = ?", (encode(stretch), key))
    query = "SELECT number, data FROM metre_records WHERE drive = ?"
    for number, data in db.execute(query, (drive,)).fetchall():
        with suppress(DamagedRecord):
            shown = decode(data, ShownMetre)
            metre = replace(shown.metre, stretch=labelled(shown.metre.stretch, forward, start_m))
            shown = replace(shown, metre=metre, channel_fault=bool(metre.fault))
            where, key = "WHERE drive = ? AND number = ?", (drive, number)
            db.execute(f"UPDATE metre_records SET data = ? {where}", (encode(shown), *key))
            cells = (
                metre.stretch.from_m,
                metre.stretch.to_m,
                metre.fault or None,
                shown.channel_fault,
            )
            changes = "from_m = ?, to_m = ?, fault = ?, channel_fault = ?"
            db.execute(f"UPDATE metres SET {changes} {where}", (*cells, *key))


def drives(db: sqlite3.Connection) -> list[DriveKey]:
    """The last is the current one."""
    return [DriveKey(*row) for row in db.execute("SELECT id, uid FROM drives ORDER BY id")]


def metres_by_drive(db: sqlite3.Connection) -> dict[int, int]:
    query = "SELECT id, (SELECT count(*) FROM metres WHERE drive = drives.id) FROM drives"
    return dict(db.execute(query))


def metres_after(db: sqlite3.Connection, drive: int, number: int) -> list[ShownMetre]:
    query = "SELECT data FROM metre_records WHERE drive = ? AND number > ? ORDER BY number"
    return [decode(data, ShownMetre) for (data,) in db.execute(query, (drive, number))]


def stored_targets(db: sqlite3.Connection) -> list[str]:
    """Each numeric target that a model on this machine has had, after the standard ones."""
    names = _column_names(db)
    return [name for name in names if f"{name}_low" in names]


def merged_columns(db: sqlite3.Connection) -> dict[str, str]:
    """By name, the SQL that gives a column's value for a group of rows of `metres`."""
    columns = (*COLUMNS, *target_columns(stored_targets(db)))
    return {c.name: c.merged.format(sql_name(c.stored)) for c in columns if c.merged}


class _EstimateOnly(msgspec.Struct):
    estimate: Estimate | None = None


def add_later_columns(db: sqlite3.Connection) -> None:
    """Those that format 1 lacked, filled from its records."""
    _add_columns(db, {column.stored: column.kind for column in COLUMNS if column.stored})
    marked = "fault = ?, weak_ground = NULL, high_friction = NULL"  # as ShownMetre.marked
    db.execute(f"UPDATE metres SET {marked} WHERE channel_fault", (DISAGREED.text,))
    standard = stored_targets(db)
    estimated = db.execute("SELECT drive, number FROM metres WHERE model NOT NULL").fetchall()
    for key in estimated:
        where = "WHERE drive = ? AND number = ?"
        for (data,) in db.execute(f"SELECT data FROM metre_records {where}", key).fetchall():
            with suppress(DamagedRecord):
                estimate = decode(data, _EstimateOnly).estimate
                own = [name for name in targets_of([estimate]) if name not in standard]
                for column in (c for c in target_columns(own) if c.stored):
                    _add_columns(db, {column.stored: column.kind})
                    change = f"UPDATE metres SET {sql_name(column.stored)} = ? {where}"
                    db.execute(change, (plain_cell(column.of(None, estimate)), *key))


def _add_columns(db: sqlite3.Connection, kinds: Mapping[str, type]) -> None:
    known = {name.encode().lower() for name in _column_names(db)}  # SQL ignores the case of A to Z
    for name, kind in kinds.items():
        if name.encode().lower() not in known:
            db.execute(f"ALTER TABLE metres ADD COLUMN {sql_name(name)} {_SQL_TYPES[kind]}")


def _column_names(db: sqlite3.Connection) -> list[str]:
    return [name for _, name, *_ in db.execute("PRAGMA table_info(metres)")]

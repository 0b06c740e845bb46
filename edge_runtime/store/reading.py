"""Queries that any thread or process may run, on a connection from `connection.py`."""

import math
import sqlite3
from collections.abc import Iterator

from edge_runtime.boring.records import Metre
from edge_runtime.common.events import Event
from edge_runtime.models.estimate import Estimate
from edge_runtime.store import schema
from edge_runtime.store.connection import DatabaseDamaged as DatabaseDamaged
from edge_runtime.store.connection import NoDatabase as NoDatabase
from edge_runtime.store.connection import connect as connect
from edge_runtime.store.connection import read as read
from edge_runtime.store.notes import Note, standing
from edge_runtime.store.records import Setup, ShownMetre, decode, decode_json

Details = dict[str, str | float]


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
    # A record too old to name the channel at fault may hold an estimate that was never shown.
    return shown.marked, shown.estimate if shown.marked is shown.metre else None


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

"""Queries that any thread or process may run, on a connection from `connection.py`."""

import math
import sqlite3
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.records import Metre
from edge_runtime.boring.track_building import Ground, Part
from edge_runtime.common.events import Event
from edge_runtime.models.estimate import Estimate
from edge_runtime.store import schema
from edge_runtime.store.notes import Note, current_notes
from edge_runtime.store.records import Setup, ShownMetre, decode, decode_json

Details = dict[str, str | float]
_RECORDS = "SELECT drive, data, bored_m FROM metre_records LEFT JOIN metres USING (drive, number)"
_NOTE_COLUMNS = ", ".join(Note.__struct_fields__)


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
    rows = db.execute(f"{_RECORDS} WHERE drive = ? ORDER BY number", (drive,))
    return (_shown(data, bored_m) for _, data, bored_m in rows)


def metres_after(
    db: sqlite3.Connection, drive: int, number: int, limit: int
) -> Iterator[tuple[int, ShownMetre]]:
    """Those after this one, of its drive and of later ones, each with its drive."""
    query = f"{_RECORDS} WHERE (drive, number) > (?, ?) ORDER BY drive, number LIMIT ?"
    return ((row[0], _shown(*row[1:])) for row in db.execute(query, (drive, number, limit)))


def _shown(data: bytes, bored_m: float | None) -> ShownMetre:
    """A record is never rewritten, and an old one just after a long gap lacks that ground."""
    shown = decode(data, ShownMetre)
    if bored_m is None or bored_m - shown.metre.stretch.bored_m < 1:
        return shown
    stretch = replace(shown.metre.stretch, bored_m=bored_m)
    return replace(shown, metre=replace(shown.metre, stretch=stretch))


def note_history(db: sqlite3.Connection, drive: int) -> list[Note]:
    query = f"SELECT {_NOTE_COLUMNS} FROM notes WHERE drive = ? ORDER BY id"
    return [Note(*row) for row in db.execute(query, (drive,))]


def drive_of_stop(db: sqlite3.Connection, note_id: int | None) -> int | None:
    """Of a note that gives a stop's cause, or withdraws one. None for any other."""
    query = (
        "SELECT drive FROM notes WHERE id = ? AND "
        "'stop' IN (kind, (SELECT kind FROM notes AS was WHERE was.id = notes.replaces))"
    )
    return next((drive for (drive,) in db.execute(query, (note_id,))), None)


def notes(db: sqlite3.Connection) -> list[Note]:
    """Of the current drive, without those that were corrected or withdrawn."""
    return current_notes(note_history(db, current_drive(db)))


def notes_between(db: sqlite3.Connection, from_s: float, to_s: float) -> list[Note]:
    """Of any drive, in the order in which they happened."""
    query = (
        f"SELECT {_NOTE_COLUMNS} FROM notes WHERE time_s >= ? AND time_s < ? "
        "AND kind != 'withdrawn' AND id NOT IN (SELECT replaces FROM notes WHERE replaces NOT NULL)"
        " ORDER BY time_s, id"
    )
    return [Note(*row) for row in db.execute(query, (from_s, to_s))]


def ground(
    db: sqlite3.Connection, drive: int, forward: int = 1, joined: bool = False
) -> tuple[int, list[Ground]]:
    """The drive's direction, and its metres for the track. `forward` is for one that has none.

    `joined` makes one of each run of plain metres, which is quicker and gives the same places.
    """
    query = f"SELECT {', '.join(Ground._fields)} FROM metres WHERE drive = ? ORDER BY number"
    table = np.fromiter(db.execute(query, (drive,)), (float, len(Ground._fields)))
    if joined and len(table):
        bored_m, covered_m, from_m, to_m = table.T[:4]
        whole = np.abs(covered_m - np.abs(to_m - from_m)) < 1e-3
        follows = (np.abs(np.diff(bored_m) - covered_m[1:]) < 1e-3) & (from_m[1:] == to_m[:-1])
        firsts = np.flatnonzero(np.append(True, ~(follows & whole[1:] & whole[:-1])))
        runs = table[np.append(firsts[1:], len(table)) - 1]
        runs[:, 1] = np.add.reduceat(covered_m, firsts)
        runs[:, [2, 4]] = table[firsts][:, [2, 4]]  # its first chainage, and its start
        table = runs
    metres = list(map(Ground._make, table.tolist()))
    return direction(metres, forward), metres


def direction(metres: Sequence[Part], otherwise: int) -> int:
    """As the site's files said when the last of these was bored."""
    last = next((metre for metre in reversed(metres) if not math.isnan(metre.to_m)), None)
    return otherwise if last is None else 1 if last.to_m > last.from_m else -1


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


def surveys(db: sqlite3.Connection, drive: int) -> list[tuple[float, Details]]:
    """When the chainage was entered by hand or corrected, oldest first, with the details."""
    rows = db.execute(
        "SELECT time_s, details FROM events WHERE drive = ? AND time_s NOT NULL "
        "AND code IN ('chainage_entered', 'chainage_corrected') ORDER BY id",
        (drive,),
    )
    return [(time_s, decode_json(details, Details)) for time_s, details in rows]


def spans(
    db: sqlite3.Connection, from_s: float, to_s: float, drive: int | None = None
) -> list[tuple[float, float, str]]:
    """The start, end and phase of each that reaches into this time. Gaps lie between them."""
    return db.execute(
        "SELECT start_s, end_s, phase FROM phases WHERE start_s >= ? AND start_s <= ? "
        "AND end_s >= ? AND drive = coalesce(?, drive)",
        (from_s - schema.LONGEST_PHASE_ROW_S, to_s, from_s, drive),
    ).fetchall()

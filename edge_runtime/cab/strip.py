"""The stored metres, as the strip log and its detail need them.

SQLite does the work, outside the interpreter's lock, and hands over a bounded number of rows
however long the drive is.
"""

import math
import sqlite3

import msgspec

from edge_runtime.boring.records import INDICES
from edge_runtime.cab.shown import ScreenMetre, screen_metre
from edge_runtime.store import reading
from edge_runtime.store.notes import Note

MOST_ROWS = 1000
MOST_NOTES = 500

_MEASURED = ("thrust_kn", "penetration_mm_rev", "speed_mm_min", *INDICES)
_TRUSTED = "FILTER (WHERE familiar IS NOT 0 AND NOT channel_fault)"
_COLUMNS = {
    "metres": "count(*)",
    "start_m": "round(min(bored_m - max(covered_m, complete)), 3)",
    "bored_m": "round(max(bored_m), 3)",
    "chainage_m": "round(avg(to_m - :forward * bored_m) + :forward * max(bored_m), 2)",
    "complete": "min(complete)",
    "weak_ground": "max(weak_ground)",
    "high_friction": "max(high_friction)",
    "unfamiliar": "max(familiar IS 0)",
    "doubted": "max(channel_fault)",
    **{name: f"round(avg({name}), 2)" for name in _MEASURED},
    **{
        name + end: f"round({join}({name}{end}) {_TRUSTED}, 2)"
        for name in ("ucs_mpa", "jf_per_m")
        for end, join in (("", "avg"), ("_low", "min"), ("_high", "max"))
    },
    "expected_speed_mm_min": f"round(avg(expected_speed_mm_min) {_TRUSTED}, 2)",
    "rock_class": f"max(rock_class) {_TRUSTED}",  # I to V sort as text, so this is the poorest
    "group": f"min(rock_group) {_TRUSTED}",  # and this the softest
}


class Strip(msgspec.Struct, frozen=True):
    columns: list[str]
    rows: list[tuple[float | str | None, ...]]
    notes: list[Note]


class PickedMetre(msgspec.Struct, frozen=True):
    bored_m: float
    doubted: bool
    metre: ScreenMetre


def strip(db: sqlite3.Connection, forward: int, from_m: float, to_m: float) -> Strip:
    """The metres between two distances bored, several to a row where they are too many."""
    asked = {"drive": reading.current_drive(db), "from": from_m, "to": to_m + 1, "forward": forward}
    within = "FROM metres WHERE drive = :drive AND bored_m > :from AND bored_m < :to"
    (size,) = db.execute(
        f"SELECT max(count(*), coalesce(max(bored_m) - min(bored_m), 1)) {within}", asked
    ).fetchone()
    # A power of two, so that the rows stay the same as the view pans.
    step_m = 2 ** math.ceil(math.log2(max(size / (MOST_ROWS - 2), 1)))
    row = "number" if step_m == 1 else f"CAST(bored_m / {step_m} AS INT)"
    rows = db.execute(
        f"SELECT {', '.join(_COLUMNS.values())} {within} GROUP BY {row} ORDER BY {row}", asked
    ).fetchall()
    place = list(_COLUMNS).index("chainage_m")
    chainages_m = [row[place] for row in rows if row[place] is not None]
    return Strip(list(_COLUMNS), rows, _notes_near(db, chainages_m))


def _notes_near(db: sqlite3.Connection, chainages_m: list[float]) -> list[Note]:
    if not chainages_m:
        return []
    margin_m = 2 + (max(chainages_m) - min(chainages_m)) / len(chainages_m)
    low_m, high_m = min(chainages_m) - margin_m, max(chainages_m) + margin_m
    near = [
        msgspec.structs.replace(note, text="")
        for note in reading.notes(db)
        if note.from_m is not None
        and note.to_m is not None
        and min(note.from_m, note.to_m) <= high_m
        and max(note.from_m, note.to_m) >= low_m
    ]
    return near[-MOST_NOTES:]


def pick_metre(db: sqlite3.Connection, near_m: float, step: int) -> PickedMetre | None:
    """The metre at a distance bored, or the last; with a step, the one before or after it."""
    drive = reading.current_drive(db)

    def nearest(test: str, order: str) -> tuple[int, float, int] | None:
        row: tuple[int, float, int] | None = db.execute(
            "SELECT number, bored_m, channel_fault FROM metres "
            f"WHERE drive = ? AND bored_m {test} ? ORDER BY bored_m {order} LIMIT 1",
            (drive, near_m),
        ).fetchone()
        return row

    stepped = nearest("<", "DESC") if step < 0 else nearest(">", "ASC") if step > 0 else None
    row = stepped or nearest(">=", "ASC") or nearest("<", "DESC")
    if row is None or (stored := reading.metre(db, drive, row[0])) is None:
        return None
    (_, bored_m, doubted), (metre, estimate) = row, stored
    return PickedMetre(bored_m, bool(doubted), screen_metre(metre, estimate))


def chainage_span(db: sqlite3.Connection) -> list[float]:
    """The lowest and highest chainage bored on this drive; empty before its first metre."""
    low_m, high_m = db.execute(
        "SELECT min(min(from_m, to_m)), max(max(from_m, to_m)) FROM metres WHERE drive = ?",
        (reading.current_drive(db),),
    ).fetchone()
    return [] if low_m is None else [low_m, high_m]

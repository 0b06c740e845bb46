"""The stored metres and phases by time, for the shift report."""

import math
import sqlite3
from typing import NamedTuple

from edge_runtime.boring.progress import CUTTING
from edge_runtime.store import reading, schema

_MOST_METRES = 500  # three times the most that a machine has bored in a day
_MARGIN_METRES = 6
_FLAGS = {
    "weak_ground": "weak_ground",
    "high_friction": "high_friction",
    "unfamiliar": "familiar IS 0",
    "doubted": "channel_fault",
}


class ShiftMetre(NamedTuple):
    start_s: float
    end_s: float
    bored_m: float
    covered_m: float
    from_m: float = math.nan
    to_m: float = math.nan
    model: int | None = None
    flags: tuple[str, ...] = ()


def drives_between(db: sqlite3.Connection, from_s: float, to_s: float) -> list[int]:
    """Those recorded then, in order. If none was, the one before."""
    last = "SELECT drive FROM phases WHERE start_s < ? ORDER BY start_s DESC LIMIT 1"
    rows = db.execute(
        "SELECT DISTINCT drive FROM phases WHERE start_s >= ? AND start_s < ? AND end_s > ?",
        (from_s - schema.LONGEST_PHASE_ROW_S, to_s, from_s),
    ).fetchall()
    found = rows or db.execute(last, (to_s,)).fetchall()
    return sorted(drive for (drive,) in found) or [reading.current_drive(db)]


def within_records(db: sqlite3.Connection, from_s: float, to_s: float) -> bool:
    """Whether the recording began before the end of this time, and went on past its start."""
    query = (
        "SELECT EXISTS (SELECT 1 FROM phases WHERE start_s < ?) "
        "AND EXISTS (SELECT 1 FROM phases WHERE start_s >= ? AND end_s > ?)"
    )
    return bool(
        db.execute(query, (to_s, from_s - schema.LONGEST_PHASE_ROW_S, from_s)).fetchone()[0]
    )


def cuts_around(db: sqlite3.Connection, from_s: float, to_s: float) -> tuple[float, float]:
    """This time, widened to the cutting before and after it, so that its stops are whole."""
    query = (
        "SELECT {} FROM phases WHERE phase IN (?, ?) AND start_s {} ? ORDER BY start_s {} LIMIT 1"
    )
    before = db.execute(query.format("start_s", "<", "DESC"), (*CUTTING, from_s)).fetchone()
    after = db.execute(query.format("end_s", ">=", ""), (*CUTTING, to_s)).fetchone()
    return before[0] if before else -math.inf, after[0] if after else math.inf


def metres_around(
    db: sqlite3.Connection, drive: int, from_s: float, to_s: float
) -> tuple[list[ShiftMetre], bool]:
    """Those that ended then, with a few on either side; and whether the drive has no later one.

    Where a clock was set back so far that this time came twice, they are of its last pass.
    """
    by_time = "FROM metres INDEXED BY metres_by_time WHERE drive = ? AND end_s"
    first, last = db.execute(
        f"WITH ended AS (SELECT number {by_time} >= ? AND end_s < ?) "
        "SELECT min(number), max(number) FROM ended "
        "WHERE number > (SELECT max(number) FROM ended) - ?",
        (drive, from_s, to_s, _MOST_METRES),
    ).fetchone()
    if first is None:
        earlier = db.execute(f"SELECT number {by_time} < ? ORDER BY end_s DESC", (drive, from_s))
        first = last = (earlier.fetchone() or [0])[0]
    columns = ", ".join([*ShiftMetre._fields[:-1], *_FLAGS.values()])
    query = f"SELECT {columns} FROM metres WHERE drive = ? AND number {{}} LIMIT ?"
    count = last - first + 1 + _MARGIN_METRES
    earlier = db.execute(query.format("< ? ORDER BY number DESC"), (drive, first, _MARGIN_METRES))
    before = earlier.fetchall()
    rest = db.execute(query.format(">= ? ORDER BY number"), (drive, first, count)).fetchall()
    return list(map(_metre, before[::-1] + rest)), len(rest) < count


def _metre(row: tuple[float | None, ...]) -> ShiftMetre:
    *numbers, model = row[: -len(_FLAGS)]
    flags = tuple(flag for flag, held in zip(_FLAGS, row[-len(_FLAGS) :], strict=True) if held)
    return ShiftMetre._make([*(math.nan if n is None else n for n in numbers), model, flags])

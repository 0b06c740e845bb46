"""The stored metres by distance, for the strip log.

SQLite does the work, outside the interpreter's lock, and hands over a bounded number of rows
however long the drive is.
"""

import math
import sqlite3
from collections.abc import Sequence
from typing import Any

from edge_runtime.boring.records import Stretch
from edge_runtime.common.csv_file import Cell
from edge_runtime.store.metre_rows import merged_columns
from edge_runtime.store.metre_table import TRUSTED
from edge_runtime.store.records import decode

MOST_ROWS = 1000
_RECENT_SLICES = 48

_START = "bored_m - max(covered_m, complete)"
_OWN_COLUMNS = {
    "metres": "count(*)",
    "start_m": f"round(min({_START}), 3)",
    "bored_m": "round(max(bored_m), 3)",
    "unfamiliar": "max(familiar IS 0)",
    "doubted": "max(channel_fault)",
}


def merged_metres(
    db: sqlite3.Connection, drive: int, from_m: float, to_m: float, classes: Sequence[str]
) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Column names, and the metres between two distances: several to a row if they are many."""
    asked: dict[str, Cell] = {"drive": drive, "from": from_m, "to": to_m + 1}
    within = "FROM metres WHERE drive = :drive AND bored_m > :from AND bored_m < :to"
    (size,) = db.execute(
        f"SELECT max(count(*), coalesce(max(bored_m) - min(bored_m), 1)) {within}", asked
    ).fetchone()
    # A power of two, so that the rows stay the same as the view pans.
    step_m = 2 ** math.ceil(math.log2(max(size / (MOST_ROWS - 2), 1)))
    row = "number" if step_m == 1 else f"CAST(bored_m / {step_m} AS INT)"
    # The poorest, by a letter for its place among `classes`. Other names sort as text.
    asked |= {f"class{place}": name for place, name in enumerate(classes)}
    letters = " ".join(f"WHEN :class{n} THEN char({65 + n})" for n in range(len(classes)))
    poorest = f"max(CASE rock_class {letters} ELSE '~' END || rock_class)"
    columns = _OWN_COLUMNS | merged_columns(db) | {"rock_class": f"substr({poorest} {TRUSTED}, 2)"}
    query = f"SELECT {', '.join(columns.values())} {within} GROUP BY {row} ORDER BY {row}"
    return list(columns), db.execute(query, asked).fetchall()


def nearest_metre(
    db: sqlite3.Connection, drive: int, near_m: float, step: int
) -> tuple[int, float, float] | None:
    """The number, start and end of the metre at a distance, or of the last.

    With a step, of the one before or after it.
    """
    before, after, at = "< ? ORDER BY bored_m DESC", "> ? ORDER BY bored_m", ">= ? ORDER BY bored_m"
    for test in ([before] if step < 0 else [after] if step else []) + [at, before]:
        found: tuple[int, float, float] | None = db.execute(
            f"SELECT number, {_START}, bored_m FROM metres WHERE drive = ? AND bored_m {test}",
            (drive, near_m),
        ).fetchone()
        if found:
            return found
    return None


def verdicts(
    db: sqlite3.Connection, drive: int, from_m: float
) -> list[tuple[float, float, bool | None, str | None]]:
    """Each metre past this distance: its two ends, whether it was weak, and its estimated class."""
    return db.execute(
        f"SELECT {_START}, bored_m, weak_ground, max(rock_class) {TRUSTED} FROM metres "
        "WHERE drive = ? AND bored_m > ? GROUP BY bored_m, number",
        (drive, from_m),
    ).fetchall()


def latest_stroke_starts_m(db: sqlite3.Connection, drive: int) -> list[float]:
    rows = db.execute("SELECT drive, data FROM slices ORDER BY id DESC LIMIT ?", (_RECENT_SLICES,))
    slices = [decode(data, Stretch) for own, data in rows if own == drive]
    return sorted(cut.bored_m for part in slices for cut in part.cuts)


def drive_lengths(db: sqlite3.Connection) -> dict[int, float]:
    """The distance bored on each drive that has a metre."""
    return dict(db.execute("SELECT drive, max(bored_m) FROM metres GROUP BY drive"))

"""A table's cells, and writing them as CSV that a spreadsheet opens safely."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from edge_runtime.common.durable import write_durably

Cell = str | int | float | datetime | None

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def plain_cell(cell: Cell) -> Cell:
    """No value is None. Twelve digits keep all that was measured and drop the rounding noise."""
    if isinstance(cell, float):
        return float(f"{cell:.12g}") + 0.0 if math.isfinite(cell) else None
    return cell


def as_text(cell: Cell) -> Cell:
    """Excel runs a cell that looks like a formula, quoted or not. An apostrophe stops it."""
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return "'" + cell
    return cell


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> int:
    """Returns the number of rows. Only text beyond ASCII needs the mark that tells Excel UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(as_text, columns))
    count = 0
    for row in rows:
        writer.writerow(map(as_text, row))
        count += 1
    whole = text.getvalue()
    write_durably(path, whole.encode("ascii" if whole.isascii() else "utf-8-sig"))
    return count

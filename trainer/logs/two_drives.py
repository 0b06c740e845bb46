"""Finds the column that divides a table of rings into two drives, whatever it is called."""

import numpy as np
import polars as pl

from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.common.header import Wanted
from edge_runtime.common.qualifiers import refuse_rows_in_turn, several_drives
from trainer.files.columns import Tally
from trainer.logs.log_file import LogFile

_LEAST_SHARED, _MOST_DRIVES = 8, 4
_LEAST_EXPLAINED = 0.9  # of the places that come again
_MOST_COLUMNS = 50


def refuse_two_drives(log: LogFile, places: Floats, lines: Ints) -> None:
    """Where the rows pass the same places again, and a column says which pass is which.

    Rows that share a place and follow one another are parts of one ring, unless such a column has
    them take turns all along.
    """
    rows = pl.DataFrame({"line": lines, "place": places}).filter(
        np.isfinite(places) & (np.diff(places, prepend=np.nan) != 0)
    )
    again = len(rows) - rows["place"].n_unique()
    in_parts = np.isfinite(places).sum() > 1.5 * len(rows)
    if again < _LEAST_SHARED and not in_parts:
        return
    header = log.table.header([Wanted(name) for name in log.header.names])
    cells = {name: header.cells(column) for column, name in enumerate(header.names) if name}
    if in_parts:
        refuse_rows_in_turn(log.place, cells.items())
    if again < _LEAST_SHARED:
        return
    names = [name for name, own in cells.items() if len(set(own)) <= _MOST_DRIVES]
    wanted = [Wanted(name, as_text=True) for name in names[:_MOST_COLUMNS]]
    parts = list(log.table.parts(header, wanted, Tally(), careful=True)) if wanted else []
    for number, column in enumerate(wanted):
        texts = [pl.DataFrame({"line": p.lines, "of": p.texts.get(number)}) for p in parts]
        named = rows.join(pl.concat(texts, how="vertical_relaxed"), "line", maintain_order="left")
        drives = named["of"].drop_nulls().unique(maintain_order=True).to_list()
        left = len(named) - named.n_unique(["place", "of"])
        if 1 < len(drives) <= _MOST_DRIVES and left <= (1 - _LEAST_EXPLAINED) * again:
            raise several_drives(log.place, column.name, drives)

"""Columns that have the usual heading, and hold something else."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from edge_runtime.common.header import Header
from edge_runtime.common.numbers import KILOMETRES, AmbiguousNumber, is_missing
from edge_runtime.common.text import quoted
from edge_runtime.site.rock_table import read_chainage
from trainer.files.text import NotATable

_HOLE = re.compile(
    r"(?i)((bore|drill|probe|core)?[\W_]*hole|bh|boring|bohrung|bohrloch|sondage|sondaggio|sondeo)"
    r"[\W_]*(name|id|no|nr|number)?\W*|钻?孔(编?号|名称?)?"
)
_DEPTH = re.compile("(?i)depth|tiefe|teufe|prof[ou]nd|[孔井]深|深度")
_DEEPEST_TOP_M = 1000.0  # of a hole's first row
_STRENGTH_RATINGS = {"0", "1", "2", "4", "7", "12", "15"}  # Bieniawski's points for UCS


def refuse_depths(where: str, header: Header, start: int) -> None:
    """`start` is a column headed only "From", which in a table of holes is a depth."""
    holes = [name for name in header.names if _HOLE.fullmatch(name.strip()[:100])]
    tops_m = [0.0] * bool(_DEPTH.search(header.titles[start]))
    for cell in header.cells(start) if holes else ():
        with suppress(ValueError, AmbiguousNumber):
            tops_m += [read_chainage(cell, header.decimal_mark)] * (not KILOMETRES.fullmatch(cell))
    if min(tops_m, default=_DEEPEST_TOP_M) < _DEEPEST_TOP_M:
        raise NotATable(
            f"{where}: {quoted(header.titles[start])} seems to be a depth in a hole. Keep the rows "
            "that lie in the tunnel, and give each its chainage in place of its depths. If these "
            'are chainages, head them "Chainage from" and "Chainage to".'
        )


def holds_ratings(header: Header, columns: Mapping[str, Sequence[int]]) -> bool:
    """Whether "UCS" has the points that it adds to the RMR beside it, and not megapascals."""
    if "rmr" not in columns or not columns.get("ucs_mpa") or header.units[columns["ucs_mpa"][0]]:
        return False
    cells = (cell.strip() for cell in header.cells(columns["ucs_mpa"][0]) if not is_missing(cell))
    points = [cell.removesuffix(".0") for cell in cells]
    return len(points) > 2 and _STRENGTH_RATINGS.issuperset(points)

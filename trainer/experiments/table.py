"""What an experiment hands back, and its Markdown."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class ResultTable(NamedTuple):
    title: str
    protocol: str
    columns: list[str]
    rows: list[list[str]]  # the first cell of each says whether its data is field or simulated

    def markdown(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        body = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
        return f"### {self.title}\n\n{self.protocol}\n\n{body}\n"


def mean_and_spread(values: ArrayLike, decimals: int = 1) -> str:
    """The mean of the repeats, and their standard deviation."""
    repeats = np.asarray(values, float)
    if np.isnan(repeats).all():
        return "–"
    if repeats.size == 1:
        return f"{repeats.item():.{decimals}f}"
    return f"{repeats.mean():.{decimals}f} ± {repeats.std(ddof=1):.{decimals}f}"

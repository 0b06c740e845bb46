"""The rules for a value's quality and a row's machine, applied to whole columns."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from edge_runtime.common.arrays import Flags
from edge_runtime.common.qualifiers import MachineChoice, QualityCodes


class Qualities(QualityCodes):
    def learn(self, columns: Iterable[pl.Series]) -> None:
        for cells in columns:
            self.count(cells.rename("").drop_nulls().value_counts().iter_rows())

    def are_bad(self, name: str, cells: pl.Series) -> Flags:
        """`name` is the column's."""
        return _among(cells, self.bad_among(name, cells.drop_nulls().unique()))


class OneMachine(MachineChoice):
    def kept(self, cells: Mapping[str, pl.Series], judged: Flags) -> Flags:
        """`cells` are by the name of each of `columns`. The `judged` rows must be one machine's."""
        kept = np.ones(len(judged), bool)
        for name in self.only.keys() & cells.keys():
            kept &= _among(cells[name], self.chosen_among(name, cells[name].drop_nulls().unique()))
        for name, column in cells.items():
            values = column.filter(kept & judged).drop_nulls().unique(maintain_order=True)
            self.note(name, values.head(99))
        return kept


def _among(cells: pl.Series, some: list[str]) -> Flags:
    return cells.is_in(some).fill_null(False).to_numpy()

"""Obeys a followed log's columns that say whose a row is, and how good its values are."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from edge_runtime.common.arrays import Floats
from edge_runtime.common.header import Header
from edge_runtime.common.qualifiers import (
    MachineChoice,
    QualityCodes,
    judged_channels,
    plain_log_qualities,
)


class Vetting:
    def __init__(
        self, place: str, header: Header, only: Mapping[str, str], places: Mapping[int, int]
    ) -> None:
        """`places` are by channel. Raises UserError if the first rows are of two machines."""
        self._names, self._codes = header.names, QualityCodes()
        self._machine = MachineChoice(place, header, only)
        self._only = {name: header.names.index(name) for name in self._machine.only}
        ours = list(filter(self.is_ours, header.sample))
        for name in self._machine.columns:
            self._machine.note(name, _cells(ours, header.names.index(name)))
        self._judged = judged_channels(plain_log_qualities(header), places)
        self._learn(header.sample)

    def is_ours(self, row: list[str]) -> bool:
        chosen = self._machine.chosen_among
        return all(chosen(name, row[at : at + 1]) for name, at in self._only.items())

    def blank_bad(self, rows: Sequence[list[str]], values: Floats) -> None:
        self._learn(rows)
        for at, channels in self._judged.items():
            cells = _cells(rows, at)
            bad = self._codes.bad_among(self._names[at], set(cells))
            values[np.ix_([cell in bad for cell in cells], channels)] = np.nan

    def _learn(self, rows: Sequence[list[str]]) -> None:
        for at in self._judged:
            self._codes.count(Counter(_cells(rows, at)).items())


def _cells(rows: Sequence[list[str]], at: int) -> list[str]:
    return ["".join(row[at : at + 1]) for row in rows]

"""How long each phase lasted, for the shift report, with the one still under way."""

import math

from edge_runtime.boring.gaps import is_gap, next_interval_s
from edge_runtime.boring.records import Phase
from edge_runtime.store.batch import PhaseRow
from edge_runtime.store.schema import LONGEST_PHASE_ROW_S


class PhaseLog:
    """A sample stands for the time since the one before, unless that was a gap."""

    def __init__(self, drive: int, phase: Phase, last_time_s: float, interval_s: float) -> None:
        self._drive, self._phase = drive, phase
        self._time_s, self._interval_s = last_time_s, interval_s
        self._first: int | None = None
        self._start_s = math.nan

    def follow(
        self, first: int, times_s: list[float], changes: list[tuple[float, Phase]]
    ) -> dict[int, PhaseRow]:
        """The rows that these samples, numbered from `first`, begin or lengthen."""
        rows: dict[int, PhaseRow] = {}
        begun = dict(changes)
        for number, time_s in enumerate(times_s, first):
            step_s = time_s - self._time_s
            after_gap = is_gap(step_s, self._interval_s)
            if after_gap or time_s in begun or time_s - self._start_s > LONGEST_PHASE_ROW_S:
                rows |= self._open_row()
                self._first, self._phase = None, begun.get(time_s, self._phase)
            if self._first is None and not after_gap:
                self._first, self._start_s = number, self._time_s
            self._time_s, self._interval_s = time_s, next_interval_s(step_s, self._interval_s)
        return rows | self._open_row()

    def _open_row(self) -> dict[int, PhaseRow]:
        if self._first is None:
            return {}
        row = PhaseRow(self._first, self._drive, self._phase, self._start_s, self._time_s)
        return {row.first: row}

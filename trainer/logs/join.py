"""Joins to the samples the columns of other devices' logs, such as a guidance system's chainage."""

from collections.abc import Iterator

import numpy as np

from edge_runtime.boring.gaps import LONGEST_INTERVAL_S, is_gap
from trainer.logs.merge import TimedRows

LONGEST_HELD_S = 10 * LONGEST_INTERVAL_S  # no row further back than this bears on a sample


class Join:
    """As on the machine, a sample takes the other device's latest row, until that is stale."""

    def __init__(self, batches: Iterator[TimedRows], columns: list[int]) -> None:
        self._batches, self._columns = batches, columns
        self._time_s = np.array([-np.inf])
        self._values = np.full((1, len(columns)), np.nan)

    def fill(self, samples: TimedRows) -> None:
        first_s, last_s = samples.time_s.min(), samples.time_s.max()
        while self._time_s[-1] <= last_s and (batch := next(self._batches, None)) is not None:
            kept = slice(max(int(np.searchsorted(self._time_s, first_s)) - 2, 0), None)
            self._time_s = np.maximum.accumulate(np.append(self._time_s[kept], batch.time_s))
            self._values = np.concatenate([self._values[kept], batch.values[:, self._columns]])
        rows = np.maximum(np.searchsorted(self._time_s, samples.time_s, side="right") - 1, 0)
        with np.errstate(invalid="ignore"):
            steps_s = self._time_s[rows] - self._time_s[np.maximum(rows - 1, 0)]
        ages_s = samples.time_s - self._time_s[rows]
        stale = np.array(
            list(map(is_gap, ages_s.tolist(), np.fmin(steps_s, LONGEST_INTERVAL_S).tolist()))
        )
        theirs, ours = self._values[rows], samples.values[:, self._columns]
        theirs[stale] = np.nan
        samples.values[:, self._columns] = np.where(np.isnan(ours), theirs, ours)

    def finish(self) -> None:
        """Read on to the end, so that all that is odd in the files is counted."""
        for _ in self._batches:
            pass

"""Most samples only go on as the one before did: at rest, or boring steadily.

A run of those is stepped through the phases and the position once. Where a run ends depends on the
samples alone, so it does not matter how they are batched.
"""

import math
from bisect import bisect_left

import msgspec
import numpy as np

from edge_runtime.boring.phases import Loads
from edge_runtime.common.arrays import Floats
from edge_runtime.site.boring import Boring

Sample = list[float]
_TIME, _THRUST, _TORQUE, _RPM, _SPEED, _PENETRATION, _STROKE, _CHAINAGE, _RING = range(9)

LONGEST_STEP_S = 5.0  # between the samples of a run: well short of a gap
_RESTING_RUN_S = 60.0
_LEAST_SHARE, _MOST_SHARE, _MOST_SPEED_SHARE = 0.6, 2.0, 3.0  # of the level, in a steady run
_STROKE_PLAY_MM = 2.0
_CHAINAGE_STEP_M, _FAST_MM_S = 0.1, 3.0
_STILL_LOAD = 1000.0  # kN or kNm. What moves further at rest is shown to the watch at once
_LIMITED = [_THRUST, _TORQUE, _RPM, _SPEED, _STROKE]


class Batch:
    """Samples, and those among them that cannot follow their neighbour in any run."""

    def __init__(self, time_s: Floats, roles: Floats, before: Sample | None) -> None:
        table = np.empty((len(time_s) + 1, _RING + 1))
        table[0], table[1:, _TIME], table[1:, _THRUST:] = before or math.nan, time_s, roles
        self.samples, self.time_s = table[1:], time_s
        with np.errstate(all="ignore"):
            # Sums of float32 values within a run's limits are exact in float64, in any order.
            self.limited = self.samples.take(_LIMITED, axis=1).astype(np.float32).astype(float)
            step_s, step_mm, step_m, rings = (
                table[1:, n] - table[:-1, n] for n in (_TIME, _STROKE, _CHAINAGE, _RING)
            )
            whole = np.isfinite(sum(self.limited.T[:-1]))  # only the stroke may have no value
            follows = whole & (step_s > 0) & (step_s <= LONGEST_STEP_S)
            leaps = (np.abs(step_m) > _CHAINAGE_STEP_M) | (np.abs(rings) > 0)
            leaps |= step_mm < -_STROKE_PLAY_MM
            leaps |= step_mm > _STROKE_PLAY_MM + _FAST_MM_S * step_s
        self.breaks = [*np.flatnonzero(leaps | ~follows).tolist(), len(time_s)]


class Run(msgspec.Struct):
    last: Sample  # with no samples yet, the one that it follows
    until_s: float  # the first sample at or after this time is its last
    least: tuple[float, ...]  # by _LIMITED
    most: tuple[float, ...]
    totals: list[float] | None = None  # likewise. At rest, the last sample stands for all
    samples: int = 0

    @classmethod
    def at_rest(cls, after: Sample, rules: Boring) -> "Run":
        time_s, thrust, torque, _, _, _, stroke_mm, _, _ = after
        creep, load, play_mm = 0.99 * rules.min_speed_mm_min, _STILL_LOAD, _STROKE_PLAY_MM
        least = thrust - load, torque - load, 0.0, -creep, stroke_mm - play_mm
        most = thrust + load, torque + load, 0.99 * rules.min_rpm, creep, stroke_mm + play_mm
        return cls(after, time_s + _RESTING_RUN_S, least, most)

    @classmethod
    def steady(cls, after: Sample, rules: Boring, level: Loads, length_s: float) -> "Run":
        thrust, torque, back_mm = level.thrust, level.torque, after[_STROKE] - _STROKE_PLAY_MM
        low, high, fastest = _LEAST_SHARE, _MOST_SHARE, _MOST_SPEED_SHARE * level.speed
        least = low * thrust, low * torque, rules.min_rpm, rules.min_speed_mm_min, back_mm
        most = high * thrust, high * torque, math.inf, fastest, math.inf
        return cls(after, after[_TIME] + length_s, least, most, [0.0] * len(_LIMITED))

    @property
    def is_full(self) -> bool:
        return self.samples > 0 and self.last[_TIME] >= self.until_s

    @property
    def mean(self) -> Sample:
        """Its last sample, with the mean thrust, torque and speed."""
        mean, totals, count = self.last.copy(), self.totals, self.samples
        if totals:
            mean[_THRUST], mean[_TORQUE] = totals[0] / count, totals[1] / count
            mean[_SPEED] = totals[3] / count
        return mean

    def gather(self, batch: Batch, row: int) -> int:
        """Take the samples that fit, from this row on. Gives the first row that was not taken."""
        end = batch.breaks[bisect_left(batch.breaks, row)]
        end = min(row + int(batch.time_s[row:end].searchsorted(self.until_s)) + 1, end)
        if end > row:
            limited = batch.limited[row:end]
            misfit = ((limited < self.least) | (limited > self.most)).tobytes().find(1)
            end = end if misfit < 0 else row + misfit // len(_LIMITED)
        if end > row:
            self.last, self.samples = batch.samples[end - 1].tolist(), self.samples + end - row
            if self.totals:
                totals = np.add.reduce(batch.limited[row:end]).tolist()
                self.totals = [a + b for a, b in zip(self.totals, totals, strict=True)]
        return end

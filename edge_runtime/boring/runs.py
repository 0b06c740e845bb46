"""Most samples only go on as the one before did: at rest, or boring steadily.

A run of those is stepped through the phases and the position once. Where a run ends depends on the
samples alone, so it does not matter how they are batched.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from edge_runtime.boring.phases import Loads
from edge_runtime.common.arrays import Floats
from edge_runtime.site.boring import Boring

Sample = list[float]
_TIME, _THRUST, _TORQUE, _RPM, _SPEED, _PENETRATION, _STROKE, _CHAINAGE, _RING = range(9)

LONGEST_STEP_S = 5.0  # between the samples of a run: well short of a gap
_FIRST_REST_S, _LONGEST_REST_S = 60.0, 600.0
_LEAST_SHARE, _MOST_SHARE, _MOST_SPEED_SHARE = 0.6, 2.0, 3.0  # of the level, in a steady run
_STROKE_PLAY_MM = 2.0
_CHAINAGE_STEP_M, _FAST_MM_S = 0.1, 3.0
_STILL_LOAD = 1000.0  # kN or kNm. What moves further at rest is shown to the watch at once
_LIMITED = [_THRUST, _TORQUE, _RPM, _SPEED, _STROKE]


class Batch:
    """Samples, and those among them that cannot follow their neighbour in any run."""

    def __init__(self, time_s: Floats, roles: Floats, before: Sample | None) -> None:
        table = np.empty((len(time_s) + 1, _RING + 1), order="F")
        table[0], table[1:, _TIME], table[1:, _THRUST:] = before or math.nan, time_s, roles
        self.samples, self.limited = table[1:], table[1:, _LIMITED]
        self._time_s = table[1:, _TIME].data  # a plain view is quicker to search
        with np.errstate(all="ignore"):
            step_s, step_mm, step_m, rings = (
                table[1:, n] - table[:-1, n] for n in (_TIME, _STROKE, _CHAINAGE, _RING)
            )
            whole = np.isfinite(sum(self.limited.T[:-1]))  # only the stroke may have no value
            follows = whole & (step_s > 0) & (step_s <= LONGEST_STEP_S)
            leaps = (np.abs(step_m) > _CHAINAGE_STEP_M) | (np.abs(rings) > 0)
            leaps |= step_mm < -_STROKE_PLAY_MM
            leaps |= step_mm > _STROKE_PLAY_MM + _FAST_MM_S * step_s
        self._breaks = [*np.flatnonzero(leaps | ~follows).tolist(), len(time_s)]

    def unbroken(self, row: int, until_s: float) -> Floats:
        """Of `limited`, from this row to the next break, or to the first sample at this time."""
        end = self._breaks[bisect_left(self._breaks, row)]
        return self.limited[row : min(bisect_left(self._time_s, until_s, row, end) + 1, end)]


@dataclass(slots=True)
class Run:
    last: Sample  # with no samples yet, the one that it follows
    until_s: float  # the first sample at or after this time is its last
    least: tuple[float, ...]  # by _LIMITED
    most: tuple[float, ...]
    totals: tuple[float, ...] = ()  # thrust, torque and speed. At rest, `last` stands for all
    samples: int = 0

    @classmethod
    def at_rest(cls, after: Sample, rules: Boring, calm_s: float) -> "Run":
        """`calm_s` is how long the run before went on with nothing to see."""
        time_s, thrust, torque, _, _, _, stroke_mm, _, _ = after
        creep, load, play_mm = 0.99 * rules.min_speed_mm_min, _STILL_LOAD, _STROKE_PLAY_MM
        least = thrust - load, torque - load, 0.0, -creep, stroke_mm - play_mm
        most = thrust + load, torque + load, 0.99 * rules.min_rpm, creep, stroke_mm + play_mm
        length_s = min(max(3 * calm_s, _FIRST_REST_S), _LONGEST_REST_S)
        return cls(after, time_s + length_s, least, most)

    @classmethod
    def steady(cls, after: Sample, rules: Boring, level: Loads, length_s: float) -> "Run":
        thrust, torque, back_mm = level.thrust, level.torque, after[_STROKE] - _STROKE_PLAY_MM
        low, high, fastest = _LEAST_SHARE, _MOST_SHARE, _MOST_SPEED_SHARE * level.speed
        least = low * thrust, low * torque, rules.min_rpm, rules.min_speed_mm_min, back_mm
        most = high * thrust, high * torque, math.inf, fastest, math.inf
        return cls(after, after[_TIME] + length_s, least, most, (0.0, 0.0, 0.0))

    @property
    def is_full(self) -> bool:
        return self.samples > 0 and self.last[_TIME] >= self.until_s

    @property
    def mean(self) -> Sample:
        """Its last sample, with the mean thrust, torque and speed."""
        mean, count = self.last.copy(), self.samples
        if self.totals:
            thrust, torque, speed = self.totals
            mean[_THRUST], mean[_TORQUE], mean[_SPEED] = (
                thrust / count,
                torque / count,
                speed / count,
            )
        return mean

    def gather(self, batch: Batch, row: int) -> int:
        """Take the samples that fit, from this row on. Gives the first row that was not taken."""
        offered = batch.unbroken(row, self.until_s)
        if count := self._add_up(offered) if self.totals else self._count(offered):
            self.last, self.samples = batch.samples[row + count - 1].tolist(), self.samples + count
        return row + count

    def _count(self, offered: Floats) -> int:
        misfits = ((offered < self.least) | (offered > self.most)).any(axis=1).tobytes()
        return misfits.find(1) if 1 in misfits else len(offered)

    def _add_up(self, offered: Floats) -> int:
        """One by one: the sums must not depend on the batches, and a steady run is short."""
        least_thrust, least_torque, least_rpm, least_speed, least_mm = self.least
        most_thrust, most_torque, _, most_speed, _ = self.most
        (thrusts, torques, speeds), count = self.totals, 0
        for thrust, torque, rpm, speed, stroke_mm in offered.tolist():
            loaded = least_thrust <= thrust <= most_thrust and least_torque <= torque <= most_torque
            if (
                not (loaded and least_speed <= speed <= most_speed)
                or rpm < least_rpm
                or stroke_mm < least_mm
            ):
                break
            thrusts, torques, speeds = thrusts + thrust, torques + torque, speeds + speed
            count += 1
        self.totals = thrusts, torques, speeds
        return count

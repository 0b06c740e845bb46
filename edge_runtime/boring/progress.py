"""Shifts, and how the machine spent their time.

The cab's shift report and the ground report both take their sums from here. Times are sample times.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Final, TypeVar
from zoneinfo import ZoneInfo

import numpy as np

from edge_runtime.boring.gaps import SHORTEST_GAP_S
from edge_runtime.boring.records import Phase
from edge_runtime.common.arrays import Floats
from edge_runtime.common.intervals import without_overlaps

SHIFT_HOURS: Final = 12
SHIFT_START_HOUR = 6
UNRECORDED = "unrecorded"
CUTTING = (Phase.STEADY, Phase.RAMP_UP)


def shift_bounds(
    at_s: float, time_zone: str, hours: int, start_hour: int, back: int = 0
) -> tuple[float, float]:
    """Shifts change by the clock on the wall, so one in which that is reset is an hour off."""
    local = datetime.fromtimestamp(at_s, ZoneInfo(time_zone))
    start = local.replace(minute=0, second=0, microsecond=0) - timedelta(
        hours=(local.hour - start_hour) % hours + back * hours
    )
    return start.timestamp(), (start + timedelta(hours=hours)).timestamp()


def shift_edges(
    from_s: float, to_s: float, time_zone: str, hours: int, start_hour: int
) -> list[float]:
    """Each change of shift, from the last at or before `from_s` to the first after `to_s`."""
    edges_s = list(shift_bounds(from_s, time_zone, hours, start_hour))
    while edges_s[-1] <= to_s:
        edges_s.append(shift_bounds(from_s, time_zone, hours, start_hour, 1 - len(edges_s))[1])
    return edges_s


def utilisation(seconds: Mapping[str, float]) -> float:
    """The share spent cutting rock, of the time whose phase is known."""
    known_s = sum(s for phase, s in seconds.items() if phase not in (UNRECORDED, Phase.UNKNOWN))
    return sum(seconds.get(phase, 0.0) for phase in CUTTING) / known_s if known_s else math.nan


Name = TypeVar("Name", bound=str)


class Timeline:
    """What the machine was doing when. Time that a clock set back has repeated counts once."""

    def __init__(self, spans: Iterable[tuple[float, float, str]]) -> None:
        ordered = sorted(spans)
        starts_s, ends_s = _in_turn(ordered)
        # Ground may also have been bored unseen in time that a clock set back has repeated.
        twice = [
            (span[0], min(span[1], start_s))
            for span, start_s in zip(ordered, starts_s.tolist(), strict=True)
            if span[0] < start_s - 1
        ]
        if twice:
            ordered = without_overlaps(cutting_last(ordered))
            starts_s, ends_s = _in_turn(ordered)
        phases = np.array([str(span[2]) for span in ordered], str)
        self._clocks: dict[str, tuple[Floats, Floats]] = {}
        for phase in dict.fromkeys(phases.tolist()):
            self._clocks[phase] = _clock(np.column_stack([starts_s, ends_s])[phases == phase])
        known = phases != Phase.UNKNOWN.value
        gaps_s = np.array([np.append(-np.inf, ends_s[known]), np.append(starts_s[known], np.inf)])
        self.ends_s = (float(starts_s[0]), float(ends_s[-1])) if ordered else (math.inf, -math.inf)
        cuts = np.array([span[2] in CUTTING for span in ordered], bool) & (ends_s > starts_s)
        self.cutting = list(zip(starts_s[cuts].tolist(), ends_s[cuts].tolist(), strict=True))
        self._cutting_clock = _clock(np.array(self.cutting or [(0.0, 0.0)]))
        lost = [(a_s, b_s) for a_s, b_s in gaps_s.T.tolist() if b_s - a_s >= SHORTEST_GAP_S]
        joined = without_overlaps((a_s, b_s, None) for a_s, b_s in twice + lost)
        self._breaks = [one[:2] for one in joined]

    def breaks(self, from_s: float, to_s: float) -> list[tuple[float, float]]:
        """The parts of this time in which the machine's advance is not known."""
        first = bisect_right(self._breaks, from_s, key=lambda one: one[1])
        end = bisect_left(self._breaks, to_s, key=lambda one: one[0])
        found = [(max(a_s, from_s), min(b_s, to_s)) for a_s, b_s in self._breaks[first:end]]
        return [(a_s, b_s) for a_s, b_s in found if b_s > a_s]

    def seconds(self, from_s: float, to_s: float) -> dict[str, float]:
        """By phase, and UNRECORDED for the rest."""
        spent_s = {
            phase: float(np.interp(to_s, *clock) - np.interp(from_s, *clock))
            for phase, clock in self._clocks.items()
        }
        spent_s = {phase: round(seconds, 3) for phase, seconds in spent_s.items() if seconds > 0}
        return spent_s | {UNRECORDED: round(max(to_s - from_s - sum(spent_s.values()), 0.0), 3)}

    def cutting_s(self, times_s: Floats) -> Floats:
        """A clock that runs only while rock is cut."""
        return np.asarray(np.interp(times_s, *self._cutting_clock))

    def when_cut(self, cutting_s: Floats) -> Floats:
        """The times at which that clock showed these readings."""
        return np.asarray(np.interp(cutting_s, *self._cutting_clock[::-1]))


def cutting_last(spans: Iterable[tuple[float, float, Name]]) -> list[tuple[float, float, Name]]:
    """The order in which phases overrule each other, in time that a clock set back has repeated."""
    return sorted(spans, key=lambda span: (span[2] in CUTTING, span[2]))


def _in_turn(ordered: list[tuple[float, float, str]]) -> tuple[Floats, Floats]:
    """Their starts and ends, where none begins until those before it have ended."""
    ends_s = np.maximum.accumulate(np.array([span[1] for span in ordered], float))
    return np.maximum([span[0] for span in ordered], np.append(-np.inf, ends_s)[:-1]), ends_s


def _clock(edges_s: Floats) -> tuple[Floats, Floats]:
    """Times, and the readings of a clock that runs only from each start to its end."""
    totals_s = np.append(0.0, np.cumsum(np.diff(edges_s)))
    return edges_s.ravel(), np.repeat(totals_s, 2)[1:-1]

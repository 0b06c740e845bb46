"""How far the machine got in a period, and how it spent the time.

The cab's shift sheet and the ground report both take their sums from here. Times are sample times.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Final, NamedTuple, Protocol
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from edge_runtime.boring.gaps import SHORTEST_GAP_S
from edge_runtime.boring.records import Phase
from edge_runtime.common.arrays import Floats
from edge_runtime.common.intervals import without_overlaps

SHIFT_HOURS: Final = 12
SHIFT_START_HOUR = 6
UNRECORDED = "unrecorded"
CUTTING = (Phase.STEADY, Phase.RAMP_UP)
# The distance bored takes up a long outage only once the chainage has held for this many metres.
LATE_METRES = 4

_LEAST_UNRECORDED_M = 0.05
_SLACK_S = 30.0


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


class Timeline:
    """What the machine was doing when. Time that a clock set back has repeated counts once."""

    def __init__(self, spans: Iterable[tuple[float, float, str]]) -> None:
        ordered = sorted(spans)
        ends_s = np.maximum.accumulate(np.array([span[1] for span in ordered], float))
        starts_s = np.maximum([span[0] for span in ordered], np.append(-np.inf, ends_s)[:-1])
        phases = np.array([str(span[2]) for span in ordered], str)
        self._clocks: dict[str, tuple[Floats, Floats]] = {}
        for phase in dict.fromkeys(phases.tolist()):
            self._clocks[phase] = _clock(np.column_stack([starts_s, ends_s])[phases == phase])
        known = phases != Phase.UNKNOWN.value
        gaps_s = np.array([np.append(-np.inf, ends_s[known]), np.append(starts_s[known], np.inf)])
        self.gaps_s: Floats = gaps_s[:, gaps_s[1] > gaps_s[0]]  # their starts, and their ends
        self.ends_s = (float(starts_s[0]), float(ends_s[-1])) if ordered else (math.inf, -math.inf)
        cuts = np.isin(phases, [phase.value for phase in CUTTING]) & (ends_s > starts_s)
        self.cutting = list(zip(starts_s[cuts].tolist(), ends_s[cuts].tolist(), strict=True))
        self._cutting_clock = _clock(np.array(self.cutting or [(0.0, 0.0)]))
        # Ground may also have been bored unseen in time that a clock set back has repeated.
        twice = [
            (span[0], min(span[1], start_s))
            for span, start_s in zip(ordered, starts_s.tolist(), strict=True)
            if span[0] < start_s - 1
        ]
        lost = [(a_s, b_s) for a_s, b_s in self.gaps_s.T.tolist() if b_s - a_s >= SHORTEST_GAP_S]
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


def _clock(edges_s: Floats) -> tuple[Floats, Floats]:
    """Times, and the readings of a clock that runs only from each start to its end."""
    totals_s = np.append(0.0, np.cumsum(np.diff(edges_s)))
    return edges_s.ravel(), np.repeat(totals_s, 2)[1:-1]


class TimedMetre(Protocol):
    @property
    def start_s(self) -> float: ...
    @property
    def end_s(self) -> float: ...
    @property
    def bored_m(self) -> float: ...
    @property
    def covered_m(self) -> float: ...


class Advance(NamedTuple):
    from_bored_m: float  # NaN in a period before the first metre
    to_bored_m: float
    bored_m: float  # without the ground that was not recorded


class Unrecorded(msgspec.Struct, frozen=True):
    """Ground bored at some time between these two. No shift can claim it."""

    from_s: float
    to_s: float
    length_m: float


class Progress:
    """Of one drive. A metre that two periods bored is shared by the time each spent cutting."""

    def __init__(self, timeline: Timeline, metres: Iterable[TimedMetre]) -> None:
        table = np.array([(m.start_s, m.end_s, m.bored_m, m.covered_m) for m in metres], float)
        table = table.reshape(-1, 4)
        self._times_s, self._bored_m, covered_m = table[:, :2].T, table[:, 2], table[:, 3]
        self._timeline, self._cut_s = timeline, timeline.cutting_s(self._times_s)
        # Each metre and all before it were done by the one; it and all after began after the other.
        self._done_s = np.maximum.accumulate(self._times_s[1])
        self._unbegun_s = np.fmin.accumulate(np.fmin(*self._times_s)[::-1])[::-1].copy()
        self._lengths_m = np.diff(self._bored_m, prepend=self._bored_m[:1] - covered_m[:1])
        self._gap_cut_s = timeline.cutting_s(timeline.gaps_s[0])
        self.unrecorded: list[Unrecorded] = []
        self._gaps: list[tuple[int, Unrecorded]] = []  # after the metre that took each up
        missing_m = self._lengths_m - covered_m
        for place in np.flatnonzero(missing_m > _LEAST_UNRECORDED_M).tolist():
            # With no gap near it, the machine was seen to cross that ground without cutting it.
            if found := self._gap_near(place, float(missing_m[place])):
                self._lengths_m[place] = covered_m[place]
                self._gaps.append((place, found))
                self._add(found)

    def between(self, from_s: float, to_s: float) -> Advance:
        # Only the metres that were under way matter, and the last that was done before them.
        first = max(int(np.searchsorted(self._done_s, min(from_s, to_s))) - 1, 0)
        near = slice(first, int(np.searchsorted(self._unbegun_s, max(from_s, to_s))))
        before, after = self._shares(from_s, near), self._shares(to_s, near)
        lengths_m = self._lengths_m[near]

        def reached_m(place: int, shares: Floats, at_s: float) -> float:
            return self._reached_m(first + place, shares.item(place), at_s)

        worked = np.flatnonzero((after > before) & (lengths_m > 0))
        if not len(worked):
            behind = np.flatnonzero(before > 0)
            at_m = reached_m(behind[-1], before, to_s) if len(behind) else math.nan
            return Advance(at_m, at_m, 0.0)
        # A period that begins in an outage begins past the ground that was bored in it.
        begun_s = max([from_s, *(gap.to_s for gap in self.unrecorded if gap.from_s < from_s)])
        return Advance(
            reached_m(worked[0], before, begun_s),
            reached_m(worked[-1], after, to_s),
            float((after - before)[worked] @ lengths_m[worked]),
        )

    def _reached_m(self, place: int, share: float, at_s: float) -> float:
        late_m = sum(
            gap.length_m for taken, gap in self._gaps if place < taken and gap.to_s <= at_s
        )
        return float(self._bored_m[place] - (1 - share) * self._lengths_m[place] + late_m)

    def _shares(self, at_s: float, metres: slice) -> Floats:
        """How much of each of these had been bored by then."""
        (starts_s, ends_s), (first_s, last_s) = self._times_s[:, metres], self._cut_s[:, metres]
        shares: Floats = (ends_s < at_s).astype(float)
        under_way = (starts_s < at_s) & (at_s <= ends_s) & (last_s > first_s)
        cut_s = self._timeline.cutting_s(np.array([at_s])) - first_s[under_way]
        shares[under_way] = cut_s / (last_s - first_s)[under_way]
        return shares

    def _gap_near(self, place: int, length_m: float) -> Unrecorded | None:
        """Since the metre before, and up to a gap that cut this one short."""
        ends_s, (gap_starts_s, gap_ends_s) = self._times_s[1], self._timeline.gaps_s
        since_s = ends_s[max(place - (LATE_METRES if length_m > LATE_METRES else 1), 0)]
        until_s = ends_s[min(place + 1, len(ends_s) - 1)]
        near = (gap_ends_s > since_s) & (gap_starts_s < until_s)
        near &= self._gap_cut_s <= self._cut_s[1, place] + _SLACK_S
        if not near.any():
            return None
        from_s, to_s = max(gap_starts_s[near][0], since_s), min(gap_ends_s[near][-1], until_s)
        found = Unrecorded(float(from_s), float(to_s), length_m)
        return found if to_s - from_s >= SHORTEST_GAP_S else None

    def _add(self, found: Unrecorded) -> None:
        while self.unrecorded and found.from_s < self.unrecorded[-1].to_s:
            last = self.unrecorded.pop()
            ends_s = min(last.from_s, found.from_s), max(last.to_s, found.to_s)
            found = Unrecorded(*ends_s, last.length_m + found.length_m)
        self.unrecorded.append(found)

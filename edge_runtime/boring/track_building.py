"""A drive's track, from its stored metres and phases.

A metre tells how far the drive had got at its end, and how much of it was recorded. Whatever more
lies between its end and the end before is missing, and a break in the phases says when it was
bored. The cutting before that break says where in the metre it lies.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from edge_runtime.boring.progress import Timeline
from edge_runtime.boring.records import SLICE_M
from edge_runtime.boring.track import SAME_M, Kind, Span, Track

# Earlier releases moved the label at once after a gap longer than a leap, and the distance bored
# up to this much later. Their metres are kept as they were stored.
LATE_METRES, _LEAP_M = 4, 9.5

_LEAST_MISSING_M = 0.05
_SLACK_M, _SLACK_S = 0.3, 30.0
_FASTEST_M_S = 0.3 / 60
_LEAST_WALK_M = 1.0  # a shorter push with no cutting is a void, which counts as bored


class Part(Protocol):
    """A metre or a slice. One that was cut short keeps its whole label."""

    @property
    def bored_m(self) -> float: ...
    @property
    def covered_m(self) -> float: ...
    @property
    def from_m(self) -> float: ...
    @property
    def to_m(self) -> float: ...
    @property
    def start_s(self) -> float: ...
    @property
    def end_s(self) -> float: ...


class Ground(NamedTuple):
    """The plainest Part."""

    bored_m: float
    covered_m: float
    from_m: float
    to_m: float
    start_s: float
    end_s: float


class _Missing(NamedTuple):
    share: float  # of its part's recorded ground, which lies before it
    kind: Kind
    length_m: float
    from_s: float
    to_s: float
    break_s: tuple[float, float]  # the longest of the breaks between those two times


def track_of(
    forward: int,
    parts: Sequence[Part],
    timeline: Timeline | None = None,
    walked_m: Iterable[tuple[float, float]] = (),
) -> Track:
    """`walked_m` are the chainages that the site declares as walked.

    With no timeline the places are the same, but all missing ground is unseen.
    """
    timeline = timeline or Timeline([])
    if not parts:
        return Track(forward, [], timeline)
    ends_m, offsets_m = _ends_and_offsets(forward, parts)
    at_m = 0.0 if 0 < ends_m[0] < 1 + SAME_M else ends_m[0] - parts[0].covered_m
    lengths_m = np.diff(ends_m, prepend=at_m).tolist()
    missing = _MissingGround(parts, timeline)
    walks_m = [sorted((forward * one_m, forward * other_m)) for one_m, other_m in walked_m]

    def is_walked(label_m: float) -> bool:
        return any(low_m <= label_m <= high_m for low_m, high_m in walks_m)

    for number, part in enumerate(parts):
        if (length_m := lengths_m[number] - part.covered_m) <= 1e-6:
            continue
        end_m = ends_m[number] + offsets_m[number]
        # A part that is cut short is closed at the end of the slice that the face was in.
        is_tail = length_m < SLICE_M + SAME_M and number + 1 < len(parts)
        if is_tail and (is_walked(end_m + SAME_M) or missing.cuts_short(number)):
            lengths_m[number] -= length_m
            lengths_m[number + 1] += length_m
        elif length_m > _LEAST_MISSING_M:
            declared = is_walked(end_m - part.covered_m - length_m / 2)
            lengths_m[number] -= missing.take(number, length_m, declared)

    spans = []
    for number, (part, length_m, offset_m) in enumerate(
        zip(parts, lengths_m, offsets_m, strict=True)
    ):
        done, since_s = 0.0, part.start_s
        for one in sorted(missing.by_part.get(number, ())):
            if one.share > done:
                to_m, until_s = at_m + (one.share - done) * length_m, part.end_s
                until_s = until_s if one.share == 1 else one.break_s[0]
                spans.append(Span("recorded", at_m, to_m, since_s, until_s, offset_m))
                at_m, done = to_m, one.share
            spans.append(Span(one.kind, at_m, at_m + one.length_m, one.from_s, one.to_s, offset_m))
            at_m, since_s = at_m + one.length_m, max(since_s, one.break_s[1])
        if done < 1:
            to_m = at_m + (1 - done) * length_m
            spans.append(Span("recorded", at_m, to_m, since_s, part.end_s, offset_m))
            at_m = to_m
    return Track(forward, spans, timeline)


def ends_bored_m(forward: int, parts: Sequence[Part]) -> list[float]:
    """Each part's distance bored, with the unseen ground that an earlier release added late."""
    return _ends_and_offsets(forward, parts)[0]


def _ends_and_offsets(forward: int, parts: Sequence[Part]) -> tuple[list[float], list[float]]:
    ends_m, offsets_m = [part.bored_m for part in parts], _offsets_m(forward, parts)
    changes = (np.flatnonzero(np.abs(np.diff(offsets_m)) > SAME_M) + 1).tolist()
    for turn, first in enumerate(changes):
        for end in changes[turn + 1 : turn + 3]:  # a survey may lie between them
            leap_m = offsets_m[end - 1] - offsets_m[end]
            made_up = ends_m[end] - ends_m[end - 1] > leap_m - _SLACK_M
            leapt = offsets_m[first] - offsets_m[first - 1] > leap_m - _LEAP_M / 2
            soon = ends_m[end - 1] - ends_m[first] < LATE_METRES
            if leap_m > _LEAP_M and made_up and leapt and soon:
                ends_m[first:end] = [end_m + leap_m for end_m in ends_m[first:end]]
                offsets_m[first:end] = [offset_m - leap_m for offset_m in offsets_m[first:end]]
    return np.maximum.accumulate(ends_m).tolist(), offsets_m


def _offsets_m(forward: int, parts: Sequence[Part]) -> list[float]:
    """A part that was not bored through has the least if it began at its label's start, and the
    most if it ended at its label's end."""
    bounds_m = [
        (forward * p.from_m - p.bored_m + p.covered_m, forward * p.to_m - p.bored_m) for p in parts
    ]
    offsets_m, offset_m = [], math.nan
    for (least_m, most_m), (next_least_m, next_most_m) in zip(
        bounds_m, [*bounds_m[1:], (math.nan, math.nan)], strict=True
    ):
        if not (abs(least_m - offset_m) < SAME_M or abs(most_m - offset_m) < SAME_M):
            goes_on = abs(most_m - next_least_m) < SAME_M or abs(most_m - next_most_m) < SAME_M
            if goes_on or not (least_m < offset_m < most_m or math.isnan(most_m)):
                offset_m = next_most_m if least_m < next_most_m < most_m - SAME_M else most_m
        offsets_m.append(offset_m)
    return offsets_m


class _MissingGround:
    """Finds when each length of missing ground was passed, and so in which part it lies."""

    def __init__(self, parts: Sequence[Part], timeline: Timeline) -> None:
        self._parts, self._timeline = parts, timeline
        self.by_part: dict[int, list[_Missing]] = {}

    def cuts_short(self, number: int) -> bool:
        """Whether a break follows this part's last cutting."""
        end_s, next_s = self._parts[number].end_s, self._parts[number + 1].end_s
        breaks = self._timeline.breaks(end_s, next_s)
        return bool(breaks) and self._cut_s(end_s, breaks[0][0]) <= _SLACK_S

    def take(self, number: int, length_m: float, declared_walk: bool) -> float:
        """Gives the length that it took, which is 0 if that ground counts as recorded."""
        part = self._parts[number]
        since_s = self._parts[number - 1].end_s if number else part.start_s
        if not declared_walk and (breaks := self._breaks_for(number, length_m)):
            longest = max(breaks, key=lambda one: one[1] - one[0])
            while number and longest[1] <= self._parts[number - 1].end_s <= part.end_s:
                number -= 1
            host = self._parts[number]
            whole_s = self._cut_s(host.start_s, host.end_s)
            share = self._cut_s(host.start_s, longest[0]) / whole_s if whole_s > 0 else 0.0
            found = _Missing(
                min(max(share, 0.0), 1.0), "unseen", length_m, breaks[0][0], breaks[-1][1], longest
            )
        # A metre that was only ramped through is not stored, but its cutting is.
        elif declared_walk or (
            length_m > _LEAST_WALK_M + _FASTEST_M_S * self._cut_s(since_s, part.start_s)
        ):
            times_s = since_s, max(since_s, part.start_s)
            found = _Missing(0.0, "walked", length_m, *times_s, times_s)
        else:
            return 0.0
        self.by_part.setdefault(number, []).append(found)
        return length_m

    def _breaks_for(self, number: int, length_m: float) -> list[tuple[float, float]]:
        """The fewest that leave time enough to bore this length. None, if all together do not."""

        def suffice(breaks: list[tuple[float, float]]) -> bool:
            most_m = _FASTEST_M_S * sum(to_s - from_s for from_s, to_s in breaks)
            return bool(breaks) and length_m <= most_m + _SLACK_M

        parts, end_s = self._parts, self._parts[number].end_s
        for first in range(number, max(number - 1 - LATE_METRES * (length_m > _LEAP_M), -1), -1):
            since_s = parts[first - 1].end_s if first else parts[0].start_s
            if back_s := [s for s in (parts[first].start_s, end_s) if s < since_s]:
                return [(back_s[0], since_s)]  # the clock was set back, and tells no more
            breaks = self._timeline.breaks(since_s, end_s)
            # A link that drops in mid-cut is likelier to hide ground than a night's rest is.
            in_cuts = [(a_s, b_s) for a_s, b_s in breaks if self._cut_s(a_s - 1, b_s + 1) > 1.5]
            for some in in_cuts, breaks:
                if suffice(some):
                    return some
        return []

    def _cut_s(self, from_s: float, to_s: float) -> float:
        return float(np.diff(self._timeline.cutting_s(np.array([from_s, to_s])))[0])

"""Where the face was, and when. Notes, History, the shift report and the reports all ask this.

A drive is a list of spans in order of distance bored, which is the key. Chainage is a label: the
distance bored plus the span's offset, so a survey's jump is a change of offset between two spans.
Of an unseen span both ends are known, and the time at any place between them is not.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from edge_runtime.boring.progress import Timeline
from edge_runtime.common.arrays import Floats
from edge_runtime.common.intervals import without_overlaps

SAME_M = 0.02
ROUNDING_M = 0.1  # of a chainage as it is offered and typed
_FACE_SLACK_M = 0.3  # between the face when a recording stopped, and where the gap is put

Kind = Literal["recorded", "unseen", "walked"]


class Span(msgspec.Struct, frozen=True, gc=False):
    kind: Kind
    from_bored_m: float
    to_bored_m: float
    from_s: float  # of an unseen span, the last record before it and the first after; may be NaN
    to_s: float
    offset_m: float  # forward * chainage - distance bored

    @property
    def length_m(self) -> float:
        return self.to_bored_m - self.from_bored_m


class Pass(msgspec.Struct):
    """Ground over which the chainage runs unbroken."""

    from_bored_m: float
    to_bored_m: float
    offset_m: float


class Correction(msgspec.Struct, frozen=True):
    bored_m: float
    from_m: float  # the chainage of that place before it, and after
    to_m: float


class Advance(NamedTuple):
    """What a period is known to have bored."""

    from_bored_m: float  # NaN in a period before the track begins
    to_bored_m: float
    recorded_m: float
    own: list[Span]  # unseen, but wholly within the period
    shared: list[Span]  # unseen, and across one of its ends, so in no period's total
    walked: list[Span]

    @property
    def bored_m(self) -> float:
        return self.recorded_m + sum(span.length_m for span in self.own)


class Track:
    """Two periods share a recorded span by the time that each spent cutting in it. Where the
    timeline shows no cutting, the span belongs to the moment at which it ended."""

    def __init__(
        self, forward: int, spans: Iterable[Span], timeline: Timeline | None = None
    ) -> None:
        self.forward, self.spans = forward, list(spans)
        self.timeline = timeline or Timeline([])
        self.unseen = [span for span in self.spans if span.kind == "unseen"]
        self.walked = [span for span in self.spans if span.kind == "walked"]
        self.passes: list[Pass] = []
        for span in self.spans:
            if self.passes and abs(span.offset_m - self.passes[-1].offset_m) < SAME_M:
                self.passes[-1].to_bored_m = span.to_bored_m
            elif math.isfinite(span.offset_m):
                self.passes.append(Pass(span.from_bored_m, span.to_bored_m, span.offset_m))

    @property
    def corrections(self) -> list[Correction]:
        return [
            Correction(
                at_m := after.from_bored_m,
                self.forward * (at_m + before.offset_m),
                self.forward * (at_m + after.offset_m),
            )
            for before, after in pairwise(self.passes)
        ]

    def chainage_at(self, bored_m: float, ending: bool = False) -> float:
        """At a correction it is the new one, unless `ending`. NaN where the drive has none yet."""
        if not self.passes:
            return math.nan
        probe_m = bored_m + (-SAME_M if ending else SAME_M)
        begun = bisect_right(self.passes, probe_m, key=lambda one: one.from_bored_m)
        return self.forward * (bored_m + self.passes[max(begun - 1, 0)].offset_m)

    def bored_at(self, chainage_m: float) -> float:
        return self.stretch_at(chainage_m, chainage_m)[0]

    def stretch_at(
        self, one_m: float, other_m: float, known_m: float = math.inf
    ) -> tuple[float, float]:
        """As distances bored, in order, for someone who gave these chainages at `known_m` bored.

        A chainage that was repeated means its latest pass, and one that was skipped means the
        place of the correction. NaN where the drive has no chainage yet.
        """
        passes = [
            Pass(one.from_bored_m, min(one.to_bored_m, known_m), one.offset_m)
            for one in self.passes
            if one.from_bored_m < known_m
        ] or self.passes[:1]
        if not passes:
            return math.nan, math.nan
        near_m, far_m = sorted((self.forward * one_m, self.forward * other_m))
        far, to_m = _find(far_m, passes, len(passes))
        from_m = _find(near_m, passes, far + 1)[1]
        return (from_m if from_m < to_m else to_m - (far_m - near_m)), to_m

    def true_face_m(self, believed_m: float) -> float:
        """How far the machine had truly bored when the service believed this distance.

        The service learns of unseen ground only once the machine bores on from it.
        """
        for span in self.unseen:
            if span.from_bored_m - _FACE_SLACK_M <= believed_m < span.to_bored_m - SAME_M:
                return max(believed_m + span.length_m, span.to_bored_m)
        return believed_m

    def times_at(self, bored_m: Floats) -> Floats:
        """When the face reached each place. NaN within unseen ground."""
        if not self.spans:
            return bored_m * math.nan
        starts_m, ends_m, starts_s, ends_s = self._table
        at = np.searchsorted(ends_m, bored_m - 1e-6).clip(max=len(ends_m) - 1)
        share = ((bored_m - starts_m[at]) / (ends_m - starts_m)[at].clip(min=1e-9)).clip(0, 1)
        times_s: Floats = starts_s[at] + share * (ends_s - starts_s)[at]
        inside = (bored_m > starts_m[at] + 1e-6) & (bored_m < ends_m[at] - 1e-6)
        first_s, last_s = self.timeline.cutting_s(self._table[2:, at])
        cut = inside & (last_s > first_s)  # so that a stop within a span lies at its own place
        times_s[cut] = self.timeline.when_cut(first_s + share * (last_s - first_s))[cut]
        unseen = np.array([span.kind == "unseen" for span in self.spans])
        times_s[unseen[at] & inside] = math.nan
        return times_s

    def between(self, from_s: float, to_s: float) -> Advance:
        def touching(spans: list[Span]) -> list[Span]:
            return [span for span in spans if span.from_s < to_s and span.to_s >= from_s]

        unseen = touching(self.unseen)
        own = [span for span in unseen if from_s <= span.from_s and span.to_s < to_s]
        shared = [span for span in unseen if not (from_s <= span.from_s and span.to_s < to_s)]
        (before_m, after_m), ends_m = self._recorded.reached_m(from_s, to_s), []
        if len(worked := np.flatnonzero(after_m > before_m)):
            ends_m += [before_m.item(worked[0]), after_m.item(worked[-1])]
        ends_m += [end_m for span in own for end_m in (span.from_bored_m, span.to_bored_m)]
        ends_m = ends_m or [self.face_at(from_s)]
        recorded_m = float((after_m - before_m)[worked].sum())
        return Advance(min(ends_m), max(ends_m), recorded_m, own, shared, touching(self.walked))

    def ground_between(self, from_s: float, to_s: float) -> list[tuple[float, float]]:
        """The distances bored of a period's own ground and its walks, in order.

        They are one stretch, unless the period ends in time that a clock set back has repeated.
        """
        advance = self.between(from_s, to_s)
        recorded = zip(*(m.tolist() for m in self._recorded.reached_m(from_s, to_s)), strict=True)
        others = [(span.from_bored_m, span.to_bored_m) for span in advance.own + advance.walked]
        inside = (
            (max(a_m, advance.from_bored_m), min(b_m, advance.to_bored_m), None)
            for a_m, b_m in [*recorded, *others]
        )
        return [one[:2] for one in without_overlaps(one for one in inside if one[0] < one[1])]

    def face_at(self, at_s: float) -> float:
        """The distance that is known to have been bored by then. NaN before the track begins."""
        passed_m = [span.to_bored_m for span in self.unseen + self.walked if span.to_s < at_s]
        return max(self._recorded.face_m(at_s) + passed_m, default=math.nan)

    @cached_property
    def _table(self) -> Floats:
        return _table_of(self.spans)

    @cached_property
    def _recorded(self) -> "_Recorded":
        timed = [one for one in self.spans if one.kind == "recorded" and not math.isnan(one.to_s)]
        return _Recorded(_table_of(timed), self.timeline)


class _Recorded:
    """The recorded spans by time. A clock that was set back puts them out of order."""

    def __init__(self, table: Floats, timeline: Timeline) -> None:
        self._table, self._timeline = table, timeline
        starts_s, ends_s = table[2:]
        self._cut_s = timeline.cutting_s(table[2:])
        # Each span and all before it were done by the one; it and all after began after the other.
        self._done_s = np.maximum.accumulate(ends_s)
        self._unbegun_s = np.fmin.accumulate(np.fmin(starts_s, ends_s)[::-1])[::-1].copy()

    def reached_m(self, from_s: float, to_s: float) -> tuple[Floats, Floats]:
        """How far each span that may have been under way had got, at either time."""
        near = self._near(from_s, to_s)
        return self._reached_m(from_s, near), self._reached_m(to_s, near)

    def face_m(self, at_s: float) -> list[float]:
        """One distance, or none before the first span."""
        near = self._near(at_s, at_s)
        reached_m = self._reached_m(at_s, near)
        begun = (reached_m > self._table[0, near]) | (self._table[3, near] < at_s)
        return list(reached_m[begun][-1:].tolist())

    def _near(self, from_s: float, to_s: float) -> slice:
        first = max(int(np.searchsorted(self._done_s, from_s)) - 1, 0)
        return slice(first, int(np.searchsorted(self._unbegun_s, to_s)))

    def _reached_m(self, at_s: float, near: slice) -> Floats:
        starts_m, ends_m, starts_s, ends_s = self._table[:, near]
        first_s, last_s = self._cut_s[:, near]
        shares = (ends_s < at_s).astype(float)
        under_way = (starts_s < at_s) & (at_s <= ends_s) & (last_s > first_s)
        cut_s = self._timeline.cutting_s(np.array([at_s])) - first_s[under_way]
        shares[under_way] = cut_s / (last_s - first_s)[under_way]
        reached_m: Floats = starts_m + shares * (ends_m - starts_m)
        return reached_m


def _table_of(spans: list[Span]) -> Floats:
    rows = [(one.from_bored_m, one.to_bored_m, one.from_s, one.to_s) for one in spans]
    return np.array(rows, float).reshape(-1, 4).T.copy()


def _find(label_m: float, passes: list[Pass], among: int) -> tuple[int, float]:
    """The nearest of the first passes, and the place in it. The drive's two ends are open."""

    def miss_m(number: int) -> float:
        one = passes[number]
        at_m = label_m - one.offset_m
        return max(one.from_bored_m - at_m, at_m - one.to_bored_m, ROUNDING_M)

    number = min(reversed(range(among)), key=miss_m)
    one = passes[number]
    low_m = one.from_bored_m if number else -math.inf
    high_m = one.to_bored_m if number < len(passes) - 1 else math.inf
    return number, min(max(label_m - one.offset_m, low_m), high_m)

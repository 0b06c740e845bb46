"""The times in which no rock was cut, and why. The shift and ground reports sum them here.

A stop lasts from one cut to the next, whether or not the logger ran, unless ground was bored
meanwhile. A shorter pause, such as a regrip, is part of the cycle.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from edge_runtime.boring.progress import UNRECORDED, Timeline
from edge_runtime.boring.track import Span
from edge_runtime.common.intervals import without_overlaps

SHORTEST_STOP_S = 600.0
BORING, CYCLE, UNEXPLAINED = "boring", "cycle", "unexplained"
# So little in so long is still a stop, as when the logger starts just after the machine.
_LITTLE_M, _LONG_S = 0.5, 4 * 3600.0

Piece = tuple[float, float, str]


class Cause(NamedTuple):
    """With no end, it is of the stop that holds its time. A second one splits that stop there."""

    time_s: float
    until_s: float | None
    name: str


class Stop(NamedTuple):
    """A stop, or the part of one that has one cause."""

    from_s: float
    to_s: float
    cause: str | None


class Stops:
    """Each table of causes overrules those before it. With `now_s`, the last pause goes on."""

    def __init__(
        self,
        timeline: Timeline,
        unseen: Iterable[Span],
        *tables: Iterable[Cause],
        now_s: float = -math.inf,
    ) -> None:
        cutting = [(from_s, to_s, BORING) for from_s, to_s in timeline.cutting]
        hidden = [
            (span.from_s, span.to_s, UNRECORDED)
            for span in unseen
            if span.to_s > span.from_s
            if span.length_m > _LITTLE_M * min((span.to_s - span.from_s) / _LONG_S, 1)
        ]
        first_s, last_s = timeline.ends_s
        known = [(first_s, max(last_s, now_s), CYCLE)] if first_s <= last_s else []
        pauses = [one[:2] for one in without_overlaps(known + hidden + cutting) if one[2] == CYCLE]
        self.whole = [(from_s, to_s) for from_s, to_s in pauses if to_s - from_s >= SHORTEST_STOP_S]
        layers: list[Piece] = [(-math.inf, math.inf, UNRECORDED), *known, *hidden]
        layers += [(from_s, to_s, UNEXPLAINED) for from_s, to_s in self.whole]
        for table in tables:
            layers += self._caused(list(table))
        self._pieces = without_overlaps(layers + cutting)

    def hours_by_cause(self, from_s: float, to_s: float) -> dict[str, float]:
        """They add up to the period. The causes come longest first, after the boring and cycle."""
        hours: dict[str, float] = defaultdict(float)
        for start_s, end_s, name in self._within(from_s, to_s):
            hours[name] += (end_s - start_s) / 3600
        first, last = (
            {name: hours.pop(name, 0.0) for name in names}
            for names in ((BORING, CYCLE), (UNEXPLAINED, UNRECORDED))
        )
        return first | dict(sorted(hours.items(), key=lambda one: -one[1])) | last

    def between(self, from_s: float, to_s: float) -> list[Stop]:
        """Cut short at the period's ends."""
        return [
            Stop(start_s, end_s, None if name == UNEXPLAINED else name)
            for start_s, end_s, name in self._within(from_s, to_s)
            if name not in (BORING, CYCLE, UNRECORDED)
        ]

    def holding(self, at_s: float) -> tuple[float, float] | None:
        """The whole stop, or one that is about to begin: people round times."""
        place = bisect_left(self.whole, at_s, key=lambda stop: stop[1])
        found = self.whole[place : place + 1]
        return found[0] if found and found[0][0] - SHORTEST_STOP_S <= at_s else None

    def _within(self, from_s: float, to_s: float) -> list[Piece]:
        first = bisect_right(self._pieces, from_s, key=lambda piece: piece[1])
        end = bisect_left(self._pieces, to_s, key=lambda piece: piece[0])
        return [(max(a_s, from_s), min(b_s, to_s), n) for a_s, b_s, n in self._pieces[first:end]]

    def _caused(self, table: Sequence[Cause]) -> list[Piece]:
        pieces, begun = [], set()
        open_ended = {cause.time_s: cause for cause in table if cause.until_s is None}
        for _, cause in sorted(open_ended.items()):
            if stop := self.holding(cause.time_s):
                split_s = max(cause.time_s, stop[0]) if stop in begun else stop[0]
                pieces.append((split_s, stop[1], cause.name))
                begun.add(stop)
        return pieces + [(c.time_s, c.until_s, c.name) for c in table if c.until_s is not None]

"""Which files were begun after the logger's clock went back, for the trainer and a followed logger.

Two files that cover the same times with different rows were written one after the other: summer
time ended between them, or the clock was set back. Or they are of two machines, which the caller
must rule out with `goes_on`.
"""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple, Protocol, Self, TypeVar

from edge_runtime.common.order import SAME_PLACE_M, SHUFFLE_S

_LEAST_OVERLAP_S = 20.0  # files that follow one another may share a few late rows' seconds
_MOVED_M = 0.3  # more than a logged chainage steps back
_JITTER_M = 0.05
_SAVED_APART_S = 300.0  # files that are nearer may only have been copied in this order


class Ends(NamedTuple):
    """Of a file's earliest and latest rows. A chainage rises as the machine bores, or is NaN."""

    first_s: float
    last_s: float
    first_m: float
    last_m: float


class Part(Protocol):
    """One of a logger's files. All but `first_s` may take a read, and is asked only at need."""

    @property
    def name(self) -> str: ...
    @property
    def first_s(self) -> float: ...
    @property
    def changed_s(self) -> float: ...
    @property
    def ends(self) -> Ends: ...
    def shares_rows(self, other: Self) -> bool: ...


P = TypeVar("P", bound=Part)


class StepBack(NamedTuple):
    top_s: float  # what the clock showed before it
    from_s: float  # and after it
    goes_on: bool  # the chainage shows one machine that bored through it


def steps_back(parts: Sequence[P], suspects: Sequence[P]) -> dict[P, StepBack]:
    """Those of the `suspects` that were begun while the clock was behind, each with its step."""
    parts = sorted(parts, key=lambda part: part.first_s)
    places = {part: place for place, part in enumerate(parts)}
    runs: list[list[tuple[P, P]]] = []
    for part in sorted(suspects, key=places.__getitem__):
        if (earlier := _overwritten(part, parts, places[part])) is not None:
            if not runs or part.first_s - runs[-1][-1][0].ends.last_s > SHUFFLE_S:
                runs.append([])
            runs[-1].append((part, earlier))
    behind = {part for run in runs for part, _ in run}
    steps: dict[P, StepBack] = {}
    for run in runs:
        (first, same_time), (last, top) = run[0], run[-1]
        for part in parts[places[top] + 1 :]:  # the clock may not have caught up yet
            if part not in behind:
                if part.first_s > top.ends.last_s + SHUFFLE_S or not _written_before(part, last):
                    break
                top = part
        step_m = abs(first.ends.first_m - top.ends.last_m)
        # A second export of the same rows would begin where the machine was at that time.
        as_copy_m = abs(first.ends.first_m - same_time.ends.first_m)
        goes_on = step_m < SAME_PLACE_M and step_m < as_copy_m + _JITTER_M
        steps |= {part: StepBack(top.ends.last_s, first.first_s, goes_on) for part, _ in run}
    return steps


def _overwritten(part: P, parts: Sequence[P], place: int) -> P | None:
    """The last of the earlier files that has other rows for some of its times."""
    found = None
    for other in parts[max(place - 3, 0) :]:
        if other.first_s > part.ends.last_s:
            break
        ours, theirs = part.ends, other.ends
        shared_s = min(ours.last_s, theirs.last_s) - max(ours.first_s, theirs.first_s)
        overlaps = shared_s > min(_LEAST_OVERLAP_S, (ours.last_s - ours.first_s) / 3)
        overlaps |= theirs.first_s <= ours.first_s <= ours.last_s < theirs.last_s
        if overlaps and _written_before(other, part) and not part.shares_rows(other):
            found = other
    return found


def _written_before(one: Part, other: Part) -> bool:
    """By the best sign: where the machine stood, when the files were saved, their names."""
    if abs(ahead_m := other.ends.first_m - one.ends.first_m) > _MOVED_M:
        return ahead_m > 0
    if abs(later_s := other.changed_s - one.changed_s) > _SAVED_APART_S:
        return later_s > 0
    return (_counting(one.name), one.changed_s) < (_counting(other.name), other.changed_s)


def _counting(name: str) -> str:
    """Sorts 9.csv before 10.csv, and that before 10 (2).csv."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(PurePath(name).with_suffix("")))

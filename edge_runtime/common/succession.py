"""Which files were begun after the logger's clock went back, for the trainer and a followed logger.

Two files that cover the same times with different rows were written one after the other: summer
time ended between them, or the clock was set back. Or they are of two machines, which the caller
must rule out with `goes_on`. A logger that names its files by the time goes back to them instead,
so that each holds a second pass through its own times.
"""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np

from edge_runtime.common.arrays import Floats
from edge_runtime.common.order import SAME_PLACE_M, SHUFFLE_S

_LEAST_OVERLAP_S = 20.0  # files that follow one another may share a few late rows' seconds
_MOVED_M = 0.3  # more than a logged chainage steps back
_JITTER_M = 0.05
LEAST_STEP_S, LONGEST_STEP_S = 10.0, 7500.0  # of a clock, where only times show that it went back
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
    goes_on: bool  # one machine bored through it, by its chainage or else by the files' names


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
        members = [part for part, _ in run]
        # A short file at either end of the step may fall between the rows of the other pass.
        for part in parts[max(places[same_time] - 2, 0) : places[same_time]]:
            is_near = part not in behind and 0 < first.first_s - part.ends.last_s < SHUFFLE_S
            is_older = _written_before(part, same_time)
            if is_near and not _lies_before(part, same_time.ends.first_m, is_older):
                members.insert(0, first := part)
        for part in parts[places[top] + 1 :]:  # the clock may not have caught up yet
            if part.first_s > top.ends.last_s + SHUFFLE_S:
                break
            if part in behind:
                continue
            leaps = part.first_s - members[-1].ends.last_s > SHUFFLE_S
            if _lies_before(part, last.ends.last_m, leaps or _written_before(part, last)):
                top = part
            else:
                members.append(part)
        members = [part for part in members if part.first_s <= top.ends.last_s]
        step_m = abs(first.ends.first_m - top.ends.last_m)
        # A second export of the same rows would begin where the machine was at that time.
        as_copy_m = abs(first.ends.first_m - same_time.ends.first_m)
        goes_on = step_m < SAME_PLACE_M and step_m < as_copy_m + _JITTER_M
        if math.isnan(step_m):  # one such file may be an export, but several are a logger's
            is_brief = top.ends.last_s - first.first_s <= LONGEST_STEP_S
            goes_on = len(members) > 1 and is_brief and _unnumbered(first) == _unnumbered(top)
        steps |= {part: StepBack(top.ends.last_s, first.first_s, goes_on) for part in members}
    return steps


class SecondPass(NamedTuple):
    row: int  # its first
    from_s: float
    top_s: float  # where the first pass ended
    next_s: float  # when its next row was due
    last_m: float


def second_pass(time_s: Floats, marks: Floats, last_m: float) -> SecondPass | None:
    """Of a file that goes through its times again with other rows. `marks` tell rows apart."""
    steps = np.flatnonzero(np.diff(time_s) < 0)
    if len(steps) != 1 or time_s[(row := int(steps[0]) + 1)] < time_s[0] - SHUFFLE_S:
        return None
    from_s, top_s, last_s = time_s[[row, row - 1, -1]].tolist()
    again = marks[row:][(time_s[row:] >= time_s[0]) & (time_s[row:] <= top_s)]
    is_new = 2 * np.isin(again, marks[:row]).sum() < max(len(again), last_s > top_s)
    next_s = last_s + float(np.median(np.abs(np.diff(time_s))))
    return SecondPass(row, from_s, top_s, next_s, last_m) if is_new else None


def gone_back_to(parts: Sequence[P], passes: Mapping[P, SecondPass]) -> list[tuple[list[P], float]]:
    """For each step back: the files with its second pass, and what the clock showed before it."""
    parts = sorted(parts, key=lambda part: part.first_s)
    runs: list[list[P]] = []
    for part in filter(passes.__contains__, parts):
        if not runs or passes[part].from_s - passes[runs[-1][-1]].top_s > SHUFFLE_S:
            runs.append([])
        runs[-1].append(part)
    found = []
    for run in runs:
        _, _, top_s, next_s, last_m = passes[run[-1]]
        for part in parts[parts.index(run[-1]) + 1 :]:  # the clock may not have caught up yet
            if part.first_s > top_s + SHUFFLE_S or not _lies_before(part, last_m, next_s < top_s):
                break
            top_s = part.ends.last_s
        if top_s - passes[run[0]].from_s > LEAST_STEP_S:
            found.append((run, top_s))
    return found


def _lies_before(part: Part, along_m: float, otherwise: bool) -> bool:
    """Whether it was begun before the machine got so far, if the chainage tells."""
    ahead_m = along_m - part.ends.first_m
    return ahead_m > 0 if abs(ahead_m) > _JITTER_M else otherwise


def _overwritten(part: P, parts: Sequence[P], place: int) -> P | None:
    """The last of the earlier files that has other rows for some of its times."""
    found = None
    for other in parts[max(place - 3, 0) :]:
        if other.first_s > part.ends.last_s:
            break
        ours, theirs = part.ends, other.ends
        shared_s = min(ours.last_s, theirs.last_s) - max(ours.first_s, theirs.first_s)
        shorter_s = min(ours.last_s - ours.first_s, theirs.last_s - theirs.first_s)
        overlaps = shared_s > min(_LEAST_OVERLAP_S, shorter_s / 3)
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


def _unnumbered(part: Part) -> str:
    return re.sub(r"[\d\W_]", "", part.name)


def _counting(name: str) -> str:
    """Sorts 9.csv before 10.csv, and that before 10 (2).csv."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(PurePath(name).with_suffix("")))

"""Cuts the samples into parts as the face moves. A part lies in one slice and in one stroke."""

import math
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from edge_runtime.boring.position import Face
from edge_runtime.boring.records import REMOVAL_RULES, SLICE_M, SLICES_PER_METRE, StrokeCut
from edge_runtime.common.arrays import Floats
from edge_runtime.common.events import Event

MISSING, LIMITS, NO_LOAD, NO_ADVANCE, RAMPING, THREE_SIGMA = range(len(REMOVAL_RULES))
_NONE_REMOVED = [0] * len(REMOVAL_RULES)
MOST_ROWS = 2048  # in a part, which bounds the memory


class Ends(IntEnum):
    PART = 0
    SLICE = 1
    METRE = 2


@dataclass(slots=True)
class Part:
    number: int  # the start of its slice, in slices of forward chainage
    labelled: bool
    start_s: float
    end_s: float
    bored_m: float
    covered_m: float = 0.0
    removed: list[int] = field(default_factory=_NONE_REMOVED.copy)
    faults: tuple[Event, ...] = ()  # that stood at any time while it was cut
    cut: StrokeCut | None = None  # where a stroke begins with it
    ends: Ends = Ends.PART

    # Its samples of steady boring, in blocks: the core with a flag for a broken limit, and all.
    core: list[Floats] = field(default_factory=list)
    values: list[Floats] = field(default_factory=list)
    rows: int = 0
    steady_s: float = 0.0
    steady_m: float = 0.0
    idle_rows: int = 0  # the last ones, which belong only if the advance goes on
    doubted_rows: int = 0  # the last ones, which belong only if no fault comes of them

    def take_back(self, rows: int, rule: int | None) -> None:
        """The last of its samples have turned out not to be steady boring."""
        rows = min(rows, self.rows)
        self.rows, self.idle_rows = self.rows - rows, 0
        self.doubted_rows = max(self.doubted_rows - rows, 0)
        if rule is not None:
            self.removed[rule] += rows
        while rows:
            core, values = self.core.pop(), self.values.pop()
            if len(core) > rows:
                self.core.append(core[:-rows])
                self.values.append(values[:-rows])
            rows = max(rows - len(core), 0)

    def own_rows(self) -> None:
        """Its blocks are views of a batch, which is not to be kept."""
        if self.core and (len(self.core) > 1 or self.core[0].base is not None):
            with np.errstate(over="ignore"):
                self.values = [np.concatenate(self.values, dtype=np.float32)]
            self.core = [np.concatenate(self.core)]


class Grid:
    def __init__(self, face: Face, part: Part | None) -> None:
        self._face, self.part = face, part  # None until rock has been cut
        self.closed: list[Part] = []

    def cross(self, distance_m: float, seen: bool, time_s: float) -> Part:
        """The face has just moved this far. Gives the part that it is now in."""
        face, part = self._face, self.part
        at_m = face.at_m - distance_m
        if part is None:
            part = self._open(at_m, time_s)
        while True:
            end_m = (part.number + 1) * SLICE_M
            left_m = face.at_m - end_m
            part.bored_m = face.bored_m - left_m if left_m > 0 else face.bored_m
            if seen:
                part.covered_m += max((end_m if left_m > 0 else face.at_m) - at_m, 0.0)
                part.end_s = time_s
            if left_m < 0:
                return part
            at_m = end_m if seen else face.at_m
            in_next_metre = at_m >= part.number // SLICES_PER_METRE + 1
            part = self.close(Ends.METRE if in_next_metre else Ends.SLICE, time_s, at_m)

    def close(self, ends: Ends, time_s: float, at_m: float | None = None) -> Part:
        """Gives the next part, which begins at the face unless a place is given."""
        if self.part is not None:
            self.part.ends = ends
            self.closed.append(self.part)
        return self._open(self._face.at_m if at_m is None else at_m, time_s)

    def _open(self, at_m: float, time_s: float) -> Part:
        face = self._face
        self.part = Part(math.floor(at_m / SLICE_M), face.labelled, time_s, time_s, face.bored_m)
        return self.part

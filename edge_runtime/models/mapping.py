"""What of the geologist's mapping a metre may use."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from edge_runtime.common.intervals import TOUCHING_M, without_overlaps
from edge_runtime.models.estimate import Mapping
from edge_runtime.site.config import Site

REACH_M = 200.0  # from further behind, a mapped class says no more than the machine does
_CHANGES_SPAN_M = 2000.0
_MEMORY_M = 600.0
_POINT_M = 0.001
_LEAST_EXTENT_M = 1.0

MappedStretch = tuple[float, float, str]  # both ends as chainages, in either order; the class


class _Piece(NamedTuple):
    """Ground of one class, by distance in the direction of boring, and the mapping before it."""

    start_m: float
    end_m: float
    rock_class: str
    weak: bool
    run_m: float = 0.0
    weak_m: float = 0.0
    good_m: float = 0.0
    changes: float = 0.0
    extent_m: float = 0.0  # mapped before it: without a break, or in its own class

    def extent_to(self, place_m: float) -> float:
        return self.extent_m + max(place_m - self.start_m, _LEAST_EXTENT_M)

    def carried_to(self, place_m: float) -> "_Piece":
        """As from a later place. A class is taken to hold until the next is mapped."""
        gone_m = place_m - self.start_m
        fade = math.exp(-gone_m / _MEMORY_M)
        added_m = _MEMORY_M * (1 - fade)
        return _Piece(
            place_m,
            *self[1:4],
            run_m=self.run_m + gone_m,
            weak_m=self.weak_m * fade + added_m * self.weak,
            good_m=self.good_m * fade + added_m * (not self.weak),
            changes=self.changes * fade,
        )


class MappedGround:
    """The mapping of a drive. Where stretches overlap, the later in `mapped` holds."""

    def __init__(self, mapped: Iterable[MappedStretch], site: Site) -> None:
        self._forward = site.machine.forward
        self._changes_m: list[float] = []
        self._pieces: list[_Piece] = []
        for piece in _pieces(mapped, site):
            if self._pieces:
                last = self._pieces[-1]
                before = last.carried_to(piece.start_m)
                if last.rock_class == piece.rock_class or piece.start_m - last.end_m < TOUCHING_M:
                    before = before._replace(extent_m=last.extent_to(last.end_m))
                if before.rock_class != piece.rock_class:
                    self._changes_m.append(piece.start_m)
                if before.weak != piece.weak:
                    before = before._replace(run_m=0.0, changes=before.changes + 1)
                piece = before._replace(
                    end_m=piece.end_m, rock_class=piece.rock_class, weak=piece.weak
                )
            self._pieces.append(piece)

    def latest(self, chainage_m: float, lag_m: float) -> Mapping | None:
        """From only the ground that lies `lag_m` or more behind `chainage_m`."""
        face_m = self._forward * chainage_m
        begun = bisect_right(self._pieces, face_m - lag_m, key=lambda piece: piece.start_m)
        if not begun or math.isnan(face_m):
            return None
        piece = self._pieces[begun - 1]
        last = piece.carried_to(min(piece.end_m, face_m - lag_m))
        behind_m = face_m - last.start_m
        if behind_m > REACH_M:
            return None
        span_m = min(last.start_m - self._pieces[0].start_m, _CHANGES_SPAN_M)
        changes = bisect_right(self._changes_m, last.start_m)
        changes -= bisect_left(self._changes_m, last.start_m - span_m)
        faded = last.run_m, last.weak_m, last.good_m, last.changes
        extent_m = piece.extent_to(last.start_m)
        return Mapping(last.rock_class, behind_m, changes, span_m, extent_m, *faded)


def _pieces(mapped: Iterable[MappedStretch], site: Site) -> list[_Piece]:
    forward, weak = site.machine.forward, site.rock.weak_classes
    stretches = []
    for one_end_m, other_end_m, rock_class in mapped:
        if math.isfinite(one_end_m + other_end_m):
            start_m, end_m = sorted((forward * one_end_m, forward * other_end_m))
            stretches.append((start_m, max(end_m, start_m + _POINT_M), rock_class))
    return [_Piece(*piece, piece[2] in weak) for piece in without_overlaps(stretches)]

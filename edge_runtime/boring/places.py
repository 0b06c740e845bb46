"""Between chainage, which a survey can repeat or skip, and the distance bored, which is the key."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from itertools import pairwise
from typing import Protocol

import msgspec

_SAME_M = 0.02
_ROUNDING_M = 0.1  # of a chainage as it is offered and typed


class LabelledMetre(Protocol):
    @property
    def bored_m(self) -> float: ...
    @property
    def to_m(self) -> float: ...


class Pass(msgspec.Struct):
    """Ground over which the chainage runs unbroken: forward * chainage = bored + offset."""

    from_bored_m: float
    to_bored_m: float
    offset_m: float


class Correction(msgspec.Struct, frozen=True):
    bored_m: float
    from_m: float  # the chainage of that place before it, and after
    to_m: float


class Places:
    """Of one drive. `face` is the distance bored and the chainage now, where they are known."""

    def __init__(
        self, forward: int, metres: Iterable[LabelledMetre], face: tuple[float, float] | None = None
    ) -> None:
        self.forward = forward
        self.passes: list[Pass] = []
        ends = [(m.bored_m, forward * m.to_m - m.bored_m) for m in metres if math.isfinite(m.to_m)]
        face_m, face_offset_m = (face[0], forward * face[1] - face[0]) if face else (0.0, math.nan)
        for (bored_m, offset_m), (_, next_m) in pairwise([*ends, (face_m, face_offset_m)]):
            # A metre that a correction, a gap or the drive's end cut short keeps its whole label.
            short = bool(self.passes) and 0 < offset_m - self.passes[-1].offset_m < 1 + _SAME_M
            if short and not abs(next_m - offset_m) < _SAME_M:
                offset_m = self.passes[-1].offset_m
            self._reach(bored_m, offset_m)
        if math.isfinite(face_offset_m) and not (ends and face_m < ends[-1][0] - _SAME_M):
            self._reach(face_m, face_offset_m)

    def _reach(self, bored_m: float, offset_m: float) -> None:
        last = self.passes[-1] if self.passes else None
        if last and abs(offset_m - last.offset_m) < _SAME_M:
            last.to_bored_m = bored_m
        else:
            from_m = max(last.to_bored_m if last else 0.0, bored_m - 1)
            self.passes.append(Pass(from_m, bored_m, offset_m))

    @property
    def corrections(self) -> list[Correction]:
        """Not the step after a long outage, which the distance bored then makes up."""
        found: list[Correction] = []
        for before, after in pairwise(self.passes):
            step_m, at_m = after.offset_m - before.offset_m, before.to_bored_m
            if found and after.from_bored_m - at_m > -step_m - 1 > 0:
                found.pop()
            else:
                labels_m = (self.forward * (at_m + one.offset_m) for one in (before, after))
                found.append(Correction(at_m, *labels_m))
        return found

    def chainage_at(self, bored_m: float, ending: bool = False) -> float:
        """At a correction it is the new one, unless `ending`. NaN where the drive has none yet."""
        if not self.passes:
            return math.nan
        probe_m = bored_m + (-_SAME_M if ending else _SAME_M)
        begun = bisect_right(self.passes, probe_m, key=lambda one: one.from_bored_m)
        near = self.passes[max(begun - 1, 0) : begun + 1]  # unrecorded ground may lie between them
        one = min(near, key=lambda p: max(p.from_bored_m - probe_m, probe_m - p.to_bored_m))
        return self.forward * (bored_m + one.offset_m)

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


def _find(label_m: float, passes: list[Pass], among: int) -> tuple[int, float]:
    """The nearest of the first passes, and the place in it. The drive's two ends are open."""

    def miss_m(number: int) -> float:
        one = passes[number]
        at_m = label_m - one.offset_m
        return max(one.from_bored_m - at_m, at_m - one.to_bored_m, _ROUNDING_M)

    number = min(reversed(range(among)), key=miss_m)
    one = passes[number]
    low_m = passes[number - 1].to_bored_m if number else -math.inf
    high_m = passes[number + 1].from_bored_m if number < len(passes) - 1 else math.inf
    return number, min(max(label_m - one.offset_m, low_m), high_m)

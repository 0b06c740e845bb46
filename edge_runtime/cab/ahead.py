"""What the tender expects past the face. It is never an estimate of ours."""

import math
from pathlib import Path

import msgspec

from edge_runtime.common.errors import UserError
from edge_runtime.site.baseline import DELIVERED_NAME, Expected, baseline_file, load_baseline
from edge_runtime.site.config import Site

SHOWN_M = 50.0


class StretchAhead(msgspec.Struct, frozen=True):
    ahead_m: float  # from the face to its start; 0 where the face is in it
    length_m: float
    chainage_m: float  # of its start
    rock_class: str  # the poorest that the tender allows there
    shares: dict[str, float]  # where it gives several classes


class Ahead(msgspec.Struct, frozen=True):
    expected: list[StretchAhead] = []
    poorer: StretchAhead | None = None
    fault: str | None = None
    lacks_start: bool = False  # the face's chainage has yet to be entered


class Tender:
    """Reads the tender again whenever one of its files has changed."""

    def __init__(self, site: Site, state_dir: Path) -> None:
        self._site, self._state_dir = site, state_dir
        self._stamps: list[int | None] = []
        self._expected: list[Expected] = []

    def ahead(self, face_m: float, lacks_start: bool = False) -> Ahead | None:
        """None with no tender, or none of it ahead."""
        try:
            self._refresh()
        except UserError as error:
            return Ahead(fault=str(error))
        if lacks_start and self._expected:
            return Ahead(lacks_start=True)
        rock, forward = self._site.rock, self._site.machine.forward
        stretches = []
        for one in self._expected[::forward] if math.isfinite(face_m) else []:
            near_m, far_m = sorted(forward * (end - face_m) for end in (one.from_m, one.to_m))
            if far_m > 0:
                near_m = max(near_m, 0.0)
                numbers = near_m, far_m - near_m, face_m + forward * near_m
                near_m, length_m, chainage_m = (round(number, 2) for number in numbers)
                stretches.append(
                    StretchAhead(near_m, length_m, chainage_m, one.rock_class, dict(one.shares))
                )
        if not stretches:
            return None
        # Where the tender says nothing of the face itself, any weak class is worth naming.
        at_face = stretches[0].rock_class if stretches[0].ahead_m == 0 else None
        poorer = rock.weak_classes
        if at_face in rock.classes:
            poorer = rock.classes[rock.classes.index(at_face) + 1 :]
        return Ahead(
            [one for one in stretches if one.ahead_m < SHOWN_M],
            next((one for one in stretches if one.rock_class in poorer), None),
        )

    def _refresh(self) -> None:
        paths = self._state_dir / DELIVERED_NAME, baseline_file(self._site)
        stamps = [path.stat().st_mtime_ns if path and path.exists() else None for path in paths]
        if stamps != self._stamps:
            self._expected, self._stamps = load_baseline(self._site, self._state_dir), stamps

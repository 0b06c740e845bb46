"""What estimates carry from one metre to the next: the class last shown, and the loads behind."""

import math
from bisect import bisect_left
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from edge_runtime.boring.records import Metre
from edge_runtime.models.estimate import Estimate
from edge_runtime.models.mapping import REACH_M

_STEP_M = 1.5  # the trail is stored with every checkpoint, so it is kept sparse
_MAPPED_SPAN_M = 10.0


class Trail(msgspec.Struct, frozen=True):
    rock_class: str | None = None
    class_at_m: float = 0.0  # distance bored, as are the places of the loads
    doubt: float = 0.0  # as in adjusting.Held
    places_m: tuple[float, ...] = ()
    log_loads: tuple[float, ...] = ()

    def after(self, metre: Metre, estimate: Estimate | None) -> "Trail":
        """For the next metre. Its size is bounded."""
        bored_m, trail = metre.stretch.bored_m, self.with_loads([metre])
        if estimate and estimate.rock_class:
            trail = replace(
                trail, rock_class=estimate.rock_class, class_at_m=bored_m, doubt=estimate.doubt
            )
        first = max(bisect_left(trail.places_m, bored_m - REACH_M - _MAPPED_SPAN_M) - 1, 0)
        return replace(trail, places_m=trail.places_m[first:], log_loads=trail.log_loads[first:])

    def with_loads(self, metres: Iterable[Metre]) -> "Trail":
        places_m, log_loads = list(self.places_m), list(self.log_loads)
        for metre in metres:
            bored_m = metre.stretch.bored_m
            is_due = not places_m or bored_m >= places_m[-1] + _STEP_M
            if is_due and math.isfinite(log_load := _log_load(*metre.stretch.core[:2].tolist())):
                places_m.append(bored_m)
                log_loads.append(log_load)
        return replace(self, places_m=tuple(places_m), log_loads=tuple(log_loads))

    def load_ratio(self, metre: Metre, behind_m: float) -> float:
        """The loads here over those just before the place `behind_m` back. 1 where not known."""
        place_m = metre.stretch.bored_m - behind_m
        end = bisect_left(self.places_m, place_m)
        if not end:
            return 1.0
        there = self.log_loads[
            min(bisect_left(self.places_m, place_m - _MAPPED_SPAN_M), end - 1) : end
        ]
        now = _log_load(*metre.stretch.core[:2].tolist())
        lately = _log_load(*(metre.context.get(n, 0.0) for n in ("thrust_kn_5m", "torque_knm_5m")))
        here = now if math.isnan(lately) else (now + lately) / 2
        return math.exp(here - sum(there) / len(there))


def _log_load(thrust_kn: float, torque_knm: float) -> float:
    return math.log(thrust_kn * torque_knm) / 2 if thrust_kn > 0 and torque_knm > 0 else math.nan

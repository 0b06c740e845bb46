"""Thrust with no advance is left out of the means, but it is also how a jam looks: so say so."""

from dataclasses import dataclass

from edge_runtime.boring.phases import AT_REST, NO_ADVANCE, RAMPING
from edge_runtime.common.events import Event

STALL = Event(
    "no_advance", "warning", "Thrust and torque, but no advance: a failed start or a jam."
)

_STALL_S = 30.0
_SLOW_START_S = 120.0  # a start may creep this long while thrust builds, if it then gets going
_LONGEST_STEP_S = 20.0  # so that one sparse sample is never a stall
_ADVANCE_M = 0.01


@dataclass(slots=True)
class StallWatch:
    unmoved_s: float = 0.0  # under load, since the face last gained ground
    from_m: float = 0.0
    told: bool = False

    def step(self, dt_s: float, verdict: int, bored_m: float) -> bool:
        """True once for each stall."""
        loaded = verdict in (NO_ADVANCE, RAMPING)
        if not loaded or bored_m - self.from_m > _ADVANCE_M:
            gave_up = verdict == AT_REST and self.unmoved_s >= _STALL_S and not self.told
            self.unmoved_s, self.from_m, self.told = 0.0, bored_m, False
            return gave_up
        self.unmoved_s += min(dt_s, _LONGEST_STEP_S)
        if self.told or self.unmoved_s < (_STALL_S if verdict == NO_ADVANCE else _SLOW_START_S):
            return False
        self.told = True
        return True

"""Thrust with no advance is left out of the means, but it is also how a jam looks: so say so."""

from dataclasses import dataclass

from edge_runtime.boring.phases import FREE_PUSH, RAMP_UP, STALLED, STEADY
from edge_runtime.boring.records import Phase
from edge_runtime.common.events import Event

STALL = Event(
    "no_advance", "warning", "Thrust and torque, but no advance: a failed start or a jam."
)

_STALL_S = 30.0
_SLOW_START_S = 240.0  # a start may creep this long while thrust builds, if it then gets going
_LONGEST_STEP_S = 20.0  # so that one sparse sample is never a stall
_ADVANCE_M = 0.01


@dataclass(slots=True)
class StallWatch:
    unmoved_s: float = 0.0  # under load, since the face last gained ground
    gained_m: float = 0.0
    told: bool = False

    def step(self, dt_s: float, phase: Phase, proved_m: float) -> bool:
        """True once for each stall."""
        self.gained_m += proved_m
        if (phase is not STALLED and phase is not RAMP_UP) or self.gained_m > _ADVANCE_M:
            stopped = phase not in (STEADY, FREE_PUSH) and self.gained_m <= _ADVANCE_M
            gave_up = stopped and self.unmoved_s >= _STALL_S and not self.told
            self.unmoved_s, self.gained_m, self.told = 0.0, 0.0, False
            return gave_up
        self.unmoved_s += min(dt_s, _LONGEST_STEP_S)
        if self.told or self.unmoved_s < (_STALL_S if phase is STALLED else _SLOW_START_S):
            return False
        self.told = True
        return True

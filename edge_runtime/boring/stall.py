"""Thrust with no advance is left out of the means, but it is also how a jam looks: so say so."""

from dataclasses import dataclass

from edge_runtime.boring.gaps import LAG_S
from edge_runtime.boring.phases import FREE_PUSH, LEAST_ADVANCE_M, RAMP_UP, STALLED, STEADY
from edge_runtime.boring.records import Phase
from edge_runtime.boring.ticks import TICK_S, Tick
from edge_runtime.common.events import Event

STALL = Event(
    "no_advance", "warning", "Thrust and torque, but no advance: a failed start or a jam."
)

_LEAST_S = 30.0  # of an attempt that is given up
_SLOW_START_S = 240.0  # a start may creep this long while thrust builds, if it then gets going


@dataclass(slots=True)
class StallWatch:
    unmoved_s: float = 0.0  # under load, since the face last gained ground
    gained_m: float = 0.0
    told: bool = False

    def step(self, tick: Tick, phase: Phase) -> bool:
        """True once for each stall. A logger's lag can show a short one at any start."""
        self.gained_m += tick.proved_m
        got_going = self.gained_m > LEAST_ADVANCE_M or phase is STEADY or phase is FREE_PUSH
        if got_going or (phase is not STALLED and phase is not RAMP_UP):
            gave_up = not (got_going or self.told) and self.unmoved_s >= _LEAST_S
            self.unmoved_s, self.gained_m, self.told = 0.0, 0.0, False
            return gave_up
        self.unmoved_s += min(tick.dt_s, 2 * TICK_S)  # so that one sparse sample is never a stall
        if self.told or self.unmoved_s <= (LAG_S if phase is STALLED else _SLOW_START_S):
            return False
        self.told = True
        return True

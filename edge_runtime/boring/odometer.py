"""How far the head moved in a tick.

Speed gives the advance at once, and each change of the stroke then settles the difference. So a
stroke that is coarse, late or stuck costs nothing, and neither does a speed that is a little off.
While the two are far apart the lesser counts, and the rest is owed until a fault names the other.
"""

import math
from dataclasses import dataclass

from edge_runtime.boring.levels import LINKED, SPEED, STROKE
from edge_runtime.boring.ticks import FASTEST_MM_MIN, Tick

APART = 1.8  # two measures of the same advance never differ by this factor
STEP_MM = 100.0  # more than any stroke's step, or its lag behind the speed
NOISE_MM = 10.0
_STUCK = 30.0  # a stroke that shows this many times less than speed has not moved
_UNPROVED_SHARE = 0.2  # a failed start shows speed without gaining ground


@dataclass(slots=True)
class Odometer:
    stroke_mm: float = math.nan  # the furthest in this push, so that noise adds no distance
    since_mm: float = 0.0  # by speed, since the stroke last grew
    owed_mm: float = 0.0  # what the stroke has shown beyond the advance given so far
    by_speed_mm: float = 0.0  # the two measures of the last STEP_MM or so
    by_stroke_mm: float = 0.0

    def push(self, tick: Tick, blamed: int) -> None:
        """Fills in the tick's advance."""
        step_mm, speed = tick.stroke_mm - self.stroke_mm, tick.speed
        by_stroke = step_mm == step_mm and not blamed & STROKE
        self.since_mm = since_mm = self.since_mm + speed * tick.dt_s / 60
        if blamed & SPEED and by_stroke:
            speed = 0.0
        elif blamed & LINKED == SPEED:
            speed = tick.penetration * tick.rpm
        advance_mm = speed * tick.dt_s / 60 if 0 < speed < FASTEST_MM_MIN else 0.0
        proved_mm = advance_mm * _UNPROVED_SHARE if by_stroke else advance_mm
        if step_mm > 0 and (step_mm > since_mm / _STUCK or blamed & SPEED):
            self.stroke_mm, self.since_mm = tick.stroke_mm, 0.0
            kept = math.exp(-max(step_mm, since_mm) / STEP_MM)
            self.by_speed_mm = kept * self.by_speed_mm + since_mm
            self.by_stroke_mm = kept * self.by_stroke_mm + step_mm
            if by_stroke and step_mm < APART * since_mm + STEP_MM:
                self.owed_mm += step_mm if blamed & SPEED else step_mm - since_mm
                proved_mm = step_mm
        elif not step_mm > -2 * NOISE_MM and tick.stroke_mm == tick.stroke_mm:
            # The first reading, or a regrip, which a double shield makes while it cuts.
            tick.back_m = -step_mm / 1000 if step_mm < 0 else 0.0
            self.stroke_mm, self.since_mm = tick.stroke_mm, 0.0
        credible = blamed & SPEED or self.by_stroke_mm < APART * self.by_speed_mm
        paid_mm = max(self.owed_mm if credible else min(self.owed_mm, 0.0), -advance_mm)
        self.owed_mm = self.owed_mm - paid_mm if by_stroke else 0.0
        tick.moved_m, tick.proved_m = (advance_mm + paid_mm) / 1000, proved_mm / 1000

    def rest(self, tick: Tick) -> None:
        back_mm = self.stroke_mm - tick.stroke_mm
        tick.back_m = back_mm / 1000 if back_mm > NOISE_MM else 0.0
        self.restart(tick)

    def restart(self, tick: Tick) -> None:
        self.stroke_mm, self.since_mm, self.owed_mm = tick.stroke_mm, 0.0, 0.0

"""How far the head moved in a tick.

Speed gives the advance at once, and each change of the stroke then settles the difference. So a
stroke that is coarse, late or stuck costs nothing, and neither does a speed that is a little off.
"""

import math
from dataclasses import dataclass

from edge_runtime.boring.ticks import FASTEST_MM_MIN, Tick

_NOISE_MM, NOISE_AT_REST_MM = 20.0, 5.0
_STEP_MM = 100.0  # the most that a stroke may gain beyond what speed explains
_STUCK_MM, _STUCK_RATIO = 300.0, 30.0  # a stroke that shows this much less than speed is not used
_COMPARED_OVER_MM = 100.0
_UNPROVED_SHARE = 0.2  # a failed start shows speed without gaining ground


@dataclass(slots=True)
class Odometer:
    stroke_mm: float = math.nan  # the furthest in this push, so that noise adds no distance
    since_mm: float = 0.0  # by speed, since the stroke last grew
    shown_mm: float = 0.0  # likewise, by the speed's own channel, which may be at fault
    owed_mm: float = 0.0  # what the stroke has shown beyond the advance given so far
    by_speed_mm: float = 0.0  # the two measures of the last stretch of advance
    by_stroke_mm: float = 0.0

    # Of the last tick.
    moved_m: float = 0.0
    proved_m: float = 0.0  # as much of the advance as is sure
    back_m: float = 0.0  # how far the cylinders came back

    def step(self, tick: Tick, dt_s: float, speed: float, pushing: bool, by_stroke: bool) -> None:
        """`speed` is the best there is. The tick's own is what the stroke is compared with."""
        stroke_mm = tick.stroke_mm
        step_mm = stroke_mm - self.stroke_mm
        if not pushing:
            self.back_m = -step_mm / 1000 if step_mm < -NOISE_AT_REST_MM else 0.0
            self.restart(stroke_mm)
            return
        advance_mm = speed * dt_s / 60 if 0 < speed < FASTEST_MM_MIN else 0.0
        self.since_mm = since_mm = self.since_mm + advance_mm
        self.shown_mm = shown_mm = self.shown_mm + tick.speed * dt_s / 60
        self.back_m = 0.0
        proved_mm = advance_mm * _UNPROVED_SHARE if by_stroke and step_mm == step_mm else advance_mm
        if step_mm > since_mm / _STUCK_RATIO:
            self.stroke_mm, self.since_mm, self.shown_mm = stroke_mm, 0.0, 0.0
            kept = math.exp(-max(step_mm, shown_mm) / _COMPARED_OVER_MM)
            self.by_speed_mm = kept * self.by_speed_mm + shown_mm
            self.by_stroke_mm = kept * self.by_stroke_mm + step_mm
            if by_stroke and since_mm < _STUCK_MM and step_mm < 3 * since_mm + _STEP_MM:
                self.owed_mm += step_mm - since_mm
                proved_mm = step_mm
        elif not step_mm > -_NOISE_MM and stroke_mm == stroke_mm:
            # The first reading, or a regrip, which a double shield makes while it cuts.
            self.back_m = -step_mm / 1000 if step_mm < 0 else 0.0
            self.stroke_mm, self.since_mm, self.shown_mm = stroke_mm, 0.0, 0.0
        moved_mm = advance_mm + self.owed_mm
        self.owed_mm = moved_mm if moved_mm < 0 else 0.0
        self.moved_m, self.proved_m = (moved_mm - self.owed_mm) / 1000, proved_mm / 1000

    def restart(self, stroke_mm: float) -> None:
        self.stroke_mm = stroke_mm
        self.since_mm = self.shown_mm = self.owed_mm = self.moved_m = self.proved_m = 0.0

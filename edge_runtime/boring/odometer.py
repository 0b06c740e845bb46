"""How far the head moved since the last sample: by the thrust cylinders, else by speed."""

import math

import msgspec

_FASTEST_MM_MIN = 1000.0  # a reading above this is garbage, and gains no ground
_STROKE_NOISE_MM = 20.0
_STUCK_AFTER_MM = 50.0  # more than a failed start shows as speed without gaining ground


class Odometer(msgspec.Struct):
    stroke_mm: float = math.nan  # the furthest in this push, so that noise adds no distance
    owed_mm: float = 0.0  # shown by speed since the stroke last grew

    def step(self, dt_s: float, speed_mm_min: float, stroke_mm: float, pushing: bool) -> float:
        """The advance in metres, never negative."""
        by_speed_mm = speed_mm_min * dt_s / 60 if 0 < speed_mm_min < _FASTEST_MM_MIN else 0.0
        by_stroke_mm = stroke_mm - self.stroke_mm
        if not -_STROKE_NOISE_MM < by_stroke_mm < _STROKE_NOISE_MM + 3 * by_speed_mm:
            # No reading, a spike, or the cylinders were reset.
            self.stroke_mm, self.owed_mm = stroke_mm, 0.0
            return by_speed_mm / 1000
        if by_stroke_mm > 0:
            self.stroke_mm, self.owed_mm = stroke_mm, 0.0
            return by_stroke_mm / 1000
        if not pushing:
            self.stroke_mm = stroke_mm
        if self.owed_mm > _STUCK_AFTER_MM:
            return by_speed_mm / 1000
        self.owed_mm += by_speed_mm
        return self.owed_mm / 1000 if self.owed_mm > _STUCK_AFTER_MM else 0.0

"""Where the face is.

The face advances only while rock is cut, by the odometer, and each new chainage reading steers it.
So jitter, a stuck reading and anything done at a standstill add no ground. Three things move it
otherwise: an outage or a long free push (ground passed unseen), and a survey correction (a new
label, believed once the chainage has gone on counting from it).

Positions here are forward: chainage times -1 on a drive that counts down.
"""

import math
from dataclasses import dataclass

_CORRECTION_M = 0.5  # a smaller disagreement is steered out
_SLACK_M = 0.3  # how far a sound chainage reading may lag or jitter
_CONFIRM_M = 0.03
_STEER_OVER_M = 0.4
_FASTEST_M_S = 0.3 / 60
_LONGEST_STROKE_M = 3.0
_MOST_UNSEEN_M = 5000.0
_MOST_UNSEEN_UNTIMED_M = 50.0  # when the clock has stepped back, and so tells nothing
_RETRACTION_FORGOTTEN_S = 300.0
_JITTER_M, _STUCK_OVER_M = 0.02, 0.08  # a reading that keeps within the one for the other is stuck
_LEAP_M = 10.0  # more than this is not added to the distance bored on the chainage's word alone
_LEAP_PROVED_M = 2.0
_PAST_FACE_M, _PAST_FACE_UNBROKEN_M, _PAST_FACE_UNKNOWN_M = 0.25, 0.05, 1.0

_FASTEST_MM_MIN = 1000.0  # a reading above this is garbage, and gains no ground
_STROKE_NOISE_MM = 20.0
_STUCK_AFTER_MM = 50.0  # more than a failed start shows as speed without gaining ground


@dataclass(slots=True)
class Odometer:
    """How far the head moved since the last sample: by the thrust cylinders, else by speed."""

    stroke_mm: float = math.nan  # the furthest in this push, so that noise adds no distance
    owed_mm: float = 0.0  # shown by speed since the stroke last grew

    def step(self, dt_s: float, speed_mm_min: float, stroke_mm: float, pushing: bool) -> float:
        """The advance in metres, never negative."""
        by_speed_mm = speed_mm_min * dt_s / 60 if 0 < speed_mm_min < _FASTEST_MM_MIN else 0.0
        by_stroke_mm, owed_mm = stroke_mm - self.stroke_mm, self.owed_mm
        paid = owed_mm > _STUCK_AFTER_MM
        if not -_STROKE_NOISE_MM < by_stroke_mm < _STROKE_NOISE_MM + 3 * by_speed_mm:
            # No reading, a spike, or the cylinders were reset, as a double shield's are in a cut.
            self.stroke_mm, self.owed_mm = stroke_mm, 0.0
            return (by_speed_mm + owed_mm * (pushing and not paid and by_stroke_mm < 0)) / 1000
        if by_stroke_mm > 0:
            self.stroke_mm, self.owed_mm = stroke_mm, 0.0
            return (by_speed_mm if paid else by_stroke_mm) / 1000
        if not pushing:
            self.stroke_mm = stroke_mm
        if paid:
            return by_speed_mm / 1000
        self.owed_mm += by_speed_mm
        return self.owed_mm / 1000 if self.owed_mm > _STUCK_AFTER_MM else 0.0


@dataclass(slots=True)
class Face:
    has_chainage: bool
    at_m: float = math.nan  # NaN until rock has been cut
    reading_m: float = math.nan  # the last chainage reading
    error_m: float = 0.0  # still to be steered out
    resting: bool = True
    pushed_m: float = 0.0  # free push since cutting stopped
    behind_m: float = 0.0  # how far the head has been pulled back
    retracted_m: float = 0.0  # recent travel of the cylinders, which can explain a chainage step
    stroke_mm: float = math.nan
    doubt_reading_m: float = math.nan  # the first of the readings that disagree with `at_m`
    doubt_error_m: float = 0.0
    doubt_over_m: float = 0.0  # bored since the readings began to disagree
    mark_reading_m: float = math.nan  # the chainage has kept within its jitter of this reading
    mark_at_m: float = math.nan  # since the face was here
    unbroken: bool = False  # the machine has not stopped advancing since it last cut
    leap_m: float = 0.0  # that the chainage showed after a gap, and that is not yet proved
    leap_from_m: float = math.nan  # the label that the face was given for it

    @property
    def is_past_face(self) -> bool:
        """Whether a free push has gone on into ground that was never bored."""
        if self.unbroken:
            return self.pushed_m > _PAST_FACE_UNBROKEN_M
        ahead_m = self.reading_m - self.at_m
        return self.pushed_m > (
            _PAST_FACE_M if ahead_m > _PAST_FACE_M else _PAST_FACE_UNKNOWN_M
        ) and (not self.behind_m and not ahead_m < -_SLACK_M)

    @property
    def is_settled(self) -> bool:
        """Whether it cuts new ground, under a label that is not in doubt."""
        in_doubt = self.leap_m or self.doubt_reading_m == self.doubt_reading_m
        return not (self.resting or self.behind_m > 0 or in_doubt)

    def rest(
        self, dt_s: float, pushing: bool, moved_m: float, stroke_mm: float, chainage_m: float
    ) -> None:
        """Take a sample in which no rock is cut."""
        if not self.resting:
            self.resting, self.pushed_m, self.retracted_m = True, 0.0, 0.0
            self.unbroken = True
        elif stroke_mm < self.stroke_mm:
            self.retracted_m += (self.stroke_mm - stroke_mm) / 1000
        if self.retracted_m:
            self.retracted_m *= _RETRACTION_FORGOTTEN_S / (_RETRACTION_FORGOTTEN_S + dt_s)
        self.stroke_mm = stroke_mm
        if pushing:
            self.pushed_m += moved_m
            self.behind_m = max(self.behind_m - moved_m, 0.0)
        else:
            self.unbroken = False
        if chainage_m != self.reading_m and chainage_m == chainage_m:
            back_m = self.reading_m - chainage_m
            # A pull-back comes in small steps, or with the cylinders. A correction comes alone.
            if 0 < back_m < _CORRECTION_M + self.retracted_m:
                self.behind_m += back_m
            self.reading_m = chainage_m
            if not self.behind_m <= self.at_m - chainage_m:
                self.behind_m = self.at_m - chainage_m if self.at_m > chainage_m else 0.0

    def resume(self, chainage_m: float) -> tuple[float, bool]:
        """Cutting begins. Gives the new ground that the free push crossed, and whether it counts
        as recorded: a long push has crossed ground that no sample describes."""
        self.resting = False
        if self.behind_m < _SLACK_M:
            self.behind_m = 0.0
        reading_m = chainage_m if chainage_m == chainage_m else self.reading_m
        if self.at_m != self.at_m:
            self.at_m = reading_m if self.has_chainage else 0.0
            self.resting = math.isnan(self.at_m)
            return 0.0, True
        crossed_m = min(self.pushed_m, reading_m - self.at_m) if reading_m > self.at_m else 0.0
        if self.unbroken:
            crossed_m = self.pushed_m
        self.at_m += crossed_m
        self.error_m = 0.0
        return crossed_m, crossed_m < _SLACK_M

    def cut(self, moved_m: float, chainage_m: float) -> float:
        """Take a cutting sample. Gives the new ground gained; NaN on ground already cut."""
        fresh = chainage_m != self.reading_m and chainage_m == chainage_m
        if fresh:
            self.reading_m = chainage_m
            if not abs(chainage_m - self.mark_reading_m) < _JITTER_M:
                self.mark_reading_m, self.mark_at_m = chainage_m, self.at_m
            elif self.at_m - self.mark_at_m > _STUCK_OVER_M:
                fresh = False
        if self.behind_m > 0:
            self.behind_m -= moved_m
            if fresh:
                self.behind_m = min(self.behind_m, self.at_m - chainage_m)
            return math.nan
        if fresh:
            error_m = chainage_m - self.at_m - moved_m
            if -_CORRECTION_M < error_m < _CORRECTION_M:
                self.error_m, self.doubt_reading_m, self.doubt_over_m = error_m, math.nan, 0.0
                if self.leap_m and self.leap_from_m != self.leap_from_m:
                    self.leap_m = 0.0
            else:
                self._doubt(error_m)
        if self.doubt_reading_m == self.doubt_reading_m:
            self.doubt_over_m += moved_m
        share = self.error_m / (_STEER_OVER_M + moved_m)
        steer_m = moved_m * (0.5 if share > 0.5 else -0.5 if share < -0.5 else share)
        self.error_m -= steer_m
        self.at_m += moved_m + steer_m
        return moved_m + steer_m

    def _doubt(self, error_m: float) -> None:
        self.error_m = 0.0
        if math.isnan(self.doubt_reading_m) or abs(error_m - self.doubt_error_m) > _SLACK_M:
            self.doubt_reading_m, self.doubt_error_m = self.reading_m, error_m

    def take_correction(self) -> float:
        """Move the label if the chainage has proved itself, and give by how much; else 0."""
        if not (self.reading_m - self.doubt_reading_m >= _CONFIRM_M <= self.doubt_over_m):
            return 0.0
        correction_m = self.reading_m - self.at_m
        self.at_m, self.doubt_reading_m, self.doubt_over_m = self.reading_m, math.nan, 0.0
        self.mark_at_m = self.at_m
        if self.leap_m:
            shown = math.isnan(self.leap_from_m) and abs(correction_m - self.leap_m) < _LEAP_M / 2
            self.leap_m, self.leap_from_m = (correction_m, self.at_m) if shown else (0.0, math.nan)
        return correction_m

    def leaps_to(self, chainage_m: float) -> bool:
        return bool(chainage_m) and _LEAP_M < chainage_m - self.at_m < _MOST_UNSEEN_M

    def take_leap(self, at_the_end: bool = False) -> float:
        """The ground passed unseen, once the chainage has held to it for a while; else 0."""
        if not self.at_m - self.leap_from_m > (0 if at_the_end else _LEAP_PROVED_M):
            return 0.0
        leap_m, self.leap_m, self.leap_from_m = self.leap_m, 0.0, math.nan
        return leap_m

    def cross_gap(self, gap_s: float, reckoned_m: float, chainage_m: float) -> float:
        """Samples resume after a gap. Gives the ground passed unseen, and moves the face past it.

        `reckoned_m` is what stroke or speed suggest, or NaN. It is finer than the chainage, but
        knows nothing of whole strokes that were missed.
        """
        most_m = min(gap_s * _FASTEST_M_S, _MOST_UNSEEN_M) if gap_s > 0 else _MOST_UNSEEN_UNTIMED_M
        most_m += _SLACK_M
        # A PLC that has just started shows 0 until the guidance system is up.
        ahead_m = chainage_m - self.at_m if chainage_m else math.nan
        if not -_CORRECTION_M <= ahead_m <= most_m:
            ahead_m = math.nan  # not an advance: `cut` will judge it as a correction
        if (
            0 <= reckoned_m <= min(most_m, _LONGEST_STROKE_M)
            and not abs(reckoned_m - ahead_m) > _SLACK_M
        ):
            unseen_m = reckoned_m
        elif ahead_m > _SLACK_M:
            unseen_m = ahead_m
        else:
            moved_m = chainage_m - self.reading_m
            unseen_m = min(ahead_m, moved_m) if ahead_m > 0 and moved_m > 0 else 0.0
        self.unbroken = False
        if self.at_m != self.at_m:
            return 0.0
        if unseen_m > _LEAP_M:  # `cut` will move the label, and `take_leap` the distance bored
            self.leap_m, self.leap_from_m = unseen_m, math.nan
            return 0.0
        if unseen_m > 0:
            self.behind_m = 0.0
        self.at_m += unseen_m
        self.error_m = 0.0
        return unseen_m

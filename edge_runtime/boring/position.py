"""Where the face is.

The face advances only while rock is cut, by the odometer, and each new chainage reading steers it.
So jitter, a stuck reading and anything done at a standstill add no ground. Three things move it
otherwise: an outage or a long free push (ground passed unseen), and a survey correction (a new
label, believed once the chainage has gone on counting from it).

Positions here are forward: chainage times -1 on a drive that counts down.
"""

import math

import msgspec

_CORRECTION_M = 0.5  # a smaller disagreement is steered out
_SLACK_M = 0.3  # how far a sound chainage reading may lag or jitter
_CONFIRM_M = 0.03
_STEER_OVER_M = 0.4
_FASTEST_M_S = 0.3 / 60
_LONGEST_STROKE_M = 3.0
_MOST_UNSEEN_M = 5000.0
_MOST_UNSEEN_UNTIMED_M = 50.0  # when the clock has stepped back, and so tells nothing
_RETRACTION_FORGOTTEN_S = 300.0


class Face(msgspec.Struct):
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

    def rest(self, dt_s: float, pushed_m: float, stroke_mm: float, chainage_m: float) -> None:
        """Take a sample in which no rock is cut."""
        if not self.resting:
            self.resting, self.pushed_m, self.retracted_m = True, 0.0, 0.0
        elif stroke_mm < self.stroke_mm:
            self.retracted_m += (self.stroke_mm - stroke_mm) / 1000
        if self.retracted_m:
            self.retracted_m *= _RETRACTION_FORGOTTEN_S / (_RETRACTION_FORGOTTEN_S + dt_s)
        self.stroke_mm = stroke_mm
        if pushed_m:
            self.pushed_m += pushed_m
            self.behind_m = max(self.behind_m - pushed_m, 0.0)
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
        self.at_m += crossed_m
        self.error_m = 0.0
        return crossed_m, crossed_m < _SLACK_M

    def cut(self, moved_m: float, chainage_m: float) -> float:
        """Take a cutting sample. Gives the new ground gained; NaN on ground already cut."""
        fresh = chainage_m != self.reading_m and chainage_m == chainage_m
        if fresh:
            self.reading_m = chainage_m
        if self.behind_m > 0:
            self.behind_m -= moved_m
            if fresh:
                self.behind_m = min(self.behind_m, self.at_m - chainage_m)
            return math.nan
        if fresh:
            error_m = chainage_m - self.at_m - moved_m
            if -_CORRECTION_M < error_m < _CORRECTION_M:
                self.error_m, self.doubt_reading_m, self.doubt_over_m = error_m, math.nan, 0.0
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
        return correction_m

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
        if self.at_m != self.at_m:
            return 0.0
        if unseen_m > 0:
            self.behind_m = 0.0
        self.at_m += unseen_m
        self.error_m = 0.0
        return unseen_m

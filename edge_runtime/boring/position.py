"""Where the face is. Nothing else keeps a position.

The face advances by the odometer, and only while the head is at it. Each new chainage reading
steers it, so jitter, a stuck reading and anything done at a standstill add no ground. A reading too
far off to steer by is one of three things:

    the first after a gap, and no further on than the time allows    ground bored unseen
    one from which the chainage then counts on                       a survey correction
    any other                                                        wild, and ignored

Positions here are forward: chainage times -1 on a drive that counts down.
"""

import math
from dataclasses import dataclass

from edge_runtime.boring.levels import FAST_MM_MIN
from edge_runtime.boring.odometer import APART

_CORRECTION_M = 0.5  # a smaller disagreement is steered out, over as much advance
SLACK_M = 0.3  # how far a sound chainage reading may lag
JITTER_M = 0.03  # a reading that has moved less is not a new one
LONGEST_STROKE_M = 4.0  # and some chainages move only once in each
_MOST_UNSEEN_M, _MOST_UNSEEN_UNTIMED_M = 5000.0, 50.0  # the second, where the clock stepped back
# How far a free push goes before it is in ground that was never bored: straight on from cutting,
# and where nothing tells how far the head was pulled back.
_UNBROKEN_M, _UNKNOWN_M = 0.1, 1.0


@dataclass(slots=True)
class Face:
    at_m: float = math.nan  # NaN until rock is cut. It counts from 0 until there is a chainage
    bored_m: float = 0.0
    labelled: bool = False

    reading_m: float = math.nan
    is_new: bool = False  # that reading has yet to be compared with the face
    error_m: float = 0.0  # still to be steered out
    agreed_m: float = math.nan  # the last reading that was near the face
    unconfirmed_m: float = 0.0  # bored since then
    doubts: int = 0  # readings since then
    doubted_m: tuple[float, float] = (math.nan, math.nan)  # one of them, and the face at that time
    unseen_most_m: float = 0.0  # that the last gap can hide, until a reading has told

    pushed_m: float = 0.0  # free push since cutting stopped
    light_m: float = 0.0  # likewise, since the machine last stood or bored steadily
    unbroken: bool = False  # the machine has not stopped since it last cut
    past_face: bool = False  # the head is in new ground, whatever its loads
    behind_m: float = 0.0  # how far the head has been pulled back

    @property
    def is_away(self) -> bool:
        """Whether the last reading is too far from the face to steer by."""
        return abs(self.reading_m - self.at_m + self.behind_m) >= _CORRECTION_M

    def read(self, chainage_m: float, cutting: bool, retracted_m: float = 0.0) -> None:
        """A PLC that has just started shows 0 until the guidance system is up."""
        back_m = self.reading_m - chainage_m
        if abs(back_m) < JITTER_M or not chainage_m or chainage_m != chainage_m:
            return
        self.reading_m, self.is_new = chainage_m, True
        # A pull-back comes in small steps, or with the cylinders. A correction comes alone.
        if not cutting and 0 < back_m < _CORRECTION_M + retracted_m:
            self.behind_m += back_m
        if self.behind_m:
            self.behind_m = (
                min(self.behind_m, self.at_m - chainage_m) if self.at_m > chainage_m else 0
            )

    def rest(self) -> None:
        self.unbroken, self.light_m = False, 0.0
        self.past_face = self.past_face and not self.behind_m

    def push(self, moved_m: float, turning: bool) -> None:
        """A free push, short of the face until it proves otherwise."""
        beyond_m = max(moved_m - self.behind_m, 0.0)
        self.pushed_m, self.light_m = self.pushed_m + beyond_m, self.light_m + beyond_m
        self.behind_m = max(self.behind_m - moved_m, 0.0)
        ahead_m = self.reading_m - self.at_m
        most_m = _UNKNOWN_M if self.bored_m else _UNKNOWN_M / 2
        if ahead_m > SLACK_M:
            most_m = SLACK_M
        elif not turning or ahead_m < -_CORRECTION_M:
            most_m = math.inf  # a shield's cylinders also move while a ring is built
        if self.unbroken and turning:
            most_m = _UNBROKEN_M
        self.past_face = max(self.pushed_m, self.light_m) > most_m and not self.behind_m

    def arrive(self, has_chainage: bool) -> tuple[float, bool]:
        """The head is at the face. Gives the new ground that the free push crossed, and whether
        that counts as recorded: a long push has crossed ground that no sample describes."""
        pushed_m, self.pushed_m = self.pushed_m, 0.0
        unbroken, self.unbroken = self.unbroken, True
        if self.behind_m < SLACK_M:
            self.behind_m = 0.0
        if self.at_m != self.at_m:
            self.labelled = self.reading_m == self.reading_m or not has_chainage
            self.at_m = self.agreed_m = self.reading_m if self.reading_m == self.reading_m else 0.0
            self.is_new, pushed_m = False, pushed_m * self.past_face
            self.at_m += pushed_m * (self.reading_m != self.reading_m)
            self.bored_m += pushed_m
            return pushed_m, True
        ahead_m = self.reading_m - self.at_m
        if not (unbroken or self.past_face):
            pushed_m = min(pushed_m, ahead_m) if ahead_m > 0 else 0.0
        self.move(pushed_m)
        return pushed_m, self.past_face or pushed_m < SLACK_M

    def bores_steadily(self, in_air: bool) -> None:
        """Ground that was cut with the loads of a free push is likely to go on so."""
        self.light_m, self.past_face = 0.0, self.past_face and in_air

    def advance(self, moved_m: float) -> float:
        """Gives the new ground gained: none, on ground that was already cut."""
        if self.behind_m:
            self.behind_m = max(self.behind_m - moved_m, 0.0)
            return 0.0
        share = self.error_m / (_CORRECTION_M + moved_m)
        steer_m = moved_m * (0.5 if share > 0.5 else -0.5 if share < -0.5 else share)
        self.error_m -= steer_m
        self.unconfirmed_m += moved_m
        self.move(moved_m + steer_m)
        return moved_m + steer_m

    def move(self, distance_m: float) -> None:
        self.at_m += distance_m
        self.bored_m += distance_m

    def compare(self) -> float:
        """Takes a new reading, in a push. Gives a correction of the label that it proves, or 0."""
        self.is_new, error_m = False, self.reading_m - self.at_m
        if -_CORRECTION_M < error_m < _CORRECTION_M:
            self.agree()
            self.error_m = error_m
            return 0.0
        self.error_m, self.doubts = 0.0, self.doubts + 1
        counted_m, bored_m = self.reading_m - self.doubted_m[0], self.at_m - self.doubted_m[1]
        if not abs(counted_m - bored_m) < SLACK_M:
            self.doubted_m = self.reading_m, self.at_m
        elif counted_m >= JITTER_M and bored_m / APART < counted_m < bored_m * APART:
            return error_m
        return 0.0

    def agree(self) -> None:
        self.agreed_m, self.doubted_m = self.reading_m, (math.nan, math.nan)
        self.error_m, self.unconfirmed_m, self.doubts = 0.0, 0.0, 0

    def after_gap(self, gap_s: float, reckoned_m: float) -> float:
        """Gives the ground passed unseen, as far as stroke or speed tell it. They are finer than
        the chainage, but know nothing of whole strokes that were missed."""
        most_m = min(gap_s * FAST_MM_MIN / 60_000, _MOST_UNSEEN_M)
        most_m = most_m if gap_s > 0 else _MOST_UNSEEN_UNTIMED_M
        self.unseen_most_m, self.unbroken = most_m + SLACK_M, False
        too_far = self.is_new and reckoned_m > self.reading_m - self.at_m + SLACK_M
        sound = 0 < reckoned_m <= min(self.unseen_most_m, LONGEST_STROKE_M) and not too_far
        return reckoned_m if sound and self.bored_m else 0.0

    def unseen_by_chainage(self, chainage_m: float, reckoned_m: float = 0.0) -> float:
        """What the first reading after a gap shows of it. That reading may come late."""
        if not abs(chainage_m) > 0 and self.unconfirmed_m < LONGEST_STROKE_M:
            return 0.0
        ahead_m, most_m = chainage_m - self.at_m - self.pushed_m - reckoned_m, self.unseen_most_m
        self.unseen_most_m = 0.0
        return ahead_m if self.is_new and self.labelled and SLACK_M < ahead_m <= most_m else 0.0

"""The one table of checks, for samples, window rows and `probe`.

A fault needs a value that no machine can have, two measures of one thing that disagree by more than
their steps and lag explain, or a leap or a hold that ground cannot make. Each check is pure: it
marks a tick with the roles that it blames, 0 where it has seen that all is well, or NO_OPINION.
`belief.py` decides when a mark has lasted long enough, and the table says how long that is. The
times allow for loggers that scan or average a channel over a minute.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from edge_runtime.boring import levels, mistakes
from edge_runtime.boring.faults import no_value, stuck
from edge_runtime.boring.indices import is_shielded
from edge_runtime.boring.learned import Learned
from edge_runtime.boring.levels import (
    CHAINAGE,
    LINKED,
    LOADS,
    NO_OPINION,
    PENETRATION,
    RPM,
    SPEED,
    STROKE,
    THRUST,
    TORQUE,
    Core,
    roles_in,
)
from edge_runtime.boring.odometer import APART, STEP_MM, Odometer
from edge_runtime.boring.phases import FREE_PUSH, RAMP_UP, STALLED, STEADY, Push
from edge_runtime.boring.position import LONGEST_STROKE_M, Face
from edge_runtime.boring.records import CORE_ROLES, Phase
from edge_runtime.boring.ticks import FASTEST_MM_MIN, Tick
from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.common.events import Event
from edge_runtime.site.boring import Boring
from edge_runtime.site.config import Site
from edge_runtime.site.sections import Machine

_CORE = LOADS | LINKED
_ALL = _CORE | STROKE | CHAINAGE
_PLACES = [[CORE_ROLES.index(role) for role in roles_in(mark)] for mark in range(_CORE + 1)]
_TREND_S = 40.0
_LIVELY_TICKS = 36  # that a channel must change throughout, before a hold is odd
_LEAP, _STILL = 6.0, 1.25  # of one load, while the other keeps within the second
LEAST_TICKS = 3


@dataclass(slots=True)
class Trends:
    """The recent past of the channels as they were read, whether they are believed or not."""

    speed: float = 0.0  # fading means of the two sides of speed = penetration x rpm
    implied: float = 0.0
    lively: int = 0  # the roles that have long changed with nearly every sample, in steady boring
    streaks: list[int] = field(default_factory=lambda: [0] * len(CORE_ROLES))  # such ticks
    faltered: int = 0  # the roles that did not in the last tick
    through_stop: int = 0  # the roles that have kept one value since the machine last stood
    still_m: float = 0.0  # shown by speed since anything changed

    def follow(self, tick: Tick, phase: Phase) -> None:
        dt_s = tick.dt_s
        share, held = dt_s / (dt_s + _TREND_S), tick.held
        self.speed += share * (tick.speed - self.speed)
        if (implied := tick.penetration * tick.rpm) == implied:
            self.implied += share * (min(implied, FASTEST_MM_MIN) - self.implied)
        self.through_stop &= held
        if held & (LOADS | SPEED):
            shown = THRUST * (tick.thrust > 0) | TORQUE * (tick.torque > 0)
            shown |= RPM * (tick.rpm > 0.1) | SPEED * (tick.speed > 1)
            if shown.bit_count() <= 2:  # one channel alone may only be late
                self.through_stop = held & shown & ~RPM
        self.still_m = self.still_m + tick.speed * dt_s / 60_000 if held == _ALL else 0.0
        if phase is STEADY and tick.thrust > 0 and not tick.idle_rows:
            # A channel that falters and then moves on is coarse. One that stays held may be stuck.
            coarse, self.faltered = self.faltered & ~held, ~tick.lively & _CORE
            if counted := coarse | (tick.lively & ~self.lively & _CORE):
                self._count(counted, coarse)

    def _count(self, counted: int, coarse: int) -> None:
        self.lively &= ~coarse
        for place in _PLACES[counted]:
            streak = self.streaks[place] = 0 if coarse >> place & 1 else self.streaks[place] + 1
            self.lively |= (streak >= _LIVELY_TICKS) << place


@dataclass(slots=True, frozen=True)
class Seen:
    """What a check may look at beside the tick. `push` and `face` are still a tick behind."""

    site: Site
    trends: Trends
    push: Push
    learned: Learned
    odometer: Odometer
    face: Face
    logged: int  # the roles that have a channel of their own


class Check(NamedTuple):
    name: str
    of_rows: Callable[[Machine, Boring, Floats], Ints] | None  # what a row shows by itself
    of_tick: Callable[[Seen, Tick, int], int] | None  # what that, or the past, shows of a tick
    tell: Callable[[Seen, Tick, str], Event]
    for_s: float = 0.0  # a mark must last this long, and over this much advance
    for_m: float = 0.0
    for_rows: int = 1  # or this many window rows, since one row's means can be odd by chance
    for_ticks: int = LEAST_TICKS  # and this many ticks, however far apart the rows are
    clear_ticks: int = LEAST_TICKS  # in which all must be well, before its fault is withdrawn
    spoils: bool = True  # the samples from the first mark on would spoil a mean

    def share(self, tick: Tick) -> float:
        """How much of a fault one marked tick is."""
        moved_m = max(tick.moved_m, tick.proved_m, tick.speed * tick.dt_s / 60_000)
        by_time = tick.dt_s / self.for_s if self.for_s else 1.0
        return min(by_time, moved_m / self.for_m if self.for_m else 1.0, 1 / self.for_ticks)


def core_of(tick: Tick) -> Core:
    return Core(tick.thrust, tick.torque, tick.rpm, tick.middle_speed, tick.penetration)


def _impossible(seen: Seen, _tick: Tick, mark: int) -> int:
    """Bytes in the wrong order still give 0 for 0, and now and then a likely value."""
    return mark or (0 if seen.push.phase is STEADY else NO_OPINION)


def _misfit(seen: Seen, tick: Tick, mark: int) -> int:
    """Only cutting rock clears it: most wrong values fit a free push, which may show no torque."""
    push = seen.push
    if mark > 0 and (tick.speed or tick.middle_speed):
        # In a squeeze, the push up to the face takes full thrust, and so passes for a ramp.
        short_of_face = push.phase is RAMP_UP or (push.phase is FREE_PUSH and push.in_air)
        return mark & ~TORQUE or NO_OPINION if short_of_face else mark
    cuts = push.phase is STEADY and not (push.in_air and push.now.torque > 0)
    return 0 if cuts and not mark else NO_OPINION


def _frozen(seen: Seen, tick: Tick, _mark: int) -> int:
    """The machine seems to advance while nothing changes, not even its place."""
    trends = seen.trends
    if not trends.still_m > 0 or not tick.rpm > 0:
        return 0
    sure = trends.lively & LOADS or (seen.logged & STROKE and trends.still_m > STEP_MM / 1000)
    return _CORE if sure else NO_OPINION


def _stuck(seen: Seen, tick: Tick, _mark: int) -> int:
    """A dead band holds a value for a whole push too, but not through a stop as well."""
    trends, phase = seen.trends, seen.push.phase
    stopped = trends.through_stop & LOADS if phase is STEADY else 0  # a speed may be a set point
    held = tick.held & (trends.lively | stopped) & seen.logged
    if phase is not STEADY and phase is not RAMP_UP:
        return NO_OPINION
    if held and (trends.still_m or not tick.speed):
        return NO_OPINION
    return held or (0 if phase is STEADY else NO_OPINION)


def _disagreeing(seen: Seen, tick: Tick, _mark: int) -> int:
    """In the tick, and also over the last minute, which evens out pulses and lag."""
    phase, trends = seen.push.phase, seen.trends
    if seen.logged & LINKED != LINKED:
        return 0
    if phase is not STEADY and (phase is not STALLED or tick.held & PENETRATION):
        return NO_OPINION
    speed = tick.middle_speed if tick.middle_speed > FASTEST_MM_MIN else tick.speed
    steps = levels.steps_mm_min(tick.rpm, tick.penetration)
    if not levels.differ(speed, tick.penetration * tick.rpm, steps):
        return 0 if phase is STEADY and speed > steps else NO_OPINION
    return LINKED if levels.differ(trends.speed, trends.implied, steps) else 0


def _stroke_disagrees(seen: Seen, _tick: Tick, _mark: int) -> int:
    by_speed_mm, by_stroke_mm = seen.odometer.by_speed_mm, seen.odometer.by_stroke_mm
    if seen.push.phase is not STEADY or not by_stroke_mm:
        return NO_OPINION
    if by_speed_mm < APART * by_stroke_mm and by_stroke_mm < APART * by_speed_mm:
        return 0
    if not by_speed_mm > 0:
        return SPEED
    # The one that lies further from the usual speed is wrong. Penetration vouches for the speed.
    speed = seen.trends.speed / (seen.learned.settled.speed or mistakes.TYPICAL_MM_MIN) or 1.0
    stroke = speed * by_stroke_mm / by_speed_mm
    doubt = mistakes.LIKELY if seen.logged & LINKED == LINKED else 1 / mistakes.LIKELY
    return STROKE if doubt * max(stroke, 1 / stroke) > max(speed, 1 / speed) else SPEED


def _leapt(seen: Seen, tick: Tick, _mark: int) -> int:
    """One load, in mid-push. It is sound again once the two are back in their usual balance."""
    usual, level = seen.learned.usual, seen.push.level
    loaded = usual.thrust * usual.torque * tick.thrust * tick.torque > 0
    if seen.push.phase is not STEADY or not loaded:
        return NO_OPINION
    balance = tick.torque * usual.thrust / (tick.thrust * usual.torque)
    if 2 / _LEAP < balance < _LEAP / 2:
        return 0
    if not 1 / _LEAP**2 < balance < _LEAP**2:  # so far apart, only one can be any machine's
        typical_kn, typical_knm = levels.typical_loads(seen.site.machine)
        if 2 / _LEAP < tick.torque * typical_kn / (tick.thrust * typical_knm) < _LEAP / 2:
            return 0  # it was wrong before, and has been mended
    if not level.thrust * level.torque > 0:
        return NO_OPINION
    thrust, torque = tick.thrust / level.thrust, tick.torque / level.torque
    if 1 / _STILL < torque < _STILL and not 1 / _LEAP < thrust < _LEAP:
        return THRUST
    # Most of a shield's thrust may be friction, and stay when its head breaks into a void.
    shielded = is_shielded(seen.site.machine)
    in_a_void = shielded and torque < 1 and tick.torque > 0.7 * seen.learned.idle_knm
    if 1 / _STILL < thrust < _STILL and not 1 / _LEAP < torque < _LEAP and not in_a_void:
        return TORQUE
    return NO_OPINION


def _chainage_astray(seen: Seen, _tick: Tick, _mark: int) -> int:
    face = seen.face
    astray = face.doubts > 2 or face.unconfirmed_m > LONGEST_STROKE_M
    return CHAINAGE & seen.logged if astray else 0


def _tell_lack(seen: Seen, _tick: Tick, role: str) -> Event:
    return no_value(seen.site, role)


def _tell_level(seen: Seen, tick: Tick, role: str) -> Event:
    return mistakes.level_fault(seen.site, role, core_of(tick))


def _tell_stuck(seen: Seen, tick: Tick, role: str) -> Event:
    return stuck(seen.site, role, getattr(tick, role))


def _tell_linked(seen: Seen, tick: Tick, _role: str) -> Event:
    speed = tick.middle_speed if tick.middle_speed > FASTEST_MM_MIN else tick.speed
    usual = seen.learned.settled
    return mistakes.speed_disagrees(
        seen.site, core_of(tick)._replace(speed=speed), usual.rpm, usual.speed
    )


def _tell_stroke(seen: Seen, _tick: Tick, role: str) -> Event:
    ratio = seen.odometer.by_speed_mm / seen.odometer.by_stroke_mm
    return mistakes.advance_disagrees(seen.site, role, ratio)


def _tell_leap(seen: Seen, tick: Tick, role: str) -> Event:
    return mistakes.leapt(seen.site, role, getattr(tick, role) / getattr(seen.push.level, role))


def _tell_chainage(seen: Seen, tick: Tick, _role: str) -> Event:
    face = seen.face
    if not abs(tick.chainage_m) > 0:
        return no_value(seen.site, "chainage")
    ratio = (face.reading_m - face.agreed_m) / max(face.unconfirmed_m, 0.01)
    return mistakes.chainage_disagrees(seen.site, ratio)


# In order of precedence: a role that one check blames is left alone by those after it.
CHECKS = (
    Check("lacking", levels.lacking, None, _tell_lack, for_s=30, for_rows=2, clear_ticks=1),
    Check("impossible", levels.impossible, _impossible, _tell_level, for_s=30, clear_ticks=12),
    Check("frozen", None, _frozen, lambda *_: mistakes.FROZEN, for_s=60),
    Check("misfit", levels.misfit, _misfit, _tell_level, for_s=90, for_m=0.05, for_rows=2),
    Check("stuck", None, _stuck, _tell_stuck, for_s=100, for_ticks=10, spoils=False),
    Check("leapt", None, _leapt, _tell_leap, for_s=60),
    Check("disagreeing", levels.disagreeing, _disagreeing, _tell_linked, for_s=120, for_rows=3),
    Check("stroke", None, _stroke_disagrees, _tell_stroke, for_s=120, for_m=0.2),
    Check("chainage", None, _chainage_astray, _tell_chainage, for_m=1.0, spoils=False),
)


def row_marks(site: Site, core: Floats) -> list[Ints]:
    """For each check, what each row shows by itself."""
    nothing = np.zeros(len(core), np.int64)
    with np.errstate(all="ignore"):
        return [
            check.of_rows(site.machine, site.boring, core) if check.of_rows else nothing
            for check in CHECKS
        ]


def row_faults(site: Site, core: Floats, runs: bool = True) -> dict[int, list[Event]]:
    """By row, for rows that are means. Without `runs`, one odd row is enough."""
    faults: dict[int, list[Event]] = {}
    blamed = np.zeros(len(core), np.int64)
    advancing = np.fmax(core[:, 3], core[:, 4] * core[:, 2]) >= site.boring.min_speed_mm_min
    for check, marks in zip(CHECKS, row_marks(site, core), strict=True):
        marks = np.where((marks > 0) & (marks & blamed == 0), marks, 0)
        marks *= advancing | (check.name == "impossible")
        edges = np.flatnonzero(np.diff(marks > 0, prepend=False, append=False)).reshape(-1, 2)
        for start, end in edges[np.diff(edges)[:, 0] >= (check.for_rows if runs else 1)].tolist():
            blamed[start:end] |= marks[start:end]
            for row in range(start, end):
                values = Core(*core[row].tolist())
                faults.setdefault(row, []).extend(
                    [mistakes.speed_disagrees(site, values)]
                    if check.name == "disagreeing"
                    else (mistakes.level_fault(site, role, values) for role in roles_in(marks[row]))
                )
    return faults

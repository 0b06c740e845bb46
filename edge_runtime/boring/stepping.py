"""One tick through the pipeline: check, believe, phase, place, and what becomes of its samples."""

import math

from msgspec.structs import replace

from edge_runtime.boring.checks import Seen
from edge_runtime.boring.gaps import SHORTEST_GAP_S, is_gap
from edge_runtime.boring.grid import LIMITS, MISSING, MOST_ROWS, NO_ADVANCE, NO_LOAD, RAMPING, Ends
from edge_runtime.boring.levels import (
    CHAINAGE,
    LINKED,
    LOADS,
    PENETRATION,
    ROLES,
    RPM,
    SPEED,
    STROKE,
    THRUST,
    TORQUE,
    mark_of,
)
from edge_runtime.boring.odometer import NOISE_AT_REST_MM
from edge_runtime.boring.phases import (
    FREE_PUSH,
    IDLE,
    RAMP_UP,
    STALLED,
    STEADY,
    UNKNOWN,
    PhaseTracker,
)
from edge_runtime.boring.placing import Placer
from edge_runtime.boring.stall import STALL
from edge_runtime.boring.state import State
from edge_runtime.boring.ticks import Tick
from edge_runtime.common.arrays import Floats
from edge_runtime.site.config import Site

_REMOVED_BY = {RAMP_UP: RAMPING, FREE_PUSH: NO_LOAD, STALLED: NO_ADVANCE}
_RECKON_BY_SPEED_S = 600.0
_UNCHANGED_AT_REST = LOADS | RPM | SPEED | CHAINAGE


class Stepper:
    def __init__(self, site: Site, state: State, placer: Placer) -> None:
        self._rules, self._state, self._placer, self._grid = site.boring, state, placer, placer.grid
        logged = mark_of({role for role in ROLES if site.column_of(role) is not None})
        looked_at = state.trends, state.push, state.learned, state.odometer, state.face
        self._seen = Seen(site, *looked_at, logged)
        self._phases = PhaseTracker(site, state.push, state.learned, state.odometer)

    def step(self, tick: Tick, core: Floats, values: Floats) -> None:
        """`core` and `values` are the rows of the tick's batch, as a Part holds them."""
        state = self._state
        clock, beliefs, push, odometer = state.clock, state.beliefs, state.push, state.odometer
        dt_s, was, blamed = clock.take(tick, state.out), push.phase, beliefs.blamed
        if was is IDLE and dt_s and self._only_stands(tick):
            clock.sound_s, push.since_steady_s = tick.time_s, push.since_steady_s + dt_s
            return

        # Check, and believe.
        state.trends.follow(tick, dt_s, was)
        turning = tick.rpm >= self._rules.min_rpm
        if state.trends.through_stop & SPEED and not (turning and tick.thrust > 0):
            # It has only kept its last value, unless the machine is walked.
            walked = tick.stroke_mm > odometer.stroke_mm + NOISE_AT_REST_MM
            tick.speed, tick.middle_speed = tick.speed * walked, tick.middle_speed * walked
        for event in beliefs.take(self._seen, tick, dt_s):
            state.tell(event)
        has_changed, blamed = beliefs.blamed != blamed, beliefs.blamed
        if has_changed and self._grid.part:
            self._grid.close(Ends.PART, tick.time_s)
        if (tick.marks[0] or blamed) and self._is_passed_over(tick, core):
            return
        unseen_s, clock.sound_s = tick.first_s - clock.sound_s, tick.time_s
        if not 0 <= unseen_s <= SHORTEST_GAP_S and is_gap(unseen_s, clock.interval_s):
            dt_s, was = self._resume(tick, unseen_s), UNKNOWN

        # Phase.
        speed = tick.speed
        pushing = was is STEADY or was is RAMP_UP or was is STALLED
        if blamed:
            speed, turning = self._motion_without(blamed, tick)
            pushing |= turning and blamed & SPEED > 0
        pushing |= speed >= self._rules.min_speed_mm_min
        odometer.step(tick, dt_s, speed, pushing, not blamed & STROKE)
        if blamed:
            tick = _without(blamed, tick, odometer.moved_m * 60_000 / (dt_s or 1))
        if has_changed:
            push.start_from(tick)
        phase = self._phases.step(tick, dt_s, turning, not state.face.past_face)

        # Place.
        part = self._grid.part
        if was is STEADY and phase is not STEADY and part:
            part.take_back(part.idle_rows, NO_ADVANCE if phase is STALLED else None)
            part.take_back(push.false_start_rows, RAMPING)
        gained_m = self._placer.step(tick, was, phase, turning)
        if gained_m and phase is STEADY:
            self._keep(tick, dt_s, gained_m, core, values)
        elif phase in _REMOVED_BY and (part := self._grid.part):
            part.removed[_REMOVED_BY[phase]] += tick.end - tick.first

        # Learn, and tell.
        if (gained_m or phase is not STEADY) and not (beliefs.doubted or blamed & (LOADS | LINKED)):
            self._phases.learn(tick, dt_s)
        may_stall = phase is not STEADY or state.stall.unmoved_s
        if may_stall and state.stall.step(dt_s, phase, odometer.proved_m):
            state.tell(STALL)
        if not gained_m and (phase is STEADY or phase is RAMP_UP) and self._placer.is_walked:
            phase = FREE_PUSH
        if phase is not clock.phase:
            clock.show(phase, tick, state.out)

    def _only_stands(self, tick: Tick) -> bool:
        """Most of a log is a machine that goes on standing, which changes nothing but the time."""
        state = self._state
        return (
            tick.held & _UNCHANGED_AT_REST == _UNCHANGED_AT_REST
            and not abs(tick.stroke_mm - state.odometer.stroke_mm) > NOISE_AT_REST_MM
            and not (tick.marks[0] or tick.marks[1] or state.beliefs.blamed or state.beliefs.doubts)
            and not (tick.rpm or tick.speed or tick.torque)
            and state.clock.phase is IDLE
        )

    def _keep(self, tick: Tick, dt_s: float, gained_m: float, core: Floats, values: Floats) -> None:
        """Its samples go into the means, unless what follows takes them back."""
        part, first, end = self._grid.part, tick.first, tick.end
        if part is None or part.rows >= MOST_ROWS:
            part = self._grid.close(Ends.PART, tick.time_s)
        part.core.append(core[first:end])
        part.values.append(values[first:end])
        part.rows += end - first
        part.steady_s += dt_s
        part.steady_m += gained_m
        part.idle_rows = tick.idle_rows + (part.idle_rows if self._state.push.paused_s else 0)
        part.doubted_rows = part.doubted_rows + end - first if self._state.beliefs.doubted else 0

    def _motion_without(self, blamed: int, tick: Tick) -> tuple[float, bool]:
        """The speed, and whether the head turns, by the channels that are believed."""
        logged, speed = self._seen.logged, tick.speed
        if blamed & LINKED == SPEED and logged & PENETRATION:
            speed = tick.penetration * tick.rpm
        elif blamed & SPEED and logged & ~blamed & STROKE:
            speed = 0.0  # the stroke settles the difference
        return speed, tick.torque > 0 if blamed & RPM else tick.rpm >= self._rules.min_rpm

    def _is_passed_over(self, tick: Tick, core: Floats) -> bool:
        """Frozen values count as not recorded. So does a lack of any, but one load."""
        state, lacking = self._state, tick.marks[0]
        bearable = lacking in (0, THRUST, TORQUE)
        if bearable and not (state.trends.still_m and state.beliefs.stands("frozen")):
            return False
        if state.push.phase in (STEADY, RAMP_UP) and (part := self._grid.part):
            past_limits = int(core[tick.first : tick.end, -1].sum())
            part.removed[LIMITS] += past_limits
            part.removed[MISSING] += tick.end - tick.first - past_limits
        if not 0 <= tick.time_s - state.clock.sound_s < SHORTEST_GAP_S:
            state.clock.show(UNKNOWN, tick, state.out)
        return True

    def _resume(self, tick: Tick, unseen_s: float) -> float:
        """After a gap, in which the machine may have bored on. This tick stands for no time."""
        state, reckoned_m = self._state, math.nan
        push, gap_s = state.push, unseen_s + tick.time_s - tick.first_s
        # The few rows between two gaps may be those of a device that was starting.
        in_doubt = tick.first_s - unseen_s - state.gap_s[1] < SHORTEST_GAP_S
        moves = push.phase in (STEADY, RAMP_UP) or tick.speed >= self._rules.min_speed_mm_min
        if moves and not (in_doubt and self._seen.logged & CHAINAGE):
            reckoned_m = (tick.stroke_mm - state.odometer.stroke_mm) / 1000
            brief = push.phase is STEADY and 0 < gap_s < _RECKON_BY_SPEED_S
            # A logger may record only the pushes, and a machine that stood starts slowly.
            if math.isnan(reckoned_m) and brief and tick.speed > push.level.speed / 2:
                reckoned_m = push.level.speed * gap_s / 60_000
        self._placer.after_gap(tick, gap_s, reckoned_m)
        state.odometer.restart(tick.stroke_mm)
        push.phase = UNKNOWN
        return 0.0


def _without(blamed: int, tick: Tick, moved_mm_min: float) -> Tick:
    """As the phases see it: with no value for a load at fault, and the odometer's for speed."""
    tick = replace(tick)
    for role, name in ((THRUST, "thrust"), (TORQUE, "torque"), (RPM, "rpm")):
        if blamed & role:
            setattr(tick, name, math.nan)
    if blamed & SPEED:
        tick.speed, tick.middle_speed, tick.idle_rows = moved_mm_min, moved_mm_min, 0
    return tick

"""One tick through the pipeline: measure, check, believe, phase, place, and keep its samples."""

import math

from edge_runtime.boring.checks import Seen
from edge_runtime.boring.gaps import SHORTEST_GAP_S, is_gap
from edge_runtime.boring.grid import LIMITS, MISSING, MOST_ROWS, NO_ADVANCE, NO_LOAD, RAMPING, Ends
from edge_runtime.boring.learned import Loads
from edge_runtime.boring.levels import (
    CHAINAGE,
    LINKED,
    LOADS,
    ROLES,
    RPM,
    SPEED,
    THRUST,
    TORQUE,
    mark_of,
)
from edge_runtime.boring.odometer import NOISE_MM
from edge_runtime.boring.phases import (
    FREE_PUSH,
    IDLE,
    RAMP_UP,
    STALLED,
    START_M,
    STEADY,
    UNKNOWN,
    PhaseTracker,
)
from edge_runtime.boring.placing import Placer
from edge_runtime.boring.records import Phase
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
        self._phases = PhaseTracker(site, state.push, state.learned, state.face)

    def step(self, tick: Tick, core: Floats, values: Floats) -> None:
        """`core` and `values` are the rows of the tick's batch, as a Part holds them."""
        state = self._state
        clock, push = state.clock, state.push
        clock.take(tick, state.out)
        if clock.phase is IDLE and self._only_stands(tick):
            clock.sound_s = tick.time_s
            return
        state.trends.follow(tick, push.phase)
        # Frozen values count as not recorded. So does a lack of any, but one load.
        frozen = state.trends.still_m and state.beliefs.stands("frozen")
        if frozen or tick.marks[0] not in (0, THRUST, TORQUE):
            self._believe(tick)
            self._pass_over(tick, core)
            return

        self._measure(tick)
        self._believe(tick)
        was, was_m, was_thrust = push.phase, push.phase_m, push.level.thrust
        phase = self._phases.step(tick)
        if was is STEADY and phase is not STEADY:
            rose = phase is RAMP_UP and push.now.thrust > was_thrust
            self._take_back(phase, false_start=rose and was_m < START_M)
        gained_m = self._placer.step(tick, was, phase)
        if gained_m and phase is STEADY:
            self._keep(tick, gained_m, core, values)
        elif phase in _REMOVED_BY and (part := self._grid.part):
            part.removed[_REMOVED_BY[phase]] += tick.end - tick.first

        trusted = not (tick.doubted or tick.marks[0] or state.beliefs.blamed & (LOADS | LINKED))
        if trusted and (gained_m or phase is not STEADY):
            self._phases.learn(tick)
        if (phase is not STEADY or state.stall.unmoved_s) and state.stall.step(tick, phase):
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
            and not abs(tick.stroke_mm - state.odometer.stroke_mm) > NOISE_MM
            and not (tick.marks[0] or tick.marks[1] or state.beliefs.by_check)
            and not (tick.rpm or tick.speed or tick.torque)
            and state.push.phase is IDLE
            and tick.dt_s > 0
        )

    def _measure(self, tick: Tick) -> None:
        """Fills in whether the head turns and how far it moved, by the channels believed so far."""
        state = self._state
        clock, odometer, blamed = state.clock, state.odometer, state.beliefs.blamed
        tick.turning = tick.torque > 0 if blamed & RPM else tick.rpm >= self._rules.min_rpm
        if state.trends.through_stop & SPEED and not (tick.turning and tick.thrust > 0):
            # It has only kept its last value, unless the machine is walked.
            walked = tick.stroke_mm > odometer.stroke_mm + NOISE_MM
            tick.speed, tick.middle_speed = tick.speed * walked, tick.middle_speed * walked
        unseen_s, clock.sound_s = tick.first_s - clock.sound_s, tick.time_s
        if not 0 <= unseen_s <= SHORTEST_GAP_S and is_gap(unseen_s, clock.interval_s):
            self._resume(tick, unseen_s)
        moves = tick.turning if blamed & SPEED else tick.speed >= self._rules.min_speed_mm_min
        if moves or state.push.phase in (STEADY, RAMP_UP, STALLED):
            odometer.push(tick, blamed)
        else:
            odometer.rest(tick)

    def _resume(self, tick: Tick, unseen_s: float) -> None:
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
        state.odometer.restart(tick)
        push.phase, tick.dt_s = UNKNOWN, 0.0

    def _believe(self, tick: Tick) -> None:
        """From here on the tick has no value for a load at fault, and the odometer's for speed."""
        state = self._state
        before = state.beliefs.blamed
        for event in state.beliefs.take(self._seen, tick):
            state.tell(event)
        if blamed := state.beliefs.blamed:
            for role, name in ((THRUST, "thrust"), (TORQUE, "torque"), (RPM, "rpm")):
                if blamed & role:
                    setattr(tick, name, math.nan)
            if blamed & SPEED:
                tick.speed = tick.middle_speed = tick.moved_m * 60_000 / (tick.dt_s or 1)
                tick.idle_rows = 0
        if blamed != before:  # the loads so far were of other channels
            state.push.now, state.push.level = Loads.of(tick), Loads.of(tick)
            if self._grid.part:
                self._grid.close(Ends.PART, tick.time_s)

    def _pass_over(self, tick: Tick, core: Floats) -> None:
        state = self._state
        if state.push.phase in (STEADY, RAMP_UP) and (part := self._grid.part):
            past_limits = int(core[tick.first : tick.end, -1].sum())
            part.removed[LIMITS] += past_limits
            part.removed[MISSING] += tick.end - tick.first - past_limits
        if not 0 <= tick.time_s - state.clock.sound_s < SHORTEST_GAP_S:
            state.clock.show(UNKNOWN, tick, state.out)

    def _keep(self, tick: Tick, gained_m: float, core: Floats, values: Floats) -> None:
        """Its samples go into the means, unless what follows takes them back."""
        part, first, end = self._grid.part, tick.first, tick.end
        if part is None or part.rows >= MOST_ROWS:
            part = self._grid.close(Ends.PART, tick.time_s)
        part.core.append(core[first:end])
        part.values.append(values[first:end])
        part.rows += end - first
        part.steady_s += tick.dt_s
        part.steady_m += gained_m
        part.idle_rows = tick.idle_rows + (part.idle_rows if self._state.push.paused_s else 0)
        part.doubted_rows = part.doubted_rows + end - first if tick.doubted else 0

    def _take_back(self, phase: Phase, false_start: bool) -> None:
        """Steady boring has ended, and its last samples were none."""
        if part := self._grid.part:
            part.take_back(part.idle_rows, NO_ADVANCE if phase is STALLED else None)
            part.take_back(part.rows * false_start, RAMPING)

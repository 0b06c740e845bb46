"""What the machine is doing in each tick.

A push runs from rest through a free push and a ramp to steady boring, which alone enters a mean.
The machine pushes while it advances under thrust with its head turning. A pause under the same
loads ends no push at once, since a speed may come in pulses. During a push the phase moves by the
first row of PUSHING that holds, and otherwise `_at_rest` names it.

Thresholds on loads are shares of what this machine has shown, so its size matters little. A channel
at fault is NaN here, and each condition is written so that the other channels then decide.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from edge_runtime.boring.indices import has_discs, idle_torque_knm
from edge_runtime.boring.learned import Learned, Loads
from edge_runtime.boring.odometer import Odometer
from edge_runtime.boring.records import Phase
from edge_runtime.boring.ticks import TICK_S, Tick
from edge_runtime.site.config import Site

PUBLISHED_SPEED_MM_MIN = 10.0

_LEVEL_S = 120.0
_PATIENCE_S, _LONGEST_PULSE_S = 20.0, 120.0  # how long a pause under load may last within a push
_RESUME_S = 30.0  # after a stop this brief, the same loads are steady at once
_SAME = 0.8  # of a load: any less, and it has been taken off
_PLATEAU, _SPIKE = 1.06, 2.5
_LEAST_RAMP_M, _LONGEST_RAMP_M = 0.01, 0.4
_EASED_THRUST, _EASED_SPEED = 0.9, 0.7
_RISEN = 1.3  # in both loads: more than the ground does in its time
_FALSE_START_M = 0.15  # if they rise so within this, the start had only paused
_STALL_THRUST, _STALL_TORQUE = 0.5, 0.15  # of the usual loads
_AIR_IDLES, _AIR_TORQUE, _AIR_THRUST = 1.6, 0.3, 0.6  # times idle, and of the usual loads
_WALK_IDLES = 1.3
_AIR_LEVER = 0.01  # torque over thrust and diameter; in rock it is about 0.025
_WALK_MM_MIN, _WALK_SPEEDS, _WALK_AFTER_M = 90.0, 1.5, 10.0

# Plain names, because looking up an enum's member is slow enough to show in the loop.
IDLE, FREE_SPIN, FREE_PUSH = Phase.IDLE, Phase.FREE_SPIN, Phase.FREE_PUSH
RAMP_UP, STEADY, REGRIP, STALLED = Phase.RAMP_UP, Phase.STEADY, Phase.REGRIP, Phase.STALLED
UNKNOWN = Phase.UNKNOWN


@dataclass(slots=True)
class Push:
    phase: Phase = UNKNOWN
    now: Loads = field(default_factory=Loads)  # smoothed, in this push
    level: Loads = field(default_factory=Loads)  # the last minutes of steady boring
    plateau: Loads = field(default_factory=Loads)  # where the ramp last stood
    spiked: bool = False  # the last tick was passed over, and the next will be believed
    plateau_s: float = 0.0
    phase_m: float = 0.0  # surely gained since this phase began
    false_start_rows: int = 0  # samples of steady boring, while it may still be only a pause
    paused_s: float = 0.0  # since it last advanced
    pulse_s: float = 0.0  # the length of recent pauses after which it went on
    since_steady_s: float = math.inf
    top_rpm: float = 0.0  # since the head last stood still
    in_air: bool = False  # the loads are those of a head that cuts nothing
    hurried_m: float = 0.0  # gained so, and faster than it bores

    def start_from(self, tick: Tick) -> None:
        """The channels that are believed are now others, so the loads so far say nothing."""
        self.now, self.level, self.plateau = Loads.of(tick), Loads.of(tick), Loads.of(tick)


class PhaseTracker:
    def __init__(self, site: Site, push: Push, learned: Learned, odometer: Odometer) -> None:
        self._machine, self._rules = site.machine, site.boring
        self._push, self._learned, self._odometer = push, learned, odometer
        self._published = site.boring.rule != "phases"
        self._short_of_face = True

    def step(self, tick: Tick, dt_s: float, turning: bool, short_of_face: bool) -> Phase:
        push, self._short_of_face = self._push, short_of_face
        was = push.phase
        if self._published:
            pushing = tick.speed >= PUBLISHED_SPEED_MM_MIN and turning and not tick.thrust <= 0
            phase = STEADY if pushing else self._at_rest(tick, turning)
        elif self._goes_on(tick, dt_s) and turning and not tick.thrust <= 0:
            phase = self._in_push(tick, dt_s)
        else:
            push.top_rpm = max(push.top_rpm, push.now.rpm * (was is STEADY), tick.rpm) * turning
            push.in_air, phase = False, self._at_rest(tick, turning)
        push.since_steady_s = 0.0 if phase is STEADY else push.since_steady_s + dt_s
        if phase is STEADY and (was is not STEADY or push.phase_m < _FALSE_START_M):
            push.false_start_rows = tick.end - tick.first + push.false_start_rows * (was is STEADY)
        elif not (phase is RAMP_UP and push.now.speed >= push.level.speed * _EASED_SPEED):
            push.false_start_rows = 0
        if phase is not was:
            push.phase, push.phase_m, push.plateau_s = phase, 0.0, 0.0
            if phase is RAMP_UP:
                push.plateau = Loads.of(push.now)
            elif phase is STEADY:
                push.level = Loads.of(push.now)
        return phase

    def learn(self, tick: Tick, dt_s: float) -> None:
        push, learned = self._push, self._learned
        if push.phase is STEADY:
            if push.phase_m > _FALSE_START_M:
                push.level.follow(tick, dt_s / (dt_s + _LEVEL_S))
            if not push.hurried_m:
                learned.from_boring(tick, self._odometer.moved_m)
        elif push.phase is FREE_SPIN and push.since_steady_s > 2 * TICK_S:
            driven = tick.rpm > 0.95 * push.top_rpm  # a head that coasts to a stop draws no torque
            if driven and tick.thrust < (_AIR_TORQUE * learned.usual.thrust or 4 * tick.torque):
                learned.from_spinning(tick, dt_s)

    def _goes_on(self, tick: Tick, dt_s: float) -> bool:
        """Whether it advances, or has paused in a push for no longer than its speed's pulses."""
        push, least = self._push, self._rules.min_speed_mm_min
        if tick.speed >= least or self._odometer.proved_m * 60_000 > least * dt_s > 0:
            paused_s, push.paused_s = push.paused_s, 0.0
            if paused_s or push.pulse_s:
                recent_s = max(push.pulse_s - dt_s / 10, 0.0)
                push.pulse_s = max(recent_s, paused_s * (paused_s < _LONGEST_PULSE_S))
            return True
        now = push.now
        if tick.thrust < _SAME * now.thrust or tick.torque < now.torque / 2:
            push.paused_s = math.inf
            return False
        push.paused_s += dt_s
        in_push = push.phase is STEADY or push.phase is RAMP_UP
        return in_push and push.paused_s <= max(_PATIENCE_S, 2 * push.pulse_s)

    def _in_push(self, tick: Tick, dt_s: float) -> Phase:
        push = self._push
        was = push.phase
        if was is STEADY or was is RAMP_UP:
            now = push.now
            leapt = tick.thrust > _SPIKE * now.thrust or tick.torque > _SPIKE * now.torque
            push.spiked = leapt and not push.spiked and dt_s <= TICK_S
            if not push.spiked:
                now.follow(tick, dt_s / (dt_s + TICK_S / 2))
            push.phase_m += self._odometer.proved_m
        else:
            push.now = Loads.of(tick)
        push.in_air = self._loads_as_in_air(tick)
        if push.in_air:
            moved_m = self._odometer.moved_m * (1 if self._hurries(tick) else -1)
            push.hurried_m = max(push.hurried_m + moved_m, 0.0)
        else:
            push.hurried_m = 0.0
        for holds, phase in PUSHING.get(was, PUSHING[IDLE]):
            if holds(self, dt_s):
                return phase
        return was

    @property
    def _idle_knm(self) -> float:
        return self._machine.idle_torque_knm or self._learned.idle.torque

    def _hurries(self, tick: Tick) -> bool:
        """Nobody drives through a collapse so fast. Where the loads leave any doubt, it is one."""
        usual = self._learned.usual.speed
        fast = usual > 0 and tick.speed > max(_WALK_MM_MIN, _WALK_SPEEDS * usual)
        return fast and tick.torque < _WALK_IDLES * (self._idle_knm or math.inf)

    def _loads_as_in_air(self, tick: Tick) -> bool:
        rules, usual, torque = self._rules, self._learned.usual, tick.torque
        if rules.min_thrust_kn is not None and tick.thrust < rules.min_thrust_kn:
            return True
        if rules.min_cutting_torque_knm is not None:
            return torque < rules.min_cutting_torque_knm
        # A squeezed shield has little torque too, but at full thrust.
        if torque > _AIR_TORQUE * usual.torque > 0 or tick.thrust > _AIR_THRUST * usual.thrust > 0:
            return False
        if not has_discs(self._machine, max(tick.rpm, usual.rpm)):
            return False  # a head that stays in soil takes nearly as much to spin as to cut
        if torque != torque:
            return usual.thrust > 0
        if idle_knm := self._idle_knm:
            return torque < _AIR_IDLES * idle_knm
        size_m = self._machine.diameter_m or math.sqrt(tick.thrust / 100)
        return torque < _AIR_LEVER * size_m * tick.thrust

    def cuts_no_rock(self, _dt_s: float) -> bool:
        push, rules = self._push, self._rules
        declared = rules.min_thrust_kn is not None or rules.min_cutting_torque_knm is not None
        return push.in_air and (self._short_of_face or declared or push.hurried_m > _WALK_AFTER_M)

    def winds_down(self, _dt_s: float) -> bool:
        """Weak ground lowers the loads too, but not the speed."""
        now, level = self._push.now, self._push.level
        return not (
            now.torque >= _SAME * level.torque
            or now.thrust >= _EASED_THRUST * level.thrust
            or now.speed >= _EASED_SPEED * level.speed
        )

    def rises_again(self, _dt_s: float) -> bool:
        now, level = self._push.now, self._push.level
        risen = now.torque > _RISEN * level.torque or now.thrust > _RISEN * level.thrust
        return risen and not (
            now.torque < _RISEN * level.torque or now.thrust < _RISEN * level.thrust
        )

    def has_settled(self, dt_s: float) -> bool:
        push = self._push
        now, plateau = push.now, push.plateau
        push.plateau_s += dt_s
        if now.thrust * _PLATEAU < plateau.thrust and now.speed * _PLATEAU**2 < plateau.speed:
            push.plateau, push.plateau_s = Loads(now.thrust, now.torque, speed=now.speed), 0.0
        elif (
            now.thrust > _PLATEAU * plateau.thrust
            or now.torque > _PLATEAU * plateau.torque
            or now.speed > _PLATEAU**2 * plateau.speed
        ):
            # Marks only rise, so that noisy ground cannot hold off the steady phase.
            plateau.thrust = max(plateau.thrust, now.thrust)
            plateau.torque = max(plateau.torque, now.torque)
            plateau.speed = max(plateau.speed, now.speed)
            push.plateau_s = 0.0
        level = push.plateau_s >= self._rules.steady_after_s and push.phase_m >= _LEAST_RAMP_M
        return level or push.phase_m >= _LONGEST_RAMP_M

    def resumes(self, _dt_s: float) -> bool:
        now, level = self._push.now, self._push.level
        return (
            self._push.since_steady_s <= _RESUME_S
            and _SAME * level.thrust < now.thrust < level.thrust / _SAME
            and _SAME * level.torque < now.torque < level.torque / _SAME
        )

    def starts(self, _dt_s: float) -> bool:
        return True

    def _at_rest(self, tick: Tick, turning: bool) -> Phase:
        if self._odometer.back_m or tick.middle_speed < -PUBLISHED_SPEED_MM_MIN:
            return REGRIP
        if tick.middle_speed >= PUBLISHED_SPEED_MM_MIN:
            return FREE_PUSH
        if tick.torque > 0 and self._is_loaded(tick, turning):
            return STALLED
        return FREE_SPIN if turning else IDLE

    def _is_loaded(self, tick: Tick, turning: bool) -> bool:
        usual, thrust, torque = self._learned.usual, tick.thrust, tick.torque
        if turning and not has_discs(self._machine, max(tick.rpm, usual.rpm)):
            # A head in soil spins under thrust before each push.
            return thrust > _STALL_THRUST * usual.thrust > 0 and torque > _SAME * usual.torque
        if not usual.thrust:
            return thrust > 2 * torque > 6 * (idle_torque_knm(self._machine) or thrust / 50)
        share = _STALL_TORQUE if turning else _STALL_THRUST  # a jam may stall the head too
        return thrust > _STALL_THRUST * usual.thrust and torque > share * usual.torque


_Row = tuple[Callable[[PhaseTracker, float], bool], Phase]
_AIR: _Row = (PhaseTracker.cuts_no_rock, FREE_PUSH)
PUSHING: dict[Phase, tuple[_Row, ...]] = {
    STEADY: (_AIR, (PhaseTracker.winds_down, RAMP_UP), (PhaseTracker.rises_again, RAMP_UP)),
    RAMP_UP: (_AIR, (PhaseTracker.has_settled, STEADY)),
    IDLE: (_AIR, (PhaseTracker.resumes, STEADY), (PhaseTracker.starts, RAMP_UP)),  # or any other
}

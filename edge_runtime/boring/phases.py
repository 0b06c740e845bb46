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

from edge_runtime.boring.gaps import LAG_S
from edge_runtime.boring.indices import has_discs, idle_torque_knm
from edge_runtime.boring.learned import Learned, Loads
from edge_runtime.boring.position import Face
from edge_runtime.boring.records import Phase
from edge_runtime.boring.ticks import TICK_S, Tick
from edge_runtime.site.config import Site

PUBLISHED_SPEED_MM_MIN = 10.0
LEAST_ADVANCE_M = 0.01  # any less, and a start has not got going
START_M = 0.15  # if the loads rise again within this, the start had only paused

_LEVEL = 1.06  # a load is level until it has changed by this factor; a speed, by its square
_SAME = 1.3  # and within this one, it is only the ground that changes
_LONGEST_RAMP_M = 0.4
_LIGHT_THRUST, _LIGHT_TORQUE = 0.55, 0.3  # of the usual loads
_AIR_IDLES = 1.6  # times the idle torque
_AIR_LEVER = 0.01  # torque over thrust and diameter; in rock it is about 0.025
_WALK_MM_MIN, _WALK_AFTER_M = 90.0, 10.0

# Plain names, because looking up an enum's member is slow enough to show in the loop.
IDLE, FREE_SPIN, FREE_PUSH = Phase.IDLE, Phase.FREE_SPIN, Phase.FREE_PUSH
RAMP_UP, STEADY, REGRIP, STALLED = Phase.RAMP_UP, Phase.STEADY, Phase.REGRIP, Phase.STALLED
UNKNOWN = Phase.UNKNOWN


@dataclass(slots=True)
class Push:
    phase: Phase = UNKNOWN
    phase_m: float = 0.0  # surely gained since it began
    now: Loads = field(default_factory=Loads)  # smoothed, in this push
    level: Loads = field(default_factory=Loads)  # where the ramp stands, or the last steady minutes
    level_s: float = 0.0  # for how long the ramp has stood there
    paused_s: float = 0.0  # since it last advanced
    pulse_s: float = 0.0  # the length of recent pauses after which it went on
    in_air: bool = False  # the loads are those of a head that cuts nothing
    hurried_m: float = 0.0  # gained so, and faster than it bores


class PhaseTracker:
    def __init__(self, site: Site, push: Push, learned: Learned, face: Face) -> None:
        self._machine, self._rules = site.machine, site.boring
        self._push, self._learned, self._face = push, learned, face

    def step(self, tick: Tick) -> Phase:
        push, driven = self._push, tick.turning and not tick.thrust <= 0
        if self._rules.rule != "phases":
            boring = driven and tick.speed >= PUBLISHED_SPEED_MM_MIN
            phase = STEADY if boring else self._at_rest(tick)
        elif self._goes_on(tick) and driven:
            phase = self._in_push(tick)
        else:
            push.in_air, phase = False, self._at_rest(tick)
        if phase is not push.phase:
            push.phase, push.phase_m = phase, 0.0
            push.level, push.level_s = Loads.of(push.now), 0.0
        return phase

    def learn(self, tick: Tick) -> None:
        push, learned = self._push, self._learned
        if push.phase is STEADY:
            if push.phase_m > START_M:
                push.level.follow(tick, tick.dt_s / (tick.dt_s + 2 * LAG_S))
            if not push.hurried_m:
                learned.from_boring(tick)
        elif push.phase is FREE_SPIN:
            unloaded_kn = _LIGHT_THRUST / 2 * learned.usual.thrust or 4 * tick.torque
            if tick.thrust < unloaded_kn:
                learned.from_spinning(tick)

    def _goes_on(self, tick: Tick) -> bool:
        """Whether it advances, or has paused in a push for no longer than its speed's pulses."""
        push, least = self._push, self._rules.min_speed_mm_min
        if tick.speed >= least or tick.proved_m * 60_000 > least * tick.dt_s > 0:
            paused_s, push.paused_s = push.paused_s, 0.0
            if paused_s or push.pulse_s:
                recent_s = max(push.pulse_s - tick.dt_s / 10, 0.0)
                push.pulse_s = max(recent_s, paused_s * (paused_s < 2 * LAG_S))
            return True
        if tick.thrust * _SAME < push.now.thrust or tick.torque * 2 < push.now.torque:
            push.paused_s = math.inf
            return False
        push.paused_s += tick.dt_s
        in_push = push.phase is STEADY or push.phase is RAMP_UP
        return in_push and push.paused_s <= 2 * max(TICK_S, push.pulse_s)

    def _in_push(self, tick: Tick) -> Phase:
        push = self._push
        if push.phase is STEADY or push.phase is RAMP_UP:
            push.now.follow(tick, tick.dt_s / (tick.dt_s + TICK_S / 2))
            push.phase_m += tick.proved_m
        else:
            push.now = Loads.of(tick)
        push.in_air = self._loads_as_in_air(tick)
        if push.in_air:
            moved_m = tick.moved_m if self._hurries(tick) else -tick.moved_m
            push.hurried_m = max(push.hurried_m + moved_m, 0.0)
        else:
            push.hurried_m = 0.0
        if push.phase is RAMP_UP:
            self._follow_ramp(tick)
        for holds, phase in PUSHING.get(push.phase, STARTING):
            if holds(self):
                return phase
        return STEADY if push.phase is STEADY else RAMP_UP

    def _follow_ramp(self, tick: Tick) -> None:
        push = self._push
        now, level = push.now, push.level
        push.level_s += tick.dt_s
        if now.thrust * _LEVEL < level.thrust and now.speed * _LEVEL**2 < level.speed:
            push.level, push.level_s = Loads.of(now), 0.0
        elif (
            now.thrust > _LEVEL * level.thrust
            or now.torque > _LEVEL * level.torque
            or now.speed > _LEVEL**2 * level.speed
        ):
            # Each only rises, so that noisy ground cannot hold off the steady phase.
            level.thrust = max(level.thrust, now.thrust)
            level.torque = max(level.torque, now.torque)
            level.speed = max(level.speed, now.speed)
            push.level_s = 0.0

    @property
    def _idle_knm(self) -> float:
        return self._machine.idle_torque_knm or self._learned.idle_knm

    def _hurries(self, tick: Tick) -> bool:
        """Nobody drives through a collapse so fast. Where the loads leave any doubt, it is one."""
        usual = self._learned.usual.speed
        fast = usual > 0 and tick.speed > max(_WALK_MM_MIN, _SAME * usual)
        return fast and tick.torque < _SAME * (self._idle_knm or math.inf)

    def _loads_as_in_air(self, tick: Tick) -> bool:
        rules, usual = self._rules, self._learned.usual
        thrust, torque = tick.thrust, tick.torque
        if rules.min_thrust_kn is not None and thrust < rules.min_thrust_kn:
            return True
        if rules.min_cutting_torque_knm is not None:
            return torque < rules.min_cutting_torque_knm
        # A squeezed shield has little torque too, but at full thrust.
        if torque > _LIGHT_TORQUE * usual.torque > 0 or thrust > _LIGHT_THRUST * usual.thrust > 0:
            return False
        if not has_discs(self._machine, max(tick.rpm, usual.rpm)):
            return False  # a head that stays in soil takes nearly as much to spin as to cut
        if torque != torque:
            return usual.thrust > 0
        if idle_knm := self._idle_knm:
            return torque < _AIR_IDLES * idle_knm
        size_m = self._machine.diameter_m or math.sqrt(thrust / 100)
        return torque < _AIR_LEVER * size_m * thrust

    def cuts_no_rock(self) -> bool:
        push, rules = self._push, self._rules
        return push.in_air and (
            not self._face.past_face
            or push.hurried_m > _WALK_AFTER_M
            or rules.min_thrust_kn is not None
            or rules.min_cutting_torque_knm is not None
        )

    def winds_down(self) -> bool:
        """Weak ground lowers the loads too, but not the speed."""
        now, level = self._push.now, self._push.level
        return not (
            now.torque * _SAME >= level.torque
            or now.thrust * _LEVEL**2 >= level.thrust
            or now.speed * _SAME >= level.speed
        )

    def rises_again(self) -> bool:
        now, level = self._push.now, self._push.level
        risen = now.torque > _SAME * level.torque or now.thrust > _SAME * level.thrust
        return risen and not (
            now.torque < _SAME * level.torque or now.thrust < _SAME * level.thrust
        )

    def has_settled(self) -> bool:
        push = self._push
        level = push.level_s >= self._rules.steady_after_s and push.phase_m >= LEAST_ADVANCE_M
        return level or push.phase_m >= _LONGEST_RAMP_M

    def _at_rest(self, tick: Tick) -> Phase:
        if tick.back_m or tick.middle_speed < -PUBLISHED_SPEED_MM_MIN:
            return REGRIP
        if tick.middle_speed >= PUBLISHED_SPEED_MM_MIN:
            return FREE_PUSH
        if tick.torque > 0 and self._is_loaded(tick):
            return STALLED
        return FREE_SPIN if tick.turning else IDLE

    def _is_loaded(self, tick: Tick) -> bool:
        usual, thrust, torque = self._learned.usual, tick.thrust, tick.torque
        pressed = thrust > _LIGHT_THRUST * usual.thrust > 0
        if tick.turning and not has_discs(self._machine, max(tick.rpm, usual.rpm)):
            return pressed and torque * _SAME > usual.torque  # in soil it spins under thrust too
        if not usual.thrust:
            return thrust > 2 * torque > 6 * (idle_torque_knm(self._machine) or thrust / 50)
        share = _LIGHT_TORQUE / 2 if tick.turning else _LIGHT_THRUST  # a jam may stall the head
        return pressed and torque > share * usual.torque


_Row = tuple[Callable[[PhaseTracker], bool], Phase]
STARTING: tuple[_Row, ...] = ((PhaseTracker.cuts_no_rock, FREE_PUSH),)
PUSHING: dict[Phase, tuple[_Row, ...]] = {
    RAMP_UP: (*STARTING, (PhaseTracker.has_settled, STEADY)),
    STEADY: (*STARTING, (PhaseTracker.winds_down, RAMP_UP), (PhaseTracker.rises_again, RAMP_UP)),
}

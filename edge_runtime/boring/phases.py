"""What the machine is doing at each sample, and whether that sample belongs in a mean.

A push runs from rest through a free push and a ramp to steady boring, which alone enters a mean.
Each sample is first asked whether the machine advances under load with its head turning.

    it does, and          the torque is that of a head in air,
                          short of the face                       free push
                          the loads are still changing            ramp-up
                          they have held level                    steady
    it does not           the first row of AT_REST_RULES that holds

A brief dropout ends no phase. Most thresholds are shares of what this machine has shown so far, and
every duration is in sample time, so neither the machine's size nor the sample rate matters much.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from edge_runtime.boring.records import REMOVAL_RULES, Phase
from edge_runtime.site.boring import Boring
from edge_runtime.site.sections import Machine

# A verdict is KEEP, AT_REST, or the place in REMOVAL_RULES of the rule that removes the sample.
KEEP, AT_REST = -1, -2
MISSING, LIMITS, NO_LOAD, NO_ADVANCE, RAMPING, THREE_SIGMA = range(len(REMOVAL_RULES))

PUBLISHED_SPEED_MM_MIN = 10.0
GLANCE_S = 3.0  # what changes slowly is looked at this often, not at every sample
_SMOOTHING_S = 10.0  # about a turn of a hard-rock cutterhead
_LEVEL_S = 120.0
_USUAL_OVER_M = 20.0
_DROPOUT_S = 5.0  # a reading this brief does not end steady boring
_PAUSE_S = 30.0  # after a pause this brief, the same loads are steady at once
_UNWIND_S = 15.0  # torque takes this long to fall once thrust is off
_RETRACTION_MM = 20.0
_PLATEAU = 1.06
_LEAST_RAMP_M, _LONGEST_RAMP_M = 0.01, 0.4
_NEAR_ZERO = 0.05
_SPIKE, _SPIKE_SAMPLES = 2.0, 3  # a leap by this factor is believed once it has outlasted these
_SAME_LOAD = 0.15
_HELD_THRUST = 0.8  # of the level, in slow boring whose speed reads 0 for a moment
_EASED_TORQUE, _EASED_THRUST, _EASED_SPEED = 0.8, 0.9, 0.7  # of the level: the driver winds down
_RISEN = 1.4  # of the level, in both loads: more than the ground does in its time
_STALL_THRUST, _STALL_TORQUE = 0.5, 0.15  # of the usual loads
_SPIN_THRUST, _DRIVEN_RPM = 0.3, 0.95
_AIR_IDLES, _AIR_TORQUE = 1.6, 0.3  # a head in air draws under both: times idle, and of the usual
_POOR_BITE, _LIGHT_THRUST, _LOW_IDLES, _LOW_TORQUE = 0.25, 0.6, 3.0, 0.15  # or meets all of these
_SOIL_RPM, _SOIL_BITE = 3.0, 0.35
_DEEPEST_MM = 8.0
_WILD = 10.0
_LEAST_LOAD = 1e-3  # smoothing can round a tiny reading to 0
_TORQUE_PER_THRUST = 0.0137  # of disc cutters, for each m of diameter and root mm of penetration
_THRUST_KN_PER_M2 = 300.0  # times the squared diameter: a guess at a size that is not given

# Plain names, because looking up an enum's member is slow enough to show in the loop.
IDLE, FREE_SPIN, FREE_PUSH = Phase.IDLE, Phase.FREE_SPIN, Phase.FREE_PUSH
RAMP_UP, STEADY, REGRIP, STALLED = Phase.RAMP_UP, Phase.STEADY, Phase.REGRIP, Phase.STALLED


def _tamed(reading: float, learned: float) -> float:
    """One wild reading must not spoil for hours what the phases are judged against."""
    most = _WILD * learned
    return most if reading > most > 0 else reading


@dataclass(slots=True)
class Loads:
    thrust: float = 0.0
    torque: float = 0.0
    speed: float = 0.0

    def follow(self, share: float, thrust: float, torque: float, speed: float) -> None:
        self.thrust += share * (thrust - self.thrust)
        self.torque += share * (torque - self.torque)
        self.speed += share * (speed - self.speed)


class _AtRest(NamedTuple):
    retracting: bool
    fast: bool
    turning: bool
    loaded: bool


AT_REST_RULES: tuple[tuple[Callable[[_AtRest], bool], Phase, int], ...] = (
    (lambda machine: machine.retracting, REGRIP, AT_REST),
    (lambda machine: machine.fast, FREE_PUSH, NO_LOAD),
    (lambda machine: not machine.turning, IDLE, AT_REST),
    (lambda machine: machine.loaded, STALLED, NO_ADVANCE),
    (lambda machine: True, FREE_SPIN, AT_REST),
)


@cache
def _at_rest(*machine: bool) -> tuple[Phase, int]:
    return next(rule[1:] for rule in AT_REST_RULES if rule[0](_AtRest(*machine)))


@dataclass(slots=True)
class PhaseTracker:
    machine: Machine
    rules: Boring
    phase: Phase = Phase.UNKNOWN
    now: Loads = field(default_factory=Loads)  # smoothed, in this push
    plateau: Loads = field(default_factory=Loads)  # where the ramp last stood
    level: Loads = field(default_factory=Loads)  # the last minutes of steady boring
    usual: Loads = field(default_factory=Loads)  # the last tens of metres; 0 until seen
    usual_over_m: float = 0.0
    unlearned_s: float = 0.0  # steady boring that `level` and `usual` have yet to take in
    unlearned_m: float = 0.0
    idle_torque_knm: float = 0.0  # learned from free spin; 0 until seen
    spun_s: float = 0.0
    top_rpm: float = 0.0  # since the head last stood still
    plateau_s: float = 0.0
    ramp_m: float = 0.0
    odd_s: float = 0.0
    since_steady_s: float = math.inf
    since_cutting_s: float = math.inf
    since_retracting_s: float = math.inf
    stroke_mark_mm: float = math.nan
    before: list[tuple[float, float, float]] = field(default_factory=list)  # a start's last samples
    past_face: bool = False  # whatever the loads, the ground ahead of the head was never bored
    in_air: bool = False  # the loads alone would make it a free push

    @property
    def is_settled(self) -> bool:
        """Whether more samples like the last would leave the phase as it is."""
        if self.phase is not STEADY:
            return self.phase is IDLE
        holds = self.now.torque > _EASED_TORQUE * self.level.torque and self.level.speed > 0
        return holds and not (self.odd_s or self.past_face) and self.rules.rule == "phases"

    def interrupt(self) -> None:
        """Samples were lost: what the machine did meanwhile is not known."""
        self.phase = Phase.UNKNOWN
        self.stroke_mark_mm = math.nan

    def step(
        self,
        dt_s: float,
        moved_m: float,
        thrust: float,
        torque: float,
        rpm: float,
        speed: float,
        stroke_mm: float,
    ) -> int:
        """Take one sample, set `phase`, and give the verdict on the sample."""
        rules = self.rules
        turning = rpm >= rules.min_rpm
        advancing = speed >= rules.min_speed_mm_min
        if rules.rule != "phases":
            return self._published(dt_s, moved_m, thrust, torque, rpm, speed, stroke_mm)

        if self.phase is STEADY:
            level = self.level
            loaded = (
                turning
                and thrust > _NEAR_ZERO * level.thrust
                and torque > _NEAR_ZERO * level.torque
            )
            if loaded and advancing:
                self.odd_s = 0.0
                return self._go_on_steady(dt_s, moved_m, thrust, torque, rpm, speed)
            self.odd_s += dt_s
            if self.odd_s <= _DROPOUT_S:
                if thrust < 0 or speed < -level.speed:
                    return LIMITS
                if advancing:
                    return NO_LOAD
                # Slow boring reads 0 now and then, and leaving that out would raise its mean.
                slow = (
                    level.speed < 2 * PUBLISHED_SPEED_MM_MIN
                    and thrust > _HELD_THRUST * level.thrust
                )
                return KEEP if slow and loaded else NO_ADVANCE if loaded else AT_REST

        self.since_steady_s += dt_s
        if advancing and turning and thrust > 0:
            self.odd_s = 0.0
            return self._start_up(dt_s, moved_m, thrust, torque, rpm, speed)
        if self.phase is RAMP_UP:
            self.odd_s += dt_s
            if self.odd_s <= _DROPOUT_S:
                self.ramp_m += moved_m
                return RAMPING
        return self._rest(dt_s, thrust, torque, rpm, speed, stroke_mm)

    def _go_on_steady(
        self, dt_s: float, moved_m: float, thrust: float, torque: float, rpm: float, speed: float
    ) -> int:
        now, level = self.now, self.level
        now.follow(dt_s / (dt_s + _SMOOTHING_S), thrust, torque, speed)
        if now.torque < _EASED_TORQUE * level.torque:
            if self._turns_in_air(rpm):
                self.phase = FREE_PUSH
                return NO_LOAD
            # The driver is winding down. Weak ground lowers the loads too, but not the speed.
            if now.speed < _EASED_SPEED * level.speed and now.thrust < _EASED_THRUST * level.thrust:
                self._begin_ramp()
                return RAMPING
        elif now.torque > _RISEN * level.torque and now.thrust > _RISEN * level.thrust:
            self._begin_ramp()  # what passed for steady was a pause in the start
            return RAMPING
        self.unlearned_s += dt_s
        self.unlearned_m += moved_m
        if self.unlearned_s >= GLANCE_S:
            level.follow(self.unlearned_s / (self.unlearned_s + _LEVEL_S), thrust, torque, speed)
            if self.past_face:
                self.past_face = self._turns_in_air(rpm) or self.in_air
            else:
                self._learn_usual(self.unlearned_m, thrust, torque, speed)
            self.unlearned_s = self.unlearned_m = 0.0
        return KEEP

    def _start_up(
        self, dt_s: float, moved_m: float, thrust: float, torque: float, rpm: float, speed: float
    ) -> int:
        now, level, plateau = self.now, self.level, self.plateau
        self.stroke_mark_mm, self.top_rpm = math.nan, rpm
        under_way = self.phase is RAMP_UP or self.phase is FREE_PUSH
        self.before = [*self.before[-_SPIKE_SAMPLES:] * under_way, (thrust, torque, speed)]
        if under_way and dt_s < _SMOOTHING_S / 2:  # spikes must not pass for rock or a plateau
            if len(self.before) == 2 and now.torque > _SPIKE * torque:
                now.torque = torque  # the push began on one
            if thrust > _SPIKE * now.thrust:
                thrust = self._despiked(0, now.thrust)
            if torque > _SPIKE * now.torque:
                torque = self._despiked(1, now.torque)
            if speed > _SPIKE * now.speed:
                speed = self._despiked(2, now.speed)
        now.follow(dt_s / (dt_s + _SMOOTHING_S) if under_way else 1.0, thrust, torque, speed)
        if self._turns_in_air(rpm):
            self.phase = FREE_PUSH
            return NO_LOAD
        self.since_cutting_s = 0.0
        if self.phase is not RAMP_UP:
            if (
                self.since_steady_s <= _PAUSE_S
                and abs(thrust - level.thrust) < _SAME_LOAD * level.thrust
                and abs(torque - level.torque) < _SAME_LOAD * level.torque
            ):
                return self._begin_steady()
            self._begin_ramp()
            return RAMPING

        self.ramp_m += moved_m
        self.plateau_s += dt_s
        rising = (
            now.thrust > _PLATEAU * plateau.thrust
            or now.torque > _PLATEAU * plateau.torque
            or now.speed > _PLATEAU**2 * plateau.speed
        )
        if now.thrust * _PLATEAU < plateau.thrust and now.speed * _PLATEAU**2 < plateau.speed:
            plateau.follow(1.0, now.thrust, now.torque, now.speed)
            self.plateau_s = 0.0
        elif rising:
            # Marks only rise, so that noisy ground cannot hold off the steady phase.
            plateau.thrust = max(plateau.thrust, now.thrust)
            plateau.torque = max(plateau.torque, now.torque)
            plateau.speed = max(plateau.speed, now.speed)
            self.plateau_s = 0.0
        settled = self.plateau_s >= self.rules.steady_after_s and self.ramp_m >= _LEAST_RAMP_M
        if settled or self.ramp_m >= _LONGEST_RAMP_M:
            level.follow(1.0, now.thrust, now.torque, now.speed)
            return self._begin_steady()
        return RAMPING

    def _despiked(self, load: int, smooth: float) -> float:
        return max(min(sample[load] for sample in self.before), smooth)

    def _begin_ramp(self) -> None:
        self.phase = RAMP_UP
        self.plateau.follow(1.0, self.now.thrust, self.now.torque, self.now.speed)
        self.plateau_s = self.ramp_m = 0.0

    def _begin_steady(self) -> int:
        self.phase = STEADY
        self.since_steady_s = self.since_cutting_s = 0.0
        return KEEP

    def _learn_usual(self, moved_m: float, thrust: float, torque: float, speed: float) -> None:
        if moved_m > 0:
            if self.usual_over_m < _USUAL_OVER_M:
                self.usual_over_m += moved_m
            usual = self.usual
            usual.follow(
                moved_m / self.usual_over_m,
                _tamed(thrust, usual.thrust),
                _tamed(torque, usual.torque),
                _tamed(speed, usual.speed),
            )

    def _turns_in_air(self, rpm: float) -> bool:
        """Whether the push only drags the machine along, with no rock under the cutters."""
        now, rules = self.now, self.rules
        if rules.min_thrust_kn is not None and now.thrust < rules.min_thrust_kn:
            return True
        if rules.min_cutting_torque_knm is not None:
            return now.torque < rules.min_cutting_torque_knm
        self.in_air = self._loads_as_in_air(rpm)
        return self.in_air and not self.past_face

    def _loads_as_in_air(self, rpm: float) -> bool:
        now, usual = self.now, self.usual
        idle_knm = self.machine.idle_torque_knm or self.idle_torque_knm
        torque = now.torque
        near_idle = torque < _AIR_IDLES * idle_knm and torque < (
            _AIR_TORQUE * usual.torque or math.inf
        )
        low = not idle_knm or torque < _LOW_IDLES * idle_knm or torque < _LOW_TORQUE * usual.torque
        # A squeezed shield bites poorly too, but at full thrust.
        light = low and now.thrust < (_LIGHT_THRUST * usual.thrust or math.inf)
        if near_idle:
            # A slow head that stays in soil needs nearly as much torque to spin as to cut.
            return not (rpm < _SOIL_RPM and self._bite(rpm) > _SOIL_BITE)
        return light and self._bite(rpm) < _POOR_BITE

    def _bite(self, rpm: float) -> float:
        """Torque against what disc cutters would need under this thrust: about 0.5 in rock."""
        now = self.now
        thrust = max(now.thrust, _LEAST_LOAD)
        diameter_m = self.machine.diameter_m or math.sqrt(thrust / _THRUST_KN_PER_M2)
        penetration_mm = min(max(now.speed, 0.01) / rpm, _DEEPEST_MM)
        return now.torque / (thrust * _TORQUE_PER_THRUST * diameter_m * math.sqrt(penetration_mm))

    def _rest(
        self, dt_s: float, thrust: float, torque: float, rpm: float, speed: float, stroke: float
    ) -> int:
        self.in_air = False
        self.since_cutting_s += dt_s
        self.since_retracting_s += dt_s
        turning = rpm >= self.rules.min_rpm
        self.top_rpm = max(self.top_rpm, rpm) if turning else 0.0
        if stroke < self.stroke_mark_mm - _RETRACTION_MM or speed < -PUBLISHED_SPEED_MM_MIN:
            self.since_retracting_s = 0.0
            self.stroke_mark_mm = stroke
        elif not stroke <= self.stroke_mark_mm:
            self.stroke_mark_mm = stroke
        usual = self.usual
        self.phase, verdict = _at_rest(
            self.since_retracting_s <= _SMOOTHING_S,
            speed >= PUBLISHED_SPEED_MM_MIN,
            turning,
            thrust > _STALL_THRUST * usual.thrust > 0 and torque > _STALL_TORQUE * usual.torque,
        )
        if self.phase is not FREE_SPIN:
            return verdict
        driven = rpm > _DRIVEN_RPM * self.top_rpm  # a head that coasts to a stop draws no torque
        unloaded = thrust < (_SPIN_THRUST * usual.thrust or 4 * torque)
        if driven and unloaded and self.since_cutting_s > _UNWIND_S and dt_s > 0:
            self.spun_s = min(self.spun_s + dt_s, 2 * _LEVEL_S)
            change_knm = _tamed(torque, self.idle_torque_knm) - self.idle_torque_knm
            self.idle_torque_knm += min(dt_s / self.spun_s, 1.0) * change_knm
        return AT_REST

    def _published(
        self,
        dt_s: float,
        moved_m: float,
        thrust: float,
        torque: float,
        rpm: float,
        speed: float,
        stroke_mm: float,
    ) -> int:
        """The papers' rule: whatever advances at 10 mm/min or more under some load is boring."""
        if speed < PUBLISHED_SPEED_MM_MIN:
            return self._rest(dt_s, thrust, torque, rpm, speed, stroke_mm)
        usual = self.usual
        if (
            rpm < self.rules.min_rpm
            or thrust <= 0.01 * usual.thrust
            or torque <= 0.01 * usual.torque
        ):
            self.phase = FREE_PUSH
            return LIMITS if thrust < 0 else NO_LOAD
        self._learn_usual(moved_m, thrust, torque, speed)
        return self._begin_steady()

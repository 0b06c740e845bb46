"""A gripper TBM in the hands of its drivers: what it truly does, before any sensor reads it.

The unit is a push: spin up, free push to the face, ramp up, bore, ramp down, pull back, wait.
A stroke is one push, or several where the driver stops or a start fails; then comes the regrip.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edge_runtime.common.arrays import Floats
from trainer.simulator.cutting import CUTTER_RADIUS_MM, NEW_TIP_WIDTH_MM, cutter_forces_kn
from trainer.simulator.geology import Geology, wander
from trainer.simulator.scenarios import Scenario

DIAMETER_M = 7.93
CUTTERS = 56
CUTTER_DIAMETER_MM = 2 * CUTTER_RADIUS_MM
IDLE_TORQUE_KNM = 200.0
DAY_S = 86_400

_STROKE_M = 1.8
_RETRACTED_M = 0.02
_FRICTION_KN, _SQUEEZING_KN = 4800.0, 10_500.0
_LEVER_M = 0.3 * DIAMETER_M
_EASING_PER_JOINT = 0.035
_WORN_TIP_MM = 4.0  # the mean over the head, when the worst cutters must be changed
_WEAR_PER_MPA_M = 1 / 7000
_SHIFT_S, _MAINTENANCE_S = 8 * 3600, 4 * 3600
_GRID_M = 0.005
_TRIAL_MM_REV = 6.0


class Driver(NamedTuple):
    rpm: float
    speed_mm_min: float  # asked for where the limits allow it
    thrust_limit_kn: float
    torque_limit_knm: float
    ramp_s: float


_DRIVERS = (
    Driver(7.0, 72.0, 18_500.0, 3200.0, 130.0),
    Driver(6.3, 55.0, 16_500.0, 2700.0, 200.0),
    Driver(6.7, 85.0, 19_500.0, 3500.0, 90.0),
    Driver(5.8, 62.0, 17_500.0, 3000.0, 160.0),
)


class Motion(NamedTuple):
    """Knots to interpolate between, or the result of doing so."""

    time_s: Floats
    thrust_kn: Floats
    torque_knm: Floats
    rpm: Floats
    speed_mm_min: Floats
    head_m: Floats  # where the cutterhead is, from the start of the drive
    stroke_m: Floats
    friction_kn: Floats
    cutting: Floats  # 0 in air, 1 in rock
    powered: Floats  # pumps and belts

    def at(self, time_s: Floats) -> "Motion":
        return Motion(*(np.interp(time_s, self.time_s, knots) for knots in self))


class SimulatedMachine:
    def __init__(
        self, rng: np.random.Generator, ground: Geology, scenario: Scenario, start_s: float
    ) -> None:
        self._rng, self._ground, self._scenario = rng, ground, scenario
        self._time_s = start_s
        self._face_m = self._head_m = 0.0
        self._stroke_m = _RETRACTED_M
        self._wear = rng.uniform(0, 0.6)  # 1 calls for a cutter change

    def pushes(self, length_m: float) -> Iterator[Motion]:
        rng = self._rng
        while self._face_m < length_m:
            end_m = min(length_m, self._face_m + _STROKE_M - abs(rng.normal(0, 0.04)))
            if end_m - self._face_m > 0.5:
                if rng.random() < 0.03 and self._face_m > 0:
                    yield self._push(self._face_m + 0.004, regrips=False, top_speed_mm_min=5.0)
                if rng.random() < 0.15:
                    stop_m = rng.uniform(self._face_m + 0.2, end_m - 0.2)
                    yield self._push(stop_m, regrips=False)
            yield self._push(end_m, regrips=True)
            self._maintain()

    def _maintain(self) -> None:
        """Each day begins with a maintenance shift, during which the logger is off."""
        if self._time_s % DAY_S < _MAINTENANCE_S:
            self._time_s += _MAINTENANCE_S - self._time_s % DAY_S + self._rng.uniform(0, 1800)
            if self._wear > 0.7:
                self._wear *= self._rng.uniform(0.1, 0.5)

    def _push(self, end_m: float, regrips: bool, top_speed_mm_min: float = np.inf) -> Motion:
        rng = self._rng
        boring = self._bore(end_m, min(top_speed_mm_min, self._scenario.top_speed_mm_min))
        rpm, friction, idle = boring.rpm[0], boring.friction_kn[0], IDLE_TORQUE_KNM
        head_m, face_m = self._head_m, self._face_m
        free_speed = rng.uniform(45, 85)
        moving_s = rng.uniform(75, 110)
        touch_s = moving_s + (face_m - head_m) * 60_000 / free_speed + 0.01
        stop_s = touch_s + 1 + boring.time_s[-1]
        back_m = end_m - rng.uniform(0.02, 0.06)
        still_s = stop_s + rng.uniform(80, 120)
        regripped_s = still_s + 20 + (rng.uniform(80, 130) if regrips else 1)
        wait_s = 40 + min(rng.lognormal(np.log(330), 0.9), 7200)

        # time, thrust, torque, rpm, speed, head, powered
        before = np.array([
            (0, 0, 0, 0, 0, head_m, 1),
            (10, 0, 0, 0, 0, head_m, 1),
            (13, 0, 1.3 * idle, 0.3, 0, head_m, 1),
            (moving_s - 15, 0, idle, rpm, 0, head_m, 1),
            (moving_s - 2, friction, idle, rpm, 0, head_m, 1),
            (moving_s, friction, idle, rpm, free_speed, head_m, 1),
            (touch_s, friction, idle, rpm, free_speed, face_m, 1),
        ])  # fmt: skip
        after = np.array([
            (stop_s + 1, 0, 0.6 * boring.torque_knm[-1], rpm, 0, end_m, 1),
            (stop_s + 9, 0, idle, rpm, 0, end_m, 1),
            (stop_s + 25, 0, idle, rpm, 0, back_m, 1),
            (still_s, 0, 0, 0, 0, back_m, 1),
            (still_s + 20, 0, 0, 0, 0, back_m, 1),
            (regripped_s, 0, 0, 0, 0, back_m, 1),
            (regripped_s + 30, 0, 0, 0, 0, back_m, 0),
            (regripped_s + wait_s, 0, 0, 0, 0, back_m, 0),
        ])  # fmt: skip
        during = np.column_stack([touch_s + 1 + boring.time_s, *boring[1:6], boring.powered])
        time_s, thrust, torque, turning, speed, head, powered = np.vstack([before, during, after]).T
        stroke_m = self._stroke_m + head - head_m
        if regrips:
            stroke_m[time_s >= regripped_s] = _RETRACTED_M
        stroke_m = np.maximum(stroke_m, 0)
        outside = (len(before), len(after))
        motion = Motion(
            self._time_s + time_s, thrust, torque, turning, speed, head, stroke_m,
            np.pad(boring.friction_kn, outside, "edge"), np.pad(boring.cutting, outside), powered,
        )  # fmt: skip
        self._time_s, self._stroke_m = motion.time_s[-1], stroke_m[-1]
        self._face_m, self._head_m = end_m, back_m
        return motion

    def _bore(self, end_m: float, top_speed_mm_min: float) -> Motion:
        """From touching the face to the end of the push, on a grid of distance."""
        rng, ground = self._rng, self._ground
        length_m = end_m - self._face_m
        gone_m = np.linspace(0, length_m, 8 + int(length_m / _GRID_M))
        head_m = self._face_m + gone_m
        ucs, bts, joints, joint_help, fault, squeezing, friction, abrasivity = (
            ground.at(profile, head_m)
            for profile in (
                ground.ucs_mpa, ground.bts_mpa, ground.jf_per_m, ground.joint_help,
                ground.fault, ground.squeezing, ground.friction, ground.abrasivity,
            )
        )  # fmt: skip
        friction_kn = _FRICTION_KN * friction * (1 - 0.2 * fault) + _SQUEEZING_KN * squeezing
        tip_mm = NEW_TIP_WIDTH_MM + _WORN_TIP_MM * min(self._wear, 1.5)
        easing = CUTTERS * np.exp(-_EASING_PER_JOINT * joints * joint_help)

        def loads(penetration_mm_rev: Floats | float) -> tuple[Floats, Floats]:
            normal_kn, rolling_kn = cutter_forces_kn(ucs, bts, penetration_mm_rev, tip_mm)
            return easing * normal_kn, easing * rolling_kn * _LEVER_M

        driver = _DRIVERS[int(self._time_s // _SHIFT_S) % len(_DRIVERS)]
        caution = float(np.clip((joints.mean() - 9) / 15, 0, 1))  # slower in broken ground
        rpm = driver.rpm * (1 - 0.35 * caution) * rng.lognormal(0, 0.03)
        wish = driver.speed_mm_min * (1 - 0.3 * caution) * rng.lognormal(0, 0.10)
        boldness = rng.lognormal(0, 0.04)
        spare_kn = np.maximum(boldness * driver.thrust_limit_kn - friction_kn, 0.25 * friction_kn)
        spare_knm = boldness * driver.torque_limit_knm - IDLE_TORQUE_KNM
        trial_kn, trial_knm = loads(_TRIAL_MM_REV)
        # In the CSM model thrust goes with penetration to the power 1/3, and torque to 5/6.
        room = np.minimum((spare_kn / trial_kn) ** 3, (spare_knm / trial_knm) ** 1.2)
        speed = np.clip(rpm * _TRIAL_MM_REV * room, 8.0, wish)
        speed = np.minimum(speed, top_speed_mm_min)
        speed *= np.exp(0.03 * wander(rng, len(speed), 0.3 / _GRID_M))

        ramp_m = speed[0] / 60_000 * driver.ramp_s * rng.lognormal(-0.3, 0.2)
        speed *= 0.3 + 0.7 * np.sqrt(np.minimum(gone_m / ramp_m, 1))
        speed[-1] *= 0.6
        cutting = np.minimum(gone_m * 1000 / (speed / rpm), 1)  # full contact after one turn
        cutting_kn, cutting_knm = loads(speed / rpm)
        steps_s = np.diff(gone_m) * 60_000 / ((speed[1:] + speed[:-1]) / 2)
        self._wear += _WEAR_PER_MPA_M * float((ucs * abrasivity).mean()) * length_m
        return Motion(
            time_s=np.concatenate([[0], np.cumsum(steps_s)]),
            thrust_kn=friction_kn + cutting * cutting_kn,
            torque_knm=IDLE_TORQUE_KNM + cutting * cutting_knm,
            rpm=np.full_like(speed, rpm),
            speed_mm_min=speed,
            head_m=head_m,
            stroke_m=gone_m,
            friction_kn=friction_kn,
            cutting=cutting,
            powered=np.ones_like(speed),
        )

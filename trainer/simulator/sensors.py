"""What the PLC reads: the machine's true motion, through noisy, drifting and quantised sensors.

Besides the core channels, each row of sensors.csv makes `count` channels, each of which reads
`base + gain * signal`, plus fast `noise` and slow `drift`, in whole steps, and only `when`.
"""

import csv
import math
from importlib import resources

import numpy as np

from edge_runtime.common.arrays import Floats
from edge_runtime.site.channels import Channel
from trainer.simulator.geology import Geology, wander
from trainer.simulator.machine import Motion

START_CHAINAGE_M = 12_000.0
NO_VALUE = -999.0

_CORE = (
    ("time", "time", "s"),
    ("chainage", "chainage", "m"),
    ("stroke", "stroke", "mm"),
    ("thrust", "thrust", "kN"),
    ("torque", "torque", "kNm"),
    ("cutterhead_rpm", "rpm", "rpm"),
    ("advance_speed", "speed", "mm/min"),
    ("penetration", "penetration", "mm/rev"),
)
_DRIFT_MEMORY_S = 2 * 86_400
_HEAT_MEMORY_S = 2400
_SURVEY_EVERY_M = 120.0
_QUIET_AT_REST = 0.15


def _sensor_rows() -> list[dict[str, str]]:
    table = resources.files(__package__).joinpath("sensors.csv").read_text("utf-8")
    return [
        row | {"name": row["name"].replace("#", str(number + 1))}
        for row in csv.DictReader(table.splitlines())
        for number in range(int(row["count"]))
    ]


def channels() -> tuple[Channel, ...]:
    """Two registers each, side by side from address 0."""
    core = [
        Channel(name, role, unit, 2 * place, type="uint32" if role == "time" else "float32")
        for place, (name, role, unit) in enumerate(_CORE)
    ]
    others = [
        Channel(row["name"], "", row["unit"], 2 * place, type="float32", missing=(NO_VALUE,))
        for place, row in enumerate(_sensor_rows(), start=len(core))
    ]
    return (*core, *others)


class Sensors:
    def __init__(
        self,
        rng: np.random.Generator,
        ground: Geology,
        interval_s: float,
        drift: float,
        failure_m: float,
    ) -> None:
        self._rng, self._ground, self._interval_s = rng, ground, interval_s
        self._failure_m = failure_m
        rows = _sensor_rows()
        base, gain, noise, spread, self._step = (
            np.array([float(row[key]) for row in rows])
            for key in ("base", "gain", "noise", "drift", "step")
        )
        self._signals = [row["signal"] for row in rows]
        self._when = np.array([row["when"] for row in rows])
        self._noisy = np.flatnonzero(noise)
        self._noise = noise[self._noisy]
        self._base = base * rng.lognormal(0, 0.04, len(rows))
        self._gain = gain * np.where(spread > 0, rng.lognormal(0, 0.02, len(rows)), 1)
        self._spread = drift * spread
        self._drift = rng.standard_normal(len(rows))
        self._heat = self._hours = self._energy_mwh = self._strokes = 0.0
        self._guidance_error_m = self._surveyed_m = 0.0

    def read(self, push: Motion, time_s: Floats) -> Floats:
        """One row for each of the evenly spaced times within the push."""
        true = push.at(time_s)
        thrust, torque, rpm, speed = self._loads(true)
        penetration = np.divide(speed, rpm, out=np.zeros_like(speed), where=rpm > 0.5)
        stroke_mm = _in_steps(1000 * true.stroke_m + self._rng.normal(0, 0.3, len(time_s)), 0.64)
        measured = true._replace(thrust_kn=thrust, torque_knm=torque, rpm=rpm, speed_mm_min=speed)
        values = np.empty((len(time_s), len(_CORE) + len(self._when)), np.float32)
        core = (self._chainage_m(push, time_s), stroke_mm, thrust, torque, rpm, speed)
        values[:, 1 : len(_CORE)] = np.column_stack([*core, np.round(penetration, 3)])
        values[:, len(_CORE) :] = self._others(measured, push.time_s[-1] - push.time_s[0])
        values[:, 0] = 0
        rows = values.astype(np.float64)
        rows[:, 0] = time_s
        return rows

    def _loads(self, true: Motion) -> tuple[Floats, Floats, Floats, Floats]:
        """Thrust, torque, rpm and speed. Jointed rock shakes them more."""
        rng, ground, count = self._rng, self._ground, len(true.time_s)

        def shaking(fast_s: float, slow_share: float) -> Floats:
            fast, slow = (wander(rng, count, s / self._interval_s) for s in (fast_s, 25))
            return math.sqrt(1 - slow_share) * fast + math.sqrt(slow_share) * slow

        joints = ground.at(ground.jf_per_m, true.head_m) * ground.at(ground.blockiness, true.head_m)
        roughness = true.cutting * (1 + joints / 4)
        turns = np.cumsum(true.rpm) * self._interval_s / 60
        judder = 0.85 * shaking(1.5, 0.35) + 0.75 * np.sin(math.tau * turns)
        turning = np.minimum(true.rpm, 1)
        thrust = true.thrust_kn * (1 + (0.006 + 0.008 * roughness) * shaking(0.4, 0.4))
        torque = true.torque_knm * (1 + 0.024 * roughness * judder)
        torque += 70 * turning * (1 - true.cutting) * judder
        rpm = true.rpm * (1 - 0.0005 * judder)
        speed = true.speed_mm_min * np.maximum(1 + (0.09 + 0.01 * roughness) * shaking(1.3, 0.1), 0)
        return (
            _in_steps(thrust, 2.27),
            _in_steps(torque, 0.84),
            _in_steps(rpm, 0.001),
            _in_steps(speed, 0.07),
        )

    def _chainage_m(self, push: Motion, time_s: Floats) -> Floats:
        """The guidance system takes a fix now and then, and strays until the next survey."""
        rng = self._rng
        start_s, end_s = push.time_s[[0, -1]]
        self._guidance_error_m += rng.normal(0, 0.012)
        if push.head_m[0] > self._surveyed_m + _SURVEY_EVERY_M:
            self._guidance_error_m, self._surveyed_m = 0.0, push.head_m[0]
        waits_s = rng.uniform(20, 240, int((end_s - start_s) / 20) + 1)
        fixes_s = start_s + np.concatenate([[0], np.cumsum(waits_s)])
        fixes_m = np.interp(fixes_s, push.time_s, push.head_m) + rng.normal(0, 0.004, len(fixes_s))
        held_m: Floats = fixes_m[np.searchsorted(fixes_s[1:], time_s, "right")]
        return np.round(START_CHAINAGE_M + self._guidance_error_m + held_m, 3)

    def _others(self, now: Motion, duration_s: float) -> Floats:
        rng, when, count = self._rng, self._when, len(now.time_s)
        signals = self._signals_of(now)
        places = {name: place for place, name in enumerate(signals)}
        values = np.column_stack(list(signals.values()))[:, [places[s] for s in self._signals]]
        values *= self._gain

        kept = math.exp(-duration_s / _DRIFT_MEMORY_S)
        drift = kept * self._drift + math.sqrt(1 - kept**2) * rng.standard_normal(len(when))
        values += self._base + self._spread * self._drift
        values += np.outer(np.linspace(0, 1, count), self._spread * (drift - self._drift))
        self._drift = drift
        noise = rng.standard_normal((count, len(self._noisy)), np.float32) * self._noise
        values[:, self._noisy] += noise * np.where(now.rpm > 0, 1, _QUIET_AT_REST)[:, None]

        values = _in_steps(values, self._step)
        values[np.ix_(now.rpm <= 0, when == "turning")] = 0
        values[np.ix_(now.powered < 0.5, when == "powered")] = 0
        values[:, when == "dead"] = NO_VALUE
        values[np.ix_(now.head_m > self._failure_m, when == "failing")] = NO_VALUE
        dropouts = wander(rng, count, 200 / self._interval_s) > 1.5
        values[np.ix_(dropouts, when == "flaky")] = NO_VALUE
        return values

    def _signals_of(self, now: Motion) -> dict[str, Floats]:
        """What the other sensors respond to. Loads are about 1 in usual boring."""
        step_h = self._interval_s / 3600
        power_mw = now.torque_knm * now.rpm * math.tau / 60_000
        hours = self._hours + np.cumsum(now.rpm > 0) * step_h
        energy_mwh = self._energy_mwh + np.cumsum(np.maximum(power_mw, 0)) * step_h
        warmth = np.exp((now.time_s - now.time_s[0]) / _HEAT_MEMORY_S)
        gained = np.cumsum(power_mw / 2.1 * warmth) * self._interval_s / _HEAT_MEMORY_S
        heat = (self._heat + gained) / warmth
        retracting = np.diff(now.stroke_m, prepend=now.stroke_m[0]) < 0
        regripping = retracting & (now.rpm <= 0)
        strokes = self._strokes + np.maximum.accumulate(regripping)
        self._hours, self._energy_mwh = hours[-1], energy_mwh[-1]
        self._heat, self._strokes = heat[-1], strokes[-1]
        # The driver eases the grippers where the walls are poor.
        walls = np.clip(self._ground.at(self._ground.quality, now.head_m) / 400, 0.4, 1.1)
        return {
            "none": np.zeros_like(heat),
            "thrust": now.thrust_kn / 16_400,
            "torque": now.torque_knm / 2900,
            "rpm": now.rpm / 7,
            "speed": now.speed_mm_min / 53,
            "power": power_mw / 2.1,
            "muck": now.cutting * now.speed_mm_min / 53,
            "stroke": now.stroke_m,
            "friction": now.friction_kn / 4800,
            "gripping": np.where(regripping, -2.0, walls),
            "regripping": regripping.astype(float),
            "heat": heat,
            "depth": now.head_m / 1000,
            "hours": hours,
            "minutes": np.floor(hours * 60) % 60,
            "energy": energy_mwh,
            "strokes": strokes,
        }


def _in_steps(values: Floats, step: Floats | float) -> Floats:
    return np.rint(values / step) * step + 0.0  # adding zero turns -0 into 0

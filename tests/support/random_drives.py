"""Sound machines and their loggers, drawn at random. It shares nothing with the simulator."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from edge_runtime.boring.faults import blamed_roles
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.site.sections import Machine
from trainer.logs.consistency import scale_change

KINDS = ("gripper", "single-shield", "double-shield", "epb", "slurry", "pipe jack")
UNITS = {"chainage": "m", "stroke": "mm", "thrust": "kN", "torque": "kNm", "rpm": "rpm",
         "speed": "mm/min", "penetration": "mm/rev"}  # fmt: skip


class Plant(NamedTuple):
    machine: Machine
    thrust: float
    torque: float
    rpm: float
    speed: float
    friction: float  # the share of the thrust that a free push takes
    idle: float  # the share of the torque that spinning takes
    resting_thrust: float  # the share that stays on while a ring is built
    stroke_mm: float


class Drive(NamedTuple):
    site: Site
    time_s: np.ndarray
    values: np.ndarray
    truth: dict  # at 1 Hz, before the logger
    story: str

    @property
    def length_m(self):
        return self.truth["chainage"][-1] - self.truth["chainage"][0]


def between(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_plant(rng, kind):
    size_m = between(rng, *{"pipe jack": (1, 3), "gripper": (2.5, 12)}.get(kind, (4, 15)))
    area_m2, sizes = np.pi * size_m**2 / 4, {"diameter_m": round(size_m, 2)}
    if kind in KINDS[:3]:
        disc_mm = 356 if size_m < 3.5 else 432 if size_m < 6 else 483
        cutters = round(size_m * rng.uniform(6, 8))
        on_cutters = cutters * between(rng, 40, 300) * min(disc_mm / 432, 1) ** 2
        shield = area_m2 * (between(rng, 30, 80) if kind == "gripper" else between(rng, 50, 500))
        rpm, idle_knm = rng.uniform(28, 55) / size_m, size_m**2 * rng.uniform(2, 5)
        speed = min(rpm * between(rng, 2, 20), 130)
        cutting = 0.3 * size_m * on_cutters * np.sqrt(speed / rpm / disc_mm)
        sizes |= {"cutters": cutters, "cutter_diameter_mm": disc_mm, "type": kind}
        thrust, torque = on_cutters + shield, cutting + idle_knm
        shares = shield / thrust, idle_knm / torque, 0.0
    else:
        jack = kind == "pipe jack"
        thrust = between(rng, 500, 8000) if jack else area_m2 * between(rng, 200, 1100)
        torque = size_m**3 * between(rng, *((5, 18) if kind == "epb" or jack else (1.5, 8)))
        rpm = rng.uniform(5, 14) / size_m if jack else rng.uniform(0.8, 2.6) * (6 / size_m) ** 0.5
        speed = between(rng, 40, 200) if jack else between(rng, 12, 100)
        sizes |= {"type": "soft-ground"}
        shares = rng.uniform(0.3, 0.7), rng.uniform(0.15, 0.7), rng.choice([0, 0.5, 0.8])
    given = {key: value for key, value in sizes.items() if rng.random() > 0.2}
    stroke_mm = rng.choice([2000, 2500, 3000] if kind == "pipe jack" else [1200, 1500, 1800, 2000])
    return Plant(Machine(kind, **given), thrust, torque, rpm, speed, *shares, stroke_mm)


def bore(rng, plant, strokes):
    """A row a second, with `steady` marking the true steady boring."""
    rows, at_m, ramp_s = [], rng.uniform(100, 50_000), rng.uniform(20, 180)
    noise = [between(rng, 0.003, 0.05), between(rng, 0.02, 0.15), 0.003, between(rng, 0.02, 0.2)]
    launch = rng.integers(4) if rng.random() < 0.3 else 0
    for number in range(strokes):
        ground = rng.lognormal(0, [0.1, 0.15, 0.04, 0.15])
        ground *= [0.2, 0.5, 0.7, 0.5] if number < launch else 1
        thrust, torque, rpm, speed = ground * plant[1:5]
        idle = min(plant.idle * plant.torque, 0.8 * torque)
        second = np.arange(int(plant.stroke_mm / speed * 100 + 2 * ramp_s))
        share = np.minimum((second + 1) / ramp_s, 1)
        shake = lfilter([0.8], [1, -0.6], rng.standard_normal((4, len(second)))).T * noise + 1
        drift = 1 + 0.04 * np.sin(second / rng.uniform(60, 300) + rng.uniform(0, 6))
        speeds = (speed * share * shake[:, 3] / drift).clip(0)
        stroke = np.cumsum(speeds) / 60
        push = np.column_stack([
            at_m + stroke / 1000, stroke,
            thrust * (plant.friction + (1 - plant.friction) * share) * shake[:, 0] * drift,
            (idle + (torque - idle) * share) * shake[:, 1] * drift,
            rpm * shake[:, 2], speeds, share == 1,
        ])[: np.searchsorted(stroke, plant.stroke_mm)]  # fmt: skip
        before, after = np.zeros((rng.integers(120, 900), 7)), np.zeros((rng.integers(60, 200), 7))
        spin = slice(-rng.integers(10, 90), None)
        before[spin, 3] = idle * rng.normal(1, 0.08, len(before[spin]))
        before[spin, 4], before[:, 0], at_m = rpm, at_m, push[-1, 0]
        after[:, 0], after[:, 1] = at_m, np.linspace(1.2, 0, len(after)).clip(0, 1) * push[-1, 1]
        for rest in (before, after):
            rest[:, 2] = plant.resting_thrust * thrust * rng.normal(1, 0.005, len(rest))
        rows += [before, push, after]
    truth = dict(zip([*list(UNITS)[:6], "steady"], np.vstack(rows).T, strict=True))
    return truth | {"penetration": truth["speed"] / np.where(truth["rpm"], truth["rpm"], np.inf)}


# A logger's habits. `level` is the channel's value in steady boring.


def steps(rng, values, role, level):
    step = {
        "chainage": rng.choice([0.01, 0.1, 0.3048, 1]),
        "stroke": rng.choice([1, 10, 25.4]),
        "penetration": 1,
        "rpm": 0.1,
    }.get(role, level * between(rng, 0.002, 0.05))
    return (np.floor if role in ("chainage", "stroke") else np.round)(values / step) * step


def lag(rng, values, role, level):
    return values[np.maximum(np.arange(len(values)) - rng.integers(2, 30), 0)]


def average(rng, values, role, level):
    rows = rng.choice([5, 10, 30, 60])
    return np.convolve(
        np.append(np.full(rows - 1, values[0]), values), np.ones(rows) / rows, "valid"
    )


def dead_band(rng, values, role, level):
    band = {"chainage": 0.05, "stroke": 20}.get(role, level * between(rng, 0.01, 0.07))
    kept, last = [], values[0]
    for value in values.tolist():
        last = value if abs(value - last) > band or value == 0 else last
        kept.append(last)
    return np.array(kept)


def slow_scan(rng, values, role, level):
    rows = rng.choice([60, 300, 900] if role == "chainage" else [5, 10, 30, 60])
    return values[np.arange(len(values)) // rows * rows]


def pulses(rng, values, role, level):
    period = rng.integers(6, 30)
    on = np.arange(len(values)) % period < rng.integers(1, period // 2)
    return values * on / max(on.mean(), level / 450) + values * ~on * (
        1 - min(on.mean() * 450 / level, 1)
    ) / (1 - on.mean())


HABITS = (steps, lag, average, dead_band, slow_scan)


def draw_drive(seed, habits=2, strokes=8):
    rng = np.random.default_rng(seed)
    plant = draw_plant(rng, KINDS[seed % len(KINDS)])
    truth = bore(rng, plant, strokes)
    absent = [role for role in ("chainage", "stroke", "penetration") if rng.random() < 0.25]
    logged = {role: truth[role] for role in UNITS if role not in absent}
    interval_s = rng.choice([1, 1, 2, 5, 10])
    story = f"{plant}, every {interval_s} s, without {absent}"
    for _ in range(habits):
        habit = HABITS[rng.integers(len(HABITS))]
        # A logger has its habit for one channel, or for all.
        roles = list(logged) if rng.random() < 0.2 else [rng.choice(list(logged))]
        if roles == ["speed"] and interval_s == 1 and rng.random() < 0.5:
            habit = pulses
        for role in roles:
            level = truth[role][truth["steady"] > 0].mean()
            logged[role] = habit(rng, logged[role], role, level)
        story += f", {habit.__name__} of {'+'.join(roles)}"
    site = Site(plant.machine, channels=tuple(Channel(r, r, UNITS[r]) for r in logged))
    values = np.column_stack(list(logged.values()))[::interval_s]
    return Drive(site, 1.7e9 + interval_s * np.arange(len(values)), values, truth, story)


def what_is_wrong(drive, output):
    """Nothing, where there is no fault, the length is within 4 % and the means within 5 %."""
    stretches = [metre.stretch for metre in output.metres]
    told = [event for _, event in output.events if event.level == "fault"]
    if faults := [*told, *(fault for one in stretches for fault in one.faults)]:
        return faults[0].text
    covered_m = np.array([one.covered_m for one in stretches])
    if abs(covered_m.sum() / drive.length_m - 1) > 0.04:
        return f"{covered_m.sum():.1f} m of {drive.length_m:.1f}"
    steady = drive.truth["steady"] > 0
    means = np.average([one.core for one in stretches], axis=0, weights=covered_m)
    for role, mean in zip(list(UNITS)[2:], means, strict=True):
        true = np.average(drive.truth[role][steady], weights=drive.truth["speed"][steady])
        if not abs(mean / true - 1) < 0.05:
            return f"{role} is {mean:.4g}, not {true:.4g}"
    return ""


def spoil(drive, mistake, role, seed):
    """From a moment of steady boring in the middle third of the drive on."""
    rng, values = np.random.default_rng(seed), drive.values.copy()
    every = round(drive.time_s[1] - drive.time_s[0])
    steady = np.flatnonzero(drive.truth["steady"][::every])
    spoiled = values[rng.choice(np.array_split(steady, 3)[1]) :, drive.site.column_of(role)]
    if mistake == "stuck":
        spoiled[:] = spoiled[0]
    else:
        spoiled *= 0 if mistake == "dead" else rng.choice([0.001, 0.1, 10, 1000])
    return drive._replace(values=values)


def is_told(drive, output, role):
    """As a fault or an unusual level of that channel, or by the trainer's look at the whole."""
    events = [event for _, event in output.events]
    events += [one for metre in output.metres for one in (*metre.unusual, *metre.stretch.faults)]
    events += filter(None, [scale_change(drive.site, output.slices)])
    return role in blamed_roles(events)

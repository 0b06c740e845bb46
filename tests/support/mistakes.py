"""Each way in which a channel can be wrong, on drives whose right metres are known."""

import numpy as np
from msgspec.structs import replace

from tests.support.machine import COLUMN, ScriptedMachine, site_of

GOOD = {"thrust": 15_000.0, "torque": 2900.0, "rpm": 6.8, "speed": 65.0}
WEAK = {"thrust": 6500.0, "torque": 900.0, "rpm": 4.5, "speed": 50.0}
ROLES = ("thrust", "torque", "rpm", "speed", "penetration")
_UNITS = {"thrust": (1000, 1 / 9.81), "torque": (1000, 0.001), "rpm": (170, 1 / 60)}
_NEIGHBOUR = {"thrust": "torque", "torque": "thrust", "rpm": "speed", "speed": "rpm"}


def sized_site(size=1.0, **more):
    site = site_of(
        diameter_m=7.9 * size, cutters=round(56 * size**2), idle_torque_knm=200 * size**3, **more
    )
    return replace(site, channels=tuple(replace(one, max=None) for one in site.channels))


def good_then_weak(size=1.0, seed=0, interval_s=2.0):
    machine = ScriptedMachine(size=size, noise=0.04, seed=seed, interval_s=interval_s)
    return machine.strokes(4, **GOOD).strokes(3, **WEAK).log()


def _stick(values, role, rng):
    values[:, COLUMN[role]] = values[0, COLUMN[role]]


def _kill(values, role, rng):
    values[:, COLUMN[role]] = 0


def _spike(values, role, rng):
    values[rng.random(len(values)) < rng.uniform(0.03, 0.2), COLUMN[role]] *= rng.uniform(4, 30)


def _scale(values, role, rng):
    values[:, COLUMN[role]] *= rng.choice(_UNITS.get(role, (0.06, 10)))


def _misaddress(values, role, rng):
    if rng.random() < 0.5:  # a motor's current
        values[:, COLUMN[role]] = 300 + values[:, COLUMN["oil"]] * rng.normal(size=len(values)) / 9
        values[:, COLUMN[role]] *= 0.01 if role == "torque" else 1
    else:  # the float's two words, the wrong way round
        words = values[:, COLUMN[role]].astype(np.float32).view(np.uint16).reshape(-1, 2)
        with np.errstate(invalid="ignore"):
            values[:, COLUMN[role]] = words[:, ::-1].copy().view(np.float32)[:, 0]


def _swap(values, role, rng):
    pair = [COLUMN[role], COLUMN[_NEIGHBOUR.get(role, "speed")]]
    values[:, pair] = values[:, pair[::-1]]


MISTAKES = {
    "stuck": _stick,
    "dead": _kill,
    "spiking": _spike,
    "wrong unit": _scale,
    "wrong address": _misaddress,
    "swapped": _swap,
}


def spoiled(values, role, mistake, seed):
    """From a moment of steady boring in the second or third stroke on."""
    rng, values = np.random.default_rng(seed), values.copy()
    boring = np.flatnonzero(values[:, COLUMN["torque"]] > 0.85 * values[:, COLUMN["torque"]].max())
    MISTAKES[mistake](values[rng.choice(boring[len(boring) // 3 : -len(boring) // 3]) :], role, rng)
    return values


def wrong_metres(metres, sound):
    """Those that neither are right nor say that they are not."""
    right = {metre.stretch.from_m: metre for metre in sound}
    wrong = []
    for metre in (metre for metre in metres if metre.stretch.complete):
        true = right.get(metre.stretch.from_m)
        if true is None:
            wrong += [] if metre.fault else [metre]
            continue
        core = metre.stretch.core
        # Where the rock changes within a metre, its mean depends on which samples are kept.
        near = np.isclose(core, true.stretch.core, rtol=0.05, atol=true.stretch.scatter / 2)
        near |= np.isnan(core) & bool(metre.fault)
        if not near.all() or (true.weak_ground and metre.weak_ground is False):
            wrong.append(metre)
    return wrong

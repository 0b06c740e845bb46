"""What one row of core values can show: a tick, a window row or a probe's poll.

Each check takes rows in the order of CORE, and marks each with a bit for every role that it blames,
0 where all is well, or NO_OPINION. Only what no machine can do is blamed. The limits lie well
outside the field data, chalk, deep slurry shields and pipe jacks, and inside what a wrong unit
gives. A level that is merely rare is for `unusual.py`.
"""

from collections.abc import Set
from typing import Any, NamedTuple

import numpy as np

from edge_runtime.boring.indices import (
    bearing_discs,
    cuts_with_discs,
    diameter_of,
    idle_torque_knm,
    is_shielded,
    pressed_torque_knm,
)
from edge_runtime.boring.records import CORE_ROLES
from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.site.boring import Boring
from edge_runtime.site.sections import Machine

ROLES = (*CORE_ROLES, "stroke", "chainage")
THRUST, TORQUE, RPM, SPEED, PENETRATION, STROKE, CHAINAGE = (1 << n for n in range(len(ROLES)))
LOADS, LINKED = THRUST | TORQUE, RPM | SPEED | PENETRATION
NO_OPINION = -1

MISREAD = 1e-12  # a float's bytes in the wrong order give numbers this small, or huge ones
MOST_READ = np.array([500_000.0, 150_000.0, 40.0, 10_000.0])  # cylinders retract fast
FAST_MM_MIN = 250.0  # few machines bore so fast, and none at twice that
AGREEMENT = 1.3  # speed and penetration times rpm agree within this factor, or within their steps
_BITS = 1 << np.arange(len(MOST_READ))
_LEAST_THRUST_KN, _LEAST_DISC_KN = 20.0, 38.0  # the second: under a thrust given in tonnes, less
_MOST_RIM = 130.0  # rpm times diameter in m. Disc bearings hold it near 50
_MOST_PENETRATION_MM = 400.0
# Torque over thrust and diameter. Rock gives about 0.025, and a light launch in soil 0.1.
MOST_DISC_LEVER, _MOST_LEVER = 0.12, 0.4
_LEAST_BITE = 0.07  # of what discs take to roll. One field machine was commissioned at 0.1
_LEAST_LEVER_M = 0.0004  # a long pipe jack loses nearly all its thrust to friction
CREEP_MM_MIN, _CREEP_RIM = 15.0, 30.0
_WIDEST_M = 12.5  # stands in for a diameter that is not given


class Core(NamedTuple):
    thrust: float
    torque: float
    rpm: float
    speed: float
    penetration: float


def roles_in(mark: int) -> list[str]:
    return [role for place, role in enumerate(ROLES) if mark > 0 and mark >> place & 1]


def mark_of(roles: Set[str]) -> int:
    return sum(1 << ROLES.index(role) for role in roles if role in ROLES)


def lacking(_machine: Machine, _rules: Boring, core: Floats) -> Ints:
    return np.asarray(np.isnan(core[:, : len(_BITS)]) @ _BITS)


def impossible(_machine: Machine, _rules: Boring, core: Floats) -> Ints:
    """Values that no machine shows, whatever it is doing."""
    sizes = np.abs(core[:, : len(_BITS)])
    return np.asarray(((sizes > MOST_READ) | ((sizes > 0) & (sizes < MISREAD))) @ _BITS)


def misfit(machine: Machine, rules: Boring, core: Floats) -> Ints:
    """Levels at which no machine of this size advances."""
    thrust, torque, rpm, speed, depth = core.T
    size_m, idle_knm = diameter_of(machine), idle_torque_knm(machine)
    loaded = torque > (3 * idle_knm or 0.02 * thrust)
    pushed, turning = thrust > _LEAST_THRUST_KN, rpm >= rules.min_rpm
    # Creeping through a collapse, a slow head draws full torque under next to no thrust.
    creeping = pushed & (speed < CREEP_MM_MIN) & (rpm * (size_m or _WIDEST_M) < _CREEP_RIM)
    arm_knm = thrust * (size_m or _WIDEST_M)
    typical_kn, typical_knm = typical_loads(machine)
    too_light = thrust * torque < typical_kn * typical_knm  # or else the torque is too great
    bearing = too_light & (thrust > (_LEAST_DISC_KN * bearing_discs(machine) or np.inf))
    disc_lever = MOST_DISC_LEVER * (1 + bearing)
    most_knm = np.where(cuts_with_discs(machine, rpm), disc_lever, _MOST_LEVER) * arm_knm
    unbalanced = loaded & ~creeping & (torque - 2 * idle_knm > most_knm)
    # A large machine's thrust stays under 20 bar, and a pipe jack's under 15,000 kN.
    too_great = thrust > 15_000 + 1600 * (size_m or np.inf) ** 2
    too_slight = turning & pushed & (torque < np.maximum(_LEAST_LEVER_M * thrust, size_m**3 / 20))
    if not is_shielded(machine):  # its thrust is on its discs, which cannot roll for free
        rolling_knm = _LEAST_BITE * pressed_torque_knm(machine, thrust, depth)
        too_slight |= cuts_with_discs(machine, rpm) & (torque < np.fmin(rolling_knm, 2 * idle_knm))
    fast = speed > 2 * FAST_MM_MIN
    too_slow = loaded & pushed & ~fast & (~turning | (speed > _MOST_PENETRATION_MM * rpm))
    marks = (
        THRUST * (too_great | (unbalanced & too_light))
        + TORQUE * ((unbalanced & ~too_light) | (too_slight & ~too_great))
        + RPM * (too_slow | (rpm * size_m > _MOST_RIM))
        + SPEED * (loaded & fast)
    )
    # So near the line, a wrong unit may only have met other ground.
    clear = ~creeping & (torque < 0.8 * most_knm) & (speed < FAST_MM_MIN)
    return np.where((speed >= rules.min_speed_mm_min) & ((marks > 0) | clear), marks, NO_OPINION)


def disagreeing(_machine: Machine, _rules: Boring, core: Floats) -> Ints:
    """Speed that is not penetration times rpm."""
    _, _, rpm, speed, penetration = core.T
    return np.asarray(LINKED * differ(speed, penetration * rpm, steps_mm_min(rpm, penetration)))


def steps_mm_min(rpm: Any, penetration: Any) -> Any:
    """What a logger's whole numbers can explain."""
    return 3.0 + rpm + penetration * (rpm % 1 == 0)


def differ(one: Any, other: Any, steps: Any) -> Any:
    """Of two speeds, or of two arrays of them."""
    return (abs(one - other) > steps) & ((one > AGREEMENT * other) | (other > AGREEMENT * one))


def odd_role(machine: Machine, core: Core) -> str | None:
    """The first role whose level one row shows to be wrong."""
    with np.errstate(all="ignore"):
        marks = (check(machine, Boring(), np.array([core]))[0] for check in (impossible, misfit))
        return next((roles_in(mark)[0] for mark in marks if mark > 0), None)


def typical_loads(machine: Machine) -> tuple[float, float]:
    """Thrust and torque, within a factor of three on most machines."""
    size_m = diameter_of(machine) or 7.0
    return 250 * size_m**2, 6 * size_m**3

"""Are the core channels at levels that this machine can bore at? Names the one that is not.

The force on one cutter, and torque against thrust, are much the same on every hard-rock machine.
Each limit lies well outside what the field data shows, and inside what a wrong unit gives.
"""

import math

import msgspec
import numpy as np
from msgspec.structs import astuple, replace

from edge_runtime.boring.cleaning import Cleaner
from edge_runtime.boring.faults import CHECK_CHANNEL, channel_name, fault_of, no_value
from edge_runtime.boring.indices import CUTTER_LEVER, disc_share, has_discs
from edge_runtime.boring.records import CORE_ROLES
from edge_runtime.common.arrays import Floats
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site
from edge_runtime.site.sections import Machine
from edge_runtime.site.units import UNIT_FACTORS

AGREEMENT = 1.3  # speed and penetration times rpm agree within this factor
# What no machine bores outside of, in standard units.
POSSIBLE = {
    "thrust": (50.0, 500_000.0),
    "torque": (5.0, 150_000.0),
    "rpm": (0.1, 40.0),
    "speed": (0.5, 500.0),
    "penetration": (0.1, 1000.0),
}
# Speed has more room, since the cylinders retract fast.
_MOST_READ = [(role, POSSIBLE[role][1] * (20 if role == "speed" else 1)) for role in CORE_ROLES[:4]]
MISREAD = 1e-12  # a float's bytes in the wrong order give numbers this small, or huge ones
_HUGE = 1e10
_MOST_RIM = 130.0  # rpm times diameter in m. Disc bearings hold it near 50
_MOST_DISC_PENETRATION_MM, _FAST_MM_MIN = 60.0, 200.0
_CREEP_MM_MIN, _CREEP_RIM = 15.0, 30.0
_TYPICAL_LEVER, _TYPICAL_DIAMETER_M = 0.024, 7.0  # torque over thrust and diameter
_TYPICAL_NORMAL_KN, _TYPICAL_THRUST_KN = 230.0, 12_000.0
_NORMAL_KN = (35.0, 1200.0)  # on one cutter, shield friction included
_VAST_KN = 1e5  # few machines push harder
_MOST_ROLLING_KN = 90.0
_TORQUE_RATIO = (0.015, 3.5)
_PRESSING_KN, _LEAST_RATIO_PRESSING = 200.0, 0.07  # a cutter under this force is in the rock
_LEVER_M = (0.002, 1.5)  # torque over thrust, for a machine of unknown size
_IDLE_KNM_PER_M2 = 3.5  # times the squared diameter
_CUTTERS_PER_M = 7.0
_USUAL_CUTTER_RADIUS_MM = 230.0
_TYPICAL = {"rpm": 4.0, "speed": 40.0, "penetration": 10.0}


class Core(msgspec.Struct, frozen=True, array_like=True):
    """Made and read at every glance, for which a named tuple is several times as slow."""

    thrust: float
    torque: float
    rpm: float
    speed: float
    penetration: float


def impossible_role(core: Core) -> str | None:
    """Of a value that no machine shows, whatever it is doing."""
    for role, most in _MOST_READ:
        if (size := abs(getattr(core, role))) > most or 0 < size < MISREAD:
            return role
    return None


def odd_role(machine: Machine, core: Core, idle_knm: float = 0.0) -> str | None:
    """The role whose level does not fit a machine that is advancing, if one does not."""
    thrust, torque, rpm, speed, penetration = astuple(core)
    if role := impossible_role(core):
        return role
    diameter_m = machine.diameter_m or (machine.cutters or 0) / _CUTTERS_PER_M
    idle_knm = machine.idle_torque_knm or _IDLE_KNM_PER_M2 * diameter_m**2 or idle_knm
    loaded = torque > 3 * idle_knm
    if rpm * diameter_m > _MOST_RIM:
        return "rpm"
    if not rpm > 0:
        return "rpm" if loaded and idle_knm and thrust > POSSIBLE["thrust"][0] else None
    if loaded and speed > POSSIBLE["speed"][1]:
        return "speed"
    if not has_discs(machine, rpm) or not diameter_m:
        if torque < _LEVER_M[0] * thrust:
            return "torque" if torque < POSSIBLE["torque"][0] or thrust < _VAST_KN else "thrust"
        if torque - 2 * idle_knm > _LEVER_M[1] * thrust:
            return "torque" if torque > 10_000 and thrust > 5000 else "thrust"
        return None
    cutters = machine.cutters or _CUTTERS_PER_M * diameter_m
    normal_kn = thrust / cutters / disc_share(machine)
    # Creeping through a collapse, a slow head draws full torque under next to no thrust.
    if speed < _CREEP_MM_MIN and rpm * diameter_m < _CREEP_RIM and thrust > POSSIBLE["thrust"][0]:
        loaded = False
    if normal_kn > _NORMAL_KN[1] or (loaded and normal_kn < _NORMAL_KN[0]):
        return "thrust"
    if torque / (CUTTER_LEVER * diameter_m * cutters) > _MOST_ROLLING_KN:
        return "torque"
    if loaded and penetration > _MOST_DISC_PENETRATION_MM:
        return "penetration" if disagrees(core) else "speed" if speed > _FAST_MM_MIN else "rpm"
    radius_mm = (machine.cutter_diameter_mm or 2 * _USUAL_CUTTER_RADIUS_MM) / 2
    depth_mm = penetration if penetration > 0 else 6.0
    depth_mm = 2.0 if depth_mm < 2 else 12.0 if depth_mm > 12 else depth_mm
    cutting_knm = CUTTER_LEVER * diameter_m * thrust * math.sqrt(depth_mm / (2 * radius_mm))
    if loaded and torque - 2 * idle_knm > _TORQUE_RATIO[1] * cutting_knm:
        return "thrust" if normal_kn < 2 * _NORMAL_KN[0] else "torque"
    least = _LEAST_RATIO_PRESSING if normal_kn > _PRESSING_KN else _TORQUE_RATIO[0]
    return "torque" if torque < least * cutting_knm else None


def level_fault(site: Site, role: str, core: Core) -> Event:
    """Says which mistake would explain it."""
    value, unit = getattr(core, role), next(iter(UNIT_FACTORS[role]))
    if math.isnan(value):
        return no_value(site, role)
    if roles := _swapped(site, role, core):
        text = (
            f'and "{channel_name(site, roles[1])}" ({roles[1]}) read as if they were swapped. '
            "Check their addresses and roles in channels.csv."
        )
        return fault_of(site, "channels_swapped", " ".join(roles), text)
    if abs(value) < 1e-3 and not 0 < abs(value) < MISREAD:
        text = "reads 0 while the machine bores. Check the sensor, its cable and its address."
        return fault_of(site, "channel_dead", role, text)
    if not MISREAD < abs(value) < _HUGE:
        mistake, hint = "address", "Its address or its byte order is likely to be wrong."
    elif other := _fitting_unit(site, role, core):
        mistake, hint = f"unit {other}", f"It would fit if its unit were {other}."
    elif role == "rpm" and value > _TYPICAL["rpm"]:
        mistake, hint = "motor", "It may be the motor's speed, not the cutterhead's."
    else:
        mistake, hint = "signal", "It may be another signal, such as a current or a pressure."
    text = f"comes to {value:.4g} {unit}, which this machine cannot bore at. {hint} {CHECK_CHANNEL}"
    return fault_of(site, "channel_impossible", role, text, value=value, mistake=mistake)


def _swapped(site: Site, role: str, core: Core) -> tuple[str, str] | None:
    """Two roles whose values would make sense the other way round."""
    if role in _TYPICAL:
        for other in (other for other in _TYPICAL if other != role):
            mended = replace(core, **{role: getattr(core, other), other: getattr(core, role)})
            if site.column_of("penetration") is None:
                mended = replace(mended, penetration=mended.speed / max(mended.rpm, MISREAD))
            elif not disagrees(core):
                return None
            near = abs(math.log(max(mended.speed, MISREAD) / _TYPICAL["speed"])) < math.log(4)
            if (
                near
                and not disagrees(mended)
                and _fits(site, role, mended)
                and site.column_of(other) is not None
            ):
                return role, other
        return None
    cutters = site.machine.cutters
    typical_kn = _TYPICAL_NORMAL_KN * cutters if cutters else _TYPICAL_THRUST_KN
    if not 0 < core.thrust < core.torque < 4 * typical_kn < 12 * core.torque:
        return None
    # A thrust in tonnes also lies under the torque. Which gives the likelier torque for its thrust?
    usual_m = _TYPICAL_LEVER * (site.machine.diameter_m or _TYPICAL_DIAMETER_M)
    as_tonnes_m = core.torque / (core.thrust * UNIT_FACTORS["thrust"]["t"])
    likelier = abs(math.log(core.thrust / core.torque / usual_m)) < abs(
        math.log(as_tonnes_m / usual_m)
    )
    mended = replace(core, thrust=core.torque, torque=core.thrust)
    return ("thrust", "torque") if likelier and _fits(site, role, mended) else None


def _fits(site: Site, role: str, core: Core) -> bool:
    low, high = POSSIBLE[role]
    odd = odd_role(site.machine, core) if core.speed else impossible_role(core)
    return low <= getattr(core, role) <= high and odd is None


def _fitting_unit(site: Site, role: str, core: Core) -> str | None:
    column = site.column_of(role)
    if column is None:
        return None
    as_read = getattr(core, role) / site.channels[column].standard_factor
    for unit, factor in UNIT_FACTORS[role].items():
        other = replace(core, **{role: as_read * factor})
        if role in _TYPICAL and other.rpm > 0:
            other = replace(other, penetration=other.speed / other.rpm)
        light = role == "thrust" and other.thrust < 2 * _NORMAL_KN[0] * (site.machine.cutters or 0)
        vast = role == "thrust" and other.thrust > max(_VAST_KN, 50 * other.torque)
        if _fits(site, role, other) and not (light or vast):
            return unit
    return None


def disagrees(core: Core, agreement: float = AGREEMENT) -> bool:
    implied = core.penetration * core.rpm
    return core.speed > implied * agreement or implied > core.speed * agreement


def speed_disagrees(site: Site, core: Core, suspect: str | None = None) -> Event:
    """With no `suspect`, any of the three may be wrong. It names the one that the same factor
    would bring nearest to a typical value."""
    rpm, speed, penetration = core.rpm, core.speed, core.penetration
    factor = speed / (penetration * rpm) if penetration * rpm > 0 else math.inf

    def gain(role: str) -> float:
        value: float = getattr(core, role)
        if value <= 0 or not 0 < factor < math.inf:
            return -value
        off = math.log(value / _TYPICAL[role])
        return abs(off) - abs(off + math.log(factor) * (-1 if role == "speed" else 1))

    roles = suspect or " ".join(sorted(_TYPICAL, key=gain, reverse=True))
    text = (
        f"is the likeliest to be wrong: speed ({speed:.4g} mm/min) is not penetration "
        f"({penetration:.4g} mm/rev) times rpm ({rpm:.4g}). {CHECK_CHANNEL}"
    )
    fault = fault_of(site, "speed_disagrees", roles, text)
    fault.details.pop("other_channel", None)
    return fault


def row_faults(site: Site, values: Floats) -> list[Event]:
    """What the last of these rows shows by itself: one column a channel, in its own unit."""
    columns = [site.column_of(role) for role in CORE_ROLES]
    core = Core(*Cleaner(site).roles(values)[0][-1, : len(CORE_ROLES)].tolist())
    for name, column in zip(CORE_ROLES, columns, strict=True):
        if column is not None and abs(value := float(values[-1, column])) > _HUGE:
            core = replace(core, **{name: value})
    moving = core.speed >= site.boring.min_speed_mm_min and not np.isnan(astuple(core)[:4]).any()
    if role := odd_role(site.machine, core) if moving else impossible_role(core):
        return [level_fault(site, role, core)]
    return [speed_disagrees(site, core)] if moving and core.rpm and disagrees(core, 2) else []

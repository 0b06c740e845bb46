"""Levels that a machine can have, but that are rare on its kind. They are no fault.

The values, metres and warnings stay. Estimates, which rest on the level, are withheld until the
site lists the channel in `boring.checked_levels`.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.faults import fault_of
from edge_runtime.boring.indices import (
    CUTTER_LEVER,
    bearing_discs,
    diameter_of,
    has_discs,
    idle_torque_knm,
    is_shielded,
    pressed_torque_knm,
)
from edge_runtime.boring.levels import CREEP_MM_MIN, FAST_MM_MIN, MOST_DISC_LEVER
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site
from edge_runtime.site.units import UNIT_FACTORS

KEY = "boring.checked_levels"

# On one large disc. Both field tunnels stay under 370 and 45 kN. A shield adds its friction.
_MOST_NORMAL_KN, _MOST_SHIELDED_KN, _MOST_ROLLING_KN = 550.0, 700.0, 90.0
_LEAST_BITE = 0.095
_SOIL_KNM_M3 = (1.0, 50.0)  # torque over the cubed diameter
_MOST_FACE_KPA, _JACKED_KN = 1500.0, 12_000.0
_DRIVE_FACTOR = 2.5  # of thrust against this drive's own, where torque and speed have not risen


def unusual_levels(
    site: Site,
    core: Sequence[float],
    usual: Mapping[str, float] | None = None,
    squeezed: bool = False,
) -> tuple[Event, ...]:
    """`usual` holds this drive's own loads, once it has them. A squeeze explains any loads."""
    thrust, torque, rpm, speed, penetration = core
    machine, size_m = site.machine, diameter_of(site.machine) or math.nan
    if has_discs(machine, max(rpm, usual["rpm"]) if usual else rpm):
        discs = bearing_discs(machine) or math.nan
        most_kn = discs * (_MOST_SHIELDED_KN if is_shielded(machine) else _MOST_NORMAL_KN)
        most_knm = discs * _MOST_ROLLING_KN * CUTTER_LEVER * size_m
        least_knm = _LEAST_BITE * pressed_torque_knm(machine, thrust, penetration)
        most_mm_min = FAST_MM_MIN
    else:
        most_kn = max(_MOST_FACE_KPA * math.pi * size_m**2 / 4, _JACKED_KN)
        least_knm, most_knm = (share * size_m**3 for share in _SOIL_KNM_M3)
        least_knm *= machine.type == "soft-ground" or not machine.cutters  # or a slow start
        most_mm_min = math.inf
    if usual:
        risen = max(torque / usual["torque_knm"], speed / usual["speed_mm_min"], 1)
        most_kn = np.fmin(most_kn, _DRIVE_FACTOR * risen * usual["thrust_kn"])
    least_kn = (torque - 2 * idle_torque_knm(machine)) / (MOST_DISC_LEVER * size_m)
    ranges = {
        "thrust": (thrust, least_kn * (speed > CREEP_MM_MIN), most_kn),
        "torque": (torque, least_knm, most_knm),
        "speed": (speed, 0.0, most_mm_min),
    }
    settled = (*site.boring.checked_levels, *(("thrust", "torque") if squeezed else ()))
    return tuple(
        _told(site, role, value, "low" if value < least else "high")
        for role, (value, least, most) in ranges.items()
        if (value < least or value > most) and role not in settled
    )


def _told(site: Site, role: str, value: float, side: str) -> Event:
    unit = next(iter(UNIT_FACTORS[role]))
    text = (
        f"comes to {value:,.0f} {unit}, which is unusually {side} for "
        "this machine, so estimates are withheld. Compare it with the machine's own display. If it "
        f'is right, add "{role}" to {KEY} in site.toml'
        + (", and give machine.type." if site.machine.type is None else ".")
    )
    event = fault_of(
        site, "level_unusual", role, text, value=round(value), unit=unit, key=KEY, reason=side
    )
    return replace(event, level="warning")

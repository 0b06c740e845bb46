"""Levels that a machine can have, but that are rare on its kind. They are no fault.

The values, metres and warnings stay. Estimates, which rest on the level, are withheld until the
site lists the channel in `boring.checked_levels`.
"""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from edge_runtime.boring.faults import fault_of
from edge_runtime.boring.indices import (
    CUTTER_LEVER,
    bearing_discs,
    diameter_of,
    has_discs,
    idle_torque_knm,
)
from edge_runtime.boring.levels import CREEP_MM_MIN, MOST_DISC_LEVER
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site
from edge_runtime.site.units import UNIT_FACTORS

KEY = "boring.checked_levels"

# On one large disc. Both field tunnels stay under 370 and 45 kN. A shield adds its friction.
_MOST_NORMAL_KN, _MOST_SHIELDED_KN, _MOST_ROLLING_KN = 550.0, 700.0, 90.0
_FAST_MM_MIN = 250.0
_DRIVE_FACTOR = 2.5  # of thrust against this drive's own, and against torque too


def unusual_levels(
    site: Site, core: Sequence[float], drive: Mapping[str, float] | None = None
) -> tuple[Event, ...]:
    """`drive` holds this drive's medians, once it is long enough to have them."""
    thrust, torque, rpm, speed, _ = core
    machine, size_m = site.machine, diameter_of(site.machine)
    idle_knm, odd = idle_torque_knm(machine), {}
    if drive and thrust > _DRIVE_FACTOR * drive["thrust_kn"] * max(torque / drive["torque_knm"], 1):
        odd["thrust"] = thrust, "high"
    if size_m and has_discs(machine, rpm):
        shielded = machine.type in ("single-shield", "double-shield")
        if thrust > bearing_discs(machine) * (_MOST_SHIELDED_KN if shielded else _MOST_NORMAL_KN):
            odd["thrust"] = thrust, "high"
        if torque > bearing_discs(machine) * _MOST_ROLLING_KN * CUTTER_LEVER * size_m:
            odd["torque"] = torque, "high"
        elif torque < idle_knm / 2:
            odd["torque"] = torque, "low"
        if speed > _FAST_MM_MIN:
            odd["speed"] = speed, "high"
    if speed > CREEP_MM_MIN and torque - 2 * idle_knm > MOST_DISC_LEVER * size_m * thrust > 0:
        odd["thrust"] = thrust, "low"
    checked = site.boring.checked_levels
    return tuple(_told(site, role, *found) for role, found in odd.items() if role not in checked)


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

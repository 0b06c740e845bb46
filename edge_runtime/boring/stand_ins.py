"""What takes the place of a channel at fault, so that the face can still be followed."""

import math

from msgspec.structs import astuple

from edge_runtime.boring.levels import Core
from edge_runtime.boring.phases import Loads
from edge_runtime.site.config import Site

_USUAL, _USUAL_RPM = Loads(10_000.0, 2000.0), 5.0  # until this machine has shown its own


def stand_ins(
    site: Site, blamed: frozenset[str], usual: Loads, core: Core, stroke_mm: float
) -> tuple[float, ...]:
    """Thrust, torque, rpm, speed and stroke. None of them enters a mean."""
    thrust, torque, rpm, speed, penetration = astuple(core)
    if "speed" in blamed and not blamed & {"penetration", "rpm"}:
        speed = penetration * rpm if site.column_of("penetration") is not None else speed
    moving = speed >= site.boring.min_speed_mm_min
    usual = usual if usual.torque else _USUAL
    if {"thrust", "torque"} <= blamed:
        thrust, torque = usual.thrust * moving, usual.torque * moving
    elif "thrust" in blamed:  # a third of the thrust is friction, which takes no torque
        thrust = usual.thrust * math.sqrt(torque / usual.torque) * moving
    elif "torque" in blamed:
        torque = usual.torque * (thrust / usual.thrust) ** 2
    if "rpm" in blamed:
        rpm = _USUAL_RPM * (moving and torque > 0)
    return thrust, torque, rpm, speed, math.nan if "stroke" in blamed else stroke_mm

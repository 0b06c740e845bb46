"""Boreability indices. They need no model, only the core channels and the machine's sizes."""

import math
from typing import Any

import numpy as np

from edge_runtime.boring.records import INDICES
from edge_runtime.site.sections import Machine

CUTTER_LEVER = 0.3  # the cutters' mean distance from the axis, in diameters
_LEAST_PENETRATION_MM = 1e-6  # any less, and the contact angle rounds to 0
_LARGE_DISC_MM, _PRESSING_KN = 432.0, 200.0
_LEAST_DISC_RIM = 12.0  # rpm times diameter in m. A head in soil turns more slowly
_SURE_DISC_RIM, _SOIL_RPM, _SOIL_RIM = 25.0, 3.5, 16.0  # none passes the first, or both the others
_LARGE_DISCS_FROM_M = 5.0  # a smaller head may have discs that carry half as much
_USUAL_DIAMETER_M, _CUTTERS_PER_M = 7.0, 7.0


def has_discs(machine: Machine, rpm: float) -> bool:
    """Whether it cuts rock with discs, as far as its type and its speed of turning tell."""
    slow = rpm * (diameter_of(machine) or _USUAL_DIAMETER_M) < _LEAST_DISC_RIM
    return machine.type != "soft-ground" and (machine.type is not None or not slow)


def cuts_with_discs(machine: Machine, rpm: Any) -> Any:
    """Whether it surely does, at this rpm or at each of an array of them."""
    rim = rpm * (diameter_of(machine) or _USUAL_DIAMETER_M)
    fast = (rim >= _SURE_DISC_RIM) | ((rpm > _SOIL_RPM) & (rim >= _SOIL_RIM))
    return fast & (machine.type != "soft-ground")


def deciding_key(machine: Machine, rpm: float) -> str:
    """The missing key, if there is one, without which loads on cutters cannot be judged."""
    if machine.type is None and has_discs(machine, rpm) and not cuts_with_discs(machine, rpm):
        return "machine.type"
    small = 0 < diameter_of(machine) < _LARGE_DISCS_FROM_M and has_discs(machine, rpm)
    return "machine.cutter_diameter_mm" if small and machine.cutter_diameter_mm is None else ""


def diameter_of(machine: Machine) -> float:
    """As given, or else as its cutters suggest, or else 0."""
    return machine.diameter_m or (machine.cutters or 0) / _CUTTERS_PER_M


def idle_torque_knm(machine: Machine) -> float:
    """As given, or else what a head of its size takes to turn in air, or else 0."""
    size_m = diameter_of(machine)
    return machine.idle_torque_knm or size_m**2 * min(3.5, 0.45 * size_m)


def disc_share(machine: Machine) -> float:
    """What its discs carry, beside those of 17 inches and more."""
    disc_mm = machine.cutter_diameter_mm or _LARGE_DISC_MM
    return (disc_mm / _LARGE_DISC_MM) ** 2 if disc_mm < _LARGE_DISC_MM else 1.0


def bearing_discs(machine: Machine) -> float:
    """As how many large discs its cutters count; 0 where no size is given."""
    return (machine.cutters or _CUTTERS_PER_M * diameter_of(machine)) * disc_share(machine)


def is_shielded(machine: Machine) -> bool:
    return machine.type in ("single-shield", "double-shield")


def pressed_torque_knm(machine: Machine, thrust_kn: Any, penetration_mm: Any) -> Any:
    """What discs would take to roll, were all this thrust on them. Rock takes about half of it.

    It is 0 under a thrust so light that it may all be friction.
    """
    depth_mm = np.minimum(np.maximum(penetration_mm, 2), 12)
    depth = depth_mm / (machine.cutter_diameter_mm or _LARGE_DISC_MM)
    pressed = thrust_kn > _PRESSING_KN * bearing_discs(machine)
    return pressed * CUTTER_LEVER * diameter_of(machine) * thrust_kn * depth**0.5


def indices(
    machine: Machine, thrust_kn: float, torque_knm: float, penetration_mm_rev: float
) -> dict[str, float]:
    """The indices by name. One that needs a size the site has not given is NaN."""
    found = dict.fromkeys(INDICES, math.nan)
    if not penetration_mm_rev > 0 or thrust_kn <= 0:
        return found
    found["tpi"] = torque_knm / penetration_mm_rev
    if machine.cutters:
        found["fpi"] = thrust_kn / (machine.cutters * penetration_mm_rev)
    if machine.diameter_m:
        face_m2 = math.pi * machine.diameter_m**2 / 4
        found["specific_energy_mj_m3"] = (thrust_kn / 1000 + math.tau * found["tpi"]) / face_m2
    if machine.diameter_m and machine.cutter_diameter_mm:
        radius_mm = machine.cutter_diameter_mm / 2
        if _LEAST_PENETRATION_MM < penetration_mm_rev < radius_mm:
            contact_angle = math.acos((radius_mm - penetration_mm_rev) / radius_mm)
            cutting_knm = (
                CUTTER_LEVER * machine.diameter_m * thrust_kn * math.tan(contact_angle / 2)
            )
            found["torque_ratio"] = torque_knm / (cutting_knm + (machine.idle_torque_knm or 0))
    return found

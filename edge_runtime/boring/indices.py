"""Boreability indices. They need no model, only the core channels and the machine's sizes."""

import math

from edge_runtime.boring.records import INDICES
from edge_runtime.site.sections import Machine

_LEAST_PENETRATION_MM = 1e-6  # any less, and the contact angle rounds to 0


def indices(
    machine: Machine, thrust_kn: float, torque_knm: float, penetration_mm_rev: float
) -> dict[str, float]:
    """The indices by name. One that needs a size the site has not given is NaN."""
    found = dict.fromkeys(INDICES, math.nan)
    if not (penetration_mm_rev > 0 and thrust_kn > 0):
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
            cutting_knm = 0.3 * machine.diameter_m * thrust_kn * math.tan(contact_angle / 2)
            found["torque_ratio"] = torque_knm / (cutting_knm + (machine.idle_torque_knm or 0))
    return found

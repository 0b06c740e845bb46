"""The two warnings: weak ground, and thrust that is being lost to friction. They need no model.

Ground is weak by either of two measures. Against this drive, it takes far less torque for each
millimetre than usual, and less load too. Against all drives, its cutters carry too little.
"""

import math
from collections.abc import Mapping, Sequence

from edge_runtime.boring.indices import disc_share, has_discs
from edge_runtime.site.config import Site
from edge_runtime.site.sections import Machine

WEAK_TPI_SHARE = 0.5
# After very hard rock, good rock has a low TPI too, but its loads have not fallen.
_FALLEN_TORQUE_SHARE, _FALLEN_THRUST_SHARE = 0.85, 0.7
# Cutter loads. Sound rock gave about 260 kN on both field tunnels.
_WEAK_KN = 105.0
_WEAK_DRIVE_KN, _NOT_SOUND_KN = 158.0, 200.0  # the second is the line on a drive under the first
_USUAL_PENETRATION_MM, _USUAL_RIM, _LEAST_RIM_SHARE = 8.0, 48.0, 0.7

_FRICTION_BITE_SHARE = 0.75
_FRICTION_THRUST_SHARE = 0.9
_FRICTION_TPI_SHARE = 0.9  # hard rock at the thrust limit bites poorly too, but its TPI holds

Normal = Mapping[str, float]  # the drive's medians, by the names in `measures`; NaN at its start


def measures(core: Sequence[float]) -> dict[str, float]:
    """The bite stands in for the torque ratio, and needs no sizes."""
    thrust, torque, _, _, penetration = core
    return {
        "tpi": torque / penetration,
        "thrust_per_rev": thrust / penetration,
        "bite": torque / (thrust * math.sqrt(penetration)),
    }


def cutter_load_kn(machine: Machine, thrust_kn: float, rpm: float, penetration_mm: float) -> float:
    """The force on one cutter at a usual penetration, less where the driver has slowed the head."""
    if not (machine.cutters and machine.diameter_m):
        return math.nan
    rim_share = min(max(rpm * machine.diameter_m / _USUAL_RIM, _LEAST_RIM_SHARE), 1.0)
    easing: float = (_USUAL_PENETRATION_MM / penetration_mm) ** 0.15 * rim_share**0.5
    return thrust_kn / machine.cutters / disc_share(machine) * easing


def weak_below_tpi(site: Site, normal: Normal) -> float:
    return site.boring.weak_ground_line * WEAK_TPI_SHARE * normal["tpi"]


def is_weak(site: Site, core: Sequence[float], normal: Normal) -> bool | None:
    """None where a channel is at fault and the others do not show weak ground."""
    thrust, torque, rpm, _, penetration = core
    machine, line = site.machine, site.boring.weak_ground_line
    if not (penetration <= 0 or rpm <= 0):
        fallen = (
            torque < _FALLEN_TORQUE_SHARE * normal["torque_knm"]
            or thrust < _FALLEN_THRUST_SHARE * normal["thrust_kn"]
        )
        if fallen and torque / penetration < weak_below_tpi(site, normal):
            return True
        usual = (normal["thrust_kn"], normal["rpm"], normal["penetration_mm_rev"])
        usual = (thrust, rpm, penetration) if math.isnan(usual[0]) else usual
        if has_discs(machine, max(rpm, usual[1])):
            in_weak_drive = cutter_load_kn(machine, *usual) < line * _WEAK_DRIVE_KN
            least_kn = line * (_NOT_SOUND_KN if in_weak_drive else _WEAK_KN)
            if cutter_load_kn(machine, thrust, rpm, penetration) < least_kn:
                return True
    return None if math.isnan(sum(core)) else False


def has_friction(core: Sequence[float], normal: Normal) -> bool:
    if not min(core[0], core[4]) > 0:
        return False
    now = measures(core)
    return (
        now["bite"] < _FRICTION_BITE_SHARE * normal["bite"]
        and core[0] > _FRICTION_THRUST_SHARE * normal["thrust_kn"]
        and now["tpi"] < _FRICTION_TPI_SHARE * normal["tpi"]
    )

"""The two warnings: weak ground, and thrust that is being lost to friction. They need no model.

Ground is weak by either of two measures. Against this drive, it takes far less torque for each
millimetre than usual, and less load too. Against all drives, its cutters carry too little.

A warning that is on is judged by lines that lie nearer to sound ground, so that one zone gives one
alarm. "Usual" is of ground that was not warned, so that a long zone never becomes it.
"""

import math
from collections.abc import Mapping, Sequence

from edge_runtime.boring.indices import deciding_key, disc_share, has_discs
from edge_runtime.site.config import Site
from edge_runtime.site.sections import Machine

WEAK_TPI_SHARE = 0.5
_LOWEST_TPI_LINE = 0.7
HELD = 1.25  # moves a warning's lines towards sound ground while it is on
# After very hard rock, good rock has a low TPI too, but its loads have not fallen. These two
# take no HELD margin: with one, a warning would stay on through that good rock.
_FALLEN_TORQUE_SHARE, _FALLEN_THRUST_SHARE = 0.85, 0.7
# Cutter loads. Sound rock gave about 260 kN on both field tunnels.
_WEAK_KN = 105.0
_WEAK_DRIVE_KN, _NOT_SOUND_KN = 158.0, 200.0  # the second is the line on a drive under the first
_USUAL_PENETRATION_MM, _USUAL_RIM, _LEAST_RIM_SHARE = 8.0, 48.0, 0.7

_FRICTION_BITE_SHARE = 0.75
_FRICTION_THRUST_SHARE = 0.9
_FRICTION_TORQUE_SHARE = 1.1  # after a light launch, torque rises too
_FRICTION_TPI_SHARE = 0.9  # hard rock at the thrust limit bites poorly too, but its TPI holds

Medians = Mapping[str, float]  # by the names in CORE and in `measures`; NaN at a drive's start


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


def weak_below_tpi(site: Site, usual: Medians) -> float:
    """The usual is already this site's own, so soft rock moves this line only a little."""
    return max(site.boring.weak_ground_line, _LOWEST_TPI_LINE) * WEAK_TPI_SHARE * usual["tpi"]


def is_weak(
    site: Site, core: Sequence[float], usual: Medians, drive: Medians, held: bool = False
) -> bool | None:
    """None where it cannot be told: a channel is at fault, or a key that decides it is missing.

    `usual` is of sound ground, and `drive` of all ground. `held` says that the warning is on.
    """
    thrust, torque, rpm, _, penetration = core
    machine, margin = site.machine, HELD if held else 1.0
    if math.isnan(sum(core)) and held:
        return True
    if not (penetration <= 0 or rpm <= 0):
        fallen = (
            torque < _FALLEN_TORQUE_SHARE * usual["torque_knm"]
            or thrust < _FALLEN_THRUST_SHARE * usual["thrust_kn"]
        )
        if fallen and torque / penetration < margin * weak_below_tpi(site, usual):
            return True
        so_far = (drive["thrust_kn"], drive["rpm"], drive["penetration_mm_rev"])
        so_far = (thrust, rpm, penetration) if math.isnan(so_far[0]) else so_far
        load_kn, line = (
            cutter_load_kn(machine, thrust, rpm, penetration),
            site.boring.weak_ground_line,
        )
        top_rpm = max(rpm, so_far[1], usual["rpm"])
        if load_kn < line * _NOT_SOUND_KN and has_discs(machine, top_rpm):
            in_weak_drive = cutter_load_kn(machine, *so_far) < line * _WEAK_DRIVE_KN
            least_kn = line * (_NOT_SOUND_KN if in_weak_drive else margin * _WEAK_KN)
            if load_kn < least_kn:
                return None if deciding_key(machine, top_rpm) else True
    return None if math.isnan(sum(core)) else False


def has_friction(site: Site, core: Sequence[float], usual: Medians, held: bool = False) -> bool:
    """Only discs have a bite to lose. In soil, and behind a long pipe, most thrust is friction."""
    thrust, torque, rpm, _, penetration = core
    if math.isnan(thrust + torque + penetration) or not min(thrust, penetration) > 0:
        return held
    margin = math.sqrt(HELD) if held else 1.0
    return (
        torque / (thrust * math.sqrt(penetration)) < margin * _FRICTION_BITE_SHARE * usual["bite"]
        and thrust * margin > _FRICTION_THRUST_SHARE * usual["thrust_kn"]
        and torque < margin * _FRICTION_TORQUE_SHARE * usual["torque_knm"]
        and torque / penetration < margin * _FRICTION_TPI_SHARE * usual["tpi"]
        and has_discs(site.machine, top_rpm := max(usual["rpm"], rpm))
        and deciding_key(site.machine, top_rpm) != "machine.type"
    )

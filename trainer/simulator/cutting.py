"""The Colorado School of Mines (CSM) model of the forces on one disc cutter in intact rock."""

import numpy as np
from numpy.typing import ArrayLike

from edge_runtime.common.arrays import Floats

CUTTER_RADIUS_MM = 241.3
NEW_TIP_WIDTH_MM = 19.0
SPACING_MM = 85.0


def cutter_forces_kn(
    ucs_mpa: ArrayLike,
    bts_mpa: ArrayLike,
    penetration_mm_rev: ArrayLike,
    tip_width_mm: float = NEW_TIP_WIDTH_MM,
) -> tuple[Floats, Floats]:
    """The normal force and the rolling force."""
    contact_angle = np.arccos(1 - np.asarray(penetration_mm_rev) / CUTTER_RADIUS_MM)
    strength = np.square(ucs_mpa) * np.asarray(bts_mpa)
    contact_mm = contact_angle * np.sqrt(CUTTER_RADIUS_MM * tip_width_mm)
    pressure_mpa = 2.12 * np.cbrt(strength * SPACING_MM / contact_mm)
    total_kn = pressure_mpa * contact_angle * CUTTER_RADIUS_MM * tip_width_mm / 1000
    return total_kn * np.cos(contact_angle / 2), total_kn * np.sin(contact_angle / 2)

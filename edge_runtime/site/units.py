"""Roles, and the factors that bring each role's unit to the standard one."""

import math

from edge_runtime.common.text import unit_key

_TONNE_FORCE_KN = 9.80665
_LENGTHS_M = {"m": 1.0, "mm": 0.001, "cm": 0.01, "km": 1000.0, "ft": 0.3048, "in": 0.0254}

# The first unit of each role is its standard one.
UNIT_FACTORS: dict[str, dict[str, float]] = {
    "time": {"s": 1.0, "ms": 0.001},
    "chainage": _LENGTHS_M,
    "from": _LENGTHS_M,  # the ends of a row that is a window
    "to": _LENGTHS_M,
    "stroke": {"mm": 1.0} | {unit: 1000 * metres for unit, metres in _LENGTHS_M.items()},
    "thrust": {"kN": 1.0, "MN": 1000.0, "N": 0.001, "t": _TONNE_FORCE_KN, "tf": _TONNE_FORCE_KN,
               "kip": 4.4482216, "lbf": 0.0044482216},
    "torque": {"kNm": 1.0, "MNm": 1000.0, "Nm": 0.001, "tm": _TONNE_FORCE_KN,
               "tfm": _TONNE_FORCE_KN, "kipft": 1.3558179, "lbfft": 0.0013558179},
    "rpm": {"rpm": 1.0, "r/min": 1.0, "rev/min": 1.0, "1/min": 1.0, "U/min": 1.0, "min-1": 1.0,
            "rev/s": 60.0, "rad/s": 60 / math.tau},
    "speed": {"mm/min": 1.0, "cm/min": 10.0, "m/min": 1000.0, "m/h": 1000 / 60, "mm/s": 60.0,
              "in/min": 25.4, "ft/h": 304.8 / 60},
    "penetration": {"mm/rev": 1.0, "mm/r": 1.0, "mm/U": 1.0, "mm/rot": 1.0, "in/rev": 25.4},
}  # fmt: skip
ROLES = (*UNIT_FACTORS, "ring", "heartbeat", "ignore")


def standard_factor(role: str, unit: str) -> float | None:
    """What to multiply by to get the role's standard unit; None for a unit the role cannot have."""
    if role not in UNIT_FACTORS:
        return 1.0
    if role == "time" and not unit:
        return 1.0
    return {unit_key(u): factor for u, factor in UNIT_FACTORS[role].items()}.get(unit_key(unit))

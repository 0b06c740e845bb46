"""Roles, and the factors that bring each role's unit to the standard one."""

import math
import re
from functools import lru_cache

from edge_runtime.common.text import is_unit, plain_text, unit_key

_TONNE_FORCE_KN = 9.80665
_LENGTHS_M = {"m": 1.0, "mm": 0.001, "cm": 0.01, "km": 1000.0, "ft": 0.3048, "in": 0.0254}

# The first unit of each role is its standard one.
UNIT_FACTORS: dict[str, dict[str, float]] = {
    "time": {"s": 1.0, "ms": 0.001},
    "chainage": _LENGTHS_M,
    "from": _LENGTHS_M,  # the ends of a row that is a window
    "to": _LENGTHS_M,
    "length": _LENGTHS_M,  # of such a row
    "stroke": {"mm": 1.0} | {unit: 1000 * metres for unit, metres in _LENGTHS_M.items()},
    "thrust": {"kN": 1.0, "MN": 1000.0, "N": 0.001, "t": _TONNE_FORCE_KN, "tf": _TONNE_FORCE_KN,
               "kip": 4.4482216, "lbf": 0.0044482216, "kgf": _TONNE_FORCE_KN / 1000},
    "torque": {"kNm": 1.0, "MNm": 1000.0, "Nm": 0.001, "tm": _TONNE_FORCE_KN,
               "tfm": _TONNE_FORCE_KN, "kipft": 1.3558179, "lbfft": 0.0013558179,
               "kgfm": _TONNE_FORCE_KN / 1000},
    "rpm": {"rpm": 1.0, "r/min": 1.0, "rev/min": 1.0, "1/min": 1.0, "U/min": 1.0, "min-1": 1.0,
            "rev/s": 60.0, "rad/s": 60 / math.tau, "deg/s": 1 / 6},
    "speed": {"mm/min": 1.0, "cm/min": 10.0, "m/min": 1000.0, "m/h": 1000 / 60, "mm/s": 60.0,
              "in/min": 25.4, "ft/h": 304.8 / 60},
    "penetration": {"mm/rev": 1.0, "mm/r": 1.0, "mm/U": 1.0, "mm/rot": 1.0, "in/rev": 25.4},
}  # fmt: skip
ROLES = (*UNIT_FACTORS, "ring", "heartbeat", "ignore")


_SPELLINGS = {
    r"(ton(ne)?s?|吨)f?(?=m?$)": "t", "千牛": "kn", "兆牛": "mn", "毫米": "mm", "米": "m",
    "分钟?": "min", r"\b(tr|giri)\b|转": "rev", r"/(hr|hour)$": "/h", r"^met(re|er)s?$": "m",
    "^(/min|r/m|rpm/min)$": "rpm", "/rpm$": "/rev", "n/m$": "nm", "^kips": "kip",
    "^kg(?=m?$)": "kgf", "^[°º度]/": "deg/",
}  # fmt: skip
_MULTIPLE = re.compile(r"[x×*]? ?(0[.,]0*1|10+) ?(?=[^\W\d])")
_POWER_OF_TEN = re.compile(r"(?<![\d.,])10\^?([1-6])(?!\d)")  # plain text makes 103 of 10³
MEAN_SUFFIX = re.compile(r"(?i)[\s_,]+(mean|avg|average)$")


@lru_cache(maxsize=256)
def standard_factor(role: str, unit: str) -> float | None:
    """What to multiply by to get the role's standard unit; None for a unit the role cannot have."""
    if role not in UNIT_FACTORS or (role == "time" and not unit):
        return 1.0
    unit = _POWER_OF_TEN.sub(lambda power: str(10 ** int(power[1])), plain_text(unit))
    unit = unit.replace("daN", "10N")
    times = _MULTIPLE.match(unit)  # as in 0.1 mm
    key = unit_key(unit[times.end() :] if times else unit)
    for spelling, usual in _SPELLINGS.items():
        key = re.sub(spelling, usual, key)
    factor = {unit_key(u): factor for u, factor in UNIT_FACTORS[role].items()}.get(key)
    return factor * float(times[1].replace(",", ".")) if factor and times else factor


@lru_cache(maxsize=256)
def stated_unit(name: str, unit: str) -> str:
    """The header's `unit` for a column, or else the one that ends a name such as Thrust/kN."""
    name = MEAN_SUFFIX.sub("", name[:300])
    marks = re.finditer(r"[\s_/,]+|[ぁ-힣](?=[A-Za-z])", name)  # Chinese needs no space before it
    ends = (name[mark.end() :] for mark in marks)
    spelt = (re.sub(r"(?i)_(per_)?(?=min|rev|h$|s$)", "/", end) for end in ends)
    # A lone capital is likelier a symbol, as in Total T. CV and MV end the names of tags.
    known = (end for end in spelt if is_unit(end) and not re.fullmatch("[^tm%]|[CM]V", end))
    return unit if is_unit(unit) else next(known, unit)

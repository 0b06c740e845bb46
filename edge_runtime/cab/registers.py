"""The panel's register map, which docs/registers.md describes. Codes are never renumbered."""

import math
import struct
from collections.abc import Sequence

from edge_runtime.boring.records import CORE, INDICES, Phase
from edge_runtime.cab.behind import PartNow
from edge_runtime.cab.present import Present
from edge_runtime.live.validity import Condition
from edge_runtime.models.estimate import Interval
from edge_runtime.site.rock import ROMAN_CLASSES

MAP_VERSION = 1
REGISTERS = 100  # few enough for one request, so that a panel can read one moment whole
NO_CODE = 0xFFFF
NO_NUMBER = -0x7FFF_FFFF  # neither of its registers is 0
_CODES = 20

CONDITION_CODES = {
    Condition.LIVE: 1,
    Condition.STOPPED: 2,
    Condition.WAITING: 3,
    Condition.NO_MODEL: 4,
    Condition.WITHHELD: 5,
    Condition.MODEL_FAILED: 6,
    Condition.MODEL_LOADING: 7,
    Condition.WEAK: 10,
    Condition.HIGH_FRICTION: 11,
    Condition.UNFAMILIAR: 12,
    Condition.POSITION_FAULT: 13,
    Condition.CONNECTING: 20,
    Condition.NO_PLC: 21,
    Condition.FROZEN: 22,
    Condition.CHANNEL_FAULT: 23,
    Condition.HUNG: 24,
}
PHASE_CODES: dict[Phase | None, int] = {
    Phase.IDLE: 1,
    Phase.FREE_SPIN: 2,
    Phase.FREE_PUSH: 3,
    Phase.RAMP_UP: 4,
    Phase.STEADY: 5,
    Phase.REGRIP: 6,
    Phase.STALLED: 7,
}
_TREND_CODES: dict[str | None, int] = {"softer": 1, "steady": 2, "harder": 3}
_NO_INTERVAL = Interval(math.nan, math.nan, math.nan)


def encode(moment: Present, heartbeat: int, parts: Sequence[PartNow] = ()) -> bytes:
    metre = moment.provisional
    rock = metre.rock if metre else None
    numbers = rock.numbers if rock else {}
    intervals = [numbers.get("ucs_mpa"), numbers.get("jf_per_m"), rock and rock.expected_speed]
    rock_class, group = (rock.rock_class, rock.group) if rock else (None, None)
    valid = [moment.phase, metre, *intervals, rock_class, group]
    damaged = any(notice.code.startswith("database_") for notice in moment.notices)
    faults = [moment.recording_fault, moment.model_fault, moment.refused, damaged]
    age_s = moment.sample_age_s
    codes = [
        heartbeat,
        MAP_VERSION,
        CONDITION_CODES[moment.standing],
        _bits([part is not None for part in valid]),
        None if math.isnan(age_s) else min(round(age_s * 10), NO_CODE - 1),
        PHASE_CODES.get(moment.phase),
        _TREND_CODES.get(moment.trend),
        metre.weak_ground if metre else None,
        metre.high_friction if metre else None,
        None if rock is None or rock.familiar is None else not rock.familiar,
        _bits([bool(fault) for fault in faults]),
        _class_code(rock_class, moment.classes),
        _percent(rock.class_probabilities.get(rock_class)) if rock and rock_class else None,
        ord(group) - ord("A") + 1 if group else None,
        _percent(rock.weak_chance) if rock else None,
        rock.starter if rock else None,
    ]
    values = [
        moment.chainage_m,
        *(n for found in intervals for n in _value_and_range(found or _NO_INTERVAL)),
        *(metre.measured[name] if metre else math.nan for name in (*CORE, *INDICES)),
        moment.change_percent,
        metre.covered_m if metre else math.nan,
        moment.unconfirmed_m,
    ]
    for part in parts:
        code = _class_code(part.rock_class, moment.classes)
        values += part.chainage_m, part.warned_in_m, code or math.nan
    values += [math.nan] * ((REGISTERS - _CODES) // 2 - len(values))
    return struct.pack(
        f">{len(codes)}Hq{len(values)}i",
        *(NO_CODE if code is None else code for code in codes),
        -1 if moment.model is None else int(moment.model),
        *map(_hundredths, values),
    )


def _value_and_range(interval: Interval) -> tuple[float, float, float]:
    return interval.value, interval.low, interval.high


def _bits(flags: list[bool]) -> int:
    return sum(flag << place for place, flag in enumerate(flags))


def _percent(share: float | None) -> int | None:
    return round(100 * share) if share is not None and 0 <= share <= 1 else None


def _class_code(rock_class: str | None, classes: tuple[str, ...]) -> int | None:
    if rock_class in ROMAN_CLASSES:
        return 1 + ROMAN_CLASSES.index(rock_class)
    return 101 + classes.index(rock_class) if rock_class in classes else None


def _hundredths(value: float) -> int:
    return round(value * 100) if abs(value) < 2e7 else NO_NUMBER

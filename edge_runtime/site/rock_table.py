"""Headings, chainages and classes as geologists write them, for the office and the machine."""

import re
from collections.abc import Sequence

import msgspec

from edge_runtime.common.header import Wanted
from edge_runtime.common.numbers import is_missing, read_number
from edge_runtime.common.text import name_key, plain_text
from edge_runtime.site.channels import USUAL_MARKERS
from edge_runtime.site.rock import STANDARD_CLASSES, Rock

# What each column may be called when site.toml does not name it.
USUAL_COLUMNS = {
    "chainage": ("m", "chainage_m", "station", "桩号", "里程"),
    "from": (
        *("m", "from_m", "chainage_from", "from_chainage", "start_chainage", "chainage_start"),
        *("起始桩号", "起始里程", "起点桩号", "von"),
    ),
    "to": (
        *("m", "to_m", "chainage_to", "to_chainage", "end_chainage", "chainage_end"),
        *("结束桩号", "终止桩号", "结束里程", "终止里程", "终点桩号", "bis"),
    ),
    "ucs_mpa": ("MPa", "ucs", "单轴抗压强度"),
    "jf_per_m": ("1/m", "jf", "joint_frequency", "节理频率"),
    "rock_class": (
        *("", "围岩等级", "围岩级别", "围岩类别", "Gebirgsklasse"),
        *("rock_mass_class", "ground_class", "class"),
    ),
    "rmr": ("", "rmr89", "rmr_value", "rock_mass_rating", "RMR值"),
    "q": ("", "q_value", "q_index", "barton_q", "Q值", "Q-Wert"),
    "point_load": ("MPa", "is50", "is50_mpa", "point_load_mpa", "point_load_index", "点荷载强度"),
    "schmidt": ("", "schmidt_rebound", "schmidt_hammer", "rebound_number", "回弹值", "回弹"),
    "lithology": ("", "rock_type", "岩性", "围岩性质", "Lithologie", "Gestein"),
}
UNIT_SPELLINGS = {
    "m": ("m", "metre", "metres", "meter", "meters", "米"),
    "MPa": ("MPa", "N/mm2", "MN/m2", "兆帕"),
    "1/m": ("1/m", "/m", "m-1", "per m", "joints/m", "条/m", "条/米"),
}
WRONG_UNITS = {
    "m": ("km", "cm", "mm", "ft"),
    "MPa": ("Pa", "kPa", "GPa", "bar", "psi", "ksi", "kg/cm2", "kgf/cm2", "kN/m2"),
    "1/m": ("1/ft", "/ft"),
}

_ROMAN = ("I", "II", "III", "IV", "V", "VI")
_NUMERALS = {
    **{numeral.lower(): numeral for numeral in _ROMAN},
    **dict(zip("123456", _ROMAN, strict=True)),
    **dict(zip("一二三四五六", _ROMAN, strict=True)),
}
_NUMERAL = r"(iii|ii|iv|vi|i|v|[1-6](?:[.,]0+)?|[一二三四五六](?=[级类]|$))"
_CLASS = re.compile(
    rf"(?:(?:rock ?)?(?:class|grade|klasse) ?)?{_NUMERAL}"
    r"(?: ?[-_]?[a-e]\d?|(?<=[iv]) ?[-_]?[1-3])?[+-]? ?(?:\(.*\)|[\u4e00-\u9fff][^\div]*)?"
)
RANGE_SIGN = re.compile(r" ?(?:[-–—~至到]|\.\.+|\bto\b|\bbis\b) ?")
_CLASS_WORDS = re.compile(r"^(?:rock ?)?(?:class|grade|klasse|type) ?|[级类]$")
_NOT_MAPPED = re.compile(r"no (core|data|sample)|not? (mapped|logged)|unknown|tbd|无岩[芯心]|未.+")


def rock_column(key: str, name: str | None) -> Wanted:
    unit, *aliases = USUAL_COLUMNS.get(key, ("",))
    return Wanted(
        name or key,
        unit,
        as_text=True,
        aliases=() if name else tuple(aliases),
        other_units=UNIT_SPELLINGS.get(unit, ()) + WRONG_UNITS.get(unit, ()),
    )


class UnknownClass(ValueError):
    """A name, but none of the site's classes."""


def with_usual_columns(rock: Rock) -> Rock:
    """For a table from another party, which will not share the headings that the site names."""
    named = (key for key in rock.__struct_fields__ if key.rstrip("_") in USUAL_COLUMNS)
    return msgspec.structs.replace(rock, **dict.fromkeys(named))


def read_chainage(cell: str, mark: str | None = ".") -> float:
    """In metres, from a number or from kilometres + metres. Raises ValueError."""
    metres = read_number(cell, mark, "m")
    if not abs(metres) < 1e9 or metres in USUAL_MARKERS:
        raise ValueError(cell)
    return metres


def read_class(cell: str, classes: Sequence[str] = STANDARD_CLASSES) -> tuple[str, str]:
    """The best and the poorest of `classes` that the cell allows.

    ValueError where it says that there is no class, and UnknownClass where it is another name.
    """
    text = " ".join(plain_text(cell[:200]).casefold().split()).rstrip(".。,;")
    if found := _classes_meant(text, classes):
        return found[0], found[-1]
    if halfway := re.fullmatch(r"([1-5])[.,]\d+", text):
        text = f"{halfway[1]}-{int(halfway[1]) + 1}"
    ends = [_classes_meant(end, classes) for end in RANGE_SIGN.split(re.sub("[/、]", "-", text), 1)]
    if all(ends):
        found = sorted({*ends[0], *ends[-1]}, key=classes.index)
        return found[0], found[-1]
    if is_missing(cell) or _NOT_MAPPED.fullmatch(text) or re.fullmatch(r"-9{3,}(\.0*)?", text):
        raise ValueError("is not a class")
    if len(cell) > 100:
        raise ValueError("is too long for a class")
    raise UnknownClass(f"is none of the classes in rock.classes, {', '.join(classes)}")


def _classes_meant(text: str, classes: Sequence[str]) -> list[str]:
    """By the name itself, or else by its numeral: Ⅲb is III, and III is a site's IIIa and IIIb."""
    for key_of in (name_key, lambda name: _CLASS_WORDS.sub("", name_key(name)), _numeral):
        key = key_of(text)
        if key and (found := [name for name in classes if key_of(name) == key]):
            return found
    return []


def _numeral(text: str) -> str:
    found = _CLASS.fullmatch(plain_text(text).casefold())
    return _NUMERALS[re.sub(r"[.,]0+", "", found[1])] if found else ""

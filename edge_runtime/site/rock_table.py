"""Headings, chainages and classes as geologists write them, for the office and the machine."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import product

import msgspec

from edge_runtime.common.header import Header, Wanted
from edge_runtime.common.numbers import KILOMETRES, is_missing, read_number
from edge_runtime.common.text import name_key, plain_text
from edge_runtime.site.channels import USUAL_MARKERS
from edge_runtime.site.rock import STANDARD_CLASSES, Rock

# Words of headings, in rock tables and in logs.
PLACE_WORDS = (
    *("chainage", "station", "ch", "sta", "pk", "kp", "tm", "tunnelmeter", "mileage"),
    *("桩号", "里程", "Kilometrierung", "Stationierung", "progressiva", "prog", "progr", "abscisa"),
)
START_WORDS = (
    *("from", "start", "begin", "beginning", "起始", "起点", "开始", "起", "von", "Anfang"),
    *("da", "inizio", "iniziale", "de", "début", "desde", "inicio", "inicial"),
)
END_WORDS = (
    *("to", "end", "finish", "结束", "终止", "终点", "截止", "止", "bis", "Ende"),
    *("a", "à", "fine", "finale", "fin", "hasta", "final"),
)


def _end_names(words: Sequence[str]) -> tuple[str, ...]:
    """A bare word comes last, since "start" may be a date."""
    pairs = [f"{a} {b}" for pair in product(PLACE_WORDS, words) for a, b in (pair, pair[::-1])]
    return (*(f"{name}_m" for name in (words[0], *pairs[:2])), *pairs, *words)


# Each column's unit, and what it may be called when site.toml does not name it.
USUAL_COLUMNS = {
    "chainage": (
        *("m", "chainage_m", *PLACE_WORDS, "chainage range"),
        *(
            form.format(word)
            for form in ("{}段", "{}范围", "起止{}", "起讫{}")
            for word in ("桩号", "里程")
        ),
    ),
    "from": ("m", *_end_names(START_WORDS)),
    "to": ("m", *_end_names(END_WORDS)),
    "ucs_mpa": (
        *(
            "MPa",
            "ucs",
            "uniaxial compressive strength",
            "unconfined compressive strength",
            "σc",
            "σci",
        ),
        *("Rc", "RCS", "Druckfestigkeit", "单轴抗压强度", "饱和单轴抗压强度", "单轴饱和抗压强度"),
    ),
    "jf_per_m": ("1/m", "jf", "joint_frequency", "节理频率"),
    "rock_class": (
        *("", "围岩等级", "围岩级别", "围岩类别", "围岩分类", "围岩分级", "Gebirgsklasse"),
        *("rock_mass_class", "ground_class", "rmr_class", "class", "classe", "clase", "Klasse"),
        *("classe_rmr", "clase_rmr"),
    ),
    "rmr": ("", "rmr89", "rmr_value", "rock_mass_rating", "RMR值"),
    "q": ("", "q_value", "q_index", "barton_q", "Q值", "Q-Wert"),
    "point_load": ("MPa", "is50", "is50_mpa", "point_load_mpa", "point_load_index", "点荷载强度"),
    "schmidt": ("", "schmidt_rebound", "schmidt_hammer", "rebound_number", "回弹值", "回弹"),
    "lithology": (
        "",
        "rock_type",
        "岩性",
        "地层岩性",
        "围岩性质",
        "Lithologie",
        "Litología",
        "Litologia",
        "Gestein",
    ),
}
# These say how a row's rock counts, and are known by their usual names alone.
SHARE, RATE, LENGTH = "share", "advance_m_day", "length"
_ROW_COLUMNS = {
    LENGTH: ("m", "length_m", "长度", "段长", "Länge", "lunghezza", "longitud", "longueur"),
    SHARE: (
        *("%", "proportion", "percentage", "percent", "fraction", "probability", "distribution"),
        *("比例", "占比", "所占比例", "百分比", "Anteil", "percentuale", "porcentaje", "%"),
    ),
    RATE: (
        "m/day",
        *(f"{name} m/{day}" for name in ("advance", "advance rate") for day in ("day", "d")),
        "日进尺",
    ),
}
UNIT_SPELLINGS = {
    "m/day": ("m/d", "m/天", "m"),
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
    r"(?: ?[-_]?[a-e]\d?|(?<=[iv]) ?[-_]?[1-3])?[+-]? ?(?:\(.*\)"
    r"|[-–:,] ?(?:very )?(?:good|fair|poor).*|[\u4e00-\u9fff][^\div]*)?"
)
RANGE_SIGN = re.compile(r" ?(?:[-–—~至到]|\.\.+|\bto\b|\bbis\b) ?")
_CLASS_WORDS = re.compile(r"^(?:rock ?)?(?:class|grade|klasse|type) ?|[级类]$")
_NOT_MAPPED = re.compile(r"no (core|data|sample)|not? (mapped|logged)|unknown|tbd|无岩[芯心]|未.+")
_BETWEEN_ENDS = re.compile(rf"(?<=[\dm]){RANGE_SIGN.pattern}")
_PLACE_WORD = re.compile(r"(?i)^\s*(ch|sta|tm)\.? ?(?=\d)")  # not Pk or Km, which count kilometres
_PERCENT = re.compile(r"(?<![\d.,])(\d{1,3}(?:[.,]\d+)?) ?%")
_SHARES_SLACK = 0.021  # thirds are written as 33 %

Shares = tuple[tuple[str, float], ...]  # classes, best first, each with its part of the length


def rock_column(key: str, name: str | None) -> Wanted:
    unit, *aliases = (USUAL_COLUMNS | _ROW_COLUMNS).get(key, ("",))
    aliases += [f"{alias}/{unit}" for alias in (key, *aliases) if unit]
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


def is_below_header(header: Header, line: int, row: list[str]) -> bool:
    """A row such as "CH 2000, CH 2150, II" holds no plain number, and passes for more header."""
    return line > header.lines_used or (line > header.line and any(map(_PLACE_WORD.match, row)))


def read_chainage(cell: str, mark: str | None = ".") -> float:
    """In metres, from a number or from kilometres + metres. Raises ValueError."""
    metres = read_number(_PLACE_WORD.sub("", cell), mark, "m")
    if not abs(metres) < 1e9 or metres in USUAL_MARKERS:
        raise ValueError(cell)
    return metres


def read_extent(cells: Sequence[str], mark: str | None) -> tuple[float, float]:
    """From two cells, or from one such as K2+000~K2+150 or K2+000~150. Raises ValueError.

    A lone chainage is both ends.
    """
    if len(cells) == 2:
        return read_chainage(cells[0], mark), read_chainage(cells[1], mark)
    first, *rest = _BETWEEN_ENDS.split(" ".join(plain_text(cells[0][:100]).casefold().split()))
    (last,) = rest or [first]
    first_m, last_m = read_chainage(first, mark), read_chainage(last, mark)
    if KILOMETRES.fullmatch(first) and not KILOMETRES.fullmatch(last) and last_m < 1000:
        return first_m, first_m // 1000 * 1000 + last_m
    if 0 < last_m < first_m / 2 and not KILOMETRES.fullmatch(last):  # 12100-135, or a long way
        raise ValueError(last)
    return first_m, last_m


def read_share(cell: str, mark: str | None) -> float | None:
    with suppress(ValueError):
        return share if (share := read_number(cell, mark, "%")) >= 0 else None
    return None


def read_rate_m_day(cell: str, mark: str | None) -> float | None:
    """None where the tender gives none. Raises ValueError."""
    if (rate := read_number(cell, mark, "m/day")) <= 0:
        raise ValueError(cell)
    return None if math.isnan(rate) else rate


def parts_of_one(shares: Sequence[float | None]) -> list[float] | None:
    """None unless they are several, and make up a whole as fractions or as percentages."""
    given = [share for share in shares if share is not None]
    total = math.fsum(given)
    is_whole = any(abs(total / whole - 1) <= _SHARES_SLACK for whole in (1, 100))
    return (
        [share / total for share in given] if is_whole and 1 < len(given) == len(shares) else None
    )


def added_shares(names: Sequence[str], parts: Sequence[float], order: Sequence[str]) -> Shares:
    """Names that are not in `order` come last."""
    totals = dict.fromkeys([*order, *sorted(names)], 0.0)
    for name, part in sorted(zip(names, parts, strict=True)):
        totals[name] += part
    return tuple((name, round(total, 9)) for name, total in totals.items() if total)


def mean_rate_m_day(rates: Sequence[float | None], parts: Sequence[float]) -> float | None:
    """Over ground of which each part is bored at its own rate."""
    days = [part / (rate or math.nan) for rate, part in zip(rates, parts, strict=True) if part]
    return None if math.isnan(total := math.fsum(days)) else round(1 / total, 9)


def read_class_shares(cell: str, classes: Sequence[str]) -> Shares:
    """Of "90 % II, 10 % IV" or "II (90%) IV (10%)". Empty with no percentage. Raises ValueError."""
    pieces = _PERCENT.split(plain_text(cell[:200]))
    if not (percents := [float(piece.replace(",", ".")) for piece in pieces[1::2]]):
        return ()
    words = (
        re.sub(r"^[\W_]*(?:and |und )?|约?[占为]?约?[\W_]*$", "", word) for word in pieces[::2]
    )
    names = [read_class(word, classes)[1] for word in words if word]
    if len(names) != len(percents) or not (parts := parts_of_one([*percents, 0])):
        raise ValueError("has shares that do not add up to 100 %")
    return added_shares(names, parts[:-1], classes)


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
    text = plain_text(text).casefold()
    found = _CLASS.fullmatch(text.replace("l", "i") if re.fullmatch("l+v?", text) else text)
    return _NUMERALS[re.sub(r"[.,]0+", "", found[1])] if found else ""

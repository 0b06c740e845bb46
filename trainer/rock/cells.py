"""Chainages, rock classes and test values as geologists write them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from edge_runtime.boring.cleaning import USUAL_MARKERS
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.text import name_key
from edge_runtime.site.config import Site
from trainer.files.columns import ambiguous
from trainer.files.encodings import ENCODING_REMEDY
from trainer.files.header import quoted
from trainer.files.numbers import (
    AmbiguousNumber,
    decimal_mark,
    is_missing,
    plain_text,
    read_number,
)
from trainer.rock.columns import target_columns
from trainer.rock.labels import CLASS_TARGET, Label, LeftOut, RockLog

_KILOMETRES = re.compile(r"[^\W\d_]{0,6}\.? ?(-?)(\d{1,5}) ?\+ ?(\d{1,3}(?:[.,]\d+)?) ?m?")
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
_BETWEEN = re.compile(
    rf"{_NUMERAL}[a-e级类]? ?(?:[-–~/至到、]|to|bis) ?(?:iii|ii|iv|vi|i|v|(?<![iv].)[1-6]).{{0,3}}"
    r"|\d[.,]\d+"
)
_NOT_MAPPED = re.compile(r"no (core|data|sample)|not? (mapped|logged)|unknown|tbd|无岩[芯心]|未.+")
# What text turns into under the wrong encoding, and no class is called.
_GARBLED = re.compile(r"[\ufffd\x80-\x9f\ue000-\uf8ff¢¡¨˘ˇ]|[¤-ÿ]{4}|[a-z][\u4e00-\u9fff][a-z]")
_POSSIBLE = {"ucs_mpa": (1e-3, 700.0), "jf_per_m": (0.0, 1000.0)}


def read_chainage(cell: str, mark: str | None = ".") -> float:
    """In metres, from a number or from kilometres + metres. Raises ValueError."""
    if found := _KILOMETRES.fullmatch(" ".join(plain_text(cell[:100]).split())):
        metres = round(1000 * int(found[2]) + float(found[3].replace(",", ".")), 9)
        return -metres if found[1] else metres
    metres = read_number(cell, mark, "m")
    if not abs(metres) < 1e9 or metres in USUAL_MARKERS:
        raise ValueError(cell)
    return metres


def read_class(cell: str) -> str:
    """The main class in Roman ASCII, or any other name as written. ValueError if it is no class."""
    text = " ".join(plain_text(cell[:200]).casefold().split()).rstrip(".。,;")
    if found := _CLASS.fullmatch(text):
        return _NUMERALS[re.sub(r"[.,]0+", "", found[1])]
    if _BETWEEN.fullmatch(text):
        raise ValueError("lies between two classes")
    if is_missing(cell) or _NOT_MAPPED.fullmatch(text) or re.fullmatch(r"-9{3,}(\.0*)?", text):
        raise ValueError("is not a class")
    if len(cell) > 100:
        raise ValueError("is too long for a class")
    return " ".join(unicodedata.normalize("NFC", cell).split())


class LabelReader:
    """Gathers one file's labels, and what had to be left out. `cells` show its decimal mark."""

    def __init__(self, site: Site, cells: Iterable[str], usual_mark: str | None = None) -> None:
        self._columns = target_columns(site)
        self.mark = decimal_mark(cells) or usual_mark
        self.labels: dict[str, list[Label]] = {}
        self.left_out: list[LeftOut] = []
        self._spellings: dict[str, str] = {}
        self._impossible: Counter[str] = Counter()

    def add(
        self, place: str, cells: dict[str, str], from_m: float, to_m: float, row: int | None = None
    ) -> None:
        """`cells` are by target. An empty one is simply not known."""
        for target, cell in cells.items():
            if not cell.strip():
                continue
            name = self._columns[target].name
            try:
                value = (
                    self._class(place, cell)
                    if target == CLASS_TARGET
                    else self._number(target, cell)
                )
            except AmbiguousNumber:
                raise ambiguous(place, name, cell) from None
            except ValueError as why:
                self.left_out.append(LeftOut(place, target, f"{quoted(cell)} in {name} {why}"))
            else:
                label = Label(min(from_m, to_m), max(from_m, to_m), value, place, row)
                self.labels.setdefault(target, []).append(label)

    def _class(self, place: str, cell: str) -> str:
        if _GARBLED.search(cell):
            raise UserError(f"{place}: the class {quoted(cell)} is garbled. {ENCODING_REMEDY}")
        name = read_class(cell)
        return self._spellings.setdefault(name_key(name), name)

    def _number(self, target: str, cell: str) -> float:
        try:
            value = read_number(cell, self.mark, self._columns[target].unit)
        except ValueError:
            raise ValueError("is not a single number") from None
        if math.isnan(value) or value in USUAL_MARKERS:
            raise ValueError("is a missing value")
        low, high = _POSSIBLE.get(target, (-math.inf, math.inf))
        if not low <= value <= high:
            self._impossible[target] += value > high
            raise ValueError("is not possible for rock")
        return value

    def rock_log(self) -> RockLog:
        for target, count in self._impossible.items():
            if count > len(self.labels.get(target, ())):
                first = next(o for o in self.left_out if o.target == target and "rock" in o.reason)
                raise UserError(
                    f"{first.place}: {first.reason}, nor is most of that column. "
                    f"Convert it to {self._columns[target].unit}."
                )
        return RockLog(self.labels, self.left_out, _stray_class(self.labels.get(CLASS_TARGET, [])))


def _stray_class(labels: list[Label]) -> list[Event]:
    """One slip of the pen among classes I to V costs the models that know their order."""
    strays = [label for label in labels if label.value not in _ROMAN]
    if not 0 < len(strays) < len(labels) / 2:
        return []
    text = (
        f"{strays[0].place}: the class {quoted(str(strays[0].value))} is none of I to V, so all "
        "classes are learned as names with no order. If it is a slip, correct it. Rows with "
        f"such a class: {len(strays):,}."
    )
    return [Event("class_stray", "warning", text)]

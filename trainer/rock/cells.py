"""Turns the cells of a rock table into labels."""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from statistics import fmean

from msgspec.structs import replace

from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.numbers import AmbiguousNumber, decimal_mark, is_missing, read_number
from edge_runtime.common.text import ENCODING_REMEDY, is_garbled, name_key, plain_text, quoted
from edge_runtime.site.channels import USUAL_MARKERS
from edge_runtime.site.config import Site
from edge_runtime.site.rock import MAX_CLASSES, STANDARD_CLASSES
from edge_runtime.site.rock_table import (
    RANGE_SIGN,
    RATE,
    SHARE,
    UnknownClass,
    read_class,
    read_class_shares,
    read_rate_m_day,
    read_share,
)
from trainer.files.columns import ambiguous
from trainer.rock.columns import CLASS_INDICES, LITHOLOGY, STAND_INS, property_columns
from trainer.rock.labels import CLASS_TARGET, Label, LeftOut, RockLog

_BOUND = re.compile(r"(?:([>≥≧]=?|over|above|大于)|[<≤≦]=?|under|below|小于) ?(.+)")
_SPREAD = re.compile(r" ?(?:±|\+/-).*|(?<=\d) ?\([^()]*\d[^()]*\)$")
_RANGE_WEIGHT = 0.5
_INDEX_NAMES = CLASS_INDICES | STAND_INS


def read_range(cell: str, mark: str | None, unit: str = "") -> tuple[float, float]:
    """The ends of 80-100 or >250, or one number twice. ValueError where it is none of these."""
    text = _SPREAD.sub("", plain_text(cell[:200]).casefold())  # as in 120 ± 15, or 45 (30-60)
    with suppress(ValueError):
        return (read_number(re.sub(r"^(~|≈|约|ca?\.|approx\.?) ?", "", text), mark, unit),) * 2
    if bound := _BOUND.fullmatch(text):
        value = read_number(bound[2], mark, unit)
        return (value, math.inf) if bound[1] else (-math.inf, value)
    low, high = (read_number(end, mark, unit) for end in RANGE_SIGN.split(text))
    if not low <= high:
        raise ValueError(cell)
    return low, high


class LabelReader:
    """Gathers one file's labels, and what had to be left out. `cells` show its decimal mark."""

    def __init__(self, site: Site, cells: Iterable[str], usual_mark: str | None = None) -> None:
        self._rock, self._columns = site.rock, property_columns(site)
        self.mark = decimal_mark(cells) or usual_mark
        self.left_out: list[LeftOut] = []
        self._labels: dict[str, list[Label]] = {}
        self._other_classes: list[tuple[Label, LeftOut]] = []
        self._spellings: dict[str, str] = {}
        self._impossible: Counter[str] = Counter()

    def add(
        self, place: str, cells: dict[str, str], from_m: float, to_m: float, row: int | None = None
    ) -> None:
        """`cells` are by key. An empty one is simply not known."""
        blank = Label(min(from_m, to_m), max(from_m, to_m), "", place, row)
        share, rate = cells.get(SHARE, ""), cells.get(RATE, "")
        try:
            share_of_it, rate_m_day = read_share(share, self.mark), read_rate_m_day(rate, self.mark)
        except AmbiguousNumber as doubt:
            raise ambiguous(place, SHARE if str(doubt) == share else RATE, str(doubt)) from None
        except ValueError:
            raise ValueError(f"{quoted(rate)} is not a rate in metres a day") from None
        for key, cell in cells.items():
            if key in (SHARE, RATE) or not cell.strip() or (key == LITHOLOGY and is_missing(cell)):
                continue
            name = self._columns[key].name
            written = " ".join(f"{_INDEX_NAMES.get(key, '')} {cell[:200]}".split())
            blank = replace(blank, written=written, share=share_of_it, advance_m_day=rate_m_day)
            try:
                self._labels.setdefault(key, []).append(self._read(key, cell, blank))
            except AmbiguousNumber:
                raise ambiguous(place, name, cell) from None
            except ValueError as why:
                out = LeftOut(place, key, f"{quoted(cell)} in {name} {why}")
                if isinstance(why, UnknownClass):
                    self._other_classes.append((replace(blank, value=self._name(cell)), out))
                else:
                    self.left_out.append(out)

    def _read(self, key: str, cell: str, blank: Label) -> Label:
        if key == LITHOLOGY:
            return replace(blank, value=self._name(cell))
        if key != CLASS_TARGET:
            return self._number(key, cell, blank)
        if is_garbled(cell) and cell.strip() not in self._rock.classes:
            raise UserError(
                f"{blank.place}: the class {quoted(cell)} is garbled. {ENCODING_REMEDY}"
            )
        if shares := read_class_shares(cell, self._rock.classes):
            return blank.with_shares(shares)
        best, poorest = read_class(cell, self._rock.classes)
        return replace(blank, value=poorest, between=(best, poorest) if best != poorest else None)

    def _name(self, cell: str) -> str:
        name = " ".join(unicodedata.normalize("NFC", cell[:100]).split())
        return self._spellings.setdefault(name_key(name), name)

    def _number(self, key: str, cell: str, blank: Label) -> Label:
        least, most = self._rock.range_of(key)
        try:
            low, high = read_range(cell, self.mark, self._columns[key].unit or "%" * (most == 100))
        except ValueError:
            raise ValueError("is neither a number nor a range") from None
        stated = [end for end in (low, high) if not math.isinf(end)]
        if any(math.isnan(end) or end in USUAL_MARKERS for end in stated):
            raise ValueError("is a missing value")
        if not least <= stated[-1] <= most or stated[0] < min(least, 0):
            self._impossible[key] += stated[-1] > most
            raise ValueError("is not possible for rock")
        if low == high:
            return replace(blank, value=low)
        return replace(blank, value=fmean(stated), between=(low, high), weight=_RANGE_WEIGHT)

    def rock_log(self) -> RockLog:
        for key, count in self._impossible.items():
            if count > len(self._labels.get(key, ())):
                first = next(o for o in self.left_out if o.target == key and "rock" in o.reason)
                unit = self._columns[key].unit or "its usual scale"
                raise UserError(
                    f"{first.place}: {first.reason}, nor is most of that column. "
                    f"Convert it to {unit}."
                )
        found = {key: labels for key, labels in self._labels.items() if labels}
        left_out, findings = list(self.left_out), []
        others, known = self._other_classes, found.get(CLASS_TARGET, [])
        if self._rock.classes == STANDARD_CLASSES and len(others) > len(known):
            found[CLASS_TARGET] = [replace(one, between=None) for one in known]
            found[CLASS_TARGET] += [label for label, _ in others]
            findings.append(_unordered(found[CLASS_TARGET]))
        else:
            left_out += [out for _, out in others]
        indices = {key: found[key] for key in (*CLASS_INDICES, *STAND_INS) if key in found}
        lithology = found.pop(LITHOLOGY, [])
        labels = {k: v for k, v in found.items() if k not in indices or k in self._rock.targets}
        return RockLog(labels, left_out, findings, indices, lithology)


def _unordered(labels: list[Label]) -> Event:
    names = sorted({str(label.value) for label in labels})[:MAX_CLASSES]
    text = (
        f"{labels[-1].place}: the classes are not I to V, so their order, and which are weak, "
        f"is not known. Under [rock] in site.toml, list them best first, as classes = "
        f"{json.dumps(names, ensure_ascii=False)}, and set weak_from."
    )
    return Event("classes_unordered", "warning", text)

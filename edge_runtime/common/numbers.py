"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable

from edge_runtime.common.text import plain_text, unit_key

MISSING_WORDS = ("null", "NULL", "NA", "N/A", "#N/A", "#DIV/0!", "#VALUE!", "None", "-", "--")
_MISSING = re.compile(
    r"|null|nil|none|n/?a|n\.a\.|n\.?d\.?|k\.a\.|[+-]?(nan|inf|infinity|∞)|#.*|[-–—/\\?*.]+|无|空"
)
_SWITCHES = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0, "wahr": 1.0, "falsch": 0.0}
_PLAIN = re.compile(r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_PARTS = re.compile(r"([+-]?) ?([.,]?\d(?:[\d.,' ]*\d)?[.,]?(?:e[+-]?\d+)?)(-?) ?(.*)")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")

_RING = re.compile(r"[^\W\d_]{0,6}[ .#_-]{0,2}(?<!^-)(\d{1,6}) ?[^\W\d_]?")
_STATIONS = {"m": 1000, "ft": 100}  # what the number before the plus sign counts
_UP_TO = re.compile(r"(?<=\d) ?[-–—~～至] ?(?=\w)")
LONGEST_STRETCH = 200  # metres or rings

RING = "ring"  # as a unit
KILOMETRES = re.compile(r"[^\W\d_]{0,6}\.? ?(-?)(\d{1,5}) ?\+ ?(\d{1,3}(?:[.,]\d+)?) ?m?")


class AmbiguousNumber(Exception):
    """Such as 1,234 in a file that never shows which mark is its decimal one."""


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(plain_text(cell).casefold()) is not None


def read_number(cell: str, mark: str | None, unit: str = "") -> float:
    """NaN where the cell says that there is no value. ValueError where it is something else.

    `mark` is the file's decimal mark. It matters only for a number that could be read both ways.
    Metres may be written as a chainage, such as DK13+180, and a ring as R101.
    """
    text = plain_text(cell).casefold()
    if _MISSING.fullmatch(text):
        return math.nan
    if text in _SWITCHES:
        return _SWITCHES[text]
    if unit in _STATIONS and (found := KILOMETRES.fullmatch(" ".join(text[:100].split()))):
        length = round(_STATIONS[unit] * int(found[2]) + float(found[3].replace(",", ".")), 9)
        return -length if found[1] else length
    if unit == RING and (found := _RING.fullmatch(text)):
        return float(found[1])
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    parts = _PARTS.fullmatch(text) if len(text) < 400 else None
    if not parts or (parts[1] and parts[3]) or unit_key(parts[4]) not in ("", unit_key(unit)):
        raise ValueError(cell)
    digits = parts[2]
    if either := _EITHER_WAY.fullmatch(digits):
        if mark is None:
            raise AmbiguousNumber(cell)
        digits = digits if either[1] == mark else digits.replace(either[1], "")
    elif grouped := _GROUPED.fullmatch(digits):
        digits = digits.replace(grouped[1], "")
    if not _PLAIN.fullmatch(digits := digits.replace(",", ".")):
        raise ValueError(cell)
    value = -float(digits) if "-" in (parts[1], parts[3]) else float(digits)
    return value if math.isfinite(value) else math.nan


def read_ends(cell: str, mark: str | None, unit: str) -> tuple[float, float]:
    """Of a stretch in one cell, such as K3+000~K3+010 or rings 1-5. A lone number is both."""
    if unit not in ("m", RING) or len(ends := _UP_TO.split(cell)) != 2:
        return (number := read_number(cell, mark, unit)), number
    first, last = (read_number(end, mark, unit) for end in ends)
    if unit == RING and not 0 < last - first <= LONGEST_STRETCH:  # 12-1 is a part of ring 12
        return first, first
    if abs(last - first) > LONGEST_STRETCH:  # the second end may have been shortened
        raise ValueError(cell)
    return first, last


def read_logged(cell: str, mark: str | None, unit: str) -> float:
    """A log's cell as one number: a stretch's middle, or the first of several rings."""
    first, last = read_ends(cell, mark, unit)
    return first if unit == RING else first / 2 + last / 2


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of these cells show to be the decimal one, if any shows it."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        if cell.isascii() and "." not in cell and "," not in cell:
            continue
        parts = _PARTS.fullmatch(plain_text(cell[:100]).casefold().strip("()"))
        digits = parts[2] if parts else ""
        if grouped := _GROUPED.fullmatch(digits):
            if _EITHER_WAY.fullmatch(digits):
                continue
            if grouped[1] in votes:
                votes["." if grouped[1] == "," else ","] += 1
                continue
        marks = [character for character in digits if character in votes]
        if len(marks) == 1:
            votes[marks[0]] += 1
        if abs(votes["."] - votes[","]) >= 20:
            break
    return None if votes["."] == votes[","] else max(votes, key=votes.__getitem__)

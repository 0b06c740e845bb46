"""The cells of channels.csv, as people type them. Faults are ValueError, with the remedy."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any, get_args

from edge_runtime.site.channels import ByteOrder, Channel, Table, ValueType
from edge_runtime.site.files import choose_from
from edge_runtime.site.units import ROLES

MAX_MARKERS = 16
NUMBER_COLUMNS = ("scale", "offset", "min", "max")

_WORDS: dict[str, tuple[str, ...]] = {
    "role": ROLES,
    "table": get_args(Table),
    "type": get_args(ValueType),
    "byte_order": get_args(ByteOrder),
}
_OTHER_SPELLINGS = {
    "table": {
        "holdingregister": "holding", "holdingregisters": "holding", "inputregister": "input",
        "inputregisters": "input", "coils": "coil", "discreteinput": "discrete",
        "discreteinputs": "discrete",
    },
    "type": {  # the names of IEC 61131-3, which tag lists use
        "bool": "bit", "int": "int16", "uint": "uint16", "word": "uint16", "dint": "int32",
        "udint": "uint32", "dword": "uint32", "lint": "int64", "ulint": "uint64",
        "real": "float32", "float": "float32", "lreal": "float64", "double": "float64",
    },
}  # fmt: skip
_MAYBE_THOUSANDS = r"[+-]?[1-9]\d{0,2}([.,])\d{3}"
_SUMMED_BY_EXCEL = -999 - 9999


def word_key(word: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", word).casefold())


def decimal_mark(numbers: Iterable[str], separator: str) -> str:
    """The mark that the file's own numbers show, or else the one that goes with its separator."""
    marks = {
        match[1]
        for number in numbers
        if (match := re.fullmatch(r"[+-]?\d*([.,])\d+", number))
        and not re.fullmatch(_MAYBE_THOUSANDS, number)
    }
    if len(marks) == 1:
        return marks.pop()
    return "," if separator == ";" else "."


def channel_from(cells: dict[str, str], mark: str) -> Channel:
    """`cells` has only those that are filled."""
    if "name" not in cells:
        raise ValueError("the name is empty. Name the channel as the log does, or delete the row")
    values: dict[str, Any] = {}
    for column, cell in cells.items():
        text = unicodedata.normalize("NFKC", cell).replace("−", "-")
        if column in _WORDS:
            values[column] = _word(column, text)
        elif column in ("address", "bit"):
            values[column] = _whole_number(column, text)
        elif column in NUMBER_COLUMNS:
            values[column] = _number(column, text, mark)
        elif column == "missing":
            values[column] = _markers(text, mark)
        else:
            values[column] = cell
    return Channel(**values)


def _word(column: str, text: str) -> str:
    spellings = {word_key(word): word for word in _WORDS[column]}
    if word := (spellings | _OTHER_SPELLINGS.get(column, {})).get(word_key(text)):
        return word
    remedy = choose_from(text, _WORDS[column])
    raise ValueError(f"{text!r:.40} is not a {column}. {remedy}, or leave it empty")


def _whole_number(column: str, text: str) -> int:
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,4}", text):
        return int(text, 16)
    if match := re.fullmatch(r"([0-9]{1,9})([.,]00?)?", text):
        return int(match[1])
    raise ValueError(
        f"{column} is {text!r:.40}. Write a whole number in digits only; "
        "a bit's number goes in the bit column"
    )


def _number(column: str, text: str, mark: str) -> float:
    if (doubt := re.fullmatch(_MAYBE_THOUSANDS, text)) and doubt[1] != mark:
        raise ValueError(
            f"{column} is {text}, which could be a fraction or thousands. "
            f"Write {text.replace(doubt[1], mark)} or {text.replace(doubt[1], '')}"
        )
    if grouped := re.fullmatch(r"[+-]?[1-9]\d{0,2}([., '])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", text):
        text = text if doubt else text.replace(grouped[1], "")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{column} is {text!r:.40}. Write a plain number, such as 0{mark}1")
    return number


def _markers(text: str, mark: str) -> tuple[float, ...]:
    # A comma parts two markers unless it could belong to a number.
    words = re.split(r"[\s;|]+|,(?!\d{1,3}\b)", text)
    markers = tuple(
        float(int(word, 16))
        if re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}", word)
        else _marker(word, mark)
        for word in words
        if word and word.casefold() not in ("nan", "null")  # these are never values anyway
    )
    if len(markers) > MAX_MARKERS:
        raise ValueError(f"missing has over {MAX_MARKERS} markers. Use min and max instead")
    if _SUMMED_BY_EXCEL in markers:
        raise ValueError(
            f"missing is {_SUMMED_BY_EXCEL}, which is what a spreadsheet makes of -999 -9999. "
            "Write -999|-9999"
        )
    return markers


def _marker(word: str, mark: str) -> float:
    if "," in word and mark != "," and not word.startswith("-"):
        raise ValueError(f"missing has {word!r:.40}. Put a space between markers, and no commas")
    return _number("missing", word, mark)

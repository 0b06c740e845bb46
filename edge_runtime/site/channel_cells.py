"""The cells of channels.csv, as people type them. Faults are ValueError, with the remedy."""

import math
import re
import unicodedata
from typing import Any, get_args

from msgspec.structs import replace

from edge_runtime.common.numbers import AmbiguousNumber, read_number
from edge_runtime.common.text import name_key
from edge_runtime.site.channels import ByteOrder, Channel, Table, ValueType
from edge_runtime.site.files import choose_from
from edge_runtime.site.plc import Plc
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
        "sint": "int8", "usint": "uint8", "byte": "uint8",
    },
}  # fmt: skip
_SUMMED_BY_EXCEL = -999 - 9999


def word_key(word: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", word).casefold())


def channel_from(cells: dict[str, str], mark: str, sources: dict[str, Plc]) -> Channel:
    """`cells` has only those that are filled."""
    if "name" not in cells:
        raise ValueError("the name is empty. Name the channel as the log does, or delete the row")
    values: dict[str, Any] = {"source": _source(cells.pop("source", ""), sources)}
    plc = sources.get(values["source"])
    addresses = plc.scheme.addresses if plc else None
    for column, cell in cells.items():
        text = unicodedata.normalize("NFKC", cell).replace("−", "-")
        if column in _WORDS:
            values[column] = _word(column, text)
        elif column == "address" and (addresses != "registers" if plc else not text[0].isdigit()):
            values[column] = cell
        elif column in ("address", "bit"):
            values[column] = _whole_number(column, text)
        elif column in NUMBER_COLUMNS:
            values[column] = _number(column, text, mark)
        elif column == "missing":
            values[column] = _markers(text, mark)
        else:
            values[column] = cell
    channel = Channel(**values)
    if addresses == "columns" and not channel.formula:
        # As in the trainer, a log's numbers are in the channel's unit, whatever register it has.
        return Channel(
            channel.name, channel.role, channel.unit, channel.name, type=_float_type(channel),
            min=channel.min, max=channel.max, missing=channel.missing, source=channel.source,
        )  # fmt: skip
    if addresses == "nodes" and channel.address and not channel.type and channel.bit is None:
        return replace(channel, type=_float_type(channel))
    return channel


def _float_type(channel: Channel) -> ValueType:
    """What a value that comes as a number is stored as. Seven digits do for any sensor."""
    is_long = channel.size_bytes > 2 and channel.type != "float32"
    return "float64" if is_long or channel.role in ("time", "chainage", "heartbeat") else "float32"


def _source(cell: str, sources: dict[str, Plc]) -> str:
    if not sources:  # the office's copy of site.toml need not list any
        return "" if name_key(cell) == "plc" else cell
    names = {name_key(name): name for name in sources} | {"plc": ""}
    if name_key(cell) not in names:
        remedy = choose_from(cell, ["plc", *filter(None, sources)])
        raise ValueError(f"site.toml has no [sources.{cell:.40}]. {remedy}")
    return names[name_key(cell)]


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
    try:
        number = read_number(text, None)
    except AmbiguousNumber:
        if mark not in text:  # a wrong scale spoils every sample, so thousands are not assumed
            other = "," if mark == "." else "."
            raise ValueError(
                f"{column} is {text}, which could be a fraction or thousands. "
                f"Write {text.replace(other, mark)} or {text.replace(other, '')}"
            ) from None
        number = read_number(text, mark)
    except ValueError:
        number = math.nan
    if math.isnan(number):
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

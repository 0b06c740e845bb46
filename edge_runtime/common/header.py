"""Finds a table's header under whatever lies above it, and the wanted columns in it."""

import csv
import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from edge_runtime.common.errors import UserError
from edge_runtime.common.numbers import decimal_mark, is_missing
from edge_runtime.common.text import name_key, plain_text, quoted, unit_key

MAX_COLUMNS = 10_000
MAX_ROWS_ABOVE_HEADER = 100
SPACES = " "  # as a separator: any run of them
_SEPARATORS = "\t;,|"
_MOST_LINES_IN_A_CELL = 50
_SAMPLE_ROWS = 200
_DATA = re.compile(r"[-+(<>~≥≤]* ?[.,]?\d(?![/-][^\d])|[A-Za-z]{1,4} ?\d+ ?\+ ?\d")
_UNIT_IN_NAME = re.compile(r"[(\[]([^()\[\]]{1,20})[)\]]")


@dataclass(frozen=True)
class Wanted:
    name: str
    unit: str = ""  # a cell, or the name in the header, may carry it
    as_text: bool = False
    aliases: tuple[str, ...] = ()
    other_units: tuple[str, ...] = ()  # that the header may state; the caller judges them
    needed: bool = False


@dataclass(frozen=True)
class Header:
    separator: str
    written: tuple[str, ...]
    names: tuple[str, ...]  # a repeated name is NAME.1 the second time
    units: tuple[str, ...]  # from a units row, else from brackets in the name
    line: int  # from 1
    lines_used: int  # up to the first row of data
    width: int  # the fields in a row, which may outnumber the names
    sample: tuple[list[str], ...]  # the first rows of data

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.sample if column < len(row)]

    def decimal_mark(self) -> str | None:
        """As far as the first rows and the separator show it."""
        shown = decimal_mark(cell for row in self.sample for cell in row)
        return shown or ("." if self.separator == "," else None)


def record_at(lines: Sequence[str], index: int, separator: str) -> tuple[list[str], int]:
    """The cells of the row that starts on this line, and how many lines it takes."""
    line = lines[index]
    if separator == SPACES:
        return line.split(), 1
    if '"' in line:
        ahead = (f"{text}\n" for text in lines[index : index + _MOST_LINES_IN_A_CELL])
        reader = csv.reader(ahead, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            return next(reader), reader.line_num
        except csv.Error:
            pass  # the quote is a stray one, such as an inch mark
    return line.split(separator), 1


def records(lines: Sequence[str], index: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the index of its line."""
    while index < len(lines):
        cells, taken = record_at(lines, index, separator)
        if any(cell.strip() for cell in cells):
            yield index, cells
        index += taken


def split_lines(block: bytes) -> list[str]:
    text = block.translate(None, b"\0\x1a").decode(errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def looks_like_data(cell: str) -> bool:
    return _DATA.match(plain_text(cell[:40])) is not None


def find_header(place: str, lines: Sequence[str], wanted: Sequence[Wanted]) -> Header | None:
    """The row that has most of the wanted names, or failing that the fullest row of words."""
    keys = frozenset(_loose_key(n) for column in wanted for n in (column.name, *column.aliases))
    enough = max(sum(column.needed for column in wanted), 3)
    best, found = (0, 1.0), None
    for index, line in enumerate(lines[: MAX_ROWS_ABOVE_HEADER + 1]):
        for separator in [mark for mark in _SEPARATORS if mark in line] or [SPACES]:
            cells, taken = record_at(lines, index, separator)
            if len(cells) > MAX_COLUMNS:
                raise UserError(
                    f"{place}, line {index + 1}: there are more than {MAX_COLUMNS:,} columns. "
                    "Export only the channels that you need, one to a column."
                )
            if (score := _score(tuple(cells), keys, separator)) > best:
                best, found = score, (index, taken, separator, cells)
        if best[0] >= enough and best[0] > len(wanted) / 2:
            break
    if found is None:
        return None
    index, taken, separator, cells = found
    return _header(lines, index, index + taken, separator, [cell.strip() for cell in cells])


@lru_cache(maxsize=16)
def _score(cells: tuple[str, ...], keys: frozenset[str], separator: str) -> tuple[int, float]:
    filled = [cell for cell in cells if cell.strip()]
    if len(filled) > 20 and all(map(looks_like_data, filled[4:20])) and filled[4] not in keys:
        return 0, 0.0  # a row of data, told quickly
    matches = len(
        {key for cell in filled for key in (_loose_key(cell), _bare_key(cell)) if key in keys}
    )
    words = sum(not looks_like_data(cell) and not is_missing(cell) for cell in filled)
    if len(filled) < 2 or (not matches and 2 * words <= len(filled)):
        return 0, 0.0
    # A title splits at its spaces into many words, which must not outvote a real header.
    return matches, 2 - 1 / len(filled) if separator == SPACES else words


def _says_no_value(cell: str) -> bool:
    """A dash does not: in a units row it means that there is no unit."""
    return is_missing(cell) and cell.strip() != "-"


def _header(
    lines: Sequence[str], index: int, below: int, separator: str, written: list[str]
) -> Header:
    while not written[-1]:
        written.pop()
    units = [match[1] if (match := _unit_in(name)) else "" for name in written]
    sample: list[list[str]] = []
    lines_used = below
    for at, cells in records(lines, below, separator):
        at_top = not sample and at < below + 3
        if at_top and not (any(map(looks_like_data, cells)) or all(map(_says_no_value, cells))):
            if lines_used == below:
                stated = [cell.strip().strip("[]()") for cell in cells] + [""] * len(units)
                units = [new or old for old, new in zip(units, stated, strict=False)]
            lines_used = at + record_at(lines, at, separator)[1]
        elif len(sample) < _SAMPLE_ROWS:
            sample.append(cells)
        else:
            break
    widths = Counter(len(row) for row in sample if len(row) >= len(written))
    width, rows = widths.most_common(1)[0] if widths else (len(written), 0)
    if width > len(written) and rows < 0.9 * widths.total() - 1:
        width = len(written)
    names = _told_apart(tuple(written))
    return Header(
        separator, tuple(written), names, tuple(units), index + 1, lines_used, width, tuple(sample)
    )


@lru_cache(maxsize=16)
def _told_apart(written: tuple[str, ...]) -> tuple[str, ...]:
    seen: Counter[str] = Counter()
    names = []
    for name in written:
        key = name_key(name)
        names.append(f"{name}.{seen[key]}" if key and seen[key] else name)
        seen[key] += 1
    return tuple(names)


@lru_cache(maxsize=2 * MAX_COLUMNS)
def _loose_key(name: str) -> str:
    return re.sub(r"[_()\[\]#']", "", name_key(name[:300]))


@lru_cache(maxsize=2 * MAX_COLUMNS)
def _unit_in(name: str) -> re.Match[str] | None:
    return _UNIT_IN_NAME.search(plain_text(name[:300]))


def _bare_key(name: str) -> str:
    return _loose_key(_UNIT_IN_NAME.sub("", plain_text(name[:300]), count=1))


def match_columns(header: Header, wanted: Sequence[Wanted]) -> list[int | None]:
    """For each wanted column, its place in the header."""
    return list(match_names(header.names, tuple(wanted)))


@lru_cache(maxsize=16)
def match_names(names: tuple[str, ...], wanted: tuple[Wanted, ...]) -> tuple[int | None, ...]:
    places: list[int | None] = [None] * len(wanted)
    # The nearest spelling has first claim on a column.
    for key_of, sought_key in ((name_key, name_key), (_loose_key,) * 2, (_bare_key, _loose_key)):
        free: dict[str, list[int]] = {}
        for place in set(range(len(names))) - set(places):
            free.setdefault(key_of(names[place]), []).append(place)
        for number, column in enumerate(wanted):
            for name in (column.name, *column.aliases):
                found = free.get(sought_key(name), [])
                if key_of is _bare_key:
                    found = [place for place in found if _has_unit(names[place], column)]
                if places[number] is None and len(found) == 1:
                    places[number] = found[0]
                    del free[sought_key(name)]
    return tuple(places)


def _has_unit(name: str, column: Wanted) -> bool:
    """Brackets may hold a unit, but "pressure (left)" is not the channel "pressure"."""
    stated = _unit_in(name)
    known = {unit_key(unit) for unit in (column.unit, *column.other_units, "-")}
    return stated is not None and unit_key(stated[1]) in known


def nearest_names(name: str, header: Header) -> str:
    """A sentence that offers the header's names most like `name`."""
    spellings = {name_key(other)[:100]: other for other in header.names if other}
    close = difflib.get_close_matches(name_key(name), spellings, n=3, cutoff=0.35)
    garbled = ""
    if not (name + "".join(header.names)).isascii():
        garbled = " (if any name is garbled, save its file as UTF-8 or set log.encoding)"
    if close:
        nearest = ", ".join(quoted(spellings[key]) for key in close)
        return f"The nearest names are {nearest}{garbled}"
    more = " and more" if len(spellings) > 8 else ""
    return (
        "Its columns are " + ", ".join(map(quoted, list(spellings.values())[:8])) + more + garbled
    )

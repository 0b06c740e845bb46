"""Finds a table's header under whatever lies above it, and the wanted columns in it."""

import csv
import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from edge_runtime.common.errors import UserError
from edge_runtime.common.numbers import decimal_mark, is_missing
from edge_runtime.common.text import is_unit, name_key, plain_text, quoted, unit_key

MAX_COLUMNS = 10_000
MAX_ROWS_ABOVE_HEADER = 100
SPACES = " "  # as a separator: any run of them
_SEPARATORS = "\t;,|"
_MOST_LINES_IN_A_CELL = 50
_SAMPLE_ROWS = 200
_DATA = re.compile(
    r"[-+(<>~≥≤]* ?[.,]?\d(?![/-][^\d])|[A-Za-z]{1,4}\.? ?\d+ ?\+ ?\d|[A-Za-z]{2,3}\. ?\d{4}"
)
_NUMBERED_NAME = re.compile(r"\(?\d{1,4}(?:\.\d+)?[\s._:#)、-]*+([^\W\d][^\d].*)")
_REST_OF_A_DATE = re.compile(r"[^\W\d]+\W{0,2}\d\d.*")
_BRACKETS = re.compile(r"[(\[【]([^()\[\]【】]{1,20})[)\]】]")
_A_CLOCK = re.compile(r"\d:\d\d")
_MOST_HEADER_ROWS = 4
_ANNOTATIONS = ("#group", "#datatype", "#default")  # InfluxDB's rows above each header
# Zeros that only pad a text cell, or the line, are followed by a separator or by its end.
_HOLE = re.compile(r'\0(?=[^\0,;\t|"\r\n])|(?<![^,;\t|])[-+\d.]+\0+(?=[,;\t|])')


class Wanted(NamedTuple):
    name: str
    unit: str = ""  # a cell, or the name in the header, may carry it
    as_text: bool = False
    aliases: tuple[str, ...] = ()
    other_units: tuple[str, ...] = ()  # that the header may state; the caller judges them
    needed: bool = False
    keeps_words: bool = False  # a word such as #N/A must be told from a blank


@dataclass(frozen=True)
class Header:
    separator: str
    written: tuple[str, ...]
    names: tuple[str, ...]  # a repeated name is NAME.1 the second time
    titles: tuple[str, ...]  # each name, with what the header's other rows add to it
    units: tuple[str, ...]  # from a units row, else from brackets in the name
    line: int  # from 1
    lines_used: int  # up to the first row of data
    width: int  # the fields in a row, which may outnumber the names
    sample: tuple[list[str], ...]  # the first rows of data
    decimal_mark: str | None  # as far as these rows and the separator show it
    has_unnamed_cells: bool  # in the first of them, past the last name
    row_characters: int  # of the shortest of them

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.sample if column < len(row)]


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
    """An empty last line counts."""
    for old, new in ((b"\x1a", b""), (b"\r\n", b"\n"), (b"\r", b"\n")):
        block = block.replace(old, new) if old[0] in block else block
    lines = [line.decode(errors="replace") for line in block.split(b"\n")]
    return list(map(past_holes, lines)) if b"\0" in block else lines


def past_holes(line: str) -> str:
    """A power cut or a share can leave zeros in place of rows. What stands before them is torn."""
    return _HOLE.split(line)[-1].replace("\0", "") if "\0" in line else line


def looks_like_data(cell: str) -> bool:
    """A number, a time or a chainage. Not a name that is numbered, such as "02 Thrust"."""
    if not _DATA.match(text := plain_text(cell[:40])):
        return False
    rest = _NUMBERED_NAME.fullmatch(" ".join(text.split()))
    return not rest or is_unit(rest[1]) or _REST_OF_A_DATE.fullmatch(rest[1]) is not None


def find_header(place: str, lines: Sequence[str], wanted: Sequence[Wanted]) -> Header | None:
    """The row that has most of the wanted names, or failing that the fullest row of words."""
    keys, enough = _sought(tuple(wanted))
    best, found = (0, 1.0), None
    for index, line in enumerate(lines[: MAX_ROWS_ABOVE_HEADER + 1]):
        if line.count('"') % 2:  # a cell may go on below
            line = "".join(lines[index : index + _MOST_HEADER_ROWS])
        for separator in [mark for mark in _SEPARATORS if mark in line] or [SPACES]:
            cells, taken = record_at(lines, index, separator)
            if len(cells) > MAX_COLUMNS:
                raise UserError(
                    f"{place}, line {index + 1}: there are more than {MAX_COLUMNS:,} columns. "
                    "Export only the channels that you need, one to a column."
                )
            if index and not all(cells) and separator in lines[index - 1]:
                cells = _merged_down(record_at(lines, index - 1, separator)[0], cells)
            if (score := _score(tuple(cells), keys, separator)) > best:
                best, found = score, (index, taken, separator, cells)
        if found and index > found[0] and best[0] >= enough and best[0] > len(wanted) / 2:
            break
    if found is None:
        return None
    index, taken, separator, cells = found
    return _header(lines, index, index + taken, separator, [cell.strip() for cell in cells])


@lru_cache(maxsize=16)
def _sought(wanted: tuple[Wanted, ...]) -> tuple[frozenset[str], int]:
    """The keys of their names, and how many of those make a row the header."""
    keys = frozenset(_loose_key(n) for column in wanted for n in (column.name, *column.aliases))
    return keys, max(sum(column.needed for column in wanted), 3)


def _merged_down(above: list[str], cells: list[str]) -> list[str]:
    """Saved as text, a name that spans two rows stands in the upper one alone."""
    if not _is_heading(above) or not _is_heading(cells) or sum(map(bool, above)) < 3:
        return cells
    if all(is_unit(cell) or is_missing(cell) for cell in cells):
        return cells
    return [cell or upper for upper, cell in zip(above + [""] * len(cells), cells, strict=False)]


def _is_heading(cells: list[str]) -> bool:
    """A row of names, of units, or of the columns' numbers."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    if len(filled) > 3 and all(cell.strip("()") == str(n) for n, cell in enumerate(filled, 1)):
        return True
    if (
        3 * sum(cell[-1].isdigit() and cell[0] in "-0123456789" for cell in filled)
        > len(filled)
        > 9
    ):
        return False  # a wide row of data, told quickly
    if not any(map(looks_like_data, filled)):  # a dash in a units row means that there is none
        return not all(is_missing(cell) and cell != "-" for cell in filled)
    units = [cell for cell in filled if is_unit(cell)]
    values = [cell for cell in filled if looks_like_data(cell) and not is_unit(cell)]
    return len(units) > 2 * len(values) and sum(not looks_like_data(u) for u in units) > 1


@lru_cache(maxsize=16)
def _score(cells: tuple[str, ...], keys: frozenset[str], separator: str) -> tuple[int, float]:
    filled = [cell for cell in cells if cell.strip()]
    if len(filled) > 20 and all(map(looks_like_data, filled[4:20])) and filled[4] not in keys:
        return 0, 0.0  # a row of data, told quickly
    matches = len(
        {key for cell in filled for key in (_loose_key(cell), _bare_key(cell)) if key in keys}
    )
    words = [cell for cell in filled if not looks_like_data(cell) and not is_missing(cell)]
    if (
        len(filled) < 2
        or cells[0] in _ANNOTATIONS
        or (not matches and 2 * len(words) <= len(filled))
    ):
        return 0, 0.0
    names = sum(0.7 if is_unit(word) else 1 for word in words)
    # A title splits at its spaces into many words, which must not outvote a real header.
    return matches, 2 - 1 / len(filled) if separator == SPACES else names


def _header(
    lines: Sequence[str], index: int, below: int, separator: str, written: list[str]
) -> Header:
    above = record_at(lines, index - 1, separator)[0] if index else []
    stack = [written]
    sample: list[list[str]] = []
    lines_used, lengths = below, []
    for at, cells in records(lines, below, separator):
        if not sample and len(stack) < _MOST_HEADER_ROWS and _is_heading(cells):
            stack.append([cell.strip() for cell in cells])
            lines_used = at + record_at(lines, at, separator)[1]
        elif len(sample) < _SAMPLE_ROWS:
            sample.append(cells)
            lengths.append(len(lines[at]))
        else:
            break
    # The last name too may stand over several columns, which the rows below then name.
    lower = max((n for row in stack[1:] for n, cell in enumerate(row, 1) if cell), default=0)
    if len(written) > 3 and all(written[::2]) and not any(written[1::2]):  # each over a pair
        lower = max(lower, len(written) // 2 * 2)
    written += [""] * (lower - len(written))
    while not written[-1] and len(written) > lower:
        written.pop()
    if not (sum(map(bool, above)) > 2 and _is_heading(above)):
        above = []
    widths = Counter(len(row) for row in sample if len(row) >= len(written))
    width, rows = widths.most_common(1)[0] if widths else (len(written), 0)
    if width > len(written) and rows < 0.9 * widths.total() - 1:
        width = len(written)
    spread = list(written)
    for place, cell in enumerate(sample[0][1 : len(written)] if sample else (), start=1):
        if not written[place] and looks_like_data(cell):  # under a name that was merged across
            spread[place] = spread[place - 1]
    # PI DataLink and pandas leave the corner above the times empty.
    if not spread[0] and sample and _A_CLOCK.search(sample[0][0][:80]):
        spread[0] = "time" * ("time" not in map(name_key, spread))
    names = _told_apart(tuple(spread))
    # Only a row below can say what each of the columns under one name is.
    stack[0] = spread if len(stack) > 1 else written
    titles, units = _titles_and_units(tuple(above), *map(tuple, stack))
    mark = decimal_mark(cell for row in sample for cell in row) or (
        "." if separator == "," else None
    )
    unnamed = any("".join(row[len(names) :]).strip() for row in sample[:1])
    sized = zip(sample, lengths, strict=True)
    return Header(
        separator,
        tuple(written),
        names,
        titles,
        units,
        index + 1,
        lines_used,
        width,
        tuple(sample),
        mark,
        unnamed,
        min((length for row, length in sized if len(row) == width), default=width),
    )


@lru_cache(maxsize=16)
def _titles_and_units(
    above: tuple[str, ...], names: tuple[str, ...], *below: tuple[str, ...]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    titles, units, group, uses = [], [], "", Counter(filter(None, names))
    for upper, *column in list(zip_longest(above, names, *below, fillvalue=""))[: len(names)]:
        group = upper.strip() or group  # one name may stand over several
        words = (cell for cell in (group, *column) if cell.strip("-") and not looks_like_data(cell))
        titles.append(" ".join(dict.fromkeys(words)))
        # A name that recurs, such as Mean, stands under the name of what it is the mean of.
        units.append(_unit_of(column, group if uses[column[0]] > 1 else upper.strip()))
    return tuple(titles), tuple(units)


def _unit_of(column: list[str], above: str) -> str:
    """From a column's name and the cells round it. A known unit goes before any other text."""
    name, *below = column
    below = [cell for cell in below if name_key(cell) != name_key(name)]
    texts = [cell.strip("[]()") for cell in below]
    texts += [text for cell in (name, *below) for text in _bracketed(cell)]
    known = [text for text in (*texts, above, *_bracketed(above)) if is_unit(text)]
    return next((text for text in known + texts if text.strip("0123456789")), "")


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
    # Marks between words go, as in "Ch. from" or "Q-value". Beside a digit they tell names apart.
    return re.sub(r"[_()\[\]#']|(?<=[^\W\d])(\.(?!\d)|-(?=[^\W\d]))", "", name_key(name[:300]))


def _bracketed(name: str) -> list[str]:
    return _BRACKETS.findall(plain_text(name[:300]))


def without_index(name: str) -> str:
    """Of "[2]Thrust" or "02 Thrust". In "2# pump" the number is part of the name."""
    return re.sub(r"^(?:[(\[【]\d+[)\]】]|\d+[\s._:)、-]+(?=[^\W\d]))\s*", "", plain_text(name))


@lru_cache(maxsize=2 * MAX_COLUMNS)
def _bare_key(name: str) -> str:
    """Without its index and the last thing in brackets."""
    name = without_index(name[:300])
    for found in list(_BRACKETS.finditer(name))[-1:]:
        name = name[: found.start()] + name[found.end() :]
    return _loose_key(name)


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
    known = {unit_key(unit) for unit in (column.unit, *column.other_units, "-")}
    return all(unit_key(text) in known for text in _bracketed(without_index(name))[-1:])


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

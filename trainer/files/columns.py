"""Parses rows into the wanted columns: fast where cells are plain numbers, patiently where not."""

import io
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import compress

import msgspec
import numpy as np
import polars as pl

from edge_runtime.common.arrays import Flags, Floats, Ints
from edge_runtime.common.errors import UserError
from edge_runtime.common.header import SPACES, Header, Wanted, match_columns
from edge_runtime.common.numbers import (
    MISSING_WORDS,
    AmbiguousNumber,
    decimal_mark,
    read_logged,
)
from edge_runtime.common.text import quoted
from trainer.files.rows import EvenRows, is_even, likely_rows

_HIDDEN_POINT = "\x02"
_FIRST_BYTES = 10_000


class Oddity(msgspec.Struct):
    count: int
    line: int  # of the first
    example: str = ""


class Tally(msgspec.Struct):
    """What was odd in one file, counted so that it can be reported."""

    rows: int = 0
    missing: dict[str, int] = {}  # by column: blanks, words such as null, and markers
    unreadable: dict[str, Oddity] = {}  # by column: text where a number belongs
    odd_rows: dict[str, Oddity] = {}  # by kind
    absent: dict[str, str] = {}  # listed channels that the file lacks, with the nearest names

    def note(self, kind: str, count: int, line: int, example: str = "") -> None:
        if count:
            self.odd_rows.setdefault(kind, Oddity(0, line, example)).count += count


@dataclass
class ParsedRows:
    """Some rows of a table."""

    header: Header
    places: list[int | None]  # of each wanted column in the header
    lines: Ints
    numbers: Floats  # one column for each wanted; NaN for no value, and throughout for text
    texts: dict[int, pl.Series]  # by the number of the wanted column: text, and untidy numbers
    columns: Collection[int]  # the numbers of the wanted columns that were read
    the_rest: Callable[[Flags], "ParsedRows"] | None = None  # reads the others, in chosen rows


class ColumnParser:
    """For the rows under one header."""

    def __init__(self, place: str, header: Header, wanted: Sequence[Wanted], tally: Tally) -> None:
        self._place, self._wanted, self._tally = place, wanted, tally
        self.header = header
        self.separator = "\t" if header.separator == SPACES else header.separator
        self.places = match_columns(header, wanted)
        self._by_field = {str(p): n for n, p in enumerate(self.places) if p is not None}
        self._text_fields = {f for f, n in self._by_field.items() if wanted[n].as_text}
        self._untidy_fields: set[str] = set()  # numbers that the fast parse has failed on
        self._missing_words: list[str] | None = None  # they slow the parse, so not until needed
        self._mark = header.decimal_mark
        self._ends_in_values = header.separator != SPACES and all(header.cells(header.width - 1))
        places = zip(wanted, self.places, strict=True)
        names = (header.written[at].encode() for c, at in places if c.needed and at is not None)
        self.needed_names = [name for name in names if name.strip(b"0123456789.,-")]

    def parse(self, rows: EvenRows, line: int, later: Collection[int]) -> ParsedRows:
        """The wanted columns numbered in `later` are left for `the_rest`."""
        return self._parse('"' if rows.has_quotes else None, rows.text, line + rows.lines, later)

    def parse_if_even(self, text: bytes, line: int, later: Collection[int]) -> ParsedRows | None:
        """As `parse`, for rows that nobody has looked at. None unless all have the header's width.

        The parser passes over every field anyway, so it shows for nothing that no row is short.
        """
        width, places = self.header.width, self._places_but(later)
        # A second header would show by any byte of its names: best by one that rows do not hold.
        in_names = sorted(b"".join(self.needed_names), key=text[:_FIRST_BYTES].__contains__)
        odd_bytes = b'"\0' + bytes(in_names[:1])
        count = self._ends_in_values and likely_rows(text, self.separator, width, odd_bytes)
        if not count:
            return None
        last = [] if width - 1 in places else [width - 1]
        frame = self._frame(None, text, places + last, {*map(str, last)})
        if frame is None or len(frame) != count:
            return None
        if frame[str(width - 1)].has_nulls() and not is_even(text, self.separator, width):
            return None
        for place in last:
            frame.drop_in_place(str(place))
        return self._with_rest(frame, None, text, line + np.arange(count), later)

    def _places_but(self, later: Collection[int]) -> list[int]:
        return sorted(p for n, p in enumerate(self.places) if p is not None and n not in later)

    def _parse(
        self, quote: str | None, text: bytes, lines: Ints, later: Collection[int]
    ) -> ParsedRows:
        if not (len(lines) and (places := self._places_but(later))):
            return self._with_rest(pl.DataFrame(), quote, text, lines, later)
        frame = self._frame(quote, text, places, set())
        if frame is None or len(frame) != len(lines):
            raise UserError(
                f"{self._place}, lines {lines[0]} to {lines[-1]}: quotation marks do not pair up. "
                "Remove the stray one, or save the file again from a spreadsheet."
            )
        return self._with_rest(frame, quote, text, lines, later)

    def _with_rest(
        self,
        frame: pl.DataFrame,
        quote: str | None,
        text: bytes,
        lines: Ints,
        later: Collection[int],
    ) -> ParsedRows:
        """As `part`, and able to read the columns in `later` from the same text."""
        columns = [n for n in range(len(self.places)) if n not in later]
        part = self.part(frame, lines, columns)
        if later:
            part.the_rest = lambda chosen: self._parse(
                quote, b"".join(compress(io.BytesIO(text), chosen)), lines[chosen], {*columns}
            )
        return part

    def _frame(
        self, quote: str | None, text: bytes, places: list[int], as_text: set[str]
    ) -> pl.DataFrame | None:
        # Unless the point is known to be decimal, 16.400 must not slip through as 16.4.
        hide = self._mark != "." and b"." in text
        text = text.replace(b".", _HIDDEN_POINT.encode()) if hide else text
        read = partial(self._read, quote, text, places)
        frame = read(as_text | self._text_fields | self._untidy_fields)
        if frame is None and not (self._missing_words or any(c.keeps_words for c in self._wanted)):
            self._missing_words = list(MISSING_WORDS)
            frame = read(as_text | self._text_fields | self._untidy_fields)
        if frame is None:
            frame = read(as_text | set(self._by_field))
        if frame is not None and hide:
            frame = frame.with_columns(pl.col(pl.String).str.replace_all(_HIDDEN_POINT, "."))
        return frame

    def _read(
        self, quote: str | None, text: bytes, places: list[int], as_text: set[str]
    ) -> pl.DataFrame | None:
        try:
            return pl.read_csv(
                text,
                has_header=False,
                separator=self.separator,
                schema=_schema(places[-1] + 1, frozenset(as_text)),
                extra_columns="ignore",
                missing_columns="insert",  # or a short first row would raise an error
                truncate_ragged_lines=True,
                columns=places,
                null_values=self._missing_words,
                decimal_comma=self._mark == ",",
                encoding="utf8-lossy",
                quote_char=quote,
            )
        except (pl.exceptions.ComputeError, OSError):  # the second, for garbage that looks zipped
            return None

    def part(self, frame: pl.DataFrame, lines: Ints, columns: Collection[int]) -> ParsedRows:
        """From a frame whose columns are named by their place, and are Float64 or String."""
        text_fields = self._text_fields.intersection(frame.columns)
        texts = {self._by_field[field]: frame.drop_in_place(field) for field in text_fields}
        if untidy := [
            f for f, kind in zip(frame.columns, frame.dtypes, strict=True) if kind == pl.String
        ]:
            texts |= {self._by_field[field]: frame[field] for field in untidy}
            frame = frame.with_columns(self._converted(frame[untidy], lines))
        numbers = np.full((len(lines), len(self.places)), math.nan, order="F")
        if frame.width:
            numbers[:, [self._by_field[field] for field in frame.columns]] = frame.to_numpy()
        return ParsedRows(self.header, self.places, lines, numbers, texts, columns)

    def _converted(self, written: pl.DataFrame, lines: Ints) -> list[pl.Series]:
        if self._mark is None:
            marked = (s.filter(s.str.contains("[.,]")).unique().head(1000) for s in written)
            self._mark = decimal_mark(cell for series in marked for cell in series)
        cells = pl.all().str.strip_chars()
        if self._mark != ".":
            cells = cells.str.replace(".", _HIDDEN_POINT, literal=True)
        if self._mark == ",":
            cells = cells.str.replace(",", ".", literal=True)
        plain = written.select(cells.cast(pl.Float64, strict=False))
        padded = written.select(pl.all().str.ends_with(" ").any()).row(0)
        converted = []
        for text, numbers, is_padded in zip(written, plain, padded, strict=True):
            if numbers.null_count() > text.null_count():
                self._untidy_fields.add(text.name)
                numbers = numbers.fill_null(self._patiently(text, numbers.is_null(), lines))
            elif is_padded:
                self._untidy_fields.add(text.name)
            converted.append(numbers)
        return converted

    def _patiently(self, text: pl.Series, failed: pl.Series, lines: Ints) -> pl.Series:
        column = self._wanted[self._by_field[text.name]]
        unit = column.unit or self.header.units[int(text.name)]
        values, unreadable = {}, []

        def line_of(cell: str) -> int:
            return int(lines[(text == cell).arg_true()[0]])

        for cell in text.filter(failed).drop_nulls().unique(maintain_order=True):
            try:
                values[cell] = read_logged(cell, self._mark, unit)
            except AmbiguousNumber:
                raise ambiguous(f"{self._place}, line {line_of(cell)}", column.name, cell) from None
            except ValueError:
                unreadable.append(cell)
        if unreadable:
            first = Oddity(0, line_of(unreadable[0]), unreadable[0][:60])
            count = int(text.is_in(unreadable).sum())
            self._tally.unreadable.setdefault(column.name, first).count += count
        if not values:
            return pl.Series(np.full(len(text), np.nan))
        return text.replace_strict(values, default=None, return_dtype=pl.Float64)


@lru_cache(maxsize=16)
def _schema(fields: int, as_text: frozenset[str]) -> pl.Schema:
    names = map(str, range(fields))
    return pl.Schema({name: pl.String if name in as_text else pl.Float64 for name in names})


def ambiguous(place: str, column: str, cell: str) -> UserError:
    return UserError(
        f"{place}: {quoted(cell)} in {quoted(column)} could hold a decimal mark or a thousands "
        "separator, and no other number in the file tells which. Save the file with no thousands "
        "separators and with another number of decimals than three."
    )

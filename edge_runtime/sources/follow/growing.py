"""One text log that is still being written, read by the same rules as in the trainer.

The file is opened afresh for each read: a share then shows its true length, and the logger stays
free to rename or replace it.
"""

import math
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.common.dates import (
    ANY_ORDER,
    ORDERS,
    day_in_name,
    order_doubt,
    possible_orders,
    readings,
)
from edge_runtime.common.errors import UserError
from edge_runtime.common.header import (
    Wanted,
    find_header,
    looks_like_data,
    match_columns,
    nearest_names,
    record_at,
)
from edge_runtime.common.numbers import AmbiguousNumber, decimal_mark, read_number
from edge_runtime.common.text import ENCODING_REMEDY, code_pages, encoding_of, is_wide, quoted
from edge_runtime.common.times import (
    DAY_S,
    TIME_NAMES,
    TimeReader,
    other_half,
    time_kind,
    written_time,
)
from edge_runtime.site.config import Site
from edge_runtime.site.log_columns import check_units, lacking, refuse_absent, wanted_columns

PIECE_BYTES = 1_000_000  # the most that is read at once, and so the longest line
_HEAD_BYTES = 65_536
_MOST_LINES = 1000
_LATEST_S = 1e10
_NEAR_DAYS = 13  # a date's two readings are at least 27 days apart


class Bookmark(NamedTuple):
    """The last line read. It is known again by its bytes, whatever the file is called by then."""

    start: int = 0
    end: int = 0
    checksum: int = 0
    header_at: int = 0  # a logger that is restarted may write another header midway


class NewRows(NamedTuple):
    time_s: Floats
    values: Floats  # a column for each channel, in its own unit
    at_end: bool


class NoRowsYet(UserError):
    """The file has the header of a log, and nothing under it."""


class Rewritten(Exception):
    """What was read of the file is no longer there."""


class GrowingLog:
    def __init__(self, path: Path, site: Site, near_s: Sequence[float]) -> None:
        """Raises UserError unless it is a log of these channels with a row in it.

        It was written at about one of the times `near_s`, which tells the day from the month.
        """
        self.path, self._site, self._channels, self._near_s = path, site, site.channels, near_s
        self._wanted = wanted_columns(site.channels)
        if site.column_of("time") is None:
            self._wanted.append(Wanted("time", as_text=True, aliases=TIME_NAMES))
        self._orders = {site.log.date_order} if site.log.date_order else set(ORDERS)
        self._short_rows = self._rows = 0
        self.last_s = math.nan  # of the last row read, whether it was asked for or not
        self.unreadable = ""  # the last line that was no row, until a row follows it
        head = self._bytes(0, _HEAD_BYTES)
        head = head if head.count(b"\n") > 20 else self._bytes(0, PIECE_BYTES)
        self._encoding, self._line_end = self._text_form(head)
        self._read_header(0, head)

    def go_to(self, bookmark: Bookmark, last_s: float) -> bool:
        """Go on after that line, whose time is `last_s`, if this file has it."""
        start, end, checksum, header_at = bookmark
        if start == end or zlib.crc32(self._bytes(start, end - start)) != checksum:
            return False
        if header_at:
            self._read_header(header_at, self._bytes(header_at, PIECE_BYTES))
        self.bookmark, self.last_s = bookmark, last_s
        self._times.resume(last_s)
        return True

    def go_near_end(self) -> None:
        start = max(self.bookmark.end, (self.path.stat().st_size - PIECE_BYTES) // 2 * 2)
        if start > self.bookmark.end:
            start += self._bytes(start, PIECE_BYTES).find(self._line_end) + len(self._line_end)
            self.bookmark = Bookmark(start, start)

    def read(self, from_s: float = -math.inf, finished: bool = False) -> NewRows:
        """The next whole lines, from the first whose time is `from_s` or later.

        In a file that is `finished`, a last line with no end counts too, less its last cell.
        """
        start, end, checksum, header_at = self.bookmark
        data = self._bytes(start, end - start + PIECE_BYTES)
        # Another file may have taken this one's name, and its header is the same.
        expected = self._first_lines.get(end, b"")
        if zlib.crc32(data[: end - start]) != checksum or not data.startswith(
            expected, end - start
        ):
            raise Rewritten
        *lines, rest = data[end - start :].split(self._line_end, _MOST_LINES)
        is_full = len(data) == end - start + PIECE_BYTES
        at_end = not lines or (len(lines) < _MOST_LINES and not is_full)
        if is_full and not lines and rest[-2:] != b"\0\0":  # zeros are room for rows to come
            raise UserError(f"{self.path}: a line is longer than {PIECE_BYTES:,} bytes.")
        if not lines and not finished:
            return NewRows(np.empty(0), np.empty((0, len(self._channels))), True)
        lines = [line + self._line_end for line in lines]
        rows = [self._cells(line) for line in lines]
        if finished and at_end and len(cells := self._cells(rest)) >= len(self.header.names):
            lines, rows = [*lines, rest], [*rows, [*cells[:-1], ""]]
        count = next(
            (n for n, line in enumerate(lines) if self._is_header(line, rows[n])), len(rows)
        )
        if rows and not count:
            self._read_header(end, data[end - start :])
            return self.read(from_s, finished)
        at_end &= count == len(rows)
        time_s = self._row_times(rows[:count])
        sound, undecided = self._in_step(time_s)
        if undecided is not None and (undecided or at_end):
            count = undecided
        wanted = sound[np.maximum.accumulate(time_s[sound] >= from_s)]
        values = self._numbers([rows[n] for n in wanted.tolist()])
        if count:
            start = end + sum(map(len, lines[: count - 1]))
            last = lines[count - 1]
            self.bookmark = Bookmark(start, start + len(last), zlib.crc32(last), header_at)
            self.unreadable = "" if len(sound) else self._text(last).strip() or self.unreadable
        if len(sound):
            self.last_s = float(time_s[sound[-1]])
        return NewRows(time_s[wanted], values, at_end)

    def _bytes(self, start: int, count: int) -> bytes:
        with self.path.open("rb", buffering=0) as file:
            length = file.seek(0, 2)
            file.seek(start)
            return file.read(max(min(count, length - start), 0))

    def _text_form(self, head: bytes) -> tuple[str, bytes]:
        """The encoding, and what ends a line."""
        line_end = b"\r" if b"\n" not in head and b"\r" in head[:-2] else b"\n"
        if is_wide(head.partition(line_end)[0]):
            encoding = "utf_16_be" if head.startswith((b"\xfe\xff", b"\0")) else "utf_16_le"
            return encoding, line_end.decode().encode(encoding)
        words = [line for line in head.split(line_end)[:-1] if not line.isascii()]
        pages = code_pages(channel.name for channel in self._channels)
        found = self._site.log.encoding or (
            encoding_of(b"\n".join(words[:20]), pages) if words else "utf_8"
        )
        if found is None:
            raise UserError(f"{self.path}: its encoding cannot be told. {ENCODING_REMEDY}")
        return found, line_end

    def _text(self, line: bytes) -> str:
        return line.decode(self._encoding, "replace").replace("\0", "").strip("\r\n\x1a\ufeff")

    def _cells(self, line: bytes) -> list[str]:
        return record_at([self._text(line)], 0, self.header.separator)[0]

    def _read_header(self, at: int, head: bytes) -> None:
        lines = head.split(self._line_end, 150)[:-1]
        header = find_header(str(self.path), list(map(self._text, lines)), self._wanted)
        if header is None:
            raise UserError(f"{self.path}: it has no row of column names.")
        places = match_columns(header, self._wanted)
        held = {c.name for c, p in zip(self._channels, places, strict=False) if p is not None}
        refuse_absent(str(self.path), header, lacking(self._channels, held))
        check_units(str(self.path), header, self._channels, places)
        time = next(p for p, column in zip(places, self._wanted, strict=True) if column.as_text)
        if time is None:
            raise UserError(
                f"{self.path}: it has no time column. Give the role time to one in channels.csv."
            )
        if not header.sample:
            raise NoRowsYet(f"{self.path}: it has no rows yet.")
        self._time_places = [p for p in (time, other_half(header, time)) if p is not None]
        is_dated = len(self._time_places) > 1 or time_kind(header.cells(time)) != "clock"
        numbers = {
            column: place
            for column, place in enumerate(places[: len(self._channels)])
            if place is not None and place not in self._time_places
        }
        self._columns, self._places = list(numbers), list(numbers.values())
        self._units = [self._channels[c].unit or header.units[p] for c, p in numbers.items()]
        self.absent = tuple(channel.name for channel in self._channels if channel.name not in held)
        self.absent_advice = "".join(
            f"{self.path.name} has no column {quoted(name)}. {nearest_names(name, header)}."
            for name in self.absent[:1]
        )
        self._mark = header.decimal_mark()
        self.header = replace(header, sample=())
        self._start_times()
        known_s = self._row_times(header.sample)
        known_s = known_s[np.isfinite(known_s)]
        if not len(known_s) or not (is_dated or day_in_name(self.path.name)):
            raise UserError(
                f"{self.path}: {quoted(''.join(header.cells(time)[:1]))} in "
                f"{quoted(header.names[time])} is not a date and time. Give the role time to a "
                "column of these, or of seconds since 1970."
            )
        self.first_s = float(np.median(known_s[:3]))
        self._start_times()
        end = at + sum(len(line) + len(self._line_end) for line in lines[: header.lines_used])
        last = lines[header.lines_used - 1] + self._line_end
        self.bookmark = Bookmark(end - len(last), end, zlib.crc32(last), at)
        self._first_lines = {end: self._line_end.join(lines[header.lines_used :][:2])}

    def _is_header(self, line: bytes, cells: list[str]) -> bool:
        if any(map(looks_like_data, cells[:8])):
            return False
        header = find_header(str(self.path), [self._text(line)], self._wanted)
        places = match_columns(header, self._wanted) if header else []
        return sum(place is not None for place in places) > 1

    def _start_times(self) -> None:
        unit_s = next((c.standard_factor for c in self._channels if c.role == "time"), 1.0)
        day = day_in_name(self.path.name) or 0
        self._times = TimeReader(self._site.machine.time_zone, min(self._orders), unit_s, day)

    def _row_times(self, rows: Sequence[list[str]]) -> Floats:
        """NaN for a line that is no whole row."""
        time_s, names, width = np.full(len(rows), np.nan), len(self.header.names), self.header.width
        # Some programs leave out a row's empty last cells. A lone short row is more likely torn.
        self._rows += len(rows)
        self._short_rows += sum(1 < len(cells) < names for cells in rows)
        least = max(self._time_places) + 1
        least = least if self._short_rows >= max(10, self._rows // 50) else names
        whole = [
            n for n, c in enumerate(rows) if len(c) >= least and not "".join(c[width:]).strip()
        ]
        if whole:
            cells = [[rows[n][place] for n in whole] for place in self._time_places]
            if len(self._orders) > 1:
                self._settle_date_order([cell for column in cells for cell in column])
            time_s[whole] = self._times.seconds(*cells)
            time_s[(time_s < -DAY_S) | (time_s > _LATEST_S)] = np.nan
        return time_s

    def _settle_date_order(self, cells: Sequence[str]) -> None:
        for date in dict.fromkeys(written_time(cell).date for cell in cells):
            orders = self._orders & possible_orders([date], self.path.name)
            if not orders or ANY_ORDER in readings(date):
                continue
            days = {order: readings(date).get(order, 0) for order in orders}
            if len(set(days.values())) > 1:
                near = np.array(self._near_s if math.isnan(self.last_s) else [self.last_s]) / DAY_S
                orders = {order for order in orders if min(abs(near - days[order])) <= _NEAR_DAYS}
            if len({days[order] for order in orders}) != 1:
                doubt = order_doubt(set(days))
                raise UserError(f"{self.path}: in {quoted(date)}, {doubt} in site.toml.")
            if orders != self._orders:
                self._orders = orders
                self._start_times()

    def _in_step(self, time_s: Floats) -> tuple[Ints, int | None]:
        """The rows to take, and a last one to leave for now.

        A time that leaps by over a day is garbled, unless the next row bears it out.
        """
        rows = np.flatnonzero(np.isfinite(time_s))
        known_s = np.concatenate([[self.last_s], time_s[rows], [np.nan]])
        leaps = np.abs(np.diff(known_s)) > DAY_S
        if len(rows) and leaps[-2] and not (len(rows) > 1 and leaps[-3]):
            return rows[:-1][~(leaps[:-2] & leaps[1:-1])], int(rows[-1])
        return rows[~(leaps[:-1] & leaps[1:])], None

    def _numbers(self, rows: Sequence[list[str]]) -> Floats:
        padding = [""] * self.header.width
        picked = [list(map((cells + padding).__getitem__, self._places)) for cells in rows]
        self._mark = self._mark or decimal_mark(cell for cells in picked for cell in cells)
        values = np.full((len(rows), len(self._channels)), np.nan)
        if rows:
            values[:, self._columns] = list(map(self._row_numbers, picked))
        return values

    def _row_numbers(self, cells: list[str]) -> list[float]:
        if self._mark == ".":
            with suppress(ValueError):
                return list(map(float, cells))
        return list(map(self._number, cells, self._units))

    def _number(self, cell: str, unit: str) -> float:
        try:
            if self._mark == "." or "." not in cell:
                with suppress(ValueError):
                    return float(cell.replace(",", ".") if self._mark == "," else cell)
            return read_number(cell, self._mark, unit) if cell else math.nan
        except ValueError:
            return math.nan
        except AmbiguousNumber:
            raise UserError(
                f"{self.path}: {quoted(cell)} could hold a decimal mark or a thousands separator, "
                "and no other number tells which. Have the logger write no thousands separators, "
                "and another number of decimals than three."
            ) from None

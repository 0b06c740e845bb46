"""One text log that is still being written: its whole lines, and the place reached in them.

The file is opened afresh for each read: a share then shows its true length, and the logger stays
free to rename or replace it.
"""

import math
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.common.errors import UserError
from edge_runtime.common.header import (
    Wanted,
    find_header,
    looks_like_data,
    match_columns,
    record_at,
)
from edge_runtime.common.text import ENCODING_REMEDY, code_pages, encoding_of, is_wide
from edge_runtime.common.times import (
    DAY_S,
    TIME_NAMES,
)
from edge_runtime.site.config import Site
from edge_runtime.site.log_columns import wanted_columns
from edge_runtime.sources.follow.cells import CellReader

PIECE_BYTES = 1_000_000  # the most that is read at once, and so the longest line
_HEAD_BYTES = 65_536
_MOST_LINES = 1000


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


class Rewritten(Exception):
    """What was read of the file is no longer there."""


class GrowingLog:
    def __init__(self, path: Path, site: Site, near_s: Sequence[float]) -> None:
        """Raises UserError unless it is a log of these channels. `near_s` is for `CellReader`."""
        self.path, self._site, self._channels, self._near_s = path, site, site.channels, near_s
        self._wanted = wanted_columns(site.channels)
        if site.column_of("time") is None:
            self._wanted.append(Wanted("time", as_text=True, aliases=TIME_NAMES))
        self.last_s = math.nan  # of the last row read, whether it was asked for or not
        self.unreadable = ""  # the last line that was no row, until a row follows it
        head = self._bytes(0, _HEAD_BYTES)
        head = head if head.count(b"\n") > 20 else self._bytes(0, PIECE_BYTES)
        self._encoding, self._line_end = self._text_form(head)
        self._read_header(0, head)
        self.first_s = self.cells.first_s

    def go_to(self, bookmark: Bookmark, last_s: float) -> bool:
        """Go on after that line, whose time is `last_s`, if this file has it."""
        start, end, checksum, header_at = bookmark
        if start == end or zlib.crc32(self._bytes(start, end - start)) != checksum:
            return False
        if header_at:
            self._read_header(header_at, self._bytes(header_at, PIECE_BYTES))
        self.bookmark, self.last_s = bookmark, last_s
        self.cells.resume(last_s)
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
        known, new = data[: end - start], data[end - start :]
        # A header alone does not tell this file from another that has taken its name.
        if zlib.crc32(known) != checksum or not new.startswith(self._first_lines.get(end, b"")):
            raise Rewritten
        *lines, rest = new.split(self._line_end, _MOST_LINES)
        is_full = len(new) == PIECE_BYTES
        at_end = not lines or (len(lines) < _MOST_LINES and not is_full)
        if is_full and not lines and rest[-2:] != b"\0\0":  # zeros are room for rows to come
            raise UserError(f"{self.path}: a line is longer than {PIECE_BYTES:,} bytes.")
        if not lines and not finished:
            return NewRows(np.empty(0), np.empty((0, len(self._channels))), True)
        lines = [line + self._line_end for line in lines]
        rows = [self._split(line) for line in lines]
        if finished and at_end and len(cells := self._split(rest)) >= len(self.cells.header.names):
            lines, rows = [*lines, rest], [*rows, [*cells[:-1], ""]]
        headers = (n for n, line in enumerate(lines) if self._is_header(line, rows[n]))
        count = next(headers, len(rows))
        if rows and not count:
            self._read_header(end, new)
            return self.read(from_s, finished)
        at_end &= count == len(rows)
        time_s = self.cells.times(rows[:count])
        sound, undecided = self._in_step(time_s)
        if undecided is not None and (undecided or at_end):
            count = undecided
        wanted = sound[np.maximum.accumulate(time_s[sound] >= from_s)]
        values = self.cells.numbers([rows[n] for n in wanted.tolist()])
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

    def _split(self, line: bytes) -> list[str]:
        return record_at([self._text(line)], 0, self.cells.header.separator)[0]

    def _read_header(self, at: int, head: bytes) -> None:
        lines = head.split(self._line_end, 150)[:-1]
        header = find_header(str(self.path), list(map(self._text, lines)), self._wanted)
        if header is None:
            raise UserError(f"{self.path}: it has no row of column names.")
        near_s = self._near_s if math.isnan(self.last_s) else [self.last_s]
        self.cells = CellReader(self.path, self._site, header, self._wanted, near_s)
        if not math.isnan(self.last_s):
            self.cells.resume(self.last_s)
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

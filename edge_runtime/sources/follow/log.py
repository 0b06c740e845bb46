"""One of a logger's text files: its header, its lines as rows, and how it begins and ends.

The file is opened afresh for each read: a share then shows its true length, and the logger stays
free to rename or replace it.
"""

import math
import zlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_runtime.common.arrays import Floats
from edge_runtime.common.errors import UserError
from edge_runtime.common.header import (
    Wanted,
    find_header,
    looks_like_data,
    match_columns,
    past_holes,
    record_at,
)
from edge_runtime.common.order import SHUFFLE_S
from edge_runtime.common.succession import Ends
from edge_runtime.common.text import ENCODING_REMEDY, code_pages, encoding_of, is_wide
from edge_runtime.common.times import STEP_BACK_S, TIME_NAMES, repeated_after_s
from edge_runtime.site.config import Site
from edge_runtime.site.log_columns import wanted_columns
from edge_runtime.sources.follow.cells import CellReader

PIECE_BYTES = 1_000_000  # the most that is read at once, and so the longest line
MOST_LINES = 1000  # that are given at once
HOLE = bytes(12)  # fewer zeros are no row, and may be part of a character
HOLE_FILLS_WITHIN_S = 10.0  # a share may show a file's new length before its new bytes
_END_BYTES = 65_536


class Bookmark(NamedTuple):
    """The last line read. It is known again by its bytes, whatever the file is called by then."""

    start: int = 0
    end: int = 0
    checksum: int = 0
    header_at: int = 0  # a logger that is restarted may write another header midway
    first_checksum: int = 0  # of the first row, which a circular file writes over


class NewRows(NamedTuple):
    time_s: Floats  # an hour that summer time repeats is read as its first pass
    values: Floats  # a column for each channel, in its own unit
    at_end: bool
    follows: bool = True  # straight on from the rows that this file gave before


def no_rows(site: Site) -> NewRows:
    return NewRows(np.empty(0), np.empty((0, len(site.channels))), True)


class Rewritten(Exception):
    """What was read of the file is no longer there."""


class LogText:
    def __init__(self, path: Path, site: Site, changed_s: float, near_s: Sequence[float]) -> None:
        """Raises UserError unless it is a log of these channels. `near_s` is for `CellReader`."""
        self.path, self.name, self.site, self.changed_s = path, str(path), site, changed_s
        self._wanted = wanted_columns(site.channels)
        if site.column_of("time") is None:
            self._wanted.append(Wanted("time", "s", as_text=True, aliases=TIME_NAMES))
        head = self.bytes_at(0, _END_BYTES)
        head = head if head.count(b"\n") > 20 else self.bytes_at(0, PIECE_BYTES)
        self._encoding, self.line_end = self._text_form(head)
        self.rows_at = self.read_header(0, head, near_s).end
        self._first_cells = self.cells  # a header midway brings others
        lines = head[self.rows_at :].split(self.line_end)[:-1]
        rows = (n for n, line in enumerate(lines) if any(map(looks_like_data, self.split(line))))
        above = lines[: next(rows, 0) + 1]
        self.top = b"".join(line + self.line_end for line in above)  # down to its first row
        self.first_s = self.ends.first_s
        self.steps_back = bool((np.diff(self.cells.head[0]) < -STEP_BACK_S).any())
        self.placed_s = math.nan  # the time that the ledger gave its last row
        # A new file in the hour that summer time repeats: when it was saved tells which pass it is.
        later_s = repeated_after_s(site.machine.time_zone, self.first_s)
        is_new = self.cells.head[0].max() == self.ends.last_s and not self.steps_back
        if later_s and is_new and abs(changed_s - self.ends.last_s - later_s) < SHUFFLE_S:
            self.placed_s = self.first_s + later_s

    @property
    def first_checksum(self) -> int:
        return zlib.crc32(self.top)

    def has_changed(self, changed_s: float) -> None:
        self.changed_s = changed_s
        for name in ("tail", "ends"):
            vars(self).pop(name, None)

    @cached_property
    def tail(self) -> tuple[Floats, Floats]:
        """The times and chainages of the last rows. None where the file ends in room for more."""
        start = max(self.size() - _END_BYTES, self.rows_at) // 2 * 2
        lines = self.bytes_at(start, _END_BYTES + 1).split(self.line_end)[start > self.rows_at : -1]
        return self.cells.glance([self.split(line) for line in lines[-20:]])

    @cached_property
    def ends(self) -> Ends:
        cells = self._first_cells
        time_s, along_m = map(np.concatenate, zip(cells.head, self.tail, strict=True))
        order = np.argsort(time_s, kind="stable")
        known_m = along_m[order][~np.isnan(along_m[order])].tolist() or [math.nan]
        return Ends(float(time_s.min()), float(time_s.max()), known_m[0], known_m[-1])

    def shares_rows(self, other: "LogText") -> bool:
        return self._holds(other.top) or other._holds(self.top)

    def _holds(self, text: bytes) -> bool:
        starts = range(0, self.size(), PIECE_BYTES)
        return any(text in self.bytes_at(start, PIECE_BYTES + len(text)) for start in starts)

    def size(self) -> int:
        with self.path.open("rb", buffering=0) as file:
            return file.seek(0, 2)

    def bytes_at(self, start: int, count: int) -> bytes:
        return self.parts_at((start, count))[0]

    def parts_at(self, *spans: tuple[int, int]) -> list[bytes]:
        parts = []
        with self.path.open("rb", buffering=0) as file:
            length = file.seek(0, 2)
            for start, count in spans:
                file.seek(start)
                parts.append(file.read(max(min(count, length - start), 0)))
        return parts

    def _text_form(self, head: bytes) -> tuple[str, bytes]:
        """The encoding, and what ends a line."""
        line_end = b"\r" if b"\n" not in head and b"\r" in head[:-2] else b"\n"
        if is_wide(head.partition(line_end)[0]):
            encoding = "utf_16_be" if head.startswith((b"\xfe\xff", b"\0")) else "utf_16_le"
            return encoding, line_end.decode().encode(encoding)
        words = [line for line in head.split(line_end)[:-1] if not line.isascii()]
        pages = code_pages(channel.name for channel in self.site.channels)
        found = self.site.log.encoding or (
            encoding_of(b"\n".join(words[:20]), pages) if words else "utf_8"
        )
        if found is None:
            raise UserError(f"{self.path}: its encoding cannot be told. {ENCODING_REMEDY}")
        return found, line_end

    def text(self, line: bytes) -> str:
        return past_holes(line.decode(self._encoding, "replace")).strip("\r\n\x1a\ufeff")

    def split(self, line: bytes) -> list[str]:
        return record_at([self.text(line)], 0, self.cells.header.separator)[0]

    def read_header(self, at: int, head: bytes, near_s: Sequence[float]) -> Bookmark:
        """Gives the place of its last line."""
        lines = head.split(self.line_end, 150)[:-1]
        header = find_header(self.name, list(map(self.text, lines)), self._wanted)
        if header is None:
            raise UserError(f"{self.path}: it has no row of column names.")
        self.cells = CellReader(self.path, self.site, header, self._wanted, near_s)
        end = at + sum(len(line) + len(self.line_end) for line in lines[: header.lines_used])
        last = lines[header.lines_used - 1] + self.line_end
        return Bookmark(end - len(last), end, zlib.crc32(last), at)

    def is_header(self, line: bytes, cells: list[str]) -> bool:
        if (len(cells) < 2 and len(line) < 8) or any(map(looks_like_data, cells[:8])):
            return False
        header = find_header(self.name, [self.text(line)], self._wanted)
        places = match_columns(header, self._wanted) if header else []
        return sum(place is not None for place in places) > 1

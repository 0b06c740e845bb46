"""A log whose new rows are not at its end: it runs newest first, or it is circular.

The whole file is read at each look. Its lines that were not there before are put in order.
"""

import math
import zlib
from collections.abc import Callable

import numpy as np

from edge_runtime.common.errors import UserError
from edge_runtime.common.order import SHUFFLE_S, oldest_row, strays
from edge_runtime.common.times import is_newest_first
from edge_runtime.sources.follow.log import (
    HOLE,
    HOLE_FILLS_WITHIN_S,
    MOST_LINES,
    Bookmark,
    LogText,
    NewRows,
    Rewritten,
)

MOST_BYTES = 50_000_000
_LONGEST_PAUSE_S = 10.0
_READING_SHARE = 0.1  # of the time


def _runs_newest_first(text: LogText) -> bool:
    """As against a file that gains bursts of rows at its end, each of them newest first."""
    head_s, tail_s = text.cells.head[0], text.tail[0]
    in_bursts = (np.diff(head_s) > 0).sum() > 1 and (tail_s > head_s[0]).all()
    return is_newest_first(head_s) and not in_bursts


def is_written_in_place(text: LogText) -> bool:
    """Its last row is not its latest. A clock that was set back looks the same, for a while."""
    head_s, tail_s = text.cells.head[0], text.tail[0]
    behind_s = head_s[0] - tail_s[-1] if len(tail_s) and tail_s[-1] < head_s.max() else math.nan
    if text.size() <= MOST_BYTES:
        return _runs_newest_first(text) or behind_s >= 0
    if _runs_newest_first(text) or 0 <= behind_s <= SHUFFLE_S:
        raise UserError(
            f"{text.path}: it is circular or has its newest row first, and is larger than "
            f"{MOST_BYTES // 10**6} MB. Have the logger keep fewer rows in it."
        )
    return False


class InPlaceLog:
    bookmark = Bookmark()  # no place holds: after a restart the last row is sought by its values
    unreadable, is_waiting, first_pass_ends = "", False, None

    def __init__(self, text: LogText, clock: Callable[[], float]) -> None:
        self.text, self._clock = text, clock
        self._header = text.bytes_at(0, text.rows_at)
        self._newest_first = _runs_newest_first(text)
        self._known: set[int] = set()  # the lines met so far
        self._most_lines = self._checksum = 0
        self._look_at_s, self._holed_since_s = -math.inf, math.inf
        self._lines: list[bytes] = []  # new, in order, and not yet given

    def skip(self, but_bytes: int = 0) -> None:
        self._look()
        del self._lines[: -MOST_LINES if but_bytes else None]

    def read(self, finished: bool = False, first_pass: bool = False) -> NewRows:
        follows = bool(self._lines) or self._clock() < self._look_at_s or self._look()
        text, rows = self.text, list(map(self.text.split, self._lines[:MOST_LINES]))
        del self._lines[:MOST_LINES]
        time_s = text.cells.times(rows)
        text.cells.have_read(rows, time_s)
        sound = np.flatnonzero(~np.isnan(time_s))
        sound = sound[~strays(time_s[sound])]
        values = text.cells.numbers([rows[n] for n in sound.tolist()])
        return NewRows(time_s[sound], values, not self._lines, follows)

    def _look(self) -> bool:
        """Whether the new lines follow straight on from the known ones."""
        text, began_s = self.text, self._clock()
        data = text.bytes_at(0, MOST_BYTES + 1)
        if len(data) > MOST_BYTES or not data.startswith(self._header):
            raise Rewritten
        follows = True
        if (checksum := zlib.crc32(data)) != self._checksum:
            lines = self._lines_of(data[text.rows_at :])
            if not self._waits_for_a_hole(lines):
                self._checksum, follows = checksum, self._note(lines)
        self._look_at_s = began_s + min(
            (self._clock() - began_s) / _READING_SHARE, _LONGEST_PAUSE_S
        )
        return follows

    def _lines_of(self, data: bytes) -> list[bytes]:
        """The last needs no end, if its last cell is as long as the one above."""
        *lines, rest = data.split(self.text.line_end)
        cells, above = self.text.split(rest), self.text.split(b"".join(lines[-1:]))
        if len(cells) == len(above) > 1 and len(cells[-1]) >= len(above[-1]):
            lines.append(rest + b"\r" * lines[-1].endswith(b"\r"))
        return lines

    def _waits_for_a_hole(self, lines: list[bytes]) -> bool:
        holed = [line for line in lines if HOLE in line]
        is_new = 2 * len(holed) < len(lines) and not self._known.issuperset(map(hash, holed))
        self._holed_since_s = min(self._holed_since_s, self._clock()) if is_new else math.inf
        return is_new and self._clock() - self._holed_since_s < HOLE_FILLS_WITHIN_S

    def _note(self, lines: list[bytes]) -> bool:
        new = [number for number, line in enumerate(lines) if hash(line) not in self._known]
        # A file that is caught half written must not make its other lines new again.
        self._most_lines = max(self._most_lines, len(lines))
        if len(self._known) > 3 * self._most_lines and len(lines) > 0.9 * self._most_lines:
            self._known.clear()
        self._known.update(map(hash, lines))
        breaks = np.flatnonzero(np.diff(new) > 1) + 1
        if 2 * len(new) > len(lines):
            self._lines = self._in_order(lines)
            return False
        if self._newest_first:
            if new and new[-1] == len(lines) - 1:  # its first rows were only out of order
                raise Rewritten
            self._lines = [lines[number] for number in reversed(new)]
            return not new or new[-1] == len(new) - 1
        turn = int(breaks[0]) if len(breaks) and new[0] == 0 else 0
        self._lines = [lines[number] for number in new[turn:] + new[:turn]]
        return len(breaks) <= bool(turn)

    def _in_order(self, lines: list[bytes]) -> list[bytes]:
        text = self.text
        text.cells.start_times()
        if self._newest_first:
            return lines[::-1]
        pieces = (lines[start : start + MOST_LINES] for start in range(0, len(lines), MOST_LINES))
        split = (list(map(text.split, piece)) for piece in pieces)
        read = [(text.cells.times(rows), text.cells.along_m(rows)) for rows in split]
        time_s, along_m = map(np.concatenate, zip(*read, strict=True))
        text.cells.start_times()
        rows = np.flatnonzero(~np.isnan(time_s))
        turn = rows[oldest_row(time_s[rows], along_m[rows])] if len(rows) else 0
        return lines[turn:] + lines[:turn]

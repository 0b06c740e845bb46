"""A log that gains its rows at the end: its whole lines, and the place reached in them.

The place never lies past the last row. What follows that may be room which the logger will fill:
zeros, blank lines or a mark such as //END.
"""

import copy
import math
import zlib
from collections.abc import Callable

import numpy as np

from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.common.errors import UserError
from edge_runtime.common.order import strays
from edge_runtime.common.succession import SecondPass, second_pass
from edge_runtime.common.times import DAY_S
from edge_runtime.sources.follow.log import (
    HOLE,
    HOLE_FILLS_WITHIN_S,
    MOST_LINES,
    PIECE_BYTES,
    Bookmark,
    LogText,
    NewRows,
    Rewritten,
    no_rows,
)

_LAST_LINES_BYTES = 65_536
_ROOM = b"\0\r\n\t ,;|\x1a"


class GrowingLog:
    def __init__(self, text: LogText, clock: Callable[[], float]) -> None:
        self.text, self._clock = text, clock
        self.bookmark = Bookmark(text.rows_at, text.rows_at, 0, 0, text.first_checksum)
        self.unreadable = ""  # the last line that was no row, until a row follows it
        self.is_waiting = False  # for zeros to turn into rows. No later file may be read till then
        self._last_s, self._was_at_end = math.nan, False
        self._holes = 0, -math.inf  # those before this place have been there since this time
        self.first_pass_ends: Bookmark | None = None  # while a second one waits its turn

    def second_pass(self) -> tuple[SecondPass, Bookmark] | None:
        """In a small file, with the last row before it."""
        text = self.text
        if text.size() > PIECE_BYTES or self.bookmark.header_at:
            return None
        lines = text.bytes_at(text.rows_at, PIECE_BYTES).split(text.line_end)[:-1]
        (cells := copy.copy(text.cells)).start_times()
        time_s = cells.times(list(map(text.split, lines)))
        rows = np.flatnonzero(~np.isnan(time_s))
        marks, last_m = np.array(list(map(zlib.crc32, lines))), np.append(np.nan, text.tail[1])[-1]
        if found := second_pass(time_s[rows], marks[rows], last_m):
            above = [line + text.line_end for line in lines[: rows[found.row - 1] + 1]]
            return found, self._after(above[-1], text.rows_at + sum(map(len, above)))
        return None

    def go_to(self, bookmark: Bookmark, last_s: float) -> bool:
        """Go on after that line, whose time is `last_s`, if this file has it."""
        text, (start, end, checksum, header_at, first_checksum) = self.text, bookmark
        if start == end or first_checksum not in (0, text.first_checksum):
            return False
        if zlib.crc32(text.bytes_at(start, end - start)) != checksum:
            return False
        if header_at:
            text.read_header(header_at, text.bytes_at(header_at, PIECE_BYTES), [last_s])
        self.bookmark, self._last_s = bookmark._replace(first_checksum=text.first_checksum), last_s
        text.cells.resume(last_s)
        return True

    def rows_before(self) -> NewRows:
        """The last that were read, for a logger that writes them again after a power cut."""
        text, end = self.text, self.bookmark.end
        start = max(end - PIECE_BYTES // 4, self.bookmark.header_at, text.rows_at)
        lines = text.bytes_at(start, end - start).split(text.line_end)[start > text.rows_at : -1]
        cells, rows = copy.copy(text.cells), list(map(text.split, lines[-MOST_LINES:]))
        cells.start_times()
        return NewRows(cells.times(rows), cells.numbers(rows), True)

    def skip(self, but_bytes: int = 0) -> None:
        """Go on after the last whole line, or from about so many bytes before the end."""
        text, end = self.text, (self.text.size() - but_bytes) // 2 * 2
        start = max(self.bookmark.end, end - _LAST_LINES_BYTES)
        data = text.bytes_at(start, end + 1 - start)
        if lines := data[: len(data.rstrip(_ROOM)) + 4].split(text.line_end)[:-1]:
            end = start + len(text.line_end.join([*lines, b""]))
            self.bookmark = self._after(lines[-1] + text.line_end, end)

    def read(self, finished: bool = False, first_pass: bool = False) -> NewRows:
        """In a file that is `finished`, a last line with no end counts too, less its last cell."""
        text, (start, end, checksum, *_) = self.text, self.bookmark
        top, data = text.parts_at((text.rows_at, len(text.top)), (start, end - start + PIECE_BYTES))
        known, new = data[: end - start], data[end - start :]
        if zlib.crc32(known) != checksum or top != text.top:
            raise Rewritten
        if first_pass and self.first_pass_ends:
            new = new[: max(self.first_pass_ends.end - end, 0)]
        lines, at_end = self._whole_lines(new, finished)
        self.is_waiting = False
        if HOLE in new and HOLE not in known:  # some loggers pad each row with zeros
            lines = self._before_a_hole(lines, new, finished)
        at_end = self._was_at_end = at_end or self.is_waiting
        rows = [text.split(line) for line in lines]
        if lines and not lines[-1].endswith(text.line_end):
            rows[-1] = [*rows[-1][:-1], ""] if len(rows[-1]) >= len(text.cells.header.names) else []
        headers = (n for n, line in enumerate(lines) if text.is_header(line, rows[n]))
        count = next(headers, len(rows))
        if rows and not count:
            self._read_header(end, new)
            return self.read(finished, first_pass)
        if not count:
            return no_rows(text.site)
        at_end &= count == len(rows)
        time_s = text.cells.times(rows[:count])
        sound, undecided = self._sound(time_s)
        values = text.cells.numbers([rows[n] for n in sound.tolist()])
        self.unreadable = "" if len(sound) else text.text(lines[count - 1]).strip()
        if undecided is not None and (undecided or at_end):
            count = undecided
        elif at_end:
            count = int(sound.max(initial=-1)) + 1
        if count:
            self.bookmark = self._after(lines[count - 1], end + sum(map(len, lines[:count])))
            text.cells.have_read(rows[:count], time_s[:count])
        if len(sound):
            self._last_s = float(time_s[sound[-1]])
        return NewRows(time_s[sound], values, at_end)

    def _after(self, line: bytes, end: int) -> Bookmark:
        return self.bookmark._replace(start=end - len(line), end=end, checksum=zlib.crc32(line))

    def _whole_lines(self, new: bytes, finished: bool) -> tuple[list[bytes], bool]:
        """Each with its end, and whether they are the last that can be read for now."""
        text = self.text
        filled = len(new.rstrip(_ROOM))
        if not filled:
            return [], True
        if (line_end := new.find(text.line_end, filled)) >= 0:
            new = new[: line_end + len(text.line_end)]
        *lines, rest = new.split(text.line_end, MOST_LINES)
        is_full = filled > PIECE_BYTES - 1000
        if is_full and not lines:
            raise UserError(f"{text.path}: a line is longer than {PIECE_BYTES:,} bytes.")
        at_end = len(lines) < MOST_LINES and not is_full
        lines = [line + text.line_end for line in lines] + [rest] * (finished and at_end)
        return list(filter(None, lines)), at_end

    def _before_a_hole(self, lines: list[bytes], new: bytes, finished: bool) -> list[bytes]:
        """Zeros that stay, as after a power cut, are passed over in the end."""
        text, end = self.text, self.bookmark.end
        # At a file's end they hold up the next file only if this one was being followed.
        rest = [new[sum(map(len, lines)) :]] * (finished and self._was_at_end)
        for number, line in enumerate(lines + rest):
            end += len(line)
            if HOLE in line:
                if end > self._holes[0]:
                    self._holes = text.size(), self._clock()
                if self._clock() - self._holes[1] < HOLE_FILLS_WITHIN_S:
                    self.is_waiting = True
                    return lines[:number]
        return lines

    def _read_header(self, at: int, head: bytes) -> None:
        near_s = self.text.first_s if math.isnan(self._last_s) else self._last_s
        bookmark = self.text.read_header(at, head, [near_s])
        self.bookmark = bookmark._replace(first_checksum=self.bookmark.first_checksum)
        self.text.cells.resume(near_s)

    def _sound(self, time_s: Floats) -> tuple[Ints, int | None]:
        """The rows to take, and a last one to leave until the next row bears out its leap."""
        rows = np.flatnonzero(np.isfinite(time_s))
        before_s = [self._last_s] * (not math.isnan(self._last_s))
        known_s = np.concatenate([before_s * 3, time_s[rows]])
        is_stray = strays(known_s)[3 * len(before_s) :]
        sound_s = np.concatenate([before_s, time_s[rows[:-1]][~is_stray[:-1]]])
        if len(rows) and len(sound_s) and abs(known_s[-1] - sound_s[-1]) > DAY_S:
            return rows[:-1][~is_stray[:-1]], int(rows[-1])
        return rows[~is_stray], None

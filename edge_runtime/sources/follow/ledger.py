"""Which of a logger's rows are new, and the time of each.

A row is new if it follows the last row taken in the same file, whatever its time. Elsewhere it is
new if it is later than that row. An earlier row is a copy, or the clock was set back. Such rows
are held until it is clear which: a logger's rows go on coming at the pace of the clock, or lead
straight into later ones, and a copy's do not.
"""

import logging
import math
import zlib
from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np

from edge_runtime.common.arrays import Floats
from edge_runtime.common.order import SHUFFLE_S, spread
from edge_runtime.common.times import is_second_pass, repeated_after_s
from edge_runtime.sources.follow.log import Bookmark, LogText, NewRows
from edge_runtime.sources.follow.unchanged import Held

log = logging.getLogger("tbm-edge")

KEEPS_PACE_S = 10.0
_MOST_ROWS_A_TIME = 200  # more mean that the logger's clock stands still
_MOST_HELD = 10_000
_TOLD_EVERY_S = 3600.0
_REMEMBERED_ROWS = 10_000  # at least, and at most twice as many


class Position(msgspec.Struct, frozen=True):
    """The last row taken. It is committed with that row."""

    bookmark: Bookmark
    file_changed_s: float
    time_s: float
    checksums: tuple[int, ...]  # of each row taken that has this time
    rows_before: int  # that shared the time before it
    top_s: float = 0.0  # while the clock is behind a row that was taken: the time of that row
    passed: tuple[int, ...] = ()  # and the `first_checksum` of each file that lies ahead
    held: Held = ()


class _Row(NamedTuple):
    time_s: float
    checksum: int
    values: Floats


class Ledger:
    def __init__(self, zone: str, clock: Callable[[], float]) -> None:
        self._zone, self._clock = zone, clock
        self.position: Position | None = None
        self.leading: LogText | None = None  # whose next rows follow the last one taken
        self._remembered: tuple[set[int], set[int]] = set(), set()
        self._held: list[_Row] = []
        self._held_since = 0.0, 0.0  # by this PC's clock, and by the logger's
        self._told_s = -math.inf

    def go_on_in(self, text: LogText, taken: NewRows, last_s: float) -> None:
        """The next rows of this file follow the last one taken, and these stand before it."""
        self.leading, self._held, text.placed_s = text, [], last_s
        for row in _one_by_one(taken):
            self._remember(row)

    def admit(self, text: LogText, rows: NewRows, bookmark: Bookmark) -> tuple[Floats, Floats]:
        """The times and values of the rows that are new, with any that were held for them."""
        if not rows.follows and self.leading is text:
            self.leading = None
        found = _one_by_one(rows)
        if found and self.position and self.leading is not text:
            found = self._past_the_last(text, found, self.position)
        new: list[_Row] = []
        for row in _sorted(self._placed(text, found)):
            is_known = self._remembers(row)
            last_s = new[-1].time_s if new else self.position.time_s if self.position else -math.inf
            if not is_known and (self.leading is text or row.time_s >= last_s):
                new += [*self._leading_into(text, last_s, row), row]
                self.leading = text
                self._remember(row)
            elif row.time_s < last_s and (self.leading is text or not is_known):
                self._hold(row)
        if found and self._keeps_pace():
            new, self._held, self.leading = new + self._held, [], text
        return self._taken(new, text, bookmark, rows.values[:0])

    def _past_the_last(self, text: LogText, rows: list[_Row], last: Position) -> list[_Row]:
        """Of a file that is new or was written again."""
        first_s = rows[0].time_s
        again_s = first_s + self._repeated_after_s(text, first_s)
        if first_s < last.time_s < again_s < last.time_s + KEEPS_PACE_S and not text.steps_back:
            text.placed_s = last.time_s  # summer time has ended
            return rows
        for number in reversed(range(len(rows))):
            time_s, checksum, _ = rows[number]
            if checksum in last.checksums and last.time_s - time_s in (
                0,
                self._repeated_after_s(text, time_s),
            ):
                self.leading, self._held, text.placed_s = text, [], last.time_s
                top_s = max(last.time_s, last.top_s)
                return [r for r in rows[:number] if r.time_s > top_s] + rows[number + 1 :]
        if math.isnan(text.placed_s) and again_s > last.time_s and not text.steps_back:
            text.placed_s = math.nan if self._remembers(rows[0]) else last.time_s
        return rows

    def _repeated_after_s(self, text: LogText, time_s: float) -> float:
        return repeated_after_s(self._zone, time_s) if text.cells.is_local else 0.0

    def _placed(self, text: LogText, rows: list[_Row]) -> list[_Row]:
        """With each time that the clock shows twice put in its right pass."""
        placed = []
        for row in rows:
            if row.time_s < text.placed_s:
                again_s = row.time_s + self._repeated_after_s(text, row.time_s)
                if is_second_pass(row.time_s, again_s, text.placed_s):
                    self._remember(row)  # as a copy of it will read
                    row = row._replace(time_s=again_s)
            text.placed_s = row.time_s
            placed.append(row)
        return placed

    def _remembers(self, row: _Row) -> bool:
        mark = hash(row[:2])
        return mark in self._remembered[0] or mark in self._remembered[1]

    def _remember(self, row: _Row) -> None:
        if len(self._remembered[0]) >= _REMEMBERED_ROWS:
            self._remembered = set(), self._remembered[0]
        self._remembered[0].add(hash(row[:2]))

    def _hold(self, row: _Row) -> None:
        held = self._held
        if not held or len(held) >= _MOST_HELD or not 0 <= row.time_s - held[-1].time_s < SHUFFLE_S:
            self._held, self._held_since = [], (self._clock(), math.nan)
        self._held.append(row._replace(values=row.values.copy()))

    def _keeps_pace(self) -> bool:
        if not self._held:
            return False
        (since_s, then_s), now_s, last_s = self._held_since, self._clock(), self._held[-1].time_s
        if now_s - since_s >= KEEPS_PACE_S and 0.5 <= (last_s - then_s) / (now_s - since_s) <= 2:
            return True
        if math.isnan(then_s) or now_s - since_s >= KEEPS_PACE_S:
            self._held_since = now_s, last_s
        return False

    def _leading_into(self, text: LogText, last_s: float, row: _Row) -> list[_Row]:
        """The held rows, if this new one goes on from them. Either way none stays held."""
        held, self._held = self._held, []
        if not held or any(map(self._remembers, held)):
            return []
        is_brief = last_s - held[0].time_s < SHUFFLE_S and last_s - held[-1].time_s < KEEPS_PACE_S
        goes_on = 0 <= row.time_s - held[-1].time_s < SHUFFLE_S
        if goes_on if row.time_s < last_s else is_brief and self.leading is not text:
            return held
        if self._clock() - self._told_s > _TOLD_EVERY_S:
            self._told_s = self._clock()
            log.warning(
                "Rows before %s were passed over as a copy, since later ones are recorded. If the "
                "logger's clock was set back instead, they are only in its files.",
                text.name,
            )
        return []

    def _taken(
        self, rows: list[_Row], text: LogText, bookmark: Bookmark, none: Floats
    ) -> tuple[Floats, Floats]:
        """Less any row that is written twice, and spread over a second that they share."""
        last = self.position or Position(bookmark, 0.0, -math.inf, (), 1)
        last_s, seen, before, top_s = last.time_s, [*last.checksums], last.rows_before, last.top_s
        taken: list[_Row] = []
        places, counts, first = [], [], None
        for row in rows:
            if row.time_s != last_s:
                if first is not None:  # that time's rows are all here, so their number is known
                    counts[first:] = [len(seen)] * len(seen)
                top_s = max(top_s, last_s) if row.time_s <= max(top_s, last_s) else 0.0
                last_s, seen, before, first = row.time_s, [], len(seen), len(taken)
            if row.checksum not in seen and len(seen) < _MOST_ROWS_A_TIME:
                places.append(len(seen))
                seen.append(row.checksum)
                counts.append(max(before, len(seen)))
                taken.append(row)
                self._remember(row)
        if not taken:
            return np.empty(0), none
        passed = last.passed if top_s else ()
        self.position = Position(
            bookmark, text.changed_s, last_s, tuple(seen), before, top_s, passed
        )
        time_s, _, values = map(np.array, zip(*taken, strict=True))
        return spread(time_s, np.array(places), np.array(counts)), values


def _one_by_one(rows: NewRows) -> list[_Row]:
    return list(map(_Row, rows.time_s.tolist(), map(zlib.crc32, rows.values), rows.values))


def _sorted(rows: list[_Row]) -> list[_Row]:
    """Rows that were written a little late are put back. A long step back keeps its place."""
    time_s = np.array([row.time_s for row in rows])
    steps_s = np.diff(time_s, prepend=np.nan)
    if not (steps_s < 0).any():
        return rows
    order = np.lexsort((time_s, np.cumsum(steps_s < -SHUFFLE_S, dtype=float)))
    return [rows[number] for number in order]

"""A logger's folder as one run of rows: which files to read, and in which order.

The file that gave the last row is finished first. The others that have changed follow in the order
of their first rows, but for those that were begun after the clock went back.
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from edge_runtime.common.errors import UserError
from edge_runtime.common.succession import StepBack, steps_back
from edge_runtime.common.text import quoted
from edge_runtime.common.times import DAY_S, repeated_after_s
from edge_runtime.site.config import Site
from edge_runtime.sources.follow.cells import NoRowsYet
from edge_runtime.sources.follow.growing import GrowingLog
from edge_runtime.sources.follow.in_place import InPlaceLog, is_written_in_place
from edge_runtime.sources.follow.ledger import Ledger, Position
from edge_runtime.sources.follow.listing import WATCHED_FILES, Listing
from edge_runtime.sources.follow.log import LogText, NewRows, Rewritten, no_rows
from edge_runtime.sources.follow.second_passes import Log, with_second_passes

LOCK_PASSES_WITHIN_S = 60.0
_MOST_OPENED = 200  # that are kept once they are read


class LogFolder:
    def __init__(self, site: Site, path: Path, clock: Callable[[], float]) -> None:
        self._site, self._clock = site, clock
        self.listing, self.ledger = Listing(path, clock), Ledger(site.machine.time_zone, clock)
        self.trouble = ""  # what is wrong with the file that changed last
        self.current: Log | None = None  # the log that gave the last row
        self._opened: dict[str, Log] = {}  # the one that changed last comes last
        self._waiting: list[Log] = []  # the first is being read
        self._set_backs: dict[LogText, StepBack] = {}
        self._locked_since_s: dict[str, float] = {}

    def next_rows(self) -> NewRows:
        """Raises OSError while the folder cannot be read. Nothing is lost by that."""
        rows = self._read()
        if rows.at_end and not len(rows.time_s) and self.listing.is_due:
            self._waiting = self._changed_logs() or self._waiting
            rows = self._read()
        return rows

    @property
    def has_log(self) -> bool:
        return bool(self._opened)

    @property
    def is_waiting(self) -> bool:
        """For rows that are known to be coming."""
        return any(log.is_waiting for log in self._waiting[:1])

    def newest_log(self) -> Log | None:
        return next(iter(self._changed_logs()), None)

    def _read(self) -> NewRows:
        while self._waiting:
            log, is_last = self._waiting[0], len(self._waiting) == 1
            try:
                rows = self._take(log)
            except (Rewritten, OSError, UserError) as error:
                self._opened.pop(log.text.name, None)
                if isinstance(error, UserError):  # it is tried again when it changes
                    self._waiting.pop(0)
                    self.trouble = str(error)
                    continue
                for dropped in self._waiting:  # the order may have changed as well
                    self.listing.again(dropped.text.name, at_once=True)
                self._waiting = []
                break
            if log.is_waiting:
                return rows
            if rows.at_end and not is_last:
                self._waiting.pop(0)
            return rows._replace(at_end=rows.at_end and is_last)
        return no_rows(self._site)

    def _take(self, log: Log) -> NewRows:
        text, ledger, before = log.text, self.ledger, self.ledger.position
        newest = self._waiting[-1].text
        comes_again = log in self._waiting[1:]
        if before and not comes_again and log.bookmark == log.first_pass_ends:
            ledger.leading, text.placed_s, log.first_pass_ends = text, before.time_s, None
        rows = log.read(newest is not text and newest.first_s > text.ends.last_s, comes_again)
        step = self._set_backs.pop(text, None)
        if step and before and not before.top_s and before.time_s <= step.top_s:
            ledger.leading, rows = text, rows._replace(follows=True)
        time_s, values = ledger.admit(text, rows, log.bookmark)
        if len(time_s) and (last := ledger.position):
            self.current, self.trouble = log, ""
            if last.top_s and not (before and before.top_s):
                done = (o.text for o in self._opened.values() if o not in self._waiting)
                ahead = (t.first_checksum for t in done if t.ends.last_s >= last.time_s)
                ledger.position = replace(last, passed=tuple(ahead)[-_MOST_OPENED:])
        elif log.unreadable:
            self.trouble = f"{text.path}: its last line is no row: {quoted(log.unreadable)}"
        return NewRows(time_s, values, rows.at_end)

    def _changed_logs(self) -> list[Log]:
        """Those that may hold rows not yet taken, in order. The first time, only the newest."""
        last, is_first_look = self.ledger.position, not self.listing.files
        unread = [log for log in self._waiting[1:] if log.text.name in self._opened]
        logs = list(dict.fromkeys(self._open_changed() + unread))
        if self.current and self._opened.get(self.current.text.name) is not self.current:
            self.current = None
        logs = [log for log in logs if log is not self.current]
        keys = self._keys(logs, last, is_first_look) if logs else {}
        logs.sort(key=keys.__getitem__)
        if last is None:
            old = logs[:-1]
        else:
            old = [log for log in logs if is_first_look and self._is_old(log, keys[log][0], last)]
        for log in old:  # the logger may yet add to it, if its clock goes back
            with suppress(OSError, UserError, Rewritten):
                log.skip()
                log.text.placed_s = log.text.ends.last_s
        logs = [*filter(None, [self.current]), *(log for log in logs if log not in old)]
        if last and (is_first_look or len(logs) > 2):
            logs = with_second_passes(
                logs, old, self._opened.values(), last, self._site.machine.time_zone
            )
        for name in list(self._opened)[:-_MOST_OPENED]:
            if self._opened[name] not in logs:
                del self._opened[name]
        return logs

    def _keys(
        self, logs: list[Log], last: Position | None, is_first_look: bool
    ) -> dict[Log, tuple[float, float]]:
        """What each is sorted by. It notes those whose clock was set back."""
        steps: dict[LogText, StepBack] = {}
        texts = [log.text for log in self._opened.values()]
        with suppress(OSError, UserError):
            steps = steps_back(texts, texts)
        keys = {}
        for log in logs:
            text, step = log.text, steps.get(log.text)
            later_s = repeated_after_s(self._site.machine.time_zone, text.first_s)
            is_new = last and (not is_first_look or text.changed_s > last.file_changed_s)
            if later_s and (step or (last and is_new and text.first_s < last.time_s)):
                keys[log] = text.first_s + later_s, -math.inf
            elif step and not (last and last.top_s):  # else all that is new lies behind
                keys[log] = step.top_s, text.first_s
                if step.goes_on:
                    self._set_backs[text] = step
            else:
                keys[log] = text.first_s, -math.inf
        return keys

    def _is_old(self, log: Log, key_s: float, last: Position) -> bool:
        """Of a file that was there before this start: whether all its rows have been taken."""
        text = log.text
        if last.top_s:
            is_far_ahead = last.time_s + DAY_S < text.first_s <= last.top_s
            return (
                text.first_checksum in last.passed or is_far_ahead or text.ends.last_s < last.time_s
            )
        span_s = 0.0 if text in self._set_backs else text.ends.last_s - text.first_s
        return max(key_s + span_s, text.ends.last_s) < last.time_s

    def _open_changed(self) -> list[Log]:
        changed, files, last = self.listing.changes(), self.listing.files, self.ledger.position
        self._opened = {name: log for name, log in self._opened.items() if name in files}
        oldest_s = last.file_changed_s - DAY_S if last else -math.inf
        logs, troubles, locked = [], [], {}
        for number, name in enumerate(changed):
            changed_s = files[name][0]
            if changed_s < oldest_s and number >= WATCHED_FILES and name not in self._opened:
                continue
            try:
                logs.append(self._opened.get(name) or self._open(name, changed_s))
                logs[-1].text.has_changed(changed_s)
                oldest_s = oldest_s if last else max(oldest_s, changed_s - DAY_S)
            except UserError as error:
                troubles.append(str(error))
                if isinstance(error, NoRowsYet) and not last and not logs:
                    break
            except OSError as error:
                troubles.append(f"{name} cannot be opened ({error.strerror or error}).")
                self.listing.again(name)  # mending its rights or its lock does not change it
                locked[name] = self._locked_since_s.get(name, self._clock())
        for log in reversed(logs):
            self._opened[log.text.name] = self._opened.pop(log.text.name, log)
        self._locked_since_s, self.trouble = locked, troubles[0] if troubles else self.trouble
        return [log for log in logs if not (last and self._waits_for_a_lock(log.text, last))]

    def _waits_for_a_lock(self, text: LogText, last: Position) -> bool:
        """A locked file that is named like this one, and is older, may hold the rows before it."""
        for name, since_s in self._locked_since_s.items():
            is_between = last.file_changed_s <= self.listing.files[name][0] <= text.changed_s
            is_alike = re.sub(r"\d", "", name) == re.sub(r"\d", "", text.name)
            if is_between and is_alike and self._clock() - since_s < LOCK_PASSES_WITHIN_S:
                self.listing.again(text.name)
                return True
        return False

    def _open(self, name: str, changed_s: float) -> Log:
        last = self.ledger.position
        near_s = [changed_s, last.time_s if last else changed_s]
        text = LogText(Path(name), self._site, changed_s, near_s)
        log = GrowingLog(text, self._clock)
        is_free = self.current is None or self.current.text.name not in self._opened
        if last and is_free and log.go_to(last.bookmark, last.time_s):
            self.ledger.go_on_in(text, log.rows_before(), last.time_s)
            self.current = self._opened[name] = log
            return log
        return InPlaceLog(text, self._clock) if is_written_in_place(text) else log

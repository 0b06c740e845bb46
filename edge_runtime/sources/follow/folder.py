"""A logger's folder as one run of rows, each given once.

Within a file, rows are taken as they are appended, whatever their times. A file that is new or
was rewritten goes on after the last line read, if it has that line, and otherwise from its first
row that is later than the last one taken. Files are taken in the order of their first rows.
"""

import math
import os
import re
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

import msgspec
import numpy as np

from edge_runtime.common.errors import UserError
from edge_runtime.common.text import quoted
from edge_runtime.common.times import DAY_S
from edge_runtime.site.config import Site
from edge_runtime.sources.follow.cells import NoRowsYet
from edge_runtime.sources.follow.growing import Bookmark, GrowingLog, NewRows, Rewritten

_LOG_NAME = re.compile(r"\.(csv|tsv|txt|log|dat|asc)(\.\d+)?$", re.IGNORECASE)
_LISTING_SHARE = 0.02  # of the time; a share with years of files is slow to list
_LONGEST_LISTING_PAUSE_S = 10.0
_MOST_ROWS_A_TIME = 200
KEEPS_PACE_S = 10.0


class Position(msgspec.Struct, frozen=True):
    """The last row taken."""

    bookmark: Bookmark
    file_changed_s: float
    time_s: float
    checksums: tuple[int, ...]  # of each row taken that has this time
    rows_before: int  # that shared the time before it


class LogFolder:
    def __init__(self, site: Site, path: Path, clock: Callable[[], float] = time.monotonic) -> None:
        """The last part of `path` may be a file's name, or a pattern of names."""
        self._site, self._clock = site, clock
        is_pattern = "*" in path.name or _LOG_NAME.search(path.name)
        self.path, self.pattern = (path.parent, path.name) if is_pattern else (path, "")
        self.position: Position | None = None
        self.trouble = ""  # what is wrong with the file that changed last
        self._listed: dict[str, tuple[float, int]] = {}  # each file's time of change and size
        self._list_at_s = -math.inf
        self._opened: dict[str, GrowingLog] = {}
        self._waiting: list[GrowingLog] = []  # the first is being read
        self.in_step: GrowingLog | None = None  # the log that gave the last row
        self._lagging: tuple[GrowingLog, float, float] | None = None  # since when, at which time

    def next_rows(self) -> NewRows:
        """Raises OSError while the folder cannot be read. Nothing is lost by that."""
        rows = self._read()
        if rows.at_end and not len(rows.time_s) and self._clock() >= self._list_at_s:
            self._waiting = self._changed_logs() or self._waiting
            rows = self._read()
        return rows

    @property
    def has_log(self) -> bool:
        return bool(self._opened)

    def newest_log(self) -> GrowingLog | None:
        return next(iter(self._changed_logs()), None)

    def _read(self) -> NewRows:
        while self._waiting:
            log, is_last = self._waiting[0], len(self._waiting) == 1
            try:
                rows = self._take(log)
            except (Rewritten, FileNotFoundError, UserError) as error:
                self._opened.pop(str(log.path), None)
                self._waiting.pop(0)
                if isinstance(error, UserError):  # it is tried again when it changes
                    self.trouble = str(error)
                    continue
                for dropped in (log, *self._waiting):  # the order may have changed as well
                    self._listed.pop(str(dropped.path), None)
                self._waiting, self._list_at_s = [], -math.inf
                break
            if rows.at_end and not is_last:
                self._waiting.pop(0)
            return rows._replace(at_end=rows.at_end and is_last)
        return NewRows(np.empty(0), np.empty((0, len(self._site.channels))), True)

    def _take(self, log: GrowingLog) -> NewRows:
        last = self.position
        from_s = last.time_s if last and log is not self.in_step else -math.inf
        finished = self._waiting[-1].first_s > max(log.first_s, log.last_s)
        time_s, values, at_end = log.read(from_s, finished)
        last_s, seen, before = (
            (last.time_s, list(last.checksums), last.rows_before) if last else (math.nan, [], 1)
        )
        taken = []
        for row, row_s in enumerate(time_s.tolist()):
            if row_s != last_s:
                if len(seen) > 2 and before > 2 and last_s % 60 == row_s % 60 == 0:
                    raise _no_seconds(log)
                last_s, seen, before = row_s, [], len(seen)
            if (checksum := zlib.crc32(values[row])) not in seen:
                # Rows that share a second are spread over it, as those of the last one were.
                share = len(seen) / max(before, len(seen) + 1)
                time_s[row] += share * (1.0 if row_s % 1 == 0 else 0.001)
                seen.append(checksum)
                taken.append(row)
            if len(seen) > _MOST_ROWS_A_TIME:
                raise _no_seconds(log)
        if taken:
            changed_s = self._listed[str(log.path)][0]
            self.position = Position(log.bookmark, changed_s, last_s, tuple(seen), before)
            self.in_step, self._lagging, self.trouble = log, None, ""
        elif at_end and log.last_s < from_s:
            self._note_lag(log)
        elif log.unreadable:
            self.trouble = f"{log.path}: its last line is no row: {quoted(log.unreadable)}"
        return NewRows(time_s[taken], values[taken], at_end)

    def _note_lag(self, log: GrowingLog) -> None:
        """Old rows that come at the pace of the clock are no copy: the clock was set back."""
        now_s = self._clock()
        if self._lagging is None or self._lagging[0] is not log:
            self._lagging = log, now_s, log.last_s
        _, since_s, then_s = self._lagging
        if now_s - since_s >= KEEPS_PACE_S and log.last_s > then_s:
            self._lagging = None
            if 0.5 <= (log.last_s - then_s) / (now_s - since_s) <= 2:
                self.in_step = log

    def _changed_logs(self) -> list[GrowingLog]:
        """Those that may hold rows not yet taken, in order. The first time, only the newest."""
        began_s, last = self._clock(), self.position
        listed, known = dict(self._files(str(self.path))), self._listed
        pause_s = min((self._clock() - began_s) / _LISTING_SHARE, _LONGEST_LISTING_PAUSE_S)
        self._opened = {name: log for name, log in self._opened.items() if name in listed}
        oldest_s = last.file_changed_s - DAY_S if last else -math.inf
        logs, troubles = [], []
        changed = [name for name in listed if listed[name] != known.get(name)]
        for name in sorted(changed, key=lambda name: (listed[name][0], name), reverse=True):
            if name in known or listed[name][0] >= oldest_s:
                try:
                    logs.append(self._opened.get(name) or self._open(name, listed[name][0]))
                    oldest_s = oldest_s if last else max(oldest_s, listed[name][0] - DAY_S)
                except (UserError, PermissionError, FileNotFoundError) as error:
                    troubles.append(str(error))
                    if isinstance(error, OSError):
                        del listed[name]  # mending its rights does not change it
                    elif isinstance(error, NoRowsYet) and not last and not logs:
                        break
        self._listed, self._list_at_s = listed, began_s + pause_s
        self.trouble = troubles[0] if troubles else self.trouble
        if logs and self.in_step in set(self._opened.values()) - set(logs):
            logs.append(self.in_step)  # its last line may have no end
        logs.sort(key=lambda log: log.first_s)
        if last is None:
            return logs[-1:]
        # Of the files met for the first time, those before the one that spans the last row are old.
        begun = [log for log in logs if log.first_s <= last.time_s and str(log.path) not in known]
        old = [log for log in begun[:-1] if log.bookmark != last.bookmark]
        return [log for log in logs if log not in old]

    def _open(self, name: str, changed_s: float) -> GrowingLog:
        last = self.position
        log = GrowingLog(Path(name), self._site, [changed_s, last.time_s if last else changed_s])
        if last and log.go_to(last.bookmark, last.time_s):
            self.in_step = log
        self._opened[name] = log
        return log

    def _files(self, folder: str) -> Iterator[tuple[str, tuple[float, int]]]:
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name
                with suppress(FileNotFoundError, PermissionError):
                    if name.startswith((".", "~$")):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        yield from self._files(entry.path)
                    elif self._is_wanted(name) and entry.is_file():
                        status = entry.stat()
                        yield entry.path, (status.st_mtime, status.st_size)

    def _is_wanted(self, name: str) -> bool:
        if self.pattern:
            return fnmatch(name.casefold(), self.pattern.casefold())
        return _LOG_NAME.search(name) is not None


def _no_seconds(log: GrowingLog) -> UserError:
    return UserError(
        f"{log.path}: many rows share one time, so they cannot be placed. Have the logger write "
        "the seconds too."
    )

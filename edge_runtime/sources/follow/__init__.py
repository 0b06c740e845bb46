"""A logger's text files, followed as they are written. Each row comes with its own time.

Each row is recorded once, whatever the logger does:

- An old file is finished before a new one, and a copy of it adds nothing.
- Half a line is read once it ends. Zeros in place of rows are waited on for 10 s, and a locked
  file holds up the later files of its log for a minute at most.
- Several rows of one second are spread over it, and a row written twice counts once.
- A time that is over a day off is left out, unless the next row agrees with it.
- After the clock is set back, rows keep the logger's times. Those in a new file are recorded late,
  once they prove to be no copy.
"""

import math
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edge_runtime.common.text import counted
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.site.endpoints import parse_plc_url
from edge_runtime.sources.follow.folder import LogFolder
from edge_runtime.sources.follow.ledger import Position
from edge_runtime.sources.follow.log import PIECE_BYTES, Bookmark, NewRows, Rewritten
from edge_runtime.sources.follow.second_passes import Log
from edge_runtime.sources.follow.unchanged import Held, fill_unchanged
from edge_runtime.sources.source import LinkError, Reading, Source

HUNG_AFTER_S = 5.0
# systemd gives up an automount for good once its mount is started over five times in 10 s.
RETRY_AFTER_S = 10.0
_PROBE_S = 20.0
_SHORTEST_INTERVAL_S = 0.5
_HIDDEN_FROM_THE_SERVICE = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")  # by its unit


def open_source(site: Site) -> Source:
    """Rows bring their own times, so to look more often than the screen is drawn gains nothing."""
    plc = site.required_plc()
    interval_s = max(plc.poll_interval_s, _SHORTEST_INTERVAL_S)
    return Follower(replace(site, plc=replace(plc, poll_interval_s=interval_s)))


class Follower(Source):
    def __init__(self, site: Site, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__(site)
        self._clock = clock
        self._folder = LogFolder(site, Path(parse_plc_url(self.plc.url).path), clock)
        self._time_column = site.column_of("time")
        self._results: queue.SimpleQueue[Reading | Exception] = queue.SimpleQueue()
        self._asked_at_s: float | None = None
        self._row_at_s: float | None = None
        self._caught_up = False
        self._held: Held = ()
        self._path = self._folder.listing.path
        self._failure: tuple[float, str] = -math.inf, ""  # when the folder last failed, and why

    def resume(self, state_dir: Path, bookmark: str) -> None:
        if bookmark:
            self._folder.ledger.position = last = msgspec.json.decode(bookmark, type=Position)
            self._held = last.held

    def resume_beside(self, bookmark: str) -> None:
        if bookmark:
            other = msgspec.json.decode(bookmark, type=Position)
            from_s = other.time_s - self.plc.still_limit_s
            self._folder.ledger.position = Position(Bookmark(), other.file_changed_s, from_s, (), 1)

    def read(self) -> Reading:
        if self._clock() - self._failure[0] < RETRY_AFTER_S:
            raise self._unreachable(self._failure[1])
        return self._waiting_at_most(self.plc.timeout_s, self._next_rows)

    def latest(self) -> Reading:
        try:
            return self._waiting_at_most(_PROBE_S, self._last_rows)
        except LinkError as error:
            return Reading(fault=error.event)

    def close(self) -> None:
        self._caught_up = False

    def plan_lines(self) -> list[str]:
        files = self._folder.listing.pattern or "the text files"
        return [
            f"Following {files} in {self._path}: "
            f"{counted(len(self.site.channels), 'column')}, every {self.plc.poll_interval_s:g} s",
            *filter(None, [self._sandbox_advice().strip()]),
        ]

    def address_text(self, channel: Channel) -> str:
        return "its column"

    def _waiting_at_most(self, timeout_s: float, work: Callable[[], Reading]) -> Reading:
        """A share that goes away can hold a read in the kernel for minutes. Its rows come later."""

        def run() -> None:
            try:
                self._results.put(work())
            except Exception as error:
                self._results.put(error)

        if self._asked_at_s is None:
            self._asked_at_s = self._clock()
            threading.Thread(target=run, name="follow", daemon=True).start()
        with suppress(queue.Empty):
            result = self._results.get(timeout=timeout_s)
            is_late, self._asked_at_s = self._clock() - self._asked_at_s > HUNG_AFTER_S, None
            if isinstance(result, OSError):
                cause = result.strerror or str(result)
                # A missing folder is seen without a mount being tried. One that fails gives ENODEV.
                if not isinstance(result, FileNotFoundError):
                    self._failure = self._clock(), cause
                raise self._unreachable(cause) from result
            if isinstance(result, Exception):
                raise result
            return result._replace(backlog=True) if is_late and result.rows else result
        if self._clock() - (self._asked_at_s or 0) > HUNG_AFTER_S:
            raise self._unreachable("it does not answer")
        return Reading(backlog=not self._caught_up)

    def _next_rows(self) -> Reading:
        folder, now_s = self._folder, self._clock()
        until_s = time.monotonic() + self.plc.timeout_s / 2
        rows = folder.next_rows()
        while not (len(rows.time_s) or rows.at_end or time.monotonic() > until_s):
            rows = folder.next_rows()
        is_backlog, self._caught_up = not (self._caught_up and rows.at_end), rows.at_end
        if len(rows.time_s) and folder.current and (last := folder.ledger.position):
            self._row_at_s = now_s
            reading = self._reading(folder.current, rows)
            bookmark = msgspec.json.encode(replace(last, held=self._held)).decode()
            return reading._replace(bookmark=bookmark, backlog=is_backlog)
        is_overdue = self._row_at_s is None or now_s - self._row_at_s >= self.plc.still_limit_s
        if rows.at_end and (not folder.has_log or (is_overdue and folder.trouble)):
            self._caught_up = False  # a share that is not mounted is an empty folder
            return self._no_log()
        return Reading(backlog=not rows.at_end or folder.is_waiting)

    def _last_rows(self) -> Reading:
        reading = None
        try:
            if log := self._folder.newest_log():
                log.skip(but_bytes=PIECE_BYTES)
                while len((rows := log.read()).time_s) or not rows.at_end:
                    reading = self._reading(log, rows) if len(rows.time_s) else reading
        except Rewritten:
            self._folder.trouble = "Its newest file was being rewritten. Try again."
        return reading or self._no_log()

    def _reading(self, log: Log, rows: NewRows) -> Reading:
        cells = log.text.cells
        self.refused, self.refusal_remedy = cells.absent, _storable(cells.absent_advice)
        if self.site.log.blanks == "unchanged":
            self._held = fill_unchanged(rows.time_s, rows.values, self._held)
        if (column := self._time_column) is not None:
            rows.values[:, column] = rows.time_s / self.site.channels[column].standard_factor
        return Reading(self.codec.pack(rows.values), times_s=rows.time_s.tolist())

    def _no_log(self) -> Reading:
        folder = self._folder
        cause = folder.trouble or "It holds no text file. If it is a share, see that it is mounted."
        text = f"No new row can be read in {self._path}. {_storable(cause)}"
        return Reading(fault=LinkError("folder_no_log", text, path=str(self._path)).event)

    def _unreachable(self, cause: str) -> LinkError:
        path = str(self._path)
        text = (
            f"The folder {path} cannot be read ({cause}). Check that the share is mounted, and "
            f"that the user tbm-edge may read it.{self._sandbox_advice()}"
        )
        return LinkError("folder_unreachable", text, path=path, cause=cause)

    def _sandbox_advice(self) -> str:
        for hidden in filter(self._path.is_relative_to, _HIDDEN_FROM_THE_SERVICE):
            return f" The installed service cannot see {hidden}: use a folder under /mnt or /srv."
        return ""


def _storable(text: str) -> str:
    """A file's name may be in a code page, which Python holds as characters that JSON refuses."""
    return text.encode(errors="replace").decode()

"""The site's sources, each with its schedule and its health.

The loop polls [plc] itself, and each of its rows becomes a sample. Every further source is polled
by a thread of its own, and adds its latest row for as long as that is fresh.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from edge_runtime.common.events import Event
from edge_runtime.service.journal import log
from edge_runtime.service.pacing import PollSchedule
from edge_runtime.site.config import Site
from edge_runtime.site.formulas import Formulas
from edge_runtime.sources.health import QUIET_AFTER_S, LinkHealth
from edge_runtime.sources.joining import Joiner
from edge_runtime.sources.source import Reading, in_words_of, ready_source, unreachable

_NAMED_CHANNELS = 10
_FIRST_ROWS_S = 1.0  # the longest that a start waits for the further sources
_CATCHING_UP_S = 0.05
_MOST_WAITING_ROWS = 200_000  # of a further log, until the log of [plc] reaches their times
_LIVE = Event("plc_live", "info", "The PLC answers.")
_ALL_ANSWER = Event("channels_answer", "info", "The PLC answers for every channel again.")

Sample = tuple[bytes, float | None]  # a row of the whole site, and its own time if it has one


class WatchedSource:
    def __init__(self, site: Site, name: str, state_dir: Path, bookmark: str = "") -> None:
        self.name, self.source = name, ready_source(site, name)
        self.source.resume(state_dir, bookmark)
        self.is_log = self.source.plc.scheme.addresses == "columns"
        self.health = LinkHealth(self.source.site, time.monotonic())
        self.schedule = PollSchedule(self.source.plc.poll_interval_s, time.monotonic())

    def _note(self, reading: Reading, began_s: float, ended_s: float) -> None:
        self.schedule.polled(began_s, ended_s, reading.fault is None)
        if reading.backlog and reading.rows:
            self.schedule.due_s = ended_s
        self.health.note(reading, ended_s)

    def poll(self) -> Reading:
        began_s = time.monotonic()
        reading = self.source.poll()
        self._note(reading, began_s, time.monotonic())
        return reading

    def rows_of(self, reading: Reading) -> list[Sample]:
        if reading.times_s is None:
            return [(reading.rows, None)] if reading.rows else []
        size = self.source.codec.row_bytes
        return [(reading.rows[n * size : (n + 1) * size], t) for n, t in enumerate(reading.times_s)]

    def condition(self, now_s: float) -> Event | None:
        """That it answers, or why not. None until that is known."""
        return _LIVE if self.health.state(now_s) == "live" else self.health.fault(now_s)


class _FurtherSource(WatchedSource):
    def __init__(self, site: Site, name: str, state_dir: Path, by_time: bool) -> None:
        super().__init__(site, name, state_dir)
        self.by_time = by_time and self.is_log
        self._lock = threading.Lock()
        self._rows: deque[Sample] = deque(maxlen=_MOST_WAITING_ROWS if self.by_time else 1)
        self._fresh_until_s = -math.inf
        self.caught_up, self.woken, self.stopping = threading.Event(), threading.Event(), False
        self.thread = threading.Thread(target=self._run, name=f"source {name}", daemon=True)

    def _run(self) -> None:
        while not self.stopping:
            if self.woken.wait(max(self.schedule.due_s - time.monotonic(), 0)):
                self.woken.clear()
                self.schedule.due_s = time.monotonic()
                continue
            try:
                self.poll()
            except Exception as error:  # of its library: the other sources must not pay for it
                if self.health.state(time.monotonic()) != "quiet":
                    log.exception("The source %s has failed.", self.name)
                self.source.close()
                fault = unreachable(self.source.plc.url, type(error).__name__).event
                self._note(Reading(fault=fault), time.monotonic(), time.monotonic())
        self.source.close()

    def _note(self, reading: Reading, began_s: float, ended_s: float) -> None:
        with self._lock:
            super()._note(reading, began_s, ended_s)
            self._rows.extend(self.rows_of(reading))
            lasts_s = -math.inf if reading.fault else self.source.plc.poll_interval_s
            self._fresh_until_s = began_s + lasts_s + QUIET_AFTER_S
        if not reading.backlog:
            self.caught_up.set()

    def is_fresh(self, now_s: float) -> bool:
        with self._lock:
            return now_s < self._fresh_until_s and self.health.state(now_s) == "live"

    def row_for(self, time_s: float | None, is_present: bool, now_s: float) -> bytes | None:
        """Two logs are joined by their times. Otherwise only the present has a partner."""
        if not self.by_time or time_s is None:
            return self._rows[-1][0] if is_present and self.is_fresh(now_s) else None
        with self._lock:
            rows = self._rows
            while len(rows) > 1 and (rows[1][1] or 0.0) <= time_s:
                rows.popleft()
            age_s = time_s - (rows[0][1] or 0.0) if rows else math.nan
            return rows[0][0] if 0 <= age_s < self.source.plc.still_limit_s else None

    def condition(self, now_s: float) -> Event | None:
        with self._lock:
            own, name = super().condition(now_s), self.name
        if own is _LIVE:
            return Event("source_live", "info", f"The source {name} answers.", {"source": name})
        if own is None:
            return None
        cause = in_words_of(name, own.text)
        text = f"The source {name} gives no values. {cause}"
        details = own.details | {"source": name, "reason": own.code}
        return Event("source_lost", "warning", text, details)


class Gatherer:
    """Belongs to the polling thread."""

    def __init__(self, site: Site, state_dir: Path, bookmark: str) -> None:
        """Raises UserError for a source that cannot work. Connects to nothing."""
        self.lead = WatchedSource(site, "", state_dir, bookmark)
        self._further = [
            _FurtherSource(site, name, state_dir, self.lead.is_log) for name in site.sources
        ]
        self._logs = [source for source in self._further if source.by_time]
        for partner in self._logs:
            partner.source.resume_beside(bookmark)
        self._held: Reading | None = None  # until the further logs have caught up
        self._in_backlog = True
        self._joiner = Joiner(site) if self._further else None
        self._channels, self._formulas = site.channels, Formulas(site.channels)
        self._told: dict[str, str] = {}  # by source: the code of its last condition
        self.bookmark = bookmark
        self.refused: tuple[str, ...] = ()
        self.notices: tuple[Event, ...] = ()  # what still holds, but for the fault of [plc]
        self._refusal: Event | None = None

    def start(self) -> None:
        for source in self._further:
            source.thread.start()
        give_up_s = time.monotonic() + _FIRST_ROWS_S
        for source in self._further:
            source.caught_up.wait(max(give_up_s - time.monotonic(), 0))
        self.lead.schedule.due_s = time.monotonic()

    def close(self) -> None:
        for source in self._further:
            source.stopping = True
            source.woken.set()
        self.lead.source.close()
        for source in self._further:  # a session that is left open holds one of a PLC's few slots
            source.thread.join(_FIRST_ROWS_S)

    def poll(self) -> list[Sample]:
        lead = self.lead
        if (reading := self._next_reading()) is None:
            lead.schedule.due_s = time.monotonic() + _CATCHING_UP_S
            return []
        now_s, self.bookmark = time.monotonic(), reading.bookmark or self.bookmark
        state = lead.health.state(now_s)
        samples = [] if state == "frozen" else lead.rows_of(reading)
        if self._joiner is None:
            return samples
        # While [plc] is down the others go on, unless it is a log, which will fill that time.
        is_down = state in ("quiet", "frozen") and lead.health.answered_s is not None
        if is_down and not lead.is_log and any(s.is_fresh(now_s) for s in self._further):
            samples = [(b"", None)]
        joined = []
        for row, time_s in samples:
            # A logger may write many seconds' rows at once, and only the last are of the present.
            age_s = (samples[-1][1] or 0.0) - (time_s or 0.0)
            is_present = not reading.backlog and age_s <= QUIET_AFTER_S
            others = [source.row_for(time_s, is_present, now_s) for source in self._further]
            joined.append((self._joiner.row([row, *others]), time_s))
        return joined

    def _next_reading(self) -> Reading | None:
        """None while rows of [plc] that had been waiting would find no partner yet."""
        if not all(source.caught_up.is_set() for source in self._logs):
            return None
        reading, self._held = self._held or self.lead.poll(), None
        was_in_backlog, self._in_backlog = self._in_backlog, reading.backlog
        if self._logs and reading.backlog and not was_in_backlog:
            self._held = reading  # the others may have been out of reach too
            for source in self._logs:
                source.caught_up.clear()
                source.woken.set()
            return None
        return reading

    def stale(self, now_s: float) -> tuple[str, ...] | None:
        """The channels that rest on a source which is down. None where there is only one."""
        if not self._further:
            return None
        down = {source.name for source in self._further if not source.is_fresh(now_s)}
        down |= set() if self.lead.health.state(now_s) == "live" else {""}
        channels, rests_on = self._channels, self._formulas.rests_on
        return tuple(
            channel.name
            for column, channel in enumerate(channels if down else ())
            if any(channels[n].source in down for n in rests_on.get(column, [column]))
        )

    def news(self, now_s: float) -> Iterator[Event]:
        """What has changed since the last call."""
        sources, lost = (self.lead, *self._further), []
        for source in sources:
            if condition := source.condition(now_s):
                lost += [condition] * (condition.code == "source_lost")
                if self._told.get(source.name) != condition.code:
                    self._told[source.name] = condition.code
                    yield condition
        refused = tuple(name for watched in sources for name in watched.source.refused)
        if refused != self.refused:
            remedies = " ".join(s.source.refusal_remedy for s in sources if s.source.refused)
            self.refused, self._refusal = refused, _refusal(refused, remedies) if refused else None
            yield self._refusal or _ALL_ANSWER
        self.notices = (*lost, self._refusal) if self._refusal else tuple(lost)


def _refusal(refused: tuple[str, ...], remedy: str) -> Event:
    names = ", ".join(refused[:_NAMED_CHANNELS]) + (", …" if refused[_NAMED_CHANNELS:] else "")
    text = f"The PLC refuses the address of: {names}. The other channels are recorded. " + (
        remedy.strip() or "Check the addresses with `tbm-edge probe`."
    )
    return Event("channels_refused", "warning", text, {"channels": names})

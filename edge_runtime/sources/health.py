"""Whether a source is live, quiet or frozen. Every time here is the PC's monotonic clock."""

import math
from typing import Literal

from edge_runtime.common.events import Event
from edge_runtime.site.channels import CLOCK_ROLES
from edge_runtime.site.config import Site
from edge_runtime.sources.rows import Codec
from edge_runtime.sources.source import Reading

LinkState = Literal["connecting", "live", "quiet", "frozen"]

QUIET_AFTER_S = 2.0  # past the moment that a row was due, so one lost poll raises no alarm


class _Heartbeat:
    """A channel that must keep changing."""

    def __init__(self, name: str, column: int) -> None:
        self.name, self.column = name, column
        self.still_s = 0.0


class LinkHealth:
    def __init__(self, site: Site, now_s: float) -> None:
        """`site` is as `Site.only` gives it."""
        self._plc = site.required_plc()
        self._limit_s = self._plc.still_limit_s
        self._codec = Codec(site.channels)
        self._heartbeats = [
            _Heartbeat(site.channels[column].name, column)
            for column in self._codec.spans
            if site.channels[column].role in CLOCK_ROLES
        ]
        self.answered_s: float | None = None
        self._due_s = now_s
        self._fault: Event | None = None
        self._frozen: _Heartbeat | None = None
        self._row = b""
        self._is_present = False  # the last row was new when it was read
        self._rowless_s = 0.0  # from the last row to the last answer
        self._moving = False  # the other values, while a heartbeat stands still

    def note(self, reading: Reading, now_s: float) -> None:
        """Take in the result of a poll that ended at `now_s`."""
        if reading.fault:
            self._fault = reading.fault
            return
        since_s = 0.0 if self.answered_s is None else now_s - self.answered_s
        # Time in which nothing was heard does not show that a value stood still.
        watched_s = 0.0 if self._fault else since_s
        self._fault = None
        self.answered_s, self._due_s = now_s, now_s + self._plc.poll_interval_s
        if not reading.rows:
            self._rowless_s += since_s  # but the last row has aged in it
            return
        self._rowless_s, self._is_present, self._frozen = 0.0, not reading.backlog, None
        if reading.times_s is not None:  # a new row is the sign of life
            return
        before, row = self._row, reading.rows
        self._row, stood = row, any(heartbeat.still_s for heartbeat in self._heartbeats)
        self._moving = stood and (self._moving or row != before)
        for heartbeat in self._heartbeats:
            span = self._codec.spans[heartbeat.column]
            is_still = row[span] == before[span] and self._codec.has_value(row, heartbeat.column)
            heartbeat.still_s = heartbeat.still_s + watched_s if is_still else 0.0
            if heartbeat.still_s >= self._limit_s:
                self._frozen = heartbeat

    def state(self, now_s: float) -> LinkState:
        if now_s - self._due_s >= QUIET_AFTER_S or (self.answered_s is None and self._fault):
            return "quiet"
        if self._frozen or self._rowless_s >= self._limit_s:
            return "frozen"
        return "live" if self._is_present else "connecting"

    @property
    def frozen_at_s(self) -> float:
        """The poll that will find it frozen, if its clock or heartbeat moves no more."""
        interval_s = self._plc.poll_interval_s
        stills_s = [heartbeat.still_s + self._rowless_s for heartbeat in self._heartbeats]
        left_s = [self._limit_s - still_s for still_s in stills_s if still_s < self._limit_s]
        if self.answered_s is None or not left_s:
            return math.inf
        return self.answered_s + math.ceil(min(left_s) / interval_s) * interval_s

    def fault(self, now_s: float) -> Event | None:
        """Why the link is quiet or frozen, in words."""
        state, url = self.state(now_s), self._plc.url
        if state == "quiet":
            text = f"The PLC at {url} has stopped answering. Check its power and the cable."
            return self._fault or Event("plc_quiet", "fault", text, {"url": url})
        if self._frozen and self._moving:
            text = (
                f"{self._frozen.name} stands still while the PLC's other values change. "
                "Check its address in channels.csv."
            )
            return Event("plc_clock_constant", "fault", text, {"channel": self._frozen.name})
        if self._frozen:
            text = (
                f"The PLC answers, but {self._frozen.name} stands still, so its values are old. "
                "Check that the PLC is in RUN, and any gateway between it and this PC."
            )
            return Event("plc_frozen", "fault", text, {"channel": self._frozen.name})
        if state == "frozen":
            text = (
                f"No new row has come from {url} for {self._limit_s:g} s, so its values are old. "
                "Check the logger. If it writes less often, raise plc.frozen_after_s."
            )
            return Event("plc_no_new_rows", "fault", text, {"url": url})
        return None

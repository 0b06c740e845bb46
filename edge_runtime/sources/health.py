"""Whether the PLC is live, quiet or frozen. Every time here is the PC's monotonic clock."""

import math
from typing import Literal

import numpy as np

from edge_runtime.common.events import Event
from edge_runtime.site.config import Site
from edge_runtime.sources.modbus.codec import Codec
from edge_runtime.sources.reading import Reading

LinkState = Literal["connecting", "live", "quiet", "frozen"]

QUIET_AFTER_S = 2.0  # past the moment that a row was due, so one lost poll raises no alarm


class _Heartbeat:
    """A channel that must keep changing."""

    def __init__(self, name: str, span: slice) -> None:
        self.name = name
        self.span = span
        self.last = b""
        self.still_s = 0.0


class LinkHealth:
    def __init__(self, site: Site, now_s: float) -> None:
        self._plc = site.required_plc()
        self._codec = Codec(site.channels)
        self._heartbeats = {
            slot: _Heartbeat(site.channels[column].name, span)
            for slot, (column, span) in enumerate(self._codec.spans.items())
            if site.channels[column].role in ("time", "heartbeat")
        }
        self._row_s: float | None = None
        self._due_s = now_s
        self._fault: Event | None = None
        self._frozen: _Heartbeat | None = None
        self._row = b""
        self._moving = False  # the other values, while a heartbeat stands still

    def note(self, reading: Reading, now_s: float) -> None:
        """Take in the result of a poll that ended at `now_s`."""
        if reading.row is None:
            self._fault = reading.fault
            return
        # Time in which nothing was heard does not show that a value stood still.
        watched_s = 0.0 if self._row_s is None or self._fault else now_s - self._row_s
        self._fault = self._frozen = None
        self._row_s, self._due_s = now_s, now_s + self._plc.poll_interval_s
        changed, self._row = self._row not in (b"", reading.row), reading.row
        self._moving = (self._moving or changed) and any(
            p.still_s for p in self._heartbeats.values()
        )
        for slot, heartbeat in self._heartbeats.items():
            value = reading.row[heartbeat.span]
            heartbeat.still_s = heartbeat.still_s + watched_s if value == heartbeat.last else 0.0
            heartbeat.last = value
            if heartbeat.still_s >= self._plc.frozen_after_s and self._was_read(reading.row, slot):
                self._frozen = heartbeat

    def state(self, now_s: float) -> LinkState:
        if now_s - self._due_s >= QUIET_AFTER_S or (self._row_s is None and self._fault):
            return "quiet"
        if self._row_s is None:
            return "connecting"
        return "frozen" if self._frozen else "live"

    @property
    def frozen_at_s(self) -> float:
        """The poll that will find it frozen, if its clock or heartbeat moves no more."""
        # One that is past the limit already is a refused channel, or has been called.
        limit_s, interval_s = self._plc.frozen_after_s, self._plc.poll_interval_s
        left_s = [limit_s - p.still_s for p in self._heartbeats.values() if p.still_s < limit_s]
        if self._row_s is None or not left_s:
            return math.inf
        return self._row_s + math.ceil(min(left_s) / interval_s) * interval_s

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
        return None

    def _was_read(self, row: bytes, slot: int) -> bool:
        return not self._codec.unread(np.frombuffer(row, np.uint8)[None])[0, slot]

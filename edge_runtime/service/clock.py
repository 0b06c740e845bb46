"""Sample time: the PLC's clock where one is mapped, else the PC's monotonic clock.

The wall clock only says where the monotonic clock starts, once for each boot.
"""

import math
import struct
import time
from pathlib import Path

from edge_runtime.site.channels import CLOCK_ROLES
from edge_runtime.site.config import Site
from edge_runtime.sources.rows import Codec
from edge_runtime.store.records import Checkpoint, ClockAnchor

_WITHIN_TICK_S = 0.999
_SMALL_STEP_BACK_S = 2.0  # a clock that is being synchronised: sample time waits for it
_LEAST_STEP_S = 1e-4
_EARLIEST_DATE_S = 1.6e9  # a wall clock before this has lost its battery
_DAY_S = 86_400.0
_FORMATS = {"int32": ">i", "uint32": ">I", "int64": ">q", "uint64": ">Q", "float64": ">d"}


def boot_id() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""


def anchor_for(stored: Checkpoint, boot: str, now_s: float, wall_s: float) -> ClockAnchor:
    """Within a boot the anchor holds, so a restart measures its own outage."""
    anchor, last_s = stored.anchor, stored.last_time_s
    if last_s is None:
        return ClockAnchor(boot, wall_s - now_s)
    if anchor and boot and anchor.boot == boot and anchor.offset_s + now_s >= last_s:
        return anchor
    # At least the time since the boot has passed. A clock that is behind by more than a day has
    # either lost its date, or been put right: only then does sample time follow it back.
    earliest_s = last_s + (now_s if boot else 0.0)
    put_right = _EARLIEST_DATE_S < wall_s < earliest_s - _DAY_S
    return ClockAnchor(boot, (wall_s if put_right else max(wall_s, earliest_s)) - now_s)


class SampleClock:
    def __init__(self, site: Site, stored: Checkpoint) -> None:
        """`site` is as polled. `stored` has the last sample before this start."""
        self._register = None if site.column_of("time") is None else _TimeRegister(site)
        self._codec = Codec(site.channels)
        self._clocks = [n for n in self._codec.spans if site.channels[n].role in CLOCK_ROLES]
        anchor = anchor_for(stored, boot_id(), time.monotonic(), time.time())
        self._boot, self.offset_s = anchor.boot, anchor.offset_s  # sample time less the PC's
        self.time_s = math.nan if stored.last_time_s is None else stored.last_time_s
        self.row = stored.last_row
        self._tick_s = math.nan
        self._tick_seen_at_s = 0.0
        if self._register and len(self.row) == self._register.row_bytes:
            self._tick_s = self._register.read(self.row)
            self._tick_seen_at_s = time.monotonic() - (self.time_s - self._tick_s)

    @property
    def anchor(self) -> ClockAnchor:
        return ClockAnchor(self._boot, self.offset_s)

    def stamp(self, row: bytes, now_s: float, own_time_s: float | None = None) -> float | None:
        """The sample time of a row polled at `now_s`, or None if it is no new sample."""
        if own_time_s is not None:
            self.time_s, self.row, self.offset_s = own_time_s, row, own_time_s - now_s
            return own_time_s
        if row == self.row and any(self._codec.has_value(row, n) for n in self._clocks):
            return None  # not even the clock or the heartbeat has moved
        tick_s = self._register.read(row) if self._register else math.nan
        if tick_s == self._tick_s:
            time_s = tick_s + min(now_s - self._tick_seen_at_s, _WITHIN_TICK_S)
            if time_s <= self.time_s:
                return None
        elif not math.isnan(tick_s):
            time_s = self._tick_s = tick_s
            self._tick_seen_at_s = now_s
        elif not math.isnan(self._tick_s):  # the register has no value for now
            time_s = self._tick_s + now_s - self._tick_seen_at_s
        else:
            time_s = self.offset_s + now_s
        if not math.isnan(self._tick_s):
            self.offset_s = time_s - now_s
        if 0 <= self.time_s - time_s < _SMALL_STEP_BACK_S:
            time_s = self.time_s + _LEAST_STEP_S
        self.time_s, self.row = time_s, row
        return time_s


class _TimeRegister:
    """Reads the one channel from a row, at a tenth of the cost of decoding all."""

    def __init__(self, site: Site) -> None:
        codec, column = Codec(site.channels), site.column_of("time")
        assert column is not None
        self._codec, self._column = codec, column
        self._channel = channel = site.channels[column]
        self._unpack = struct.Struct(_FORMATS[channel.value_type]).unpack_from
        self._start, self._factor = codec.spans[column].start, channel.standard_factor
        self.row_bytes = codec.row_bytes

    def read(self, row: bytes) -> float:
        """Seconds, or NaN for no value."""
        channel = self._channel
        (held,) = self._unpack(row, self._start)
        value: float = held * channel.scale + channel.offset
        absent = not self._codec.was_read(row, self._column) or held in channel.missing
        if absent or value in channel.missing or not 0 <= value * self._factor < 1e11:
            return math.nan
        return value * self._factor

"""A log's rows as the contents of a PLC's tables.

A missing value is sent as NaN, or for an integer as its first `missing` marker that fits. An
integer with no marker repeats its last value.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from edge_runtime.common.arrays import Floats
from edge_runtime.site.config import Site
from edge_runtime.site.registers import BIT_TABLES, Place
from edge_runtime.sources.blocks import Block, Item, Layout, items_of, merge, spots_of
from edge_runtime.sources.modbus.device import modbus_device
from edge_runtime.sources.rows import Codec, Octets
from edge_runtime.sources.source import require_channels

Samples = Iterable[tuple[Floats, Floats]]  # batches of times, and of values by channel

_ROWS_AT_ONCE = 64  # few enough that no reply waits long for them
_NOTHING: slice = slice(0, 0)


class Row(NamedTuple):
    time_s: float
    memory: bytes


class Memory:
    """Lays each table out from its first channel to its last, as one read would return it."""

    def __init__(self, whole: Site, source: str) -> None:
        self._site = site = whole.only(source)
        require_channels(site)
        self._columns = [whole.channels.index(channel) for channel in site.channels]
        self._device = device = modbus_device(site.required_plc())
        spots = spots_of(site, device)
        self.items = items_of(spots)
        self.plan = [block.place for block in merge(self.items, device)]
        self._codec = Codec(site.channels)
        tables: dict[str, list[Item]] = {}
        for item in self.items:
            tables.setdefault(item.place.table, []).append(item)
        blocks = [Block(tuple(items)) for items in tables.values()]
        self._layout = Layout(device, spots, self._codec, blocks)
        self._tables: dict[str, tuple[int, slice]] = {}  # first address, and bytes in a row
        self._size = 0
        for place in (block.place for block in blocks):
            end = self._size + device.reply_bytes(place)
            self._tables[place.table] = place.start, slice(self._size, end)
            self._size = end
        self._held = np.zeros(self._codec.value_bytes, np.uint8)
        self.held_channels: set[str] = set()  # those that had to repeat an earlier value

    def rows(self, samples: Samples) -> Iterator[Row]:
        count = 0
        for times_s, values in samples:
            for first in range(0, len(times_s), _ROWS_AT_ONCE):
                part = slice(first, first + _ROWS_AT_ONCE)
                filled = self._with_clocks(times_s[part], values[part, self._columns], count)
                count += len(filled)
                yield from map(Row, times_s[part].tolist(), map(bytes, self._memories(filled)))

    def read(self, row: Row, place: Place) -> bytes:
        """The data of the reply to a request. Addresses that no channel has hold zero."""
        start, span = self._tables.get(place.table) or (0, _NOTHING)
        memory, offset = row.memory[span], place.start - start
        size = self._device.reply_bytes(place)
        if place.table in BIT_TABLES:
            bits = int.from_bytes(memory, "little")
            bits = bits >> offset if offset >= 0 else bits << -offset
            return (bits & ((1 << place.size) - 1)).to_bytes(size, "little")
        if offset < 0:
            memory, offset = bytes(min(-2 * offset, size)) + memory, 0
        return memory[2 * offset : 2 * offset + size].ljust(size, b"\0")

    def _with_clocks(self, times_s: Floats, values: Floats, rows_before: int) -> Floats:
        """Set the clock, and a heartbeat if the log has none."""
        values = np.array(values, float)
        if (column := self._site.column_of("time")) is not None:
            clock = self._site.channels[column]
            ticks = (times_s / clock.standard_factor - clock.offset) / clock.scale
            if clock.type != "float64":
                ticks = np.floor(ticks + 1e-3)  # a clock shows a second until it is over
            values[:, column] = ticks * clock.scale + clock.offset
        if (column := self._site.column_of("heartbeat")) is not None:
            heartbeat = self._site.channels[column]
            period = 2 if heartbeat.value_type == "bit" else 2**15
            beats = (rows_before + np.arange(len(values))) % period * heartbeat.scale
            np.copyto(
                values[:, column], beats + heartbeat.offset, where=np.isnan(values[:, column])
            )
        return values

    def _memories(self, values: Floats) -> Octets:
        codec = self._codec
        rows = np.frombuffer(codec.encode(values), np.uint8).reshape(len(values), -1)
        octets = np.vstack([self._held, rows[:, : codec.value_bytes]])
        # An integer register with no marker cannot say "no value", so it keeps its last one.
        unread, columns = codec.unread(rows), list(codec.spans)
        for slot in np.flatnonzero(unread.any(axis=0)):
            latest = np.maximum.accumulate(np.arange(1, len(octets)) * ~unread[:, slot])
            span = codec.spans[columns[slot]]
            octets[1:, span] = octets[latest, span]
            self.held_channels.add(self._site.channels[columns[slot]].name)
        self._held = octets[-1]
        memories = np.zeros((len(values), self._size), np.uint8)
        sources, shifted = self._layout.sources, octets[1:] << self._layout.shifts
        shared = np.bincount(sources)[sources] > 1
        memories[:, sources[~shared]] = shifted[:, ~shared]
        for octet in np.flatnonzero(shared):
            memories[:, sources[octet]] |= shifted[:, octet]
        return memories

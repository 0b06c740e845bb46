"""Controllers that are read in blocks of memory: which blocks, and which of their bytes."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edge_runtime.common.errors import UserError
from edge_runtime.site.channels import ByteOrder, Channel
from edge_runtime.site.config import Site
from edge_runtime.site.plc import Plc
from edge_runtime.site.registers import Place
from edge_runtime.sources.rows import Codec
from edge_runtime.sources.source import LinkError


class Spot(NamedTuple):
    """Where one channel's value lies."""

    place: Place
    order: ByteOrder = "ABCD"
    bit: int | None = None  # of the value, where 0 is the lowest


class Unanswered(LinkError):
    """No data came, and the fault may lie with the link or with an address in this request."""


class Device(ABC):
    """All that is particular to such a protocol."""

    refusal_remedy = ""  # set by `read`, where the device says why it refuses
    address_remedy = "Check that it is running, then the addresses."  # where it refuses them all

    def __init__(self, plc: Plc) -> None:
        self.plc = plc

    @abstractmethod
    def locate(self, channel: Channel) -> Spot:
        """Raises ValueError, with the cause and the remedy."""

    @abstractmethod
    def unit_bits(self, table: str) -> int:
        """What one address holds. Single bits are sent packed, the first one lowest."""

    @abstractmethod
    def longest(self, table: str) -> int:
        """The most addresses in one request."""

    @abstractmethod
    def describe(self, place: Place) -> str: ...

    @abstractmethod
    def read(self, place: Place, quick: bool = False) -> bytes | None:
        """The data, or None if these addresses are refused. Raises LinkError.

        With `quick` no answer is expected, so it need not be awaited for longer than usual.
        """

    @abstractmethod
    def close(self) -> None: ...

    def confirm(self) -> None:  # noqa: B027
        """Ends a poll. Raises LinkError if the last reply proves not to be the right one."""

    def title(self) -> str:
        return f"PLC {self.plc.url}"

    def least_poll_s(self, places: Sequence[Place]) -> float:
        """The share of an interval that these requests need, however quick the controller is."""
        return 0.0

    def reply_bytes(self, place: Place) -> int:
        return (place.size * self.unit_bits(place.table) + 7) // 8


class Item(NamedTuple):
    """What is never split between requests: one value, with any bits that lie in it."""

    place: Place
    columns: tuple[int, ...]


@dataclass(frozen=True)
class Block:
    """One request."""

    items: tuple[Item, ...]

    @cached_property
    def place(self) -> Place:
        first, last = self.items[0].place, self.items[-1].place
        return Place(first.table, first.start, last.end - first.start)

    @property
    def columns(self) -> list[int]:
        return [column for item in self.items for column in item.columns]

    def halves(self) -> tuple["Block", "Block"]:
        """Cut near the middle; at a gap if there is one, since gaps are refused most often."""
        items = self.items
        cuts = range(1, len(items))
        gaps = [cut for cut in cuts if items[cut - 1].place.end < items[cut].place.start]
        cut = min(gaps or cuts, key=lambda cut: abs(2 * cut - len(items)))
        return Block(items[:cut]), Block(items[cut:])


def spots_of(site: Site, device: Device) -> dict[int, Spot]:
    """By column, for each channel that has an address."""
    spots = {}
    for column, channel in enumerate(site.channels):
        if channel.address is not None:
            try:
                spots[column] = spot = device.locate(channel)
                bits = 0 if "float" in str(channel.type) else 8 * device.reply_bytes(spot.place)
                if spot.bit is not None and spot.bit >= bits:
                    remedy = "Correct the bit, or give a whole-number type that is wide enough"
                    raise ValueError(f"its type has no bit {spot.bit}. {remedy}")
            except ValueError as error:
                path = site.resolve(site.machine.channels)
                raise UserError(f"{path}, channel {channel.name}: {error}.") from None
    return spots


def items_of(spots: dict[int, Spot]) -> list[Item]:
    items: list[Item] = []
    for place, column in sorted((spot.place, column) for column, spot in spots.items()):
        if items and items[-1].place.table == place.table and place.start < items[-1].place.end:
            shared, columns = items.pop()
            size = max(shared.end, place.end) - shared.start
            items.append(Item(shared._replace(size=size), (*columns, column)))
        else:
            items.append(Item(place, (column,)))
    return items


def merge(items: Sequence[Item], device: Device, without: Collection[Item] = ()) -> list[Block]:
    """The fewest blocks within the device's limits. None holds or spans an item in `without`."""
    groups: list[list[Item]] = [[]]
    for item in items:
        if item in without:
            groups.append([])
        elif groups[-1] and _fits(groups[-1], item.place, device):
            groups[-1].append(item)
        else:
            groups.append([item])
    return [Block(tuple(group)) for group in groups if group]


def _fits(group: list[Item], place: Place, device: Device) -> bool:
    gap_bits = (place.start - group[-1].place.end) * device.unit_bits(place.table)
    return (
        place.table == group[0].place.table
        and gap_bits <= 16 * device.plc.max_gap
        and place.end - group[0].place.start <= device.longest(place.table)
    )


def wire_positions(size_bytes: int, order: ByteOrder) -> list[int]:
    """Where each byte of a value is sent, from its highest byte to its lowest."""
    words = range(size_bytes // 2)[:: -1 if order in ("CDAB", "DCBA") else 1]
    within_word = (1, 0) if order in ("BADC", "DCBA") else (0, 1)
    return [2 * word + octet for word in words for octet in within_word] or [0]


class Layout:
    """Which byte of the replies to `blocks`, joined end to end, is which byte of a row.

    Channels in no block are "not read".
    """

    def __init__(
        self, device: Device, spots: dict[int, Spot], codec: Codec, blocks: Sequence[Block]
    ) -> None:
        self.sources = np.zeros(codec.value_bytes, np.intp)  # for each byte of a row
        self._masks = np.zeros(codec.value_bytes, np.uint8)
        self.shifts = np.zeros(codec.value_bytes, np.uint8)  # for a bit, its place in that byte
        reply_start = 0
        for block in blocks:
            table, block_start, _ = block.place
            unit_bits = device.unit_bits(table)
            for column in block.columns:
                (place, order, bit), span = spots[column], codec.spans[column]
                first, first_bit = divmod((place.start - block_start) * unit_bits, 8)
                positions = wire_positions(device.reply_bytes(place), order)
                bit = first_bit if unit_bits == 1 else bit
                if bit is not None:
                    positions, self.shifts[span] = [positions[-1 - bit // 8]], bit % 8
                self.sources[span] = [reply_start + first + at for at in positions]
                self._masks[span] = 0xFF if bit is None else 1
            reply_start += device.reply_bytes(block.place)
        read = {column for block in blocks for column in block.columns}
        self._has_bits = bool((self._masks != 0xFF).any())
        self._flags = codec.flags(codec.spans.keys() - read)

    def row(self, replies: bytes) -> bytes:
        octets = np.frombuffer(replies, np.uint8).take(self.sources)
        if self._has_bits:
            octets >>= self.shifts
            octets &= self._masks
        return octets.tobytes() + self._flags

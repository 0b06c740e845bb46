"""The request plan: which block reads fetch the channels, and how long they take."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from edge_runtime.common.errors import UserError
from edge_runtime.common.text import counted
from edge_runtime.site.channels import Table
from edge_runtime.site.config import Site
from edge_runtime.site.endpoints import parse_plc_url
from edge_runtime.site.plc import Plc
from edge_runtime.site.registers import BIT_TABLES, Addressing, Place, place_of, written_address

_BITS_PER_REGISTER = 16
_RTU_FRAMING_BYTES = 8 + 5  # a whole request, and a reply less its data
_LINE_SHARE = 0.9  # the rest of each interval is left for the PLC to think


class Item(NamedTuple):
    """What is never split between requests: one value, with any bits that lie in it."""

    place: Place
    columns: tuple[int, ...]


class Block(NamedTuple):
    """One request."""

    items: tuple[Item, ...]

    @property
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


def reply_bytes(table: Table, size: int) -> int:
    return (size + 7) // 8 if table in BIT_TABLES else 2 * size


def describe(place: Place, addressing: Addressing) -> str:
    first, last = (
        written_address(place.table, at, addressing) for at in (place.start, place.end - 1)
    )
    return f"{place.table} {first}" + (f" to {last}" if last != first else "")


def items_of(site: Site) -> list[Item]:
    addressing = site.required_plc().addressing
    places = sorted(
        (place_of(channel, addressing), column)
        for column, channel in enumerate(site.channels)
        if channel.address is not None
    )
    items: list[Item] = []
    for place, column in places:
        if items and items[-1].place.table == place.table and place.start < items[-1].place.end:
            shared, columns = items.pop()
            size = max(shared.end, place.end) - shared.start
            items.append(Item(shared._replace(size=size), (*columns, column)))
        else:
            items.append(Item(place, (column,)))
    return items


def merge(items: Sequence[Item], plc: Plc, alone: Collection[Item] = ()) -> list[Block]:
    """The fewest blocks within the PLC's limits. No block joins or spans an item in `alone`."""
    groups: list[list[Item]] = []
    for item in items:
        group = groups[-1] if groups else None
        if group and item not in alone and group[-1] not in alone and _fits(group, item.place, plc):
            group.append(item)
        else:
            groups.append([item])
    return [Block(tuple(group)) for group in groups]


def _fits(group: list[Item], place: Place, plc: Plc) -> bool:
    per_register = _BITS_PER_REGISTER if place.table in BIT_TABLES else 1
    return (
        place.table == group[0].place.table
        and place.start - group[-1].place.end <= plc.max_gap * per_register
        and place.end - group[0].place.start <= plc.max_registers * per_register
    )


def least_poll_s(blocks: Sequence[Block], plc: Plc) -> float:
    """The time that the pauses and a serial line take, however quick the PLC is."""
    seconds = plc.pause_s * len(blocks)
    if line := parse_plc_url(plc.url).line:
        for block in blocks:
            octets = _RTU_FRAMING_BYTES + reply_bytes(block.place.table, block.place.size)
            seconds += octets * line.byte_s + 2 * line.silence_s
    return seconds


def plan_requests(site: Site) -> list[Block]:
    """The requests of one poll. Refuses a plan that reads nothing or cannot hold its rate."""
    plc = site.required_plc()
    blocks = merge(items_of(site), plc)
    if not blocks:
        raise UserError(
            f"{site.resolve(site.machine.channels)}: no channel has an address, so there is "
            "nothing to poll. Fill in the address and type columns from the PLC's tag list."
        )
    needed_s = least_poll_s(blocks, plc) / _LINE_SHARE
    if needed_s > plc.poll_interval_s:
        raise UserError(
            f"{site.path}: plc.poll_interval_s is {plc.poll_interval_s:g}, but the "
            f"{len(blocks)} requests of one poll need {needed_s:.3g} s. Lengthen the interval, "
            "raise the baud rate, shorten plc.pause_s, or poll fewer channels."
        )
    return blocks


def plan_lines(site: Site) -> list[str]:
    """The plan in words."""
    plc, blocks = site.required_plc(), plan_requests(site)
    lines = [
        f"PLC {plc.url}, device {plc.device_id}, {plc.addressing} addressing, "
        f"byte order {plc.byte_order}",
        f"Request plan: {counted(len(blocks), 'request')} every {plc.poll_interval_s:g} s",
    ]
    for block in blocks:
        table, _, size = block.place
        unlisted = size - sum(item.place.size for item in block.items)
        lines.append(
            f"  {describe(block.place, plc.addressing):<28}"
            f"{counted(size, 'bit' if table in BIT_TABLES else 'register'):>14}, "
            f"{counted(len(block.columns), 'channel')}"
            + (f", bridging {unlisted} unlisted" if unlisted else "")
        )
    if busy_s := least_poll_s(blocks, plc):
        lines.append(f"A poll takes at least {busy_s:.3g} s.")
    if log_only := [channel.name for channel in site.channels if channel.address is None]:
        shown = ", ".join(log_only[:10]) + (", ..." if len(log_only) > 10 else "")
        lines.append(f"{counted(len(log_only), 'channel')} with no address, not polled: {shown}")
    return lines

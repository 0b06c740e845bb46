"""The source for any `Device`: one row from its blocks, less the addresses that it will not give.

A refused block is halved until the addresses at fault stand alone, and the rest is merged again
around them. Silence counts as a refusal only when a *witness*, a request for one value, shows that
the device is there. What was given up, an address or a long request, is tried again now and then.
Any other failure loses the whole poll, never a part of it.
"""

import math
import time
from collections.abc import Callable
from typing import get_args

from msgspec.structs import replace

from edge_runtime.common.errors import UserError
from edge_runtime.common.text import counted
from edge_runtime.site.channels import ByteOrder, Channel
from edge_runtime.site.config import Site
from edge_runtime.sources.blocks import (
    Block,
    Device,
    Item,
    Layout,
    Spot,
    Unanswered,
    items_of,
    merge,
    spots_of,
)
from edge_runtime.sources.rows import Codec, number_text
from edge_runtime.sources.source import LONGEST_POLL_S, LinkError, Reading, Source, refuses_all

RETRY_REFUSED_S = 2.0
RETRY_IGNORED_S = 15.0  # longer, since a gateway may be deaf while it waits for its device
_RAREST_RETRY_S = 300.0
_PATIENT_RETRY = 20  # each so many retries waits the whole timeout, in case it is merely slow
_SEARCH_S = 0.5  # of one poll; a longer search for refused addresses goes on in the next
_PROBE_POLLS, _PROBE_LOST_POLLS = 100, 4
_NEIGHBOURS = 2
_GOLDEN = 0.618034  # steps of this share spread evenly over any list
_UNITS = {1: "bit", 8: "byte", 16: "register"}


class Poller(Source):
    def __init__(
        self, site: Site, device: Device, clock: Callable[[], float] = time.monotonic
    ) -> None:
        super().__init__(site)
        self._device, self._clock = device, clock
        self._spots = spots_of(site, device)
        self._items = items_of(self._spots)
        self.plan = merge(self._items, device)
        self._blocks = self.plan  # asked at each poll
        self._halves: list[Block] = []  # of refused blocks, not yet asked
        self._refused: list[Item] = []
        self._merged_around = 0  # how many of them the blocks were planned around
        self._given_up: list[Block] = []  # the one that has waited longest for a retry is first
        self._retry_at_s, self._retries = 0.0, 0
        self._unanswered: Block | None = None  # what lost the last poll
        self._witness_at = 0.0  # its place among the items, from 0 to 1
        self._ignores = False  # the device meets some requests with silence
        self._settled = True
        self._laid_out = self._blocks
        self._layout = Layout(device, self._spots, self.codec, self._blocks)

    def read(self) -> Reading:
        answered, replies = self._read_blocks()
        if answered != self._laid_out:
            self._laid_out = answered
            self._layout = Layout(self._device, self._spots, self.codec, answered)
        self.searching = bool(self._halves)
        if not self.searching and (self._given_up or not self._settled):
            self._review()
        if answered:
            return Reading(self._layout.row(b"".join(replies)))
        remedy = self._device.refusal_remedy or self._device.address_remedy
        return Reading(fault=refuses_all(self.plc.url, remedy).event)

    def close(self) -> None:
        self._device.close()

    def _read_blocks(self) -> tuple[list[Block], list[bytes]]:
        began_s = self._clock()
        if self._unanswered:
            self._ask_witness()
        planned, halves, refused = self._blocks[::-1], self._halves[:], self._refused[:]
        answered: list[Block] = []
        replies: list[bytes] = []
        search_ends_s = math.inf
        while planned or (halves and self._clock() < search_ends_s):
            if self._clock() - began_s > LONGEST_POLL_S - self.plc.timeout_s:
                raise self._too_slow()
            if not planned:
                search_ends_s = min(search_ends_s, self._clock() + _SEARCH_S)
            block = (planned or halves).pop()
            if (reply := self._ask(block)) is not None:
                answered.append(block)
                replies.append(reply)
            elif len(block.items) == 1:
                refused += block.items
            else:
                halves += block.halves()[::-1]
        self._device.confirm()
        self._settled = answered == self._blocks and not self._halves and self._settled
        self._blocks, self._halves, self._refused = answered, halves, refused
        self._unanswered = None
        return answered, replies

    def _ask(self, block: Block) -> bytes | None:
        quick = self._ignores and not self._settled
        try:
            return self._device.read(block.place, quick)
        except Unanswered:
            if quick:
                self._ask_witness()
                return None
            if block == self._unanswered:  # twice, with a witness between
                self._ignores, self._settled = True, False
            self._unanswered = block
            raise

    def _ask_witness(self) -> None:
        """Raises if it is not answered. Then the next witness is another."""
        refused = set(self._refused)
        items = [item for item in self._items if item not in refused] or self._items
        item = items[int(self._witness_at * len(items))]
        try:
            self._device.read(item.place)
        except Unanswered:
            self._witness_at = (self._witness_at + _GOLDEN) % 1
            self._unanswered = self._unanswered or Block((item,))
            raise

    def _review(self) -> None:
        """Once a search has ended, plan around what it found. Later, retry what it gave up."""
        if not self._settled:
            self._retries = 0
            columns = sorted(column for item in self._refused for column in item.columns)
            self.refused = tuple(self.site.channels[column].name for column in columns)
            self.refusal_remedy = self._device.refusal_remedy
            best = merge(self._items, self._device, set(self._refused))
            if not best:  # it may be starting up, so it is asked afresh at every poll
                self._start_over()
            elif len(self._refused) != self._merged_around:
                self._blocks, self._merged_around = best, len(self._refused)
            else:
                self._settled, asked = True, set(self._blocks)
                self._given_up = [Block((item,)) for item in self._refused]
                self._given_up += [block for block in best if block not in asked]
                self._ignores &= bool(self._given_up)
            self._put_off_retry()
        elif self._clock() >= self._retry_at_s:
            self._given_up.append(self._given_up.pop(0))
            self._retries += 1
            try:
                quick = self._ignores and self._retries % _PATIENT_RETRY > 0
                if self._device.read(self._given_up[-1].place, quick) is not None:
                    self._start_over()  # its program has changed
            except LinkError:  # the row is already read; the next poll tells of a lasting fault
                self._device.close()
            self._put_off_retry()

    def _put_off_retry(self) -> None:
        wait_s = RETRY_IGNORED_S if self._ignores else RETRY_REFUSED_S
        if not self._refused:  # no channel waits, and a gap that does not exist seldom comes to
            wait_s = min(wait_s * (1 + self._retries), _RAREST_RETRY_S)
        self._retry_at_s = self._clock() + wait_s

    def _start_over(self) -> None:
        self._blocks, self._refused, self._merged_around, self._settled = self.plan, [], 0, False

    def _too_slow(self) -> LinkError:
        text = (
            f"The PLC at {self.plc.url} answers too slowly to finish a poll in "
            f"{LONGEST_POLL_S:g} s. Check its load and the link, or poll fewer channels."
        )
        return LinkError("plc_slow", text, url=self.plc.url)

    def latest(self) -> Reading:
        lost = 0
        for _ in range(_PROBE_POLLS):
            reading = self.poll()
            lost += self._unanswered is not None
            is_over = not (self.searching or self._unanswered)
            if is_over or lost >= _PROBE_LOST_POLLS * (1 + self._ignores):
                break
        return reading

    def plan_lines(self) -> list[str]:
        plc, device, requests = self.plc, self._device, counted(len(self.plan), "request")
        least_s = device.least_poll_s([block.place for block in self.plan])
        if least_s > plc.poll_interval_s:
            raise UserError(
                f"{self.site.path}: plc.poll_interval_s is {plc.poll_interval_s:g}, but the "
                f"{requests} of one poll need {least_s:.3g} s. Lengthen the interval, raise the "
                "baud rate, shorten plc.pause_s, or poll fewer channels."
            )
        lines = [device.title(), f"Request plan: {requests} every {plc.poll_interval_s:g} s"]
        for block in self.plan:
            table, _, size = block.place
            unlisted = size - sum(item.place.size for item in block.items)
            lines.append(
                f"  {device.describe(block.place):<28}"
                f"{counted(size, _UNITS[device.unit_bits(table)]):>14}, "
                f"{counted(len(block.columns), 'channel')}"
                + (f", bridging {unlisted} unlisted" if unlisted else "")
            )
        return lines + [f"A poll needs at least {least_s:.3g} s."] * (least_s > 0)

    def worst_poll_s(self) -> float:
        least_s = self._device.least_poll_s([block.place for block in self.plan])
        return super().worst_poll_s() + least_s + (len(self.plan) - 1) * self.plc.timeout_s

    def address_text(self, channel: Channel) -> str:
        return self._device.describe(self._device.locate(channel).place)

    def explore(self, channel: Channel) -> list[str]:
        """Under every byte order, at its own address and at those beside it."""
        device, codec = self._device, Codec([replace(channel, missing=())])
        own, own_order, bit = device.locate(channel)
        orders = get_args(ByteOrder) if device.reply_bytes(own) > 1 else (own_order,)
        lines = [
            f"{channel.name}, as {channel.value_type} from the {own.table} table, with its scale "
            "and offset. * marks the present setting.",
            f"{'address':>12}  {'as sent':<20}" + "".join(f"{order:>20} " for order in orders),
        ]
        for start in range(max(own.start - _NEIGHBOURS, 0), own.start + _NEIGHBOURS + 1):
            place = own._replace(start=start)
            try:
                reply = device.read(place)
                device.confirm()
            except Unanswered:
                if start == own.start:
                    raise
                reply = None
            line = f"{device.describe(place._replace(size=1)).split()[-1]:>12}  "
            line += f"{'refused' if reply is None else reply.hex(' ', 2):<20}"
            for order in orders if reply else ():
                spots, block = {0: Spot(place, order, bit)}, Block((Item(place, (0,)),))
                value = codec.decode(Layout(device, spots, codec, [block]).row(reply or b""))[0, 0]
                mark = "*" if (place, order) == (own, own_order) else " "
                line += f"{number_text(value, channel):>20}{mark}"
            lines.append(line.rstrip())
        return lines

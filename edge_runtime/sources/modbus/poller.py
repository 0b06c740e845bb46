"""Reads one row of all channels from the PLC.

A refused block is halved until the addresses at fault stand alone, and the rest is merged again
around them. They are tried again now and then; when one answers, the PLC's program has changed,
so the first plan is taken up again. Any other failure loses the whole poll, never a part of it.
"""

import time
from collections.abc import Callable

from edge_runtime.common.events import Event
from edge_runtime.site.config import Site
from edge_runtime.sources.modbus.codec import Codec
from edge_runtime.sources.modbus.layout import Layout
from edge_runtime.sources.modbus.link import Link, LinkError
from edge_runtime.sources.modbus.plan import Block, Item, items_of, merge, plan_requests
from edge_runtime.sources.reading import Reading

RETRY_REFUSED_S = 2.0
_SEARCH_S = 0.5  # of one poll; a longer search for refused addresses goes on in the next


class Poller:
    def __init__(self, site: Site, clock: Callable[[], float] = time.monotonic) -> None:
        """Raises UserError for a plan that cannot work. Connects at the first poll."""
        self._site = site
        self._clock = clock
        self._blocks = plan_requests(site)
        self._items = items_of(site)
        self._link = Link(site.required_plc())
        self.codec = Codec(site.channels)
        self.searching = False  # some channels went unread because the search ran out of time
        self._refused: list[Item] = []  # the one that has waited longest for a retry comes first
        self._refused_names: tuple[str, ...] = ()
        self._merged_around = 0  # how many of them the blocks were planned around
        self._retry_at_s = 0.0
        self._answered = self._blocks
        self._layout = Layout(site, self.codec, self._blocks)

    def poll(self) -> Reading:
        """Never raises for anything that the link or the PLC does."""
        try:
            answered, replies = self._read_blocks()
        except LinkError as error:
            return Reading(None, error.event, self._refused_names)
        if answered != self._answered:
            self._answered, self._layout = answered, Layout(self._site, self.codec, answered)
        names = self._refused_names
        if self._refused and not self.searching:
            self._review_refusals()
        if not answered:
            return Reading(None, self._all_refused(), names)
        return Reading(self._layout.row(b"".join(replies)), None, names)

    def close(self) -> None:
        self._link.close()

    def _read_blocks(self) -> tuple[list[Block], list[bytes]]:
        waiting = self._blocks[::-1]
        answered: list[Block] = []
        replies: list[bytes] = []
        postponed: list[Block] = []
        refused: list[Item] = []
        search_ends_s = None
        while waiting:
            block = waiting.pop()
            reply = self._link.read(block.place, not answered and search_ends_s is None)
            if reply is not None:
                answered.append(block)
                replies.append(reply)
                continue
            search_ends_s = search_ends_s or self._clock() + _SEARCH_S
            if len(block.items) == 1:
                refused.append(block.items[0])
            elif self._clock() < search_ends_s:
                waiting += block.halves()[::-1]
            else:
                postponed += block.halves()
        self.searching = bool(postponed)
        if search_ends_s is not None:
            self._blocks = sorted(answered + postponed)
        if refused:
            self._set_refused(self._refused + refused)
        return answered, replies

    def _review_refusals(self) -> None:
        # A PLC that refuses everything may be starting up, so it is asked afresh at every poll.
        if not self._blocks or (self._clock() >= self._retry_at_s and self._retry_one()):
            self._set_refused([])
        if len(self._refused) != self._merged_around or not self._refused:
            refused = set(self._refused)
            blocks = merge(self._items, self._site.required_plc(), alone=refused)
            self._blocks = [block for block in blocks if block.items[0] not in refused]
            self._merged_around = len(refused)

    def _retry_one(self) -> bool:
        self._refused.append(self._refused.pop(0))
        self._retry_at_s = self._clock() + RETRY_REFUSED_S
        try:
            return self._link.read(self._refused[-1].place) is not None
        except LinkError:
            return False  # the row is already read; the next poll tells of a lasting fault

    def _set_refused(self, items: list[Item]) -> None:
        self._refused = items
        columns = sorted(column for item in items for column in item.columns)
        self._refused_names = tuple(self._site.channels[column].name for column in columns)
        self._retry_at_s = self._clock() + RETRY_REFUSED_S

    def _all_refused(self) -> Event:
        url = self._site.required_plc().url
        text = (
            f"The PLC at {url} answers, but refuses every address. Check that it is running, "
            "then plc.addressing, plc.device_id and the table column of the channels."
        )
        return Event("plc_refuses_all", "fault", text, {"url": url})

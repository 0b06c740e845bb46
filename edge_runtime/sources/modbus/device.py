"""Modbus as a `Device`. It can only read, with function codes 1 to 4."""

import itertools
import time
from collections import Counter
from collections.abc import Sequence

from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.site.endpoints import parse_plc_url
from edge_runtime.site.plc import Plc
from edge_runtime.site.registers import BIT_TABLES, TABLE_SIZE, Place, place_of, written_address
from edge_runtime.sources.blocks import Device, Spot, Unanswered
from edge_runtime.sources.modbus.frames import read_request, reply_head
from edge_runtime.sources.modbus.link import (
    WRONG_REPLY,
    Contradicted,
    Link,
    RtuLink,
    Silence,
    TcpLink,
)
from edge_runtime.sources.poller import Poller
from edge_runtime.sources.source import LinkError, no_reply

_REFUSALS = (1, 2, 3, 4)  # illegal function, address or count; failure, which some PLCs send too
_BUSY = {5: "it is still working on an earlier request", 6: "it is busy"}
_GATEWAY_FAULTS = {10: "the gateway has no path to it", 11: "it does not answer the gateway"}
_BUSY_RESTS_S = (0.005, 0.01, 0.02, 0.04, 0.08)
_QUICK_S, _QUICK_FACTOR = 0.05, 4  # a quick wait is so many times the slowest reply of late
_SECOND_MASTER = "Check for a second master on the line, or a second device with this number."
_SPACER_WORDS = (2, 1, 4)  # the widths of values, since some devices give no part of one
_SPACERS_IGNORED = 3
_RTU_FRAMING_BYTES = 8 + 5  # a whole request, and a reply less its data
_LINE_SHARE = 0.9  # the rest of each interval is left for the PLC to think


def open_source(site: Site) -> Poller:
    return Poller(site, modbus_device(site.required_plc()))


def modbus_device(plc: Plc) -> "ModbusDevice":
    is_tcp = parse_plc_url(plc.url).scheme == "tcp"
    return ModbusDevice(plc, TcpLink(plc)) if is_tcp else RtuDevice(plc, RtuLink(plc))


class ModbusDevice(Device):
    address_remedy = (
        "Check that it is running, then plc.addressing, plc.device_id and the table column of "
        "the channels."
    )

    def __init__(self, plc: Plc, link: Link) -> None:
        super().__init__(plc)
        self._link = link
        self._slowest_s = 0.0

    def locate(self, channel: Channel) -> Spot:
        order = channel.byte_order or self.plc.byte_order
        return Spot(place_of(channel, self.plc.addressing), order, channel.bit)

    def unit_bits(self, table: str) -> int:
        return 1 if table in BIT_TABLES else 16

    def longest(self, table: str) -> int:
        return self.plc.max_registers * 16 // self.unit_bits(table)

    def describe(self, place: Place) -> str:
        first, last = (
            written_address(place.table, at, self.plc.addressing)
            for at in (place.start, place.end - 1)
        )
        return f"{place.table} {first}" + (f" to {last}" if last != first else "")

    def title(self) -> str:
        plc = self.plc
        return (
            f"PLC {plc.url}, device {plc.device_id}, {plc.addressing} addressing, "
            f"byte order {plc.byte_order}"
        )

    def least_poll_s(self, places: Sequence[Place]) -> float:
        return self.plc.pause_s * len(places) / _LINE_SHARE

    def close(self) -> None:
        self._link.close()

    def read(self, place: Place, quick: bool = False) -> bytes | None:
        if place.start >= TABLE_SIZE:  # beside the last address, as `probe` asks
            return None
        reply, spent_s = self._ask(place, quick), 0.0
        for rest_s in _BUSY_RESTS_S:
            spent_s += self._link.waited_s + rest_s
            if reply[0] < 0x80 or reply[1] not in _BUSY or spent_s > self.plc.timeout_s:
                break
            time.sleep(rest_s)
            reply = self._ask(place, quick)
        if reply[0] < 0x80:
            return reply[2:]
        if reply[1] in _REFUSALS:
            return None
        cause = (_BUSY | _GATEWAY_FAULTS).get(reply[1], "an unknown cause")
        url, request = self.plc.url, self.describe(place)
        text = (
            f"The PLC at {url} sent exception {reply[1]} ({cause}) when asked for {request}. "
            "Check that the PLC is running, and plc.device_id."
        )
        raise Unanswered("plc_busy", text, url=url, request=request)

    def _ask(self, place: Place, quick: bool) -> bytes:
        """The reply's PDU: the data that was asked for, or an exception."""
        wait_s = self.plc.timeout_s
        if quick:
            wait_s = min(wait_s, _QUICK_S + _QUICK_FACTOR * self._slowest_s)
        head = reply_head(place)
        try:
            reply = self._link.exchange(read_request(place), head, wait_s)
        except Silence as silence:
            self._link.close()
            if silence.heard:
                raise self._bad_reply(place, *silence.heard) from None
            event = no_reply(self.plc.url, self.describe(place), silence.remedy).event
            raise Unanswered(event.code, event.text, **event.details) from None
        except Contradicted:
            what = "a second reply to the request before"
            raise self._bad_reply(place, what, _SECOND_MASTER) from None
        if reply[:2] == head and len(reply) == 2 + head[1]:
            self._slowest_s = max(self._link.waited_s, 0.99 * self._slowest_s)
        elif len(reply) < 2 or reply[0] != head[0] | 0x80:
            raise self._bad_reply(place, *WRONG_REPLY)
        return reply

    def _bad_reply(self, place: Place, what: str, remedy: str) -> LinkError:
        self._link.close()
        url, request = self.plc.url, self.describe(place)
        text = f"The PLC at {url} sent {what} when asked for {request}. {remedy}"
        return LinkError("plc_bad_reply", text, url=url, request=request)


class RtuDevice(ModbusDevice):
    """An RTU reply does not say which request it answers. It shows only its function and length.

    So no request follows another of the same length, answered or not: a short *spacer* goes
    between them. A device answers in order, so once the next reply is in, nothing older is left,
    and the link has seen any second claim to the request before. A spacer ends each poll, too.
    """

    def __init__(self, plc: Plc, link: RtuLink) -> None:
        super().__init__(plc, link)
        self._rtu = link
        self._heads: set[bytes] = set()  # of the replies that might yet come, or come again
        self._in_doubt = False  # a request has gone unanswered
        self._answered: Place | None = None  # the last request that brought data
        self._last: Place | None = None  # the last request, if it did
        self._proven: dict[bytes, Place] = {}  # spacers that were answered, by their replies' heads
        self._misses: Counter[Place] = Counter()  # how often in a row each was not
        self._ignored_spacers = 0  # in a row, each straight after an answer

    def least_poll_s(self, places: Sequence[Place]) -> float:
        line = parse_plc_url(self.plc.url).line

        def request_s(data_bytes: int) -> float:
            octets = _RTU_FRAMING_BYTES + data_bytes
            return self.plc.pause_s + (octets * line.byte_s + 2 * line.silence_s if line else 0.0)

        reads_s = sum(request_s(self.reply_bytes(place)) for place in places)
        spacers = 1 + sum(a == b for a, b in itertools.pairwise(map(reply_head, places)))
        return max(reads_s / _LINE_SHARE, reads_s + spacers * request_s(4))

    def read(self, place: Place, quick: bool = False) -> bytes | None:
        if reply_head(place) in self._heads:
            self._space(self._answered or place, reply_head(place))
        return super().read(place, quick)

    def confirm(self) -> None:
        if self._last:
            self._space(self._last, reply_head(self._last))
        self._rtu.forget()

    def _ask(self, place: Place, quick: bool) -> bytes:
        head, was_in_doubt = reply_head(place), self._in_doubt
        is_ambiguous = head in self._heads
        self._heads.add(head)
        self._last, self._in_doubt = None, True
        reply = super()._ask(place, quick)
        if was_in_doubt and (is_ambiguous or reply[0] >= 0x80):
            # It may be the first of several late replies. The device is there, so they come now.
            if not self._rtu.falls_quiet():
                raise self._bad_reply(place, "replies without end", _SECOND_MASTER)
            self._heads = {head}
        if reply[0] < 0x80:
            self._heads, self._last, self._answered = {head}, place, place
        self._in_doubt = False
        return reply

    def _space(self, near: Place, unlike: bytes) -> None:
        answered, follows_answer = self._answered, self._last is not None
        spacer = self._spacer(near, {unlike, reply_head(near) if follows_answer else unlike})
        ignores = self._ignored_spacers >= _SPACERS_IGNORED
        self._misses[spacer] += 1
        try:
            reply = self._ask(spacer, ignores)
            if reply[0] < 0x80 or reply[1] not in _GATEWAY_FAULTS:
                self._proven[reply_head(spacer)] = spacer
                self._ignored_spacers = self._misses[spacer] = 0
        except Unanswered:
            if not (follows_answer or ignores):
                raise
            # A silent line shows as well that no other reply was on its way.
            self._ignored_spacers += 1
            self._heads = {reply_head(spacer)}
        self._answered, self._last = answered, None

    def _spacer(self, near: Place, unlike: set[bytes]) -> Place:
        """By its chance of an answer: the end of `near`, one that had one, or any beside it."""
        sizes = [words * 16 // self.unit_bits(near.table) for words in _SPACER_WORDS]
        inside = [Place(near.table, near.end - size, size) for size in sizes if size < near.size]
        over = [Place(near.table, min(near.start, TABLE_SIZE - size), size) for size in sizes]
        choices = (*inside, *self._proven.values(), *(place for place in over if place != near))
        fit = [place for place in choices if reply_head(place) not in unlike]
        return min(fit, key=self._misses.__getitem__)

"""Modbus as a `Device`. It can only read, with function codes 1 to 4."""

import time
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
    Silence,
    TcpLink,
)
from edge_runtime.sources.poller import Poller
from edge_runtime.sources.source import LinkError, no_reply

_REFUSALS = (1, 2, 3, 4)  # illegal function, address or count; failure, which some PLCs send too
_BUSY = {5: "it is still working on an earlier request", 6: "it is busy"}
GATEWAY_FAULTS = {10: "the gateway has no path to it", 11: "it does not answer the gateway"}
_BUSY_RESTS_S = (0.005, 0.01, 0.02, 0.04, 0.08)
_QUICK_S, _QUICK_FACTOR = 0.05, 4  # a quick wait is so many times the slowest reply of late
SECOND_MASTER = "Check for a second master on the line, or a second device with this number."
LINE_SHARE = 0.9  # the rest of each interval is left for the PLC to think


def open_source(site: Site) -> Poller:
    return Poller(site, modbus_device(site.required_plc()))


def modbus_device(plc: Plc) -> "ModbusDevice":
    if parse_plc_url(plc.url).scheme == "tcp":
        return ModbusDevice(plc, TcpLink(plc))
    from edge_runtime.sources.modbus import rtu  # as each source is: only where a site names it

    return rtu.RtuDevice(plc, rtu.RtuLink(plc))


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
        return self.plc.pause_s * len(places) / LINE_SHARE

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
        cause = (_BUSY | GATEWAY_FAULTS).get(reply[1], "an unknown cause")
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
            raise self._bad_reply(place, what, SECOND_MASTER) from None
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

"""Siemens S7-300, 400, 1200 and 1500, by the read service that PUT/GET allows.

python-snap7's own client ignores its timeout, cuts a long read wherever the PDU ends, and tells a
refused address only in words. So its connection and its frames are used without it.
"""

import re
import time
from typing import Any

from snap7.connection import ISOTCPConnection
from snap7.datatypes import S7Area, S7WordLen
from snap7.error import S7ConnectionError, S7Error, S7TimeoutError
from snap7.s7protocol import S7Protocol

from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.site.endpoints import S7_CONNECTIONS, parse_plc_url
from edge_runtime.site.plc import Plc
from edge_runtime.site.registers import Place
from edge_runtime.sources.blocks import Device, Spot
from edge_runtime.sources.poller import Poller
from edge_runtime.sources.source import LinkError, Source, disconnected, no_reply, unreachable

_ADDRESS = re.compile(
    r"(?:%|P#)?(?:DB(?P<block>\d{1,5})\.DB|(?P<area>[MIEQA]))"
    r"(?P<width>[XBWD]?)(?P<byte>\d{1,6})(?:\.(?P<bit>[0-7]))?"
)
_AREAS = {"M": S7Area.MK, "I": S7Area.PE, "Q": S7Area.PA}
_GERMAN_AREAS = {"E": "I", "A": "Q"}
_TYPES_OF_WIDTH = {"B": "uint8 or int8", "W": "int16 or uint16", "D": "float32, int32 or uint32"}
_WIDTH_BYTES = {"B": (1,), "W": (2,), "D": (4, 8)}  # S7 has no letter for an LReal or an LInt
_LONGEST_READ = 222  # fits the smallest PDU that a CPU offers, 240 bytes
_LONGEST_REPLY = 960  # the largest PDU
_LAST_FRAME = 0x80
_ONE_ITEM_READ, _READ_OK = b"\0\0\4\1", b"\xff"
_NOT_SERVED = 0x8104
_OPTIMISED = (
    "An S7-1200 or 1500 refuses a data block that is optimised: in TIA Portal, clear "
    '"Optimized block access" in the block\'s attributes, compile and download, and take the '
    "addresses from its Offset column. Otherwise the block is absent, or ends before the address."
)


def open_source(site: Site) -> Source:
    return Poller(site, S7Device(site.required_plc()))


class _Connection(ISOTCPConnection):
    """The library takes each COTP frame for a whole reply. A soft PLC sends several, some empty."""

    _is_last = True

    def receive_data(self) -> bytes:
        reply, give_up_s = super().receive_data(), time.monotonic() + self.timeout
        while not self._is_last:
            if time.monotonic() > give_up_s or len(reply) > _LONGEST_REPLY:
                raise S7TimeoutError("Receive timeout")
            reply += super().receive_data()
        return reply

    def _parse_cotp_data(self, cotp_pdu: bytes) -> bytes:
        data = super()._parse_cotp_data(cotp_pdu)
        self._is_last = bool(cotp_pdu[2] & _LAST_FRAME)
        return data


class S7Device(Device):
    def __init__(self, plc: Plc) -> None:
        super().__init__(plc)
        self._url = parse_plc_url(plc.url)
        self._frames = S7Protocol()
        self._connection: ISOTCPConnection | None = None

    def locate(self, channel: Channel) -> Spot:
        found = _ADDRESS.fullmatch("".join(str(channel.address).upper().split()))
        if (
            not found
            or (found["width"] in ("", "X")) != bool(found["bit"])
            or not 0 < int(found["block"] or 1) < 2**16
        ):
            raise ValueError(
                f"{channel.address} is not an S7 address. Write it like DB10.DBD4, DB10.DBW8, "
                "DB10.DBX10.3, MD20, IW64 or Q0.1"
            )
        area, width, start = found["area"], found["width"], int(found["byte"])
        table = _GERMAN_AREAS.get(area, area) or f"DB{int(found['block'])}"
        if found["bit"] and channel.type in (None, "bit") and channel.bit is None:
            return Spot(Place(table, start, 1), "ABCD", int(found["bit"]))
        # TIA Portal's Offset column gives the start of any value as a bit, such as 4.0.
        if found["bit"] not in (None, "0"):
            raise ValueError(f"{channel.address} is one bit. Leave type and bit empty")
        if not found["bit"] and (
            channel.type in (None, "bit") or channel.size_bytes not in _WIDTH_BYTES[width]
        ):
            raise ValueError(f"{channel.address} needs the type {_TYPES_OF_WIDTH[width]}")
        place = Place(table, start, channel.size_bytes)
        return Spot(place, channel.byte_order or "ABCD", channel.bit)

    def unit_bits(self, table: str) -> int:
        return 8

    def longest(self, table: str) -> int:
        return _LONGEST_READ

    def describe(self, place: Place) -> str:
        last = f" to {place.end - 1}" if place.size > 1 else ""
        return f"{place.table} byte {place.start}{last}"

    def read(self, place: Place, quick: bool = False) -> bytes | None:
        area = _AREAS.get(place.table, S7Area.DB)
        block = int(place.table[2:]) if area is S7Area.DB else 0
        connection = self._connection or self._connect()
        try:
            request = self._frames.build_read_request(
                area, block, place.start, S7WordLen.BYTE, place.size
            )
            if (reply := self._exchange(connection, request)) is None:
                if area is S7Area.DB:
                    self.refusal_remedy = _OPTIMISED
                return None
            return bytes(self._frames.extract_read_data(reply, S7WordLen.BYTE, place.size))
        except S7Error as error:
            raise self._lost(error, self.describe(place)) from error

    def close(self) -> None:
        if self._connection:
            self._connection.disconnect()
        self._connection = None

    def _connect(self) -> ISOTCPConnection:
        url = self._url
        rack, slot = int(url.options.get("rack", 0)), int(url.options.get("slot", 1))
        kind = 1 + S7_CONNECTIONS.index(url.options.get("connection", "pg"))
        connection = _Connection(url.host, url.port, remote_tsap=kind << 8 | rack << 5 | slot)
        self._connection = connection
        try:
            connection.connect(self.plc.timeout_s)
            self._exchange(connection, self._frames.build_setup_communication_request())
        except S7Error as error:
            if str(error).startswith("TCP connection") and isinstance(error.__context__, OSError):
                raise unreachable(self.plc.url, error.__context__) from error
            if isinstance(error, S7TimeoutError) or error.error_code == _NOT_SERVED:
                raise self._lost(error, "a request to connect") from error
            raise LinkError(
                "s7_rack_slot",
                f"The PLC at {self.plc.url} turns the connection down. Check rack and slot in "
                "the url: an S7-1200 or 1500 has slot=1, an S7-300 slot=2, and an S7-400 what "
                "its hardware configuration shows. It may also have no connection of this kind "
                "left: try connection=basic, op or pg in the url.",
                url=self.plc.url,
            ) from error
        return connection

    def _exchange(self, connection: ISOTCPConnection, request: bytes) -> dict[str, Any] | None:
        """None where the address is refused."""
        connection.send_data(request)
        frame = connection.receive_data()
        # A refused item may state a length and bring no data, which the library calls damage.
        is_read = frame[4:6] == request[4:6] and frame[10:14] == _ONE_ITEM_READ
        if is_read and frame[14:15] != _READ_OK:
            return None
        reply = self._frames.parse_response(frame)
        self._frames.validate_pdu_reference(reply["sequence"])
        return reply

    def _lost(self, error: S7Error, request: str) -> LinkError:
        url = self.plc.url
        if error.error_code == _NOT_SERVED:
            return LinkError(
                "s7_put_get_off",
                f"The PLC at {url} answers, but PUT/GET is off. In TIA Portal, under the CPU's "
                'Protection & Security, Connection mechanisms, tick "Permit access with PUT/GET '
                'communication from remote partner", and download the hardware configuration.',
                url=url,
            )
        if isinstance(error, S7TimeoutError):
            return no_reply(url, request, "Check the cable, and that this is the CPU's own port.")
        if isinstance(error, S7ConnectionError):
            return disconnected(url)
        return no_reply(url, request, f"{error}.")

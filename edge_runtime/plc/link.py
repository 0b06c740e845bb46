"""The Modbus client. It can only read, and it is the only module here that knows pymodbus."""

import logging
import select
import socket
import time

import serial
from pymodbus import FramerType, ModbusException
from pymodbus.client import ModbusSerialClient, ModbusTcpClient
from pymodbus.exceptions import ConnectionException
from pymodbus.pdu import ModbusPDU

from edge_runtime.events import Event
from edge_runtime.plc.plan import describe, reply_bytes
from edge_runtime.site.channels import Table
from edge_runtime.site.endpoints import parse_plc_url
from edge_runtime.site.registers import BIT_TABLES, Place
from edge_runtime.site.sections import Plc

# Faults are reported once, as events. pymodbus would log each of them at every poll.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)

FUNCTION_CODES: dict[Table, int] = {"coil": 1, "discrete": 2, "holding": 3, "input": 4}
_REFUSALS = (1, 2, 3, 4)  # illegal function, address or count; failure, which some PLCs send too
_OTHER_EXCEPTIONS = {
    5: "it is still working on an earlier request",
    6: "it is busy",
    10: "the gateway has no path to it",
    11: "it does not answer the gateway",
}
_LONGEST_FRAME_BYTES = 256
_QUIET_S = 0.1


class LinkError(Exception):
    """The poll is lost. The link is closed, and the next read opens it again."""

    def __init__(self, code: str, text: str, **details: str | float) -> None:
        super().__init__(text)
        self.event = Event(code, "fault", text, details)


class _RawReply(ModbusPDU):
    """Keeps a reply's bytes, which pymodbus would unpack one register at a time."""

    payload = b""

    @classmethod
    def x_calculateRtuFrameSize(cls, data: bytes) -> int:
        return data[2] + 5

    def x_encode(self) -> bytes:
        return self.payload

    def x_decode(self, data: bytes) -> None:
        self.payload = data

    def __str__(self) -> str:
        return "reply"  # pymodbus formats every reply for its log, even with logging off


class _SerialClient(ModbusSerialClient):
    def recv(self, size: int | None) -> bytes:
        # pymodbus waits by the wall clock, so a clock set back would hang it for as long.
        if self.socket is None:
            return b""
        return bytes(self.socket.read(self.socket.in_waiting or 1))


class Link:
    def __init__(self, plc: Plc) -> None:
        self._plc = plc
        self._url = url = parse_plc_url(plc.url)
        self._pause_s = plc.pause_s + (url.line.silence_s if url.line else 0)
        self._timeout_s = plc.timeout_s + (
            _LONGEST_FRAME_BYTES * url.line.byte_s if url.line else 0
        )
        self._client: ModbusTcpClient | _SerialClient
        if url.scheme == "rtu":
            self._client = _SerialClient(url.host, timeout=self._timeout_s, retries=0)
        else:
            framer = FramerType.SOCKET if url.scheme == "tcp" else FramerType.RTU
            self._client = ModbusTcpClient(
                url.host, port=url.port, framer=framer, timeout=self._timeout_s, retries=0
            )
        for code in FUNCTION_CODES.values():
            self._client.register(type("RawReply", (_RawReply,), {"function_code": code}))
        self._readers = {
            "coil": self._client.read_coils,
            "discrete": self._client.read_discrete_inputs,
            "holding": self._client.read_holding_registers,
            "input": self._client.read_input_registers,
        }
        self._free_at_s = 0.0
        self._reply_sizes: set[int] = set()
        self._unanswered: Place | None = None

    def read(self, place: Place, first_of_poll: bool = False) -> bytes | None:
        """The data bytes of the reply, or None when the PLC refuses these addresses."""
        self._reply_sizes.add(reply_bytes(place.table, place.size))
        try:
            if first_of_poll and self._has_input():
                # Hung up while idle, or sent what nobody asked for: neither need cost a poll.
                self.close()
            if not self._client.connected:
                self._connect()
                self._flush_late_replies()
            return self._exchange(place)
        except LinkError:
            self.close()
            if self._url.scheme != "tcp":
                self._unanswered = self._unanswered or place
            raise

    def close(self) -> None:
        self._client.close()  # type: ignore[no-untyped-call]

    def _connect(self) -> None:
        # Opened here because pymodbus's own connect() hides why it failed.
        url = self._url
        try:
            if isinstance(self._client, ModbusTcpClient):
                self._client.socket = socket.create_connection(
                    (url.host, url.port), self._plc.timeout_s
                )
            elif url.line:
                self._client.socket = serial.Serial(
                    url.host,
                    url.line.baud,
                    parity=url.line.parity,
                    stopbits=url.line.stop_bits,
                    timeout=self._timeout_s,
                    write_timeout=self._timeout_s,
                    exclusive=True,
                )
        except Exception as error:  # pyserial also lets termios errors through
            cause = getattr(error, "strerror", None) or str(error)
            raise LinkError(
                "plc_unreachable",
                f"Cannot connect to the PLC at {self._plc.url} ({cause}). "
                "Check its power, the cable and plc.url.",
                url=self._plc.url,
                cause=cause,
            ) from error
        self._free_at_s = time.monotonic() + self._plc.connect_pause_s

    def _has_input(self, wait_s: float = 0) -> bool:
        port = self._client.socket
        if port is None:
            return False
        try:
            if isinstance(port, socket.socket):
                return bool(select.select([port], [], [], wait_s)[0])
            time.sleep(wait_s)
            return bool(port.in_waiting)
        except (OSError, ValueError):  # unplugged or closed: reading it will tell
            return True

    def _flush_late_replies(self) -> None:
        """An RTU reply does not say which request it answers, and may come at any later time.

        So after a lost request, let the line go quiet, then ask for a length that no real request
        has. A device answers in order: once that length has come back, nothing older is left.
        """
        if self._unanswered is None:
            return
        table, start, _ = self._unanswered
        give_up_s = time.monotonic() + self._timeout_s
        while self._has_input(_QUIET_S) and time.monotonic() < give_up_s:
            try:
                self._client.recv(None)
            except (ModbusException, OSError) as error:
                raise self._lost_connection() from error
        sizes = range(1, 2001, 8) if table in BIT_TABLES else range(1, 126)
        size = next((n for n in sizes if reply_bytes(table, n) not in self._reply_sizes), 1)
        self._exchange(Place(table, start, size))
        self._unanswered = None

    def _exchange(self, place: Place) -> bytes | None:
        if (wait_s := self._free_at_s - time.monotonic()) > 0:
            time.sleep(wait_s)
        try:
            reply = self._readers[place.table](
                place.start, count=place.size, device_id=self._plc.device_id
            )
        except (ConnectionException, OSError) as error:
            raise self._lost_connection() from error
        except ModbusException as error:
            raise self._failure(
                "plc_no_reply",
                "gave no readable reply",
                place,
                "Check the cable, plc.device_id, and the protocol and serial settings in plc.url.",
            ) from error
        finally:
            self._free_at_s = time.monotonic() + self._pause_s
        code, size = FUNCTION_CODES[place.table], reply_bytes(place.table, place.size)
        if isinstance(reply, _RawReply) and reply.function_code == code:
            if len(reply.payload) == size + 1 and reply.payload[0] == size:
                return reply.payload[1:]
        elif reply.function_code == code | 0x80:
            if reply.exception_code in _REFUSALS:
                return None
            cause = _OTHER_EXCEPTIONS.get(reply.exception_code, "an unknown cause")
            raise self._failure(
                "plc_busy",
                f"sent exception {reply.exception_code} ({cause})",
                place,
                "Check that the PLC is running, and plc.device_id.",
            )
        raise self._failure(
            "plc_bad_reply",
            "sent a reply of the wrong length or kind",
            place,
            "If this goes on, lower plc.max_registers or raise plc.timeout_s.",
        )

    def _failure(self, code: str, what: str, place: Place, remedy: str) -> LinkError:
        url, request = self._plc.url, describe(place, self._plc.addressing)
        text = f"The PLC at {url} {what} when asked for {request}. {remedy}"
        return LinkError(code, text, url=url, request=request)

    def _lost_connection(self) -> LinkError:
        return LinkError(
            "plc_disconnected",
            f"The connection to the PLC at {self._plc.url} broke. If this goes on, check the "
            "cable, and that the PLC allows one more client.",
            url=self._plc.url,
        )

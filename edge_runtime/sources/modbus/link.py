"""The Modbus client. It can only read, and it is the only module here that knows pymodbus.

Only pymodbus's framers are used. Its clients wait by the wall clock, hide why a connection failed,
and unpack each reply a register at a time, which costs more than the rest of a poll.
"""

import logging
import struct
import time

from pymodbus.framer import FramerRTU, FramerSocket
from pymodbus.pdu import DecodePDU

from edge_runtime.common.events import Event
from edge_runtime.site.channels import Table
from edge_runtime.site.endpoints import parse_plc_url
from edge_runtime.site.plc import Plc
from edge_runtime.site.registers import BIT_TABLES, Place
from edge_runtime.sources.modbus.plan import describe, reply_bytes
from edge_runtime.sources.modbus.port import Port, open_port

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
_REQUEST = struct.Struct(">BHH")  # function, first address, count


class LinkError(Exception):
    """The poll is lost. The link is closed, and the next read opens it again."""

    def __init__(self, code: str, text: str, **details: str | float) -> None:
        super().__init__(text)
        self.event = Event(code, "fault", text, details)


class Link:
    def __init__(self, plc: Plc) -> None:
        self._plc = plc
        self._url = url = parse_plc_url(plc.url)
        self._pause_s = plc.pause_s + (url.line.silence_s if url.line else 0)
        self._timeout_s = plc.timeout_s + (
            _LONGEST_FRAME_BYTES * url.line.byte_s if url.line else 0
        )
        self._framer = (FramerSocket if url.scheme == "tcp" else FramerRTU)(DecodePDU(False))
        self._port: Port | None = None
        self._transaction = 0
        self._free_at_s = 0.0
        self._reply_sizes: set[int] = set()
        self._unanswered: Place | None = None

    def read(self, place: Place, first_of_poll: bool = False) -> bytes | None:
        """The data bytes of the reply, or None when the PLC refuses these addresses."""
        self._reply_sizes.add(reply_bytes(place.table, place.size))
        try:
            if first_of_poll and self._port and self._port.has_input(0):
                # Hung up while idle, or sent what nobody asked for: neither need cost a poll.
                self.close()
            if self._port is None:
                self._port = self._connect()
                self._flush_late_replies(self._port)
            return self._exchange(self._port, place)
        except LinkError:
            self.close()
            if self._url.scheme != "tcp":
                self._unanswered = self._unanswered or place
            raise

    def close(self) -> None:
        port, self._port = self._port, None
        if port:
            port.close()

    def _connect(self) -> Port:
        try:
            port = open_port(self._url, self._plc.timeout_s, self._timeout_s)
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
        return port

    def _flush_late_replies(self, port: Port) -> None:
        """An RTU reply does not say which request it answers, and may come at any later time.

        So after a lost request, let the line go quiet, then ask for a length that no real request
        has. A device answers in order: once that length has come back, nothing older is left.
        """
        if self._unanswered is None:
            return
        table, start, _ = self._unanswered
        give_up_s = time.monotonic() + self._timeout_s
        try:
            while port.has_input(_QUIET_S) and time.monotonic() < give_up_s:
                port.receive()
        except OSError as error:
            raise self._lost_connection() from error
        sizes = range(1, 2001, 8) if table in BIT_TABLES else range(1, 126)
        size = next((n for n in sizes if reply_bytes(table, n) not in self._reply_sizes), 1)
        self._exchange(port, Place(table, start, size))
        self._unanswered = None

    def _exchange(self, port: Port, place: Place) -> bytes | None:
        code, size = FUNCTION_CODES[place.table], reply_bytes(place.table, place.size)
        if (wait_s := self._free_at_s - time.monotonic()) > 0:
            time.sleep(wait_s)
        try:
            reply = self._ask(port, _REQUEST.pack(code, place.start, place.size))
        except OSError as error:
            raise self._lost_connection() from error
        finally:
            self._free_at_s = time.monotonic() + self._pause_s
        if len(reply) == size + 2 and reply[0] == code and reply[1] == size:
            return reply[2:]
        if not reply:
            raise self._failure(
                "plc_no_reply",
                "gave no readable reply",
                place,
                "Check the cable, plc.device_id, and the protocol and serial settings in plc.url.",
            )
        if len(reply) > 1 and reply[0] == code | 0x80:
            if reply[1] in _REFUSALS:
                return None
            cause = _OTHER_EXCEPTIONS.get(reply[1], "an unknown cause")
            raise self._failure(
                "plc_busy",
                f"sent exception {reply[1]} ({cause})",
                place,
                "Check that the PLC is running, and plc.device_id.",
            )
        raise self._failure(
            "plc_bad_reply",
            "sent a reply of the wrong length or kind",
            place,
            "If this goes on, lower plc.max_registers or raise plc.timeout_s.",
        )

    def _ask(self, port: Port, request: bytes) -> bytes:
        """The reply that bears this request's device and transaction; empty if none comes."""
        self._transaction = self._framer.next_transaction_id(self._transaction)
        asked = self._plc.device_id, self._transaction
        port.send(self._framer.encode(request, *asked))
        received, give_up_s = b"", time.monotonic() + self._timeout_s
        while time.monotonic() < give_up_s and (more := port.receive()):
            received += more
            while (frame := self._framer.decode(received))[0]:
                used, device, transaction, reply = frame
                if reply and (device, transaction) == asked:
                    return reply
                received = received[used:]
        return b""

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

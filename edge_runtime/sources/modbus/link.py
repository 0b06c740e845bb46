"""One request and its reply, and how Modbus TCP frames them.

pymodbus's clients are not used. They wait by the wall clock, hide why a connection failed, and
unpack each reply a register at a time, which costs more than the rest of a poll.
"""

import time
from abc import ABC, abstractmethod

from edge_runtime.site.endpoints import parse_plc_url
from edge_runtime.site.plc import Plc
from edge_runtime.sources.modbus.frames import TCP_HEADER
from edge_runtime.sources.modbus.port import Port, open_port
from edge_runtime.sources.source import disconnected, unreachable

Heard = tuple[str, str]  # what came in place of a reply, and the remedy

WRONG_REPLY: Heard = (
    "a reply of the wrong length or kind",
    "If this goes on, lower plc.max_registers or raise plc.timeout_s.",
)
_MOST_KEPT_BYTES = 2048


class Silence(Exception):
    """The reply did not come in time."""

    def __init__(self, heard: Heard | None, remedy: str) -> None:
        self.heard, self.remedy = heard, remedy


class Contradicted(Exception):
    """Two different replies fit the request before, so the one that was taken may be wrong."""


class Link(ABC):
    def __init__(self, plc: Plc) -> None:
        self._plc = plc
        self._url = url = parse_plc_url(plc.url)
        self._pause_s = plc.pause_s + (url.line.silence_s if url.line else 0)
        self._byte_s = url.line.byte_s if url.line else 0.0
        self._port: Port | None = None
        self._free_at_s = 0.0
        self._received = b""
        self.waited_s = 0.0  # for the last reply

    def exchange(self, request: bytes, head: bytes, wait_s: float) -> bytes:
        """The reply's PDU, which should begin with `head`. Raises LinkError or the two above."""
        while True:
            is_new = self._port is None
            try:
                return self._exchange(self._port or self._connect(), request, head, wait_s)
            except OSError as error:
                # Some devices hang up when idle, or after each reply. That need not cost a poll.
                self.close()
                if is_new:
                    raise disconnected(self._plc.url) from error

    def close(self) -> None:
        port, self._port, self._received = self._port, None, b""
        if port:
            port.close()

    def _connect(self) -> Port:
        try:
            self._port = open_port(self._url, self._plc.timeout_s)
        except Exception as error:  # pyserial also lets termios errors through
            raise unreachable(self._plc.url, error) from error
        self._free_at_s = max(self._free_at_s, time.monotonic() + self._plc.connect_pause_s)
        return self._port

    def _exchange(self, port: Port, request: bytes, head: bytes, wait_s: float) -> bytes:
        if (rest_s := self._free_at_s - time.monotonic()) > 0:
            time.sleep(rest_s)
        self._send(port, request, head)
        sent_s = time.monotonic()
        wait_s += (len(request) + head[1] + 8) * self._byte_s
        left_s = wait_s
        try:
            while left_s > 0 and (more := port.receive(left_s)):
                self._received = self._received[-_MOST_KEPT_BYTES:] + more
                if reply := self._take_reply():
                    return reply
                left_s = sent_s + wait_s - time.monotonic()
        finally:
            self.waited_s = time.monotonic() - sent_s
            self._free_at_s = sent_s + self.waited_s + self._pause_s
        raise self._silence()

    @abstractmethod
    def _send(self, port: Port, request: bytes, head: bytes) -> None: ...

    @abstractmethod
    def _take_reply(self) -> bytes | None: ...

    @abstractmethod
    def _silence(self) -> Silence: ...

    def _other_device(self, device: int) -> Heard:
        return (
            f"a reply from device {device}, not {self._plc.device_id},",
            f"If that is the one to read, set plc.device_id = {device}.",
        )


class TcpLink(Link):
    _transaction = 0
    _heard: Heard | None = None

    def _send(self, port: Port, request: bytes, head: bytes) -> None:
        self._transaction, self._heard = self._transaction % 0xFFFF + 1, None
        header = TCP_HEADER.pack(self._transaction, 0, len(request) + 1, self._plc.device_id)
        port.send(header + request)

    def _take_reply(self) -> bytes | None:
        while len(received := self._received) >= TCP_HEADER.size:
            transaction, protocol, length, device = TCP_HEADER.unpack_from(received)
            if protocol or not 2 <= length <= 254:
                what = f"a header with protocol number {protocol} and length {length}"
                remedy = "Check the port. If a gateway passes on RTU frames, use rtu-over-tcp://."
                raise Silence((f"{what}, which is not Modbus TCP,", remedy), "")
            if len(received) < 6 + length:
                break
            self._received = received[6 + length :]
            if transaction != self._transaction:
                if (self._transaction - transaction) % 0xFFFF > 100 or not transaction:  # not late
                    what = (
                        f"a reply with transaction number {transaction}, not {self._transaction},"
                    )
                    self._heard = what, "Set the device or its gateway to standard Modbus TCP."
            elif device != self._plc.device_id:
                self._heard = self._other_device(device)
            else:
                return received[TCP_HEADER.size : 6 + length]
        return None

    def _silence(self) -> Silence:
        cut_short = "less than its header's length promised", "Check the device's gateway."
        remedy = "Check the cable and plc.device_id. If a gateway passes on RTU frames, use "
        heard = self._heard or (cut_short if self._received else None)
        return Silence(heard, remedy + "rtu-over-tcp:// in plc.url.")

"""A read-only Modbus server that tells its clients apart, which pymodbus's own does not."""

import contextlib
import socket
import socketserver
import sys
import threading
from collections.abc import Callable

import serial
from pymodbus.framer import FramerRTU, FramerSocket
from pymodbus.pdu import DecodePDU

from edge_runtime.common.errors import UserError
from edge_runtime.site.endpoints import parse_plc_url
from edge_runtime.site.registers import Place
from edge_runtime.sources.modbus.frames import respond

Session = Callable[[Place], bytes | None]  # the data for a request, or None to refuse it

_LONGEST_FRAME_BYTES = 260
_STOP_CHECK_S = 0.05


class ReadServer:
    """Answers any device id. May be started again after a stop."""

    def __init__(self, url: str, open_session: Callable[[], Session]) -> None:
        self._url_text = url
        self._url = parse_plc_url(url)
        self._open_session = open_session
        self._listener: socketserver.TCPServer | None = None
        self._connections: set[socket.socket] = set()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        self._stopping.clear()
        try:
            run = self._open_serial_port() if self._url.scheme == "rtu" else self._listen()
        except OSError as error:
            raise UserError(
                f"Cannot serve at {self._url_text}: {error.strerror or error}. Stop any other "
                "replay, or set plc.url to a free port of this PC, such as tcp://127.0.0.1:5021."
            ) from error
        self._thread = threading.Thread(target=run, name="replay", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._listener:
            self._listener.shutdown()
            self._listener.server_close()
            self._listener = None
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        if self._thread:
            self._thread.join()

    def _listen(self) -> Callable[[], None]:
        serve_connection, host = self._serve_connection, self._url.host

        class Listener(socketserver.ThreadingTCPServer):
            address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
            allow_reuse_address = sys.platform != "win32"  # there it would share a port in use
            daemon_threads = True

            def finish_request(self, request: object, client_address: object) -> None:
                if isinstance(request, socket.socket):
                    serve_connection(request)

        listener = self._listener = Listener(
            (host, self._url.port), socketserver.BaseRequestHandler
        )
        return lambda: listener.serve_forever(_STOP_CHECK_S)

    def _serve_connection(self, connection: socket.socket) -> None:
        self._connections.add(connection)
        with contextlib.suppress(OSError):
            self._converse(lambda: connection.recv(4096) or None, connection.sendall)
        self._connections.discard(connection)

    def _open_serial_port(self) -> Callable[[], None]:
        assert self._url.line is not None
        baud, parity, stop_bits = self._url.line
        port = serial.Serial(
            self._url.host, baud, parity=parity, stopbits=stop_bits, timeout=_STOP_CHECK_S
        )

        def run() -> None:
            with port:
                self._converse(lambda: port.read(port.in_waiting or 1), port.write)

        return run

    def _converse(
        self, receive: Callable[[], bytes | None], send: Callable[[bytes], object]
    ) -> None:
        """`receive` gives None when the client has gone."""
        framer = (FramerSocket if self._url.scheme == "tcp" else FramerRTU)(DecodePDU(True))
        session = self._open_session()
        buffer = b""
        while not self._stopping.is_set() and (received := receive()) is not None:
            buffer = (
                buffer + received if received and len(buffer) < _LONGEST_FRAME_BYTES else received
            )
            while buffer:
                used, device_id, transaction, request = framer.decode(buffer)
                if not used:
                    break
                buffer = buffer[used:]
                if request:
                    send(framer.encode(respond(request, session), device_id, transaction))

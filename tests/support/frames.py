"""A Modbus server written out by hand from the specification, which misbehaves on demand."""

import contextlib
import socket
import struct
import threading


def crc(frame):
    value = 0xFFFF
    for octet in frame:
        value ^= octet
        for _ in range(8):
            value = (value >> 1) ^ (0xA001 if value & 1 else 0)
    return struct.pack("<H", value)


def registers_reply(code, start, count):
    """Each register holds 1000 plus its address."""
    return struct.pack(f">BB{count}H", code, 2 * count, *range(1000 + start, 1000 + start + count))


class FrameServer:
    """`answer(code, start, count)` gives the reply's PDU, or None to ignore the request.

    `deliver(frame)` gives the bytes sent.
    """

    def __init__(self, scheme="tcp"):
        self._scheme = scheme
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"{scheme}://127.0.0.1:{self._listener.getsockname()[1]}"
        self.answer = registers_reply
        self.deliver = lambda frame: [frame]
        self.closes_after_reply = False
        self.frames = []
        self.requests = []
        self._connection = None

    def __enter__(self):
        threading.Thread(target=self._serve, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def hang_up(self):
        self._connection.shutdown(socket.SHUT_RDWR)

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                self._connection, _ = self._listener.accept()
                with self._connection, contextlib.suppress(OSError):
                    self._converse(self._connection)

    def _converse(self, connection):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        is_tcp = self._scheme == "tcp"
        while frame := connection.recv(12 if is_tcp else 8, socket.MSG_WAITALL):
            unit, *request = struct.unpack_from(">BBHH", frame, 6 if is_tcp else 0)
            self.frames.append(frame)
            self.requests.append(tuple(request))
            if (pdu := self.answer(*request)) is None:
                continue
            body = bytes([unit]) + pdu
            reply = frame[:4] + struct.pack(">H", len(body)) + body if is_tcp else body + crc(body)
            for piece in self.deliver(reply):
                connection.sendall(piece)
            if self.closes_after_reply:
                return

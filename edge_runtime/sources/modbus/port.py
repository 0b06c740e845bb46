"""The wire to the PLC: a TCP connection or a serial port. Every fault of it is an OSError."""

import select
import socket

from edge_runtime.site.endpoints import PlcUrl, SerialLine

_SERIAL_WAIT_S = 0.02


class _TcpPort:
    def __init__(self, url: PlcUrl, timeout_s: float) -> None:
        self._socket = socket.create_connection((url.host, url.port), timeout_s)
        self._socket.setblocking(False)

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def receive(self, wait_s: float) -> bytes:
        """Empty if nothing comes in time."""
        if not select.select([self._socket], [], [], wait_s)[0]:
            return b""
        if not (data := self._socket.recv(4096)):
            raise ConnectionResetError
        return data

    def close(self) -> None:
        self._socket.close()


class _SerialPort:
    def __init__(self, device: str, line: SerialLine, timeout_s: float) -> None:
        import serial

        # The wait is in short turns, since changing pyserial's timeout sets the port up again.
        self._serial = serial.Serial(
            device,
            line.baud,
            parity=line.parity,
            stopbits=line.stop_bits,
            timeout=_SERIAL_WAIT_S,
            write_timeout=timeout_s,
            exclusive=True,
        )

    def send(self, data: bytes) -> None:
        self._serial.write(data)

    def receive(self, wait_s: float) -> bytes:
        """Empty if nothing comes in time."""
        data = self._serial.read(self._serial.in_waiting)
        while not data and wait_s > 0:
            data, wait_s = self._serial.read(1), wait_s - _SERIAL_WAIT_S
        return bytes(data)

    def close(self) -> None:
        self._serial.close()


Port = _TcpPort | _SerialPort


def open_port(url: PlcUrl, timeout_s: float) -> Port:
    if url.scheme == "rtu" and url.line:
        return _SerialPort(url.host, url.line, timeout_s)
    return _TcpPort(url, timeout_s)

"""The wire to the PLC: a TCP connection or a serial port. Every fault of it is an OSError."""

import select
import socket
import time

import serial

from edge_runtime.site.endpoints import PlcUrl, SerialLine


class _TcpPort:
    def __init__(self, url: PlcUrl, connect_timeout_s: float, timeout_s: float) -> None:
        self._socket = socket.create_connection((url.host, url.port), connect_timeout_s)
        self._socket.settimeout(timeout_s)

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def receive(self) -> bytes:
        """Empty after the timeout."""
        try:
            data = self._socket.recv(4096)
        except TimeoutError:
            return b""
        if not data:
            raise ConnectionResetError
        return data

    def has_input(self, wait_s: float) -> bool:
        return bool(select.select([self._socket], [], [], wait_s)[0])

    def close(self) -> None:
        self._socket.close()


class _SerialPort:
    def __init__(self, device: str, line: SerialLine, timeout_s: float) -> None:
        self._serial = serial.Serial(
            device,
            line.baud,
            parity=line.parity,
            stopbits=line.stop_bits,
            timeout=timeout_s,
            write_timeout=timeout_s,
            exclusive=True,
        )

    def send(self, data: bytes) -> None:
        self._serial.read(self._serial.in_waiting)  # noise on the line since the last reply
        self._serial.write(data)

    def receive(self) -> bytes:
        """Empty after the timeout."""
        return bytes(self._serial.read(self._serial.in_waiting or 1))

    def has_input(self, wait_s: float) -> bool:
        time.sleep(wait_s)
        try:
            return bool(self._serial.in_waiting)
        except OSError:  # unplugged: reading it will tell
            return True

    def close(self) -> None:
        self._serial.close()


Port = _TcpPort | _SerialPort


def open_port(url: PlcUrl, connect_timeout_s: float, timeout_s: float) -> Port:
    if url.scheme == "rtu" and url.line:
        return _SerialPort(url.host, url.line, timeout_s)
    return _TcpPort(url, connect_timeout_s, timeout_s)

"""The PLC's url, and the addresses that the service listens on.

Each parser raises ValueError with the cause and the remedy.
"""

import ipaddress
import re
from typing import NamedTuple
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

_MODBUS_PORT = 502
_URL_FORMS = "tcp://HOST:502, rtu-over-tcp://HOST:PORT or rtu:///dev/ttyUSB0?baud=19200&parity=E"
_OPTION_SPELLINGS = {"baudrate": "baud", "stopbits": "stop_bits"}


class SerialLine(NamedTuple):
    baud: int = 19200
    parity: str = "N"
    stop_bits: int = 1

    @property
    def byte_s(self) -> float:
        return (9 + (self.parity != "N") + self.stop_bits) / self.baud

    @property
    def silence_s(self) -> float:
        """The rest that Modbus RTU demands between two frames."""
        return max(3.5 * self.byte_s, 0.00175)


class PlcUrl(NamedTuple):
    scheme: str  # tcp, rtu-over-tcp or rtu
    host: str  # for rtu, the serial port
    port: int
    line: SerialLine | None  # for rtu-over-tcp, the line behind the gateway, if it is given


def parse_plc_url(url: str) -> PlcUrl:
    try:
        parts = urlsplit(url.strip())
        port = None if parts.scheme == "rtu" else parts.port
    except ValueError:
        raise ValueError(f"its host or port is malformed. Write {_URL_FORMS}") from None
    if parts.scheme == "rtu" and parts.netloc + parts.path:
        return PlcUrl("rtu", unquote(parts.netloc + parts.path), 0, _serial_line(parts))
    if (
        parts.scheme not in ("tcp", "rtu-over-tcp")
        or parts.path.strip("/")
        or parts.username
        or port == 0
        or (parts.query and parts.scheme == "tcp")
    ):
        raise ValueError(f"it is not a Modbus url. Write {_URL_FORMS}")
    line = _serial_line(parts) if parts.query else None
    return PlcUrl(parts.scheme, _checked_host(parts.hostname or ""), port or _MODBUS_PORT, line)


def parse_listen(listen: str) -> tuple[str, int]:
    """The host and port of HOST:PORT. Port 0 asks the system for a free one."""
    match = re.fullmatch(r"(?:\[(.+)\]|([^:/]+)):([0-9]{1,5})", listen.strip())
    if match is None or int(match[3]) > 65535:
        raise ValueError(
            'it is not HOST:PORT. Write "127.0.0.1:8080" for this PC only, '
            'or "0.0.0.0:8080" for the whole network'
        )
    return _checked_host(match[1] or match[2]), int(match[3])


def _checked_host(host: str) -> str:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        # The system would read 192.168.1 as 192.168.0.1, and 192.168.0.010 as 192.168.0.8.
        is_name = re.fullmatch(r"([\w-]{1,63}\.)*[a-zA-Z][\w-]{0,62}\.?", host, re.ASCII)
        if not is_name:
            raise ValueError(
                f"{host!r} is neither a host name nor an IP address. "
                "Write four numbers up to 255, with no leading zeros"
            ) from None
    return host


def _serial_line(parts: SplitResult) -> SerialLine:
    line = SerialLine()
    for key, value in parse_qsl(parts.query, keep_blank_values=True):
        name = _OPTION_SPELLINGS.get(key.lower(), key.lower())
        if name == "baud" and value.isdecimal() and 300 <= int(value) <= 4_000_000:
            line = line._replace(baud=int(value))
        elif name == "parity" and value.upper() in ("N", "E", "O", "NONE", "EVEN", "ODD"):
            line = line._replace(parity=value[0].upper())
        elif name == "stop_bits" and value in ("1", "2"):
            line = line._replace(stop_bits=int(value))
        else:
            raise ValueError(
                f"{key}={value} is not a serial setting. "
                "Use baud (300 or more), parity (N, E or O) and stop_bits (1 or 2)"
            )
    return line

"""The PLC's url, and the addresses that the service listens on.

Each parser raises ValueError with the cause and the remedy.
"""

import ipaddress
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit


class Scheme(NamedTuple):
    module: str  # in edge_runtime.sources. It has `open_source(site)`
    form: str  # of its urls
    port: int  # where the url has none
    # What a channel's address is: a Modbus number, text with a type, text alone, or its own name.
    addresses: Literal["registers", "memory", "nodes", "columns"]
    extra: str = ""  # that installs its library
    options: dict[str, Sequence[object]] = {}  # each key of its query, with the values allowed


S7_CONNECTIONS = ("pg", "op", "basic")  # programming, operator panel, other. Numbered from 1
_S7_OPTIONS: dict[str, Sequence[object]] = {
    "rack": range(8),
    "slot": range(32),
    "connection": S7_CONNECTIONS,
}
_SLMP_OPTIONS: dict[str, Sequence[object]] = {
    "series": ("q", "l", "iq-f", "iq-r"),
    "network": range(240),
    "station": range(256),
}
SCHEMES = {
    "tcp": Scheme("modbus.device", "tcp://HOST:502", 502, "registers"),
    "rtu-over-tcp": Scheme("modbus.device", "rtu-over-tcp://HOST:PORT?baud=9600", 502, "registers"),
    "rtu": Scheme("modbus.device", "rtu:///dev/ttyUSB0?baud=19200&parity=E", 0, "registers"),
    "s7": Scheme("s7", "s7://HOST:102?rack=0&slot=1", 102, "memory", "s7", _S7_OPTIONS),
    "opc.tcp": Scheme("opcua", "opc.tcp://HOST:4840", 4840, "nodes", "opcua"),
    "slmp": Scheme("slmp", "slmp://HOST:PORT", 0, "memory", "slmp", _SLMP_OPTIONS),
    "file": Scheme("follow", "file:///FOLDER", 0, "columns"),
}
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
    scheme: str  # a key of SCHEMES
    host: str  # for rtu, the serial port
    port: int
    line: SerialLine | None  # for rtu-over-tcp, the line behind the gateway, if it is given
    path: str = ""  # a followed folder, or an OPC UA endpoint's
    options: dict[str, str] = {}  # the query


@lru_cache(maxsize=16)  # each channel asks for its source's
def parse_plc_url(url: str) -> PlcUrl:
    name, _, rest = url.strip().partition("://")
    if (scheme := SCHEMES.get(name := name.lower())) is None:
        forms = ", ".join(scheme.form for scheme in SCHEMES.values())
        raise ValueError(f"it is not the url of a source. Write one of: {forms}")
    if name == "file":  # not split, since a folder's name may hold ? or #
        if not rest.startswith("/"):
            raise ValueError(f"a folder's whole path follows two slashes. Write {scheme.form}")
        return PlcUrl(name, "", 0, None, unquote(rest))
    if re.search(r"(?i)@|[?&]pass", rest):  # anywhere, since a password may hold a / or a #
        raise ValueError("it holds a user or a password. Use the keys username and password_file")
    try:
        parts = urlsplit(url.strip())
        port = 0 if name == "rtu" else scheme.port if parts.port is None else parts.port
    except ValueError:
        raise ValueError(f"its host or port is malformed. Write {scheme.form}") from None
    if name == "rtu" and parts.netloc + parts.path:
        return PlcUrl(name, unquote(parts.netloc + parts.path), 0, _serial_line(parts))
    has_path = parts.path.strip("/") and scheme.addresses != "nodes"
    if not port or has_path or (parts.query and name == "tcp"):
        raise ValueError(f"it lacks a port, or has a part too many. Write {scheme.form}")
    host = _checked_host(parts.hostname or "")
    if scheme.addresses == "registers":
        return PlcUrl(name, host, port, _serial_line(parts) if parts.query else None)
    options = dict(parse_qsl(parts.query.lower(), keep_blank_values=True))
    for key, value in options.items():
        if value not in map(str, scheme.options.get(key, ())):
            known = ", ".join(
                f"{k} ({f'{v[0]} to {v[-1]}' if isinstance(v, range) else ', '.join(map(str, v))})"
                for k, v in scheme.options.items()
            )
            raise ValueError(f"{key}={value} is not one of its settings. It has {known or 'none'}")
    return PlcUrl(name, host, port, None, parts.path, options)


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

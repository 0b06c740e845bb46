"""Mitsubishi MELSEC controllers, by SLMP (the MC protocol) in binary code over TCP."""

import re
import struct

from slmp import SlmpClient, SlmpError, SlmpTarget
from slmp.constants import DEVICE_CODES, DeviceUnit

from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.site.endpoints import parse_plc_url
from edge_runtime.site.plc import Plc
from edge_runtime.site.registers import Place
from edge_runtime.sources.blocks import Device, Spot
from edge_runtime.sources.poller import Poller
from edge_runtime.sources.source import Source, disconnected, no_reply, unreachable

_ADDRESS = re.compile(r"(ZR|S[DWMB]|[TC]N|[DWRMLFBXY])([0-9A-F]{1,8})(?:\.([0-9A-F]))?")
# Every series answers the Q series' 3E frame, which is therefore the default.
_PROFILES = {"q": "melsec:qnu", "l": "melsec:lcpu", "iq-f": "melsec:iq-f", "iq-r": "melsec:iq-r"}
_BAD_DEVICE = {0x4030, 0x4031, 0x4032, 0xC056, 0xC05B, 0xC05C}  # end codes
_SETTINGS = "In the PLC's Ethernet settings, open this port for SLMP over TCP, in binary code."


def open_source(site: Site) -> Source:
    return Poller(site, SlmpDevice(site.required_plc()))


class SlmpDevice(Device):
    """Bit devices are read as words too, 16 to each."""

    def __init__(self, plc: Plc) -> None:
        super().__init__(plc)
        url = parse_plc_url(plc.url)
        self._series = url.options.get("series")
        network, station = url.options.get("network", 0), url.options.get("station", 255)
        self._client = SlmpClient(
            url.host,
            url.port,
            transport="tcp",
            default_target=SlmpTarget(int(network), int(station), 0x3FF, 0),
            plc_profile=_PROFILES[self._series or "q"],
            timeout=plc.timeout_s,
        )

    def locate(self, channel: Channel) -> Spot:
        found = _ADDRESS.fullmatch("".join(str(channel.address).upper().split()))
        if not found or any(int(digit, 16) >= self._radix(found[1]) for digit in found[2]):
            raise ValueError(
                f"{channel.address} is not a MELSEC device. Write it like D100, W1A0, M20 or D100.F"
            )
        device, number = found[1], int(found[2], self._radix(found[1]))
        if device in "XY" and self._series is None:
            raise ValueError(
                "X and Y count in octal on an iQ-F, and in hexadecimal on the others. "
                f"Add ?series= and one of {', '.join(_PROFILES)} to the url"
            )
        is_bit = bool(found[3]) or _bits_a_point(device) == 1
        if is_bit:
            if channel.type not in (None, "bit") or (found[3] and _bits_a_point(device) == 1):
                raise ValueError(
                    f"{device}{found[2]} is one bit here. Give no type, nor a further bit"
                )
            word, bit = divmod(number * _bits_a_point(device) + int(found[3] or "0", 16), 16)
            return Spot(Place(device, word, 1), "DCBA", bit)
        if channel.type in (None, "bit", "int8", "uint8"):
            raise ValueError(f"{channel.address} needs a type of whole words, such as int16")
        place = Place(device, number, channel.size_bytes // 2)
        return Spot(place, channel.byte_order or "DCBA", channel.bit)

    def unit_bits(self, table: str) -> int:
        return 16

    def longest(self, table: str) -> int:
        return 960

    def describe(self, place: Place) -> str:
        points = 16 // _bits_a_point(place.table)
        first, last = place.start * points, place.end * points - 1
        return " to ".join(self._name(place.table, at) for at in dict.fromkeys((first, last)))

    def read(self, place: Place, quick: bool = False) -> bytes | None:
        first = self._name(place.table, place.start * 16 // _bits_a_point(place.table))
        try:
            self._client.connect()
        except SlmpError as error:
            cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
            raise unreachable(self.plc.url, cause) from error
        try:
            words = self._client.read_devices(first, place.size, bit_unit=False)
        except ValueError:  # a device that this series lacks
            return None
        except TimeoutError as error:
            raise no_reply(self.plc.url, self.describe(place), _SETTINGS) from error
        except SlmpError as error:
            if error.end_code in _BAD_DEVICE:
                return None
            if isinstance(error, ConnectionError):
                raise disconnected(self.plc.url) from error
            raise no_reply(self.plc.url, self.describe(place), f"{error}. {_SETTINGS}") from error
        return struct.pack(f"<{place.size}H", *words)

    def close(self) -> None:
        self._client.close()

    def _radix(self, device: str) -> int:
        return 8 if device in "XY" and self._series == "iq-f" else DEVICE_CODES[device].radix

    def _name(self, device: str, number: int) -> str:
        return device + format(number, {8: "o", 10: "d", 16: "X"}[self._radix(device)])


def _bits_a_point(device: str) -> int:
    return 1 if DEVICE_CODES[device].unit is DeviceUnit.BIT else 16

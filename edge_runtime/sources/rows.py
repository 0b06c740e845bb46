"""A row as every source gives it and as it is stored, and its numbers.

A row holds each channel that has an address at the width of its type, big-endian, grouped by
type in the order of `_DTYPES` and within a type in the order of the list. A bit takes one byte.
Then comes one flag for each of those channels, in the same order, highest bit first: 1 means that
it was not read. Databases and exports hold such rows, so this layout never changes.
"""

import math
import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_runtime.common.arrays import Flags, Floats
from edge_runtime.site.channels import Channel
from edge_runtime.site.formulas import Formulas

Octets = NDArray[np.uint8]

_DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(code)
    for name, code in {
        "float64": ">f8", "int64": ">i8", "uint64": ">u8", "float32": ">f4", "int32": ">i4",
        "uint32": ">u4", "int16": ">i2", "uint16": ">u2", "bit": "u1",
        "int8": "i1", "uint8": "u1",
    }.items()
}  # fmt: skip
_FLOATS = {"float32": struct.Struct(">f").unpack_from, "float64": struct.Struct(">d").unpack_from}


class _Run(NamedTuple):
    """The channels of one type, which lie side by side."""

    type: str
    slots: slice
    octets: slice


class Codec:
    def __init__(self, channels: Sequence[Channel]) -> None:
        self._channel_count = len(channels)
        self._formulas = Formulas(channels)
        self._runs: list[_Run] = []
        self.spans: dict[int, slice] = {}  # by place in the channel list: its bytes in a row
        end = 0
        for name, dtype in _DTYPES.items():
            first_slot, start = len(self.spans), end
            for column, channel in enumerate(channels):
                if channel.address is not None and channel.value_type == name:
                    self.spans[column] = slice(end, end + dtype.itemsize)
                    end += dtype.itemsize
            if end > start:
                self._runs.append(_Run(name, slice(first_slot, len(self.spans)), slice(start, end)))
        self.value_bytes = end
        self.row_bytes = max(1, end + (len(self.spans) + 7) // 8)
        self._columns = np.array(list(self.spans), dtype=np.intp)
        self.slots = {column: slot for slot, column in enumerate(self.spans)}  # among the flags
        stored = [channels[column] for column in self.spans]
        self._floats = {n: _FLOATS.get(channels[n].value_type) for n in self.spans}
        self._scales = np.array([channel.scale for channel in stored])
        self._offsets = np.array([channel.offset for channel in stored])
        self._is_scaled = bool((self._scales != 1).any() or self._offsets.any())
        markers = [_register_markers(channel) for channel in stored]
        self._markers = np.full((max(map(len, markers), default=0), len(stored)), np.nan)
        for slot, found in enumerate(markers):
            self._markers[: len(found), slot] = found

    def decode(self, rows: bytes) -> Floats:
        """Values in each channel's own unit. NaN where not read, not finite or a marker."""
        octets = np.frombuffer(rows, np.uint8).reshape(-1, self.row_bytes)
        raw = np.empty((len(octets), len(self._columns)))
        with np.errstate(invalid="ignore", over="ignore"):
            for run in self._runs:
                raw[:, run.slots] = octets[:, run.octets].view(_DTYPES[run.type])
            absent = self.unread(octets)
            for markers in self._markers:
                absent |= raw == markers
            if self._is_scaled:
                raw *= self._scales
                raw += self._offsets
        absent |= np.isinf(raw)
        raw[absent] = np.nan
        values = np.full((len(octets), self._channel_count), np.nan)
        values[:, self._columns] = raw
        self._formulas.fill(values)
        return values

    def encode(self, values: Floats) -> bytes:
        """The rows that a PLC holding these values would give."""
        return self._packed((values[:, self._columns] - self._offsets) / self._scales)

    def pack(self, numbers: Floats) -> bytes:
        """Rows from numbers as a device holds them, before scale and offset. NaN is no value."""
        return self._packed(numbers[:, self._columns])

    def _packed(self, raw: Floats) -> bytes:
        """An integer with no value, or past its type, becomes its marker, or else "not read"."""
        octets = np.zeros((len(raw), self.row_bytes), np.uint8)
        unread = np.zeros(raw.shape, bool)
        for run in self._runs:
            part = raw[:, run.slots]
            if not run.type.startswith("float"):
                part = np.rint(part)
                marker = self._markers[0, run.slots] if len(self._markers) else np.nan
                low, past = _integer_range(run.type)
                part = np.where((part >= low) & (part < past), part, marker)
                unread[:, run.slots] = np.isnan(part)
                part = np.nan_to_num(part).clip(low, np.nextafter(past, 0))
            with np.errstate(over="ignore"):
                octets[:, run.octets] = part.astype(_DTYPES[run.type], order="C").view(np.uint8)
        flags = np.packbits(unread, axis=1)
        octets[:, self.value_bytes : self.value_bytes + flags.shape[1]] = flags
        return octets.tobytes()

    def unread(self, octets: Octets) -> Flags:
        """For each row, and each channel in the order of `spans`, whether it was not read."""
        flags = octets[:, self.value_bytes :]
        return np.unpackbits(flags, axis=1, count=len(self._columns)).view(bool)

    def was_read(self, row: bytes, column: int) -> bool:
        octet, bit = divmod(self.slots[column], 8)
        return not row[self.value_bytes + octet] & 0x80 >> bit

    def has_value(self, row: bytes, column: int) -> bool:
        """It was read, and is not a float's NaN, which is how a float says that it has no value."""
        unpack = self._floats.get(column)
        is_nan = unpack and math.isnan(unpack(row, self.spans[column].start)[0])
        return self.was_read(row, column) and not is_nan

    def flags(self, unread_columns: Iterable[int]) -> bytes:
        """The end of a row in which these channels were not read."""
        return np.packbits(np.isin(self._columns, list(unread_columns))).tobytes()


def number_text(value: float, channel: Channel) -> str:
    """With as many digits as the channel can hold."""
    digits = 7 if channel.type == "float32" or channel.formula else 13
    return "-" if math.isnan(value) else f"{value:.{digits}g}"


def _integer_range(type_name: str) -> tuple[float, float]:
    """The lowest value, and the first one past the highest."""
    if type_name == "bit":
        return 0.0, 2.0
    limits = np.iinfo(_DTYPES[type_name])
    return float(limits.min), float(limits.max + 1)


def _register_markers(channel: Channel) -> list[float]:
    """The register contents that mean "no value": each marker before scaling, and after it."""
    unscaled = [(marker - channel.offset) / channel.scale for marker in channel.missing]
    candidates = [*channel.missing, *unscaled]
    if channel.value_type.startswith("float"):
        with np.errstate(over="ignore"):
            held = np.array(candidates, _DTYPES[channel.value_type]).tolist()
    else:
        low, past = _integer_range(channel.value_type)
        whole = [round(value) for value in candidates if abs(value - round(value)) < 1e-6]
        # As a float, the highest 64-bit integer equals the first one past it.
        held = [float(value) for value in whole if low <= value <= past - 1]
    return list(dict.fromkeys(held))

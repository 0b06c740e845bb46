"""channels.csv: one row a channel."""

import csv
import io
from pathlib import Path
from typing import Literal

import msgspec

from edge_runtime.errors import UserError
from edge_runtime.site.units import ROLES, UNIT_FACTORS, standard_factor
from edge_runtime.text import encoding_of

ByteOrder = Literal["ABCD", "CDAB", "BADC", "DCBA"]
Table = Literal["holding", "input", "coil", "discrete"]
ValueType = Literal[
    "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64", "bit"
]


class Channel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    role: str = ""
    unit: str = ""
    address: int | None = None  # as written; `plc.addressing` says how to read it
    table: Table | None = None
    type: ValueType | None = None
    bit: int | None = None
    byte_order: ByteOrder | None = None
    scale: float = 1.0
    offset: float = 0.0
    min: float | None = None
    max: float | None = None
    missing: tuple[float, ...] = ()

    @property
    def value_type(self) -> ValueType:
        """What one sample holds. Only bits may go without a `type`."""
        return "bit" if self.bit is not None or self.type is None else self.type

    @property
    def standard_factor(self) -> float:
        """Brings a value in this channel's unit to its role's standard unit."""
        factor = standard_factor(self.role, self.unit)
        if factor is None:
            raise ValueError(f"{self.unit!r} is not a unit of {self.role}")
        return factor


def load_channels(path: Path) -> tuple[Channel, ...]:
    data = path.read_bytes()
    text = data.decode(encoding_of(data) or "utf-8").lstrip("\ufeff")
    channels = []
    for line, row in enumerate(csv.DictReader(io.StringIO(text, newline="")), start=2):
        cells = {
            key: cell.split() if key == "missing" else cell for key, cell in row.items() if cell
        }
        channel = msgspec.convert(cells, Channel, strict=False)
        if channel.role and channel.role not in ROLES:
            raise UserError(f"{path}, line {line}: unknown role. Use one of {', '.join(ROLES)}.")
        if standard_factor(channel.role, channel.unit) is None:
            units = ", ".join(UNIT_FACTORS[channel.role])
            raise UserError(f"{path}, line {line}: unknown unit. Use one of {units}.")
        channels.append(channel)
    return tuple(channels)

"""A channel: one row of channels.csv."""

from typing import Literal

import msgspec

from edge_runtime.site.units import standard_factor

ByteOrder = Literal["ABCD", "CDAB", "BADC", "DCBA"]
Table = Literal["holding", "input", "coil", "discrete"]
ValueType = Literal[
    "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64", "bit",
    "int8", "uint8",
]  # fmt: skip

CLOCK_ROLES = ("time", "heartbeat")  # must keep changing. Each source may have its own
USUAL_MARKERS = (-999.0, -9999.0, -99999.0)  # mean "no value" in any channel, listed or not


class Channel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    role: str = ""
    unit: str = ""
    address: int | str | None = None  # as written: a number for Modbus, else text
    table: Table | None = None
    type: ValueType | None = None
    bit: int | None = None
    byte_order: ByteOrder | None = None
    scale: float = 1.0
    offset: float = 0.0
    min: float | None = None
    max: float | None = None
    missing: tuple[float, ...] = ()
    source: str = ""  # a name under [sources]; empty for [plc]
    formula: str = ""

    @property
    def is_polled(self) -> bool:
        """Whether the service has values for it, read or worked out."""
        return self.address is not None or bool(self.formula)

    @property
    def size_bytes(self) -> int:
        """The width of its `type`, also where only one bit of that is taken."""
        return 1 if self.type in (None, "bit") else int(str(self.type).lstrip("uintfloa")) // 8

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

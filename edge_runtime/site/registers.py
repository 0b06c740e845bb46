"""Where a channel lies in the PLC: from the address as written to the address on the wire."""

from typing import Literal, NamedTuple

from edge_runtime.site.channels import Channel, Table

Addressing = Literal["zero-based", "one-based", "4xxxx"]

TABLE_SIZE = 65536
BIT_TABLES = ("coil", "discrete")
_TABLE_OF_DIGIT: dict[int, Table] = {0: "coil", 1: "discrete", 3: "input", 4: "holding"}


class Place(NamedTuple):
    """A run of addresses in a controller's memory."""

    table: str
    start: int  # zero-based, as sent
    size: int  # in the table's own units: registers, bytes or bits

    @property
    def end(self) -> int:
        return self.start + self.size


def place_of(channel: Channel, addressing: Addressing) -> Place:
    """Raises ValueError, with the cause and the remedy, for a place that cannot exist."""
    if not isinstance(channel.address, int):
        raise ValueError("it has no address. Fill in the address column")
    if addressing == "4xxxx":
        table, start = _split_reference(channel.address, channel.table)
    else:
        table, start = channel.table or "holding", channel.address - (addressing == "one-based")
    size = (channel.size_bytes + 1) // 2
    if start < 0:
        raise ValueError(
            f"address {channel.address} does not exist under {addressing} addressing. "
            'If the tag list starts at 0, set plc.addressing = "zero-based"'
        )
    if start + size > TABLE_SIZE:
        raise ValueError(
            f"address {channel.address} runs past the last Modbus address. "
            'If the tag list writes addresses like 400001, set plc.addressing = "4xxxx"'
        )
    return Place(table, start, size)


def written_address(table: str, start: int, addressing: Addressing) -> int:
    """A wire address as the site's tag list would write it."""
    if addressing != "4xxxx":
        return start + (addressing == "one-based")
    digit = next(digit for digit, name in _TABLE_OF_DIGIT.items() if name == table)
    return digit * (10_000 if start < 9999 else 100_000) + start + 1


def _split_reference(reference: int, stated: Table | None) -> tuple[Table, int]:
    if stated == "coil":  # a leading zero is lost, so 010001 would look like a discrete input
        return stated, reference - 1
    digit, number = divmod(reference, 10_000 if reference < 100_000 else 100_000)
    table = _TABLE_OF_DIGIT.get(digit)
    if table is None or number == 0:
        raise ValueError(
            f"{reference} is not a 4xxxx address. Holding registers start at 40001 or 400001, "
            "input registers at 30001, discrete inputs at 10001 and coils at 1"
        )
    if stated not in (None, table):
        raise ValueError(
            f"under 4xxxx addressing {reference} lies in the {table} table, not in {stated}. "
            "Correct the address or the table, or change plc.addressing"
        )
    return table, number - 1

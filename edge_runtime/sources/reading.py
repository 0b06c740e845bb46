"""The result of one poll."""

from typing import NamedTuple

from edge_runtime.common.events import Event


class Reading(NamedTuple):
    row: bytes | None  # in the layout of `Codec`; None when the poll was lost
    fault: Event | None = None  # why it was lost
    refused: tuple[str, ...] = ()  # the channels whose addresses the PLC refuses

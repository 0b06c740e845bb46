"""Which byte of the PLC's replies is which byte of a stored row."""

from collections.abc import Sequence

import numpy as np

from edge_runtime.site.channels import ByteOrder
from edge_runtime.site.config import Site
from edge_runtime.site.registers import BIT_TABLES, place_of
from edge_runtime.sources.modbus.codec import Codec
from edge_runtime.sources.modbus.plan import Block, reply_bytes


def wire_positions(registers: int, order: ByteOrder) -> list[int]:
    """Where each byte of a value is sent, from its highest byte to its lowest."""
    words = range(registers)[:: -1 if order in ("CDAB", "DCBA") else 1]
    within_word = (1, 0) if order in ("BADC", "DCBA") else (0, 1)
    return [2 * word + octet for word in words for octet in within_word]


class Layout:
    """For the replies to `blocks`, joined end to end. Channels in no block are "not read"."""

    def __init__(self, site: Site, codec: Codec, blocks: Sequence[Block]) -> None:
        plc = site.required_plc()
        self.sources = np.zeros(codec.value_bytes, np.intp)  # for each byte of a row
        self._masks = np.zeros(codec.value_bytes, np.uint8)
        self.shifts = np.zeros(codec.value_bytes, np.uint8)  # for a bit, its place in that byte
        reply_start = 0
        for block in blocks:
            table, block_start, size = block.place
            for column in block.columns:
                channel, span = site.channels[column], codec.spans[column]
                place = place_of(channel, plc.addressing)
                offset = place.start - block_start
                if table in BIT_TABLES:
                    positions, self.shifts[span] = [offset // 8], offset % 8
                else:
                    order = channel.byte_order or plc.byte_order
                    positions = [2 * offset + at for at in wire_positions(place.size, order)]
                    if channel.bit is not None:
                        positions = [positions[-1 - channel.bit // 8]]
                        self.shifts[span] = channel.bit % 8
                self.sources[span] = [reply_start + at for at in positions]
                self._masks[span] = 1 if channel.value_type == "bit" else 0xFF
            reply_start += reply_bytes(table, size)
        read = {column for block in blocks for column in block.columns}
        self._flags = codec.flags(codec.spans.keys() - read)

    def row(self, replies: bytes) -> bytes:
        octets = np.frombuffer(replies, np.uint8).take(self.sources)
        octets >>= self.shifts
        octets &= self._masks
        return octets.tobytes() + self._flags

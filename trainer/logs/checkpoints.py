"""Samples to metres, handed out at checkpoints. It imports little, so that it starts quickly."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.records import Output
from edge_runtime.common.arrays import Flags, Floats, Floats32, pack_array, unpack_array


class Samples(NamedTuple):
    """Without what no mean takes: the other channels, at a standstill."""

    time_s: Floats
    core: Floats
    # The core's columns, the rows that move, and there every channel, as finely as a mean takes it.
    others: tuple[list[int], Flags, Floats32] | None = None

    @property
    def values(self) -> Floats:
        if self.others is None:
            return self.core
        columns, moving, while_moving = self.others
        values = np.full((len(self.time_s), while_moving.shape[1]), np.nan)
        values[moving], values[:, columns] = while_moving, self.core
        return values


class Checkpoint(msgspec.Struct):
    """What came of the rows since the checkpoint before, and how the metre code then stood."""

    files: int = 0  # none at the drive's end, from which nothing goes on
    until_s: float = -math.inf
    before: tuple[int, float] = (0, -math.inf)  # `files` and `until_s` of that checkpoint
    repeats: int = 0
    output: Output = msgspec.field(default_factory=Output)
    chainage_m: float = math.nan
    snapshot: bytes | None = None

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle is several times as slow as this with many small arrays."""
        return _unpacked, (msgspec.msgpack.encode(self, enc_hook=pack_array),)

    def take(self, later: "Checkpoint") -> None:
        self.output.extend(later.output)
        self.repeats, self.chainage_m = self.repeats + later.repeats, later.chainage_m


def _unpacked(data: bytes) -> Checkpoint:
    return msgspec.msgpack.decode(data, type=Checkpoint, dec_hook=unpack_array)


def filled(builder: MetreBuilder, items: Iterator[Samples | Checkpoint]) -> Iterator[Checkpoint]:
    """Each empty checkpoint, with what came of the samples before it."""
    output = Output()
    for item in items:
        if isinstance(item, Samples):
            output.extend(builder.feed(item.time_s, item.values))
            continue
        if item.files:
            item.snapshot = builder.snapshot()
        else:
            output.extend(builder.finish())
        item.output, item.chainage_m, output = output, builder.chainage_m, Output()
        yield item

"""Raw samples, packed without loss.

The rows are cut into columns of four bytes. A sensor of fixed resolution repeats a few values,
which zlib finds when they lie side by side. A noisy one repeats only its high bytes, so its bytes
are shuffled apart first.

A sample is its time as a big-endian float64, then each channel as in sources/rows.py, padded to a
multiple of four bytes. A pack is compressed with zlib, and holds in order:

1. the number of samples and the bytes in each, as big-endian uint32
2. a byte for each column: 1 if it is shuffled
3. the other columns, one after another
4. the first bytes of all shuffled columns, then their second, third and fourth bytes
"""

import struct
import zlib
from typing import NamedTuple

import numpy as np

from edge_runtime.common.arrays import Floats
from edge_runtime.store.records import DamagedRecord

TIME = struct.Struct(">d")
_HEADER = struct.Struct(">II")  # samples, and bytes in each
_JUDGED_ROWS = 256


class Run(NamedTuple):
    """Samples with consecutive numbers, as a row of `fresh` or `packs` holds them."""

    first: int
    size: int
    drive: int
    setup: int
    data: bytes  # unpacked: for each sample its TIME, then its row in the layout of `Codec`

    @property
    def end(self) -> int:
        return self.first + self.size

    def continues(self, before: "Run") -> bool:
        return (self.first, self.drive, self.setup) == (before.end, before.drive, before.setup)

    def part(self, first: int, end: int) -> "Run":
        """Those of an unpacked run's samples that have these numbers."""
        first, end = max(first, self.first), min(end, self.end)
        width = len(self.data) // self.size
        data = self.data[(first - self.first) * width : (end - self.first) * width]
        return Run(first, end - first, self.drive, self.setup, data)

    def samples(self, row_bytes: int) -> tuple[Floats, bytes]:
        """The times and the rows of an unpacked run."""
        if len(self.data) != self.size * (TIME.size + row_bytes):
            raise DamagedRecord(f"the samples from number {self.first} have the wrong length")
        octets = np.frombuffer(self.data, np.uint8).reshape(self.size, -1)
        times_s = np.frombuffer(octets[:, : TIME.size].tobytes(), TIME.format).astype(np.float64)
        return times_s, octets[:, TIME.size :].tobytes()


def joined(runs: list[Run], most_samples: int) -> list[Run]:
    """Unpacked runs, with neighbours made one until each has about `most_samples`."""
    groups: list[list[Run]] = []
    for run in runs:
        last = groups[-1] if groups else None
        if last and run.continues(last[-1]) and run.first - last[0].first < most_samples:
            last.append(run)
        else:
            groups.append([run])
    return [
        group[0]._replace(
            size=group[-1].end - group[0].first, data=b"".join(run.data for run in group)
        )
        for group in groups
    ]


def pack(run: Run) -> Run:
    octets = np.frombuffer(run.data, np.uint8).reshape(run.size, -1)
    width = octets.shape[1]
    columns = np.pad(octets, ((0, 0), (0, -width % 4))).view(np.uint32).T
    judged = np.sort(columns[:, :_JUDGED_ROWS], axis=1)
    noisy = (judged[:, 1:] != judged[:, :-1]).sum(axis=1) > 0.8 * judged.shape[1]
    shuffled = np.ascontiguousarray(columns[noisy]).view(np.uint8).reshape(-1, run.size, 4)
    parts = [_HEADER.pack(run.size, width), noisy.tobytes(), columns[~noisy].tobytes()]
    parts.append(shuffled.transpose(2, 0, 1).tobytes())
    return run._replace(data=zlib.compress(b"".join(parts), 1))


def unpack(run: Run) -> Run:
    try:
        body = zlib.decompress(run.data)
        size, width = _HEADER.unpack_from(body)
        count = (width + 3) // 4
        noisy = np.frombuffer(body, bool, count, _HEADER.size)
        octets = np.frombuffer(body, np.uint8, offset=_HEADER.size + count)
        plain, shuffled = np.split(octets, [int((~noisy).sum()) * size * 4])
        rows = np.empty((run.size, count, 4), np.uint8)
        rows[:, ~noisy] = plain.reshape(-1, size, 4).transpose(1, 0, 2)
        rows[:, noisy] = shuffled.reshape(4, -1, size).transpose(2, 1, 0)
    except (zlib.error, struct.error, ValueError, TypeError) as error:
        raise DamagedRecord(f"the samples from number {run.first}: {error}") from error
    return run._replace(data=rows.reshape(size, -1)[:, :width].tobytes())

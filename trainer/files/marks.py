"""Where a character stands in a block of text. Counting in bits is far faster than in bytes."""

import numpy as np
import numpy.typing as npt

from edge_runtime.common.arrays import Ints

_PIECE_BYTES = 1 << 19  # small enough to be compared in the processor's cache


class Marks:
    def __init__(self, words: npt.NDArray[np.uint64]) -> None:
        """One bit for each byte, the first one lowest."""
        self.words = words
        self._through = np.bitwise_count(words).cumsum(dtype=np.int32)

    def __len__(self) -> int:
        return int(self._through[-1])

    def before(self, places: Ints) -> Ints:
        """How many stand before each of these places."""
        word, bit = np.divmod(places, 64)
        later = np.bitwise_count(self.words[word] >> bit.astype(np.uint8))
        return np.asarray(self._through[word] - later, np.int64)

    def places(self, numbers: Ints) -> Ints:
        """Where each of these marks stands, counted from 0."""
        word = self._through.searchsorted(numbers.astype(np.int32), "right")
        bits, left = self.words[word], (self._through[word] - numbers).astype(np.uint8)
        bit = np.zeros(numbers.shape, np.uint8)
        for step in np.array([32, 16, 8, 4, 2, 1], np.uint8):
            bit += step * (np.bitwise_count(bits >> (bit + step)) >= left)
        return 64 * word + bit


def marks_of(block: bytes, characters: str) -> list[Marks]:
    """Line ends, then each of these characters or a line end. An unfinished last line has one."""
    octets = np.frombuffer(block, np.uint8)
    sought = np.frombuffer(f"\n{characters}".encode(), np.uint8)[:, None]
    bits = np.zeros((len(sought), len(block) // 64 * 8 + 8), np.uint8)
    for at in range(0, len(block), _PIECE_BYTES):
        found = np.packbits(octets[at : at + _PIECE_BYTES] == sought, axis=1, bitorder="little")
        bits[:, at // 8 : at // 8 + found.shape[1]] = found
    bits[0, len(block) // 8] |= (not block.endswith(b"\n")) << len(block) % 8
    words = bits.view("<u8")
    words[1:] |= words[0]
    return list(map(Marks, words))

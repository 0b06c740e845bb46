"""Gives every row of a block the header's number of fields, so that no column can shift."""

import re
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from edge_runtime.common.arrays import Flags, Ints
from edge_runtime.common.header import Header, looks_like_data, record_at, split_lines
from edge_runtime.common.text import plain_text
from trainer.files.text import MAX_LINE_BYTES, too_long

_PIECE_BYTES = 1 << 19  # small enough to be compared in the processor's cache
_SUMMARY = re.compile(
    r"((\w+ |sub-?)?totals?|sum|mean|average|avg|median|(max|min)(imum)?|summe|gesamt|mittelwert"
    r"|合计|总计|小计|平均值?|最[大小]值):?"
)


@dataclass
class EvenRows:
    text: bytes
    ends: Ints  # where each row in `text` ends
    lines: Ints  # of each row, counted from 0 at the block's start
    line_count: int
    broken: list[int]  # lines with too many or too few fields
    has_quotes: bool
    cut_off: int | None = None  # the file's unfinished last line
    summaries: tuple[int, ...] = ()

    def text_of(self, chosen: Flags) -> bytes:
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
        spans, text = np.append(0, self.ends + 1)[edges].reshape(-1, 2), memoryview(self.text)
        return b"".join(text[start:end] for start, end in spans.tolist())


def is_summary(cells: list[str]) -> bool:
    first = next((cell for cell in cells if cell.strip()), "")
    return _SUMMARY.fullmatch(plain_text(first[:20]).casefold()) is not None


def even_rows(
    place: str, block: bytes, header: Header, separator: str, least_fields: int, careful: bool
) -> EvenRows:
    """A row of `least_fields` or more has all that is wanted.

    With `careful`, every row is looked at, and a broken one stays as an empty row.
    """
    ends, (counts, *quoted) = _fields_by_line(block, separator + '"' * (b'"' in block))
    if np.diff(ends, prepend=0).max() > MAX_LINE_BYTES:
        raise too_long(place)
    odd = counts != header.width
    if quoted:
        odd |= quoted[0] % 2 == 0
    if not careful and not odd.any() and b"\0" not in block:
        return EvenRows(block, ends, np.arange(len(counts)), len(counts), [], bool(quoted))

    lines = split_lines(block)
    unfinished = bool(lines[-1])
    if not unfinished:
        lines.pop()
    if careful or len(lines) != len(counts):
        odd = np.ones(len(lines), bool)
    rows: dict[int, list[str]] = {}
    keep, next_index = ~odd, 0
    for index in np.flatnonzero(odd).tolist():
        if index >= next_index:
            rows[index], taken = record_at(lines, index, separator)
            next_index = index + taken
            keep[index:next_index] = False
    rows = {index: cells for index, cells in rows.items() if "".join(cells).strip()}
    result = EvenRows(b"", ends, counts, len(lines), [], bool(quoted))
    # Some programs leave out a row's empty last cells. A lone short row is more likely damaged.
    short = sum(len(cells) < least_fields for cells in rows.values())
    habit = short >= max(3, len(lines) // 50)
    for index, cells in rows.items():
        is_remark = len(cells) == 1 and not looks_like_data(cells[0])
        if is_summary(cells) or is_remark:
            result.summaries += (index,)
            continue
        if unfinished and index == len(lines) - 1 and len(cells) < least_fields:
            result.cut_off = index
            continue
        if "".join(cells[header.width :]).strip() or (len(cells) < least_fields and not habit):
            result.broken.append(index)
            if not careful:
                continue
            cells = []
        lines[index] = _joined(cells[: header.width], separator, header.width)
        keep[index] = True
    result.lines = np.flatnonzero(keep)
    kept = [f"{lines[index]}\n".encode() for index in result.lines.tolist()]
    result.text, result.ends = b"".join(kept), np.cumsum(list(map(len, kept)), dtype=np.int64) - 1
    return result


def _joined(cells: list[str], separator: str, width: int) -> str:
    line = separator.join(cells)
    if '"' in line or "\n" in line or line.count(separator) >= len(cells):
        line = separator.join('"' + c.replace('"', '""').replace("\n", " ") + '"' for c in cells)
    return line + separator * (width - max(len(cells), 1))


def _fields_by_line(block: bytes, separators: str) -> tuple[Ints, list[Ints]]:
    """Where each line ends, and its fields by each of these separators."""
    line_ends, *others = _as_bits(block, "\n" + separators)
    words = np.flatnonzero(line_ends != 0)
    bits = np.unpackbits(line_ends[words].view(np.uint8), bitorder="little")
    within = np.flatnonzero(bits.view(bool))
    ends = 64 * words[within // 64] + within % 64
    if not block.endswith(b"\n"):
        ends = np.append(ends, len(block))
    counts = []
    for marks in others:
        before = np.bitwise_count(marks).cumsum(dtype=np.int32)[ends // 64]
        before -= np.bitwise_count(marks[ends // 64] >> (ends % 64).astype("<u8"))
        counts.append(np.diff(before, prepend=0) + 1)
    return ends, counts


def _as_bits(block: bytes, characters: str) -> npt.NDArray[np.uint64]:
    """Where each character stands. Counting in bits is several times as fast as in bytes."""
    octets, sought = np.frombuffer(block, np.uint8), np.frombuffer(characters.encode(), np.uint8)
    bits = np.zeros((len(sought), len(block) // 64 * 8 + 8), np.uint8)
    for at in range(0, len(block), _PIECE_BYTES):
        found = np.packbits(octets[at : at + _PIECE_BYTES] == sought[:, None], 1, bitorder="little")
        bits[:, at // 8 : at // 8 + found.shape[1]] = found
    return bits.view("<u8")

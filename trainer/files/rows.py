"""Gives every row of a block the header's number of fields, so that no column can shift."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from edge_runtime.common.arrays import Ints
from edge_runtime.common.header import Header, looks_like_data, record_at, split_lines
from edge_runtime.common.text import plain_text
from trainer.files.text import MAX_LINE_BYTES, too_long

Bits = npt.NDArray[np.uint64]  # one for each byte of a block

_PIECE_BYTES = 1 << 20  # fits the processor's cache; each one also waits for the other threads
_SUMMARY = re.compile(
    r"((\w+ |sub-?)?totals?|sum|mean|average|avg|median|(max|min)(imum)?|summe|gesamt|mittelwert"
    r"|合计|总计|小计|平均值?|最[大小]值):?"
)


@dataclass
class EvenRows:
    text: bytes
    lines: Ints  # of each row, counted from 0 at the block's start
    line_count: int
    broken: list[int]  # lines with too many or too few fields
    has_quotes: bool
    cut_off: int | None = None  # the file's unfinished last line
    summaries: tuple[int, ...] = ()


def likely_rows(block: bytes, separator: str, width: int, odd_bytes: bytes) -> int:
    """How many rows of this width its separators would fill. 0 where it needs a closer look.

    If it has that many lines and none is short, none can be long.
    """
    half = MAX_LINE_BYTES // 2
    if any(block.find(b"\n", at - half, at) < 0 for at in range(half, len(block), half)):
        return 0
    octets, separators = np.frombuffer(block, np.uint8), 0
    for at in range(0, len(block), _PIECE_BYTES):
        piece = at, at + _PIECE_BYTES
        separators += (found := int(np.count_nonzero(octets[slice(*piece)] == ord(separator))))
        is_rows = found or piece[1] > len(block)
        if not is_rows or any(block.find(odd, *piece) >= 0 for odd in odd_bytes):
            return 0
    rows, spare = divmod(separators, max(width - 1, 1))
    return 0 if spare else rows


def is_even(block: bytes, separator: str, width: int) -> bool:
    places = _as_bits(block, "\n" + separator)
    ends = _line_ends(block, places["\n"])
    return bool((_count_by_line(places[separator], ends) == width - 1).all())


def is_summary(cells: list[str]) -> bool:
    first = next((cell for cell in cells if cell.strip()), "")
    return _SUMMARY.fullmatch(plain_text(first[:20]).casefold()) is not None


def even_rows(
    place: str, block: bytes, header: Header, separator: str, least_fields: int, careful: bool
) -> EvenRows:
    """A row of `least_fields` or more has all that is wanted.

    With `careful`, every row is looked at, and a broken one stays as an empty row.
    """
    places = _as_bits(block, f'\n{separator}"\0')
    ends, has_quotes = _line_ends(block, places["\n"]), '"' in places
    if np.diff(ends, prepend=0).max() > MAX_LINE_BYTES:
        raise too_long(place)
    counts = _count_by_line(places[separator], ends) + 1
    odd = counts != header.width
    if has_quotes:
        odd |= _count_by_line(places['"'], ends) % 2 == 1
    if "\0" in places:
        odd |= _count_by_line(places["\0"], ends) > 0
    if not careful and not odd.any():
        return EvenRows(block, np.arange(len(counts)), len(counts), [], has_quotes)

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
    result = EvenRows(b"", counts, len(lines), [], has_quotes)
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
    result.text = "".join(f"{lines[index]}\n" for index in result.lines.tolist()).encode()
    return result


def _joined(cells: list[str], separator: str, width: int) -> str:
    line = separator.join(cells)
    if '"' in line or "\n" in line or line.count(separator) >= len(cells):
        line = separator.join('"' + c.replace('"', '""').replace("\n", " ") + '"' for c in cells)
    return line + separator * (width - max(len(cells), 1))


def _as_bits(block: bytes, characters: str) -> dict[str, Bits]:
    """Where those stand that occur. Counting in bits is several times as fast as in bytes."""
    octets = np.frombuffer(block, np.uint8)
    places: dict[str, Bits] = defaultdict(lambda: np.zeros(len(block) // 64 + 1, "<u8"))
    for at in range(0, len(block), _PIECE_BYTES):
        for character in characters:
            if block.find(code := ord(character), at, at + _PIECE_BYTES) >= 0:
                found = np.packbits(octets[at : at + _PIECE_BYTES] == code, bitorder="little")
                places[character].view(np.uint8)[at // 8 : at // 8 + len(found)] = found
    return places


def _line_ends(block: bytes, marks: Bits) -> Ints:
    words = np.flatnonzero(marks != 0)
    within = np.flatnonzero(
        np.unpackbits(marks[words].view(np.uint8), bitorder="little").view(bool)
    )
    ends = 64 * words[within // 64] + within % 64
    return ends if block.endswith(b"\n") else np.append(ends, len(block))


def _count_by_line(marks: Bits, ends: Ints) -> Ints:
    before = np.bitwise_count(marks).cumsum(dtype=np.int32)[ends // 64]
    before -= np.bitwise_count(marks[ends // 64] >> (ends % 64).astype("<u8"))
    return np.diff(before, prepend=0)

"""Gives every row of a block the header's number of fields, so that no column can shift."""

import re
from dataclasses import dataclass

import numpy as np

from edge_runtime.common.arrays import Ints
from edge_runtime.common.header import Header, looks_like_data, record_at, split_lines
from edge_runtime.common.text import plain_text
from trainer.files.text import MAX_LINE_BYTES, too_long

_SUMMARY = re.compile(
    r"((\w+ |sub-?)?totals?|sum|mean|average|avg|median|(max|min)(imum)?|summe|gesamt|mittelwert"
    r"|合计|总计|小计|平均值?|最[大小]值):?"
)


@dataclass
class EvenRows:
    text: bytes
    lines: Ints  # of each row in `text`, counted from 0 at the block's start
    line_count: int
    broken: list[int]  # lines with too many or too few fields
    cut_off: int | None = None  # the file's unfinished last line
    summaries: tuple[int, ...] = ()


def is_summary(cells: list[str]) -> bool:
    first = next((cell for cell in cells if cell.strip()), "")
    return _SUMMARY.fullmatch(plain_text(first[:20]).casefold()) is not None


def even_rows(
    place: str, block: bytes, header: Header, separator: str, least_fields: int, careful: bool
) -> EvenRows:
    """A row of `least_fields` or more has all that is wanted.

    With `careful`, every row is looked at, and a broken one stays as an empty row.
    """
    counts, longest = _fields_by_line(block, ord(separator))
    if longest > MAX_LINE_BYTES:
        raise too_long(place)
    odd = counts != header.width
    if b'"' in block:
        odd |= _fields_by_line(block, ord('"'))[0] % 2 == 0
    if not careful and not odd.any() and b"\0" not in block:
        return EvenRows(block, np.arange(len(counts)), len(counts), [])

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
    result = EvenRows(b"", counts, len(lines), [])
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
    result.text = "".join([f"{lines[index]}\n" for index in result.lines.tolist()]).encode()
    return result


def _joined(cells: list[str], separator: str, width: int) -> str:
    line = separator.join(cells)
    if '"' in line or "\n" in line or line.count(separator) >= len(cells):
        line = separator.join('"' + c.replace('"', '""').replace("\n", " ") + '"' for c in cells)
    return line + separator * (width - max(len(cells), 1))


def _fields_by_line(block: bytes, separator: int) -> tuple[Ints, int]:
    """And the length of the longest line. Counting in bits is several times as fast as in bytes."""
    octets = np.frombuffer(block, np.uint8)
    # In few calls, because after each one this thread must wait for the interpreter again.
    bits = np.packbits(octets == separator, bitorder="little")
    bits = np.append(bits, np.zeros(16 - len(bits) % 8, np.uint8))
    ends = np.flatnonzero(octets == ord("\n"))
    if not block.endswith(b"\n"):
        ends = np.append(ends, len(octets))
    words = bits.view("<u8")
    through_word = np.bitwise_count(words).cumsum(dtype=np.int64)[ends // 64]
    before_end = through_word - np.bitwise_count(words[ends // 64] >> (ends % 64).astype("<u8"))
    return np.diff(before_end, prepend=0) + 1, int(np.diff(ends, prepend=0).max())

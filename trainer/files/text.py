"""A text file as blocks of whole UTF-8 lines, whatever its encoding and line ends."""

import codecs
import io
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import IO, Any

from edge_runtime.common.errors import UserError
from edge_runtime.common.text import CODE_PAGES, ENCODING_REMEDY, encoding_of, is_wide
from trainer.files.sources import InputFile

Encoding = str | tuple[str, ...]  # the one to force, or the code pages to choose from

MAX_LINE_BYTES = 1_000_000
_SAMPLE_BYTES = 16_384


class NotATable(UserError):
    """The file holds no table of the kind looked for. In a folder, it is passed over."""


def text_blocks(
    source: InputFile, choice: Encoding, size: Callable[[], int], top_lines: int = 0
) -> Iterator[bytes]:
    """Each block is about `size()` bytes, after one that holds only the top lines."""
    with source.open() as stream:
        sample = stream.read(_SAMPLE_BYTES)
        stream.seek(0)
        encoding = choice if isinstance(choice, str) else None
        blocks: Iterator[bytes] = _lines(source, stream, size, top_lines)
        if (wide := is_wide(sample)) or b"\n" not in sample:
            # Python's reader knows every line end, but is slower. Latin-1 passes any bytes through.
            codec = (encoding or _encoding(source, CODE_PAGES, sample)) if wide else "latin-1"
            lines = _lines(source, io.TextIOWrapper(stream, codec, "replace"), size, top_lines)
            blocks = (text.encode("utf-8" if wide else codec) for text in lines)
            encoding = "utf_8" if wide else encoding
        for block in blocks:
            if block.startswith(codecs.BOM_UTF8):
                block = block[len(codecs.BOM_UTF8) :]
            # Plain ASCII settles nothing: the encoding is asked for when other text first appears.
            if encoding != "utf_8" and not block.isascii():
                encoding = encoding or _encoding(source, tuple(choice), _beyond_ascii(block))
                block = block if encoding == "utf_8" else block.decode(encoding, "replace").encode()
            yield block


def _lines(
    source: InputFile, stream: IO[Any], size: Callable[[], int], top_lines: int
) -> Iterator[Any]:
    top = stream.read(0).join(stream.readline(MAX_LINE_BYTES) for _ in range(top_lines))
    if top:
        yield top
    total, can_look_ahead = len(top), isinstance(stream, io.BufferedReader)
    while True:
        length = size()
        if can_look_ahead:  # to find the block's end first saves copying it
            stream.seek(total + length)
            length += len(stream.readline(MAX_LINE_BYTES))
            stream.seek(total)
        if not (block := stream.read(length)):
            return
        rest = block[:0] if block[-1:] in ("\n", b"\n") else stream.readline(MAX_LINE_BYTES)
        if len(rest) == MAX_LINE_BYTES:
            raise too_long(source.place)
        total += len(block) + len(rest)
        if source.packed:
            source.check_size(total)
        yield block + rest


def too_long(place: str) -> UserError:
    return UserError(
        f"{place}: a line is longer than {MAX_LINE_BYTES:,} bytes, which no table's is. "
        "Check that this is the right file."
    )


def _beyond_ascii(block: bytes) -> bytes:
    """The first lines that are not plain ASCII."""
    at = 0
    while block[at : at + _SAMPLE_BYTES].isascii():
        at += _SAMPLE_BYTES
    lines = block[block.rfind(b"\n", 0, at) + 1 : at + 4 * _SAMPLE_BYTES].split(b"\n")
    whole = lines[:-1] if at + 4 * _SAMPLE_BYTES < len(block) and len(lines) > 1 else lines
    return b"\n".join(line for line in whole if not line.isascii())[:_SAMPLE_BYTES]


_encoding_of = lru_cache(maxsize=4)(encoding_of)  # a folder of logs has one header many times


def _encoding(source: InputFile, pages: tuple[str, ...], sample: bytes) -> str:
    if len(sample) > 2048:  # it may end in half a character, or in the zeros of a power cut
        sample = sample.rstrip(b"\0")
        ends = range(len(sample) // 2 * 2, 0, -2)
        sample = sample[: next((end for end in ends if sample[end - 1] < ord("0")), None)]
    encoding = _encoding_of(sample, pages)
    if encoding is None:
        raise NotATable(
            f"{source.place}: it is not text, a workbook or Parquet, or its encoding cannot be "
            f"told. {ENCODING_REMEDY}"
        )
    return encoding

"""A text file as blocks of whole UTF-8 lines, whatever its encoding and line ends."""

import codecs
import io
from collections.abc import Callable, Iterator
from typing import IO, Any

from edge_runtime.common.errors import UserError
from edge_runtime.common.text import CODE_PAGES, ENCODING_REMEDY, encoding_of
from trainer.files.sources import InputFile

Encoding = str | tuple[str, ...]  # the one to force, or the code pages to choose from

MAX_LINE_BYTES = 1_000_000
_SAMPLE_BYTES = 16_384
_UNICODE_MARK = codecs.BOM_UTF8


class NotATable(UserError):
    """The file holds no table of the kind looked for. In a folder, it is passed over."""


def text_blocks(source: InputFile, choice: Encoding, size: Callable[[], int]) -> Iterator[bytes]:
    """Each block is about `size()` bytes."""
    encoding = choice if isinstance(choice, str) else None
    with source.open() as stream:
        sample = stream.read(_SAMPLE_BYTES)
        stream.seek(0)
        if not sample.strip():
            return
        # Plain ASCII settles nothing: the encoding is asked for when other text first appears.
        if encoding is None and b"\0" in sample[:100]:  # UTF-16, which can spell any name
            encoding = _encoding(source, CODE_PAGES, sample)
        elif encoding is None and not sample.isascii():
            encoding = _encoding(source, choice, _beyond_ascii(sample))
        wide = encoding is not None and len("\n".encode(encoding).removeprefix(_UNICODE_MARK)) > 1
        blocks: Iterator[bytes]
        if wide or b"\n" not in sample:  # Python's reader knows every line end, but is slower
            text = io.TextIOWrapper(stream, encoding if wide else "latin-1", "replace")
            blocks = (b.encode("utf-8" if wide else "latin-1") for b in _lines(source, text, size))
        else:
            stream.read(len(_UNICODE_MARK) if sample.startswith(_UNICODE_MARK) else 0)
            blocks = _lines(source, stream, size) if source.packed else _spans(source, stream, size)
        for number, block in enumerate(blocks):
            if not wide and encoding not in ("utf_8", "utf-8", "utf-8-sig") and not block.isascii():
                encoding = encoding or _encoding(source, choice, _beyond_ascii(block))
                block = block.decode(encoding, "replace").encode()
            yield block if number else block.removeprefix(_UNICODE_MARK)


def _lines(source: InputFile, stream: IO[Any], size: Callable[[], int]) -> Iterator[Any]:
    total = 0
    while block := stream.read(size()):
        rest = stream.readline(MAX_LINE_BYTES)
        if len(rest) == MAX_LINE_BYTES:
            raise too_long(source.place)
        total += len(block) + len(rest)
        if source.packed:
            source.check_size(total)
        yield block + rest


def _spans(source: InputFile, file: IO[bytes], size: Callable[[], int]) -> Iterator[bytes]:
    """As `_lines`, but finds each block's end first, which saves copying it."""
    while True:
        start = file.tell()
        file.seek(start + size())
        if len(file.readline(MAX_LINE_BYTES)) == MAX_LINE_BYTES:
            raise too_long(source.place)
        length = file.tell() - start
        file.seek(start)
        if not (block := file.read(length)):
            return
        yield block


def too_long(place: str) -> UserError:
    return UserError(
        f"{place}: a line is longer than {MAX_LINE_BYTES:,} bytes, which no table's is. "
        "Check that this is the right file."
    )


def _beyond_ascii(block: bytes) -> bytes:
    return b"\n".join(line for line in block.split(b"\n") if not line.isascii())[:_SAMPLE_BYTES]


def _encoding(source: InputFile, choice: Encoding, sample: bytes) -> str:
    if len(sample) > 2048:  # it may end in half a character, or in the zeros of a power cut
        sample = sample.rstrip(b"\0")
        ends = range(len(sample) // 2 * 2, 0, -2)
        sample = sample[: next((end for end in ends if sample[end - 1] < ord("0")), None)]
    encoding = choice if isinstance(choice, str) else encoding_of(sample, choice)
    if encoding is None:
        raise NotATable(
            f"{source.place}: it is not text, a workbook or Parquet, or its encoding cannot be "
            f"told. {ENCODING_REMEDY}"
        )
    return encoding

"""One table: a text file, a sheet of a workbook or a Parquet file, read in bounded parts."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from edge_runtime.common.errors import UserError
from edge_runtime.common.header import (
    MAX_ROWS_ABOVE_HEADER,
    SPACES,
    Header,
    Wanted,
    find_header,
    records,
    split_lines,
)
from trainer.files import workbook
from trainer.files.ahead import ahead
from trainer.files.columns import ColumnParser, ParsedRows, Tally
from trainer.files.rows import EvenRows, even_rows
from trainer.files.sources import InputFile
from trainer.files.text import MAX_LINE_BYTES, Encoding, text_blocks, too_long
from trainer.files.text import NotATable as NotATable

BLOCK_BYTES = 24_000_000
_BLOCK_VALUES, _WORKING_VALUES = 5_000_000, 50  # the second is what any row costs on its way
_HEAD_BYTES, _RECORDS_AT_ONCE = 100_000, 2000


@dataclass(frozen=True)
class Table:
    source: InputFile
    sheet: str | None
    encoding: Encoding

    @property
    def place(self) -> str:
        return self.source.place + (f', sheet "{self.sheet}"' if self.sheet else "")

    def header(self, wanted: Sequence[Wanted]) -> Header:
        """Raises NotATable where there is none."""
        if self.source.kind == "parquet":
            return self._parquet_header(wanted)
        head = b""
        with closing(self._blocks(lambda: _HEAD_BYTES)) as blocks:
            for block in islice(blocks, 10):
                head += block
                if head.count(b"\n") > (MAX_ROWS_ABOVE_HEADER if len(head) < _HEAD_BYTES else 10):
                    break
        return self._find_header(head, wanted)

    def records(self, header: Header) -> Iterator[tuple[int, list[str]]]:
        """The line and cells of each row, for a small table or the top of a large one."""
        if self.source.kind == "parquet":
            row = 0
            while len(some := self._scan().slice(row, _RECORDS_AT_ONCE).collect()):
                yield from enumerate(_as_text(some), start=row + 2)
                row += len(some)
            return
        skip, first_line = header.lines_used, 1
        for block in self._blocks(lambda: BLOCK_BYTES):
            lines = split_lines(block)
            for index, cells in records(lines, skip, header.separator):
                yield first_line + index, cells
            skip, first_line = 0, first_line + len(lines) - 1

    def parts(
        self,
        header: Header,
        wanted: Sequence[Wanted],
        tally: Tally,
        size: Callable[[], int] = lambda: BLOCK_BYTES,
        careful: bool = False,
        on_bytes: Callable[[int], object] = lambda count: None,
        later: Collection[int] = (),
    ) -> Iterator[ParsedRows]:
        """The wanted columns. A second header lower down may bring other columns.

        Those numbered in `later` may be left out, until a part is asked for the rest.
        """
        if self.source.kind == "parquet":
            yield from self._parquet_parts(header, wanted, tally, size)
            on_bytes(self.source.size)
            return
        # Short rows of which much is wanted take far more room as numbers than as text.
        most_bytes = header.row_characters * _BLOCK_VALUES // (len(wanted) + _WORKING_VALUES)
        # With a text file's header in a block of its own, its rows need no copying or recoding.
        blocks = self._blocks(lambda: min(size(), most_bytes), header.lines_used)
        parser, line = None, 1
        for block in ahead(blocks) if self.source.packed else blocks:  # unzip while parsing
            on_bytes(len(block))
            start = 0
            while start < len(block):
                if parser is None:
                    head = block[start : block.find(b"\n", start + _HEAD_BYTES) + 1 or None]
                    found = header if line == 1 else self._find_header(head, wanted)
                    parser = ColumnParser(self.place, found, wanted, tally)
                    start += _length_of_lines(head, found.lines_used)
                    line += found.lines_used
                if not (start or careful) and (part := parser.parse_if_even(block, line, later)):
                    tally.rows, line = tally.rows + len(part.lines), line + len(part.lines)
                    yield part
                    break
                end = _next_header(block, start, parser.needed_names)
                if end > start:
                    rows = self._rows(block[start:end], line, parser, tally, careful)
                    if len(rows.lines):
                        yield parser.parse(rows, line, later)
                    line += rows.line_count
                start, parser = end, None if end < len(block) else parser

    def _rows(
        self, text: bytes, line: int, parser: ColumnParser, tally: Tally, careful: bool
    ) -> EvenRows:
        header = parser.header
        if header.separator == SPACES:
            text = re.sub(rb" +", b"\t", re.sub(rb"(?m)^ +| +(?=\r?$)", b"", text))
        least = len(header.names)  # which samples count must not depend on the columns wanted
        if careful:  # the last wanted field may have been cut short, unless another follows it
            least = min(max((p or 0 for p in parser.places), default=0) + 2, least)
        rows = even_rows(self.place, text, header, parser.separator, least, careful)
        tally.rows += len(rows.lines) + (0 if careful else len(rows.broken))
        tally.note("broken", len(rows.broken), line + min(rows.broken, default=0))
        tally.note("summary", len(rows.summaries), line + min(rows.summaries, default=0))
        tally.note("cut_off", rows.cut_off is not None, line + (rows.cut_off or 0))
        return rows

    def _blocks(self, size: Callable[[], int], top_lines: int = 0) -> Any:
        if self.sheet is not None:
            return workbook.sheet_blocks(self.source, self.sheet, size)
        return text_blocks(self.source, self.encoding, size, top_lines)

    def _find_header(self, head: bytes, wanted: Sequence[Wanted]) -> Header:
        lines = split_lines(head)
        if max(map(len, lines)) > MAX_LINE_BYTES:
            raise too_long(self.place)
        if not "".join(lines).strip():
            raise NotATable(f"{self.place}: it is empty. Copy or export it again.")
        header = find_header(self.place, lines, wanted)
        if header is None:
            raise NotATable(
                f"{self.place}: no row of column names was found in its first "
                f"{MAX_ROWS_ABOVE_HEADER} lines. Export it again with the header."
            )
        return header

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.source.whole(), glob=False, low_memory=True)

    def _parquet_header(self, wanted: Sequence[Wanted]) -> Header:
        try:
            first = self._scan().head(200).collect()
        except pl.exceptions.PolarsError as error:
            raise self._bad_parquet(error) from None
        rows = [first.columns, *_as_text(first)]
        text = "\n".join("\t".join(re.sub(r'[\t\r\n"]', " ", c) for c in row) for row in rows)
        return self._find_header(text.encode(), wanted)

    def _parquet_parts(
        self, header: Header, wanted: Sequence[Wanted], tally: Tally, size: Callable[[], int]
    ) -> Iterator[ParsedRows]:
        parser = ColumnParser(self.place, header, wanted, tally)
        scan = self._scan()
        types = scan.collect_schema().dtypes()
        columns = []
        for column, place in zip(wanted, parser.places, strict=True):
            if place is not None:
                numeric = types[place].is_numeric() or types[place] == pl.Boolean
                cell = pl.nth(place).cast(pl.Float64) if numeric else pl.nth(place)
                cell = cell if numeric and not column.as_text else cell.cast(pl.String)
                columns.append(cell.alias(str(place)))
        line = 2
        try:
            rows = max(size() // (8 * len(columns)), 100)
            # The library's own streaming holds several row groups at once, each of any size.
            while len(some := scan.select(columns).slice(line - 2, 8 * rows).collect()):
                for frame in some.iter_slices(rows):
                    tally.rows += len(frame)
                    line += len(frame)
                    yield parser.part(frame, np.arange(line - len(frame), line), range(len(wanted)))
        except pl.exceptions.PolarsError as error:
            raise self._bad_parquet(error) from None

    def _bad_parquet(self, error: Exception) -> UserError:
        cause = str(error).partition("\n")[0]
        return UserError(
            f"{self.place}: this Parquet file cannot be read ({cause}). Copy it again."
        )


def tables_of(source: InputFile, encoding: Encoding) -> list[Table]:
    if source.kind == "workbook":
        return [Table(source, sheet, encoding) for sheet in workbook.sheet_names(source)]
    return [Table(source, None, encoding)]


def _as_text(frame: pl.DataFrame) -> list[list[str]]:
    return [["" if cell is None else str(cell) for cell in row] for row in frame.iter_rows()]


def _length_of_lines(text: bytes, count: int) -> int:
    return sum(map(len, text.splitlines(keepends=True)[:count]))


def _next_header(block: bytes, start: int, names: list[bytes]) -> int:
    """Where the next line begins that has all these names again, as joined files have."""
    # Looking for one byte is far quicker than looking for a word.
    if not names or any(block.find(name[-1:], start) < 0 for name in names):
        return len(block)
    at = start
    while (at := block.find(max(names, key=len), at)) >= 0:
        begin = max(block.rfind(b"\n", start, at) + 1, start)
        at = block.find(b"\n", at) + 1 or len(block)
        if all(name in block[begin:at] for name in names):
            return begin
    return len(block)

"""Turns a workbook's sheets into tab-separated text, so that one reader serves both."""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

from edge_runtime.common.errors import UserError
from trainer.files.sources import InputFile

MAX_SHEET_CELLS = 6_500_000  # loading a sheet takes about 80 bytes a cell
_COULD_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="(?:[A-Z]+\d+:)?([A-Z]{1,3})(\d{1,7})"')
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,7})"[^>/]*>')
_NOT_IN_A_CELL = str.maketrans({"\t": " ", "\n": " ", "\r": " ", '"': "″"})


def sheet_names(source: InputFile) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    with _open(source) as book:
        return [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]


def sheet_blocks(source: InputFile, name: str, size: Callable[[], int]) -> Iterator[bytes]:
    """One line for each row of the sheet, so that a line's number is the row's."""
    from python_calamine import CalamineError

    _check_extent(source, name)
    with _open(source) as book:
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        except CalamineError as error:
            raise _unreadable(source, error) from None
    if sheet.start is None:
        return
    first_column = sheet.start[1]
    merged: dict[int, list[tuple[int, int]]] = {}  # by top row: the column and the bottom row
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        merged.setdefault(top, []).append((left - first_column, bottom))
    running: dict[int, tuple[str, int]] = {}
    lines: list[str] = []
    length, most = 0, size()
    for number, row in enumerate(sheet.iter_rows()):
        cells = [_text(cell) for cell in row]
        # A cell merged downwards, such as one class for three intervals, holds for each row.
        running = {column: held for column, held in running.items() if held[1] >= number}
        for column, (text, _) in running.items():
            cells[column] = text
        running |= {c: (cells[c], end) for c, end in merged.get(number, ()) if 0 <= c < len(cells)}
        lines.append("\t".join(cells) + "\n")
        length += len(lines[-1])
        if length > most:
            yield "".join(lines).encode()
            lines, length, most = [], 0, size()
    if lines:
        yield "".join(lines).encode()


def _text(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" if _COULD_BE_THOUSANDS.fullmatch(text) else text
    if isinstance(cell, timedelta):
        return repr(cell.total_seconds())
    return str(cell).translate(_NOT_IN_A_CELL)


def _open(source: InputFile) -> Any:
    from python_calamine import CalamineError, CalamineWorkbook

    whole = source.whole()
    try:
        # From its bytes, because given a path the library would trust the name's ending.
        with whole.open("rb") if isinstance(whole, Path) else whole as file:
            return CalamineWorkbook.from_filelike(file)
    except CalamineError as error:
        raise _unreadable(source, error) from None


def _unreadable(source: InputFile, error: Exception) -> UserError:
    return UserError(
        f"{source.place}: this workbook cannot be read ({error}). Open it in Excel and save it "
        "again as xlsx, with no password."
    )


def _check_extent(source: InputFile, sheet: str) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far out could fill the memory."""
    whole = source.whole()
    if not zipfile.is_zipfile(whole):
        return
    with source.open(), zipfile.ZipFile(whole) as archive:
        for name in _parts_of(archive, sheet):
            with archive.open(name) as part:
                columns, rows = _extent(part)
            if columns * rows > MAX_SHEET_CELLS:
                raise UserError(
                    f'{source.place}, sheet "{sheet}": it spans {rows:,} rows by {columns:,} '
                    f"columns, over {MAX_SHEET_CELLS:,} cells. Delete stray cells far out, or save "
                    "it as CSV."
                )


def _parts_of(archive: zipfile.ZipFile, sheet: str) -> list[str]:
    """The part that holds an xlsx sheet; every sheet's, where the workbook does not say."""
    parts = [n for n in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", n)]
    with suppress(KeyError, ElementTree.ParseError):
        book, links = (
            ElementTree.fromstring(archive.read(f"xl/{name}"))
            for name in ("workbook.xml", "_rels/workbook.xml.rels")
        )
        keys = [
            key
            for one in book.iterfind(".//{*}sheet")
            for name, key in one.items()
            if one.get("name") == sheet and name.endswith("}id")
        ]
        ends = tuple(link.attrib["Target"].lstrip("/") for link in links if link.get("Id") in keys)
        return [part for part in parts if part.endswith(ends)] or parts
    return parts


def _extent(part: IO[bytes]) -> tuple[int, int]:
    piece = part.read(1 << 22)
    stated = _DIMENSION.search(piece)
    if stated and 1 < _column_number(stated[1]) * int(stated[2]) <= MAX_SHEET_CELLS:
        return _column_number(stated[1]), int(stated[2])
    columns = rows = 0  # formatting alone can swell the stated size, so look at the filled cells
    while piece and columns * rows <= MAX_SHEET_CELLS:
        if cells := _FILLED_CELL.findall(piece):
            columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
            rows = max(rows, int(cells[-1][1]))
        piece = piece[-200:] + more if (more := part.read(1 << 22)) else b""
    return columns, rows


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))

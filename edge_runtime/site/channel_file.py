"""Reads channels.csv, as spreadsheets and people save it."""

import csv
import io
from pathlib import Path

from edge_runtime.common.errors import UserError
from edge_runtime.common.numbers import decimal_mark
from edge_runtime.site.channel_cells import NUMBER_COLUMNS, channel_from, word_key
from edge_runtime.site.channel_rules import check_channel, clashes
from edge_runtime.site.channels import Channel
from edge_runtime.site.files import choose_from, read_text
from edge_runtime.site.formulas import FormulaError, Formulas
from edge_runtime.site.plc import Plc

MAX_CHANNELS = 5000

_COLUMNS = {word_key(column): column for column in Channel.__struct_fields__}
_FREE_TEXT = ("comment", "comments", "description", "note", "notes", "remark", "remarks", "备注")
_ROWS_ABOVE_HEADER = 50
_FAULTS_SHOWN = 10

_Row = tuple[int, list[str]]  # its line, and its cells


def read_channels(path: Path, sources: dict[str, Plc]) -> tuple[Channel, ...]:
    """Addresses are checked only when there is a source, which gives them a meaning."""
    text = read_text(path, "Put it there, or correct machine.channels in site.toml.")
    separator, header_line, header, rows = _split(path, text)
    columns = _columns(f"{path}, line {header_line}", header)
    numbers = (
        cell
        for _, cells in rows
        for column, cell in zip(columns, cells, strict=False)
        if column in NUMBER_COLUMNS
    )
    mark = decimal_mark(numbers) or ("," if separator == ";" else ".")
    channels: dict[int, Channel] = {}
    faults: list[tuple[int, str]] = []
    for line, cells in rows:
        try:
            channel = channel_from(_by_column(cells, columns, separator), mark, sources)
            check_channel(channel, sources.get(channel.source))
            channels[line] = channel
        except ValueError as error:
            faults.append((line, str(error)))
    faults = sorted(faults + clashes(channels, sources))
    try:
        Formulas([] if faults else list(channels.values()))
    except FormulaError as error:
        faults = [(list(channels)[error.column], str(error))]
    if faults:
        shown = [f"{path}, line {line}: {text}." for line, text in faults[:_FAULTS_SHOWN]]
        more = [f"And {len(faults) - len(shown)} more."] if len(faults) > len(shown) else []
        raise UserError("\n".join(shown + more))
    if not channels:
        raise UserError(f"{path}, line {header_line}: no channel follows. Add one row a channel.")
    return tuple(channels.values())


def _split(path: Path, text: str) -> tuple[str, int, list[str], list[_Row]]:
    """The separator, the header's line and cells, and the rows below it."""
    lines = text.split("\n")
    for index, line in enumerate(lines[:_ROWS_ABOVE_HEADER]):
        for separator in ",;\t|":
            header = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))
            keys = [word_key(cell) for cell in header]
            if "name" in keys and len(_COLUMNS.keys() & keys) > 1:
                rows = _rows(path, "\n".join(lines[index + 1 :]), separator, index + 1)
                return separator, index + 1, header, [row for row in rows if row[1] != header]
    raise UserError(
        f"{path}, line 1: there is no header. Begin the file with the line name,role,unit and "
        "save it as CSV."
    )


def _rows(path: Path, text: str, separator: str, lines_above: int) -> list[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows: list[_Row] = []
    line = lines_above + 1
    try:
        for raw_cells in reader:
            cells = [cell.strip() for cell in raw_cells]
            if any(cell.strip("\x1a") for cell in cells) and not f"{cells[0]} ".startswith("# "):
                rows.append((line, cells))
            if len(rows) > MAX_CHANNELS:
                raise UserError(
                    f"{path}, line {line}: there are more than {MAX_CHANNELS:,} channels. "
                    "List only those to record."
                )
            line = lines_above + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line}: {error}. Check the quotes in this row, or save the file again "
            "from a spreadsheet."
        ) from None
    return rows


def _columns(place: str, header: list[str]) -> list[str]:
    """The column of each cell: "" under an empty heading, and "comment" for free text."""
    columns: list[str] = []
    for cell in header:
        key = word_key(cell)
        if key and key not in _COLUMNS and key not in _FREE_TEXT:
            remedy = choose_from(cell.strip(), [*_COLUMNS.values(), "comment"])
            raise UserError(f"{place}: {cell.strip()!r:.40} is not a known column. {remedy}.")
        if _COLUMNS.get(key) in columns:
            raise UserError(f"{place}: the column {_COLUMNS[key]} is there twice. Delete one.")
        columns.append(_COLUMNS.get(key, "comment" if key else ""))
    return columns


def _by_column(cells: list[str], columns: list[str], separator: str) -> dict[str, str]:
    if len(cells) == 1 and any(other in cells[0] for other in ",;\t".replace(separator, "")):
        raise ValueError(f"this row is not separated by {separator!r} as the header is. Retype it")
    for index, cell in enumerate(cells):
        if cell and not any(columns[index : index + 1]):
            raise ValueError(
                f"{cell!r:.40} stands under no heading. Head its column comment, or put quotes "
                f"round any cell that holds {separator!r}"
            )
    pairs = zip(columns, cells, strict=False)
    return {column: cell for column, cell in pairs if cell and column != "comment"}

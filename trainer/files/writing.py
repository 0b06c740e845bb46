"""Writes a table as CSV or as a workbook, by the file's name."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from edge_runtime.common.csv_file import Cell, write_csv
from edge_runtime.common.durable import replacing
from edge_runtime.common.errors import UserError

_OTHER_FORMATS = (".xls", ".xlsm", ".xlsb", ".ods", ".parquet", ".json", ".zip", ".gz", ".toml")


def check_table_path(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, a name that promises another format or is an input's."""
    if path.is_dir() or path.suffix.lower() in _OTHER_FORMATS:
        raise UserError(f"{path}: tables are written as CSV or xlsx. Name a .csv or .xlsx file.")
    if path.exists() and any(other.exists() and other.samefile(path) for other in inputs):
        raise UserError(f"{path}: this is one of the files being read. Give --out another name.")


@contextmanager
def workbook(path: Path, options: dict[str, object]) -> Iterator[Any]:
    """An xlsxwriter workbook, which gets its name only once it is whole."""
    import xlsxwriter

    zipped = io.BytesIO()  # a zip that meets a full disk complains again as it is collected
    with replacing(path) as target:
        try:
            with xlsxwriter.Workbook(zipped, options) as book:
                yield book
        except xlsxwriter.exceptions.FileCreateError as error:  # of its own temporary files
            raise error.args[0] from error
        target.write_bytes(zipped.getbuffer())


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> int:
    """Returns the number of rows."""
    check_table_path(path)
    if path.suffix.lower() != ".xlsx":
        return write_csv(path, columns, rows)
    options = {
        "constant_memory": True,
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    count = 0
    with workbook(path, options) as book:
        sheet = book.add_worksheet("metres")
        # A model's serial has 13 digits, which Excel would show as 1.8E+12.
        whole, bold = book.add_format({"num_format": "0"}), book.add_format({"bold": True})
        sheet.freeze_panes(1, 1)
        for place, name in enumerate(columns):
            sheet.set_column(place, place, max(len(name) + 2, 19 if "time" in name else 14))
            sheet.write_string(0, place, name, bold)
        for count, row in enumerate(rows, start=1):
            if count >= sheet.xls_rowmax:
                raise UserError(f"{path}: a worksheet cannot hold so many rows. Write a .csv file.")
            for place, cell in enumerate(row):
                if isinstance(cell, str):
                    sheet.write_string(count, place, cell)
                elif isinstance(cell, datetime):
                    sheet.write_datetime(count, place, cell.replace(tzinfo=None))  # Excel has none
                elif cell is not None:
                    sheet.write_number(count, place, cell, whole if isinstance(cell, int) else None)
    return count

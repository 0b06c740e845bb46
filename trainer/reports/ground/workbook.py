"""The ground report as a workbook: a sheet for each table, with real numbers and dates."""

import re
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from trainer.files.writing import workbook
from trainer.reports.ground.contents import Contents
from trainer.reports.ground.forecast import NAMES
from trainer.reports.ground.words import CHAINAGES, SHARES, Words

_SUMMARY = (
    *("machine", "start_time", "end_time", "time_zone", "from_m", "to_m"),
    *("bored_m", "recorded_m", "unrecorded_m", "shared_m", "walked_m", "boring_share"),
    *("compared_with_baseline_m", "worse_than_baseline_m", "better_than_baseline_m"),
    *("days_lost", "other_stops_days", "cutters_changed"),
)
_WIDTHS = {"notes": 60, "text": 60, "method": 32, "lithology": 30, "fault": 40}
_WIDTHS |= {"file": 60, "sha256": 68, "source": 50, "written": 30, "cause": 26}
_EXCEL_DAYS_AT_1970 = 25_569


def write_workbook(path: Path, contents: Contents, words: Words, sources: pl.DataFrame) -> None:
    with workbook(path, {"constant_memory": True}) as book:
        bold = book.add_format({"bold": True, "text_wrap": True, "valign": "top"})

        def look(column: str) -> Any:
            """A chainage is a number that is shown as 12+034.50."""
            if column.endswith("time"):
                return book.add_format({"num_format": "yyyy-mm-dd hh:mm"})
            if column in NAMES:
                return book.add_format({"num_format": "yyyy-mm-dd"})
            if column in CHAINAGES or column in SHARES:
                return book.add_format({"num_format": "0%" if column in SHARES else r"0\+000.00"})
            return None

        sheet = book.add_worksheet(words("table.summary"))
        sheet.set_column(0, 1, 32)
        summary = {name: contents.figures[name] for name in _SUMMARY}
        if forecast := contents.figures["forecast"]:
            summary |= {name: datetime.fromisoformat(forecast[name]) for name in NAMES}
        for row, (name, value) in enumerate(summary.items()):
            sheet.write_string(row, 0, words.heading(name), bold)
            if isinstance(value, datetime):
                sheet.write_datetime(row, 1, value.replace(tzinfo=None), look(name))
            elif value is not None:
                write = sheet.write_string if isinstance(value, str) else sheet.write_number
                write(row, 1, value, look(name))
        for row, text in enumerate(words.remarks(contents.figures), start=len(summary) + 1):
            sheet.write_string(row, 0, text)

        hours = {"causes": contents.causes, "phases": contents.phases}
        for name, table in {**hours, **contents.tables, "sources": sources}.items():
            if table.is_empty():
                continue
            sheet = book.add_worksheet(words(f"table.{name}"))
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(table), table.width - 1)
            sheet.set_row(0, 32)
            columns = []
            for place, column in enumerate(table.get_columns()):
                width = _WIDTHS.get(column.name, 17)
                sheet.set_column(place, place, width, look(column.name))
                heading = words.heading(column.name)
                if re.sub("_(low|high)$", "", column.name) in contents.targets:
                    heading = words("column.estimate_of", name=heading)
                sheet.write_string(0, place, heading, bold)
                columns.append(_cells(column, words))
            for row, cells in enumerate(zip(*columns, strict=True), start=1):
                for place, cell in enumerate(cells):
                    if isinstance(cell, str):  # never taken for a formula or a link
                        sheet.write_string(row, place, cell)
                    elif cell is not None:
                        sheet.write_number(row, place, cell)


def _cells(column: pl.Series, words: Words) -> list[Any]:
    if column.dtype == pl.Datetime:
        days = column.dt.replace_time_zone(None).dt.epoch("s") / 86_400 + _EXCEL_DAYS_AT_1970
        return days.to_list()
    if column.dtype == pl.Float64:
        return column.to_list()
    return [words.decoded(column.name, cell) for cell in column.to_list()]

"""Which columns of a log hold its time, and whether that time is fit to use."""

import re

import numpy as np
import polars as pl

from edge_runtime.common.arrays import Floats
from edge_runtime.common.errors import UserError
from trainer.files.header import Header, quoted
from trainer.logs.dates import readings
from trainer.logs.times import ISO, clock_parts

TIME_NAMES = (
    *("time", "timestamp", "datetime", "date time", "date/time", "date"),
    *("时间", "日期时间", "时间戳", "记录时间", "采集时间", "记录时刻", "记录日期", "日期"),
    *("Zeit", "Zeitstempel", "Datum/Zeit", "Uhrzeit", "Datum"),
)
_MOST_ROWS_A_STAMP = 190


def time_kind(cells: list[str]) -> str | None:
    """What most of the cells hold: "moment", "date" or "clock". None for anything else."""
    if all_iso(cells):
        return (
            "date"
            if all(cell.endswith(" 00:00:00") for cell in cells[:20]) and len(cells) > 1
            else "moment"
        )
    if not any(mark in cell[1:] for cell in cells[:5] for mark in ":-/：年时. ") or all(
        _is_decimal(cell) for cell in cells[:5]
    ):
        compact = bool(cells) and all(len(c.strip()) == 8 and readings(c) for c in cells[:5])
        return "date" if compact else None
    parts = clock_parts(pl.Series(cells, dtype=pl.String))
    dated = 2 * sum(bool(readings(text or "")) for text in parts["date"]) > len(cells)
    # A workbook gives a bare date as its midnight.
    timed = 2 * parts["second"].count() > len(cells) and not (dated and parts["second"].max() == 0)
    return {(True, True): "moment", (True, False): "date", (False, True): "clock"}.get(
        (dated, timed)
    )


def all_iso(cells: list[str]) -> bool:
    return bool(cells) and all(re.match(ISO, cell) for cell in cells)


def _is_decimal(cell: str) -> bool:
    return cell.strip().lstrip("-").replace(".", "", 1).isdigit()


def other_half(header: Header, column: int) -> int | None:
    """Where the date and the time of day are apart: the nearest column with the other of them."""
    lacking = {"date": "clock", "clock": "date"}.get(time_kind(header.cells(column)) or "")
    if lacking is None:
        return None
    nearest_first = sorted(range(len(header.names)), key=lambda other: abs(other - column))
    return next((o for o in nearest_first[1:] if time_kind(header.cells(o)) == lacking), None)


def check_resolution(place: str, name: str, example: str, time_s: Floats) -> None:
    """Rows may share a second, or come once a minute. They may not share a minute."""
    stamps, rows = np.unique(time_s[~np.isnan(time_s)], return_counts=True)
    if not len(stamps):
        return
    on_the_minute = (stamps % 60 == 0).all() and (len(stamps) > 1 or example.count(":") < 2)
    shared = np.median(np.repeat(rows, rows))
    if (on_the_minute and shared > (2 if len(stamps) > 1 else 1)) or shared > _MOST_ROWS_A_STAMP:
        raise UserError(
            f"{place}: the times in {quoted(name)} have lost their seconds: {rows.max()} rows "
            f"share one such as {quoted(example)}. Excel does this when it saves a log as CSV. "
            "Use the logger's own file."
        )

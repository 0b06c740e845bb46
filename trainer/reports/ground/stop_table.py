"""Reads the office's table of why the machine stood: a start, a cause, and perhaps an end."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from edge_runtime.boring.stops import Cause
from edge_runtime.common.dates import likeliest_order, possible_orders
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.header import Header, Wanted, match_columns, nearest_names
from edge_runtime.common.numbers import AmbiguousNumber, read_number
from edge_runtime.common.text import code_pages, name_key, quoted
from edge_runtime.common.times import DAY_S, TimeReader, time_kind, written_time
from edge_runtime.site.config import Site
from trainer.files.rows import is_summary
from trainer.files.sources import find_sources
from trainer.files.table import NotATable, Table, tables_of
from trainer.reports.ground.progress import SUMS
from trainer.reports.ground.words import LANGUAGES, Words

MAX_STOP_ROWS = 100_000
_NAMES = (
    ("start", "start_time", "from_time", "time_from", "begin", "time", "开始时间", "开始", "时间"),
    ("cause", "reason", "delay", "delay_cause", "delay_reason", "stop_reason", "原因", "停机原因"),
    ("end", "end_time", "to_time", "time_to", "until", "finish", "结束时间", "结束"),
    ("date", "day", "start_date", "日期", "开始日期"),
    ("end_date", "结束日期"),
    ("from",),
    ("to",),
)
_COLUMNS = [Wanted(name, as_text=True, aliases=tuple(others)) for name, *others in _NAMES]
_UNITS_S = {
    re.compile(rf"(?i)(?<![a-z])(?:{words})(?![a-z])|{chinese}"): unit_s
    for words, chinese, unit_s in (
        ("h|hrs?|hours?", "小时", 3600),
        ("mins?|minutes?", "分钟?(?![\u4e00-\u9fff])", 60),
    )
}
_LONGEST_DURATION_S = 14 * DAY_S  # more is likelier a workbook's [h]:mm, which is read as seconds
_TIME = re.compile(r"[\d\s./T年月日-]*\d:\d\d")
_DURATION = re.compile(r"(?i)duration|downtime|时长|历时")


def read_stop_tables(paths: Sequence[Path], site: Site) -> list[tuple[str, Cause]]:
    """Each row's file and row, and what it says. Every sheet that has the columns counts.

    Rows such as "Boring", which a shift log has between its stops, are passed over.
    """
    # The cab's words for a cause, in either language, mean that cause.
    names, languages = (*site.stops.causes, *SUMS), list(map(Words, LANGUAGES))
    known = {name_key(words.cause(name)): name for words in languages for name in names}
    known |= {name_key(name): name for name in names}
    found = []
    for path in paths:
        refusals, sources = [], find_sources([path])[0]
        tables = [
            table for one in sources for table in tables_of(one, code_pages(site.stops.causes))
        ]
        for table in tables:
            try:
                for place, from_s, to_s, cause in _rows(table, site):
                    if (name := known.setdefault(name_key(cause), cause)) not in SUMS:
                        found.append((place, Cause(from_s, to_s, name)))
            except NotATable as error:
                refusals.append(str(error))
        if len(refusals) == len(tables):
            raise UserError(refusals[0] if refusals else f"{path}: there is no table in it.")
    return found


def no_stop_then(places: Sequence[str]) -> list[Event]:
    """One warning for the rows that give a cause to a time at which the machine was boring."""
    text = "the records show no stop then. Check its time, and the time zone."
    more = f" Likewise {len(places) - 1:,} more." * (len(places) > 1)
    return [Event("no_stop_then", "warning", f"{place}: {text}{more}") for place in places[:1]]


def _rows(table: Table, site: Site) -> Iterator[tuple[str, float, float | None, str]]:
    header = table.header(_COLUMNS)
    *places, from_at, to_at = match_columns(header, _COLUMNS)
    if places[0] is None or from_at is None:  # beside a start, from and to are chainages
        places[0] = from_at if places[0] is None else places[0]
        places[2] = to_at if places[2] is None else places[2]
    for column, at in zip(_COLUMNS[:2], places, strict=False):
        if at is None:
            raise NotATable(
                f"{table.place}, line {header.line}: there is no column {quoted(column.name)}. "
                f"{nearest_names(column.name, header)}. A table of stops has start, end and cause."
            )
    places.append(_duration_column(table, header, places))
    rows = list(islice(table.records(header), MAX_STOP_ROWS + 1))
    if len(rows) > MAX_STOP_ROWS:
        raise UserError(f"{table.place}: there are over {MAX_STOP_ROWS:,} rows, too many stops.")
    rows = [one for one in rows if not is_summary(one[1]) and tuple(one[1]) != header.written]
    starts, causes, ends, days, end_days, durations = (
        ["" if at is None or at >= len(row) else " ".join(row[at].split()) for _, row in rows]
        for at in places
    )
    for number in range(1, len(days)):
        days[number] = days[number] or days[number - 1]  # written once for its rows
    order = _date_order(table, [*starts, *ends, *days, *end_days], site)

    def moment_s(place: str, cell: str, day: str, days_on: int = 0) -> float:
        reader = TimeReader(site.machine.time_zone, order, sparse=True)
        if time_kind([cell]) == "clock":
            parts = reader.parts([day]) + np.array([days_on, 0, 0])
            at_s = reader.from_parts(reader.parts([cell]), parts).item()
        else:
            at_s = reader.seconds([cell]).item()
        if not 5e8 < at_s < 1e10:
            raise UserError(
                f'{place}: {quoted(cell)} is not a date and time. Write it as "2025-03-17 06:30".'
            )
        return at_s

    cells = zip(rows, starts, causes, ends, days, end_days, durations, strict=True)
    for (line, _), start, cause, end, day, end_day, duration in cells:
        if not cause:
            continue
        place, day = f"{table.place}, row {line}", written_time(start).date or day
        from_s = moment_s(place, start, day)
        if duration and not end and (at := places[-1]) is not None:
            yield place, from_s, from_s + _duration_s(place, duration, header, at), cause
            continue
        to_s = moment_s(place, end, end_day or day) if end else math.inf
        if to_s < from_s and not end_day:  # a time of day alone may be past midnight
            to_s = moment_s(place, end, day, 1)
        if to_s < from_s:
            raise UserError(f"{place}: it ends at {quoted(end)}, before it starts. Correct it.")
        yield place, from_s, to_s if end else None, cause


def _duration_column(table: Table, header: Header, taken: list[int | None]) -> int | None:
    """To overlook it, or an end under another name, would give each cause to a whole stop."""
    others = [at for at in range(len(header.names)) if at not in taken]
    for pattern in (_DURATION, *_UNITS_S):
        if found := [at for at in others if pattern.search(header.titles[at])]:
            return found[0]
    for at in others if taken[2] is None else ():
        if any(map(_TIME.match, header.cells(at))):
            raise UserError(
                f"{table.place}, line {header.line}: {quoted(header.names[at])} holds times. "
                'If the stops end then, name it "end". If not, add an empty column of that name.'
            )
    return None


def _duration_s(place: str, cell: str, header: Header, at: int) -> float:
    if clock := re.fullmatch(r"(\d+):(\d\d)(?::(\d\d))?", cell):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + int(clock[3] or 0)
    for text in (cell, f"{header.titles[at]} {header.units[at]}"):
        for unit in (unit for unit in _UNITS_S if unit.search(text)):
            with suppress(ValueError, AmbiguousNumber):
                seconds = _UNITS_S[unit] * read_number(unit.sub("", cell), header.decimal_mark)
                if 0 <= seconds <= _LONGEST_DURATION_S:
                    return seconds
    raise UserError(
        f"{place}: {quoted(cell)} does not say how long the stop lasted. Give a number under "
        '"hours" or "minutes", or a time under "end".'
    )


def _date_order(table: Table, cells: list[str], site: Site) -> str | None:
    dates = [written_time(cell).date for cell in cells]
    orders = possible_orders(dates)
    if site.log.date_order in orders:
        return site.log.date_order
    if orders and not (order := likeliest_order(dates, orders)):
        raise UserError(
            f"{table.place}: its dates can be read in more than one way. Write them as 2025-03-17."
        )
    return order if orders else None

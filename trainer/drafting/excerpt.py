"""Reads enough of an unknown log to judge its columns by."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from edge_runtime.common.arrays import Floats
from edge_runtime.common.dates import ANY_ORDER, ORDERS, likeliest_order, possible_orders, readings
from edge_runtime.common.errors import UserError
from edge_runtime.common.header import Header, Wanted, match_columns
from edge_runtime.common.numbers import KILOMETRES, RING, is_missing
from edge_runtime.common.qualifiers import machine_columns, quality_columns
from edge_runtime.common.text import CODE_PAGES
from edge_runtime.common.times import TIME_NAMES, TimeReader, with_other_half
from trainer.drafting.names import CLEAR, is_channel, role_weight
from trainer.files.columns import ParsedRows, Tally
from trainer.files.layouts import (
    BLANKS,
    FILE_A_TAG,
    TIME_A_TAG,
    Layout,
    has_blanks_for_unchanged,
    holds_numbers,
    layout_of,
    time_column_of,
    time_kinds,
)
from trainer.files.reshaping import reshaped
from trainer.files.sources import find_sources
from trainer.files.table import Table, tables_of
from trainer.files.tag_values import TagValues, date_orders
from trainer.files.times import read_times, written_dates
from trainer.logs.log_file import check_resolution
from trainer.logs.rings import is_ring_name

_MOST_CELLS = 15_000_000
_MOST_FILES = 20
_JUDGED_CELLS = 200_000
_LOADS = ("thrust", "torque", "rpm", "speed")
_SEVERAL_FIGURES = re.compile(r"\d\D+\d+\D+\d")
_LIKE_A_TIME = re.compile(r"\d:\d\d:\d\d|^(?=.*(?<!\d)20\d\d(?!\d))\D*(\d+\D+){3}\d")
_HUNDREDS = re.compile(r"(\d+)\+\d\d([.,]\d*)?")


@dataclass
class Excerpt:
    table: Table
    header: Header
    values: Floats  # one column for each name; NaN throughout where it holds no numbers
    numeric: list[int]
    time_column: int | None
    time_s: Floats  # read as UTC; NaN where there is none
    date_orders: set[str]  # those that fit, where the dates need one
    unread_time: int | None = None  # a column that seems to hold times, in a form not known
    layouts: Sequence[Layout] = ()  # a historian's tables, if `table` was made of them

    @property
    def paths(self) -> list[Path]:
        tables = [layout.table for layout in self.layouts] or [self.table]
        return list(dict.fromkeys(table.source.path for table in tables))

    @property
    def time_columns(self) -> list[int]:
        return with_other_half(self.header, self.time_column)

    def check_times(self) -> None:
        """Raises UserError where the times are too coarse for samples."""
        if (column := self.time_column) is not None:
            cells = [cell for half in self.time_columns for cell in self.header.cells(half)[:1]]
            clock = max(cells, key=lambda cell: cell.count(":"), default="")
            check_resolution(self.table.place, self.header.names[column], clock, self.time_s)


def read_excerpt(paths: Sequence[Path], encoding: str | None) -> Excerpt:
    """From the largest log, which is the likeliest to hold some boring."""
    sources = [source for source in find_sources(paths)[0] if source.kind != "export"]
    refusal = UserError(f"{paths[0]}: there is no log in it. Give a log file, or a folder of them.")
    best: tuple[tuple[int, int, int], Table, Header] | None = None
    pages = encoding or CODE_PAGES
    for source in sorted(sources, key=lambda source: -source.size)[:_MOST_FILES]:
        for table in tables_of(source, pages):
            try:
                header = table.header([])
            except UserError as error:
                refusal = error
                continue
            merit = len(_loads(header)), len(header.sample), len(header.names)
            if not header.sample:
                refusal = UserError(f"{table.place}: it has a header but no rows. Export it again.")
            elif best is None or merit > best[0]:
                best = merit, table, header
        if best and best[0][0] >= 3:
            break
    if best is None:
        raise refusal
    _, table, header = best
    if layouts := _kept_by_tag(
        table, header, (t for one in sources for t in tables_of(one, pages))
    ):
        return _reshaped(layouts)
    excerpt = _read(table, header)
    if len(excerpt.date_orders) > 1:
        _ask_other_logs(excerpt, (one for source in sources for one in tables_of(source, pages)))
    return excerpt


def _loads(header: Header) -> list[int]:
    """For each load that a name suggests, the likeliest column."""
    weights = ([role_weight(role, title) for title in header.titles] for role in _LOADS)
    return [some.index(max(some)) for some in weights if max(some)]


def _is_needed(name: str) -> bool:
    return is_channel(name) or is_ring_name(name)


def _kept_by_tag(best: Table, header: Header, tables: Iterator[Table]) -> list[Layout]:
    """A historian's tables, unless the best one is a plain log."""
    layout, loads = layout_of(best, header, _is_needed), sorted({*_loads(header)})
    if len(loads) > 1 and not (layout and layout.kind):
        if layout is None:
            return []
        channels = [one.values[0] for one in layout.series]
        records = islice(best.records(header), _JUDGED_CELLS // len(header.names))
        rows = tuple(row for _, row in records)
        views = header, replace(header, sample=rows)  # its first rows may be of a standstill
        if any(has_blanks_for_unchanged(view, loads, channels) for view in views):
            return [replace(layout, kind=BLANKS)]
        return []
    layouts, is_one_tag = [], layout and layout.kind == FILE_A_TAG
    for table in tables:
        with suppress(UserError):
            if (layout := layout_of(table, table.header([]), _is_needed)) and layout.kind:
                layouts.append(layout)
    tags = {str(layout.series[0].tag) for layout in layouts if layout.kind == FILE_A_TAG}
    is_of_tags = len(tags) > 2 and (is_one_tag or sum(map(is_channel, tags)) > 1)
    return [layout for layout in layouts if layout.kind != FILE_A_TAG or is_of_tags]


def _reshaped(layouts: list[Layout]) -> Excerpt:
    """Of two machines, the first is drafted from. The trial then says how to choose."""
    orders, header = date_orders(layouts)[0], layouts[0].header
    columns = {*map(header.names.index, machine_columns(header.names))} - {layouts[0].series[0].tag}
    only = {header.names[column]: header.cells(column)[0] for column in columns}
    values = TagValues(layouts, None, "UTC", min(orders, default=None), only)
    is_shared = layouts[0].kind != TIME_A_TAG
    table, _ = reshaped(values, header.names[layouts[0].series[0].times[0]] * is_shared or "time")
    if not values.kept or not (header := table.header([])).sample:
        raise UserError(f"{layouts[0].table.place}: no tag has a value. Export it again.")
    return replace(_read(table, header), date_orders=orders, layouts=layouts)


def _ask_other_logs(excerpt: Excerpt, tables: Iterator[Table]) -> None:
    """One day's dates may not tell their order where those of the days around it do."""
    dates, orders = set[str](), excerpt.date_orders
    for table in tables:
        with suppress(UserError):
            if (header := table.header([])).names == excerpt.header.names:
                cells = [cell for c in excerpt.time_columns for cell in header.cells(c)]
                dates |= (own := written_dates(pl.Series(cells, dtype=pl.String)))
                orders = orders & possible_orders(own, table.source.place)
    order = likeliest_order(dates, orders) if orders else None
    excerpt.date_orders = {order} if order else orders or excerpt.date_orders


def _read(table: Table, header: Header) -> Excerpt:
    columns = range(len(header.names))
    kinds, units = time_kinds(header), [_unit_in_cells(header, column) for column in columns]
    left_out = {*kinds, *quality_columns(header).values()}
    numeric = [
        c for c in columns if c not in left_out and _holds_numbers(header.cells(c), units[c])
    ]
    time_column = 0 if table.source.is_reshaped else time_column_of(header, kinds)
    texts = with_other_half(header, time_column)
    numeric = [column for column in numeric if column not in texts and header.names[column]]
    wanted = [Wanted(name, units[c], c not in numeric) for c, name in enumerate(header.names)]
    advancing = [
        column
        for column in numeric
        if any(role_weight(role, header.names[column]) > 2 for role in ("speed", "penetration"))
    ]
    parts: list[ParsedRows] = []
    for part in table.parts(header, wanted, Tally()):
        if parts and advancing and not (parts[-1].numbers[:, advancing] > 0).any():
            parts.pop()  # a standstill teaches nothing
        parts.append(part)
        if sum(kept.numbers.size for kept in parts) > _MOST_CELLS:
            break
    if not parts:
        raise UserError(f"{table.place}: no row has the header's fields. Export it again.")
    values = np.concatenate([part.numbers for part in parts])
    time_s, orders = np.full(len(values), np.nan), set[str]()
    if texts and all(column in part.texts for part in parts for column in texts):
        cells = [pl.concat([part.texts[column] for part in parts]) for column in texts]
        dates = {text for half in cells for text in written_dates(half)}
        if any(ANY_ORDER not in found for found in map(readings, dates) if found):
            orders = possible_orders(dates, table.source.place) or set(ORDERS)
            orders = {order} if (order := likeliest_order(dates, orders)) else orders
        # Under such a name, plain numbers are Excel's days however far apart they lie.
        is_date = re.search("(?i)dat[eu]|日期", header.names[texts[0]]) is not None
        time_s = read_times(TimeReader("UTC", min(orders, default=None), sparse=is_date), *cells)
        steps_s = np.diff(time_s)
        undated = len(texts) == 1 and kinds.get(texts[0]) not in ("moment", "date")
        if undated and min((steps_s < 0).sum(), (steps_s > 0).sum()) > 2 + len(steps_s) / 5:
            time_column, time_s = None, time_s * np.nan  # it tells how long each row took
    unread = _unread_time(header, kinds) if time_column is None else None
    numeric = [column for column in numeric if column != unread]
    return Excerpt(table, header, values, numeric, time_column, time_s, orders, unread)


def _unread_time(header: Header, kinds: dict[int, str]) -> int | None:
    """By its name, or by a year or a clock among other figures, in cells that keep changing."""
    (named,) = match_columns(header, [Wanted("time", aliases=TIME_NAMES)])
    for column in (column for column in range(len(header.names)) if column not in kinds):
        cells = [cell.strip()[:60] for cell in header.cells(column)[:50] if not is_missing(cell)]
        sign = _SEVERAL_FIGURES if column == named else _LIKE_A_TIME
        if 2 * sum(bool(sign.search(cell)) for cell in cells) > len(cells) and len({*cells}) > 1:
            return column
    return None


def _unit_in_cells(header: Header, column: int) -> str:
    """Where a cell may be more than a plain number, such as R101 or DK13+180."""
    name, cells = header.names[column], header.cells(column)
    stations = [_HUNDREDS.fullmatch(cell.strip()) for cell in cells]
    if all(stations) and len({found[1] for found in stations if found}) > 1:
        return ""  # hundreds of feet or of metres, which only the header can tell
    is_place = role_weight("chainage", name) > CLEAR and not header.units[column]
    is_place |= any(map(KILOMETRES.fullmatch, cells[:5]))
    return RING if is_ring_name(name) else "m" * is_place


def _holds_numbers(cells: list[str], unit: str) -> bool:
    return holds_numbers([re.sub(r"\D", "", c) or c for c in cells[:50]] if unit == RING else cells)

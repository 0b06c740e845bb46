"""The rows under one header as times and numbers, by the same rules as in the trainer."""

import copy
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge_runtime.common.arrays import Floats
from edge_runtime.common.dates import (
    ANY_ORDER,
    ORDERS,
    day_in_name,
    order_doubt,
    possible_orders,
    readings,
)
from edge_runtime.common.errors import UserError
from edge_runtime.common.header import (
    Header,
    Wanted,
    match_columns,
    nearest_names,
)
from edge_runtime.common.numbers import AmbiguousNumber, decimal_mark, read_logged
from edge_runtime.common.order import rows_with_lost_seconds, strays
from edge_runtime.common.text import quoted
from edge_runtime.common.times import (
    DAY_S,
    TimeReader,
    time_kind,
    with_other_half,
    written_time,
)
from edge_runtime.site.channels import USUAL_MARKERS
from edge_runtime.site.config import Site
from edge_runtime.site.log_columns import check_units, lacking, refuse_absent
from edge_runtime.sources.follow.unchanged import UNCHANGED
from edge_runtime.sources.follow.vetting import Vetting

_LATEST_S = 1e10
_JUDGED_ROWS = 1000  # of each file, for lost seconds
_NEAR_DAYS = 13  # a date's two readings are at least 27 days apart


class NoRowsYet(UserError):
    """The file has the header of a log, and nothing under it."""


class CellReader:
    def __init__(
        self, path: Path, site: Site, header: Header, wanted: list[Wanted], near_s: Sequence[float]
    ) -> None:
        """Raises UserError unless the header is that of a log of these channels, with a row.

        It was written at about one of the times `near_s`, which tells the day from the month.
        """
        self.path, self._site, self._channels, self._near_s = path, site, site.channels, near_s
        self._orders = {site.log.date_order} if site.log.date_order else set(ORDERS)
        self._short_rows = self._rows = 0
        self._resumed = False
        places = match_columns(header, wanted)
        held = {c.name for c, p in zip(self._channels, places, strict=False) if p is not None}
        if len(held - {c.name for c in self._channels if c.role == "time"}) < 2 and (
            absent := lacking(self._channels, held)
        ):
            raise UserError(
                f"{self.path}: it has no column {quoted(absent[0].name)}. A log with a row or a "
                "file for each tag cannot be followed: have the logger write a column for each."
            )
        refuse_absent(str(self.path), header, lacking(self._channels, held))
        check_units(str(self.path), header, self._channels, places)
        time = next(p for p, column in zip(places, wanted, strict=True) if column.as_text)
        if time is None:
            raise UserError(
                f"{self.path}: it has no time column. Give the role time to one in channels.csv."
            )
        if not header.sample:
            raise NoRowsYet(f"{self.path}: it has no rows yet.")
        self._time_places = with_other_half(header, time)
        self._is_dated = len(self._time_places) > 1 or time_kind(header.cells(time)) != "clock"
        numbers = {
            column: place
            for column, place in enumerate(places[: len(self._channels)])
            if place is not None and place not in self._time_places
        }
        self._vetting = Vetting(str(path), header, site.log.only, numbers)
        if not any(map(self._vetting.is_ours, header.sample)):
            raise NoRowsYet(f"{self.path}: none of its first rows is one that log.only chooses.")
        self._columns, self._places = list(numbers), list(numbers.values())
        self._units = [self._channels[c].unit or header.units[p] for c, p in numbers.items()]
        self.absent = tuple(channel.name for channel in self._channels if channel.name not in held)
        self.absent_advice = "".join(
            f"{self.path.name} has no column {quoted(name)}. {nearest_names(name, header)}."
            for name in self.absent[:1]
        )
        self._mark = header.decimal_mark
        self.header = replace(header, sample=())
        self.head = self.glance(header.sample, settles=True)
        if not len(self.head[0]) or not (self._is_dated or day_in_name(self.path.name)):
            raise UserError(
                f"{self.path}: {quoted(''.join(header.cells(time)[:1]))} in "
                f"{quoted(header.names[time])} is not a date and time. Give the role time to a "
                "column of these, or of seconds since 1970."
            )
        self._example = max(
            ("".join(header.cells(at)[:1]) for at in self._time_places),
            key=lambda cell: cell.count(":"),
        )
        self._first_times_s = np.empty(0)
        self._check_seconds(self.head[0])
        self.start_times()

    @property
    def is_local(self) -> bool:
        return self._times.is_local

    def glance(self, rows: Sequence[list[str]], settles: bool = False) -> tuple[Floats, Floats]:
        """The times of those that are rows, and how far along the drive. Reading goes on as it was.

        Only with `settles` do they show the order of day and month, or raise UserError.
        """
        reader = self if settles else copy.copy(self)
        reader.start_times()
        try:
            time_s = reader.times(rows)
        except UserError:
            if settles:
                raise
            time_s = np.empty(0)
        sound = np.flatnonzero(~np.isnan(time_s))
        sound = sound[~strays(time_s[sound])]
        return time_s[sound], self.along_m([rows[n] for n in sound.tolist()])

    def along_m(self, rows: Sequence[list[str]]) -> Floats:
        along_m = np.full(len(rows), np.nan)
        if (column := self._site.column_of("chainage")) in self._columns and column is not None:
            channel, place = self._channels[column], self._places[self._columns.index(column)]
            cells = ("".join(row[place : place + 1]) for row in rows)
            with suppress(UserError):
                along_m[:] = [self._number(cell, channel.unit) for cell in cells]
            along_m[np.isin(along_m, [*USUAL_MARKERS, *channel.missing])] = np.nan
            along_m *= channel.standard_factor * self._site.machine.forward
        return along_m

    def have_read(self, rows: Sequence[list[str]], time_s: Floats) -> None:
        """These lines will not be read again. Raises UserError if their times lack the seconds."""
        self._rows, self._short_rows = self._counted(rows)
        if len(self._first_times_s) < _JUDGED_ROWS and not self._resumed:
            self._first_times_s = np.append(self._first_times_s, time_s)[:_JUDGED_ROWS]
            self._check_seconds(self._first_times_s)

    def _counted(self, rows: Sequence[list[str]]) -> tuple[int, int]:
        short_rows = sum(1 < len(cells) < len(self.header.names) for cells in rows)
        return self._rows + len(rows), self._short_rows + short_rows

    def _check_seconds(self, time_s: Floats) -> None:
        if rows := rows_with_lost_seconds(time_s, self._example):
            raise UserError(
                f"{self.path}: {rows} rows share one time, such as {quoted(self._example)}, so "
                "they cannot be placed. Have the logger write the seconds too."
            )

    def resume(self, last_s: float) -> None:
        self._times.resume(last_s)
        self._near_s, self._resumed = [last_s], True

    def start_times(self) -> None:
        unit_s = next((c.standard_factor for c in self._channels if c.role == "time"), 1.0)
        day = day_in_name(self.path.name) or 0
        zone = self._site.machine.time_zone
        self._times = TimeReader(zone, min(self._orders), unit_s, day, first_pass=True)
        self._times.is_dated = self._is_dated

    def times(self, rows: Sequence[list[str]]) -> Floats:
        """NaN for a line that is no whole row of this machine."""
        time_s, names, width = np.full(len(rows), np.nan), len(self.header.names), self.header.width
        # Some programs leave out a row's empty last cells. A lone short row is more likely torn.
        count, short_rows = self._counted(rows)
        least = max(self._time_places) + 1 if short_rows >= max(3, count // 50) else names
        whole = [
            n for n, c in enumerate(rows) if len(c) >= least and not "".join(c[width:]).strip()
        ]
        if whole := [n for n in whole if self._vetting.is_ours(rows[n])]:
            cells = [[rows[n][place] for n in whole] for place in self._time_places]
            if len(self._orders) > 1:
                self._settle_date_order([cell for column in cells for cell in column])
            time_s[whole] = self._times.seconds(*cells)
            time_s[(time_s < -DAY_S) | (time_s > _LATEST_S)] = np.nan
        return time_s

    def _settle_date_order(self, cells: Sequence[str]) -> None:
        for date in dict.fromkeys(written_time(cell).date for cell in cells):
            orders = self._orders & possible_orders([date], self.path.name)
            if not orders or ANY_ORDER in readings(date):
                continue
            days = {order: readings(date).get(order, 0) for order in orders}
            if len(set(days.values())) > 1:
                near = np.array(self._near_s) / DAY_S
                orders = {order for order in orders if min(abs(near - days[order])) <= _NEAR_DAYS}
            if len({days[order] for order in orders}) != 1:
                doubt = order_doubt(set(days))
                raise UserError(f"{self.path}: in {quoted(date)}, {doubt} in site.toml.")
            self._near_s = [DAY_S * days[min(orders)]]
            if orders != self._orders:
                self._orders = orders
                self.start_times()

    def numbers(self, rows: Sequence[list[str]]) -> Floats:
        padding = [""] * self.header.width
        picked = [list(map((cells + padding).__getitem__, self._places)) for cells in rows]
        self._mark = self._mark or decimal_mark(cell for cells in picked for cell in cells)
        values = np.full((len(rows), len(self._channels)), np.nan)
        if rows:
            values[:, self._columns] = list(map(self._row_numbers, picked))
            if self._site.log.blanks == "unchanged":
                blank = [
                    [cell.strip().casefold() in ("", "null") for cell in row] for row in picked
                ]
                values[:, self._columns] = np.where(blank, UNCHANGED, values[:, self._columns])
            self._vetting.blank_bad(rows, values)
        return values

    def _row_numbers(self, cells: list[str]) -> list[float]:
        if self._mark == ".":
            with suppress(ValueError):
                return list(map(float, cells))
        return list(map(self._number, cells, self._units))

    def _number(self, cell: str, unit: str) -> float:
        try:
            if self._mark == "." or "." not in cell:
                with suppress(ValueError):
                    return float(cell.replace(",", ".") if self._mark == "," else cell)
            return read_logged(cell, self._mark, unit) if cell else math.nan
        except ValueError:
            return math.nan
        except AmbiguousNumber:
            raise UserError(
                f"{self.path}: {quoted(cell)} could hold a decimal mark or a thousands separator, "
                "and no other number tells which. Have the logger write no thousands separators, "
                "and another number of decimals than three."
            ) from None

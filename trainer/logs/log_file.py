"""One log, read as the site's channels."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import PurePath
from typing import Literal

import numpy as np
import polars as pl

from edge_runtime.common.arrays import Flags, Floats
from edge_runtime.common.dates import ORDERS, day_in_name
from edge_runtime.common.errors import UserError
from edge_runtime.common.header import Header, Wanted, match_columns, match_names, nearest_names
from edge_runtime.common.order import rows_with_lost_seconds
from edge_runtime.common.qualifiers import plain_log_qualities, refuse_shared_times
from edge_runtime.common.text import name_key, quoted
from edge_runtime.common.times import TIME_NAMES, TimeReader, time_kind, with_other_half
from edge_runtime.site.channels import USUAL_MARKERS, Channel
from edge_runtime.site.config import Site
from edge_runtime.site.formulas import Formulas
from edge_runtime.site.log_columns import (
    check_units,
    lacking,
    measured,
    refuse_absent,
    wanted_columns,
)
from edge_runtime.site.units import UNIT_FACTORS
from trainer.files.columns import ParsedRows, Tally
from trainer.files.table import BLOCK_BYTES, Table
from trainer.files.times import read_times, written_dates
from trainer.logs.vetting import Vetting
from trainer.logs.window_places import has_places
from trainer.rock.columns import target_columns

OtherChannels = Literal["always", "while moving", "never"]

_OWN_OUTPUT = {"from_m", "to_m", "complete", "samples", "weak_ground"}
_NO_COLUMN = Wanted("\0")
_MOST_LOST_SHARE = 0.05
_JUDGED_TIMES = 1000


@dataclass
class LogRows:
    time_s: Floats  # NaN where a row has none
    values: Floats  # one column for each channel of the site
    part: ParsedRows


def work_out(site: Site, values: Floats) -> None:
    """Where its inputs are lacking, a worked-out channel keeps what the log has under its name."""
    if formulas := Formulas(site.channels):
        logged = values[:, (columns := list(formulas.rests_on))]
        formulas.fill(values)
        values[:, columns] = np.where(np.isnan(values[:, columns]), logged, values[:, columns])


def core_columns(site: Site) -> list[int]:
    """The channels that have a role in making metres, the worked-out ones and their inputs."""
    inputs, roles = Formulas(site.channels).inputs, (*UNIT_FACTORS, "ring")
    return [n for n, c in enumerate(site.channels) if c.role in roles or c.formula or n in inputs]


def is_moving(site: Site, values: Floats) -> Flags:
    """False where the head neither turns nor advances, so that no mean can take the row."""
    still = np.ones(len(values), bool)
    advance = "penetration" if site.column_of("speed") is None else "speed"
    for role, least in (("rpm", site.boring.min_rpm), (advance, site.boring.min_speed_mm_min)):
        if (column := site.column_of(role)) is not None:
            still &= np.abs(values[:, column] * site.channels[column].standard_factor) < least
    return ~still


def wanted_channels(site: Site) -> list[Wanted]:
    """One for each channel, then the time if the site lists none."""
    wanted = wanted_columns(site.channels)
    # A column of rock stays blank as a channel, or it would tell a model the answer.
    names = tuple(channel.name for channel in site.channels)
    for place in match_names(names, tuple(target_columns(site).values())):
        if place is not None and site.channels[place].role not in UNIT_FACTORS:
            wanted[place] = _NO_COLUMN
    if site.column_of("time") is None and site.log.rows == "samples":
        wanted.append(Wanted("time", as_text=True, aliases=TIME_NAMES, other_units=("s",)))
    return wanted


class LogFile:
    def __init__(self, table: Table, site: Site, wanted: Sequence[Wanted]) -> None:
        self.table, self.place = table, table.place
        self.read_as(site, wanted)
        self.name = PurePath(table.source.place).name
        self.identity = f"{table.source.identity} {table.sheet}"
        self._windows = site.log.rows == "windows"
        self.date_order: str | None = site.log.date_order
        self.elsewhere: frozenset[str] = frozenset()  # channels that other devices' logs hold
        self.tally = Tally()
        self._first_times: dict[str | None, Floats] = {}

    def read_as(self, site: Site, wanted: Sequence[Wanted]) -> None:
        """Channels are narrowed only once the log is accepted, so that the verdict is the same."""
        self._site, self._wanted = site, wanted
        vars(self).pop("places", None)  # they were found for the channels before

    def own_columns(self) -> list[int]:
        channels = enumerate(self._site.channels)
        return [n for n, c in channels if c.name not in self.elsewhere and c.role != "time"]

    @property
    def _time(self) -> int | None:
        """Each device's log may name its time in its own way."""
        places = zip(self._wanted, self.places, strict=True)
        return next((n for n, (c, at) in enumerate(places) if c.as_text and at is not None), None)

    @cached_property
    def header(self) -> Header:
        return self.table.header(self._wanted)

    @cached_property
    def places(self) -> list[int | None]:
        """Of each wanted column, in the first header."""
        return match_columns(self.header, self._wanted)

    @cached_property
    def time_columns(self) -> list[int]:
        """None, one, or two where the date and the time of day are apart."""
        time = self._time
        return with_other_half(self.header, None if time is None else self.places[time])

    @cached_property
    def qualities(self) -> dict[int | None, int]:
        """As `quality_columns`. A row's quality in a table of rings is likelier the rock's."""
        found = plain_log_qualities(self.header)
        return {of: at for of, at in found.items() if of is not None or not self._windows}

    @property
    def is_table_of_metres(self) -> bool:
        return set(self.header.names) >= _OWN_OUTPUT

    def forget_sample(self) -> None:
        """Keep only the times of the first rows: hundreds of files' whole rows would add up."""
        kept = {*self.time_columns, *self.qualities.values()}
        last = max(kept, default=-1) + 1
        rows = (
            [c if n in kept else "" for n, c in enumerate(r[:last])] for r in self.header.sample
        )
        self.header = replace(self.header, sample=tuple(rows))

    def channels_held(self) -> list[str]:
        """By name, and but for the time."""
        places = zip(self._site.channels, self.places, strict=False)
        return [c.name for c, place in places if place is not None and c.role != "time"]

    def faults(self) -> list[str]:
        """What makes it unfit. The last is blank, or tells of the columns that it lacks."""
        faults = ["", "", ""]
        checks: list[Callable[[], None]] = [
            self._check_times,
            partial(self._check_units, self.header, self.places),
            partial(self._check_columns, self.header, self.places),
        ]
        for number, check in enumerate(checks):
            try:
                check()
            except UserError as error:
                faults[number] = str(error)
        return faults

    def lacking(self, found: Collection[str]) -> list[Channel]:
        """Of the channels that it needs, given the names of those that it has."""
        site, held = self._site, {*found, *self.elsewhere}
        by_ring = ["ring"] if self._windows and not has_places(site) else []
        return lacking(site.channels, held) + measured(site.channels, by_ring, held)

    def _check_columns(self, header: Header, places: Sequence[int | None]) -> None:
        channels = self._site.channels
        found = {c.name for c, place in zip(channels, places, strict=False) if place is not None}
        absent = self.lacking(found)
        if not self._windows and (time := self._site.column_of("time")) is not None:
            clocks = (at for column, at in zip(self._wanted, places, strict=True) if column.as_text)
            absent += [channels[time]] * all(at is None for at in clocks)
        refuse_absent(f"{self.place}, line {header.line}", header, absent)

    def _check_units(self, header: Header, places: Sequence[int | None]) -> None:
        check_units(f"{self.place}, line {header.line}", header, self._site.channels, places)

    def _check_times(self) -> None:
        if not self.time_columns or not self.header.sample:
            return
        column = self.time_columns[0]
        name, example = self.header.names[column], next(iter(self.header.cells(column)), "")
        for order in [self.date_order] if self.date_order else [None, *ORDERS]:
            if np.isfinite(time_s := self.first_times(order)).any():
                break
        if np.isnan(time_s).all():
            raise UserError(
                f"{self.place}, line {self.header.lines_used + 1}: {quoted(example)} in "
                f"{quoted(name)} is not a time. Give the role time to a column of dates and times "
                "or of seconds since 1970, and check date_order under [log] if it is set."
            )
        self._check_resolution(time_s)
        if not (self._windows or self._site.log.only):
            refuse_shared_times(self.place, self.header, self.time_columns)

    def _check_resolution(self, time_s: Floats) -> None:
        if not self._windows:
            columns, header = self.time_columns, self.header
            example, clock = (next(iter(header.cells(columns[n])), "") for n in (0, -1))
            name = header.names[columns[0]]
            check_resolution(self.place, name, clock if ":" in clock else example, time_s)

    def _first_cells(self) -> list[pl.Series]:
        rows = [row for row in self.header.sample if len(row) > max(self.time_columns)]
        return [pl.Series([row[c] for row in rows], dtype=pl.String) for c in self.time_columns]

    def first_times(self, date_order: str | None) -> Floats:
        if date_order not in self._first_times:
            reader = self._time_reader(date_order)
            self._first_times[date_order] = read_times(reader, *self._first_cells())
        return self._first_times[date_order]

    @property
    def has_local_times(self) -> bool:
        """As against times that state their zone, or count from 1970."""
        read_times(reader := self._time_reader(self.date_order), *self._first_cells())
        return reader.is_local

    def dates(self, whole_file: bool) -> set[str]:
        """The dates as written."""
        if not self.time_columns:
            return set()
        cells = self._first_cells()
        if whole_file:
            wanted = [Wanted(self.header.names[c], as_text=True) for c in self.time_columns]
            wanted += [c._replace(as_text=True) for c in self._wanted if c.needed]
            parts = self.table.parts(self.header, wanted, Tally())
            cells = [p.texts[n] for p in parts for n in range(len(cells)) if n in p.texts]
        elif not any(time_kind(series.to_list()) for series in cells):
            return set()
        return {text for series in cells for text in written_dates(series)}

    def _time_reader(self, date_order: str | None) -> TimeReader:
        listed = () if self._time is None else self._site.channels[self._time :]
        unit_s = listed[0].standard_factor if listed else 1.0
        first_day = day_in_name(self.name) or 0
        return TimeReader(
            self._site.machine.time_zone, date_order, unit_s, first_day, self._windows
        )

    def rows(
        self,
        size: Callable[[], int] = lambda: BLOCK_BYTES,
        on_bytes: Callable[[int], object] = lambda count: None,
        labels: Sequence[Wanted] = (),
        others: OtherChannels = "always",
    ) -> Iterator[LogRows]:
        """In the file's order, counting afresh into `tally`. `labels` follow the site's columns.

        `others` says in which rows the channels beyond `core_columns` are read.
        """
        core = core_columns(self._site)
        later = set(range(len(self._site.channels))).difference(core) if others != "always" else ()
        wanted = [*self._wanted, *labels]
        if len(self.time_columns) == 2:
            wanted.append(Wanted(self.header.names[self.time_columns[1]], as_text=True))
        other_half = len(wanted) - 1
        vetting = Vetting(self.place, self.header, self.qualities, self._site, wanted)
        wanted += vetting.columns
        tally = self.tally = Tally()
        reader, checked, time = self._time_reader(self.date_order), None, self._time
        for part in self.table.parts(
            self.header, wanted, tally, size, self._windows, on_bytes, later
        ):
            if part.header is not checked:
                places = match_columns(checked := part.header, self._wanted)
                self._check_columns(part.header, places)
                self._check_units(part.header, places)
                self._note_header(part)
            self._blank_markers(part)
            if part.the_rest and others == "while moving":
                moving = is_moving(self._site, part.numbers)
                self._blank_markers(rest := part.the_rest(moving))
                rest.numbers[:, core] = part.numbers[:, core][moving]
                part.numbers[moving] = rest.numbers
            if vetting and not len((part := vetting.vetted(part, tally)).lines):
                continue
            values = part.numbers[:, : len(self._site.channels)]
            time_s = np.full(len(values), np.nan)
            if time in part.texts:
                cells = part.texts[time]
                other = part.texts.get(other_half) if len(self.time_columns) == 2 else None
                time_s = read_times(reader, cells, other)
                if tally.rows == len(time_s):  # a wide log's sample may lie within one minute
                    self._check_resolution(time_s[:_JUDGED_TIMES])
                lost = np.flatnonzero(np.isnan(time_s))
                if len(lost := lost[~np.isnan(values[lost]).all(axis=1)]):
                    line, cell = int(part.lines[lost[0]]), cells[int(lost[0])] or ""
                    tally.note("no_time", len(lost), line, cell[:60])
            yield LogRows(time_s, values, part)
        self._refuse_if_much_was_lost()

    def _note_header(self, part: ParsedRows) -> None:
        header = part.header
        if header.has_unnamed_cells:
            self.tally.note("extra_fields", 1, header.line)
        if (time := self._time) is not None and (place := part.places[time]) is not None:
            listed = self._site.channels[time : time + 1]
            named = listed and name_key(listed[0].name) in name_key(header.names[place])
            if not named and not self.elsewhere:
                self.tally.note("other_name", 1, header.line, header.names[place])
        absent = self.tally.absent
        for channel, column, at in zip(
            self._site.channels, self._wanted, part.places, strict=False
        ):
            expected = not (channel.role in ("time", "heartbeat") or channel.formula)
            told = channel.name in absent or channel.name in self.elsewhere
            if at is None and expected and column is not _NO_COLUMN and not told:
                absent[channel.name] = "" if absent else nearest_names(channel.name, header)

    def _blank_markers(self, part: ParsedRows) -> None:
        channels, missing = self._site.channels, self.tally.missing
        listed = (n for n in part.columns if n < len(channels) and part.places[n] is not None)
        read = sorted(number for number in listed if channels[number].role != "time")
        values = part.numbers.T[read]
        ranges = (ends(axis=1, initial=0).tolist() for ends in (values.min, values.max))
        for number, column, lowest, highest in zip(read, values, *ranges, strict=True):
            channel = channels[number]
            markers = [
                m for m in {*USUAL_MARKERS, *channel.missing} if not (m < lowest or m > highest)
            ]
            if markers or not math.isfinite(lowest + highest):
                blank = ~np.isfinite(column)
                for marker in markers:
                    blank |= column == marker
                if count := int(np.count_nonzero(blank)):
                    part.numbers[:, number][blank] = np.nan
                    missing[channel.name] = missing.get(channel.name, 0) + count

    def _refuse_if_much_was_lost(self) -> None:
        tally = self.tally
        most = max(_MOST_LOST_SHARE * tally.rows, min(3, tally.rows / 2))
        if (odd := tally.odd_rows.get("broken")) and odd.count > most:
            raise UserError(
                f"{self.place}, line {odd.line}: this row and {odd.count - 1:,} more do not have "
                f"the header's {self.header.width} fields, so their columns cannot be told. Export "
                "it again with a separator that no number or text contains."
            )
        if not self._windows and (odd := tally.odd_rows.get("no_time")) and odd.count > most:
            raise UserError(
                f"{self.place}, line {odd.line}: {quoted(odd.example)} is not a time, nor are "
                f"{odd.count - 1:,} more. Write the whole column in one way, such as "
                "2024-02-01 13:05:09, and check date_order under [log] if it is set."
            )
        for channel, column in zip(self._site.channels, self._wanted, strict=False):
            odd = tally.unreadable.get(channel.name)
            if odd and column.needed and odd.count > tally.rows / 2:
                raise UserError(
                    f"{self.place}, line {odd.line}: {quoted(odd.example)} in "
                    f"{quoted(channel.name)} is not a number in {channel.unit}, nor are most of "
                    "that column. Check its name and unit in channels.csv."
                )


def check_resolution(place: str, name: str, example: str, time_s: Floats) -> None:
    if rows := rows_with_lost_seconds(time_s, example):
        raise UserError(
            f"{place}: the times in {quoted(name)} have lost their seconds: {rows} rows "
            f"share one such as {quoted(example)}. Excel does this when it saves a log as CSV. "
            "Use the logger's own file."
        )

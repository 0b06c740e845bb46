"""Reads historians' tables of any layout as one kind of record: a tag, a time and a value."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import PurePath

import numpy as np
import polars as pl

from edge_runtime.common.dates import (
    ANY_ORDER,
    ORDERS,
    day_in_name,
    likeliest_order,
    possible_orders,
    readings,
)
from edge_runtime.common.errors import UserError
from edge_runtime.common.header import MAX_COLUMNS, Wanted, match_names
from edge_runtime.common.qualifiers import refuse_rows_in_turn
from edge_runtime.common.text import name_key, quoted
from edge_runtime.common.times import TimeReader
from trainer.files.columns import ParsedRows, Tally
from trainer.files.layouts import ROW_A_TAG, Layout, Series
from trainer.files.qualifiers import OneMachine, Qualities
from trainer.files.times import read_times, written_dates

_MOST_UNTIMED = 0.05  # of a table's values
_JUDGED_S = 3600.0  # of one tag, for whether its rows are of several kinds
_NO_COLUMN = Wanted("\0")


class TagValues:
    """`wanted` narrows them to a site's channels. A bad value is a record with no value."""

    def __init__(
        self,
        layouts: Sequence[Layout],
        wanted: Sequence[Wanted] | None,
        zone: str,
        date_order: str | None,
        only: Mapping[str, str],
    ) -> None:
        self.layouts, self._wanted, self._only = layouts, wanted, only
        self.is_draft = wanted is None  # it comes first, so that the site can then choose its rows
        self._new_reader = partial(TimeReader, zone, date_order, 1.0)
        self.tags: dict[str, int | None] = {}  # all that were met; a number for each that is kept
        self.kept: dict[str, str] = {}  # their units, in the order of those numbers
        self._by_key: dict[str, int | None] = {}
        self.tallies: dict[str, Tally] = {}
        self._qualities, self._tag_above = Qualities(), ""
        for layout in layouts:
            cells = (layout.header.cells(s.quality) for s in layout.series if s.quality is not None)
            self._qualities.learn(pl.Series(some, dtype=pl.String) for some in cells)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for number, layout in enumerate(self.layouts):
            for records in self._of_table(layout):
                yield records.with_columns(table=pl.lit(number, pl.UInt32))

    def _of_table(self, layout: Layout) -> Iterator[pl.DataFrame]:
        table, header, tally = layout.table, layout.header, Tally()
        if layout.kind != ROW_A_TAG:  # there the first tag must be one that its rows name
            self._meet({str(one.tag): str(one.unit) for one in layout.series})
        series = [s for s in layout.series if self.tags.get(str(s.tag), 0) is not None]
        machine = OneMachine(table.place, header, self._only)
        of_machine = {name: header.names.index(name) for name in machine.columns}
        wanted = _columns(layout, series, [*of_machine.values(), *layout.labels])
        first_day = day_in_name(PurePath(table.source.place).name) or 0
        # Each tag's times run by themselves, through midnight and the end of summer time.
        readers: dict[object, TimeReader] = {}

        def reader(of: object) -> TimeReader:
            return readers.get(of) or readers.setdefault(of, self._new_reader(first_day))

        count, first_tag = 0, _FirstTag(layout)
        self._tag_above = ""
        for part in table.parts(header, wanted, tally) if series else ():
            cells = {name: part.texts[at] for name, at in of_machine.items() if at in part.texts}
            self._qualities.learn(part.texts[s.quality] for s in series if s.quality in part.texts)
            shared: dict[tuple[int, ...], pl.Series] = {}
            for one in series:
                records = self._records(part, one, tally).with_columns(
                    _times(part, one, reader, shared)
                )
                # One machine's tags may come from several devices, but not one tag from two.
                judged = (records["tag"] == 0).fill_null(False).to_numpy()
                kept = pl.Series(machine.kept(cells, judged)) if cells else True
                records = records.with_row_index().filter(kept, "is_record").drop_nulls("tag")
                if isinstance(one.tag, int):
                    records = _timed_by_tag(records, reader)
                count += len(records)
                first_tag.note(part, records)
                if len(untimed := records.filter(pl.col("time_s").is_nan())):
                    tally.note("no_time", len(untimed), untimed["line"][0], untimed["0"][0] or "")
                yield records.filter(pl.col("time_s").is_finite()).select("tag", "time_s", "value")
        if not self.is_draft:
            first_tag.refuse_several_kinds()
        few = 3 * len(series)  # such as a row of totals
        if (odd := tally.odd_rows.get("no_time")) and odd.count > max(_MOST_UNTIMED * count, few):
            raise UserError(
                f"{table.place}, line {odd.line}: {quoted(odd.example)} is not a time, nor are "
                f"{odd.count - 1:,} more. Write the whole column in one way, such as "
                "2024-02-01 13:05:09, and check date_order under [log] if it is set."
            )
        tally.unreadable = {}  # historians write their states among the values: "I/O Timeout"
        self.tallies[table.place] = tally

    def _records(self, part: ParsedRows, one: Series, tally: Tally) -> pl.DataFrame:
        """A row for each of the part's, with the cells of its time in the columns "0" and "1"."""
        values = (pl.Series(part.numbers[:, at], nan_to_null=True) for at in one.values)
        frame = pl.select(value=pl.coalesce(values), line=pl.Series(part.lines))
        frame = frame.with_columns(_texts(part, at).alias(str(n)) for n, at in enumerate(one.times))
        if isinstance(one.tag, str):
            self._meet({one.tag: str(one.unit)})
            # A blank is no record, but a word such as "Bad" or #N/A ends the value before it.
            words = ~_texts(part, one.values[0]).str.contains(r"(?i)^\s*(null)?\s*$")
            is_record = frame["value"].is_not_null() | words.fill_null(False)
            frame = frame.with_columns(
                tag=pl.lit(self.tags[one.tag], pl.UInt16), is_record=is_record
            )
        else:
            names = _texts(part, one.tag).str.strip_chars().replace("", None)
            # A name that is merged down its rows stands in the first alone.
            names = names.forward_fill().fill_null(self._tag_above)
            self._tag_above = names[-1] if len(names) else self._tag_above
            units = _texts(part, one.unit if isinstance(one.unit, int) else -1).fill_null("")
            firsts = names.arg_unique()
            self._meet(dict(zip(names.gather(firsts), units.gather(firsts), strict=True)))
            tags = names.replace_strict(self.tags, return_dtype=pl.UInt16)
            frame = frame.with_columns(tag=tags, is_record=True)
        if one.quality is not None:
            cells = _texts(part, one.quality)
            bad = pl.Series(self._qualities.are_bad(part.header.names[one.quality], cells))
            if len(rows := (bad & frame["tag"].is_not_null()).arg_true()):
                tally.note("bad_quality", len(rows), int(part.lines[rows[0]]), cells[rows[0]])
            frame = frame.with_columns(
                value=pl.when(~bad).then("value"), is_record=pl.col("is_record") | bad
            )
        return frame

    def _meet(self, units: dict[str, str]) -> None:
        new = [tag for tag in units if tag not in self.tags]
        for tag in new:
            if (key := name_key(tag).rstrip(".")) not in self._by_key:
                is_kept = tag.strip("$") == tag != ""  # WinCC has rows of its own, as $RT_OFF$
                if self._wanted is not None:
                    is_kept = 0 in match_names((tag,), tuple(self._wanted))
                self._by_key[key] = len(self.kept) if is_kept else None
                self.kept |= {tag: units[tag]} if is_kept else {}
            self.tags[tag] = self._by_key[key]
            if len(self.tags) > MAX_COLUMNS:
                raise UserError(
                    f"{self.layouts[0].table.place}: there are more than {MAX_COLUMNS:,} tags. "
                    "Export only the channels that you need."
                )


class _FirstTag:
    """What stands beside the first values of one tag, wherever in the table they are."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._from_s = layout, np.nan
        self._rows: list[pl.DataFrame] = []

    def note(self, part: ParsedRows, records: pl.DataFrame) -> None:
        time_s = pl.col("time_s")
        own = records.filter(pl.col("tag") == 0, pl.col("value").is_not_null(), time_s.is_finite())
        if len(own) and np.isnan(self._from_s):
            self._from_s = own["time_s"][0]
        if len(own := own.filter((time_s - self._from_s).abs() < _JUDGED_S)):
            cells = {str(at): _texts(part, at).gather(own["index"]) for at in self._layout.labels}
            self._rows.append(own.select(time_s, **cells))

    def refuse_several_kinds(self) -> None:
        if self._rows:
            rows = pl.concat(self._rows).sort("time_s", maintain_order=True).fill_null("")
            names = self._layout.header.names
            columns = ((names[at], rows[str(at)].to_list()) for at in self._layout.labels)
            refuse_rows_in_turn(self._layout.table.place, columns)


def _columns(layout: Layout, series: Sequence[Series], others: Sequence[int]) -> list[Wanted]:
    """One for each of the header's columns, so that their numbers are the same."""
    header, wanted = layout.header, [_NO_COLUMN] * len(layout.header.names)
    for one in series:
        for at in (*one.times, one.tag, one.unit, one.quality, *others):
            if isinstance(at, int):
                wanted[at] = Wanted(
                    header.names[at], as_text=True, needed=at in (one.times[0], one.tag)
                )
        is_long = isinstance(one.tag, int)
        for at in one.values:
            unit = header.units[at] or "m"  # for a chainage such as DK13+180
            wanted[at] = Wanted(header.names[at], unit, needed=is_long, keeps_words=not is_long)
    return wanted


def _texts(part: ParsedRows, column: int) -> pl.Series:
    if column in part.texts:
        return part.texts[column]
    return pl.repeat(None, len(part.lines), dtype=pl.String, eager=True)


def _times(
    part: ParsedRows,
    one: Series,
    reader: Callable[[object], TimeReader],
    shared: dict[tuple[int, ...], pl.Series],
) -> list[pl.Series]:
    """Columns that share a time have it read once."""
    if isinstance(one.tag, int):
        return []
    if one.times not in shared:
        time_s = read_times(reader(one.times), *(_texts(part, at) for at in one.times))
        shared[one.times] = pl.Series("time_s", time_s)
    return [shared[one.times]]


def _timed_by_tag(records: pl.DataFrame, reader: Callable[[object], TimeReader]) -> pl.DataFrame:
    records = records.sort("tag", maintain_order=True)
    halves = records.select("tag", pl.selectors.digit()).partition_by("tag", as_dict=True)
    time_s = [read_times(reader(tag), *own.drop("tag")) for tag, own in halves.items()]
    return records.with_columns(time_s=np.concatenate([[], *time_s]))


def date_orders(layouts: Sequence[Layout]) -> tuple[set[str], str]:
    """The orders that fit all their dates, and one such date. None where no order is needed."""
    orders, dates = set(ORDERS), set[str]()
    for whole_tables in (False, True):
        for layout in layouts:
            own = {d for cells in _time_cells(layout, whole_tables) for d in written_dates(cells)}
            dates |= {date for date in own if (found := readings(date)) and ANY_ORDER not in found}
            orders &= possible_orders(own, PurePath(layout.table.source.place).name)
        if not dates or len(orders) < 2:
            break
    if not dates:
        return set(), ""
    order = likeliest_order(dates, orders) if orders else None
    return {order} if order else orders or set(ORDERS), min(dates)


def _time_cells(layout: Layout, whole_table: bool) -> Iterator[pl.Series]:
    header, columns = layout.header, sorted({at for one in layout.series for at in one.times})
    if not whole_table:
        return (pl.Series(header.cells(at), dtype=pl.String) for at in columns)
    wanted = [Wanted(header.names[at], as_text=True) for at in columns]
    return (
        cells
        for part in layout.table.parts(header, wanted, Tally())
        for cells in part.texts.values()
    )

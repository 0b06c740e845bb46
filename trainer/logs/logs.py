"""The samples of any number of logs, in the order in which they happened."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from edge_runtime.common.arrays import Floats
from edge_runtime.common.errors import UserError
from edge_runtime.site.config import Site
from trainer.files.columns import Tally
from trainer.files.sources import find_sources
from trainer.files.table import BLOCK_BYTES
from trainer.logs.cache import Cache
from trainer.logs.join import LONGEST_HELD_S, Join
from trainer.logs.log_file import LogFile, LogRows, OtherChannels, work_out
from trainer.logs.log_set import LogSet, gather_logs, no_logs
from trainer.logs.merge import Boundary, Feed, Merger, TimedRows
from trainer.logs.order import Disorder, KeyedRows, sorted_on_disk, streamed, timed
from trainer.logs.steps_back import Head, Turn, turns


class Extent(msgspec.Struct):
    """Where a log lies in time. Only the start is known until it has been read to its end."""

    start_s: float
    end_s: float = math.inf
    rough: bool = False  # it must be sorted on disk
    tally: Tally = msgspec.field(default_factory=Tally)
    head: Head = Head()


class SampleLog:
    def __init__(self, file: LogFile, has_time: bool, site: Site, cache: Cache) -> None:
        self.file, self._has_time, self._site, self._cache = file, has_time, site, cache
        self.parsed = False  # in this run
        self.key = f"extent {file.identity} {file.date_order} {sorted(file.elsewhere)}"
        self._turn: Turn | None = None
        self.extent = cache.get(self.key, Extent) or self._first_extent()

    def _first_extent(self) -> Extent:
        if not self._has_time:
            return Extent(0.0)
        time_s = self.file.first_times(self.file.date_order)
        self.file.forget_sample()
        return Extent((head := Head.of(time_s)).first_s, head=head)

    def take_turn(self, turn: Turn) -> None:
        """It was begun, or added to, after the logger's clock went back."""
        self.key, self.extent = f"{self.key} {turn}", Extent(0.0, head=self.extent.head)
        self.look_through()
        self._turn = turn
        if not turn.earlier_rows:
            self.extent.start_s = turn.key_s(np.array([self.extent.start_s])).item()

    def feed(self, on_bytes: Callable[[int], object], others: OtherChannels) -> Feed:
        self.parsed = True
        batches = partial(self._in_order, on_bytes, others)
        source = self.file.table.source
        is_small = source.kind == "text" and source.size < 1.5 * BLOCK_BYTES
        return Feed(self.file.place, self.extent.start_s, batches, is_small)

    def look_through(self) -> None:
        """Learn its true start, and whether it can be sorted as it streams."""
        if self.extent.end_s < math.inf or self.extent.rough or self._turn:
            return
        times = (batch.time_s for batch in self._batches(self.file.rows(others="never")))
        start_s = math.inf
        try:
            for batch in streamed(
                (KeyedRows(t, t, np.empty((len(t), 0))) for t in times), -math.inf
            ):
                start_s = min(start_s, batch.time_s[0])
            self.extent = Extent(float(start_s), head=self.extent.head)
        except Disorder:
            earliest = (
                batch.time_s.min() for batch in self._batches(self.file.rows(others="never"))
            )
            self.extent = Extent(float(min(earliest)), rough=True, head=self.extent.head)

    def _batches(self, rows: Iterator[LogRows]) -> Iterator[KeyedRows]:
        return timed(
            rows if self._has_time else _counted(rows, self._site), lambda: self.file.tally
        )

    def _in_order(
        self, on_bytes: Callable[[int], object], others: OtherChannels, size: Callable[[], int]
    ) -> Iterator[KeyedRows]:
        rows = self.file.rows(size, on_bytes, others=others)
        extent, batches = self.extent, self._batches(rows)
        if (turn := self._turn) and turn.earlier_rows:
            batches = turn.in_order(batches)
        elif extent.rough:
            batches = sorted_on_disk(batches, self._site, size, lambda: self.file.tally)
        else:
            batches = streamed(batches, -math.inf if self._turn else extent.start_s)
        if turn and not turn.earlier_rows:
            batches = map(turn.moved, batches)
        end_s = -math.inf
        for batch in batches:
            end_s = float(batch.key_s[-1])
            yield batch
        if turn and turn.top_s > turn.from_s and extent.head.first_s <= turn.from_s:
            self.file.tally.note("clock_set_back", 1, 0, f"{turn.top_s - turn.from_s:,.0f} s")
        if turn and turn.in_doubt:
            self.file.tally.note("repeated_hour", 1, 0)
        extent.end_s, extent.tally = end_s, self.file.tally
        self._cache.put(self.key, extent)


def _counted(rows: Iterator[LogRows], site: Site) -> Iterator[LogRows]:
    interval_s, count = assumed_interval_s(site), 0
    for some in rows:
        some.time_s = interval_s * np.arange(count + 1.0, count + 1 + len(some.values))
        count += len(some.values)
        yield some


def assumed_interval_s(site: Site) -> float:
    """Between the rows of a log that has no time."""
    polled_s = site.plc.poll_interval_s if site.plc and site.plc.poll_interval_s >= 0.1 else 1.0
    return site.log.interval_s or polled_s


def sample_logs(found: LogSet, site: Site, cache: Cache) -> tuple[list[SampleLog], list[SampleLog]]:
    """Those with the loads, and those of other devices."""
    untimed = [log for log, s in zip(found.logs, found.surveys, strict=True) if not s.has_time]
    measured = site.column_of("chainage") is not None or site.column_of("stroke") is not None
    if untimed and (len(found.logs) + len(found.sides) > 1 or not measured):
        raise UserError(
            f"{untimed[0].place}: it has no time column, so its samples cannot be placed. Give "
            "the role time to one in channels.csv. If each row is the mean of a stroke or a ring, "
            'set rows = "windows" under [log] in site.toml.'
        )
    logs = [SampleLog(log, not untimed, site, cache) for log in found.logs]
    sides = [SampleLog(log, True, site, cache) for log in found.sides if log.own_columns()]
    by_file = {log.file: log for log in logs + sides if not untimed}
    for file, turn in turns({f: log.extent.head for f, log in by_file.items()}, site).items():
        by_file[file].take_turn(turn)
    return logs, sides


def by_start(logs: Sequence[SampleLog]) -> list[SampleLog]:
    return sorted(logs, key=lambda log: log.extent.start_s)


def merged_samples(
    logs: Sequence[SampleLog],
    sides: Sequence[SampleLog],
    site: Site,
    from_s: float = -math.inf,
    on_bytes: Callable[[int], object] = lambda count: None,
    others: OtherChannels = "always",
) -> Iterator[TimedRows | Boundary]:
    """`logs` are in order of their start, and their rows set the times."""
    devices: dict[tuple[int, ...], list[Feed]] = {}
    for side in by_start(sides):
        if side.extent.end_s > from_s - LONGEST_HELD_S:
            feed = side.feed(lambda count: None, "always")
            devices.setdefault(tuple(side.file.own_columns()), []).append(feed)
    joins = [
        Join(_samples(Merger(site).merged(feeds, -math.inf)), list(columns))
        for columns, feeds in devices.items()
    ]
    for item in Merger(site).merged([log.feed(on_bytes, others) for log in logs], from_s):
        if isinstance(item, TimedRows):
            for join in joins:
                join.fill(item)
            work_out(site, item.values)
        yield item
    for join in joins:
        join.finish()


def _samples(merged: Iterator[TimedRows | Boundary]) -> Iterator[TimedRows]:
    return (item for item in merged if isinstance(item, TimedRows))


def read_samples(paths: Sequence[Path], site: Site) -> Iterator[tuple[Floats, Floats]]:
    """Batches of times and values: one column a channel, in its own unit, NaN for no value.

    A file that is unfit is refused by this call, before the first batch is asked for.
    """
    cache = Cache(site, enabled=False)
    sources = [source for source in find_sources(paths)[0] if source.kind != "export"]
    found = gather_logs(sources, site, cache)
    if not found.logs:
        raise no_logs(", ".join(map(str, paths)), found)
    if site.log.rows == "windows":
        return _as_samples(found.logs, site)
    logs, sides = sample_logs(found, site, cache)
    for log in logs + sides:
        log.look_through()
    merged = _samples(merged_samples(by_start(logs), sides, site))
    return (_with_clock(samples, site) for samples in merged)


def _as_samples(logs: Sequence[LogFile], site: Site) -> Iterator[TimedRows]:
    """Window rows one after another, as they stand in the files."""
    for rows in _counted((rows for log in logs for rows in log.rows()), site):
        work_out(site, rows.values)
        yield _with_clock(TimedRows(rows.time_s, rows.values), site)


def _with_clock(samples: TimedRows, site: Site) -> TimedRows:
    if (column := site.column_of("time")) is not None:
        samples.values[:, column] = samples.time_s / site.channels[column].standard_factor
    return samples

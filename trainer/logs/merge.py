"""Merges the rows of many files by time, so that what they share counts once."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.common.errors import UserError
from edge_runtime.common.order import fingerprints, spread
from edge_runtime.site.config import Site
from trainer.files.ahead import begun_ahead
from trainer.files.table import BLOCK_BYTES
from trainer.logs.order import KeyedRows, joined, role_columns

_LEAST_BLOCK_BYTES = 64_000
_CLASHES_TO_REFUSE = 30


class TimedRows(NamedTuple):
    time_s: Floats
    values: Floats


class Boundary(NamedTuple):
    """Every row before `until_s` has been given, all of them from the first `files` files."""

    files: int
    until_s: float
    repeats: int  # rows dropped since the last boundary


@dataclass(frozen=True)
class Feed:
    place: str
    start_s: float  # no row is earlier
    batches: Callable[[Callable[[], int]], Iterator[KeyedRows]]  # given the block size
    is_small: bool  # enough to be read beside the file before it, for little memory


@dataclass
class _Open:
    place: str
    batches: Iterator[KeyedRows]
    batch: KeyedRows | None = None
    shared: int = 0
    clashes: int = 0


class Merger:
    """A file is opened only when its time is near, so memory does not grow with their number."""

    def __init__(self, site: Site) -> None:
        self._site, self._roles = site, role_columns(site)
        self._open: list[_Open] = []
        self._repeats = 0

    def merged(self, feeds: Sequence[Feed], from_s: float) -> Iterator[TimedRows | Boundary]:
        """`feeds` are in order of their start. Rows before `from_s` are passed over."""
        last_s = from_s
        unread = ((feed.batches(self._block_bytes), feed.is_small) for feed in feeds)
        with closing(begun_ahead(unread)) as streams:
            for number in range(len(feeds) + 1):
                until_s = feeds[number].start_s if number < len(feeds) else math.inf
                while self._next(min(from_s, until_s)) is not None:
                    self._repeats = 0
                while (batch := self._next(until_s)) is not None:
                    last_s = math.nextafter(batch.key_s[-1], math.inf)
                    yield self._spread(batch)
                yield Boundary(number, last_s, self._repeats)
                self._repeats = 0
                if number < len(feeds):
                    self._open.append(_Open(feeds[number].place, next(streams)))

    def _block_bytes(self) -> int:
        return max(BLOCK_BYTES // max(len(self._open), 1), _LEAST_BLOCK_BYTES)

    def _next(self, until_s: float) -> KeyedRows | None:
        """The next rows before `until_s`. No stamp is ever split between two batches."""
        for file in list(self._open):
            if file.batch is None or not len(file.batch.key_s):
                file.batch = next(file.batches, None)
            if file.batch is None:
                self._open.remove(file)
        batches = [file.batch for file in self._open if file.batch is not None]
        if not batches:
            return None
        last_s = min(math.nextafter(until_s, -math.inf), *(batch.key_s[-1] for batch in batches))
        taken = []
        for file, batch in zip(self._open, batches, strict=True):
            if end := int(np.searchsorted(batch.key_s, last_s, side="right")):
                taken.append((file, batch.rows(slice(end))))
                file.batch = batch.rows(slice(end, None))
        if len(taken) < 2:
            return taken[0][1] if taken else None
        # Where files share a stamp, the one with most values is believed.
        taken.sort(key=lambda pair: np.isnan(pair[1].values).mean())
        best, batch = taken[0]
        for file, other in taken[1:]:
            batch = self._union(best, batch, file, other)
        return batch

    def _union(
        self, file: _Open, batch: KeyedRows, other_file: _Open, other: KeyedRows
    ) -> KeyedRows:
        firsts = np.searchsorted(batch.key_s, other.key_s)
        counts = np.searchsorted(batch.key_s, other.key_s, side="right") - firsts
        other_firsts = np.searchsorted(other.key_s, other.key_s)
        other_counts = np.searchsorted(other.key_s, other.key_s, side="right") - other_firsts
        pairs = np.flatnonzero((counts == 1) & (other_counts == 1))
        ours, theirs = batch.values[firsts[pairs]], other.values[pairs]
        self._check_agreement(file, ours, other_file, theirs)
        batch.values[firsts[pairs]] = np.where(np.isnan(ours), theirs, ours)
        # A file that starts or ends within a second has only some of that second's rows.
        fuller = other_counts > counts
        kept = np.flatnonzero(~np.isin(batch.key_s, other.key_s[fuller]))
        self._repeats += int((~fuller).sum()) + len(batch.key_s) - len(kept)
        if not fuller.any():
            return batch
        both = joined([batch.rows(kept), other.rows(np.flatnonzero(fuller))])
        return both.rows(np.argsort(both.key_s, kind="stable"))

    def _check_agreement(self, file: _Open, ours: Floats, other: _Open, theirs: Floats) -> None:
        ours, theirs = ours[:, self._roles], theirs[:, self._roles]
        apart = np.abs(ours - theirs)
        clash = (apart > 0.1 * np.abs(ours) + 0.5).sum(axis=1) > 1
        if (chainage := self._site.column_of("chainage")) is not None:
            factor = self._site.channels[chainage].standard_factor
            clash |= apart[:, self._roles.index(chainage)] * factor > 1
        other.shared += len(clash)
        other.clashes += int(clash.sum())
        if other.clashes > max(_CLASHES_TO_REFUSE, other.shared / 2):
            raise UserError(
                f"{file.place} and {other.place} cover the same times with different values. "
                "They may be of two machines, or their clock started again or was set back. "
                "Leave one out, or give the role time to a column with the date in it."
            )

    def _spread(self, batch: KeyedRows) -> TimedRows:
        """Rows that share a whole second are spaced evenly in it. A row written twice goes."""
        if (np.diff(batch.key_s) > 0).all():
            return TimedRows(batch.time_s, batch.values)
        repeats = _repeats(batch.key_s, fingerprints(batch.values, self._roles))
        if len(repeats):  # in these few columns. The others may still differ
            rows = np.flatnonzero(np.isin(batch.key_s, batch.key_s[repeats]))
            prints = fingerprints(batch.values[rows], range(batch.values.shape[1]))
            repeats = rows[_repeats(batch.key_s[rows], prints)]
            self._repeats += len(repeats)
            batch = batch.rows(np.delete(np.arange(len(batch.key_s)), repeats))
        firsts = np.searchsorted(batch.key_s, batch.key_s)
        counts = np.searchsorted(batch.key_s, batch.key_s, side="right") - firsts
        return TimedRows(
            spread(batch.time_s, np.arange(len(firsts)) - firsts, counts), batch.values
        )


def _repeats(key_s: Floats, prints: Floats) -> Ints:
    """The rows that are like an earlier one of their time."""
    order = np.lexsort((prints, key_s))
    again = (np.diff(key_s[order]) == 0) & (np.diff(prints[order]) == 0)
    return order[1:][np.flatnonzero(again)]

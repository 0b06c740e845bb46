"""Puts one file's rows in the order in which they happened."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.common.order import SHUFFLE_S, arranged, fingerprints, strays
from edge_runtime.site.config import Site
from trainer.files.columns import Tally
from trainer.logs.log_file import LogRows


class KeyedRows(NamedTuple):
    key_s: Floats  # never falls. It is the time, except while a clock that was set back catches up
    time_s: Floats
    values: Floats

    def rows(self, which: slice | Ints) -> "KeyedRows":
        return KeyedRows(self.key_s[which], self.time_s[which], self.values[which])


class Disorder(Exception):
    """The file cannot be sorted as it streams."""


def joined(batches: list[KeyedRows]) -> KeyedRows:
    return (
        batches[0]
        if len(batches) == 1
        else KeyedRows(*map(np.concatenate, zip(*batches, strict=True)))
    )


def timed(rows: Iterable[LogRows], tally: Callable[[], Tally]) -> Iterator[KeyedRows]:
    """Without the rows that have no time, or one that is over a day from those around it."""
    for time_s, values, part in ((r.time_s, r.values, r.part) for r in rows):
        sound = np.flatnonzero(~np.isnan(time_s))
        if (stray := strays(time_s[sound])).any():
            tally().note("stray_time", int(stray.sum()), int(part.lines[sound[stray][0]]))
            sound = sound[~stray]
        batch = KeyedRows(time_s, time_s, values)
        if len(sound):
            yield batch if len(sound) == len(time_s) else batch.rows(sound)


def streamed(batches: Iterable[KeyedRows], start_s: float) -> Iterator[KeyedRows]:
    """Sorts rows that are nearly in order, none of them before `start_s`. Else raises Disorder."""
    held: KeyedRows | None = None
    for batch in batches:
        latest_s = np.maximum.accumulate(batch.time_s)
        if held is not None:
            np.maximum(latest_s, held.time_s[-1], out=latest_s)
        if (latest_s - batch.time_s).max() > SHUFFLE_S or batch.time_s.min() < start_s:
            raise Disorder
        if held is None and batch.time_s[0] >= batch.time_s[-1] < latest_s[-1]:
            raise Disorder  # a short file that is circular or runs newest first
        batch = _sorted(batch)
        if held is not None:
            if batch.time_s[-1] - SHUFFLE_S <= held.time_s[-1]:
                batch = joined([held, batch])
                held, batch = None, _sorted(batch)
                if safe := int(np.searchsorted(batch.time_s, batch.time_s[-1] - SHUFFLE_S)):
                    yield batch.rows(slice(safe))
                    batch = batch.rows(slice(safe, None))
            else:
                before = int(np.searchsorted(held.time_s, batch.time_s[0]))
                shared = int(np.searchsorted(batch.time_s, held.time_s[-1], side="right"))
                if before:
                    yield held.rows(slice(before))
                if shared:
                    yield _sorted(
                        joined([held.rows(slice(before, None)), batch.rows(slice(shared))])
                    )
                batch = batch.rows(slice(shared, None))
        held = batch
    if held is not None:
        yield held


def _sorted(batch: KeyedRows) -> KeyedRows:
    """Only the rows that are out of place are copied."""
    if (np.diff(batch.time_s) >= 0).all():
        return batch
    order = np.argsort(batch.time_s, kind="stable")
    moved = np.flatnonzero(order != np.arange(len(order)))
    batch.values[moved] = batch.values[order[moved]]
    return KeyedRows(batch.time_s[order], batch.time_s[order], batch.values)


def sorted_on_disk(
    batches: Iterable[KeyedRows], site: Site, size: Callable[[], int], tally: Callable[[], Tally]
) -> Iterator[KeyedRows]:
    """Sorts rows in any order: newest first, shuffled, repeated, or under a clock set back."""
    width, times, prints, places = len(site.channels), [], [], []
    chainage, roles = site.column_of("chainage"), role_columns(site)
    with tempfile.TemporaryDirectory(prefix="tbm-trainer-") as folder:
        path = Path(folder) / "rows"
        with path.open("wb") as file:
            for batch in batches:
                file.write(np.ascontiguousarray(batch.values).data)
                times.append(batch.time_s)
                prints.append(fingerprints(batch.values, roles))
                if chainage is not None:
                    factor = site.channels[chainage].standard_factor
                    places.append(batch.values[:, chainage] * factor)
        if not times:
            return
        time_s = np.concatenate(times)
        chainage_m = np.concatenate(places) if places else np.broadcast_to(np.nan, len(time_s))
        key_s, order, set_back_s = arranged(time_s, np.concatenate(prints), chainage_m)
        for step_s in set_back_s:
            tally().note("clock_set_back", 1, 0, f"{step_s:,.0f} s")
        del times, prints, places
        start = 0
        with path.open("rb", buffering=0) as file:
            while start < len(order):
                end = min(start + max(size() // (8 * width), 1), len(order))
                while end < len(order) and key_s[order[end]] == key_s[order[end - 1]]:
                    end += 1
                rows, start = order[start:end], end
                on_disk = np.sort(rows)
                pieces = []
                for run in np.split(on_disk, np.flatnonzero(np.diff(on_disk) > 1) + 1):
                    file.seek(8 * width * int(run[0]))
                    pieces.append(file.read(8 * width * len(run)))
                values = np.frombuffer(b"".join(pieces)).reshape(-1, width)
                yield KeyedRows(key_s[rows], time_s[rows], values[np.searchsorted(on_disk, rows)])


def role_columns(site: Site) -> list[int]:
    roles = ("thrust", "torque", "rpm", "speed", "penetration", "chainage", "stroke")
    return [column for role in roles if (column := site.column_of(role)) is not None]

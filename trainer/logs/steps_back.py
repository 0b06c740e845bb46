"""Finds the logs that were begun after the logger's clock went back, and puts them in their turn.

To know where a log ends takes a read. So only those are looked at that begin in the hour that
summer time repeats, or that are short and begin among the first rows of another or of their own.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from edge_runtime.common.arrays import Floats
from edge_runtime.common.order import SHUFFLE_S, fingerprints
from edge_runtime.common.succession import (
    LEAST_STEP_S,
    Ends,
    SecondPass,
    gone_back_to,
    second_pass,
    steps_back,
)
from edge_runtime.common.times import repeated_after_s
from edge_runtime.site.config import Site
from trainer.logs.log_file import LogFile
from trainer.logs.order import KeyedRows, joined, role_columns, timed

_MOST_SUSPECT_BYTES = 2_000_000  # larger files that begin together are copies, or are refused
_KEY_PACE = 1e-5  # of the keys while a clock catches up; rows 0.05 s apart still differ


class Head(NamedTuple):
    """Of the times of a log's first rows."""

    first_s: float = 0.0
    last_s: float = 0.0
    goes_back: bool = False  # once, and then on again

    @classmethod
    def of(cls, time_s: Floats) -> "Head":
        time_s = time_s[~np.isnan(time_s)]
        ends_s = float(time_s.min(initial=math.inf)), float(time_s.max(initial=-math.inf))
        return cls(*ends_s, bool((np.diff(time_s) < -LEAST_STEP_S).sum() == 1))


class Turn(NamedTuple):
    """How a log's rows are moved, so that they follow those which were written before them."""

    from_s: float
    later_s: float = 0.0  # they are of the second pass through a repeated hour
    top_s: float = -math.inf  # or the clock was set back, from this time to `from_s`
    earlier_rows: int = 0  # that a small file held already when the logger came back to it
    in_doubt: bool = False  # it stays in the first pass through a repeated hour, for want of a sign

    def in_order(self, batches: Iterator[KeyedRows]) -> Iterator[KeyedRows]:
        """Of a file with `earlier_rows`, from its rows as they were written."""
        rows, count = joined(list(batches)), self.earlier_rows
        key_s = np.append(rows.key_s[:count], self.key_s(rows.key_s[count:]))
        yield rows._replace(key_s=key_s).rows(np.argsort(key_s, kind="stable"))

    def moved(self, rows: KeyedRows) -> KeyedRows:
        time_s = rows.time_s + self.later_s * (rows.time_s < self.from_s + self.later_s)
        return KeyedRows(self.key_s(rows.key_s), time_s, rows.values)

    def key_s(self, key_s: Floats) -> Floats:
        key_s = key_s + self.later_s * (key_s < self.from_s + self.later_s)
        return np.maximum(key_s, self.top_s + _KEY_PACE * (1 + key_s - self.from_s))


@dataclass(eq=False)
class _Part:
    file: LogFile
    site: Site
    first_s: float
    head_ends_s: float
    goes_back: bool

    @property
    def name(self) -> str:
        return self.file.place

    @property
    def changed_s(self) -> float:
        return self.file.table.source.path.stat().st_mtime

    @property
    def size(self) -> int:
        return self.file.table.source.size

    @cached_property
    def _rows(self) -> Floats:
        """For each row: its time, its chainage, and what tells it from other rows."""
        site, found = self.site, [np.empty((0, 3))]
        column = site.column_of("chainage")
        factor = math.nan if column is None else site.channels[column].standard_factor
        own = self.file.own_columns()
        roles = [role for role in role_columns(site) if role in own]  # another device may have none
        rows = self.file.rows(others="never" if roles else "always")
        for _, time_s, values in timed(rows, lambda: self.file.tally):
            along_m = values[:, column or 0] * factor * site.machine.forward
            marks = time_s + fingerprints(values, roles or own)
            found.append(np.column_stack([time_s, along_m, marks]))
        return np.concatenate(found)

    @property
    def time_s(self) -> Floats:
        return self._rows[:, 0]

    @cached_property
    def ends(self) -> Ends:
        time_s, along_m, _ = self._rows.T
        known_m = along_m[np.argsort(time_s, kind="stable")]
        known_m = known_m[~np.isnan(known_m)].tolist() or [math.nan]
        return Ends(self.first_s, time_s.max(initial=self.first_s), known_m[0], known_m[-1])

    def holds_second_pass(self, later_s: float) -> bool:
        """Its own rows show where summer time ends, as when a minute's file is added to."""
        time_s, zone = np.sort(self.time_s), self.site.machine.time_zone
        after_a_gap_s = time_s[1:][np.diff(time_s) > later_s / 2]
        return any(repeated_after_s(zone, one - later_s) for one in after_a_gap_s.tolist())

    def second_pass(self) -> SecondPass | None:
        time_s, along_m, marks = self._rows.T
        return second_pass(time_s, marks, along_m[-1]) if len(time_s) else None

    def shares_rows(self, other: "_Part") -> bool:
        ours, theirs = self._rows, other._rows
        same_times = ours[np.isin(ours[:, 0], theirs[:, 0]), 2]
        return bool(2 * np.isin(same_times, theirs[:, 2]).sum() > len(same_times))


def turns(heads: Mapping[LogFile, Head], site: Site) -> dict[LogFile, Turn]:
    found: dict[LogFile, Turn] = {}
    devices: dict[frozenset[str], list[_Part]] = {}
    for file, head_s in sorted(heads.items(), key=lambda item: item[1]):
        devices.setdefault(file.elsewhere, []).append(_Part(file, site, *head_s))
    for parts in devices.values():
        found |= _turns(parts, site) | _added_to(parts)
    return found


def _added_to(parts: list[_Part]) -> dict[LogFile, Turn]:
    passes = {}
    for number, part in enumerate(parts):
        # The first and the last of them may step back by only a moment.
        is_suspect = any(near.goes_back for near in parts[max(number - 1, 0) : number + 2])
        if is_suspect and part.size < _MOST_SUSPECT_BYTES and (found := part.second_pass()):
            passes[part] = found
    return {
        part.file: Turn(passes[run[0]].from_s, 0.0, top_s, passes[part].row)
        for run, top_s in gone_back_to(parts, passes)
        for part in run
    }


def _turns(parts: list[_Part], site: Site) -> dict[LogFile, Turn]:
    zone = site.machine.time_zone
    suspects = {part for part in parts if repeated_after_s(zone, part.first_s)}
    for one, other in pairwise(parts):
        if other.first_s < one.head_ends_s and one.size + other.size < _MOST_SUSPECT_BYTES:
            suspects |= {one, other}
    found = {}
    for part, step in steps_back(parts, [part for part in parts if part in suspects]).items():
        if later_s := repeated_after_s(zone, part.first_s):
            if not part.holds_second_pass(later_s):
                found[part.file] = Turn(part.first_s, later_s)
        elif step.goes_on:
            found[part.file] = Turn(step.from_s, top_s=step.top_s)
    in_hours = groupby(enumerate(parts), lambda one: repeated_after_s(zone, one[1].first_s))
    for later_s, numbered in in_hours:
        numbers = [number for number, _ in numbered]
        hour = parts[numbers[0] : numbers[-1] + 1]
        if later_s and not any(p.file in found or p.holds_second_pass(later_s) for p in hour):
            around = parts[: numbers[0]][-1:], parts[numbers[-1] + 1 :][:1]
            found |= _one_pass(hour, *around, later_s)
    return found


def _one_pass(
    hour: list[_Part], before: list[_Part], after: list[_Part], later_s: float
) -> dict[LogFile, Turn]:
    """Of logs that go through a repeated hour only once: it is the pass that joins the others."""
    first_s, zone = hour[0].first_s, hour[0].site.machine.time_zone
    if not hour[0].file.has_local_times or any(first_s - p.ends.last_s < SHUFFLE_S for p in before):
        return {}
    time_s = np.sort(np.append(hour[-1].time_s, [part.first_s for part in after]))
    leads_on = np.abs(np.diff(time_s) - later_s) <= SHUFFLE_S
    if any(repeated_after_s(zone, one) for one in time_s[:-1][leads_on].tolist()):
        return {part.file: Turn(first_s, later_s) for part in hour}
    return {hour[0].file: Turn(first_s, in_doubt=True)}

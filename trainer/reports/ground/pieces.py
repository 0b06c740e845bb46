"""The ground bored, cut wherever anything that is known of it changes.

Every length in the report is a sum over these pieces, so no two tables can disagree. They are
placed by distance bored, since a survey correction repeats or skips chainages.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from edge_runtime.boring.progress import LATE_METRES
from edge_runtime.boring.records import Stretch
from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.common.intervals import without_overlaps
from trainer.logs.drive import Drive
from trainer.rock.labels import Label

ROW_REACH_M = 10.0  # a window row with no length stands for the ground this far either side
POINT_REACH_M = 5.0  # and so does a class that was mapped at a point
_SLACK_M = 0.3  # labels and distances that differ by less are no gap, and no correction
_SLIVER_M = 1e-4

Interval = tuple[float, float, str]
Lanes = Mapping[str, Sequence[Interval]]  # by distance bored, in order and with no overlaps


class BoredGround:
    """Where a drive's metres lie: each distance bored has a chainage, a time and perhaps a row."""

    def __init__(self, drive: Drive, forward: int) -> None:
        self.forward = forward
        self.stretches = [metre.stretch for metre in drive.metres]
        parts = drive.slices or self.stretches
        ends_m, covered_m, end_s = np.array([(p.bored_m, p.covered_m, p.end_s) for p in parts]).T
        offsets_m = np.array(_offsets_m(parts, forward))
        _leap_early(ends_m, offsets_m)
        mistyped = np.flatnonzero(np.abs(offsets_m[:-2] - offsets_m[2:]) < _SLIVER_M)
        offsets_m[mistyped + 1] = offsets_m[mistyped]
        ends_m = np.maximum.accumulate(ends_m)
        starts_m = np.append(ends_m[0] - covered_m[0], ends_m[:-1])
        rows = np.arange(len(parts))
        if drive.slices:
            numbers = [metre.metre for metre in self.stretches]
            rows = np.searchsorted(numbers, [part.metre for part in parts]).clip(
                max=len(numbers) - 1
            )

        # The step to each part is the reach of the one before, ground that no row describes, and
        # then the part itself.
        unseen_m = (ends_m - starts_m - covered_m).clip(min=0)
        lengthless = not drive.slices and not covered_m.any()
        reach_m = np.minimum(unseen_m / 2, ROW_REACH_M if lengthless else _SLACK_M / 2)
        self.gained_m: Floats = ends_m - starts_m - np.where(unseen_m > 2 * reach_m, unseen_m, 0)
        edges_m = np.column_stack([starts_m, starts_m + reach_m, starts_m + unseen_m - reach_m])
        self.edges_m: Floats = np.append(edges_m.ravel(), ends_m[-1])
        self._rows: Ints = np.column_stack([np.roll(rows, 1), np.full_like(rows, -1), rows]).ravel()
        self._offsets_m: Floats = np.repeat(offsets_m, 3)
        track = np.array([np.append(starts_m[0], ends_m), np.append(parts[0].start_s, end_s)])
        self.track: Floats = track[:, ~np.isnan(track[1])]  # distances bored, and their times

    def _step(self, bored_m: Floats) -> Ints:
        found: Ints = np.searchsorted(self.edges_m, bored_m, side="right") - 1
        return found.clip(0, len(self._rows) - 1)

    def stop_at(self, time_s: float) -> None:
        """Recording stopped then, though the slice that the face was in ended only afterwards."""
        bored_m, times_s = self.track
        later = int(np.searchsorted(times_s, time_s))
        if (
            later + 1 < len(times_s)
            and self.row_at(bored_m[later : later + 2].mean(keepdims=True)) < 0
        ):
            times_s[later] = time_s

    def ends(self, start_m: float, end_m: float) -> list[float]:
        """The chainages of a stretch, where a correction may lie at either end."""
        steps = self._step(
            np.array([min(start_m + _SLIVER_M, end_m - _SLIVER_M), end_m - _SLIVER_M])
        )
        return list(map(float, self.forward * (self._offsets_m[steps] + (start_m, end_m))))

    def row_at(self, bored_m: Floats) -> Ints:
        """The metre that describes each place, or -1."""
        return self._rows[self._step(bored_m - _SLIVER_M)]

    def placed(self, from_m: Floats, to_m: Floats) -> tuple[Ints, Floats, Floats]:
        """Stretches of chainage as distance bored, once for each time that they were passed.

        Gives which stretch each is, its start and its end.
        """
        low_m, high_m = np.sort([self.forward * from_m, self.forward * to_m], axis=0)
        firsts = np.flatnonzero(np.diff(self._offsets_m, prepend=np.inf)).tolist()
        found = []
        for first, end in zip(firsts, [*firsts[1:], len(self._offsets_m)], strict=True):
            least_m, most_m = self.edges_m[[first, end]]
            start_m, end_m = low_m - self._offsets_m[first], high_m - self._offsets_m[first]
            which = np.flatnonzero((end_m >= least_m) & (start_m <= most_m))
            found.append((which, *np.clip([start_m[which], end_m[which]], least_m, most_m)))
        which, start_m, end_m = map(np.concatenate, zip(*found, strict=True))
        return which, start_m, end_m

    def along(self, stretches: Sequence[Interval]) -> list[Interval]:
        """From chainage to distance bored."""
        ends_m = np.array([one[:2] for one in stretches]).reshape(-1, 2).T
        found = zip(*(values.tolist() for values in self.placed(*ends_m)), strict=True)
        return without_overlaps((a_m, b_m, stretches[n][2]) for n, a_m, b_m in sorted(found))

    def labelled(self, labels: Sequence[Label], values: Sequence[str]) -> list[Interval]:
        """By distance bored. A point yields to an interval, and a cab note to a table."""
        points: dict[float, str] = {}
        noted: list[Interval] = []
        tabled: list[Interval] = []
        by_row: dict[int, str] = {}
        for label, value in zip(labels, values, strict=True):
            if label.row is not None:
                by_row[label.row] = value
            elif label.is_point:
                points[label.from_m] = value
            elif label.bored_m:
                noted.append((*label.bored_m, value))
            else:
                tabled.append((label.from_m, label.to_m, value))
        at_m = np.array(sorted(points))
        halves_m = np.minimum(np.diff(at_m, prepend=-np.inf, append=np.inf) / 2, POINT_REACH_M)
        spread = [(m - halves_m[n], m + halves_m[n + 1], points[m]) for n, m in enumerate(at_m)]
        steps = np.flatnonzero(np.isin(self._rows, list(by_row))).tolist()
        in_rows = [(self.edges_m[n], self.edges_m[n + 1], by_row[self._rows[n]]) for n in steps]
        return without_overlaps([*self.along(spread), *in_rows, *noted, *self.along(tabled)])

    def pieces(self, start_m: float, end_m: float, lanes: Lanes) -> pl.DataFrame:
        """A column for each lane. `row` is the metre that describes a piece, if any does.

        `section` goes up wherever the chainage jumps.
        """
        cuts_m = [edge_m for lane in lanes.values() for one in lane for edge_m in one[:2]]
        own_m = self.edges_m[1:-1][(np.diff(self._rows) != 0) | (np.diff(self._offsets_m) != 0)]
        edges_m = np.unique(np.concatenate([own_m, cuts_m, [start_m, end_m]]).clip(start_m, end_m))
        edges_m = edges_m[np.diff(edges_m, prepend=-np.inf) > _SLIVER_M]
        starts_m, ends_m = edges_m[:-1], edges_m[1:]
        middles_m = (starts_m + ends_m) / 2
        steps = self._step(middles_m)
        time_s = np.interp(edges_m, *self.track) if self.track.size else edges_m * np.nan
        frame = pl.DataFrame(
            {
                "start_m": starts_m,
                "end_m": ends_m,
                "length_m": ends_m - starts_m,
                "from_m": self.forward * (starts_m + self._offsets_m[steps]),
                "to_m": self.forward * (ends_m + self._offsets_m[steps]),
                "hours": np.diff(time_s).clip(min=0) / 3600,
                "row": pl.Series(self._rows[steps]).replace(-1, None),
            }
        )
        corrected = pl.col("from_m").sub(pl.col("to_m").shift()).abs() > _SLACK_M
        section = corrected.fill_null(False).cum_sum()
        return frame.fill_nan(None).with_columns(*painted(lanes, middles_m), section=section)


def _offsets_m(parts: Sequence[Stretch], forward: int) -> list[float]:
    """Forward chainage less distance bored, which only a correction changes."""
    offsets_m: list[float] = []
    offset_m = np.nan
    for part in parts:
        # A slice that was not bored through may end anywhere between these.
        most_m = forward * part.to_m - part.bored_m
        least_m = most_m - max(part.length_m - part.covered_m, 0)
        slack_m = 0.01 if part.covered_m else _SLIVER_M
        if most_m == most_m and not least_m - slack_m <= offset_m <= most_m + slack_m:
            offset_m = most_m
        offsets_m.append(offset_m)
    first_m = next((one for one in offsets_m if one == one), 0.0)
    return [one if one == one else first_m for one in offsets_m]


def _leap_early(ends_m: Floats, offsets_m: Floats) -> None:
    """After a long outage the chainage leaps at once, and the distance bored only when it is
    proved, a few metres on. With hindsight both leap at the outage."""
    changes = np.flatnonzero(np.diff(offsets_m)) + 1
    for first, end in pairwise(changes.tolist()):
        leap_m = offsets_m[first] - offsets_m[end]
        made_up = leap_m > LATE_METRES and ends_m[end] - ends_m[end - 1] > leap_m - _SLACK_M
        if made_up and ends_m[end - 1] - ends_m[first] < LATE_METRES:
            ends_m[first:end] += leap_m
            offsets_m[first:end] -= leap_m


def painted(lanes: Lanes, at_m: Floats) -> Iterator[pl.Series]:
    """Each lane's value at these places."""
    for name, lane in lanes.items():
        ends_m = np.array([*(one[:2] for one in lane), (np.inf, np.inf)])
        which = np.searchsorted(ends_m[:, 1], at_m)
        values = pl.Series(name, [*(one[2] for one in lane), None], pl.String)
        yield values.gather(np.where(ends_m[which, 0] <= at_m, which, len(lane)))


def length_m(where: pl.Expr) -> pl.Expr:
    return pl.col("length_m").filter(where).sum()


def runs(
    pieces: pl.DataFrame, where: pl.Expr, by: Sequence[str] = (), **sums: pl.Expr
) -> pl.DataFrame:
    """Each unbroken stretch in which `where` holds and the columns `by` stay the same."""
    held = where.fill_null(False)
    return (
        pieces.with_columns(run=pl.struct(held.alias("held"), "section", *by).rle_id())
        .filter(held)
        .group_by("run", maintain_order=True)
        .agg(pl.first("from_m"), pl.last("to_m"), pl.sum("length_m"), *map(pl.first, by), **sums)
        .drop("run")
    )

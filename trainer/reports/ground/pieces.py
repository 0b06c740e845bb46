"""The ground bored, cut wherever anything that is known of it changes.

Every length in the ground report is a sum over these pieces, so no two tables can disagree. They
are placed by distance bored, since a survey correction repeats or skips chainages.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.common.intervals import without_overlaps
from trainer.logs.drive import Drive
from trainer.rock.labels import Label

ROW_REACH_M = 10.0  # a window row with no length stands for the ground this far either side
POINT_REACH_M = 5.0  # and so does a class that was mapped at a point
_SLACK_M = 0.3  # labels and distances that differ by less are no gap, and no correction
_SLIVER_M = 1e-4

Interval = tuple[float, float, int]  # its ends, and the number of the record that holds there
Lanes = Mapping[str, Sequence[Interval]]  # by distance bored, in order and with no overlaps


class BoredGround:
    """Lays a drive's metres, and whatever is known by chainage, along its track."""

    def __init__(self, drive: Drive) -> None:
        self.track = track = drive.track
        self.stretches = [metre.stretch for metre in drive.metres]
        self._edges_m = np.array(
            [track.spans[0].from_bored_m, *(s.to_bored_m for s in track.spans)]
        )
        self._kinds = np.array([span.kind for span in track.spans])
        ends_m, covered_m = np.array([(s.bored_m, s.covered_m) for s in self.stretches]).T
        self.middles_m: Floats = ends_m - covered_m / 2
        if drive.slices:
            rows = np.searchsorted(ends_m, (self._edges_m[:-1] + self._edges_m[1:]) / 2)
            rows = np.where(self._kinds == "recorded", rows.clip(max=len(ends_m) - 1), -1)
            self._row_edges_m, self._rows = self._edges_m, rows
        else:
            self._row_edges_m, self._rows = _reach_of_rows(ends_m, covered_m)

    def row_at(self, bored_m: Floats) -> Ints:
        """The metre that describes each place, or -1."""
        return self._rows[_step(self._row_edges_m, bored_m - _SLIVER_M)]

    def ends(self, start_m: float, end_m: float) -> list[float]:
        """The chainages of a stretch, where a correction may lie at either end."""
        if not self.track.passes:  # no chainage ever came, so count from the first record
            return [self.track.forward * start_m, self.track.forward * end_m]
        return [
            self.track.chainage_at(start_m, ending=start_m == end_m),
            self.track.chainage_at(end_m, ending=True),
        ]

    def placed(self, from_m: Floats, to_m: Floats) -> tuple[Ints, Floats, Floats]:
        """Stretches of chainage as distance bored, once for each time that they were passed.

        Gives which stretch each is, its start and its end.
        """
        low_m, high_m = np.sort(self.track.forward * np.array([from_m, to_m]), axis=0)
        found: list[tuple[Ints, Floats, Floats]] = [(np.empty(0, int), np.empty(0), np.empty(0))]
        for one in self.track.passes:
            start_m, end_m = low_m - one.offset_m, high_m - one.offset_m
            which = np.flatnonzero((end_m >= one.from_bored_m) & (start_m <= one.to_bored_m))
            ends_m = np.clip([start_m[which], end_m[which]], one.from_bored_m, one.to_bored_m)
            found.append((which, ends_m[0], ends_m[1]))
        which, start_m, end_m = map(np.concatenate, zip(*found, strict=True))
        return which, start_m, end_m

    def along(self, stretches: Sequence[Interval]) -> list[Interval]:
        """From chainage to distance bored."""
        ends_m = np.array([one[:2] for one in stretches]).reshape(-1, 2).T
        found = zip(*(values.tolist() for values in self.placed(*ends_m)), strict=True)
        return without_overlaps((a_m, b_m, stretches[n][2]) for n, a_m, b_m in sorted(found))

    def labelled(self, labels: Sequence[Label]) -> list[Interval]:
        """Which label holds where. A point yields to an interval, and a cab note to a table."""
        points: dict[float, int] = {}
        noted: list[Interval] = []
        tabled: list[Interval] = []
        by_row: dict[int, int] = {}
        for value, label in enumerate(labels):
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
        edges_m = self._row_edges_m
        in_rows = [(edges_m[n], edges_m[n + 1], by_row[self._rows[n]]) for n in steps]
        return without_overlaps([*self.along(spread), *in_rows, *noted, *self.along(tabled)])

    def pieces(self, cuts_m: Sequence[float], lanes: Lanes) -> pl.DataFrame:
        """The whole drive, with a column for each lane.

        `row` is the metre that describes a piece, if any does. `section` goes up wherever the
        chainage jumps. The times are null in ground that was not seen being bored.
        """
        lanes_m = [edge_m for lane in lanes.values() for one in lane for edge_m in one[:2]]
        rows_m = self._row_edges_m[1:-1][np.diff(self._rows) != 0]
        edges_m = np.concatenate([self._edges_m, rows_m, lanes_m, cuts_m])
        edges_m = np.unique(edges_m.clip(*self._edges_m[[0, -1]]))
        edges_m = edges_m[np.diff(edges_m, prepend=-np.inf) > _SLIVER_M]
        starts_m, ends_m = edges_m[:-1], edges_m[1:]
        middles_m = (starts_m + ends_m) / 2
        kinds, times_s = self._kinds[_step(self._edges_m, middles_m)], self.track.times_at(edges_m)
        passes = np.array([(p.from_bored_m, p.offset_m) for p in self.track.passes] or [(0, 0)])
        offsets_m = passes[(np.searchsorted(passes[:, 0], middles_m) - 1).clip(min=0), 1]
        frame = pl.DataFrame(
            {
                "start_m": starts_m,
                "end_m": ends_m,
                "from_m": self.track.forward * (starts_m + offsets_m),
                "to_m": self.track.forward * (ends_m + offsets_m),
                "span": pl.Series(kinds, dtype=pl.String),
                "from_s": np.where(kinds == "recorded", times_s[:-1], np.nan),
                "to_s": np.where(kinds == "recorded", times_s[1:], np.nan),
                "row": pl.Series(self.row_at(middles_m + _SLIVER_M)).replace(-1, None),
            }
        )
        corrected = pl.col("from_m").sub(pl.col("to_m").shift()).abs() > _SLACK_M
        on_ground_m = np.where(kinds == "walked", np.nan, middles_m)
        return frame.fill_nan(None).with_columns(
            *(painted(lane, on_ground_m).alias(name) for name, lane in lanes.items()),
            section=corrected.fill_null(False).cum_sum(),
        )


def _step(edges_m: Floats, at_m: Floats) -> Ints:
    found: Ints = np.searchsorted(edges_m, at_m, side="right") - 1
    return found.clip(0, len(edges_m) - 2)


def _reach_of_rows(ends_m: Floats, lengths_m: Floats) -> tuple[Floats, Ints]:
    """Edges, and the window row that describes the ground between each two.

    The step to each row is the reach of the one before, ground that no row describes, and then the
    row itself.
    """
    starts_m, rows = np.append(ends_m[0] - lengths_m[0], ends_m[:-1]), np.arange(len(ends_m))
    between_m = (ends_m - starts_m - lengths_m).clip(min=0)
    reach_m = np.minimum(between_m / 2, _SLACK_M / 2 if lengths_m.any() else ROW_REACH_M)
    edges_m = np.column_stack([starts_m, starts_m + reach_m, starts_m + between_m - reach_m])
    described = np.column_stack([np.roll(rows, 1), np.full_like(rows, -1), rows])
    return np.append(edges_m.ravel(), ends_m[-1]), described.ravel()


def painted(lane: Sequence[Interval], at_m: Floats) -> pl.Series:
    """The number of the record that holds at each of these places, or null."""
    table = np.array([*lane, (np.inf, np.inf, -1)])
    found = table[np.searchsorted(table[:, 1], at_m).clip(max=len(lane))]
    numbers = np.where(found[:, 0] <= at_m, found[:, 2], -1)
    return pl.Series(numbers.astype(np.int64)).replace(-1, None)


def length_m(where: pl.Expr) -> pl.Expr:
    return pl.col("length_m").filter(where).sum()


def extent(pieces: pl.DataFrame) -> list[pl.Expr]:
    """A stretch's chainages, and its rings where the log is a table of them."""
    rings = pl.col("ring").filter("own").drop_nulls()
    by_ring = [rings.first().alias("from_ring"), rings.last().alias("to_ring")]
    return [pl.first("from_m"), pl.last("to_m"), *by_ring * ("ring" in pieces.columns)]


def runs(
    pieces: pl.DataFrame, where: pl.Expr, by: Sequence[str] = (), **sums: pl.Expr
) -> pl.DataFrame:
    """Each unbroken stretch in which `where` holds and the columns `by` stay the same."""
    held = where.fill_null(False) & (pl.col("span") != "walked")
    return (
        pieces.with_columns(run=pl.struct(held.alias("held"), "section", *by).rle_id())
        .filter(held)
        .group_by("run", maintain_order=True)
        .agg(*extent(pieces), pl.sum("length_m"), *map(pl.first, by), **sums)
        .drop("run")
    )

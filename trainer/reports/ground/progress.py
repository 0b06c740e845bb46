"""The report's period, and its days, shifts and stops. The sums are the shift sheet's own."""

import math
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from edge_runtime.boring.progress import (
    CUTTING,
    UNRECORDED,
    Advance,
    Progress,
    Timeline,
    Unrecorded,
    shift_edges,
    utilisation,
)
from edge_runtime.boring.records import Phase
from edge_runtime.common.errors import UserError
from edge_runtime.common.times import DAY_S
from trainer.logs.drive import Drive
from trainer.reports.ground.pieces import BoredGround

HOUR_S = 3600
_DATED_S = (5e8, 1e10)  # any other time only counts seconds from some start
_NEAR_RECORDS_S = 31 * DAY_S  # a date that is further out means "from the start" or "to the end"
_SHORTEST_STOP_S, _MOST_STOPS = 300, 100
_NOTED_WITHIN_S = 1800  # a stop's note is often typed once the machine is running again


class _RowProgress:
    """As Progress, for window rows: each brings the ground since the row before, at one moment."""

    def __init__(self, tunnel: BoredGround) -> None:
        times_s = pl.Series([row.end_s for row in tunnel.stretches]).fill_nan(None)
        self._times_s = times_s.cum_max().forward_fill().backward_fill().to_numpy()
        self._ends_m = np.array([row.bored_m for row in tunnel.stretches])
        self._gained_m = tunnel.gained_m
        unseen_m = np.diff(self._ends_m) - self._gained_m[1:]
        self.unrecorded = [
            Unrecorded(self._times_s.item(row), self._times_s.item(row + 1), unseen_m.item(row))
            for row in np.flatnonzero(unseen_m > 1e-6).tolist()
        ]

    def between(self, from_s: float, to_s: float) -> Advance:
        first, end = np.searchsorted(self._times_s, [from_s, to_s]).tolist()
        to_m = self._ends_m.item(end - 1) if end else math.nan
        from_m = self._ends_m.item(first) - self._gained_m.item(first) if end > first else to_m
        return Advance(from_m, to_m, float(self._gained_m[first:end].sum()))


def local_time(column: str, time_zone: str) -> pl.Expr:
    """From seconds. Null where they have no date."""
    seconds = pl.when(pl.col(column).is_between(*_DATED_S)).then(pl.col(column).floor())
    return (
        (seconds * 1000)
        .cast(pl.Int64)
        .cast(pl.Datetime("ms", "UTC"))
        .dt.convert_time_zone(time_zone)
    )


class Period:
    """The time and the ground between two moments, either of which may be infinite."""

    def __init__(
        self, drive: Drive, tunnel: BoredGround, zone: str, from_s: float, to_s: float
    ) -> None:
        self._drive, self._tunnel, self._zone = drive, tunnel, zone
        self._asked_s = from_s, to_s
        self._timeline = Timeline(drive.phases)
        self._progress = (
            Progress(self._timeline, tunnel.stretches) if drive.slices else _RowProgress(tunnel)
        )
        self._gaps = self._progress.unrecorded
        for gap in self._gaps:
            tunnel.stop_at(gap.from_s)
        rows = [(s.start_s, s.end_s) for s in tunnel.stretches if not math.isnan(s.end_s)]
        rows = rows or [(math.nan, math.nan)]
        self._cutting_s = [span[:2] for span in drive.phases if span[2] in CUTTING] or rows

        times = np.array([one[:2] for one in (*drive.phases, *rows)]).ravel()
        dated = times[(times > _DATED_S[0]) & (times < _DATED_S[1])]
        self.is_dated = len(dated) > 0
        times = dated if self.is_dated else times
        clock = pl.DataFrame({"at": dated}).select(local_time("at", zone).dt.hour())
        self._has_clock = bool(drive.slices) or bool(clock["at"].sum())  # or only bare dates
        self.records_s = first_s, last_s = float(times.min()), float(times.max())
        if not self.is_dated and (from_s, to_s) != (-math.inf, math.inf):
            raise UserError(
                "The logs have no dates, so no period can be chosen. Leave out --from and --to."
            )
        if from_s > last_s or to_s <= first_s:
            ends = (
                f"{datetime.fromtimestamp(s, ZoneInfo(zone)):%Y-%m-%d %H:%M}"
                for s in self.records_s
            )
            raise UserError(
                f"The records run from {' to '.join(ends)}. Give --from and --to within that."
            )
        self.from_s = from_s if from_s > first_s - _NEAR_RECORDS_S else first_s
        self.to_s = to_s if to_s < last_s + _NEAR_RECORDS_S else last_s

        self.start_m = self.face_m(from_s)
        self.end_m = self.face_m(to_s) if to_s < math.inf else float(tunnel.edges_m[-1])
        self.recorded_m = float(tunnel.gained_m.sum())
        if first_s == first_s:
            self.recorded_m = self._progress.between(from_s, to_s).bored_m
        self._seconds = self._timeline.seconds(self.from_s, self.to_s) if first_s == first_s else {}

    def face_m(self, at_s: float) -> float:
        """The distance bored by then."""
        at_m = self._progress.between(-math.inf, at_s).to_bored_m
        return at_m if at_m == at_m else float(self._tunnel.edges_m[0])

    def holds(self) -> pl.Expr:
        """Whether a metre or stroke ended in it. A window row may lack a time."""
        if self._asked_s == (-math.inf, math.inf):
            return pl.lit(True)
        by_place = pl.col("bored_m").is_between(self.start_m, self.end_m, "right")
        return pl.col("end_time").is_between(*self._asked_s, "left").fill_null(by_place)

    def hours_by_phase(self) -> dict[str, float]:
        """Empty where the logs have no time. Window rows have no phases."""
        names = [*map(str, Phase), UNRECORDED] if self._drive.phases else list(self._seconds)
        return {name: self._seconds.get(name, 0.0) / HOUR_S for name in names}

    def utilisation(self) -> float:
        return utilisation(self._seconds)

    def shifts(self, hours: int, start_hour: int) -> pl.DataFrame:
        """Cut short at the ends of the period. Days are shifts of 24 hours from midnight."""
        edges_s: Sequence[float] = ()
        if self.is_dated and (hours == 24 or self._has_clock):
            edges_s = shift_edges(self.from_s, self.to_s, self._zone, hours, start_hour)
        rows = []
        for edge_s, next_s in pairwise(edges_s):
            if edge_s >= self._asked_s[1]:
                break
            gone = self._progress.between(
                max(edge_s, self._asked_s[0]), min(next_s, self._asked_s[1])
            )
            from_s, to_s = max(edge_s, self.from_s), min(next_s, self.to_s)
            seconds = self._timeline.seconds(from_s, to_s)
            cutting_s = sum(seconds.get(phase, 0.0) for phase in CUTTING)
            ends_m = self._tunnel.ends(gone.from_bored_m, gone.to_bored_m)
            spent_h = cutting_s / HOUR_S, seconds[UNRECORDED] / HOUR_S, utilisation(seconds)
            gained_m = gone.bored_m, *ends_m
            if not gone.bored_m and any(g.from_s < to_s and from_s < g.to_s for g in self._gaps):
                gained_m = (math.nan,) * 3  # it may have bored some of that
            rows.append((from_s, to_s, *gained_m, *spent_h))
        columns = "bored_m", "from_m", "to_m", "cutting_h", "unrecorded_h", "utilisation"
        frame = self._frame(rows, columns)
        return frame if self._drive.phases else frame.with_columns(pl.col(columns[3:]) * None)

    def unrecorded(self) -> pl.DataFrame:
        """Ground that was bored at some time in a gap, and so belongs to no day or shift."""
        gaps = [(gap.from_s, gap.to_s, gap.length_m) for gap in self._gaps]
        return self._frame(
            [g for g in gaps if g[1] > self.from_s and g[0] < self.to_s], ["length_m"]
        )

    def stops(self) -> pl.DataFrame:
        """The longest times with no cutting. A gap in which ground was gained is not a stop."""
        busy = [*self._cutting_s, *((gap.from_s, gap.to_s) for gap in self._gaps)]
        first_s, last_s = max(self.from_s, self.records_s[0]), min(self.to_s, self.records_s[1])
        starts_s, ends_s = np.array(sorted(busy)).T
        from_s = np.append(first_s, np.maximum.accumulate(ends_s)).clip(first_s, last_s)
        to_s = np.append(starts_s, last_s).clip(first_s, last_s)
        longest = np.argsort(from_s - to_s, kind="stable")[:_MOST_STOPS]
        rows, phases, notes = [], [], []
        noted = [note for note in self._drive.notes if note.kind != "mapping" and note.time_s]
        for start_s, end_s in zip(from_s[longest].tolist(), to_s[longest].tolist(), strict=True):
            if end_s - start_s >= _SHORTEST_STOP_S and self._has_clock:
                seconds, at_m = (
                    self._timeline.seconds(start_s, end_s),
                    self.face_m((start_s + end_s) / 2),
                )
                rows.append(
                    (start_s, end_s, (end_s - start_s) / HOUR_S, self._tunnel.ends(at_m, at_m)[1])
                )
                phases.append(max(seconds, key=seconds.__getitem__))
                until_s = end_s + _NOTED_WITHIN_S
                own = [note for note in noted if start_s <= (note.time_s or 0) <= until_s]
                noted = [note for note in noted if note not in own]
                notes.append([{"note": note.kind, "text": note.text} for note in own])
        kind = pl.List(pl.Struct({"note": pl.String, "text": pl.String}))
        return self._frame(rows, ["hours", "chainage_m"]).with_columns(
            phase=pl.Series(phases, dtype=pl.String), notes=pl.Series(notes, dtype=kind)
        )

    def _frame(self, rows: Sequence[Sequence[float]], columns: Sequence[str]) -> pl.DataFrame:
        """Each row begins with two times."""
        times = "start_time", "end_time"
        frame = pl.DataFrame(rows, dict.fromkeys([*times, *columns], pl.Float64), orient="row")
        return frame.fill_nan(None).with_columns(local_time(name, self._zone) for name in times)

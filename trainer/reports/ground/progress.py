"""The ground report's period, and its days, shifts and stops. The sums are the shift report's."""

import math
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby, pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from edge_runtime.boring.progress import CUTTING, UNRECORDED, Timeline, shift_edges, utilisation
from edge_runtime.boring.records import Phase
from edge_runtime.boring.stops import BORING, CYCLE, UNEXPLAINED, Cause, Stop, Stops
from edge_runtime.boring.track import Advance
from edge_runtime.common.errors import UserError
from edge_runtime.common.times import DAY_S
from edge_runtime.site.config import Site
from edge_runtime.store.notes import stop_causes
from trainer.logs.drive import Drive
from trainer.logs.track import DATED_S, has_bare_dates, local_time, row_times_s
from trainer.reports.ground.pieces import BoredGround

HOUR_S = 3600
SUMS = (BORING, CYCLE, UNEXPLAINED, UNRECORDED)  # what stands beside the causes of stops
_NEAR_RECORDS_S = 31 * DAY_S  # a date that is further out means "from the start" or "to the end"
_MOST_STOPS = 100
_NOTED_WITHIN_S = 1800  # a stop's note is often typed once the machine is running again


class Asked(NamedTuple):
    from_s: float  # either may be infinite
    to_s: float
    shift_hours: int
    shift_start_hour: int


class Period:
    """The time and the ground between two moments."""

    def __init__(
        self, drive: Drive, tunnel: BoredGround, site: Site, asked: Asked, causes: Sequence[Cause]
    ) -> None:
        self._drive, self._tunnel, self._track, self.asked = drive, tunnel, drive.track, asked
        self._zone, self._ground_causes = site.machine.time_zone, site.stops.ground_causes
        timeline, self._has_clock = drive.track.timeline, True
        self.seen_s = np.array([span[:2] for span in drive.phases])  # when something was recorded
        if not drive.phases:
            # All that a window row tells is that the machine was boring at its moment.
            self.seen_s = row_times_s(site, tunnel.stretches)[:, None].repeat(2, axis=1)
            moments = self.seen_s[np.isfinite(self.seen_s[:, 0]), 0].tolist()
            timeline = Timeline((at_s, at_s + 1e-3, Phase.STEADY) for at_s in moments)
            self._has_clock = not has_bare_dates(site, tunnel.stretches)
        self._stops = Stops(timeline, drive.track.unseen, stop_causes(drive.notes), causes)

        dated = ((self.seen_s > DATED_S[0]) & (self.seen_s < DATED_S[1])).all(axis=1)
        self.is_dated = bool(dated.any())
        self.seen_s = self.seen_s[dated] if self.is_dated else self.seen_s
        self.records_s = first_s, last_s = float(self.seen_s.min()), float(self.seen_s.max())
        self._is_whole = asked[:2] == (-math.inf, math.inf)
        self._check(asked)
        self.from_s = asked.from_s if asked.from_s > first_s - _NEAR_RECORDS_S else first_s
        self.to_s = asked.to_s if asked.to_s < last_s + _NEAR_RECORDS_S else last_s

        spans = self._track.spans
        if self._is_whole:  # rows may have no time at all
            recorded_m = sum(span.length_m for span in spans if span.kind == "recorded")
            ends_m = spans[0].from_bored_m, spans[-1].to_bored_m
            self.advance = Advance(*ends_m, recorded_m, self._track.unseen, [], self._track.walked)
        else:
            self.advance = self._track.between(asked.from_s, asked.to_s)
        self.start_m, self.end_m = np.nan_to_num(
            self.advance[:2], nan=spans[0].from_bored_m
        ).tolist()
        own_m = [] if self._is_whole else self._track.ground_between(asked.from_s, asked.to_s)
        self.edges_m = np.ravel(own_m or [self.start_m, self.end_m])  # of its ground, in pairs

    def _check(self, asked: Asked) -> None:
        if not self.is_dated and not self._is_whole:
            raise UserError(
                "The logs have no dates, so no period can be chosen. Leave out --from and --to."
            )
        if asked.from_s > self.records_s[1] or asked.to_s <= self.records_s[0]:
            ends = (
                f"{datetime.fromtimestamp(s, ZoneInfo(self._zone)):%Y-%m-%d %H:%M}"
                for s in self.records_s
            )
            raise UserError(
                f"The records run from {' to '.join(ends)}. Give --from and --to within that."
            )

    @property
    def hours(self) -> float:
        return (self.to_s - self.from_s) / HOUR_S

    def holds(self) -> pl.Expr:
        """Whether a metre or stroke ended in it. A window row may lack a time."""
        if self._is_whole:
            return pl.lit(True)
        by_place = pl.col("bored_m").is_between(self.start_m, self.end_m, "right")
        return pl.col("end_time").is_between(*self.asked[:2], "left").fill_null(by_place)

    def hours_by_phase(self) -> dict[str, float]:
        """Empty where the logs have no time. Window rows have no phases."""
        if math.isnan(self.hours):
            return {}
        seconds = self._track.timeline.seconds(self.from_s, self.to_s)
        names = [*map(str, Phase), UNRECORDED] if self._drive.phases else [UNRECORDED]
        return {name: seconds.get(name, 0.0) / HOUR_S for name in names}

    def hours_by_cause(self) -> dict[str, float]:
        """Likewise. Between window rows, only time that was given a cause is known."""
        if math.isnan(self.hours):
            return {}
        hours = self._stops.hours_by_cause(self.from_s, self.to_s)
        if not self._drive.phases:
            hours |= dict.fromkeys(SUMS, 0.0) | {UNRECORDED: sum(hours[name] for name in SUMS)}
        return hours

    def stood(self, cause: Cause) -> bool:
        """Whether the machine stood at the time that a cause gives, as far as the records tell."""
        until_s = cause.until_s or cause.time_s
        if until_s < self.records_s[0] or cause.time_s > self.records_s[1]:
            return True
        if cause.until_s is None:
            return self._stops.holding(cause.time_s) is not None
        return any(stop.cause for stop in self._stops.between(cause.time_s, cause.until_s))

    def other_stops(self) -> list[Stop]:
        """Those so far whose cause is known, and is not the ground."""
        stops = self._stops.between(self.records_s[0], self.to_s) if self.is_dated else []
        return [stop for stop in stops if stop.cause and stop.cause not in self._ground_causes]

    def calendar(self) -> dict[str, pl.DataFrame]:
        """Each is cut short at the ends of the period."""
        days_s, shifts_s = (
            shift_edges(self.from_s, self.to_s, self._zone, *shift) if self.is_dated else []
            for shift in ((24, 0), self.asked[2:])
        )
        zone = ZoneInfo(self._zone)
        months = groupby(days_s[:-1], lambda at_s: datetime.fromtimestamp(at_s, zone).month)
        return {
            "months": self._parts([next(days) for _, days in months] + days_s[-1:]),
            "days": self._parts(days_s),
            "shifts": self._parts(shifts_s if self._has_clock or self.asked[2] == 24 else []),
        }

    def _parts(self, edges_s: Sequence[float]) -> pl.DataFrame:
        """With `gap_m`, the period's own ground that ends a gap which began in an earlier part."""
        rows, own = [], set(self.advance.own)
        for edge_s, next_s in pairwise(edges_s):
            if edge_s >= self.asked.to_s:
                break
            gone = self._track.between(max(edge_s, self.asked[0]), min(next_s, self.asked[1]))
            from_s, to_s = max(edge_s, self.from_s), min(next_s, self.to_s)
            seconds = self._track.timeline.seconds(from_s, to_s)
            cutting_s = sum(seconds.get(phase, 0.0) for phase in CUTTING)
            gained_m = gone.bored_m, *self._tunnel.ends(gone.from_bored_m, gone.to_bored_m)
            share = cutting_s / (to_s - from_s) if to_s > from_s else math.nan
            unrecorded = to_s <= self.records_s[0] or from_s >= self.records_s[1]
            if (gone.shared or unrecorded) and not gone.bored_m:  # it may have bored unseen
                gained_m, share, cutting_s = (math.nan,) * 3, math.nan, cutting_s or math.nan
            gap_m = sum(gap.length_m for gap in gone.shared if gap in own and gap.to_s < next_s)
            spent_h = cutting_s / HOUR_S, seconds[UNRECORDED] / HOUR_S
            rows.append(
                (from_s, to_s, *gained_m, *spent_h, utilisation(seconds), share, gap_m or math.nan)
            )
        timed = "cutting_h", "unrecorded_h", "utilisation", "boring_share"
        frame = self._frame(rows, ["bored_m", "from_m", "to_m", *timed, "gap_m"])
        return frame if self._drive.phases else frame.with_columns(pl.col(timed) * None)

    def unrecorded(self) -> pl.DataFrame:
        """Ground bored at some time in a gap. `own` is 0 where that reaches out of the period."""
        gaps = [(gap, 1) for gap in self.advance.own] + [(gap, 0) for gap in self.advance.shared]
        rows = [
            (g.from_s, g.to_s, g.length_m, *self._tunnel.ends(g.from_bored_m, g.to_bored_m), own)
            for g, own in sorted(gaps, key=lambda one: one[0].from_bored_m)
        ]
        return self._frame(rows, ["length_m", "from_m", "to_m", "own"]).cast({"own": pl.Int64})

    def stops(self) -> pl.DataFrame:
        """The longest, or their parts that have one cause, with the notes made in them."""
        stops = self._stops.between(self.from_s, self.to_s) if self.hours > 0 else []
        stops = sorted(stops if self._has_clock else [], key=lambda stop: stop.from_s - stop.to_s)
        rows, phases, notes = [], [], []
        noted = [n for n in self._drive.notes if n.kind != "mapping" and n.time_s]
        noted = [note for note in noted if note.kind != "stop" or note.text]
        for from_s, to_s, _ in stops[:_MOST_STOPS]:
            seconds = self._track.timeline.seconds(from_s, to_s)
            at_m = self._track.chainage_at(self._track.face_at((from_s + to_s) / 2), ending=True)
            rows.append((from_s, to_s, (to_s - from_s) / HOUR_S, at_m))
            phases.append(max(seconds, key=seconds.__getitem__))
            own = [n for n in noted if from_s <= (n.time_s or 0) <= to_s + _NOTED_WITHIN_S]
            noted = [note for note in noted if note not in own]
            notes.append([{"note": note.kind, "text": note.text} for note in own])
        kind = pl.List(pl.Struct({"note": pl.String, "text": pl.String}))
        return self._frame(rows, ["hours", "chainage_m"]).with_columns(
            cause=pl.Series([stop.cause for stop in stops[:_MOST_STOPS]], dtype=pl.String),
            phase=pl.Series(phases, dtype=pl.String),
            notes=pl.Series(notes, dtype=kind),
        )

    def _frame(self, rows: Sequence[Sequence[float]], columns: Sequence[str]) -> pl.DataFrame:
        """Each row begins with two times."""
        times = "start_time", "end_time"
        frame = pl.DataFrame(rows, dict.fromkeys([*times, *columns], pl.Float64), orient="row")
        return frame.fill_nan(None).with_columns(local_time(name, self._zone) for name in times)

"""When the drive will reach its end, from nothing that was recorded later than a given moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from edge_runtime.common.arrays import Floats
from edge_runtime.common.times import DAY_S
from edge_runtime.site.baseline import Expected
from edge_runtime.site.config import Site
from trainer.reports.ground.arrival import LEAST_WEEKS, Arrival, Classes, arrival, whole_weeks
from trainer.reports.ground.geology import shares_of
from trainer.reports.ground.pieces import BoredGround, Interval, painted
from trainer.reports.ground.progress import Period
from trainer.reports.ground.timing import NEW_DRIVE_M
from trainer.rock.labels import Label

NAMES = ("p10", "p50", "p90")
_WEEK_S = 7 * DAY_S
_MOST_CELLS = 20_000
_THROUGH_M = 0.5


@dataclass(frozen=True)
class Forecast:
    at_s: float
    past: Floats  # times, and where the face was then, as a chainage counted back from the face
    ahead_m: Floats  # likewise, from the face to the end
    arrival: Arrival

    def dates(self, time_zone: str) -> list[date]:
        times_s = self.at_s + DAY_S * self.arrival.days[:, -1]
        return [datetime.fromtimestamp(at_s, ZoneInfo(time_zone)).date() for at_s in times_s]


@dataclass(frozen=True)
class Forecaster:
    site: Site
    tunnel: BoredGround
    period: Period
    mapping: Sequence[Label]
    mapped: Sequence[Interval]
    tender: Sequence[Expected]

    def outlook(self) -> tuple[Forecast | None, dict[str, Any]]:
        """The forecast at the period's end, and its keys of ground.json."""
        with_last_record_s = min(self.period.to_s + 1e-3, self.period.asked.to_s)
        now, zone = self.at(with_last_record_s), self.site.machine.time_zone
        if isinstance(now, str):
            return None, {"forecast": None, "forecast_withheld": now}
        dates, before, moved = now.dates(zone), self.at(now.at_s - _WEEK_S), None
        if not isinstance(before, str):
            pairs = zip(NAMES, dates, before.dates(zone), strict=True)
            moved = {name: (new - old).days for name, new, old in pairs}
        figures = dict(zip(NAMES, map(date.isoformat, dates), strict=True)) | {
            "moved_days": moved,
            "end_chainage_m": self.site.machine.end_chainage_m,
            "left_m": float(np.ptp(now.arrival.bored_m)),
            "unseen_days": float(now.at_s - now.past[0, -1]) / DAY_S,
            "weeks": whole_weeks(now.past[0]),
            "by_class": now.arrival.by_class,
            "unmet_m": now.arrival.unmet_m,
        }
        return now, {"forecast": figures, "forecast_withheld": None}

    def at(self, at_s: float) -> Forecast | str:
        """Or the reason why there is none."""
        track, end_chainage_m = self.tunnel.track, self.site.machine.end_chainage_m
        if end_chainage_m is None:
            return "no_end"
        if not self.period.is_dated:
            return "no_dates"
        if not track.passes:
            return "no_chainage"
        time_s, bored_m = self._past(at_s)
        if not len(time_s):
            return "few_weeks"
        face_m = float(bored_m[-1])
        chainage_m = track.chainage_at(face_m, ending=True)
        end_m = face_m + track.forward * (end_chainage_m - chainage_m)
        if not end_m > face_m + _THROUGH_M:
            return "reached"
        if whole_weeks(time_s) < LEAST_WEEKS:
            return "few_weeks"

        # A walk through ground that is already open is neither progress nor work to do.
        walks_m = [(w.from_bored_m, w.to_bored_m) for w in track.walked if w.to_bored_m <= face_m]
        declared_m = face_m + track.forward * (np.ravel(self.site.boring.walked) - chainage_m)
        walks_m += np.sort(declared_m.reshape(-1, 2)).clip(face_m, end_m).tolist()
        walk_ends_m = np.maximum.accumulate(np.ravel(sorted(map(tuple, walks_m))))
        knots_m = np.array([track.spans[0].from_bored_m, *walk_ends_m, end_m])
        cut_m = np.cumsum(np.diff(knots_m, prepend=0) * (np.arange(len(knots_m)) % 2))
        classes = self._classes(float(bored_m[0]), face_m, end_m)
        if classes:
            classes = classes._replace(edges_m=np.interp(classes.edges_m, knots_m, cut_m))
        found = arrival(time_s, np.interp(bored_m, knots_m, cut_m), cut_m[-1], classes)
        if found is None:
            return "no_progress"
        past = np.array([time_s, chainage_m + track.forward * (bored_m - face_m)])
        ahead_m = np.append(np.interp(found.bored_m[:-1], cut_m, knots_m), end_m)
        ahead_m = chainage_m + track.forward * (ahead_m - face_m)
        return Forecast(at_s, past, ahead_m, found)

    def _past(self, at_s: float) -> Floats:
        """Times and distances bored, up to the last record. A gap is crossed at an even pace."""
        track, seen_s = self.tunnel.track, self.period.seen_s
        if not len(seen_s := seen_s[seen_s[:, 0] < at_s]):
            return np.empty((2, 0))
        last_s = min(float(seen_s.max()), at_s)
        ends = np.array([(span.to_s, span.to_bored_m, span.offset_m) for span in track.spans])
        ends = ends[(ends[:, 0] >= self.period.records_s[0]) & (ends[:, 0] < at_s)]
        steps = np.abs(np.diff(ends, axis=0))
        moves = np.flatnonzero((steps[:, 0] > _WEEK_S) & (steps[:, 2] > NEW_DRIVE_M))
        if not len(ends := ends[moves.max(initial=-1) + 1 :, :2]):  # since the last new drive
            return np.empty((2, 0))
        past: Floats = np.fmax.accumulate([*ends.tolist(), (last_s, track.face_at(at_s))]).T
        return past

    def _classes(self, start_m: float, face_m: float, end_m: float) -> Classes | None:
        if not (self.tender and self.mapping):
            return None
        track, names = self.tunnel.track, self.site.rock.classes
        edges_m = np.linspace(start_m, end_m, min(int(end_m - start_m), _MOST_CELLS) + 2)
        middles_m = (edges_m[:-1] + edges_m[1:]) / 2
        behind_m = middles_m.clip(max=face_m)
        chainages_m = np.array([track.chainage_at(at_m, ending=True) for at_m in behind_m.tolist()])
        chainages_m += track.forward * (middles_m - behind_m)
        tendered = [(one.from_m, one.to_m, number) for number, one in enumerate(self.tender)]

        def shares(
            records: Sequence[Label] | Sequence[Expected], lane: Sequence[Interval], at_m: Floats
        ) -> Floats:
            table = [[dict(shares_of(one)).get(name, 0.0) for name in names] for one in records]
            numbers = painted(lane, at_m).fill_null(-1).to_numpy()
            return np.asarray(np.array([*table, [0.0] * len(names)])[numbers])

        rates = [
            [
                x.advance_m_day
                for x in self.tender
                if shares_of(x) == ((name, 1),) and x.advance_m_day
            ]
            for name in names
        ]
        return Classes(
            edges_m,
            shares(self.mapping, self.mapped, middles_m),
            shares(self.tender, tendered, chainages_m),
            np.array([np.median(some) if some else np.nan for some in rates]),
        )

"""All that the ground report says, as plain figures and tables. The JSON is just these."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl
from msgspec import to_builtins

from edge_runtime.boring.progress import CUTTING, UNRECORDED, utilisation
from edge_runtime.boring.stops import BORING, CYCLE, UNEXPLAINED, Cause
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.text import quoted
from edge_runtime.models.estimate import STARTER_SERIAL, Estimate, Withheld
from edge_runtime.site.baseline import Expected
from edge_runtime.site.config import Site
from trainer.evaluation.starter_ground import starter_was_fitted_on
from trainer.evaluation.weak_line import line_to_set
from trainer.logs.drive import Drive
from trainer.logs.track import local_time
from trainer.logs.window_places import has_places
from trainer.reports.ground import claim, frames, geology
from trainer.reports.ground.cutters import changes_in, cutters_by_class
from trainer.reports.ground.forecast import Forecast, Forecaster
from trainer.reports.ground.pieces import BoredGround, length_m, painted, runs
from trainer.reports.ground.progress import Asked, Period
from trainer.reports.ground.scorecard import class_scores, number_scores
from trainer.reports.ground.stop_table import no_stop_then
from trainer.reports.ground.timing import timed
from trainer.rock.labels import CLASS_TARGET, RockLog

_DECIMALS = 4
_UNFAMILIAR = Withheld("unfamiliar", "The ground is unlike any that the model has seen.")


class Estimates(NamedTuple):
    """One for each metre of the drive."""

    source: str  # "cab", "model" or "starter"
    values: Sequence[Estimate | None]
    trained_to_m: float | None = None  # up to this chainage, the model has seen the answers


class Given(NamedTuple):
    """What the office's own tables say."""

    rock: RockLog
    tender: Sequence[Expected]
    causes: Sequence[tuple[str, Cause]]  # each with its file and row


@dataclass(frozen=True)
class Contents:
    site: Site
    figures: dict[str, Any]
    tables: dict[str, pl.DataFrame]
    tunnel: BoredGround
    pieces: pl.DataFrame  # of the period, each with its metre's values
    forecast: Forecast | None
    findings: list[Event]  # its own, which reading the files could not show

    @property
    def targets(self) -> list[str]:
        """The numbers that were estimated."""
        return [n.removesuffix("_low") for n in self.pieces.columns if n.endswith("_low")]

    @property
    def phases(self) -> pl.DataFrame:
        return _ranked("phase", self.figures["hours_by_phase"], [], [UNRECORDED])

    @property
    def causes(self) -> pl.DataFrame:
        hours = self.figures["hours_by_cause"]
        return _ranked("cause", hours, [BORING, CYCLE], [UNEXPLAINED, UNRECORDED])

    def as_json(self) -> dict[str, Any]:
        times = pl.selectors.datetime().dt.to_string("%Y-%m-%dT%H:%M:%S%:z")
        tables = {name: one.with_columns(times).to_dicts() for name, one in self.tables.items()}
        ends = {n: at.isoformat() for n, at in self.figures.items() if isinstance(at, datetime)}
        return self.figures | ends | tables


def _ranked(
    column: str, hours: dict[str, float], first: list[str], last: list[str]
) -> pl.DataFrame:
    names = [*first, *sorted(hours.keys() - {*first, *last}, key=lambda n: (-hours[n], n)), *last]
    rows = [(name, hours[name]) for name in names if hours.get(name)]
    frame = pl.DataFrame(rows, {column: str, "hours": float}, orient="row")
    return frame.with_columns(share=pl.col("hours") / pl.sum("hours"))


def gather(
    drive: Drive, site: Site, given: Given, estimates: Estimates, scored: Estimates, asked: Asked
) -> Contents:
    """`estimates` go into the strip log and the sums, and `scored` into the scorecard."""
    rock, baseline, causes = given
    zone, mapping = site.machine.time_zone, rock.labels.get(CLASS_TARGET, [])
    if baseline:
        _check_order(
            site, [*(one.rock_class for one in baseline), *(str(x.value) for x in mapping)]
        )
    tunnel = BoredGround(drive)
    period = Period(drive, tunnel, site, asked, [cause for _, cause in causes])
    not_stops = no_stop_then([place for place, cause in causes if not period.stood(cause)])
    lanes = {
        "label": tunnel.labelled(mapping),
        "tender": tunnel.along([(x.from_m, x.to_m, n) for n, x in enumerate(baseline)]),
        "stratum": tunnel.labelled(rock.lithology),
    }
    forecast, outlook = Forecaster(
        site, tunnel, period, mapping, lanes["label"], baseline
    ).outlook()
    metres = frames.measured(drive)
    estimated = frames.estimated(estimates.values)
    values = metres.drop("from_m", "bored_m", "end_time").hstack(estimated)
    whole = frames.with_records(tunnel.pieces(period.edges_m.tolist(), lanes), rock, baseline)
    whole = whole.join(values, "row", "left", maintain_order="left")
    whole = timed(whole, period, goes_on=outlook["forecast_withheld"] != "reached")
    pieces = whole.filter("own")
    samples = frames.sample_table(rock, tunnel)

    tested = period.holds()
    if scored.trained_to_m is not None:
        tested &= site.machine.forward * (pl.col("from_m") - scored.trained_to_m) >= 0
    if scored.source == "cab":  # it showed nothing for metres that only a log holds
        tested &= pl.lit(pl.Series([m.stretch.metre in drive.shown for m in drive.metres]))
    card = metres.hstack(frames.estimated(scored.values))
    numbers = {name: painted(lane, tunnel.middles_m) for name, lane in lanes.items()}
    card = frames.with_records(card.with_columns(**numbers, tested=tested), rock, baseline)

    classes = geology.by_class(whole, site.rock)
    worse = claim.worse_stretches(whole, mapping, site.rock)
    sampled_here = pl.col("bored_m").is_between(period.start_m, period.end_m)
    noted_then = pl.col("time").fill_null(0).is_between(asked.from_s, asked.to_s, "left")
    tables = {
        **period.calendar(),
        "unrecorded": period.unrecorded(),
        "stops": period.stops(),
        "classes": classes,
        "cutters": cutters_by_class(whole, drive.notes, period, site),
        "warned_zones": geology.warned_zones(pieces, site.rock),
        "weak_stretches": geology.weak_stretches(pieces, site.rock),
        "unmapped": geology.unmapped_stretches(pieces),
        "corrections": geology.corrections(pieces),
        "lithology": runs(pieces, pl.col("lithology").is_not_null(), ["lithology"]),
        "against_baseline": claim.against_tender(whole, site.rock),
        "worse_than_baseline": worse,
        "class_scores": class_scores(card, drive.metres, mapping, site),
        "number_scores": number_scores(card, drive.metres, samples, site),
        "sample_next": geology.sample_next(pieces, metres, samples),
        "samples": samples.filter(sampled_here).drop("row"),
        "notes": frames.note_table(drive).filter(noted_then).with_columns(local_time("time", zone)),
        "strip": geology.strip_table(pieces, estimated.columns[1:]),
        "strokes": frames.stroke_table(drive, site)
        .filter(period.holds())
        .with_columns(local_time("start_time", zone), local_time("end_time", zone))
        .drop("bored_m"),
    }

    def sum_m(where: pl.Expr) -> float:
        return float(pieces.select(length_m(where)).item())

    poorer, gone, days = claim.steps_poorer(site.rock), period.advance, tables["days"]
    by_phase, changes = period.hours_by_phase(), changes_in(drive.notes, period)
    cutting_h = sum(by_phase[phase] for phase in CUTTING) if drive.phases else math.nan
    in_days_m = float(days["bored_m"].sum()), float(days["gap_m"].sum())
    ends = pl.DataFrame({"at": [period.from_s, period.to_s]}).select(local_time("at", zone))["at"]
    good = card.filter(pl.col("mapped").is_in([*{*site.rock.classes} - {*site.rock.weak_classes}]))
    good_metres, tested_metres = (
        [drive.metres[row] for row in some["row"]] for some in (good, card.filter("tested"))
    )
    from_m, to_m = tunnel.ends(period.start_m, period.end_m)
    rings = pieces.get_column("ring", default=pl.Series([])).drop_nulls()
    named = classes.drop_nulls("rock_class")
    at_points = [label for label in mapping if label.is_point and label.row is None]
    has_estimates = any(pieces[name].count() for name in estimated.columns)
    figures = {
        "machine": site.machine.name,
        "time_zone": zone,
        "start_time": ends[0],
        "end_time": ends[1],
        "has_chainage": has_places(site) and bool(drive.track.passes),
        "from_m": from_m,
        "to_m": to_m,
        "rings": [rings[0], rings[-1]] if len(rings) else None,
        "bored_m": gone.bored_m,
        "recorded_m": gone.recorded_m,
        "unrecorded_m": gone.bored_m - gone.recorded_m,
        "shared_m": float(sum(gap.length_m for gap in gone.shared)),
        "walked_m": float(sum(walk.length_m for walk in gone.walked)),
        "between_days_m": in_days_m[1],
        "undated_m": max(gone.bored_m - sum(in_days_m), 0.0),
        "hours_by_phase": by_phase,
        "hours_by_cause": period.hours_by_cause(),
        "utilisation": utilisation(by_phase),
        "boring_share": cutting_h / period.hours if period.hours > 0 else None,
        **outlook,
        "metres_by_class": {
            source: {c: m for c, m in named.select("rock_class", f"{source}_m").iter_rows() if m}
            for source in geology.CLASS_SOURCES
        },
        "metres_without_class": {s: classes[f"{s}_m"][-1] for s in geology.CLASS_SOURCES},
        "compared_with_baseline_m": sum_m(poorer.is_not_null()) if baseline else None,
        "worse_than_baseline_m": sum_m(poorer > 0) if baseline else None,
        "better_than_baseline_m": sum_m(claim.is_better(site.rock)) if baseline else None,
        "worse_inferred_m": sum_m((poorer > 0) & pl.col("inferred")) if baseline else None,
        "days_lost": _total(worse["days_lost"]) if baseline else None,
        "other_stops_days": _total(worse["other_stops_days"]) if baseline else None,
        "cutters_changed": sum(note.cutters or 0 for note in changes),
        "changes_not_counted": sum(note.cutters is None for note in changes),
        "warned_m": {flag: sum_m(pl.col(flag) == 1) for flag in geology.WARNINGS},
        "fault_m": sum_m(pl.col("fault").is_not_null()),
        "regular_torque_ratio": site.machine.regular_torque_ratio,
        "estimated_by": estimates.source if has_estimates else None,
        "class_withheld": None if pieces["estimated"].count() else _why_no_class(estimates),
        "scored": scored.source,
        "scored_after_m": scored.trained_to_m,
        "starter_fitted_here": STARTER_SERIAL in {one.model for one in scored.values if one}
        and starter_was_fitted_on(tested_metres, site),
        "weak_ground_line": line_to_set(drive.metres, good_metres, site),
        "models": sorted({one.model for one in estimates.values if one}),
        "rock_files": rock.files,
        "mapped_at_points": len(at_points),
        "conversions": rock.conversions,
        "unused_columns": rock.unused_columns,
        "disagreements": list(dict.fromkeys(rock.disagreements)),
        "left_out": rock.left_out,
        "findings": [
            one.text for one in (*drive.findings, *rock.findings, *not_stops) if one.level != "info"
        ],
    }
    rounding = pl.selectors.float().fill_nan(None).round(_DECIMALS)
    tables = {name: table.with_columns(rounding) for name, table in tables.items()}
    plain = _plain(to_builtins(figures, builtin_types=[datetime]))
    return Contents(site, plain, tables, tunnel, pieces, forecast, not_stops)


def _total(days: pl.Series) -> float | None:
    """None where there are stretches, but no figure for any of them."""
    return float(days.sum()) if days.count() or days.is_empty() else None


def _check_order(site: Site, names: Sequence[str]) -> None:
    if odd := next((name for name in names if name not in site.rock.classes), None):
        raise UserError(
            f"{site.path}: nothing says whether the class {quoted(odd)} is better or poorer than "
            "another, so the tender cannot be compared. List the classes, best first, as "
            "classes under [rock], and set weak_from."
        )


def _why_no_class(estimates: Estimates) -> Withheld | None:
    reasons = Counter(
        one.withheld.get(CLASS_TARGET, _UNFAMILIAR if one.familiar is False else None)
        for one in estimates.values
        if one
    )
    return max(reasons, key=reasons.__getitem__, default=None)


def _plain(value: Any) -> Any:
    match value:
        case dict():
            return {key: _plain(one) for key, one in value.items()}
        case list() | tuple():
            return list(map(_plain, value))
        case float():
            return round(value, _DECIMALS) + 0.0 if math.isfinite(value) else None
        case str():
            return value.encode(errors="replace").decode()  # a file's name may not encode
    return value

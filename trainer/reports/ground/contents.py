"""All that the report says, as plain figures and tables. The JSON is these, as they stand."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec import to_builtins

from edge_runtime.boring.progress import UNRECORDED
from edge_runtime.common.errors import UserError
from edge_runtime.common.text import quoted
from edge_runtime.models.estimate import Estimate, Withheld
from edge_runtime.site.baseline import Expected
from edge_runtime.site.config import Site
from trainer.logs.drive import Drive
from trainer.logs.window_places import has_places
from trainer.reports.ground import frames, geology
from trainer.reports.ground.pieces import BoredGround, length_m, painted, runs
from trainer.reports.ground.progress import Period, local_time
from trainer.reports.ground.scorecard import class_scores, number_scores
from trainer.rock.labels import CLASS_TARGET, RockLog

_DECIMALS = 4
_UNFAMILIAR = Withheld("unfamiliar", "The ground is unlike any that the model has seen.")


class Estimates(NamedTuple):
    """One for each metre of the drive."""

    source: str  # "cab", "model" or "starter"
    values: Sequence[Estimate | None]
    trained_to_m: float | None = None  # up to this chainage, the model has seen the answers


class Asked(NamedTuple):
    from_s: float
    to_s: float
    shift_hours: int
    shift_start_hour: int


@dataclass(frozen=True)
class Contents:
    site: Site
    figures: dict[str, Any]
    tables: dict[str, pl.DataFrame]
    tunnel: BoredGround
    pieces: pl.DataFrame  # of the period, each with its metre's values

    @property
    def targets(self) -> list[str]:
        """The numbers that were estimated."""
        return [n.removesuffix("_low") for n in self.pieces.columns if n.endswith("_low")]

    @property
    def phases(self) -> pl.DataFrame:
        hours = [item for item in self.figures["hours_by_phase"].items() if item[1]]
        frame = pl.DataFrame(hours, {"phase": str, "hours": float}, orient="row")
        frame = frame.sort(pl.col("phase") == UNRECORDED, -pl.col("hours"))
        return frame.with_columns(share=pl.col("hours") / pl.sum("hours"))

    def as_json(self) -> dict[str, Any]:
        times = pl.selectors.datetime().dt.to_string("%Y-%m-%dT%H:%M:%S%:z")
        tables = {name: one.with_columns(times).to_dicts() for name, one in self.tables.items()}
        ends = {n: at.isoformat() for n, at in self.figures.items() if isinstance(at, datetime)}
        return self.figures | ends | tables


def gather(
    drive: Drive,
    site: Site,
    rock: RockLog,
    baseline: Sequence[Expected],
    estimates: Estimates,
    scored: Estimates,
    asked: Asked,
) -> Contents:
    """`estimates` go into the strip log and the sums, and `scored` into the scorecard."""
    zone, mapping = site.machine.time_zone, rock.labels.get(CLASS_TARGET, [])
    if baseline:
        _check_order(
            site, [*(one.rock_class for one in baseline), *(str(x.value) for x in mapping)]
        )
    tunnel = BoredGround(drive, site.machine.forward)
    period = Period(drive, tunnel, zone, asked.from_s, asked.to_s)
    lanes = {
        "mapped": tunnel.labelled(mapping, [str(label.value) for label in mapping]),
        "baseline": tunnel.along([(one.from_m, one.to_m, one.rock_class) for one in baseline]),
        "lithology": tunnel.labelled(rock.lithology, [label.shown for label in rock.lithology]),
    }
    middles_m = np.array([s.bored_m - s.covered_m / 2 for s in tunnel.stretches])
    metres = frames.measured(drive)
    estimated = frames.estimated(estimates.values)
    values = metres.drop("from_m", "bored_m", "end_time").hstack(estimated)
    pieces = tunnel.pieces(period.start_m, period.end_m, lanes)
    pieces = pieces.join(values, "row", "left", maintain_order="left")
    samples = frames.sample_table(rock, tunnel)

    tested = period.holds()
    if scored.trained_to_m is not None:
        tested &= site.machine.forward * (pl.col("from_m") - scored.trained_to_m) >= 0
    card = metres.hstack(frames.estimated(scored.values))
    card = card.with_columns(*painted(lanes, middles_m), tested=tested)

    classes = geology.by_class(pieces, site.rock)
    sampled_here = pl.col("bored_m").is_between(period.start_m, period.end_m)
    noted_then = pl.col("time").fill_null(0).is_between(asked.from_s, asked.to_s, "left")
    tables = {
        "days": period.shifts(24, 0),
        "shifts": period.shifts(asked.shift_hours, asked.shift_start_hour),
        "unrecorded": period.unrecorded(),
        "stops": period.stops(),
        "classes": classes,
        "warned_zones": geology.warned_zones(pieces, site.rock),
        "weak_stretches": geology.weak_stretches(pieces, site.rock),
        "unmapped": geology.unmapped_stretches(pieces),
        "corrections": geology.corrections(pieces),
        "lithology": runs(pieces, pl.col("lithology").is_not_null(), ["lithology"]),
        "against_baseline": geology.against_tender(pieces, site.rock),
        "worse_than_baseline": geology.worse_stretches(pieces, site.rock),
        "class_scores": class_scores(card, drive.metres, mapping, site),
        "number_scores": number_scores(card, drive.metres, samples, site),
        "sample_next": geology.sample_next(pieces, metres, samples),
        "samples": samples.filter(sampled_here).drop("row"),
        "notes": frames.note_table(drive).filter(noted_then).with_columns(local_time("time", zone)),
        "strip": geology.strip_table(pieces),
        "strokes": frames.stroke_table(drive, site)
        .filter(period.holds())
        .with_columns(local_time("start_time", zone), local_time("end_time", zone))
        .drop("bored_m"),
    }

    def sum_m(where: pl.Expr) -> float:
        return float(pieces.select(length_m(where)).item())

    poorer, bored_m = geology.steps_poorer(site.rock), period.end_m - period.start_m
    ends = pl.DataFrame({"at": [period.from_s, period.to_s]}).select(local_time("at", zone))["at"]
    from_m, to_m = tunnel.ends(period.start_m, period.end_m)
    named = classes.drop_nulls("rock_class")
    at_points = [label for label in mapping if label.is_point and label.row is None]
    has_estimates = any(pieces[name].count() for name in estimated.columns)
    figures = {
        "machine": site.machine.name,
        "time_zone": zone,
        "start_time": ends[0],
        "end_time": ends[1],
        "has_chainage": has_places(site),
        "from_m": from_m,
        "to_m": to_m,
        "bored_m": bored_m,
        "recorded_m": period.recorded_m,
        "unrecorded_m": max(bored_m - period.recorded_m, 0.0),
        "undated_m": max(period.recorded_m - float(tables["days"]["bored_m"].sum()), 0.0),
        "hours_by_phase": period.hours_by_phase(),
        "utilisation": period.utilisation(),
        "metres_by_class": {
            source: {c: m for c, m in named.select("rock_class", f"{source}_m").iter_rows() if m}
            for source in geology.CLASS_SOURCES
        },
        "metres_without_class": {s: classes[f"{s}_m"][-1] for s in geology.CLASS_SOURCES},
        "compared_with_baseline_m": sum_m(poorer.is_not_null()) if baseline else None,
        "worse_than_baseline_m": sum_m(poorer > 0) if baseline else None,
        "better_than_baseline_m": sum_m(poorer < 0) if baseline else None,
        "warned_m": {flag: sum_m(pl.col(flag) == 1) for flag in geology.WARNINGS},
        "fault_m": sum_m(pl.col("fault").is_not_null()),
        "regular_torque_ratio": site.machine.regular_torque_ratio,
        "estimated_by": estimates.source if has_estimates else None,
        "class_withheld": None if pieces["estimated"].count() else _why_no_class(estimates),
        "scored": scored.source,
        "scored_after_m": scored.trained_to_m,
        "models": sorted({one.model for one in estimates.values if one}),
        "rock_files": rock.files,
        "mapped_at_points": len(at_points),
        "conversions": rock.conversions,
        "unused_columns": rock.unused_columns,
        "disagreements": list(dict.fromkeys(rock.disagreements)),
        "left_out": rock.left_out,
        "findings": [one.text for one in (*drive.findings, *rock.findings) if one.level != "info"],
    }
    rounding = pl.selectors.float().fill_nan(None).round(_DECIMALS)
    tables = {name: table.with_columns(rounding) for name, table in tables.items()}
    plain = _plain(to_builtins(figures, builtin_types=[datetime]))
    return Contents(site, plain, tables, tunnel, pieces)


def _check_order(site: Site, names: Sequence[str]) -> None:
    if odd := next((name for name in names if name not in site.rock.classes), None):
        raise UserError(
            f"{site.path}: nothing says whether the class {quoted(odd)} is better or poorer than "
            "another, so the baseline cannot be compared. List the classes, best first, as "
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

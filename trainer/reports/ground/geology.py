"""The tables on the ground: classes, warned zones, and where to sample next."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from edge_runtime.boring.records import INDICES
from edge_runtime.common.arrays import Floats
from edge_runtime.site.baseline import Expected
from edge_runtime.site.rock import Rock
from edge_runtime.site.rock_table import Shares
from trainer.reports.ground.pieces import extent, length_m, runs
from trainer.reports.ground.timing import rates
from trainer.rock.labels import Label

CLASS_SOURCES = ("mapped", "baseline", "estimated")
WARNINGS = ("weak_ground", "high_friction")
_LOADS = ("thrust_kn", "torque_knm", "penetration_mm_rev")
_BLOCK_M, _SUGGESTIONS, _APART_M = 5.0, 5, 20.0
_LEAST_ROWS = 3  # one stroke's loads can be odd for reasons other than the rock
_LEAST_SPREAD = 0.05  # of a logarithm: a load that the drivers held steady tells little
_ALIKE = 0.25  # spreads; ground that is nearer than this to a sample is not worth another

_MAPPED = pl.col("mapped").is_not_null()
_SHARES = pl.List(pl.Struct({"name": pl.String, "share": pl.Float64}))


def shares_of(record: Label | Expected) -> Shares:
    name = record.rock_class if isinstance(record, Expected) else str(record.value)
    return record.shares or ((name, 1.0),)


def share_column(name: str, records: Sequence[Label] | Sequence[Expected]) -> pl.Series:
    rows = [[{"name": n, "share": share} for n, share in shares_of(one)] for one in records]
    return pl.Series(name, rows, _SHARES)


def in_shares(pieces: pl.DataFrame, lane: str) -> pl.DataFrame:
    """A piece that holds several classes in this lane becomes one for each, with its share."""
    if (column := f"{lane}_shares") not in pieces.columns:
        return pieces
    share = pl.col(column).struct
    return pieces.explode(column).with_columns(
        share.field("name").alias(lane), pl.col("length_m") * share.field("share").fill_null(1)
    )


def classes_met(pieces: pl.DataFrame, rock: Rock) -> list[str]:
    """The site's classes, and then any other names that its tables use."""
    names = {name for source in CLASS_SOURCES for name in pieces[source].drop_nulls().unique()}
    return [*rock.classes, *sorted(names - {*rock.classes})]


def by_class(drive: pl.DataFrame, rock: Rock) -> pl.DataFrame:
    """The last row is the ground that has no class. Rates are those in the mapped class."""
    own = drive.filter("own")
    lanes = {
        s: in_shares(own.select(pl.col(f"^{s}(_shares)?$"), "length_m"), s) for s in CLASS_SOURCES
    }
    unmixed = drive.filter(pl.col("mapped_shares").list.len().fill_null(1) == 1)
    rows = []
    for name in [*classes_met(own, rock), None]:
        row = pl.select(rock_class=pl.lit(name, pl.String))
        for source, lane in lanes.items():
            row = row.hstack(
                lane.select(length_m(pl.col(source).eq_missing(name)).alias(f"{source}_m"))
            )
        in_class = unmixed.filter(pl.col("mapped").eq_missing(name))
        rows.append(row.hstack(in_class.select(**rates(of_stretch=False))))
    return pl.concat(rows)


def corrections(pieces: pl.DataFrame) -> pl.DataFrame:
    """Where a survey or a new drive made the chainage jump."""
    jumps = pieces.select("section", from_m=pl.col("to_m").shift(), to_m="from_m")
    return jumps.filter(pl.col("section").diff() > 0).drop("section")


def strip_table(pieces: pl.DataFrame, estimates: Sequence[str]) -> pl.DataFrame:
    """A row wherever a lane of the strip log changes, with the means of its curves."""
    lanes = ["lithology", "baseline", "mapped", "estimated", *WARNINGS]
    means = {
        name: (pl.col(name) * pl.col("length_m")).sum() / length_m(pl.col(name).is_not_null())
        for name in (*INDICES, *estimates)
    }
    return runs(pieces, pl.col("length_m") > 0, lanes, **rates(of_stretch=True), **means)


def unmapped_stretches(pieces: pl.DataFrame) -> pl.DataFrame:
    return runs(pieces, ~_MAPPED, warned_m=_warned_m(*WARNINGS))


def _warned_m(*flags: str) -> pl.Expr:
    """Null where none of the ground could be judged."""
    warned = pl.any_horizontal(pl.col(*flags) == 1)
    return pl.when(warned.count() > 0).then(length_m(warned))


def warned_zones(pieces: pl.DataFrame, rock: Rock) -> pl.DataFrame:
    """Weak rock mapped anywhere in a zone bears it out. To refute it, half must be mapped."""
    weak_m = length_m(pl.col("mapped").is_in(rock.weak_classes))
    good_m = length_m(pl.col("mapped").is_in([*{*rock.classes} - {*rock.weak_classes}]))
    verdict = (
        pl.when(weak_m > 0)
        .then(pl.lit("weak"))
        .when(good_m >= pl.sum("length_m") / 2)
        .then(pl.lit("good"))
        .otherwise(pl.lit("unmapped"))
    )
    mapped = pl.col("mapped").drop_nulls().unique(maintain_order=True).str.join(", ")
    known = pl.when(_MAPPED.any())
    sums = {"mapped": known.then(mapped), "mapped_weak_m": known.then(weak_m), "verdict": verdict}
    zones = (
        runs(pieces, pl.col(flag) == 1, (), start_m=pl.first("start_m"), **sums).select(
            pl.lit(flag).alias("warning"), pl.all()
        )
        for flag in WARNINGS
    )
    return pl.concat(zones).sort("start_m", maintain_order=True).drop("start_m")


def weak_stretches(pieces: pl.DataFrame, rock: Rock) -> pl.DataFrame:
    """Each stretch that was mapped weak, so that the warnings' misses are seen too."""
    weak = pl.col("mapped").is_in(rock.weak_classes)
    return runs(pieces, weak, warned_m=_warned_m("weak_ground"))


def sample_next(pieces: pl.DataFrame, metres: pl.DataFrame, samples: pl.DataFrame) -> pl.DataFrame:
    """The stretches whose loads are least like those at the samples, and of each other.

    Unlikeness is the distance between logarithms of the loads, in standard deviations of the drive.
    """
    cut = pl.all_horizontal(pl.col(*_LOADS) > 0)
    blocks = (
        pieces.filter(cut)
        .group_by("section", pl.col("start_m") // _BLOCK_M, maintain_order=True)
        .agg(
            *extent(pieces),
            pl.sum("length_m"),
            pl.col("mapped").drop_nulls().first(),
            pl.median(*_LOADS),
            rows=pl.n_unique("row"),
        )
        .filter(pl.col("rows") >= pl.median("rows").clip(None, _LEAST_ROWS))
        .drop("rows", "section")
    )
    spread = np.ones(len(_LOADS))
    if len(blocks):
        spread = np.log(metres.filter(cut).select(_LOADS).to_numpy()).std(axis=0)

    def places(frame: pl.DataFrame) -> Floats:
        loads = frame.filter(cut).select(_LOADS).to_numpy()
        return np.asarray(np.log(loads) / np.maximum(spread, _LEAST_SPREAD))

    points, away = places(blocks), np.full(len(blocks), np.inf)
    for sample in places(metres[samples["row"].drop_nulls().unique()]):
        away = np.minimum(away, np.linalg.norm(points - sample, axis=1))
    unlikeness, along_m = away.copy(), _BLOCK_M * blocks["start_m"].to_numpy()
    away[np.isin(blocks["start_m"], samples["bored_m"] // _BLOCK_M)] = 0
    chosen: list[int] = []
    while len(chosen) < _SUGGESTIONS and away.max(initial=0) > _ALIKE:
        best = int(away.argmax())
        if np.isinf(away[best]):  # with nothing sampled, begin with the commonest ground
            best = int(np.linalg.norm(points - np.median(points, axis=0), axis=1).argmin())
        chosen.append(best)
        away = np.minimum(away, np.linalg.norm(points - points[best], axis=1))
        away[np.abs(along_m - along_m[best]) < _APART_M] = 0
    unlike = pl.Series("unlikeness", unlikeness).replace(np.inf, None)
    return blocks.drop("start_m").with_columns(unlike)[chosen]

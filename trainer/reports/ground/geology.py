"""The tables on the ground: classes, warned zones, the tender, and where to sample next."""

import numpy as np
import polars as pl

from edge_runtime.boring.records import INDICES
from edge_runtime.common.arrays import Floats
from edge_runtime.models.estimate import WEAK_CHANCE
from edge_runtime.site.rock import Rock
from trainer.reports.ground.pieces import length_m, runs

CLASS_SOURCES = ("mapped", "baseline", "estimated")
WARNINGS = ("weak_ground", "high_friction")
_LOADS = ("thrust_kn", "torque_knm", "penetration_mm_rev")
_BLOCK_M, _SUGGESTIONS, _APART_M = 5.0, 5, 20.0
_LEAST_ROWS = 3  # one stroke's loads can be odd for reasons other than the rock
_LEAST_SPREAD = 0.05  # of a logarithm: a load that the drivers held steady tells little
_ALIKE = 0.25  # spreads; ground that is nearer than this to a sample is not worth another

_MAPPED = pl.col("mapped").is_not_null()
_SPEED = pl.col("speed_mm_min")
# Both are distance over time: while cutting, and by the calendar with every stop counted.
_RATES = {
    "speed_mm_min": length_m(_SPEED > 0) / (pl.col("length_m") / _SPEED).filter(_SPEED > 0).sum(),
    "advance_m_day": pl.when(pl.sum("hours") > 0).then(24 * pl.sum("length_m") / pl.sum("hours")),
}


def classes_met(pieces: pl.DataFrame, rock: Rock) -> list[str]:
    """The site's classes, and then any other names that its tables use."""
    names = {name for source in CLASS_SOURCES for name in pieces[source].drop_nulls().unique()}
    return [*rock.classes, *sorted(names - {*rock.classes})]


def by_class(pieces: pl.DataFrame, rock: Rock) -> pl.DataFrame:
    """The last row is the ground that has no class. Rates are those in the mapped class."""
    rows = []
    for name in [*classes_met(pieces, rock), None]:
        lengths = {f"{s}_m": length_m(pl.col(s).eq_missing(name)) for s in CLASS_SOURCES}
        rates = pieces.filter(pl.col("mapped").eq_missing(name)).select(**_RATES)
        rows.append(pieces.select(rock_class=pl.lit(name, pl.String), **lengths).hstack(rates))
    return pl.concat(rows)


def steps_poorer(rock: Rock) -> pl.Expr:
    """By how many classes the mapping is poorer than the tender. Null where either is silent."""
    mapped, baseline = (
        pl.col(lane).replace_strict(rock.classes, range(len(rock.classes)), default=None)
        for lane in ("mapped", "baseline")
    )
    return mapped - baseline


def against_tender(pieces: pl.DataFrame, rock: Rock) -> pl.DataFrame:
    """Only ground that has both a mapping and a baseline, so that like is compared with like."""
    both = by_class(pieces.filter(steps_poorer(rock).is_not_null()), rock).drop_nulls("rock_class")
    expected, met = pl.col("baseline_m"), pl.col("mapped_m")
    return both.filter(expected + met > 0).select(
        "rock_class", expected_m=expected, encountered_m=met, difference_m=met - expected,
        speed_mm_min="speed_mm_min", advance_m_day="advance_m_day",
    )  # fmt: skip


def worse_stretches(pieces: pl.DataFrame, rock: Rock) -> pl.DataFrame:
    hours = pl.when(pl.sum("hours") > 0).then(pl.sum("hours"))
    return runs(pieces, steps_poorer(rock) > 0, ["baseline", "mapped"], hours=hours, **_RATES)


def corrections(pieces: pl.DataFrame) -> pl.DataFrame:
    """Where a survey or a new drive made the chainage jump."""
    jumps = pieces.select("section", from_m=pl.col("to_m").shift(), to_m="from_m")
    return jumps.filter(pl.col("section").diff() > 0).drop("section")


def strip_table(pieces: pl.DataFrame) -> pl.DataFrame:
    """A row wherever a lane of the strip log changes, with the means of its curves."""
    lanes = ["lithology", "baseline", "mapped", "estimated", *WARNINGS]
    means = {
        name: (pl.col(name) * pl.col("length_m")).sum() / length_m(pl.col(name).is_not_null())
        for name in (*INDICES, *pieces.columns[pieces.columns.index(WEAK_CHANCE) :])
    }
    return runs(pieces, pl.col("length_m") > 0, lanes, **_RATES, **means)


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
            pl.first("from_m"),
            pl.last("to_m"),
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

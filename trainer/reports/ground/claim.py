"""The mapping against the tender, and the days that worse ground cost. No estimate enters."""

import re
from collections.abc import Iterable
from itertools import groupby

import polars as pl

from edge_runtime.site.rock import Rock
from trainer.reports.ground.geology import by_class
from trainer.reports.ground.pieces import length_m, runs
from trainer.reports.ground.timing import TIMED, rates
from trainer.rock.labels import Label

_LEAST_CLASS_M = 5.0  # of a class, before the drive has a rate of its own in it
_SLACK = 1e-3


def steps_poorer(rock: Rock) -> pl.Expr:
    """By how many classes the mapping is poorer than the tender. Null where either is silent."""
    mapped, baseline = (
        pl.col(lane).replace_strict(rock.classes, range(len(rock.classes)), default=None)
        for lane in ("mapped", "baseline")
    )
    return mapped - baseline


def is_better(rock: Rock) -> pl.Expr:
    """A class of which the tender expects a share is as expected."""
    expected = pl.col("baseline_shares").list.eval(pl.element().struct.field("name"))
    return (steps_poorer(rock) < 0) & ~expected.list.contains(pl.col("mapped"))


def against_tender(drive: pl.DataFrame, rock: Rock) -> pl.DataFrame:
    """Only ground that has both a mapping and a tender, so that like is compared with like."""
    both = by_class(drive.filter(steps_poorer(rock).is_not_null()), rock).drop_nulls("rock_class")
    expected, met = pl.col("baseline_m"), pl.col("mapped_m")
    return both.filter(expected + met > 0).select(
        "rock_class", expected_m=expected, encountered_m=met, difference_m=met - expected,
        speed_mm_min="speed_mm_min", advance_m_day="advance_m_day",
    )  # fmt: skip


def worse_stretches(drive: pl.DataFrame, mapping: list[Label], rock: Rock) -> pl.DataFrame:
    """Those in which the period bored or stood. Lengths, hours and days are the period's own.

    Stops with another cause than the ground are left out on both sides: of the days that a stretch
    took, and of the drive's own rate that it is held against.
    """
    class_m = pl.col("so_far_m").filter(TIMED).sum()
    class_h = pl.sum("so_far_h") - pl.sum("other_so_far_h")
    own_rates = drive.group_by(baseline="mapped").agg(
        own_m_day=pl.when(class_m >= _LEAST_CLASS_M, class_h > 0).then(24 * class_m / class_h)
    )
    drive = drive.join(own_rates, "baseline", "left", maintain_order="left")
    drive = drive.with_columns(is_last=pl.int_range(pl.len()) == pl.len() - 1)

    own, hours = pl.col("own"), pl.when(pl.sum("hours") > 0).then(pl.sum("hours"))
    here = own | (pl.col("hours") > 0)
    stood_at_m = pl.col("from_m").filter(here).first()
    tender_m_day = pl.first("tender_m_day")
    rate_m_day = tender_m_day.fill_null(pl.first("own_m_day"))
    rate_of = pl.when(tender_m_day.is_null()).then(pl.lit("drive")).otherwise(pl.lit("tender"))
    found = runs(
        drive,
        steps_poorer(rock) > 0,
        ["baseline", "mapped", "tender_m_day"],
        own_from_m=pl.col("from_m").filter(own).first().fill_null(stood_at_m),
        own_to_m=pl.col("to_m").filter(own).last().fill_null(stood_at_m),
        hours=hours,
        **rates(of_stretch=True),
        untimed_m=length_m(~TIMED),
        other_stops_days=pl.when(hours > 0).then(pl.sum("other_h") / 24),
        against_m_day=rate_m_day,
        against=pl.when(rate_m_day > 0).then(rate_of),
        days_lost=(hours - pl.sum("other_h")) / 24 - length_m(TIMED) / rate_m_day,
        began_before=(pl.sum("so_far_m") > pl.sum("length_m") + _SLACK)
        | (pl.sum("so_far_h") > pl.sum("hours") + _SLACK),
        goes_on=(pl.last("so_far_m") == 0) | pl.last("is_last"),
        so_far_m=pl.sum("so_far_m"),
        so_far_days=pl.when(pl.sum("so_far_h") > 0).then(pl.sum("so_far_h") / 24),
        so_far_untimed_m=pl.col("so_far_m").filter(~TIMED).sum(),
        labels=pl.col("label").filter(here).unique(maintain_order=True),
    ).filter(pl.col("own_from_m").is_not_null())
    labels = [[mapping[number] for number in numbers] for numbers in found["labels"].to_list()]
    written = ("; ".join(dict.fromkeys(x.written or x.shown for x in some)) for some in labels)
    return found.with_columns(
        pl.col("began_before", "goes_on").cast(pl.Int64),
        from_m="own_from_m",
        to_m="own_to_m",
        written=pl.Series(written, dtype=pl.String),
        points=pl.Series(
            [sum(x.is_point and x.row is None for x in some) for some in labels], dtype=pl.Int64
        ),
        source=pl.Series([_places(x.place for x in some) for some in labels], dtype=pl.String),
    ).drop("own_from_m", "own_to_m", "labels", "tender_m_day")


def is_inferred(label: Label) -> bool:
    """Whether the class was worked out, and not written down as such for that whole stretch."""
    converted = label.source not in ("", "cab")
    return bool(
        converted or label.between or label.shares or (label.is_point and label.row is None)
    )


def _places(places: Iterable[str]) -> str:
    """Each file once, without its folder: "map.csv, row 3, 4, 7"."""
    parts = (re.split(r"[/\\]", place)[-1].partition(", row ") for place in dict.fromkeys(places))
    return "; ".join(
        "".join(start) + ", ".join(part[2] for part in rows)
        for start, rows in groupby(parts, lambda part: part[:2])
    )

"""The report as one HTML file that needs nothing else, on screen or on A4."""

from typing import Any

import polars as pl

from trainer.reports import wording
from trainer.reports.drawing import page_templates, report_style
from trainer.reports.ground import charts, lanes, strip
from trainer.reports.ground.contents import Contents
from trainer.reports.ground.pieces import POINT_REACH_M
from trainer.reports.ground.words import Words, chainage

_MOST_DAYS = 62


def page_html(contents: Contents, words: Words) -> str:
    templates = page_templates(__package__)
    templates.filters.update(
        fixed=wording.fixed, share=wording.share, chainage=chainage, longest=_longest
    )
    with report_style():
        return templates.get_template("ground.html").render(
            contents=contents,
            f=contents.figures,
            tables=contents.tables,
            t=words,
            charts=charts,
            lanes=lanes,
            strip=strip,
            colours=lanes.colours_of(contents),
            calendar=_calendar(contents.tables["days"], contents.tables["shifts"]),
            score=_headline_score(contents.tables["class_scores"]),
            point_reach_m=POINT_REACH_M,
        )


def _longest(table: pl.DataFrame, most: int) -> pl.DataFrame:
    """In their own order."""
    return table.filter(pl.col("length_m").rank("ordinal", descending=True) <= most)


def _calendar(days: pl.DataFrame, shifts: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Days and shifts, as far as a reader would go through them."""
    start, rest = pl.col("start_time").dt, pl.exclude("start_time", "end_time")
    if len(days) <= _MOST_DAYS:
        by_day = {"days": days.select(start.strftime("%Y-%m-%d").alias("day"), rest)}
        return by_day | ({"shifts": shifts} if 0 < len(shifts) <= _MOST_DAYS else {})
    hours = pl.col("cutting_h", "unrecorded_h")
    months = days.group_by(month=start.strftime("%Y-%m"), maintain_order=True).agg(
        pl.sum("bored_m"),
        pl.col("from_m").drop_nulls().first(),
        pl.last("to_m"),
        pl.when(hours.count() > 0).then(hours.sum()),
    )
    return {"months": months}


def _headline_score(scores: pl.DataFrame) -> dict[str, Any] | None:
    own = scores.filter(method="estimate")
    others = scores.filter(pl.col("method") != "estimate")["accuracy"].drop_nulls().to_list()
    if own.is_empty() or not others:
        return None
    figures = {"accuracy": own["accuracy"][0], "baseline": max(others)}
    return {"count": f"{own['count'][0]:,}"} | {n: wording.share(v) for n, v in figures.items()}

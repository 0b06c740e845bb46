"""The ground report as one HTML file that needs nothing else, on screen or on A4."""

from functools import partial

import polars as pl

from trainer.reports import wording
from trainer.reports.drawing import page_templates, report_style
from trainer.reports.ground import charts, lanes, strip
from trainer.reports.ground.arrival import LEAST_WEEKS
from trainer.reports.ground.contents import Contents
from trainer.reports.ground.pieces import POINT_REACH_M
from trainer.reports.ground.progress import SUMS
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
            calendar=_calendar(contents.tables),
            causes=partial(_first_causes, contents.causes, words),
            notes=contents.tables["notes"].filter(
                (pl.col("note") != "stop") | (pl.col("text") != "")
            ),
            least_weeks=LEAST_WEEKS,
            point_reach_m=POINT_REACH_M,
        )


def _longest(table: pl.DataFrame, most: int, by: str = "length_m") -> pl.DataFrame:
    """In their own order."""
    return table.filter(pl.col(by).fill_null(0).rank("ordinal", descending=True) <= most)


def _first_causes(causes: pl.DataFrame, words: Words, lines: int) -> pl.DataFrame:
    """The shortest become one line, so that they still add up."""
    named = ~pl.col("cause").is_in(SUMS)
    rest = named & (named.cum_sum() >= lines - (~named).sum()) & (pl.len() > lines)
    cause = pl.when(rest).then(pl.lit(words("text.further_causes"))).otherwise("cause")
    return causes.group_by(cause=cause, maintain_order=True).agg(pl.sum("hours", "share"))


def _calendar(tables: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Days and shifts, as far as a reader would go through them."""
    start, rest = pl.col("start_time").dt, pl.exclude("start_time", "end_time", "utilisation")
    if len(tables["days"]) > _MOST_DAYS:
        return {"months": tables["months"].select(start.strftime("%Y-%m").alias("month"), rest)}
    days, shifts = (
        tables["days"].select(start.strftime("%Y-%m-%d").alias("day"), rest),
        tables["shifts"].drop("utilisation"),
    )
    return {"days": days} | ({"shifts": shifts} if 0 < len(shifts) <= _MOST_DAYS else {})

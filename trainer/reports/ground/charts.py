"""The time-chainage diagrams, and the chart of strokes."""

from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from edge_runtime.boring.track import SAME_M
from edge_runtime.common.arrays import Floats
from edge_runtime.common.times import DAY_S
from trainer.reports.drawing import (
    BAND,
    INK,
    LINE,
    PAGE_WIDTH_IN,
    SAMPLE,
    inline_svg,
)
from trainer.reports.ground.contents import Contents
from trainer.reports.ground.lanes import (
    GRID,
    UNTOLD,
    blocks,
    chainage_ticks,
    curve,
    fill,
    lanes_of,
    scale_of,
)
from trainer.reports.ground.words import Words, chainage
from trainer.reports.wording import fixed

_MOST_LABELLED_DAYS, _MOST_POINTS = 12, 1000
_DATE_FORMATS = ["%Y", "%Y-%m", "%m-%d", "%H:%M", "%H:%M", "%H:%M:%S"]


def overview(contents: Contents, words: Words) -> Markup:
    """The ground along the drive and, under it, when each part was bored."""
    pieces, days, lanes = contents.pieces, contents.tables["days"], lanes_of(contents)
    lanes_in, diagram_in = 0.17 * len(lanes), 1.65 if contents.forecast else 2.35
    height_in = 0.24 + lanes_in + diagram_in + 0.1
    figure = Figure((PAGE_WIDTH_IN, height_in))
    left, width = 0.095, 0.76 if len(days) else 0.87
    top = figure.add_axes((left, 1 - (0.22 + lanes_in) / height_in, width, lanes_in / height_in))
    ends_m = pieces["start_m"][0], pieces["end_m"][-1]
    for place, lane in enumerate(lanes):
        fill(top, np.array([ends_m]), (place + 0.1, place + 0.9), "#f3f5f7", down=False)
        for colour, along in blocks(contents, pieces, lane):
            fill(top, along, (place + 0.1, place + 0.9), colour, down=False)
    ticks_m, labels = chainage_ticks(contents, pieces, 8)
    top.set_xticks(ticks_m, labels)
    top.set_yticks(np.arange(len(lanes)) + 0.5, list(map(words.name, lanes)))
    top.set(xlim=ends_m, ylim=(len(lanes), 0), frame_on=False)
    top.xaxis.tick_top()
    top.tick_params(left=False)
    bottom, height = 0.2 / height_in, (diagram_in - 0.14) / height_in
    diagram = figure.add_axes((left, bottom, width, height), xlim=ends_m, xticks=[])
    if not len(days):
        along_m, values, *_ = curve(contents, pieces, "tpi")
        diagram.plot(along_m, values, color=INK, linewidth=0.6)
        diagram.set(ylabel=words.heading("tpi"), ylim=scale_of(contents, "tpi"))
    else:
        bars = figure.add_axes((left + width + 0.02, bottom, 0.11, height), yticks=[])
        edges = np.column_stack([days[n].dt.epoch("s") for n in ("start_time", "end_time")]) / DAY_S
        for axes in (diagram, bars):
            axes.set_ylim(edges.max() + 1e-4, edges.min())
        diagram.vlines(ticks_m, *diagram.get_ylim(), color=GRID, linewidth=0.5)
        _draw_track(diagram, contents)
        _draw_days(bars, edges, days["bored_m"])
        bars.set_title(words("text.metres_a_day"), weight="normal", size=8)
    return inline_svg(figure, words("text.diagram"))


def _draw_days(axes: Axes, edges: Floats, lengths_m: pl.Series) -> None:
    bored_m = lengths_m.fill_null(0).to_numpy()
    if len(bored_m) > _MOST_LABELLED_DAYS:
        steps = [*edges[:, 0], edges.max()]
        axes.stairs(bored_m, steps, orientation="horizontal", fill=True, color=LINE)
        axes.locator_params("x", nbins=2)
    else:
        bars = axes.barh(edges.mean(axis=1), bored_m, 0.85 * np.diff(edges)[:, 0], color=BAND)
        axes.bar_label(bars, labels=[fixed(one, 1) for one in lengths_m], padding=2, size=7.5)
        axes.set(xticks=[], xlim=(0, 1.7 * bored_m.max() or 1), frame_on=False)


def _draw_track(axes: Axes, contents: Contents) -> None:
    """Somewhere within its grey box, the face crossed each stretch that was not recorded."""
    track, (start_m, end_m) = contents.tunnel.track, axes.get_xlim()
    bored_m = np.linspace(start_m, end_m, _MOST_POINTS).tolist()
    for gap in (
        gap for gap in track.unseen if start_m < gap.to_bored_m and gap.from_bored_m < end_m
    ):
        ends_m = gap.from_bored_m, gap.to_bored_m
        axes.fill_between(ends_m, gap.from_s / DAY_S, gap.to_s / DAY_S, color=UNTOLD, linewidth=0.4)
        bored_m += [*ends_m, sum(ends_m) / 2]
    bored_m.sort()
    times_s = track.times_at(np.array(bored_m))
    if not track.timeline.cutting:  # as in the tables, a row's ground counts at that row's time
        ends = np.array([(span.to_bored_m, span.to_s) for span in track.spans])
        rows = np.searchsorted(ends[:-1, 0], np.array(bored_m) - SAME_M)
        times_s = np.where(np.isnan(times_s), np.nan, ends[rows, 1])
    axes.plot(bored_m, times_s / DAY_S, color=LINE, linewidth=1.3)
    _date_axis(axes, contents, 9)


def fan(contents: Contents, words: Words) -> Markup:
    """The whole drive against time, and on to its end."""
    forecast = contents.forecast
    assert forecast
    figure = Figure((0.48 * PAGE_WIDTH_IN, 1.5))
    axes = figure.add_axes((0.17, 0.02, 0.76, 0.84))
    time_s, past_m = forecast.past[:, :: forecast.past.shape[1] // _MOST_POINTS + 1]
    early, middle, late = forecast.at_s / DAY_S + forecast.arrival.days
    axes.plot(past_m, time_s / DAY_S, color=LINE, linewidth=1.1)
    axes.fill_between(forecast.ahead_m, early, late, color=BAND, linewidth=0)
    axes.plot(forecast.ahead_m, middle, "--", color=LINE, linewidth=0.9)
    axes.set(xlim=(past_m[0], forecast.ahead_m[-1]), ylim=(late[-1] + 1, time_s[0] / DAY_S))
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda at_m, _: chainage(at_m, 0))
    axes.xaxis.tick_top()
    axes.spines[["top", "right"]].set_visible(True)
    axes.spines["bottom"].set_visible(False)
    axes.grid(axis="x")
    _date_axis(axes, contents, 6)
    return inline_svg(figure, words("heading.forecast"))


def _date_axis(axes: Axes, contents: Contents, most_ticks: int) -> None:
    zone = ZoneInfo(contents.site.machine.time_zone)
    locator = dates.AutoDateLocator(zone, minticks=2, maxticks=most_ticks)  # type: ignore[no-untyped-call]
    at_zero = ["%Y", "%Y-%m", "%m-%d", "%m-%d", "%H:%M", "%H:%M"]
    axes.yaxis.set_major_locator(locator)
    axes.yaxis.set_major_formatter(
        dates.ConciseDateFormatter(locator, zone, _DATE_FORMATS, None, at_zero, False)  # type: ignore[no-untyped-call]
    )
    axes.grid(axis="y")


def stroke_chart(contents: Contents, words: Words) -> Markup:
    """Each stroke's torque ratio against the machine's band, or its speed where it has none."""
    name = "torque_ratio" if contents.tables["strokes"]["torque_ratio"].count() else "speed_mm_min"
    strokes = contents.tables["strokes"].drop_nulls(name)
    figure = Figure((PAGE_WIDTH_IN, 1.9))
    axes = figure.add_axes((0.075, 0.21, 0.91, 0.76))
    if name == "torque_ratio" and (band := contents.figures["regular_torque_ratio"]):
        axes.axhspan(*band, color=BAND, linewidth=0)
    for exceptional, marker, colour in ((False, "o", INK), (True, "x", SAMPLE)):
        some = strokes.filter(pl.col("regular").eq_missing(0) == exceptional)
        some = some.gather_every(len(some) // 3000 + 1)
        size = (3 if len(strokes) < 300 else 1.2) + exceptional
        axes.plot(some["stroke"], some[name], marker, c=colour, ms=size, mew=0.6 * exceptional)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel=words.name("stroke"), ylabel=words.heading(name))
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    return inline_svg(figure, words.name(name))

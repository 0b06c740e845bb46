"""The time-chainage diagram, the strip log and the strokes.

The ground is laid out by distance bored and labelled by chainage, so a correction hides nothing.
"""

import math
import textwrap
from collections.abc import Iterator
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from edge_runtime.common.arrays import Floats
from edge_runtime.common.times import DAY_S
from edge_runtime.models.estimate import WEAK_CHANCE
from trainer.reports.drawing import (
    BAND,
    COOL_COLOURS,
    INK,
    LINE,
    MUTED,
    PAGE_WIDTH_IN,
    SAMPLE,
    class_colours,
    inline_svg,
)
from trainer.reports.ground.contents import Contents
from trainer.reports.ground.geology import classes_met
from trainer.reports.ground.words import Words, chainage
from trainer.reports.wording import fixed

WARNING_COLOURS = {"high_friction": "#8a63b8", "weak_ground": INK}
UNTOLD, _GRID, _NO_ORDER = "#c9ced4", "#d5dae0", "#a0a6ad"
_PAGE_M, _MOST_PAGES = 500.0, 4
_STEPS_A_PAGE = 500
_MOST_TRACKS, _MOST_ROCKS, _MOST_LABELLED_DAYS = 7, 8, 16
_DATE_FORMATS = ["%Y", "%Y-%m", "%m-%d", "%H:%M", "%H:%M", "%H:%M:%S"]


def colours_of(contents: Contents) -> dict[str, str]:
    rock = contents.site.rock
    known = class_colours(rock.classes)
    return {name: known.get(name, _NO_ORDER) for name in classes_met(contents.pieces, rock)}


def _lanes(contents: Contents) -> list[str]:
    """The mapping's lane stays when it is empty, since that is news."""
    known = [n for n in ("baseline", "estimated") if contents.pieces[n].count()]
    return [n for n in ("baseline", "mapped", "estimated") if n == "mapped" or n in known] + [
        "warning"
    ]


def rock_colours(contents: Contents) -> dict[str, str]:
    """The commonest rock types."""
    lengths = contents.tables["lithology"].group_by("lithology").agg(pl.sum("length_m"))
    names = lengths.sort(-pl.col("length_m"), "lithology")["lithology"]
    return dict(zip(names, COOL_COLOURS[:_MOST_ROCKS], strict=False))


def _blocks(contents: Contents, pieces: pl.DataFrame, lane: str) -> Iterator[tuple[str, Floats]]:
    """Each colour's stretches, the poorest ground last so that a thin seam stays in sight."""
    if lane == "warning":
        held = [(colour, pl.col(flag) == 1) for flag, colour in WARNING_COLOURS.items()]
        held.insert(0, (UNTOLD, pl.col("weak_ground").is_null()))
    else:
        colours = rock_colours(contents) if lane == "lithology" else colours_of(contents)
        held = [(colour, pl.col(lane) == name) for name, colour in colours.items()]
        held.insert(0, (UNTOLD, ~pl.col(lane).is_in([*colours])))
    edges_m = np.append(pieces["start_m"], pieces["end_m"][-1])
    for colour, where in held:
        flags = pieces.select(where.fill_null(False)).to_series().to_numpy()
        if flags.any():
            yield colour, edges_m[np.diff(flags, prepend=False, append=False)].reshape(-1, 2)


def _fill(axes: Axes, along: Floats, across: tuple[float, float], colour: str, down: bool) -> None:
    """Many rectangles as one path, which keeps the page light."""
    corners = np.stack(np.broadcast_arrays(along[:, [0, 1, 1, 0]], np.repeat(across, 2)), axis=2)
    path = Path.make_compound_path_from_polys(corners[:, :, ::-1] if down else corners)
    axes.add_artist(PathPatch(path, color=colour, linewidth=0.2))


def _chainage_ticks(
    contents: Contents, pieces: pl.DataFrame, count: int
) -> tuple[list[float], list[str]]:
    start_m, end_m = pieces["start_m"][0], pieces["end_m"][-1]
    steps = MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(0, end_m - start_m)
    step_m = float(steps[1] - steps[0])
    labels_m = np.unique(np.round(pieces.select("from_m", "to_m").to_numpy() / step_m))
    gaps = np.minimum(np.diff(labels_m), 2 * count)  # a long piece holds ticks of its own
    between = [
        first + n for first, gap in zip(labels_m, gaps, strict=False) for n in range(1, int(gap))
    ]
    round_m = step_m * np.append(labels_m, between)
    which, at_m, _ = contents.tunnel.placed(round_m, round_m)
    places, names = list[float](), []
    for place_m, label_m in sorted(zip(at_m.tolist(), round_m[which].tolist(), strict=True)):
        if start_m <= place_m <= end_m and (not places or place_m - places[-1] > 0.6 * step_m):
            places.append(place_m)
            names.append(chainage(label_m, max(0, -math.floor(math.log10(step_m)))))
    return places, names


def overview(contents: Contents, words: Words) -> Markup:
    """The ground along the drive and, under it, when each part was bored."""
    pieces, days, lanes = contents.pieces, contents.tables["days"], _lanes(contents)
    lanes_in, diagram_in = 0.17 * len(lanes), 2.35
    height_in = 0.24 + lanes_in + diagram_in + 0.1
    figure = Figure((PAGE_WIDTH_IN, height_in))
    left, width = 0.095, 0.76 if len(days) else 0.87
    top = figure.add_axes((left, 1 - (0.22 + lanes_in) / height_in, width, lanes_in / height_in))
    ends_m = pieces["start_m"][0], pieces["end_m"][-1]
    for place, lane in enumerate(lanes):
        _fill(top, np.array([ends_m]), (place + 0.1, place + 0.9), "#f3f5f7", down=False)
        for colour, along in _blocks(contents, pieces, lane):
            _fill(top, along, (place + 0.1, place + 0.9), colour, down=False)
    ticks_m, labels = _chainage_ticks(contents, pieces, 8)
    top.set_xticks(ticks_m, labels)
    top.set_yticks(np.arange(len(lanes)) + 0.5, list(map(words.name, lanes)))
    top.set(xlim=ends_m, ylim=(len(lanes), 0), frame_on=False)
    top.xaxis.tick_top()
    top.tick_params(left=False)
    bottom, height = 0.2 / height_in, (diagram_in - 0.14) / height_in
    diagram = figure.add_axes((left, bottom, width, height), xlim=ends_m, xticks=[])
    if not len(days):
        along_m, values, *_ = _steps(contents, pieces, "tpi")
        diagram.plot(along_m, values, color=INK, linewidth=0.6)
        diagram.set(ylabel=words.heading("tpi"), ylim=_scale(contents, "tpi"))
    else:
        bars = figure.add_axes((left + width + 0.02, bottom, 0.11, height), yticks=[])
        edges = np.column_stack([days[n].dt.epoch("s") for n in ("start_time", "end_time")]) / DAY_S
        for axes in (diagram, bars):
            axes.set_ylim(edges.max() + 1e-4, edges.min())
        diagram.vlines(ticks_m, *diagram.get_ylim(), color=_GRID, linewidth=0.5)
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
    bored_m, time_s = contents.tunnel.track
    unseen = contents.tunnel.row_at(bored_m[:-1] / 2 + bored_m[1:] / 2) < 0
    axes.plot(bored_m, time_s / DAY_S, ":", color=MUTED, linewidth=0.8)
    broken = np.insert([bored_m, time_s / DAY_S], np.flatnonzero(unseen) + 1, np.nan, axis=1)
    axes.plot(*broken, color=LINE, linewidth=1.3)
    zone = ZoneInfo(contents.site.machine.time_zone)
    locator = dates.AutoDateLocator(zone, minticks=3, maxticks=9)  # type: ignore[no-untyped-call]
    at_zero = ["%Y", "%Y-%m", "%m-%d", "%m-%d", "%H:%M", "%H:%M"]
    axes.yaxis.set_major_locator(locator)
    axes.yaxis.set_major_formatter(
        dates.ConciseDateFormatter(locator, zone, _DATE_FORMATS, None, at_zero, False)  # type: ignore[no-untyped-call]
    )
    axes.grid(axis="y")


def strip_logs(contents: Contents, words: Words) -> Iterator[tuple[float, float, Markup]]:
    """A page at a time, with its chainages. All pages share their scales."""
    pieces, samples = contents.pieces, contents.tables["samples"]
    rock = [WEAK_CHANCE, *dict.fromkeys([*contents.targets, *samples["target"]])]
    loads = [
        "fpi",
        "tpi",
        "speed_mm_min",
        "torque_ratio",
        "specific_energy_mj_m3",
        "thrust_kn",
        "torque_knm",
    ]
    scales = {n: ends for n in [*loads, *rock] if (ends := _scale(contents, n))}
    rock = [name for name in rock if name in scales][: _MOST_TRACKS - 2]
    loads = [name for name in loads if name in scales][: min(_MOST_TRACKS - len(rock), 4)]
    start_m, end_m = pieces["start_m"][0], pieces["end_m"][-1]
    pages = min(math.ceil((end_m - start_m) / _PAGE_M - 0.2) or 1, _MOST_PAGES)
    page = ((pl.col("start_m") - start_m) * pages / (end_m - start_m)).floor()
    for part in pieces.with_columns(page=page).partition_by("page"):
        drawing = _strip_log(contents, part, {name: scales[name] for name in loads + rock}, words)
        yield part["from_m"][0], part["to_m"][-1], drawing


def _scale(contents: Contents, name: str) -> tuple[float, float] | None:
    """Round ends that hold every sample and all but the wildest metres."""
    values = contents.tables["samples"].filter(target=name)["value"].to_list()
    for column in {name, f"{name}_high"} & {*contents.pieces.columns}:
        values += filter(None, (contents.pieces[column].quantile(q) for q in (0.01, 0.99)))
    if not values:
        return None
    ticks = MaxNLocator(4).tick_values(min(0, *values), max(0, *values))
    return (0, 1) if name == WEAK_CHANCE else (float(ticks[0]), float(ticks[-1]))


def _strip_log(
    contents: Contents, pieces: pl.DataFrame, scales: dict[str, tuple[float, float]], words: Words
) -> Markup:
    """One pair of axes holds every column, and its x is in inches."""
    figure, left_in = Figure((PAGE_WIDTH_IN, 9.3)), 0.62
    axes = figure.add_axes((left_in / PAGE_WIDTH_IN, 0.005, 1 - left_in / PAGE_WIDTH_IN, 0.935))
    start_m, end_m = pieces["start_m"][0], pieces["end_m"][-1]
    right_in, ticks = PAGE_WIDTH_IN - 0.02, _chainage_ticks(contents, pieces, 14)
    axes.set(xlim=(left_in, PAGE_WIDTH_IN), ylim=(end_m, start_m), xticks=[], frame_on=False)
    axes.set_yticks(*ticks)
    axes.hlines(ticks[0], left_in, right_in, color=_GRID, linewidth=0.4, zorder=0)

    def head(at_in: float, rise: float, text: str, **look: object) -> None:
        axes.text(at_in, 1 + rise, text, transform=axes.get_xaxis_transform(), size=7, **look)  # type: ignore[arg-type]

    at_in = left_in
    for lane in ["lithology"] * bool(len(contents.tables["lithology"])) + _lanes(contents):
        for colour, along in _blocks(contents, pieces, lane):
            _fill(axes, along, (at_in + 0.02, at_in + 0.22), colour, down=True)
        head(at_in + 0.15, 0.005, words.name(lane), rotation=90, rotation_mode="anchor")
        at_in += 0.24
    lines_in = [left_in, at_in]
    notes = contents.tables["notes"].filter(pl.col("note") != "mapping").drop_nulls("bored_m")
    width_in = (right_in - at_in - 1.0 * bool(len(notes))) / max(len(scales), 1)
    for name, (low, high) in scales.items():
        _draw_values(
            axes, contents, pieces, name, (low, high), (at_in + 0.03, at_in + width_in - 0.03)
        )
        title = _wrapped(words.name(name), int(width_in * 19))
        unit = "%" if name == WEAK_CHANCE else words.unit(name)
        head(at_in + width_in / 2, 0.022, f"{title}\n{unit or ' '}", ha="center")
        for value, place_in, side in ((low, 0.03, "left"), (high, width_in - 0.05, "right")):
            head(
                at_in + place_in,
                0.005,
                f"{value * (100 if name == WEAK_CHANCE else 1):g}",
                ha=side,
                color=MUTED,
            )
        lines_in.append(at_in := at_in + width_in)
    axes.vlines([*lines_in, right_in], start_m, end_m, color=MUTED, linewidth=0.5)
    axes.hlines([start_m, end_m], left_in, right_in, color=MUTED, linewidth=0.8)
    jumps_m = pieces.filter(pl.col("section").diff() > 0)["start_m"]
    axes.hlines(jumps_m, left_in, right_in, color=INK, linewidth=0.6, linestyle="--")
    if len(notes):
        head(at_in + 0.05, 0.005, words.name("notes"))
        notes = notes.filter(pl.col("bored_m").is_between(start_m, end_m)).sort("bored_m")
        axes.hlines(notes["bored_m"], at_in, at_in + 0.08, color=SAMPLE, linewidth=0.6)
        line_m, free_m = (end_m - start_m) / 75, start_m
        for place_m, kind, text in notes.select("bored_m", "note", "text").iter_rows():
            if free_m - line_m <= place_m and free_m + line_m <= end_m:  # else only its tick
                free_m = min(max(place_m, free_m) + line_m, end_m)
                told = _cut(text if kind == "remark" else words.decoded("note", kind), 19)
                axes.text(at_in + 0.1, free_m - line_m / 5, told, size=6.5, color=SAMPLE)
    return inline_svg(figure, words("table.strip"))


def _steps(contents: Contents, pieces: pl.DataFrame, name: str) -> Floats:
    """A curve in as many steps as a page can show: their ends, medians, least and greatest."""
    low, high = (f"{name}_low", f"{name}_high") if name in contents.targets else (name, name)
    step_m = pieces["length_m"].to_numpy().sum() / _STEPS_A_PAGE
    step = ((pl.col("start_m") + pl.col("end_m")) / 2 // step_m).alias("step")
    steps = pieces.group_by(step, maintain_order=True).agg(
        pl.first("start_m"), pl.last("end_m"), pl.median(name), low=pl.min(low), high=pl.max(high)
    )
    curves = steps.select(name, "low", "high").to_numpy().repeat(2, axis=0).T
    return np.vstack([steps.select("start_m", "end_m").to_numpy().ravel(), curves])


def _draw_values(
    axes: Axes,
    contents: Contents,
    pieces: pl.DataFrame,
    name: str,
    scale: tuple[float, float],
    place_in: tuple[float, float],
) -> None:
    start_m, end_m = pieces["start_m"][0], pieces["end_m"][-1]
    if name in pieces.columns:
        along_m, *curves = _steps(contents, pieces, name)
        values, lows, highs = np.interp(curves, scale, place_in)
        estimated = name in (*contents.targets, WEAK_CHANCE)
        axes.fill_betweenx(along_m, lows, highs, color=BAND if estimated else _GRID, linewidth=0)
        axes.plot(values, along_m, color=LINE if estimated else INK, linewidth=0.6)
    samples = contents.tables["samples"].filter(
        pl.col("bored_m").is_between(start_m, end_m), target=name
    )
    for measured, face in ((True, SAMPLE), (False, "white")):
        some = samples.filter((pl.col("kind") == "measured") == measured)
        across_in = np.interp(some["value"], scale, place_in)
        axes.plot(across_in, some["bored_m"], "o", color=SAMPLE, mfc=face, markersize=3, mew=0.6)


def _cut(text: str, width: int) -> str:
    """To one line. A Chinese character is two letters wide."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text[: 2 * width]).split())
    fitting = int(np.searchsorted(np.cumsum([1 + (c >= "⺀") for c in text]), width, "right"))
    return text if fitting == len(text) else f"{text[: fitting - 1]}…"


def _wrapped(text: str, width: int) -> str:
    return "\n".join(_cut(line, width) for line in textwrap.wrap(text, width)[:2])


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
        axes.plot(
            some["stroke"],
            some[name],
            marker,
            color=colour,
            ms=size,
            mew=0.6 * exceptional,
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel=words.name("stroke"), ylabel=words.heading(name))
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    return inline_svg(figure, words.name(name))

"""The strip log, which runs down the page like a borehole's."""

import math
import textwrap
from collections.abc import Iterator

import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edge_runtime.models.estimate import WEAK_CHANCE
from trainer.reports.drawing import (
    BAND,
    INK,
    LINE,
    MUTED,
    PAGE_WIDTH_IN,
    SAMPLE,
    inline_svg,
)
from trainer.reports.ground.contents import Contents
from trainer.reports.ground.lanes import (
    GRID,
    blocks,
    chainage_ticks,
    curve,
    fill,
    lanes_of,
    scale_of,
)
from trainer.reports.ground.words import Words

_PAGE_M, _MOST_PAGES, _MOST_TRACKS = 500.0, 4, 7
# The first few that the machine's sizes allow.
_LOADS = (
    *("fpi", "tpi", "speed_mm_min", "torque_ratio"),
    *("specific_energy_mj_m3", "thrust_kn", "torque_knm"),
)


def strip_logs(contents: Contents, words: Words) -> Iterator[tuple[float, float, Markup]]:
    """A page at a time, with its chainages. All pages share their scales."""
    pieces, samples = contents.pieces, contents.tables["samples"]
    rock = [WEAK_CHANCE, *dict.fromkeys([*contents.targets, *samples["target"]])]
    scales = {n: ends for n in [*_LOADS, *rock] if (ends := scale_of(contents, n))}
    rock = [name for name in rock if name in scales][: _MOST_TRACKS - 2]
    loads = [name for name in _LOADS if name in scales][: min(_MOST_TRACKS - len(rock), 4)]
    start_m, end_m = pieces["start_m"][0], pieces["end_m"][-1]
    pages = min(math.ceil((end_m - start_m) / _PAGE_M - 0.2) or 1, _MOST_PAGES)
    page = ((pl.col("start_m") - start_m) * pages / (end_m - start_m)).floor()
    for part in pieces.with_columns(page=page).partition_by("page"):
        drawing = _strip_log(contents, part, {name: scales[name] for name in loads + rock}, words)
        yield part["from_m"][0], part["to_m"][-1], drawing


def _strip_log(
    contents: Contents, pieces: pl.DataFrame, scales: dict[str, tuple[float, float]], words: Words
) -> Markup:
    """One pair of axes holds every column, and its x is in inches."""
    figure, left_in = Figure((PAGE_WIDTH_IN, 9.3)), 0.62
    axes = figure.add_axes((left_in / PAGE_WIDTH_IN, 0.005, 1 - left_in / PAGE_WIDTH_IN, 0.935))
    start_m, end_m = pieces["start_m"][0], pieces["end_m"][-1]
    right_in, ticks = PAGE_WIDTH_IN - 0.02, chainage_ticks(contents, pieces, 14)
    axes.set(xlim=(left_in, PAGE_WIDTH_IN), ylim=(end_m, start_m), xticks=[], frame_on=False)
    axes.set_yticks(*ticks)
    axes.hlines(ticks[0], left_in, right_in, color=GRID, linewidth=0.4, zorder=0)

    def head(at_in: float, rise: float, text: str, **look: object) -> None:
        axes.text(at_in, 1 + rise, text, transform=axes.get_xaxis_transform(), size=7, **look)  # type: ignore[arg-type]

    at_in = left_in
    for lane in ["lithology"] * bool(len(contents.tables["lithology"])) + lanes_of(contents):
        for colour, along in blocks(contents, pieces, lane):
            fill(axes, along, (at_in + 0.02, at_in + 0.22), colour, down=True)
        head(at_in + 0.15, 0.005, words.name(lane), rotation=90, rotation_mode="anchor")
        at_in += 0.24
    lines_in = [left_in, at_in]
    notes = (
        contents.tables["notes"]
        .filter(~pl.col("note").is_in(["mapping", "stop"]))
        .drop_nulls("bored_m")
    )
    width_in = (right_in - at_in - 1.0 * bool(len(notes))) / max(len(scales), 1)
    for name, (low, high) in scales.items():
        _draw_values(
            axes, contents, pieces, name, (low, high), (at_in + 0.03, at_in + width_in - 0.03)
        )
        title = _wrapped(words.name(name), int(width_in * 19))
        unit = "%" if name == WEAK_CHANCE else words.unit(name)
        head(at_in + width_in / 2, 0.022, f"{title}\n{unit or ' '}", ha="center")
        for value, place_in, side in ((low, 0.03, "left"), (high, width_in - 0.05, "right")):
            shown = value * (100 if name == WEAK_CHANCE else 1)
            head(at_in + place_in, 0.005, f"{shown:g}", ha=side, color=MUTED)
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
        along_m, *curves = curve(contents, pieces, name)
        values, lows, highs = np.interp(curves, scale, place_in)
        estimated = name in (*contents.targets, WEAK_CHANCE)
        axes.fill_betweenx(along_m, lows, highs, color=BAND if estimated else GRID, linewidth=0)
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

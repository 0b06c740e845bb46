"""The strip log: estimates, intervals, samples and warnings along the drive.

Its axis is the distance bored, which never repeats, labelled with the chainage, which may. On a
long drive several metres share a step of the drawing; the step then shows their median, their
worst class and any warning among them, so that a short bad stretch cannot vanish.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from edge_runtime.common.arrays import Floats
from trainer.evaluation.results import LabelPoint, Results, StripRow, TargetResult
from trainer.reports import wording
from trainer.reports.drawing import (
    BAND,
    INK,
    LINE,
    MUTED,
    PAGE_WIDTH_IN,
    SAMPLE,
    class_colours,
    group_colour,
    inline_svg,
)
from trainer.reports.training.charts import thinning

MOST_STEPS = 600
_CLOSE_UP_M = 300.0
_LANE_IN, _BETWEEN_IN, _FOOT_IN, _LEFT_IN = 0.18, 0.27, 0.4, 0.95
_PANEL_IN, _ALL_PANELS_IN = 1.3, 5.2
_MOST_PANELS = 5  # a chart, so that it fits a printed page

Run = tuple[float, float]  # start and width


class StripChart(NamedTuple):
    heading: str
    step_m: float | None  # where metres were merged, the length that one step stands for
    svg: Markup


def strip_charts(results: Results) -> list[StripChart]:
    """The whole drive and, where that is too long to show each metre, its latest part."""
    rows = sorted(results.strip, key=lambda row: row.bored_m)
    if not rows:
        return []
    views = {"The whole drive": rows}
    latest = [row for row in rows if row.bored_m > rows[-1].bored_m - _CLOSE_UP_M]
    if len(rows) > MOST_STEPS and 1 < len(latest) < len(rows):
        views[f"The last {_CLOSE_UP_M:g} m"] = latest
    targets = [
        target
        for target in results.targets.values()
        if target.kind == "number" and (target.use or target.labels)
    ]
    charts = []
    for heading, shown in views.items():
        steps = Steps(shown)
        for first in range(0, max(len(targets), 1), _MOST_PANELS):
            figure = _draw(steps, targets[first : first + _MOST_PANELS], results)
            svg = inline_svg(figure, f"Strip log. {heading}")
            charts.append(StripChart(heading, steps.merged_m, svg))
    return charts


class Steps:
    """Rows in boring order, gathered into the steps of the drawing."""

    def __init__(self, rows: Sequence[StripRow]) -> None:
        self.rows = rows
        self.bored_m = np.array([row.bored_m for row in rows])
        spacings_m = np.diff(np.unique(self.bored_m))
        self.row_m = float(np.median(spacings_m)) if len(spacings_m) else 1.0
        # A row reaches halfway to its neighbour, unless unrecorded ground lies between them.
        apart_m = np.diff(self.bored_m)
        halves_m = np.where(apart_m > 3 * self.row_m, self.row_m, apart_m) / 2
        starts_m = self.bored_m - np.append(self.row_m / 2, halves_m)
        ends_m = self.bored_m + np.append(halves_m, self.row_m / 2)
        self.limits_m = (float(starts_m[0]), float(ends_m[-1]))
        self.least_m = (self.limits_m[1] - self.limits_m[0]) / MOST_STEPS
        self.merged_m = self.least_m if len(rows) > MOST_STEPS else None
        self._step = (
            (self.bored_m - starts_m[0]) // self.least_m if self.merged_m else np.arange(len(rows))
        )
        firsts = np.flatnonzero(np.diff(self._step, prepend=-1))
        self._starts_m, self._ends_m = starts_m[firsts], np.maximum.reduceat(ends_m, firsts)
        if self.merged_m:  # a gap narrower than a step would only make the drawing flicker
            near = self._starts_m[1:] - self._ends_m[:-1] < self.least_m
            self._ends_m[:-1][near] = self._starts_m[1:][near]

    def outline(self, values: Sequence[float | None]) -> tuple[Floats, Floats]:
        """The corners of the steps' medians, broken where there is a gap or no value."""
        medians = self._gather(pl.Series(values, dtype=pl.Float64), pl.col("value").median())
        heights = medians.to_numpy()
        gaps = np.flatnonzero(self._starts_m[1:] > self._ends_m[:-1] + 1e-6) + 1
        corners_m = np.column_stack([self._starts_m, self._ends_m]).ravel()
        return np.insert(corners_m, 2 * gaps, np.nan), np.insert(
            heights.repeat(2), 2 * gaps, np.nan
        )

    def runs(self, names: Sequence[str | None], order: Sequence[str] = ()) -> dict[str, list[Run]]:
        """Where each name holds. A step takes the latest in `order`, or else its commonest."""
        value, kind = pl.col("value").drop_nulls(), pl.Enum(order) if order else pl.String
        chosen = self._gather(
            pl.Series(names, dtype=kind), value.max() if order else value.mode().min()
        )
        return _joined(self._starts_m, self._ends_m, chosen.to_list())

    def _gather(self, values: pl.Series, summary: pl.Expr) -> pl.Series:
        table = pl.DataFrame({"step": self._step, "value": values})
        return table.group_by("step", maintain_order=True).agg(summary)["value"]


def chainage_ticks(steps: Steps) -> list[tuple[float, float]]:
    """Distance bored and chainage, wherever the chainage passes a round number."""
    known = [(row.bored_m, row.chainage_m) for row in steps.rows if row.chainage_m is not None]
    if len(known) < 2:
        return known
    bored_m, chainage_m = np.array(known).T
    span_m = max(bored_m[-1] - bored_m[0], 1.0)
    every_m = float(np.diff(MaxNLocator(9, steps=[1, 2, 5, 10]).tick_values(0, span_m))[0])
    marks = np.floor(chainage_m / every_m)
    ticks: list[tuple[float, float]] = []
    for row in np.flatnonzero(np.diff(marks)):
        travelled_m, moved_m = np.diff(bored_m[row : row + 2]), np.diff(chainage_m[row : row + 2])
        if abs(moved_m[0]) > travelled_m[0] + every_m / 4:
            continue  # a chainage break: the round number was never bored
        mark_m = every_m * max(marks[row : row + 2])
        place_m = bored_m[row] + travelled_m[0] * (mark_m - chainage_m[row]) / moved_m[0]
        if not ticks or place_m - ticks[-1][0] > 0.6 * every_m:
            ticks.append((float(place_m), float(mark_m)))
    return ticks or known[:1]


def _joined(starts_m: Floats, ends_m: Floats, names: Sequence[str | None]) -> dict[str, list[Run]]:
    runs: dict[str, list[Run]] = {}
    for start_m, end_m, name in zip(starts_m, ends_m, names, strict=True):
        if name is not None:
            own = runs.setdefault(name, [])
            if own and start_m <= sum(own[-1]) + 1e-6:
                start_m = own.pop()[0]
            own.append((start_m, end_m - start_m))
    return runs


def _draw(steps: Steps, targets: Sequence[TargetResult], results: Results) -> Figure:
    lanes = _lanes(steps, results)
    panel_in = min(_PANEL_IN, _ALL_PANELS_IN / (len(targets) + 1))
    heights_in = [panel_in] * (len(targets) + 1) + [_LANE_IN * len(lanes)]
    height_in = sum(heights_in) + _BETWEEN_IN * len(heights_in) + _FOOT_IN
    figure = Figure((PAGE_WIDTH_IN, height_in))
    layout = {
        "left": _LEFT_IN / PAGE_WIDTH_IN,
        "right": 0.97,
        "top": 1 - _BETWEEN_IN / height_in,
        "bottom": _FOOT_IN / height_in,
        "hspace": _BETWEEN_IN / np.mean(heights_in),
    }
    *panels, index, foot = figure.subplots(
        len(heights_in), sharex=True, height_ratios=heights_in, gridspec_kw=layout
    )
    for axes, target in zip(panels, targets, strict=True):
        _draw_target(axes, steps, target)
    index.plot(*steps.outline([row.tpi for row in steps.rows]), color=INK, linewidth=0.6)
    index.set_title("Torque penetration index, kNm per mm/rev (measured; lower is weaker)")
    for axes in (*panels, index):
        axes.set_ylim(bottom=min(0, axes.dataLim.y0))
        axes.locator_params(axis="y", nbins=4)
        axes.grid()

    for place, (runs, colour_of) in enumerate(lanes.values()):
        for name in runs:
            widened = [(start_m, max(width_m, steps.least_m)) for start_m, width_m in runs[name]]
            foot.broken_barh(widened, (place - 0.4, 0.8), color=colour_of(name), linewidth=0)
    foot.set_yticks(range(len(lanes)), list(lanes))
    foot.tick_params(axis="y", length=0)
    foot.set(xlim=steps.limits_m, ylim=(len(lanes) - 0.5, -0.5), xlabel="Distance bored, m")
    foot.grid(axis="x")
    if ticks := chainage_ticks(steps):
        labels = [f"{chainage_m:,.1f}".removesuffix(".0") for _, chainage_m in ticks]
        foot.set_xticks([place_m for place_m, _ in ticks], labels)
        foot.set_xlabel("Chainage, m, in boring order")
    return figure


def _draw_target(axes: Axes, steps: Steps, target: TargetResult) -> None:
    nothing = (None, None, None)
    values, lows, highs = zip(
        *(row.numbers.get(target.name, nothing) for row in steps.rows), strict=True
    )
    places_m, low = steps.outline(lows)
    axes.fill_between(places_m, low, steps.outline(highs)[1], color=BAND, linewidth=0)
    axes.plot(*steps.outline(values), color=LINE, linewidth=0.7)
    if target.name == wording.SPEED:
        speeds = [row.speed_mm_min for row in steps.rows]
        axes.plot(*steps.outline(speeds), color=SAMPLE, linewidth=0.4)
    labels = _labels_within(steps, target)
    labels = labels[:: thinning(len(labels))]
    for converted, face in ((True, "none"), (False, SAMPLE)):
        axes.plot(
            [label.bored_m for label in labels if label.converted == converted],
            [label.value for label in labels if label.converted == converted],
            "o",
            color=SAMPLE,
            markerfacecolor=face,
            markersize=3 if len(labels) < 150 else 1.8,
            markeredgewidth=0.5 * converted,
        )
    note = "" if target.use else " (withheld: samples only)"
    axes.set_title(wording.title_with_unit(target.name) + note)


def _labels_within(steps: Steps, target: TargetResult) -> list[LabelPoint]:
    first_m, last_m = steps.limits_m
    labels = [label for label in target.labels if first_m <= label.bored_m <= last_m]
    return sorted(labels, key=lambda label: label.bored_m)


def _lanes(
    steps: Steps, results: Results
) -> dict[str, tuple[dict[str, list[Run]], Callable[[str], str]]]:
    rows = steps.rows
    known = [name for target in results.targets.values() for name in target.classes]
    order = list(dict.fromkeys([*known, *(row.rock_class for row in rows if row.rock_class)]))
    colours = class_colours(order)

    def class_lane(runs: dict[str, list[Run]]) -> tuple[dict[str, list[Run]], Callable[[str], str]]:
        """The poorer class is drawn last."""
        names = sorted(runs, key=lambda name: order.index(name) if name in order else -1)
        return {name: runs[name] for name in names}, lambda name: colours.get(name, MUTED)

    lanes: dict[str, tuple[dict[str, list[Run]], Callable[[str], str]]] = {}
    if runs := steps.runs([row.rock_class for row in rows], order):
        lanes["Class, model"] = class_lane(runs)
    for target in results.targets.values():
        if target.kind == "class" and (labels := _labels_within(steps, target)):
            places_m = np.array([label.bored_m for label in labels])
            reach_m = max(steps.least_m, 0.7 * steps.row_m)
            names = [str(label.value) for label in labels]
            runs = _joined(places_m - reach_m, places_m + reach_m, names)
            lanes["Class, mapped"] = class_lane(runs)
    if runs := steps.runs([row.group for row in rows]):
        lanes["Group"] = runs, group_colour
    flagged: dict[str, list[bool | None]] = {
        "Weak ground": [row.weak_ground for row in rows],
        "High friction": [row.high_friction for row in rows],
        "Unfamiliar": [row.familiar is False for row in rows],
    }
    for name, flags in flagged.items():
        lanes[name] = steps.runs([name if flag else None for flag in flags]), lambda _: INK
    return lanes

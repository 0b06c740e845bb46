"""The small charts: estimates against measurements, and how the groups were found."""

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from trainer.evaluation.results import ClassScore, Grouping, TargetResult
from trainer.reports import wording
from trainer.reports.drawing import (
    BAND,
    INK,
    LINE,
    MUTED,
    PAGE_WIDTH_IN,
    SAMPLE,
    group_colour,
    inline_svg,
)

MOST_POINTS = 800
_CONVERTED = "#9aa3ad"
_AXES = ("stated", "observed")
_LEAST_BARS, _MOST_BARS = 10, 40


def thinning(count: int) -> int:
    """Draw every n-th point, so that the page stays light however long the drive."""
    return max(1, -(-count // MOST_POINTS))


def forward_chart(target: TargetResult) -> Markup:
    """Estimated against measured, and the same errors in boring order."""
    points = target.forward[:: thinning(len(target.forward))]
    bored_m, measured, estimated, low, high = np.array(
        [(p.bored_m, p.measured, p.predicted, p.low, p.high) for p in points], float
    ).T
    outside = (measured < low) | (measured > high)
    figure = Figure((PAGE_WIDTH_IN, 2.55))
    square = figure.add_axes((0.075, 0.16, 0.265, 0.75))
    along = figure.add_axes((0.44, 0.16, 0.545, 0.75))
    size = 3.5 if len(points) < 200 else 2
    converted = np.array([point.converted for point in points])
    for where, marker, colour in ((~outside, "o", LINE), (outside, "x", SAMPLE)):
        for rows, shade in ((where & converted, _CONVERTED), (where & ~converted, colour)):
            look = {"color": shade, "markersize": size, "markeredgewidth": 0.7, "alpha": 0.8}
            square.plot(measured[rows], estimated[rows], marker, **look)  # type: ignore[arg-type]
            along.plot(bored_m[rows], (measured - estimated)[rows], marker, **look)  # type: ignore[arg-type]
    sampled = "Measured or converted" if converted.any() else "Measured"

    limits = (*square.get_xlim(), *square.get_ylim())
    ends = (min(limits), max(limits))
    square.plot(ends, ends, color=INK, linewidth=0.6)
    square.set(xlim=ends, ylim=ends, xlabel=sampled, ylabel="Estimated")
    square.locator_params(nbins=5)
    square.set_title("Estimates against samples")

    # One broken line is drawn many times sooner than as many bars.
    bars = np.column_stack([low - estimated, high - estimated, np.full(len(low), np.nan)])
    along.plot(bored_m.repeat(3), bars.ravel(), color=BAND, linewidth=0.8 * size, zorder=1)
    along.axhline(0, color=INK, linewidth=0.6)
    along.set(xlabel="Distance bored, m", ylabel="Sample less estimate")
    along.set_title("Errors along the drive")
    return inline_svg(figure, f"{wording.title(target.name)}: estimates against samples")


def calibration_chart(target: TargetResult) -> Markup:
    """Stated probabilities against how often they came true."""
    figure = Figure((PAGE_WIDTH_IN, 2.5))
    figure.subplots_adjust(left=0.08, right=0.8, bottom=0.17, top=0.9, wspace=0.3)
    of_class, of_weak = figure.subplots(1, 2)
    mapped = target.score_with_mapping if target.method_with_mapping else None
    for label, score, colour, marker in (
        ("Machine data alone", target.score, LINE, "o"),
        ("With the mapping", mapped, SAMPLE, "s"),
    ):
        if isinstance(score, ClassScore):
            for axes, bins in ((of_class, score.class_bins), (of_weak, score.weak_bins)):
                stated, observed = ([100 * getattr(one, name) for one in bins] for name in _AXES)
                sizes = [6 + 90 * one.count / score.count for one in bins]
                axes.plot(stated, observed, color=colour, linewidth=0.8)
                axes.scatter(stated, observed, sizes, colour, marker=marker, label=label, zorder=3)
    for axes, title in ((of_class, "The class shown"), (of_weak, "The chance of weak rock")):
        axes.plot((0, 100), (0, 100), color=INK, linewidth=0.6)
        axes.set(xlim=(-4, 104), ylim=(-4, 104), xlabel="Stated, %", ylabel="Observed, %")
        axes.set_title(title)
        axes.grid()
    of_weak.legend(loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False, handletextpad=0.2)
    return inline_svg(figure, "Stated probability against observed share")


def grouping_chart(grouping: Grouping) -> Markup:
    figure = Figure((PAGE_WIDTH_IN, 2.3))
    figure.subplots_adjust(left=0.07, right=0.99, bottom=0.18, top=0.9, wspace=0.36)
    spectrum, silhouette, space = figure.subplots(1, 3)
    _draw_spectrum(spectrum, grouping)
    _draw_silhouettes(silhouette, grouping)
    _draw_groups(space, grouping)
    return inline_svg(figure, "PCA spectrum, silhouette by number of groups, groups in PCA space")


def _draw_spectrum(axes: Axes, grouping: Grouping) -> None:
    bars = min(max(_LEAST_BARS, grouping.components + 2), _MOST_BARS)
    percents = 100 * np.array(grouping.explained_variance[:bars])
    numbers = np.arange(1, len(percents) + 1)
    axes.bar(numbers, percents, color=[LINE if n <= grouping.components else BAND for n in numbers])
    axes.plot(numbers, np.cumsum(percents), ".-", color=INK, linewidth=0.7, markersize=3)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.set(xlabel="Component", ylabel="Variance, %", ylim=(0, 104))
    axes.set_title("PCA spectrum")


def _draw_silhouettes(axes: Axes, grouping: Grouping) -> None:
    counts = sorted(grouping.silhouettes)
    colours = [LINE if count == len(grouping.groups) else BAND for count in counts]
    axes.bar(counts, [grouping.silhouettes[count] for count in counts], color=colours)
    axes.set(xlabel="Number of groups, k", ylabel="Silhouette", xticks=counts)
    axes.set_title("Silhouette by k")


def _draw_groups(axes: Axes, grouping: Grouping) -> None:
    points = grouping.points[:: thinning(len(grouping.points))]
    for group in grouping.groups:
        places = np.array([point[:2] for point in points if point[2] == group.letter])
        if len(places):
            colour = group_colour(group.letter)
            axes.plot(*places.T, "o", color=colour, markersize=2.4, markeredgewidth=0, alpha=0.7)
            box = {"boxstyle": "circle,pad=0.2", "fc": "white", "ec": MUTED, "lw": 0.5}
            x, y = np.median(places, axis=0)
            axes.text(x, y, group.letter, ha="center", va="center", weight="bold", bbox=box)
    axes.locator_params(nbins=4)
    axes.set(xlabel="Component 1", ylabel="Component 2")
    axes.set_title("Groups in PCA space")

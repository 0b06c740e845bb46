"""What the charts of the ground share: lanes of classes, curves and the chainage axis.

The ground is laid out by distance bored and labelled by chainage, so a correction hides nothing.
"""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from edge_runtime.common.arrays import Floats
from edge_runtime.models.estimate import WEAK_CHANCE
from trainer.reports.drawing import (
    COOL_COLOURS,
    INK,
    class_colours,
)
from trainer.reports.ground.contents import Contents
from trainer.reports.ground.geology import classes_met
from trainer.reports.ground.words import chainage

WARNING_COLOURS = {"high_friction": "#8a63b8", "weak_ground": INK}
UNTOLD, GRID, _NO_ORDER = "#c9ced4", "#d5dae0", "#a0a6ad"
_STEPS_A_PAGE = 500
_MOST_ROCKS = 8


def colours_of(contents: Contents) -> dict[str, str]:
    rock = contents.site.rock
    known = class_colours(rock.classes)
    return {name: known.get(name, _NO_ORDER) for name in classes_met(contents.pieces, rock)}


def rock_colours(contents: Contents) -> dict[str, str]:
    """The commonest rock types."""
    lengths = contents.tables["lithology"].group_by("lithology").agg(pl.sum("length_m"))
    names = lengths.sort(-pl.col("length_m"), "lithology")["lithology"]
    return dict(zip(names, COOL_COLOURS[:_MOST_ROCKS], strict=False))


def lanes_of(contents: Contents) -> list[str]:
    """The mapping's lane stays when it is empty, since that is news."""
    named = ("baseline", "mapped", "estimated")
    return [*(n for n in named if n == "mapped" or contents.pieces[n].count()), "warning"]


def blocks(contents: Contents, pieces: pl.DataFrame, lane: str) -> Iterator[tuple[str, Floats]]:
    """Each colour's stretches, the poorest ground last so that a thin seam stays in sight."""
    if lane == "warning":
        held = [(colour, pl.col(flag) == 1) for flag, colour in WARNING_COLOURS.items()]
        held.insert(0, (UNTOLD, pl.col("weak_ground").is_null() & (pl.col("span") != "walked")))
    else:
        colours = rock_colours(contents) if lane == "lithology" else colours_of(contents)
        held = [(colour, pl.col(lane) == name) for name, colour in colours.items()]
        held.insert(0, (UNTOLD, ~pl.col(lane).is_in([*colours])))
    edges_m = np.append(pieces["start_m"], pieces["end_m"][-1])
    for colour, where in held:
        flags = pieces.select(where.fill_null(False)).to_series().to_numpy()
        if flags.any():
            yield colour, edges_m[np.diff(flags, prepend=False, append=False)].reshape(-1, 2)


def fill(axes: Axes, along: Floats, across: tuple[float, float], colour: str, down: bool) -> None:
    """Many rectangles as one path, which keeps the page light."""
    corners = np.stack(np.broadcast_arrays(along[:, [0, 1, 1, 0]], np.repeat(across, 2)), axis=2)
    path = Path.make_compound_path_from_polys(corners[:, :, ::-1] if down else corners)
    axes.add_artist(PathPatch(path, color=colour, linewidth=0.2))


def chainage_ticks(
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


def scale_of(contents: Contents, name: str) -> tuple[float, float] | None:
    """Round ends that hold every sample and all but the wildest metres."""
    values = contents.tables["samples"].filter(target=name)["value"].to_list()
    for column in {name, f"{name}_high"} & {*contents.pieces.columns}:
        values += filter(None, (contents.pieces[column].quantile(q) for q in (0.01, 0.99)))
    if not values:
        return None
    ticks = MaxNLocator(4).tick_values(min(0, *values), max(0, *values))
    return (0, 1) if name == WEAK_CHANCE else (float(ticks[0]), float(ticks[-1]))


def curve(contents: Contents, pieces: pl.DataFrame, name: str) -> Floats:
    """A curve in as many steps as a page can show: their ends, medians, least and greatest."""
    low, high = (f"{name}_low", f"{name}_high") if name in contents.targets else (name, name)
    step_m = (pieces["end_m"][-1] - pieces["start_m"][0]) / _STEPS_A_PAGE
    step = ((pl.col("start_m") + pl.col("end_m")) / 2 // step_m).alias("step")
    steps = pieces.group_by(step, maintain_order=True).agg(
        pl.first("start_m"), pl.last("end_m"), pl.median(name), low=pl.min(low), high=pl.max(high)
    )
    curves = steps.select(name, "low", "high").to_numpy().repeat(2, axis=0).T
    return np.vstack([steps.select("start_m", "end_m").to_numpy().ravel(), curves])

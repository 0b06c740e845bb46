"""What a site would say with no model, from the labels that lie the mapping's lag behind."""

import math
from bisect import insort
from collections.abc import Sequence

import numpy as np

from edge_runtime.boring.records import Metre
from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.models.manifest import ROCK_CLASS
from edge_runtime.models.mapping import MappedGround
from edge_runtime.site.config import Site
from trainer.evaluation.folds import LEAST_TRAINING_ROWS
from trainer.rock.labels import Label

_USUAL_LAG_M = 30.0


def mapping_lag_m(site: Site) -> float:
    """With no lag at all, a metre's own class would be handed back as its estimate."""
    return _USUAL_LAG_M if site.rock.mapping_lag_m is None else site.rock.mapping_lag_m


def mapped_ground(labels: Sequence[Label], site: Site) -> MappedGround:
    return MappedGround(((one.from_m, one.to_m, str(one.value)) for one in labels), site)


def last_samples(values: Floats, bored_m: Floats, site: Site) -> Floats:
    return np.append(math.nan, values)[_known(bored_m, site)]


def simple_answers(
    target: str, pairs: Sequence[tuple[Metre, Label]], labels: Sequence[Label], site: Site
) -> dict[str, Floats]:
    """By the names of training's baselines: one answer for each pair, NaN where there is none yet.

    `pairs` are in boring order. A class is given by its place among the site's.
    """
    known = _known(np.array([metre.stretch.bored_m for metre, _ in pairs]), site)
    # The number of cutters only shifts the logarithm, so the regression does without it.
    log_fpi = np.log([metre.stretch.core[0] / metre.stretch.core[4] for metre, _ in pairs])
    if target != ROCK_CLASS:
        values = np.array([label.value for _, label in pairs], np.float64)
        if (values > 0).all():
            by_fpi = np.exp(_regression(log_fpi, np.log(values), known))
        else:
            by_fpi = _regression(log_fpi, values, known)
        last = np.append(math.nan, values)[known]
        return {"median": _medians(values)[known], "last-sample": last, "fpi": by_fpi}

    classes, ground, lag_m = site.rock.classes, mapped_ground(labels, site), mapping_lag_m(site)
    places = np.array([classes.index(str(label.value)) for _, label in pairs], np.int64)
    commonest = np.eye(len(classes))[places].cumsum(axis=0).argmax(axis=1)
    mappings = (ground.latest(metre.stretch.chainage_m, lag_m) for metre, _ in pairs)
    return {
        "commonest": np.append(math.nan, commonest)[known],
        "last-mapping": np.array(
            [classes.index(m.rock_class) if m else math.nan for m in mappings]
        ),
        "fpi": _regression(log_fpi, places.astype(float), known).round().clip(0, len(classes) - 1),
    }


def _known(bored_m: Floats, site: Site) -> Ints:
    """For each row, how many rows lie the lag behind it."""
    return np.searchsorted(bored_m, bored_m - mapping_lag_m(site))


def _medians(values: Floats) -> Floats:
    """Of the first 0, 1, 2... values."""
    ordered: list[float] = []
    medians = [math.nan]
    for value in values.tolist():
        insort(ordered, value)
        medians.append((ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2)
    return np.array(medians)


def _regression(x: Floats, y: Floats, known: Ints) -> Floats:
    count = np.where(known >= LEAST_TRAINING_ROWS, known, math.nan)
    mean_x, mean_y, mean_xx, mean_xy = (
        np.append(0.0, one.cumsum())[known] / count for one in (x, y, x * x, x * y)
    )
    slope = (mean_xy - mean_x * mean_y) / (mean_xx - mean_x**2 + 1e-6)
    answers: Floats = mean_y + slope * (x - mean_x)
    return answers

"""What a site would say with no model, and the one rule by which both reports judge an estimate.

An estimate wins if it beats the best of its baselines on the same rows: a class by being right more
often, and a number by a smaller mean error.
"""

import math
from bisect import insort
from collections.abc import Mapping, Sequence

import numpy as np

from edge_runtime.boring.records import Metre
from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.models.manifest import ROCK_CLASS
from edge_runtime.models.mapping import MappedGround
from edge_runtime.site.config import Site
from trainer.evaluation.folds import LEAST_TRAINING_ROWS
from trainer.evaluation.results import ClassScore, Score
from trainer.rock.labels import Label

LAST_SAMPLE, LAST_MAPPING, FPI = "last-sample", "last-mapping", "fpi"
NUMBER_BASELINES = ("median", LAST_SAMPLE, FPI)
CLASS_BASELINES = ("commonest", LAST_MAPPING, FPI)

_USUAL_LAG_M = 30.0


def beats(score: Score, other: Score, by_share: float = 0.0) -> bool:
    return _error(score) < (1 - by_share) * _error(other)


def best_of(scores: Mapping[str, Score]) -> str:
    return min(scores, key=lambda name: _error(scores[name]))


def _error(score: Score) -> float:
    if isinstance(score, ClassScore):
        return 1 - score.accuracy
    return score.mae if score.mape_percent is None else score.mape_percent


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
    """Each baseline's answer for each pair, from the labels the mapping's lag behind, or NaN.

    `pairs` are in boring order. A class is given by its place among the site's.
    """
    known = _known(np.array([metre.stretch.bored_m for metre, _ in pairs]), site)
    # The number of cutters only shifts the logarithm, so the regression does without it.
    cut = [metre.stretch for metre, _ in pairs]
    log_fpi = np.log([s.core[0] / s.core[4] if s.has_cut_rock else math.nan for s in cut])
    if target != ROCK_CLASS:
        values = np.array([label.value for _, label in pairs], np.float64)
        if (values > 0).all():
            by_fpi = np.exp(_regression(log_fpi, np.log(values), known))
        else:
            by_fpi = _regression(log_fpi, values, known)
        last = np.append(math.nan, values)[known]
        return _by_name(NUMBER_BASELINES, _medians(values)[known], last, by_fpi)

    classes, ground, lag_m = site.rock.classes, mapped_ground(labels, site), mapping_lag_m(site)
    places = np.array([classes.index(str(label.value)) for _, label in pairs], np.int64)
    commonest = np.eye(len(classes))[places].cumsum(axis=0).argmax(axis=1)
    mappings = (ground.latest(metre.stretch.chainage_m, lag_m) for metre, _ in pairs)
    return _by_name(
        CLASS_BASELINES,
        np.append(math.nan, commonest)[known],
        np.array([classes.index(m.rock_class) if m else math.nan for m in mappings]),
        _regression(log_fpi, places.astype(float), known).round().clip(0, len(classes) - 1),
    )


def _by_name(names: Sequence[str], *answers: Floats) -> dict[str, Floats]:
    """Where one has no answer, the first stands in, as it does in training."""
    return {
        name: np.where(np.isnan(own), answers[0], own)
        for name, own in zip(names, answers, strict=True)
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
    usable = np.isfinite(x)  # a metre at fault has no FPI
    count = np.append(0, usable.cumsum())[known]
    count = np.where(count >= LEAST_TRAINING_ROWS, count, math.nan)
    mean_x, mean_y, mean_xx, mean_xy = (
        np.append(0.0, np.where(usable, one, 0).cumsum())[known] / count
        for one in (x, y, x * x, x * y)
    )
    slope = (mean_xy - mean_x * mean_y) / (mean_xx - mean_x**2 + 1e-6)
    answers: Floats = mean_y + slope * (x - mean_x)
    return answers

"""Whether the machine data clearly says something of a target.

A lower forward error than knowing nothing is not enough: labels that run in long stretches beside
a drifting machine give that by luck, one time in several. So the labels must also follow the
machine data from stretch to stretch, more closely than luck explains.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from edge_runtime.common.arrays import Floats
from trainer.evaluation.contest import Contest
from trainer.evaluation.folds import thinned
from trainer.evaluation.tasks import ClassTask, NumberTask, Task
from trainer.methods import terms
from trainer.methods.starter import LOAD_INPUTS, OVER_SPANS, WEAKNESS
from trainer.methods.terms import LogTerms, Term

MOST_CHANCE = 0.003
LEAST_GAIN = 0.02  # the share by which the forward loss must lie below knowing nothing

_PHYSICS_SHARE = 0.8  # of MOST_CHANCE, for the one link that is stated beforehand
_DRIFT_M, _DRIFT_SPACINGS = 30.0, 5
_MOST_DEVIATIONS = 3.0
_MOST_ROWS = 2000
_LEAST_LOG_SPREAD = 0.05


class Verdict(NamedTuple):
    gain: float
    chance: float

    @property
    def passes(self) -> bool:
        return self.gain >= LEAST_GAIN and self.chance <= MOST_CHANCE


def judge(contest: Contest) -> Verdict:
    task, rows = contest.task, contest.task.tested
    bored_m, labels = task.samples.bored_m, _labels(task)
    estimates = _estimates(task, contest.shipped[rows])
    # Forward estimates find any link, but use fewer labels than a link that physics foretells.
    chances = [chance_of_link(estimates, labels[rows], bored_m[rows]) / (1 - _PHYSICS_SHARE)]
    if (index := _foretold(task)) is not None:
        chances.append(chance_of_link(index, labels, bored_m) / _PHYSICS_SHARE)
    return Verdict(_gain(contest), min(1.0, min(chances) * task.orders_tried))


def _gain(contest: Contest) -> float:
    task, rows = contest.task, contest.task.tested
    nothing = task.losses(contest.answers[task.knowing_nothing.name], rows).mean()
    own = task.losses(contest.shipped, rows).mean()
    return float(1 - own / nothing) if nothing > 1e-9 else 0.0


def chance_of_link(machine: Floats, labels: Floats, bored_m: Floats) -> float:
    """The one-sided p-value of their correlation, once slow drift is taken out of both.

    Bartlett's formula gives the number of independent pairs that two series which each run in
    stretches are worth. The matrices have the same columns, and count as one long series.
    """
    rows = thinned(np.arange(len(bored_m)), _MOST_ROWS)
    count, places_m = len(rows), bored_m[rows]
    reach_m = max(_DRIFT_M, _DRIFT_SPACINGS * float(np.ptp(places_m)) / count)
    nearness = np.exp(-np.abs(places_m[:, None] - places_m) / reach_m)
    nearness /= nearness.sum(axis=1, keepdims=True)
    one, other = (_tamed(x[rows] - nearness @ x[rows]) for x in (machine, labels))
    sizes = np.linalg.norm(one), np.linalg.norm(other)
    if min(sizes) < 1e-9:
        return 1.0
    one, other = one / sizes[0], other / sizes[1]
    correlation = min(float((one * other).sum()), 1 - 1e-9)
    lagged = sum(
        float(((one[lag:].T @ one[:-lag]) * (other[lag:].T @ other[:-lag])).sum())
        for lag in range(1, count // 5 + 1)
    )
    freedom = count / max(1 + 2 * lagged, 1) - 2
    if freedom < 1:
        return 1.0
    return float(stdtr(freedom, -correlation * math.sqrt(freedom / (1 - correlation**2))))


def _tamed(values: Floats) -> Floats:
    """Centred, with the spikes cut off: a few wild rows can make or break a correlation."""
    centred = values - values.mean(axis=0)
    limits = _MOST_DEVIATIONS * centred.std(axis=0)
    tamed: Floats = np.clip(centred, -limits, limits)
    tamed -= tamed.mean(axis=0)
    return tamed


def _labels(task: Task) -> Floats:
    if isinstance(task, NumberTask):
        return task.scale.forward(task.y)[:, None]
    marks: Floats = _class_values(task)[task.y]
    return marks


def _estimates(task: Task, answers: Floats) -> Floats:
    if isinstance(task, NumberTask):
        return task.scale.forward(answers[:, :1])
    expected: Floats = answers[:, 1:] @ _class_values(task)
    return expected


def _class_values(task: Task) -> Floats:
    """The step from good to weak is three times any other."""
    assert isinstance(task, ClassTask)
    return (np.arange(len(task.weak)) + 2.0 * task.weak)[:, None]


def _foretold(task: Task) -> Floats | None:
    """An index that should rise with the target on any machine."""
    if isinstance(task, ClassTask):
        logs = _logs(task, [{name: 1} for name in LOAD_INPUTS])
        scaled = logs / np.maximum(logs.std(axis=0), _LEAST_LOG_SPREAD)
        weakness: Floats = scaled @ OVER_SPANS @ WEAKNESS[:, None]
        return weakness
    sign = {"ucs_mpa": 1.0, "jf_per_m": -1.0}.get(task.name)
    return None if sign is None else sign * _logs(task, [terms.STRENGTH])


def _logs(task: Task, used: list[Term]) -> Floats:
    inputs = list(dict.fromkeys(name for term in used for name in term))
    rows = task.samples.columns(inputs)
    logs: Floats = LogTerms(inputs, used).fit(rows).transform(rows)
    return logs

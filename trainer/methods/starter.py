"""The starter: classes II to V from the forces on one cutter, which carry between machines.

Three logistic curves decide: weak or good, II or III, and V or IV. Each takes the same four loads,
and none may turn a load's sense round, so it stays sane outside the ground that it was fitted on.

With N cutters on a head of diameter D, the normal force is thrust / N and the rolling force is
torque / (0.3 D N). Each load blends this metre with the 20 m before it. `weak_ground_line` divides
both forces.
"""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from edge_runtime.boring.indices import CUTTER_LEVER
from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.models import starter as shipped
from edge_runtime.models.features import CUTTERHEAD
from trainer.methods.base import Rows, Traceable, clip, logistic
from trainer.methods.choice import (
    DOUBT,
    Prior,
    fit_choice,
    stretch_count,
    stretch_lengths,
    with_likeliest,
)
from trainer.methods.terms import PENETRATION, RPM, THRUST, TORQUE

# The four loads are the normal and rolling force on a cutter, the penetration and rpm x diameter.
_SPAN_SHARES = {"": 0.4, "_5m": 0.4, "_20m": 0.2}
LOAD_INPUTS = tuple(n + span for span in _SPAN_SHARES for n in (THRUST, TORQUE, PENETRATION, RPM))
STARTER_INPUTS = (*LOAD_INPUTS, *CUTTERHEAD)
OVER_SPANS = np.kron(np.array([[*_SPAN_SHARES.values()]]).T, np.eye(4))
USUAL_WEAK_SHARE = 0.4

_USUAL_LOGS = np.tile(np.log([220.0, 18.0, 8.0, 45.0]), len(_SPAN_SHARES))
_SPREADS = np.tile([0.3, 0.4, 0.35, 0.15], len(_SPAN_SHARES))
_MOST_SPREADS = 3.0
_LEVERS = np.tile(np.log([1, 1 / CUTTER_LEVER, 1, 1]), len(_SPAN_SHARES))
# By the cutters, the diameter, the discs' share and `weak_ground_line`. Sound rock that carries
# less is also bored deeper: the root of the line is a judgement, with no field data behind it.
_BY_SIZES = np.tile(
    [[-1.0, -1, 0, 0], [0, -1, 0, 1], [-1, -1, 0, 0], [-1, -1, 0.5, 0]], len(_SPAN_SHARES)
)
# Rolling force over normal force and the root of the penetration, on both open machines.
_USUAL_BITE = 0.027
_NORMAL_OVER_BITE = np.kron(np.eye(len(_SPAN_SHARES)), np.outer([1, -1, 0.5, 0], [1, 0, 0, 0]))
_IS_NORMAL = np.tile([1.0, 0, 0, 0], len(_SPAN_SHARES))

# Weak rock takes less force for more penetration, and drivers slow the head in it.
WEAKNESS = np.array([-1.0, -0.6, 0.6, -0.5])
_LINE_PRIOR = Prior(np.append(WEAKNESS, 0.0), np.array([2.0] * 4 + [0.01]))
_OUTER_BIAS, _OUTER_SLOPE, _OUTER_PRECISION = -3.0, 0.3, 4.0
_KNOWN_QUANTILE, _KNOWN_MARGIN = 0.001, math.log(1.25)


class Coefficients(msgspec.Struct, frozen=True):
    """All but `mapping` are of the four loads' logarithms. A curve ends with its bias."""

    weak: tuple[float, ...]
    best_of_good: tuple[float, ...]
    poorest_of_weak: tuple[float, ...]
    good_centre: tuple[float, ...]
    weak_centre: tuple[float, ...]
    least: tuple[float, ...]
    most: tuple[float, ...]
    mapping: tuple[float, ...] = ()  # of the terms of MappedClassModel

    @classmethod
    def shipped(cls) -> "Coefficients":
        return msgspec.convert(shipped.description().coefficients, cls)


def log_loads(rows: Rows, head: Rows) -> Rows:
    """`rows` begin with LOAD_INPUTS, and `head` holds CUTTERHEAD, in one row or in as many."""
    measured = np.log(np.maximum(rows[:, list(range(len(LOAD_INPUTS)))], 1e-6))
    logs = measured + np.log(head[:, [0, 1, 2, 4]]) @ _BY_SIZES + _LEVERS
    # A shield adds friction to the thrust, so there the torque bounds the normal force.
    friction = np.maximum(logs @ _NORMAL_OVER_BITE + _IS_NORMAL * math.log(_USUAL_BITE), 0)
    return logs - head[:, [3]] * friction


def standardised(logs: Rows) -> Rows:
    return clip((logs - _USUAL_LOGS) / _SPREADS, -_MOST_SPREADS, _MOST_SPREADS)


def starter_probabilities(coefficients: Coefficients, loads: Rows) -> Rows:
    """Of II to V, from standardised loads."""
    curves = np.array([coefficients.weak, coefficients.best_of_good, coefficients.poorest_of_weak])
    found = logistic(loads @ (OVER_SPANS @ curves[:, :4].T) + curves[:, 4])
    sides = found[:, [0]] * np.array([-1.0, -1, 1, 1]) + np.array([1.0, 1, 0, 0])
    within = found[:, [1, 1, 2, 2]] * np.array([1.0, -1, -1, 1]) + np.array([0.0, 1, 1, 0])
    return (1 - DOUBT) * sides * within + DOUBT / 4


def _own_logs(rows: Rows) -> Rows:
    return log_loads(rows, rows[:, list(range(len(LOAD_INPUTS), len(STARTER_INPUTS)))])


class Starter(Traceable):
    """For any machine: X is STARTER_INPUTS."""

    def __init__(self, coefficients: Coefficients) -> None:
        self.coefficients = coefficients

    def predict_proba(self, X: Rows) -> Rows:
        return starter_probabilities(self.coefficients, standardised(_own_logs(X)))

    def answer(self, rows: Rows) -> Rows:
        return with_likeliest(self.predict_proba(rows))


class KnownLoads(NamedTuple):
    """The starter's novelty: above 1 where a load lies well outside those that it was fitted on."""

    coefficients: Coefficients

    def answer(self, rows: Rows) -> Rows:
        least, most = np.array(self.coefficients.least), np.array(self.coefficients.most)
        away = (2 * _own_logs(rows)[:, [0, 1, 2, 3]] - least - most) / (most - least)
        return -np.minimum(away, -away).min(axis=1, keepdims=True)


def fit_curves(rows: Floats, steps: Ints) -> Coefficients:
    """`rows` hold STARTER_INPUTS in boring order, and `steps` their places in II to V."""
    logs = _own_logs(rows)
    loads, weak, logs = standardised(logs) @ OVER_SPANS, steps > 1, logs[:, :4]
    terms = np.stack([np.zeros((len(rows), 5)), np.c_[loads, np.ones(len(rows))]], axis=1)

    # Weak and good weigh alike: how much of each was bored says nothing of another tunnel.
    alike = (stretch_count(steps) / 2 / np.bincount(weak)[weak.astype(np.int64)]).astype(float)
    line = fit_choice(terms, weak.astype(np.int64), alike, _LINE_PRIOR, keep_signs=True)
    line[4] += math.log(USUAL_WEAK_SHARE / (1 - USUAL_WEAK_SHARE))

    def outer(side: Ints, step: int, sense: float) -> Floats:
        # One long stretch must not decide.
        weights = stretch_lengths(steps)[side].astype(float) ** -0.5
        weights *= stretch_count(steps) / 2 / weights.sum()
        prior = Prior(np.append(sense * _OUTER_SLOPE * WEAKNESS, _OUTER_BIAS), _OUTER_PRECISION)
        is_outer = (steps[side] == step).astype(np.int64)
        return fit_choice(terms[side], is_outer, weights, prior, keep_signs=True)

    least, most = np.quantile(logs, [_KNOWN_QUANTILE, 1 - _KNOWN_QUANTILE], axis=0)
    found = (
        line,
        outer(np.flatnonzero(~weak), 0, -1.0),
        outer(np.flatnonzero(weak), 3, 1.0),
        logs[~weak].mean(axis=0),
        logs[weak].mean(axis=0),
        least - _KNOWN_MARGIN,
        most + _KNOWN_MARGIN,
    )
    return Coefficients(*map(rounded, found))


def rounded(values: Floats) -> tuple[float, ...]:
    """So that another computer's last digits do not change the shipped file."""
    return tuple((values.round(3) + 0.0).tolist())

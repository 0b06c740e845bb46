"""The one fit behind the class models: weights for terms, pulled toward what is already known."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from edge_runtime.common.arrays import Floats, Ints
from trainer.methods.base import Rows, clip, shares

DOUBT = 0.02  # the share of belief that no class model may claim: a mapping can be wrong, too


class Prior(NamedTuple):
    weights: Floats
    precision: Floats | float  # 1 over the variance, where one stretch of rock is one observation


def stretch_lengths(y: Ints) -> Ints:
    """For each row, how many rows its run of one class holds."""
    stretches = np.cumsum(np.diff(y, prepend=y[:1]) != 0)
    lengths: Ints = np.bincount(stretches)[stretches]
    return lengths


def stretch_count(y: Ints) -> int:
    """Neighbouring rows are one piece of evidence, so this is what a sample of classes is worth."""
    return int(np.count_nonzero(np.diff(y))) + bool(len(y))


def fit_choice(
    terms: Floats,
    y: Ints,
    row_weights: Floats,
    prior: Prior,
    offsets: Floats | float = 0.0,
    keep_signs: bool = False,
) -> Floats:
    """A conditional logit. `terms` is rows by classes by terms; `row_weights` sum to their worth.

    With `keep_signs`, no weight crosses 0 from its prior.
    """
    flat, marks = terms.reshape(-1, terms.shape[2]), np.eye(terms.shape[1])[y]

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs = log_softmax((flat @ weights).reshape(marks.shape) + offsets, axis=1)
        errors = (np.exp(logs) - marks) * row_weights[:, None]
        pull = prior.precision * (weights - prior.weights)
        total = pull @ (weights - prior.weights) / 2 - row_weights @ (logs * marks).sum(axis=1)
        return total, errors.ravel() @ flat + pull

    bounds = [(0 if w > 0 else None, 0 if w < 0 else None) for w in prior.weights * keep_signs]
    found: Floats = minimize(
        loss, prior.weights, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-12}
    ).x
    return found


def chances(scores: Rows) -> Rows:
    return shares(np.exp(clip(scores, -40, 40)))


def with_likeliest(probabilities: Rows) -> Rows:
    """A class model's answer: the likeliest class's place, and then every class's probability."""
    best = probabilities.argmax(axis=1, keepdims=True).astype(np.float64)
    return np.hstack([best, probabilities])

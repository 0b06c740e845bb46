"""Rock classes I to V from one score of weakness, so that the classes share what is learned."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.optimize import minimize

from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.models.estimate import WEAK_CLASSES
from trainer.methods.base import Rows, Traceable, clip, logistic
from trainer.methods.class_model import weak_prior

ORDERED_CLASSES = ("I", "II", "III", "IV", "V")

_WEAK = np.isin(ORDERED_CLASSES, WEAK_CLASSES)
_STEPS = np.array([-2.0, -1.0, 0.0, 0.0, 1.0])  # from the line between good and weak
_SAME_SIDE = (_WEAK[:, None] == _WEAK).astype(np.float64)
_USUAL_BIASES = -1.5 * np.abs(_STEPS)
_USUAL_SLOPE, _USUAL_STEP_SLOPE = 1.5, 0.5
_UNSEEN_SIDE_BIAS, _UNSEEN_CLASS_BIAS = 2.0, 1.5
_SLOPE_PENALTY, _STEP_PENALTY = 0.1, 0.2
_USUAL_HARDER = 1.0  # in log odds: good rock varies this much from stretch to stretch
_LEAST_LOG_SPREAD = 0.05


class OrdinalLogit(Traceable):
    """The score gives the odds of weak rock, and then the class on each side of that line.

    Weak and other rock weigh the same in the fit, however much of each was bored. The weights are
    pulled by `penalty` toward `direction`, what physics expects. A class that training never saw
    keeps a small share at the far end of the score.

    X holds a column for each entry of `direction`, and then `normals` more such sets, for the
    ground bored lately. Where that is well harder than the good rock of training, the line moves
    with it: weak granite bores as hard as sound limestone.
    """

    def __init__(self, direction: Sequence[float], penalty: float, normals: int = 0) -> None:
        self.direction = direction
        self.penalty = penalty
        self.normals = normals

    def fit(self, X: Floats, y: Ints) -> Self:
        self.classes_ = np.arange(len(ORDERED_CLASSES))
        values = X[:, : len(self.direction)]
        centre, spread = values.mean(axis=0), np.maximum(values.std(axis=0), _LEAST_LOG_SPREAD)
        scaled, weak = (values - centre) / spread, _WEAK[y]
        expected = np.asarray(self.direction) / max(np.std(scaled @ self.direction), 1.0)
        weights, bias = self._fit_score(scaled, expected, y)
        self.weights_ = (weights / spread)[:, None]
        self.bias_ = bias - float(centre @ self.weights_[:, 0])
        scores = self._score(X, 0)
        self.good_score_ = float(scores[~weak].mean()) if not weak.all() else -_UNSEEN_SIDE_BIAS
        prior = weak_prior(y, _WEAK)
        self.prior_odds_ = float(np.log(prior / (1 - prior)))
        return self

    def predict_proba(self, X: Rows) -> Rows:
        score = moved = self._score(X, 0)
        for normal in range(1, self.normals + 1):
            harder = self.good_score_ - self._score(X, normal) - _USUAL_HARDER
            moved = np.maximum(moved, score + harder)
        sides = logistic((moved + self.prior_odds_) * np.where(_WEAK, 1.0, -1.0))
        return sides * _within_sides(score, self.step_slope_, self.biases_)

    def _score(self, rows: Rows, block: int) -> Rows:
        width = len(self.direction)
        return rows[:, list(range(block * width, (block + 1) * width))] @ self.weights_ + self.bias_

    def _fit_score(self, scaled: Floats, expected: Floats, y: Ints) -> tuple[Floats, float]:
        weak, marks = _WEAK[y], np.eye(len(_WEAK))[y]
        both_sides = weak.any() and not weak.all()
        row_weights = 1 / np.bincount(weak)[weak.astype(int)] / (1 + both_sides)
        side_weights = row_weights * both_sides
        width = len(expected)
        # Left in the fit, a class that was never seen would turn the steps' slope round.
        unseen = ~marks.any(axis=0)
        # Weights beside the expected ones, slope along those, bias, and the steps' slope and biases
        usual_bias = 0.0 if both_sides else _UNSEEN_SIDE_BIAS * (1 if weak.all() else -1)
        usual = np.r_[np.zeros(width), _USUAL_SLOPE, usual_bias, _USUAL_STEP_SLOPE, _USUAL_BIASES]
        penalties = np.repeat([self.penalty, _SLOPE_PENALTY, 0, _STEP_PENALTY], [width, 1, 1, 6])
        penalties += 1 / len(y)
        penalties[width + 1] += not both_sides  # nothing then says where the line lies

        def loss(values: Floats) -> tuple[float, Floats]:
            slope, bias, step_slope = values[width : width + 3]
            score = scaled @ (values[:width] + slope * expected) + bias
            within = _within_sides(score[:, None], step_slope, values[width + 3 :] - 30 * unseen)
            step_errors = (within * _SAME_SIDE[y] - marks) * row_weights[:, None]
            score_errors = side_weights * (logistic(score) - weak)
            total = side_weights @ (np.logaddexp(0, score) - weak * score)
            total -= row_weights @ np.log((within * marks).sum(axis=1))
            score_errors += step_slope * step_errors @ _STEPS
            by_weight = score_errors @ scaled
            slopes = by_weight @ expected, score_errors.sum(), score @ step_errors @ _STEPS
            gradient = np.r_[by_weight, slopes, step_errors.sum(axis=0)]
            away = values - usual
            return total + penalties @ away**2 / 2, gradient + penalties * away

        found = minimize(loss, usual, jac=True, method="L-BFGS-B").x
        self.step_slope_, self.biases_ = float(found[width + 2]), found[width + 3 :]
        self.biases_ -= _UNSEEN_CLASS_BIAS * unseen * _STEPS**2
        return found[:width] + found[width] * expected, float(found[width + 1])


def _within_sides(score: Rows, step_slope: float, biases: Floats) -> Rows:
    """Each class's share of its own side."""
    odds = np.exp(clip(score * (step_slope * _STEPS) + biases, -30, 30))
    return odds / (odds @ _SAME_SIDE)

"""Classifiers as they are shipped: a probability for each of the site's classes."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import clone

from edge_runtime.common.arrays import Flags, Floats, Ints
from edge_runtime.models import starter
from edge_runtime.site.rock import Rock
from trainer.methods.base import Rows, Traceable, apply, fit_weighted
from trainer.methods.choice import DOUBT, Prior, chances, fit_choice, stretch_count, with_likeliest
from trainer.methods.starter import (
    LOAD_INPUTS,
    OVER_SPANS,
    USUAL_WEAK_SHARE,
    Coefficients,
    log_loads,
    standardised,
    starter_probabilities,
)
from trainer.methods.terms import LEAST_SCATTER

Freedom = Literal["starter", "adjusted", "refitted"]

# Of the slope on the starter's answer, of each class's bias, and of the weights on the loads.
_PRECISIONS = {"adjusted": (2.0, 0.5, 4.0), "refitted": (1.0, 0.1, 0.3)}


def class_shares(y: Ints, count: int) -> Floats:
    """Few stretches say little about what is common."""
    runs = stretch_count(y)
    found: Floats = (runs * np.bincount(y, minlength=count) / len(y) + 2 / count) / (runs + 2)
    return found


def weak_flags(rock: Rock) -> Flags:
    return np.isin(rock.classes, rock.weak_classes)


class ClassModel(Traceable):
    """y holds places among `count` classes. With no `classifier`, it answers with their shares."""

    def __init__(self, classifier: Any, count: int) -> None:
        self.classifier = classifier
        self.count = count

    def fit(self, X: Floats, y: Ints, sample_weight: Floats | None = None) -> Self:
        self.shares_, self.classifier_ = class_shares(y, self.count), None
        if self.classifier is not None and len(set(y.tolist())) > 1:
            self.classifier_ = fit_weighted(clone(self.classifier), X, y, sample_weight)
        return self

    def predict_proba(self, X: Rows) -> Rows:
        if self.classifier_ is None:
            return X[:, [0]] * 0 + self.shares_
        seen = np.eye(self.count)[self.classifier_.classes_]
        found = apply(self.classifier_, X, "predict_proba") @ seen
        return (1 - DOUBT) * found + DOUBT * self.shares_

    def predict(self, X: Rows) -> Rows:
        return self.answer(X)[:, 0]

    def answer(self, rows: Rows) -> Rows:
        return with_likeliest(self.predict_proba(rows))


class FromStarter(Traceable):
    """The starter for one machine and its site's classes, with a correction that labels earn.

    X is LOAD_INPUTS, and may end with the scatter of thrust and of torque. With no `head`,
    the loads are scaled until the site's weak and good rock lie where the starter's do.
    """

    def __init__(
        self, start: Coefficients, rock: Rock, head: tuple[float, ...] | None, freedom: Freedom
    ) -> None:
        self.start = start
        self.rock = rock
        self.head = head
        self.freedom = freedom

    def fit(self, X: Floats, y: Ints, sample_weight: Floats | None = None) -> Self:
        weak, start = weak_flags(self.rock), self.start
        self.head_ = np.array([self.head or (1.0, 1.0, 1.0, 0.0, 1.0)])
        self.shift_ = np.zeros(len(LOAD_INPUTS))
        if self.head is None:
            centres = np.where(weak[y, None], start.weak_centre, start.good_centre)
            self.shift_ = np.tile((centres - log_loads(X, self.head_)[:, :4]).mean(axis=0), 3)
        self.scatter_ = list(range(len(LOAD_INPUTS), X.shape[1]))
        self.usual_scatter_ = self._log_scatter(X).mean(axis=0)
        if self.freedom == "starter":
            return self

        start_logs, loads = self._starter_and_loads(X)
        count, width = len(weak), loads.shape[1]
        ranks = np.arange(count) - self.rock.classes.index(self.rock.weak_from) + 0.5
        senses = np.array([weak, ranks / 2])  # a load may tell the side, or the rank
        terms = np.dstack([
            start_logs,
            np.broadcast_to(np.eye(count), (len(X), count, count)),
            np.einsum("sk,nd->nksd", senses, loads).reshape(len(X), count, -1),
        ])  # fmt: skip
        sizes = [1, count, len(senses) * width]
        precisions = _PRECISIONS[self.freedom]
        prior = Prior(np.repeat([1.0, 0.0, 0.0], sizes), np.repeat(precisions, sizes))
        found = fit_choice(terms, y, _row_weights(y, weak, sample_weight), prior)
        self.slope_, self.biases_ = found[0], found[1 : count + 1]
        self.weights_ = found[count + 1 :].reshape(len(senses), width).T @ senses
        return self

    def predict_proba(self, X: Rows) -> Rows:
        start_logs, loads = self._starter_and_loads(X)
        if self.freedom == "starter":
            return chances(start_logs)
        found = chances(self.slope_ * start_logs + self.biases_ + loads @ self.weights_)
        return (1 - DOUBT) * found + DOUBT / len(self.rock.classes)

    def answer(self, rows: Rows) -> Rows:
        return with_likeliest(self.predict_proba(rows))

    def _starter_and_loads(self, rows: Rows) -> tuple[Rows, Rows]:
        loads = standardised(log_loads(rows, self.head_) + self.shift_)
        found = np.log(starter_probabilities(self.start, loads) @ starter.spread(self.rock))
        if self.freedom != "refitted":
            return found, loads @ OVER_SPANS
        if not self.scatter_:
            return found, loads
        return found, np.hstack([loads, 3 * (self._log_scatter(rows) - self.usual_scatter_)])

    def _log_scatter(self, rows: Rows) -> Rows:
        means = list(range(len(self.scatter_)))
        return np.log(rows[:, self.scatter_] / rows[:, means] + LEAST_SCATTER)


def _row_weights(y: Ints, weak: Flags, given: Floats | None) -> Floats:
    """The drive's share of weak rock so far is believed only halfway: ground ahead may differ."""
    weights = np.ones(len(y)) if given is None else given.copy()
    share = float(np.average(weak[y], weights=weights))
    if 0 < share < 1:
        usual_odds = USUAL_WEAK_SHARE / (1 - USUAL_WEAK_SHARE)
        weights[weak[y]] *= np.sqrt(usual_odds * (1 - share) / share)
    weights *= stretch_count(y) / weights.sum()
    return weights

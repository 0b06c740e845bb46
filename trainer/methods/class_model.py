"""A classifier as it is shipped: a probability for every class, and a careful choice of one."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from edge_runtime.common.arrays import Flags, Floats, Ints
from edge_runtime.models.estimate import WEAK_CLASSES
from trainer.methods.base import Rows, Traceable, apply

_WEAK_CAUTION = 1.7  # calling weak rock good counts this many times as much as the reverse
_LEAST_WEAK_PROBABILITY = 0.15
_DOUBT = 0.02  # the share of belief that no classifier may claim


def class_shares(y: Ints, count: int) -> Floats:
    """Neighbouring rows are one piece of evidence, so few runs say little about what is common."""
    runs = np.count_nonzero(np.diff(y)) + 1
    found: Floats = (runs * np.bincount(y, minlength=count) / len(y) + 2 / count) / (runs + 2)
    return found


def weak_prior(y: Ints, weak: Flags) -> float:
    """The share of weak rock to expect ahead. A drive that began in it need not go on so."""
    return min(float(class_shares(y, len(weak))[weak].sum()), 0.5)


class ClassModel(Traceable):
    """y holds places in `classes`. With no `classifier`, it answers with the classes' shares."""

    def __init__(self, classifier: Any, classes: Sequence[str]) -> None:
        self.classifier = classifier
        self.classes = classes

    def fit(self, X: Floats, y: Ints) -> Self:
        self.weak_ = np.isin(self.classes, WEAK_CLASSES)
        self.shares_ = class_shares(y, len(self.classes))
        prior = weak_prior(y, self.weak_)
        odds = prior / (1 - prior) / _WEAK_CAUTION
        self.weak_from_ = max(odds / (1 + odds), _LEAST_WEAK_PROBABILITY)
        learns = self.classifier is not None and len(set(y.tolist())) > 1
        self.classifier_ = clone(self.classifier).fit(X, y) if learns else None
        return self

    def predict_proba(self, X: Rows) -> Rows:
        if self.classifier_ is None:
            return X[:, [0]] * 0 + self.shares_
        seen = np.eye(len(self.classes))[self.classifier_.classes_]
        found = apply(self.classifier_, X, "predict_proba") @ seen
        return (1 - _DOUBT) * found + _DOUBT * self.shares_

    def predict(self, X: Rows) -> Rows:
        return self.answer(X)[:, 0]

    def answer(self, rows: Rows) -> Rows:
        """The class's place, and then every class's probability."""
        return self.decided(self.predict_proba(rows))

    def decided(self, probabilities: Rows) -> Rows:
        """First weak or not, by `weak_from_`; then the likeliest class on that side."""
        ranks = probabilities
        if self.classifier is not None:
            weak_share = probabilities @ self.weak_.astype(np.float64)[:, None]
            is_weak = (weak_share >= self.weak_from_).astype(np.float64)
            ranks = probabilities + (2 * is_weak - 1) * self.weak_
        return np.hstack([ranks.argmax(axis=1, keepdims=True).astype(np.float64), probabilities])

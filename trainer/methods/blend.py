"""One regressor for each fuzzy group, blended by membership (after doi:10.1002/dug2.12082)."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import Ridge

from edge_runtime.common.arrays import Floats
from trainer.methods.base import Rows, Traceable, apply, fit_weighted
from trainer.methods.fcm import FuzzyCMeans


class FuzzyBlend(Traceable):
    """A group has few samples, so its regressor only corrects a `shared` one, under `penalty`."""

    def __init__(self, shared: Any, groups: int = 3, penalty: float = 0.5, seed: int = 0) -> None:
        self.shared = shared
        self.groups = groups
        self.penalty = penalty
        self.seed = seed

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        self.shared_ = fit_weighted(clone(self.shared), X, y, sample_weight)
        weights = 1.0 if sample_weight is None else sample_weight
        self.clusterer_ = FuzzyCMeans(min(self.groups, len(X)), random_state=self.seed).fit(X)
        errors = y - self.shared_.predict(X)
        corrections = [
            Ridge(self.penalty).fit(X, errors, sample_weight=weights * membership + 1e-9)
            for membership in self.clusterer_.predict_proba(X).T
        ]
        self.weights_ = np.column_stack([one.coef_ for one in corrections])
        self.biases_ = np.array([one.intercept_ for one in corrections])
        return self

    def predict(self, X: Rows) -> Rows:
        corrections = apply(self.clusterer_, X, "predict_proba") * (
            X @ self.weights_ + self.biases_
        )
        return (apply(self.shared_, X) + corrections.sum(axis=1, keepdims=True))[:, 0]

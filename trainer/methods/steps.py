"""Small pipeline steps that scikit-learn lacks, or that skl2onnx cannot convert."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from edge_runtime.common.arrays import Floats
from trainer.methods.base import (
    Rows,
    Traceable,
    apply,
    clip,
    fit_weighted,
    logistic,
    weighted_median,
)

_LEAST_REACH = 0.1


class Logistic(Traceable):
    """The first paper's second normalisation, which follows the z-score."""

    def fit(self, X: Floats, y: object = None) -> Self:
        return self

    def transform(self, X: Rows) -> Rows:
        return logistic(X)


class Float32(Traceable):
    """onnxruntime has forests and SVR in float32 only, so they train on the same rounding."""

    def fit(self, X: Floats, y: object = None) -> Self:
        return self

    def transform(self, X: Rows) -> Rows:
        return X.astype(np.float32)


class StandardTarget(Traceable):
    """Lets a regressor's settings suit a target of any size."""

    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        self.centre_, self.scale_ = float(y.mean()), float(y.std()) or 1.0
        scaled = (y - self.centre_) / self.scale_
        self.regressor_ = fit_weighted(clone(self.regressor), X, scaled, sample_weight)
        return self

    def predict(self, X: Rows) -> Rows:
        return apply(self.regressor_, X)[:, 0] * self.scale_ + self.centre_


class WithinReach(Traceable):
    """For inputs and a target that are changes. Past the changes it has seen, it says no change."""

    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor

    def fit(self, X: Floats, y: Floats) -> Self:
        self.reach_ = np.maximum(np.quantile(np.abs(X), 0.99, axis=0), _LEAST_REACH)
        self.regressor_ = clone(self.regressor).fit(X, y)
        return self

    def predict(self, X: Rows) -> Rows:
        room = (2 - X * X / self.reach_**2).min(axis=1, keepdims=True)
        return (clip(room, 0, 1) * apply(self.regressor_, X))[:, 0]


class Level(Traceable):
    """One answer for every row: `constant`, or else the median of the `last` targets, or of all."""

    def __init__(self, constant: float | None = None, last: int = 0) -> None:
        self.constant = constant
        self.last = last

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        median = weighted_median(y[-self.last :], sample_weight)
        self.level_ = median if self.constant is None else self.constant
        return self

    def predict(self, X: Rows) -> Rows:
        return X[:, 0] * 0 + self.level_

"""What the estimators share. Their answering code runs on arrays, and on Tensors for export."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from edge_runtime.common.arrays import Floats
from trainer.methods.tracing import Tensor

Rows: TypeAlias = Any  # a numpy matrix, or a Tensor that stands in for one


class Traceable(BaseEstimator):  # type: ignore[misc]
    """An estimator whose `predict` or `transform` takes a Tensor too, and so needs no converter."""


class Fitted(NamedTuple):
    """A fitted model with all that its ONNX file is made from."""

    method: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    model: Any  # its `answer(rows)` has a column for each output
    novelty: Any  # its `answer(rows)` has one column
    rows: Floats  # real ones, to check the export on
    is_fallback: bool = False


def apply(estimator: Any, rows: Rows, method: str = "predict") -> Rows:
    """Any fitted estimator's answer, as a matrix."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            rows = apply(step, rows, "transform")
        return apply(estimator[-1], rows, method)
    if isinstance(rows, Tensor) and not isinstance(estimator, Traceable):
        answer = rows.trace.embed(estimator, rows, method)
    else:
        answer = getattr(estimator, method)(rows)
    return answer.reshape(-1, 1) if method == "predict" else answer


def fit_weighted(estimator: Any, X: Floats, y: Any, weights: Floats | None) -> Any:
    """Of a pipeline, the last step takes the weights."""
    if weights is None:
        return estimator.fit(X, y)
    step = f"{estimator.steps[-1][0]}__" if isinstance(estimator, Pipeline) else ""
    return estimator.fit(X, y, **{f"{step}sample_weight": weights})


def weighted_median(values: Floats, weights: Floats | None) -> float:
    if weights is None:
        return float(np.median(values))
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def clip(rows: Rows, low: float, high: float) -> Rows:
    return np.minimum(np.maximum(rows, low), high)


def logistic(rows: Rows) -> Rows:
    return 1 / (1 + np.exp(-clip(rows, -40, 40)))


def shares(rows: Rows) -> Rows:
    """Each row scaled to a sum of 1."""
    return rows / rows.sum(axis=1, keepdims=True)


def look_up(table: Any, places: Rows) -> Rows:
    """The rows of `table` that a column of whole numbers names."""
    whole = places[:, 0].astype(np.int64)
    return whole.trace.node("Gather", table, whole) if isinstance(whole, Tensor) else table[whole]

"""How unlike the training data a row is."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.cluster import KMeans

from edge_runtime.boring.records import CORE
from edge_runtime.common.arrays import Floats
from edge_runtime.models.features import CHANNEL_PREFIX
from trainer.methods.base import Rows, Traceable
from trainer.methods.terms import LogTerms

_MOST_PROTOTYPES, _ROWS_A_PROTOTYPE = 24, 25
_LEAST_LOG_SPREAD = 0.05  # a channel that the drivers held steady may still move a little
_SHRINKAGE = 0.2
_USUAL_QUANTILE, _MARGIN = 0.98, 1.5
_JUDGED = tuple(name + end for name in CORE for end in ("", "_sd", "_last", "_5m", "_20m"))


class Novelty(Traceable):
    """The whitened distance to the nearest prototype of the training rows. Above 1 is unfamiliar.

    It is NaN where a channel that was never 0 in training reads exactly 0, as a dead sensor does.
    It passes over columns past `inputs`, and the drive's normals, which are not this ground.
    """

    def __init__(self, inputs: Sequence[str], seed: int = 0) -> None:
        self.inputs = inputs
        self.seed = seed

    def fit(self, X: Floats, y: object = None) -> Self:
        physical = [name for name in self.inputs if name in _JUDGED]
        self.logs_ = LogTerms(self.inputs, [{name: 1} for name in physical]).fit(X)
        self.channels_ = [i for i, n in enumerate(self.inputs) if n.startswith(CHANNEL_PREFIX)]
        self.never_zero_ = [column for column in self.channels_ if X[:, column].all()]
        values = self._values(X)
        self.centre_, spread = values.mean(axis=0), values.std(axis=0)
        spread[: len(physical)] = np.maximum(spread[: len(physical)], _LEAST_LOG_SPREAD)
        spread[spread == 0] = 1
        scaled = (values - self.centre_) / spread
        variances, axes = np.linalg.eigh(scaled.T @ scaled / len(X))
        self.whitening_ = axes / np.sqrt(variances + _SHRINKAGE) / spread[:, None]
        points = (values - self.centre_) @ self.whitening_
        count = min(_MOST_PROTOTYPES, len(np.unique(points, axis=0)) // _ROWS_A_PROTOTYPE + 1)
        clusters = KMeans(count, n_init=1, random_state=self.seed).fit(points)
        # A prototype of one or two wild rows would make the next wild row familiar.
        self.prototypes_ = clusters.cluster_centers_[
            np.bincount(clusters.labels_) >= min(3, len(X))
        ]
        # Few rows lie closer to their own prototypes than new ones will.
        usual = np.quantile(self._distance(X), _USUAL_QUANTILE) * np.sqrt(1 + 20 / len(X))
        self.limit_ = _MARGIN * max(float(usual), np.sqrt(points.shape[1]) / 2)
        return self

    def answer(self, rows: Rows) -> Rows:
        novelty = self._distance(rows) / self.limit_
        if not self.never_zero_:
            return novelty
        readings = rows[:, self.never_zero_]
        return novelty + (readings / readings - 1).sum(axis=1, keepdims=True)

    def _values(self, rows: Rows) -> Rows:
        logs = self.logs_.transform(rows[:, list(range(len(self.inputs)))])
        return np.hstack([logs, rows[:, self.channels_]]) if self.channels_ else logs

    def _distance(self, rows: Rows) -> Rows:
        points = (self._values(rows) - self.centre_) @ self.whitening_
        nearest = (np.square(self.prototypes_).sum(axis=1) - 2 * points @ self.prototypes_.T).min(
            axis=1, keepdims=True
        )
        return np.sqrt(np.maximum(nearest + (points * points).sum(axis=1, keepdims=True), 0))

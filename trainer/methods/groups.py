"""Groups of like ground (doi:10.1038/s41598-023-49033-0), and estimates by group.

The metres are scaled, reduced by PCA, and put into two to six clusters.
"""

from typing import Any, Literal, Self

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances, silhouette_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from edge_runtime.common.arrays import Floats, Ints
from trainer.methods.base import Rows, Traceable, apply, look_up, weighted_median
from trainer.methods.fcm import FuzzyCMeans
from trainer.methods.steps import Logistic

Clustering = Literal["k-means", "fcm"]
Scaling = Literal["logistic", "z-score"]

KEPT_VARIANCE = 0.95
_MOST_GROUPS = 6
_LEAST_ROWS_A_GROUP = 5
_SILHOUETTE_ROWS = 1000


class Groups(Traceable):
    """z-score, logistic, PCA, then as many clusters as give the best silhouette."""

    def __init__(
        self, clustering: Clustering = "k-means", scaling: Scaling = "logistic", seed: int = 0
    ) -> None:
        self.clustering = clustering
        self.scaling = scaling
        self.seed = seed

    def fit(self, X: Floats, y: object = None) -> Self:
        squash = [Logistic()] if self.scaling == "logistic" else []
        pca = PCA(KEPT_VARIANCE, svd_solver="full")
        self.reduction_ = make_pipeline(StandardScaler(), *squash, pca).fit(X)
        points = self.reduction_.transform(X)
        most = min(_MOST_GROUPS, len(X) // _LEAST_ROWS_A_GROUP, len(np.unique(points, axis=0)))
        some = slice(None, None, len(X) // _SILHOUETTE_ROWS + 1)
        fitted = {count: self._clusterer(count).fit(points) for count in range(2, most + 1)}
        distances = pairwise_distances(points[some])
        self.silhouettes_ = {
            count: float(silhouette_score(distances, clusterer.labels_[some], metric="precomputed"))
            for count, clusterer in fitted.items()
            if len(set(clusterer.labels_[some])) > 1
        }
        self.count_ = max(self.silhouettes_, key=self.silhouettes_.__getitem__, default=1)
        self.clusterer_ = fitted.get(self.count_) or self._clusterer(1).fit(points)
        return self

    def predict(self, X: Rows) -> Rows:
        return apply(self.clusterer_, apply(self.reduction_, X, "transform"))[:, 0]

    def _clusterer(self, count: int) -> Any:
        kind = KMeans if self.clustering == "k-means" else FuzzyCMeans
        return kind(count, n_init=2, random_state=self.seed)


class GroupMedian(Traceable):
    def __init__(self, groups: Groups) -> None:
        self.groups = groups

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        members = [mask if mask.any() else ~mask for mask in _members(self.groups, X)]
        self.medians_ = np.array([
            weighted_median(y[mask], None if sample_weight is None else sample_weight[mask])
            for mask in members
        ])  # fmt: skip
        return self

    def predict(self, X: Rows) -> Rows:
        return look_up(self.medians_, apply(self.groups, X))


class GroupShares(Traceable):
    """The classes' shares in each group."""

    def __init__(self, groups: Groups) -> None:
        self.groups = groups

    def fit(self, X: Floats, y: Ints, sample_weight: Floats | None = None) -> Self:
        self.classes_ = np.unique(y)
        marks = (y[:, None] == self.classes_).astype(np.float64)
        marks *= 1.0 if sample_weight is None else sample_weight[:, None] / sample_weight.mean()
        counts = np.array([marks[mask].sum(axis=0) for mask in _members(self.groups, X)])
        self.shares_ = (counts + marks.mean(axis=0)) / (counts.sum(axis=1, keepdims=True) + 1)
        return self

    def predict_proba(self, X: Rows) -> Rows:
        return look_up(self.shares_, apply(self.groups, X))


def _members(groups: Groups, rows: Floats) -> list[Any]:
    found = groups.fit(rows).predict(rows)
    return [found == group for group in range(groups.count_)]

"""Fuzzy c-means (Bezdek, 1981): every row belongs to every group, to a degree."""

from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from skl2onnx import update_registered_converter
from skl2onnx.algebra import onnx_ops as ops
from skl2onnx.common.data_types import Int64TensorType, guess_numpy_type
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import kmeans_plusplus
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from edge_runtime.common.arrays import Floats, Ints

_LEAST_SQUARED_DISTANCE = 1e-30  # a row on a centre belongs to it wholly; fits float32 too


def memberships(squared_distances: Floats, fuzziness: float) -> Floats:
    """The FCM update. Each row sums to 1."""
    # By cluster in memory, since numpy is slow along short rows.
    distances = np.maximum(squared_distances, _LEAST_SQUARED_DISTANCE, order="F")
    shares: Floats = (distances.min(axis=1, keepdims=True) / distances) ** (1 / (fuzziness - 1))
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


class FuzzyCMeans(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """`fuzziness` is the exponent m. Of `n_init` starts, the lowest objective is kept."""

    def __init__(
        self,
        n_clusters: int = 4,
        fuzziness: float = 2.0,
        tol: float = 1e-4,
        max_iter: int = 300,
        n_init: int = 3,
        random_state: int | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.fuzziness = fuzziness
        self.tol = tol
        self.max_iter = max_iter
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: Floats, y: object = None) -> Self:
        if not self.fuzziness > 1:
            raise ValueError(f"fuzziness must be above 1, not {self.fuzziness}")
        rows = validate_data(self, X, dtype=np.float64)
        rng = check_random_state(self.random_state)
        starts = (
            kmeans_plusplus(rows, self.n_clusters, random_state=rng)[0] for _ in range(self.n_init)
        )
        _, self.cluster_centers_, self.n_iter_ = min(
            (self._settle(rows, centres) for centres in starts), key=lambda run: run[0]
        )
        self.labels_ = self._memberships(rows, self.cluster_centers_).argmax(axis=1)
        return self

    def predict_proba(self, X: Floats) -> Floats:
        """The memberships."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        return self._memberships(rows, self.cluster_centers_)

    def predict(self, X: Floats) -> Ints:
        labels: Ints = self.predict_proba(X).argmax(axis=1)
        return labels

    def _memberships(self, rows: Floats, centres: Floats) -> Floats:
        return memberships(cdist(centres, rows, "sqeuclidean").T, self.fuzziness)

    def _settle(self, rows: Floats, centres: Floats) -> tuple[float, Floats, int]:
        shares, change, rounds = self._memberships(rows, centres), np.inf, 0
        while change >= self.tol and rounds < self.max_iter:
            weights = shares**self.fuzziness
            centres = weights.T @ rows / weights.sum(axis=0)[:, None]
            earlier, shares = shares, self._memberships(rows, centres)
            change, rounds = np.abs(shares - earlier).max(), rounds + 1
        objective = (shares**self.fuzziness * cdist(rows, centres, "sqeuclidean")).sum()
        return float(objective), centres, rounds


def onnx_memberships(model: FuzzyCMeans, rows: Any, dtype: type, opset: int) -> Any:
    """The memberships of `rows` as a skl2onnx operator, for converters that build on them."""
    centres: Floats = model.cluster_centers_.astype(dtype)
    at = {"op_version": opset}
    stacked = ops.OnnxReshape(rows, np.array([-1, 1, centres.shape[1]], np.int64), **at)
    offsets = ops.OnnxSub(stacked, centres, **at)
    squared = ops.OnnxMatMul(ops.OnnxMul(offsets, offsets, **at), np.ones_like(centres[0]), **at)
    logs = ops.OnnxLog(ops.OnnxMax(squared, np.array([_LEAST_SQUARED_DISTANCE], dtype), **at), **at)
    scores = ops.OnnxMul(logs, np.array([-1 / (model.fuzziness - 1)], dtype), **at)
    return ops.OnnxSoftmax(scores, axis=1, **at)


def _declare_outputs(
    scope: Any, model: FuzzyCMeans, inputs: Any, custom_parsers: Any = None
) -> Any:
    operator = scope.declare_local_operator("TbmFuzzyCMeans", model)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("label", Int64TensorType()))
    operator.outputs.append(scope.declare_local_variable("memberships", type(inputs[0].type)()))
    return operator.outputs


def _shape_outputs(operator: Any) -> None:
    rows = operator.inputs[0].get_first_dimension()
    operator.outputs[0].type.shape = [rows]
    operator.outputs[1].type.shape = [rows, operator.raw_operator.n_clusters]


def _convert(scope: Any, operator: Any, container: Any) -> None:
    rows, opset = operator.inputs[0], container.target_opset
    shares = onnx_memberships(operator.raw_operator, rows, guess_numpy_type(rows.type), opset)
    label, membership = operator.outputs
    for output in (
        ops.OnnxArgMax(shares, axis=1, keepdims=0, op_version=opset, output_names=[label]),
        ops.OnnxIdentity(shares, op_version=opset, output_names=[membership]),
    ):
        output.add_to(scope, container)


update_registered_converter(
    FuzzyCMeans, "TbmFuzzyCMeans", _shape_outputs, _convert, parser=_declare_outputs
)

"""FCM-ANN (Fang et al., 2021): fuzzy c-means in which each cluster's prototype is a network.

The distance of a row to a cluster is that network's error on it, so the paper can place a row
only once its answer is known. A new row has no answer: here a logistic gate learns the
memberships from the inputs, and `predict` blends the networks by it.
"""

import warnings
from typing import Any, Literal, Self

import numpy as np
from scipy.special import softmax
from skl2onnx import update_registered_converter
from skl2onnx.algebra import onnx_ops as ops
from skl2onnx.common.data_types import guess_numpy_type
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from edge_runtime.common.arrays import Flags, Floats
from trainer.methods.fcm import memberships

Start = Literal["residuals", "random"]

_FUZZINESS = 2.0
_LEAST_SHARE_OF_ROWS = 0.05  # a network whose cluster has emptied keeps its nearest rows


class FcmAnnRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Standardises its inputs and target itself.

    Each round trains every network for `epochs` more steps, on the rows whose membership passes
    `threshold`. `alpha` is the networks' weight penalty. The paper does not say how the first
    memberships are set. "residuals" splits the rows by one plain network's errors; from "random"
    ones, each network often settles on a patchwork of the clusters.
    """

    def __init__(
        self,
        n_clusters: int = 2,
        threshold: float = 0.5,
        init: Start = "residuals",
        hidden: int = 6,
        alpha: float = 1.0,
        epochs: int = 25,
        tol: float = 1e-4,
        max_iter: int = 15,
        random_state: int | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.threshold = threshold
        self.init = init
        self.hidden = hidden
        self.alpha = alpha
        self.epochs = epochs
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Floats, y: Floats) -> Self:
        inputs, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        self.scaler_ = StandardScaler().fit(inputs)
        self.target_mean_, self.target_scale_ = float(target.mean()), float(target.std()) or 1.0
        scaled = self.scaler_.transform(inputs)
        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
            warnings.simplefilter("ignore", ConvergenceWarning)  # each round is cut short by design
            self._alternate(scaled, (target - self.target_mean_) / self.target_scale_)
            self._fit_gate(scaled)
        return self

    def predict(self, X: Floats) -> Floats:
        """From the inputs alone."""
        scaled = self._scaled(X)
        gate = softmax(scaled @ self.gate_weights_ + self.gate_bias_, axis=1)
        blended: Floats = (gate * self._answers(scaled)).sum(axis=1)
        return blended * self.target_scale_ + self.target_mean_

    def predict_as_published(self, X: Floats, y: Floats) -> Floats:
        """The answer of the network nearest to the true value. No estimate: it needs the truth."""
        answers = self._answers(self._scaled(X)) * self.target_scale_ + self.target_mean_
        nearest = np.abs(answers - np.asarray(y)[:, None]).argmin(axis=1)
        chosen: Floats = answers[np.arange(len(answers)), nearest]
        return chosen

    def _scaled(self, X: Floats) -> Floats:
        check_is_fitted(self)
        scaled: Floats = self.scaler_.transform(
            validate_data(self, X, dtype=np.float64, reset=False)
        )
        return scaled

    def _answers(self, scaled: Floats) -> Floats:
        return np.column_stack([network.predict(scaled) for network in self.networks_])

    def _alternate(self, scaled: Floats, target: Floats) -> None:
        rng = check_random_state(self.random_state)
        self.networks_ = [
            MLPRegressor(
                hidden_layer_sizes=(self.hidden,),
                activation="tanh",
                solver="lbfgs",
                alpha=self.alpha,
                max_iter=self.epochs,
                warm_start=True,
                random_state=rng.randint(2**31 - 1),
            )
            for _ in range(self.n_clusters)
        ]
        shares = self._first_shares(scaled, target, rng)
        trained_on = np.zeros(shares.shape, bool)
        change, self.n_iter_ = np.inf, 0
        while change >= self.tol and self.n_iter_ < self.max_iter:
            members = self._members(shares)
            for network, rows, earlier in zip(self.networks_, members.T, trained_on.T, strict=True):
                if (rows != earlier).any():
                    network.fit(scaled[rows], target[rows])
            updated = memberships((self._answers(scaled) - target[:, None]) ** 2, _FUZZINESS)
            change, shares, trained_on = np.abs(updated - shares).max(), updated, members
            self.n_iter_ += 1
        self.memberships_, self.labels_ = shares, shares.argmax(axis=1)

    def _first_shares(self, scaled: Floats, target: Floats, rng: np.random.RandomState) -> Floats:
        if self.init == "random":
            return rng.dirichlet(np.ones(self.n_clusters), len(target))
        errors = target - clone(self.networks_[0]).fit(scaled, target).predict(scaled)
        levels = np.quantile(errors, (np.arange(self.n_clusters) + 0.5) / self.n_clusters)
        return memberships((errors[:, None] - levels) ** 2, _FUZZINESS)

    def _members(self, shares: Floats) -> Flags:
        lowest = np.minimum(self.threshold, np.quantile(shares, 1 - _LEAST_SHARE_OF_ROWS, axis=0))
        members: Flags = shares >= lowest
        return members

    def _fit_gate(self, scaled: Floats) -> None:
        """Each row counts once for every cluster, weighted by its membership."""
        count, clusters = len(scaled), self.n_clusters
        self.gate_weights_ = np.zeros((scaled.shape[1], clusters))
        self.gate_bias_ = np.zeros(clusters)
        if clusters > 1:
            gate = LogisticRegression().fit(
                np.tile(scaled, (clusters, 1)),
                np.repeat(np.arange(clusters), count),
                sample_weight=self.memberships_.T.ravel(),
            )
            scored = len(gate.coef_)  # of two clusters, only the second has a score
            self.gate_weights_[:, -scored:] = gate.coef_.T
            self.gate_bias_[-scored:] = gate.intercept_


def _shape_output(operator: Any) -> None:
    rows = operator.inputs[0]
    operator.outputs[0].type = type(rows.type)([rows.get_first_dimension(), 1])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model, rows = operator.raw_operator, operator.inputs[0]
    dtype, at = guess_numpy_type(rows.type), {"op_version": container.target_opset}

    def affine(values: Any, weights: Floats, bias: Floats, **names: Any) -> Any:
        product = ops.OnnxMatMul(values, weights.astype(dtype), **at)
        return ops.OnnxAdd(product, bias.astype(dtype), **at, **names)

    centred = ops.OnnxSub(rows, model.scaler_.mean_.astype(dtype), **at)
    scaled = ops.OnnxDiv(centred, model.scaler_.scale_.astype(dtype), **at)
    answers = []
    for network in model.networks_:
        hidden = ops.OnnxTanh(affine(scaled, network.coefs_[0], network.intercepts_[0]), **at)
        answers.append(affine(hidden, network.coefs_[1], network.intercepts_[1]))
    gate = ops.OnnxSoftmax(affine(scaled, model.gate_weights_, model.gate_bias_), axis=1, **at)
    affine(
        ops.OnnxMul(gate, ops.OnnxConcat(*answers, axis=1, **at), **at),
        np.full((model.n_clusters, 1), model.target_scale_),
        np.array([model.target_mean_]),
        output_names=operator.outputs[:1],
    ).add_to(scope, container)


update_registered_converter(FcmAnnRegressor, "TbmFcmAnnRegressor", _shape_output, _convert)

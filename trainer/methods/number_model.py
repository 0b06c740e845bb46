"""A regressor as it is shipped: on the target's logarithm, with an interval."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from edge_runtime.common.arrays import Floats
from trainer.methods.base import Rows, Traceable, apply, clip, fit_weighted

_MOST_LOG_BEYOND = 0.7  # no estimate lies more than a factor of two past the training targets


class Scale(NamedTuple):
    """Where a target's errors are alike for small and large values: log(value + shift).

    A target with negative values has no logarithm, and `shift` None.
    """

    shift: float | None

    @classmethod
    def of(cls, values: Floats) -> "Scale":
        if values.min() < 0 or values.max() == 0:
            return cls(None)
        return cls(0.0 if values.min() > 0 else float(values.mean()) / 4)

    def forward(self, values: Floats) -> Floats:
        return values if self.shift is None else np.log(np.maximum(values + self.shift, 1e-9))

    def back(self, scaled: Rows) -> Rows:
        return scaled if self.shift is None else np.maximum(np.exp(scaled) - self.shift, 0)


class NumberModel(Traceable):
    """With `base_column`, the regressor learns only the target's ratio to that input.

    `half_width` is on the Scale, and comes from forward errors.
    """

    def __init__(
        self, regressor: Any, scale: Scale, base_column: int | None = None, half_width: float = 0.0
    ) -> None:
        self.regressor = regressor
        self.scale = scale
        self.base_column = base_column
        self.half_width = half_width

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        scaled = self.scale.forward(y) - self._base(X)[:, 0]
        self.bounds_ = (scaled.min() - _MOST_LOG_BEYOND, scaled.max() + _MOST_LOG_BEYOND)
        self.regressor_ = fit_weighted(clone(self.regressor), X, scaled, sample_weight)
        return self

    def predict(self, X: Rows) -> Rows:
        return self.answer(X)[:, 0]

    def answer(self, rows: Rows) -> Rows:
        """The estimate, and the low and high ends of its interval."""
        scaled = apply(self.regressor_, rows)
        if self.scale.shift is not None:
            scaled = clip(scaled, *self.bounds_)
        return self.scale.back(scaled + self._base(rows) + self.half_width * np.array([0, -1, 1]))

    def _base(self, rows: Rows) -> Rows:
        return np.zeros((1, 1)) if self.base_column is None else np.log(rows[:, [self.base_column]])

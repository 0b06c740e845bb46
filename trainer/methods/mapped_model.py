"""The class that starts from the geologist's latest mapping, which the machine data then moves.

The mapping has less say the further behind it lies, the more often the class has changed lately,
and if it is a single point. Clear evidence from the machine overrules it.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from edge_runtime.common.arrays import Flags, Floats, Ints
from edge_runtime.models.features import MAPPING_INPUTS
from edge_runtime.models.starter import MAPPED_ODDS
from trainer.methods.base import Rows, Traceable, clip, look_up, shares
from trainer.methods.choice import DOUBT, Prior, fit_choice, stretch_count, with_likeliest

# The class, load ratio, distance behind, changes, their span, and the extent mapped.
MAPPED_INPUTS = MAPPING_INPUTS[:6]
# Before any data: believe the machine, and a mapping that fades as changes grow likely.
PLAIN_WEIGHTS = (1.0, 1.0, 1.0, 1.0, 0.0, -1.0, 2.0)

_PRECISION = 1.0
_NEAREST_M = 5.0  # a boundary is not mapped more finely than this
_USUAL_CHANGES, _USUAL_SPAN_M = 4.0, 800.0  # added to those that were mapped
_USUAL_LAG_M = 35.0
_USUAL_CHANCE = _USUAL_LAG_M * _USUAL_CHANGES / _USUAL_SPAN_M  # of a change, within the usual lag
_BY_DISTANCE = 0.7  # changes come in clusters, so twice as far back is not twice as stale
# A lone point may be of a thin band, so a crossing between weak and good is three times as likely
# after it. The excess fades with each metre, or each agreeing point, that is mapped.
_POINT_EXCESS = 2.0


class MappedClassModel(Traceable):
    """X is the `width` inputs of the fitted `machine` model, and then MAPPED_INPUTS.

    Seven weights, one for each of `_terms`, serve any number of classes. Classes that share one of
    `steps` count as one, and are told apart by the mapping alone.
    """

    def __init__(
        self, machine: Any, width: int, steps: Sequence[int], weak: Flags, weights: Sequence[float]
    ) -> None:
        self.machine = machine
        self.width = width
        self.steps = steps
        self.weak = weak
        self.weights = weights

    def fit(self, X: Floats, y: Ints) -> Self:
        """Moves the weights as far as the stretches in X justify. Rows with no mapping are NaN."""
        whole = np.isfinite(X).all(axis=1)
        if whole.any():
            rows = X[whole]
            terms, within = self._terms(rows, self._by_machine(rows), self._likely_changes(rows))
            worth = np.full(whole.sum(), stretch_count(y[whole]) / whole.sum())
            prior = Prior(np.array(self.weights), _PRECISION)
            found = fit_choice(np.stack(terms, axis=2), y[whole], worth, prior, np.log(within))
            self.weights = tuple(found.tolist())
        return self

    def predict_proba(self, X: Rows) -> Rows:
        by_machine, changes = self._by_machine(X), self._likely_changes(X)
        terms, within = self._terms(X, by_machine, changes)
        scores = sum(weight * term for weight, term in zip(self.weights, terms, strict=True))
        found = shares(np.exp(clip(scores, -40, 40)) * within)
        found = (1 - DOUBT) * found + DOUBT / len(set(self.steps)) * within
        # Once the ground has surely changed since it was mapped, the machine speaks alone.
        return shares(found + changes * changes * by_machine)

    def answer(self, rows: Rows) -> Rows:
        return with_likeliest(self.predict_proba(rows))

    def _by_machine(self, rows: Rows) -> Rows:
        return self.machine.predict_proba(rows[:, list(range(self.width))])

    def _likely_changes(self, rows: Rows) -> Rows:
        """Of class, between the mapped place and the face."""
        behind_m, changes, span_m = (rows[:, [self.width + place]] for place in (2, 3, 4))
        lags = np.exp(_BY_DISTANCE * np.log((behind_m + _NEAREST_M) / _USUAL_LAG_M))
        return lags * _USUAL_LAG_M * (changes + _USUAL_CHANGES) / (span_m + _USUAL_SPAN_M)

    def _terms(self, rows: Rows, found: Rows, changes: Rows) -> tuple[list[Rows], Rows]:
        """Each is rows by classes. The second result is each class's share of its step."""
        mapped, load_ratio = rows[:, [self.width]], rows[:, [self.width + 1]]
        apart = np.abs(np.subtract.outer(self.steps, self.steps)).astype(np.float64)
        same_step = (apart == 0).astype(np.float64)
        same_side = (self.weak[:, None] == self.weak).astype(np.float64)
        side = found @ same_side
        # Loads that have fallen since good rock was mapped, or risen since weak rock was.
        toward_other_side = np.log(load_ratio) * look_up(2.0 * self.weak[:, None] - 1, mapped)
        mapped_side = look_up(same_side, mapped)
        thinness = 1 + _POINT_EXCESS / rows[:, [self.width + 5]]
        terms = [
            np.log(side),  # what the machine says of weak or good
            np.log(found @ same_step / side),  # and of the class on that side
            look_up(same_step, mapped),
            -look_up(apart, mapped),  # rock seldom skips a class
            mapped_side,
            # The side fades first: within a side, the machine knows little.
            mapped_side * np.log(changes / _USUAL_CHANCE * thinness),
            (1 - mapped_side) * clip(toward_other_side, 0, 1),
        ]
        favoured = found * look_up(1 + (MAPPED_ODDS - 1) * np.eye(len(apart)), mapped)
        return terms, favoured / (favoured @ same_step)

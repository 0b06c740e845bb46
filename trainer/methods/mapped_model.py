"""The class that starts from the geologist's latest mapping, which the machine data then moves."""

import itertools
from typing import Self

import numpy as np

from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.models.features import MAPPING_INPUTS
from trainer.methods.base import Rows, Traceable, look_up, shares
from trainer.methods.class_model import ClassModel

_USUAL_RUN_M = 120.0  # of weak rock, or of good: counts as one more run of each
_RUN_POWER, _RUN_UNIT_M = 0.2, 30.0
_TRUST = 0.97  # mapping can be wrong, too
_HASTES = (1.0, 3.0, 10.0)  # sparse point samples miss changes, so their class must fade sooner
_CLASS_RUNS_M = np.geomspace(25, 800, 11)
_USUAL_CLASS_RUN_M = 200.0
_HASTE_COST = 1.5


class MappedClassModel(Traceable):
    """X is the fitted `machine` model's inputs, then MAPPING_INPUTS, NaN where there is none.

    Weak and good rock are taken to alternate as a Markov chain whose run lengths are those of the
    recent mapping, not of training. So where the ground begins to change more often, the mapped
    class fades sooner, with no retraining.
    """

    def __init__(self, machine: ClassModel) -> None:
        self.machine = machine

    def fit(self, X: Floats, y: Ints) -> Self:
        """Learns how soon the mapping fades, and how long a class lasts within its side."""
        weak = self.machine.weak_
        self.width_ = X.shape[1] - len(MAPPING_INPUTS)
        self.same_side_ = (weak[:, None] == weak).astype(np.float64)
        mapped = np.isfinite(X).all(axis=1)
        rows, truth = X[mapped], y[mapped]
        runs = np.count_nonzero(np.diff(truth))

        def cost(haste: float, run_m: float) -> float:
            doubt = np.log(run_m / _USUAL_CLASS_RUN_M) ** 2 / 2 + _HASTE_COST * np.log(haste)
            found = self._probabilities(rows, haste, run_m)[np.arange(len(truth)), truth]
            return float(doubt - runs * np.log(found).sum() / max(len(truth), 1))

        choices = itertools.product(_HASTES, _CLASS_RUNS_M)
        self.haste_, self.class_run_m_ = min(choices, key=lambda choice: cost(*choice))
        return self

    def predict_proba(self, X: Rows) -> Rows:
        return self._probabilities(X, self.haste_, self.class_run_m_)

    def predict(self, X: Rows) -> Rows:
        return self.answer(X)[:, 0]

    def answer(self, rows: Rows) -> Rows:
        return self.machine.decided(self.predict_proba(rows))

    def _probabilities(self, rows: Rows, haste: float, class_run_m: float) -> Rows:
        machine, same_side = self.machine, self.same_side_
        found = machine.predict_proba(rows[:, list(range(self.width_))])
        mapped, behind_m, *recent = (
            rows[:, [self.width_ + place]] for place in range(len(MAPPING_INPUTS))
        )
        behind_m = haste * behind_m
        marks = look_up(np.eye(len(same_side)), mapped)
        kept = _TRUST * np.exp(-behind_m / class_run_m)
        usual = machine.shares_ / (machine.shares_ @ same_side)
        within = found * (1 - kept + kept * marks / usual)
        sides = (found @ same_side) * self._side_evidence(marks @ same_side, behind_m, *recent)
        return shares(sides * within / (within @ same_side))

    def _side_evidence(
        self,
        as_mapped: Rows,
        behind_m: Rows,
        run_m: Rows,
        weak_m: Rows,
        good_m: Rows,
        changes: Rows,
    ) -> Rows:
        """For each class, how likely this mapping would be if the face were on its side."""
        weak = self.machine.weak_.astype(np.float64)
        runs = changes / 2 + 1
        weak_run_m, good_run_m = (weak_m + _USUAL_RUN_M) / runs, (good_m + _USUAL_RUN_M) / runs
        kept = _TRUST * np.exp(-behind_m * (1 / weak_run_m + 1 / good_run_m))
        side_shares = (weak * weak_run_m + (1 - weak) * good_run_m) / (weak_run_m + good_run_m)
        # Runs are not memoryless: one that has lasted long is likelier to go on.
        lasted = np.exp(_RUN_POWER * (np.log(1 + run_m / _RUN_UNIT_M) - 1) * as_mapped)
        return (1 - kept + kept * as_mapped / side_shares) * lasted

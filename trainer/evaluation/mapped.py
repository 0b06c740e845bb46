"""The class with the geologist's mapping as an input: its forward test, and its model."""

from collections.abc import Sequence

import numpy as np

from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.models.features import mapping_inputs
from edge_runtime.site.config import Site
from trainer.evaluation.contest import Contest
from trainer.evaluation.folds import thinned
from trainer.evaluation.ground import filled
from trainer.evaluation.prediction import mapped_ground, mapping_lag_m
from trainer.evaluation.tasks import MOST_TRAINING_ROWS, ClassTask
from trainer.methods.catalogue import Method
from trainer.methods.class_model import ClassModel
from trainer.methods.mapped_model import MappedClassModel
from trainer.rock.labels import Label

_TRUST_IN_LAST_MAPPING = 0.8


class MappedTest:
    def __init__(self, task: ClassTask, labels: Sequence[Label], site: Site) -> None:
        self._task = task
        ground, lag_m = mapped_ground(labels, site), mapping_lag_m(site)
        mappings = (ground.latest(place_m, lag_m) for place_m in task.samples.chainage_m.tolist())
        self.inputs = np.array([list(mapping_inputs(m, task.classes).values()) for m in mappings])
        self._is_mapped = np.isfinite(self.inputs[:, 0])

    def fit(self, method: Method, machine: ClassModel, rows: Ints) -> MappedClassModel:
        rows = thinned(rows, MOST_TRAINING_ROWS)
        measured = filled(self._task.samples.columns(method.inputs, rows))
        inputs = np.hstack([measured, self.inputs[rows]])
        return MappedClassModel(machine).fit(inputs, self._task.y[rows])

    def forward_answers(self, contest: Contest) -> Floats:
        answers = contest.shipped.copy()
        for fold, (method, machine) in zip(self._task.folds, contest.fold_models, strict=True):
            measured = self._task.samples.columns(method.inputs, fold.test)
            inputs = np.hstack([measured, self.inputs[fold.test]])
            whole = np.isfinite(inputs).all(axis=1)
            if whole.any():
                model = self.fit(method, machine, fold.train)
                answers[fold.test[whole]] = model.answer(inputs[whole])
        return answers

    def last_mapping_answers(self, contest: Contest) -> Floats:
        """The baseline that uses no machine data."""
        answers = contest.answers[self._task.knowing_nothing.name].copy()
        rows = np.flatnonzero(self._is_mapped)
        classes = self.inputs[rows, 0].astype(np.int64)
        answers[rows, 1:] *= 1 - _TRUST_IN_LAST_MAPPING
        answers[rows, classes + 1] += _TRUST_IN_LAST_MAPPING
        answers[rows, 0] = classes
        return answers

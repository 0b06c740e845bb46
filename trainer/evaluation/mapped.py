"""The class with the geologist's mapping as an input: its forward test, and its model."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from edge_runtime.boring.records import Metre
from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.models import starter
from edge_runtime.models.features import mapping_inputs
from edge_runtime.models.trail import Trail
from edge_runtime.site.config import Site
from trainer.evaluation.baselines import mapped_ground, mapping_lag_m
from trainer.evaluation.contest import Contest, is_clearly_worse
from trainer.evaluation.folds import thinned
from trainer.evaluation.ground import filled
from trainer.evaluation.tasks import MOST_TRAINING_ROWS, ClassTask
from trainer.methods.catalogue import STARTER, STARTER_HEAD_START, Method
from trainer.methods.mapped_model import MAPPED_INPUTS, MappedClassModel
from trainer.rock.labels import Label

_TRUST_IN_LAST_MAPPING = 0.8
_TRUSTS = (0.0, 0.15, 0.3, 0.5)  # with the last, the mapped class is always the likeliest
_MISTRUSTS = (0.0, -0.4, -0.7, -0.9)
_SAME_ACCURACY = 0.005
_TRAINING_LAGS_M = (10.0, 20.0, 30.0, 50.0)  # in the cab, a mapping lies at any distance


class MappedInputs(NamedTuple):
    """MAPPED_INPUTS for each labelled metre; NaN where no mapping is in reach."""

    tested: Floats  # at the site's own lag
    trained: Floats

    @classmethod
    def of(
        cls,
        labelled: Sequence[Metre],
        drive: Sequence[Metre],
        labels: Sequence[Label],
        site: Site,
        places: Mapping[str, int],
    ) -> "MappedInputs":
        """`places` gives the number of each class."""
        ground, trail = mapped_ground(labels, site), Trail().with_loads(drive)

        def at(lags_m: Sequence[float]) -> Floats:
            pairs = zip(labelled, cycle(lags_m))
            mappings = [ground.latest(metre.stretch.chainage_m, lag_m) for metre, lag_m in pairs]
            return mapping_inputs(labelled, mappings, trail, places).columns(MAPPED_INPUTS)

        return cls(at([mapping_lag_m(site)]), at(_TRAINING_LAGS_M))


class MappedContest:
    """The starter's use of the mapping, against that of the site's own best model.

    Where the winner loses to the last mapping, or to machine data alone, it leans that way.
    """

    def __init__(self, task: ClassTask, contest: Contest, inputs: MappedInputs) -> None:
        self._task, self._contest, self._inputs = task, contest, inputs
        fitted = zip(task.folds, contest.fold_models, strict=True)
        models = [(method, self.fit(method, one, fold.train)) for fold, (method, one) in fitted]
        self._own, self.starters = self._forward(contest.shipped, models), None
        if STARTER in contest.methods:
            start = self.of_starter()
            self.starters = self._forward(contest.answers[STARTER], [start] * len(models))
            for place, fold in enumerate(task.folds):
                if self.keeps_starter(np.intersect1d(task.tested, fold.train)):
                    models[place] = start
        self.last_mapping = self._last_mapping()
        self.alone = task.as_shown(contest.shipped)
        rival, trusts = max(
            (self.last_mapping, _TRUSTS),
            (self.alone, _MISTRUSTS),
            key=lambda way: task.score(way[0], task.tested).accuracy,
        )
        for trust in trusts if task.can_choose(np.arange(len(task.y))) else trusts[:1]:
            self.trust = trust
            trusting = [(method, model.trusting(self.trust)) for method, model in models]
            self.shipped = self._forward(contest.shipped, trusting)
            if not self._loses(self.shipped, rival):
                break

    def loses_to_last_mapping(self, answers: Floats) -> bool:
        return self._loses(answers, self.last_mapping)

    def _loses(self, answers: Floats, rival: Floats) -> bool:
        task, rows = self._task, self._task.tested
        own, other = (task.score(one, rows).accuracy for one in (answers, rival))
        losses = task.losses(answers, rows), task.losses(rival, rows)
        return own < other - _SAME_ACCURACY or is_clearly_worse(*losses)

    def misleads(self, answers: Floats) -> bool:
        """Taking the class from the cab needs more than a loss that luck explains."""
        task, rows, both = self._task, self._task.tested, (answers, self.last_mapping)
        wrong = (1.0 * (one[rows, 0] != task.mapped(one, rows)) for one in both)
        losses = (task.losses(one, rows) for one in both)
        return task.can_choose(rows) and any(
            is_clearly_worse(own, last, STARTER_HEAD_START) for own, last in (wrong, losses)
        )

    def keeps_starter(self, known: Ints) -> bool:
        task, forced = self._task, self._contest.forced
        if self.starters is None or forced:
            return forced == STARTER
        if not task.can_choose(known):
            return True
        losses = task.losses(self.starters, known), task.losses(self._own, known)
        return not is_clearly_worse(*losses, STARTER_HEAD_START)

    def of_starter(self) -> tuple[Method, MappedClassModel]:
        task, method = self._task, self._contest.methods[STARTER]
        steps, machine = (
            starter.steps(task.rock),
            task.fit(method, task.tested),
        )  # it learns nothing
        weak, weights = np.array(steps) > 1, task.start.mapping
        return method, MappedClassModel(machine, len(method.inputs), steps, weak, weights)

    def fit(self, method: Method, machine: Any, rows: Ints) -> MappedClassModel:
        task, rows = self._task, thinned(rows, MOST_TRAINING_ROWS)
        measured = filled(task.samples.columns(method.inputs, rows))
        steps = range(len(task.weak))
        model = MappedClassModel(machine, len(method.inputs), steps, task.weak, task.start.mapping)
        return model.fit(np.hstack([measured, self._inputs.trained[rows]]), task.y[rows])

    def _last_mapping(self) -> Floats:
        """The baseline that uses no machine data."""
        answers = self._contest.answers[self._task.knowing_nothing.name].copy()
        rows = np.flatnonzero(np.isfinite(self._inputs.tested[:, 0]))
        classes = self._inputs.tested[rows, 0].astype(np.int64)
        answers[rows, 1:] *= 1 - _TRUST_IN_LAST_MAPPING
        answers[rows, classes + 1] += _TRUST_IN_LAST_MAPPING
        answers[rows, 0] = classes
        return answers

    def _forward(self, alone: Floats, models: Sequence[tuple[Method, MappedClassModel]]) -> Floats:
        """By one model a fold. Where there is no mapping, the answers from machine data stand."""
        task, answers = self._task, alone.copy()
        for fold, (method, model) in zip(task.folds, models, strict=True):
            measured = task.samples.columns(method.inputs, fold.test)
            inputs = np.hstack([measured, self._inputs.tested[fold.test]])
            whole = np.isfinite(inputs).all(axis=1)
            if whole.any():
                answers[fold.test[whole]] = model.answer(inputs[whole])
        return task.as_shown(answers, mapped=True)


def with_example_mappings(rows: Floats, class_count: int) -> Floats:
    """Rows of measured inputs with MAPPED_INPUTS beside them, to check an export on."""
    mappings = np.tile((0.0, 0.9, 30.0, 5.0, 1000.0), (len(rows), 1))
    mappings[:, 0] = np.arange(len(rows)) % class_count
    return np.hstack([rows, mappings])

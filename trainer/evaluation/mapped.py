"""The class with the geologist's mapping as an input: its forward test, and its model.

The mapping is joined with the very model that answers without it, in one of three ways: by the
starter's weights, by weights fitted here, or not at all. Each fold's way is chosen by the folds
before it, so no score rests on a choice that saw its rows.
"""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, Literal, NamedTuple

import numpy as np

from edge_runtime.boring.records import Metre
from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.models import starter
from edge_runtime.models.features import mapping_inputs
from edge_runtime.models.trail import Trail
from edge_runtime.site.config import Site
from trainer.evaluation.baselines import beats, mapped_ground, mapping_lag_m
from trainer.evaluation.contest import Contest, is_clearly_worse
from trainer.evaluation.folds import thinned
from trainer.evaluation.ground import filled
from trainer.evaluation.tasks import MOST_TRAINING_ROWS, ClassTask
from trainer.methods.catalogue import STARTER, STARTER_HEAD_START, Method
from trainer.methods.mapped_model import MAPPED_INPUTS, MappedClassModel
from trainer.rock.labels import Label

_TRUST_IN_LAST_MAPPING = 0.8
_SLIGHT_SHARE = 0.02  # of the rows: steadying costs that much at the changes of class
_TRAINING_LAGS_M = (10.0, 20.0, 30.0, 50.0)  # in the cab, a mapping lies at any distance

Weights = Literal["starter", "fitted"]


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
    """`weights` are those to ship, or None where the mapping does not help."""

    def __init__(self, task: ClassTask, contest: Contest, inputs: MappedInputs) -> None:
        self._task, self._contest, self._inputs = task, contest, inputs
        self._in_reach = np.isfinite(inputs.tested[:, 0])
        self._found: dict[tuple[str, Weights], Floats] = {}
        self.last_mapping = self._last_mapping()
        answers, mapped = contest.shipped.copy(), np.zeros(len(task.y), bool)
        for fold, name in zip(task.folds, contest.fold_choices, strict=True):
            if weights := self._choose(name, np.intersect1d(task.tested, fold.train)):
                answers[fold.test] = self._forward(name, weights)[fold.test]
                mapped[fold.test] = self._in_reach[fold.test]
        self.alone, self.by_fold = task.as_shown(contest.shipped), task.as_shown(answers, mapped)
        self.weights = self._choose(contest.chosen, task.tested)
        if not self._helps(self.by_fold, self.alone, task.tested):
            self.weights = None
        self.shipped = self.by_fold if self.weights else self.alone

    def shown(self, name: str, weights: Weights) -> Floats:
        """The forward answers of one method with the mapping, in every fold."""
        return self._task.as_shown(self._forward(name, weights), self._in_reach)

    def misleads(self, answers: Floats) -> bool:
        """Whether the last mapping beats them by more than luck explains."""
        task, rows, both = self._task, self._task.tested, (answers, self.last_mapping)
        wrong, last_wrong = (1.0 * (one[rows, 0] != task.mapped(one, rows)) for one in both)
        losses, last_losses = (task.losses(one, rows) for one in both)
        return task.can_choose(rows) and (
            is_clearly_worse(wrong - _SLIGHT_SHARE, last_wrong)
            or is_clearly_worse(losses, last_losses, STARTER_HEAD_START)
        )

    def fit(self, method: Method, machine: Any, weights: Weights, rows: Ints) -> MappedClassModel:
        task, rows = self._task, thinned(rows, MOST_TRAINING_ROWS)
        steps, weak = list(range(len(task.weak))), task.weak
        if (method.name, weights) == (STARTER, "starter"):
            steps = starter.steps(task.rock)
            weak = np.array(steps) > 1
        model = MappedClassModel(machine, len(method.inputs), steps, weak, task.start.mapping)
        if weights == "starter":
            return model
        measured = filled(task.samples.columns(method.inputs, rows))
        return model.fit(np.hstack([measured, self._inputs.trained[rows]]), task.y[rows])

    def _choose(self, name: str, known: Ints) -> Weights | None:
        task = self._task
        if not task.can_choose(known):
            return "starter"
        weights: Weights = "starter"
        if self._contest.forced != STARTER:
            losses = (task.losses(self._forward(name, w), known) for w in (weights, "fitted"))
            if is_clearly_worse(next(losses), next(losses), STARTER_HEAD_START):
                weights = "fitted"
        alone = task.as_shown(self._contest.answers[name])
        return weights if self._helps(self.shown(name, weights), alone, known) else None

    def _helps(self, answers: Floats, alone: Floats, rows: Ints) -> bool:
        """Until enough ground has been tested, a mapping is taken to help."""
        task = self._task
        return not task.can_choose(rows) or (
            beats(task.score(answers, rows), task.score(alone, rows))
            and task.losses(answers, rows).mean() < task.losses(alone, rows).mean()
        )

    def _last_mapping(self) -> Floats:
        """The baseline that uses no machine data."""
        answers = self._contest.answers[self._task.knowing_nothing.name].copy()
        rows = np.flatnonzero(self._in_reach)
        classes = self._inputs.tested[rows, 0].astype(np.int64)
        answers[rows, 1:] *= 1 - _TRUST_IN_LAST_MAPPING
        answers[rows, classes + 1] += _TRUST_IN_LAST_MAPPING
        answers[rows, 0] = classes
        return answers

    def _forward(self, name: str, weights: Weights) -> Floats:
        """By one model a fold. Where there is no mapping, the answers from machine data stand."""
        if (name, weights) not in self._found:
            task, answers = self._task, self._contest.answers[name].copy()
            for fold, (method, machine) in zip(task.folds, self._contest.fits[name], strict=True):
                measured = task.samples.columns(method.inputs, fold.test)
                inputs = np.hstack([measured, self._inputs.tested[fold.test]])
                if (whole := np.isfinite(inputs).all(axis=1)).any():
                    model = self.fit(method, machine, weights, fold.train)
                    answers[fold.test[whole]] = model.answer(inputs[whole])
            self._found[name, weights] = answers
        return self._found[name, weights]


def with_example_mappings(rows: Floats, class_count: int) -> Floats:
    """Rows of measured inputs with MAPPED_INPUTS beside them, to check an export on."""
    mappings = np.tile((0.0, 0.9, 30.0, 5.0, 1000.0, 20.0), (len(rows), 1))
    mappings[:, 0] = np.arange(len(rows)) % class_count
    return np.hstack([rows, mappings])

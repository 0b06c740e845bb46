"""This training against the model now in the cab, on labels later than both."""

import numpy as np

from edge_runtime.models.estimate import Estimate
from edge_runtime.models.inference import Model
from edge_runtime.models.manifest import EXPECTED_SPEED
from trainer.evaluation import verdicts
from trainer.evaluation.baselines import beats
from trainer.evaluation.contest import is_clearly_worse
from trainer.evaluation.folds import thinned
from trainer.evaluation.results import Comparison
from trainer.evaluation.study import Study
from trainer.evaluation.tasks import ClassTask, Task

_LEAST_LABELS = 6
_MOST_LABELS = 3000
_SLIGHT_SHARE = 0.05  # of the error that the report shows: a smaller change is none


def compare(study: Study, current: Model, forward: int) -> Comparison:
    task, manifest = study.task, current.manifest
    shows_now = study.result.name in manifest.parts
    if not study.result.use:
        if shows_now or (study.starter_misleads and manifest.starter_class):
            return Comparison("worse", "The cab shows this now, and would no longer.")
        return Comparison("same", "The cab's model does not give this either.")
    if not shows_now:
        return Comparison("better", "The cab has no model of its own for this.")
    if task is None or study.answers is None or manifest.trained_to_m is None:
        return Comparison("unknown", "It is not known where the cab's model was trained.")

    unseen = forward * (task.samples.chainage_m[task.tested] - manifest.trained_to_m) > 0.5
    answers = task.no_answers()
    asked = thinned(task.tested[unseen], _MOST_LABELS)
    estimates = current.estimates([task.samples.metres[row] for row in asked])
    for row, estimate in zip(asked, estimates, strict=True):
        answers[row] = _as_answer(task, estimate)
    rows = np.flatnonzero(np.isfinite(answers[:, 0]))
    if len(rows) < _LEAST_LABELS:
        return Comparison(
            "unknown",
            f"That takes {_LEAST_LABELS} samples from ground that is new to the cab's model, "
            f"and this training has {len(rows) or 'none'}.",
        )
    new, old = task.losses(study.answers, rows), task.losses(answers, rows)
    scores = task.score(study.answers, rows), task.score(answers, rows)
    text = verdicts.compared(task.name, *scores)
    if is_clearly_worse(old, new) and beats(*scores, _SLIGHT_SHARE):
        return Comparison("better", text, *scores)
    if is_clearly_worse(new, old) and beats(scores[1], scores[0], _SLIGHT_SHARE):
        return Comparison("worse", text, *scores)
    return Comparison("same", text, *scores)


def _as_answer(task: Task, estimate: Estimate) -> list[float] | float:
    if isinstance(task, ClassTask):
        if estimate.rock_class not in task.classes:
            return np.nan
        shares = [estimate.class_probabilities.get(name, 0.0) for name in task.classes]
        return [task.classes.index(estimate.rock_class), *shares]
    found = (estimate.numbers | {EXPECTED_SPEED: estimate.expected_speed}).get(task.name)
    return np.nan if found is None else [found.value, found.low, found.high]

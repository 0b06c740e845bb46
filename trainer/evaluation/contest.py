"""Runs every method through the forward folds, and chooses among them.

They are ranked by the error of the logarithm for a number, log loss for the class, and squared
error for the speed. The one that ships is the simplest that is not clearly worse than the best.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.common.errors import UserError
from trainer.evaluation.ground import Ground
from trainer.evaluation.tasks import Task
from trainer.methods.catalogue import Method

_CHUNKS = 12
_NEGLIGIBLE_SHARE = 0.02


def is_clearly_worse(losses: Floats, others: Floats, standard_errors: float = 1.0) -> bool:
    """Neighbours err alike, so the standard error is taken over long chunks of the drive."""
    chunks = [chunk.mean() for chunk in np.array_split(losses - others, min(_CHUNKS, len(losses)))]
    standard_error = np.std(chunks, ddof=1) / np.sqrt(len(chunks))
    allowed = max(standard_errors * standard_error, _NEGLIGIBLE_SHARE * others.mean())
    return bool(losses.mean() - others.mean() > allowed)


class Contest:
    """`forced` names the method to use whatever it scores. `on_share` hears the share done."""

    def __init__(
        self, task: Task, ground: Ground, forced: str | None, on_share: Callable[[float], None]
    ) -> None:
        self.task = task
        self.methods = {
            method.name: method
            for method in task.methods(ground)
            if method.least_rows <= len(task.y) or method.name == forced
        }
        if forced is not None and forced not in self.methods:
            raise UserError(
                f"--method {forced}: the starter has no answer for this machine. Check its type "
                f"and sizes in site.toml, or choose from {', '.join(self.methods)}."
            )
        self.forced = forced
        names = [*self.methods, *(baseline.name for baseline in task.baselines)]
        self.answers = {name: task.no_answers() for name in names}
        # What the trainer would have shipped at each fold, choosing by the folds before it alone.
        self.shipped, self.fold_choices = task.no_answers(), list[str]()
        self.fits: dict[str, list[tuple[Method, Any]]] = {name: [] for name in names}  # by fold
        for fold in task.folds:
            offered = {m.name: m for m in (*task.methods(ground, fold.cut_m), *task.baselines)}
            for name in names:
                model = task.fit(offered[name], fold.train)
                self.fits[name].append((offered[name], model))
                self._answer(offered[name], model, fold.test, stand_in=names[0])
            chosen = self.choose(np.intersect1d(task.tested, fold.train), len(fold.train))
            self.shipped[fold.test] = self.answers[chosen][fold.test]
            self.fold_choices.append(chosen)
            on_share(len(self.fold_choices) / len(task.folds))
        self.chosen = self.choose(task.tested, len(task.y))

    def method(self, name: str) -> Method:
        return {one.name: one for one in (*self.methods.values(), *self.task.baselines)}[name]

    def settle_on(self, name: str) -> None:
        """Ships a baseline that was not beaten."""
        self.chosen, self.shipped = name, self.answers[name]
        self.fold_choices = [name] * len(self.fold_choices)

    def choose(self, known: Ints, training_rows: int) -> str:
        fit = (name for name, one in self.methods.items() if one.least_rows <= training_rows)
        return self.forced or self._simplest_as_good(fit, known)

    def choose_fallback(self) -> str:
        core = (name for name, method in self.methods.items() if method.is_core_only)
        return self._simplest_as_good(core, self.task.tested)

    def _simplest_as_good(self, names: Iterable[str], known: Ints) -> str:
        if not self.task.can_choose(known):
            return next(iter(names))
        losses = {name: self.task.losses(self.answers[name], known) for name in names}
        best = min(losses.values(), key=np.mean)
        return next(
            name
            for name, own in losses.items()
            if not is_clearly_worse(own, best, self.methods[name].head_start)
        )

    def _answer(self, method: Method, model: Any, rows: Ints, stand_in: str) -> None:
        """Where a sensor was dead, a core-channel method answers, as on the machine."""
        inputs = self.task.samples.columns(method.inputs, rows)
        whole = np.isfinite(inputs).all(axis=1)
        answers = self.answers[method.name]
        answers[rows] = self.answers[stand_in][rows]
        if whole.any():
            answers[rows[whole]] = model.answer(inputs[whole])

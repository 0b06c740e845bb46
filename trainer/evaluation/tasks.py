"""A target with its samples: how a method is fitted to it, and how answers are judged."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.models.estimate import WEAK_CLASSES
from trainer.evaluation.folds import forward_folds, thinned
from trainer.evaluation.ground import Ground, filled
from trainer.evaluation.results import ClassScore, NumberScore, Score
from trainer.evaluation.samples import Samples
from trainer.evaluation.scores import (
    LEAST_ERRORS,
    class_score,
    half_width,
    just_after_change,
    log_losses,
    number_score,
)
from trainer.methods import catalogue
from trainer.methods.catalogue import Method
from trainer.methods.class_model import ClassModel
from trainer.methods.number_model import NumberModel, Scale

MOST_TRAINING_ROWS = 3000


class Task(ABC):
    """Forward answers are a matrix with a row for each sample, NaN where no fold tested it."""

    knowing_nothing: Method
    baselines: tuple[Method, ...]
    outputs: tuple[str, ...]

    def __init__(self, name: str, samples: Samples, y: Any) -> None:
        self.name, self.samples, self.y = name, samples, y
        self.folds = forward_folds(samples.bored_m)
        self.tested = np.array([row for fold in self.folds for row in fold.test], np.int64)

    def fit(self, method: Method, rows: Ints) -> Any:
        rows = thinned(rows, MOST_TRAINING_ROWS)
        inputs = filled(self.samples.columns(method.inputs, rows))
        return self._model(method).fit(inputs, self.y[rows])

    def no_answers(self) -> Floats:
        return np.full((len(self.y), len(self.outputs)), np.nan)

    @abstractmethod
    def methods(self, ground: Ground, before_m: float = math.inf) -> list[Method]:
        """On the channels that pass the screening by then."""

    @abstractmethod
    def losses(self, answers: Floats, rows: Ints) -> Floats: ...

    @abstractmethod
    def score(self, answers: Floats, rows: Ints) -> Score: ...

    @abstractmethod
    def _model(self, method: Method) -> Any: ...


class NumberTask(Task):
    knowing_nothing = catalogue.MEDIAN
    baselines: tuple[Method, ...] = (catalogue.MEDIAN, catalogue.NUMBER_BY_FPI)

    def __init__(self, name: str, samples: Samples, y: Floats) -> None:
        super().__init__(name, samples, y)
        self.scale = Scale.of(y)
        self.outputs = (name, f"{name}_low", f"{name}_high")

    def methods(self, ground: Ground, before_m: float = math.inf) -> list[Method]:
        return catalogue.number_methods(ground.setting(before_m))

    def errors(self, answers: Floats, rows: Ints) -> Floats:
        return self.scale.forward(answers[rows, 0]) - self.scale.forward(self.y[rows])

    def losses(self, answers: Floats, rows: Ints) -> Floats:
        return np.abs(self.errors(answers, rows))

    def with_intervals(self, answers: Floats) -> Floats:
        """Each fold's interval comes from the errors that were known by then."""
        widened = answers.copy()
        for fold in self.folds:
            known = np.intersect1d(self.tested, fold.train)
            enough = len(known) >= LEAST_ERRORS
            width = half_width(self.errors(answers, known)) if enough else math.nan
            scaled = self.scale.forward(answers[fold.test, :1])
            widened[fold.test, 1:] = self.scale.back(scaled + np.array([-width, width]))
        return widened

    def score(self, answers: Floats, rows: Ints) -> NumberScore:
        return number_score(self.y[rows], answers[rows])

    def _model(self, method: Method) -> NumberModel:
        base_column = None if method.base is None else method.inputs.index(method.base)
        return NumberModel(method.estimator, self.scale, base_column)


class SpeedTask(NumberTask):
    baselines = (catalogue.MEDIAN, catalogue.FIRST_METRE_SPEED)

    def methods(self, ground: Ground, before_m: float = math.inf) -> list[Method]:
        return catalogue.speed_methods(ground.seed)

    def losses(self, answers: Floats, rows: Ints) -> Floats:
        squared: Floats = np.square(answers[rows, 0] - self.y[rows])
        return squared


class ClassTask(Task):
    knowing_nothing = catalogue.COMMONEST
    baselines = (catalogue.COMMONEST, catalogue.CLASS_BY_FPI)

    def __init__(self, name: str, samples: Samples, y: Ints, classes: Sequence[str]) -> None:
        super().__init__(name, samples, y)
        self.classes = tuple(classes)
        self.outputs = (name, *(f"probability:{one}" for one in classes))
        self._after_change = just_after_change(y, samples.bored_m)

    def methods(self, ground: Ground, before_m: float = math.inf) -> list[Method]:
        return catalogue.class_methods(ground.setting(before_m), self.classes)

    def losses(self, answers: Floats, rows: Ints) -> Floats:
        return log_losses(self.y[rows], answers[rows])

    def score(self, answers: Floats, rows: Ints) -> ClassScore:
        weak = np.isin(self.classes, WEAK_CLASSES)
        return class_score(self.y[rows], answers[rows], weak, self._after_change[rows])

    def _model(self, method: Method) -> ClassModel:
        return ClassModel(method.estimator, self.classes)

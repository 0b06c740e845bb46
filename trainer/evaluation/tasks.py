"""A target with its samples: how a method is fitted to it, and how answers are judged."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from edge_runtime.common.arrays import Flags, Floats, Ints
from edge_runtime.models import starter
from edge_runtime.models.adjusting import Held, adjusted
from edge_runtime.models.features import cutterhead
from edge_runtime.models.manifest import ROCK_CLASS
from edge_runtime.site.config import Site
from trainer.evaluation.folds import Fold, forward_folds, thinned
from trainer.evaluation.ground import Ground, filled
from trainer.evaluation.results import ClassScore, NumberScore, Score
from trainer.evaluation.samples import Samples
from trainer.evaluation.scores import (
    LEAST_ERRORS,
    NO_CLASS,
    class_score,
    half_width,
    just_after_change,
    log_losses,
    number_score,
)
from trainer.methods import catalogue
from trainer.methods.catalogue import Method, Setting
from trainer.methods.choice import stretch_count
from trainer.methods.class_model import ClassModel, FromStarter, weak_flags
from trainer.methods.number_model import NumberModel, Scale
from trainer.methods.starter import LOAD_INPUTS, Coefficients, KnownLoads

MOST_TRAINING_ROWS = 3000
_LEAST_STRETCHES = 8  # with fewer, no forward test can justify leaving the starter


class LabelFacts(NamedTuple):
    """What is known of the labels besides their values."""

    weights: Floats | None = None
    bounds: Floats | None = None  # the least and the most that each allows; of a class, by place
    further: int = 0  # this many, at the start, are of other drives
    tests_further: bool = False  # this drive has too few labels to test on
    converted: Flags | None = None  # worked out from another test, such as a point load


class Task(ABC):
    """Forward answers are a matrix with a row for each sample, NaN where no fold tested it."""

    knowing_nothing: Method
    baselines: tuple[Method, ...]
    outputs: tuple[str, ...]
    orders_tried = 1
    most_rows = MOST_TRAINING_ROWS

    def __init__(self, name: str, samples: Samples, y: Any, facts: LabelFacts | None) -> None:
        self.name, self.samples, self.y = name, samples, y
        self.facts = facts = facts or LabelFacts()
        self.weights = np.ones(len(y)) if facts.weights is None else facts.weights
        self.bounds = np.column_stack([y, y]) if facts.bounds is None else facts.bounds
        self.converted = np.zeros(len(y), bool) if facts.converted is None else facts.converted
        first = 0 if facts.tests_further else facts.further
        self.folds = [
            Fold(np.r_[:first, fold.train + first], fold.test + first, fold.cut_m)
            for fold in forward_folds(samples.bored_m[first:])
        ]
        self.tested = np.array([row for fold in self.folds for row in fold.test], np.int64)

    def fit(self, method: Method, rows: Ints) -> Any:
        further = rows < self.facts.further
        if further.any():  # they have the core channels only
            whole = np.isfinite(self.samples.columns(method.inputs, rows)).all(axis=1)
            is_baseline = method.name == self.knowing_nothing.name
            rows = rows[~further | (self.facts.tests_further if is_baseline else whole)]
        rows, y, weights = self._training_labels(thinned(rows, self.most_rows))
        inputs = filled(self.samples.columns(method.inputs, rows))
        return self._model(method).fit(inputs, y, weights if np.ptp(weights) else None)

    def no_answers(self) -> Floats:
        return np.full((len(self.y), len(self.outputs)), np.nan)

    def can_choose(self, known: Ints) -> bool:
        """Whether the forward errors on these rows can tell methods apart."""
        return len(known) >= LEAST_ERRORS

    def losses(self, answers: Floats, rows: Ints) -> Floats:
        weights: Floats = self.weights[rows] / self.weights[rows].mean()
        return self._losses(answers, rows) * weights

    def _setting(self, ground: Ground, before_m: float) -> Setting:
        setting = ground.setting(before_m)
        portable = setting._replace(channels=(), has_scatter=False)
        return portable if self.facts.tests_further else setting

    def _training_labels(self, rows: Ints) -> tuple[Ints, Any, Floats]:
        return rows, self.y[rows], self.weights[rows]

    @abstractmethod
    def methods(self, ground: Ground, before_m: float = math.inf) -> list[Method]:
        """On the channels that pass the screening by then."""

    @abstractmethod
    def as_shown(self, answers: Floats) -> Floats: ...

    @abstractmethod
    def score(self, answers: Floats, rows: Ints) -> Score: ...

    @abstractmethod
    def _losses(self, answers: Floats, rows: Ints) -> Floats: ...

    @abstractmethod
    def _model(self, method: Method) -> Any: ...


class NumberTask(Task):
    knowing_nothing = catalogue.MEDIAN
    baselines: tuple[Method, ...] = (catalogue.MEDIAN, catalogue.NUMBER_BY_FPI)

    def __init__(
        self,
        name: str,
        samples: Samples,
        y: Floats,
        facts: LabelFacts | None = None,
        possible: tuple[float, float] = (-math.inf, math.inf),
    ) -> None:
        super().__init__(name, samples, y, facts)
        self.scale, self._possible = Scale.of(y), possible
        self.outputs = (name, f"{name}_low", f"{name}_high")

    def methods(self, ground: Ground, before_m: float = math.inf) -> list[Method]:
        return catalogue.number_methods(self._setting(ground, before_m))

    def errors(self, answers: Floats, rows: Ints) -> Floats:
        """For intervals, which are of one sample: so from its middle, where it gave a range."""
        estimates = answers[rows, 0].clip(*self._possible)
        return self.scale.forward(estimates) - self.scale.forward(self.y[rows])

    def as_shown(self, answers: Floats) -> Floats:
        """With intervals. Each fold's comes from the errors that were known by then."""
        widened = answers.copy()
        for fold in self.folds:
            known = np.intersect1d(self.tested, fold.train)
            enough = len(known) >= LEAST_ERRORS
            width = half_width(self.errors(answers, known)) if enough else math.nan
            scaled = self.scale.forward(answers[fold.test, :1])
            widened[fold.test, 1:] = self.scale.back(scaled + np.array([-width, width]))
        return widened.clip(*self._possible)

    def score(self, answers: Floats, rows: Ints) -> NumberScore:
        return number_score(self._measured(answers, rows), answers[rows])

    def _measured(self, answers: Floats, rows: Ints) -> Floats:
        """An estimate of 300 is not wrong where the table says ">250"."""
        nearest: Floats = answers[rows, 0].clip(*self.bounds[rows].T)
        return nearest

    def _losses(self, answers: Floats, rows: Ints) -> Floats:
        estimates, forward = answers[rows, 0].clip(*self._possible), self.scale.forward
        return np.abs(forward(estimates) - forward(self._measured(answers, rows)))

    def _model(self, method: Method) -> NumberModel:
        base_column = None if method.base is None else method.inputs.index(method.base)
        return NumberModel(method.estimator, self.scale, base_column)


class SpeedTask(NumberTask):
    baselines = (catalogue.MEDIAN, catalogue.FIRST_METRE_SPEED)
    most_rows = MOST_TRAINING_ROWS // 2  # every metre is a label, and its models are small

    def methods(self, ground: Ground, before_m: float = math.inf) -> list[Method]:
        return catalogue.speed_methods(ground.seed)

    def _losses(self, answers: Floats, rows: Ints) -> Floats:
        squared: Floats = np.square(answers[rows, 0] - self.y[rows])
        return squared


class ClassTask(Task):
    """y holds places among the site's classes. `start` stands in for the shipped starter."""

    knowing_nothing = catalogue.COMMONEST
    baselines = (catalogue.COMMONEST, catalogue.CLASS_BY_FPI)

    def __init__(
        self,
        samples: Samples,
        y: Ints,
        site: Site,
        facts: LabelFacts | None = None,
        start: Coefficients | None = None,
        declared: bool = True,  # False: the classes were put in order by their loads
    ) -> None:
        super().__init__(ROCK_CLASS, samples, y, facts)
        self.rock, self.classes, self.weak = site.rock, site.rock.classes, weak_flags(site.rock)
        self.start = start or Coefficients.shipped()
        self.outputs = (ROCK_CLASS, *(f"probability:{one}" for one in self.classes))
        self._head = cutterhead(site) if declared and self._starter_applies(site) else None
        self.orders_tried = 1 if declared else math.factorial(len(self.classes))
        places = np.arange(len(self.classes))
        self._allowed = (self.bounds[:, :1] <= places) & (places <= self.bounds[:, 1:])
        self._after_change = just_after_change(y, samples.bored_m)

    def methods(self, ground: Ground, before_m: float = math.inf) -> list[Method]:
        setting = self._setting(ground, before_m)
        return catalogue.class_methods(setting, self.start, self.rock, self._head)

    def can_choose(self, known: Ints) -> bool:
        enough = self._head is None or stretch_count(self.y[known]) >= _LEAST_STRETCHES
        return enough and super().can_choose(known)

    def as_shown(self, answers: Floats, mapped: Flags | None = None) -> Floats:
        """Adjusted from row to row, as in the cab. `mapped` marks the rows that used a mapping."""
        shown, before, found = answers.copy(), Held(), []
        weak = np.flatnonzero(self.weak).tolist()
        for row, chances in zip(self.tested, answers[self.tested, 1:].tolist(), strict=True):
            used = mapped is not None and mapped.item(row)
            chances, held, _ = adjusted(chances, weak, self.samples.metres[row], before, used)
            before = held or before
            found.append([held.place if held else NO_CLASS, *chances])
        shown[self.tested] = found
        return shown

    def mapped(self, answers: Floats, rows: Ints) -> Ints:
        """Where the table says "III-IV", the one that was shown, or else the likelier."""
        liking = answers[rows, 1:] + (answers[rows, :1] == np.arange(len(self.classes)))
        found: Ints = np.where(self._allowed[rows], liking, -1).argmax(axis=1)
        return found

    def score(self, answers: Floats, rows: Ints) -> ClassScore:
        mapped = self.mapped(answers, rows)
        return class_score(mapped, answers[rows], self.weak, self._after_change[rows])

    def _losses(self, answers: Floats, rows: Ints) -> Floats:
        return log_losses(self.mapped(answers, rows), answers[rows])

    def _training_labels(self, rows: Ints) -> tuple[Ints, Ints, Floats]:
        """A row that allows several classes counts for each, with a share of its weight."""
        allowed = self._allowed[rows]
        # Class by class, so that its stretches are still counted as stretches.
        outward = np.argwhere((allowed & (np.arange(len(self.classes)) != self.y[rows, None])).T)
        own = np.r_[np.arange(len(rows)), outward[:, 1]]
        weights = self.weights[rows] / allowed.sum(axis=1)
        return rows[own], np.r_[self.y[rows], outward[:, 0]], weights[own]

    def _model(self, method: Method) -> Any:
        if isinstance(method.estimator, FromStarter):
            return clone(method.estimator)
        return ClassModel(method.estimator, len(self.classes))

    def _starter_applies(self, site: Site) -> bool:
        if starter.why_not_for(site.machine):
            return False
        rows = thinned(np.arange(len(self.y)), 200)
        refused = [starter.why_not_at(site.machine, self.samples.metres[row]) for row in rows]
        if 2 * refused.count(None) < len(rows):
            return False
        head = np.tile(cutterhead(site), (len(rows), 1))
        inputs = np.hstack([self.samples.columns(LOAD_INPUTS, rows), head])
        return bool(np.median(KnownLoads(self.start).answer(inputs)) <= 1)

"""One target from samples to shipped models: the contest, the verdict and the refit.

A range, a value converted from another test and a sample from another drive count for less than a
core. A method that needs more than the core channels ships with a second one that does not, which
answers whenever a sensor fails.

An estimate that did not win is still shown, as "No gain", where the speed is simply the last
metre's, the class is about as good as the last mapping, or a forced method lost only to FPI.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from msgspec.structs import replace

from edge_runtime.common.arrays import Floats
from edge_runtime.models.estimate import Withheld
from edge_runtime.site.config import Site
from trainer.evaluation import verdicts
from trainer.evaluation.baselines import (
    CLASS_BASELINES,
    FPI,
    LAST_MAPPING,
    LAST_SAMPLE,
    NUMBER_BASELINES,
    beats,
    best_of,
    last_samples,
    mapping_lag_m,
)
from trainer.evaluation.contest import Contest
from trainer.evaluation.folds import thinned
from trainer.evaluation.gate import judge
from trainer.evaluation.ground import Ground
from trainer.evaluation.mapped import MappedContest, MappedInputs, with_example_mappings
from trainer.evaluation.results import ForwardPoint, MethodRow, Score, TargetResult, finite
from trainer.evaluation.scores import half_width
from trainer.evaluation.tasks import MOST_TRAINING_ROWS, ClassTask, NumberTask, SpeedTask, Task
from trainer.methods.base import Fitted
from trainer.methods.catalogue import FIRST_METRE_SPEED, STARTER, Method
from trainer.methods.mapped_model import MAPPED_INPUTS, MappedClassModel
from trainer.methods.novelty import Novelty
from trainer.methods.starter import Coefficients

LAST_METRE, STARTER_MAPPED = "last-metre", "starter-with-mapping"
_BASELINES = {*NUMBER_BASELINES, *CLASS_BASELINES, LAST_METRE, FIRST_METRE_SPEED.name}
_MOST_POINTS = 2000


@dataclass
class Study:
    result: TargetResult
    parts: list[Fitted] = field(default_factory=list)  # in the order that the machine tries them
    withheld: Withheld | None = None
    task: Task | None = None
    answers: Floats | None = None  # the forward ones behind `result.score`
    starter_misleads: bool = False

    def withhold(self, why: str) -> None:
        self.result = replace(self.result, use=False, verdict=why)
        self.parts, self.withheld = [], Withheld("no_skill", why)


@dataclass(frozen=True)
class Examiner:
    site: Site
    ground: Ground
    forced: str | None
    on_share: Callable[[float], None]
    start: Coefficients | None = None  # in place of the shipped starter's

    def numbers(self, task: NumberTask) -> Study:
        contest = Contest(task, self.ground, self.forced, self.on_share)
        rows = {name: task.as_shown(one) for name, one in contest.answers.items()}
        is_speed = isinstance(task, SpeedTask)
        if not is_speed:
            rows[LAST_SAMPLE] = task.as_shown(self._last_samples(task, contest))
        scores = {name: task.score(one, task.tested) for name, one in rows.items()}
        _ship_if_unbeaten(contest, LAST_METRE if is_speed else FPI)
        answers = task.no_answers()
        for fold, name in zip(task.folds, contest.fold_choices, strict=True):
            answers[fold.test] = rows[name][fold.test]
        score, parts = task.score(answers, task.tested), self._refitted(contest)
        for part in parts:
            part.model.half_width = half_width(task.errors(rows[part.method], task.tested))
        rivals = ("median", LAST_METRE) if is_speed else NUMBER_BASELINES
        baseline = _best_rival(contest, scores, rivals)
        result = replace(
            self._result(contest, parts, scores),
            won=beats(score, scores[baseline]),
            score=score,
            forward=_forward_points(task, answers),
            baseline=baseline,
        )
        cores = task.tested[~task.converted[task.tested]]
        if 0 < len(cores) < len(task.tested):
            own, rival = (task.score(one, cores) for one in (answers, rows[baseline]))
            result = replace(result, score_on_cores=own, baseline_on_cores=rival)
        interval = _interval(task, parts[0].model.half_width)
        verdict = verdicts.of_number(result, interval, only_converted=not len(cores))
        study = Study(replace(result, verdict=verdict), parts, None, task, answers)
        if not is_speed and _passes_gate(study, contest):
            records = best_of({name: scores[name] for name in rivals if name != FPI})
            if not beats(score, scores[records]):
                study.withhold(verdicts.lost(score, records, scores[records]))
        return study

    def classes(self, task: ClassTask, inputs: MappedInputs) -> Study:
        contest = Contest(task, self.ground, self.forced, self.on_share)
        _ship_if_unbeaten(contest, FPI)
        mapped, parts = MappedContest(task, contest, inputs), self._refitted(contest)
        commonest = task.knowing_nothing.name
        rows = {name: task.as_shown(one) for name, one in contest.answers.items()}
        rows |= {commonest: contest.answers[commonest], LAST_MAPPING: mapped.last_mapping}
        if STARTER in contest.methods:
            rows[STARTER_MAPPED] = mapped.shown(STARTER, "starter")
        scores = {name: task.score(one, task.tested) for name, one in rows.items()}
        alone, with_mapping = (task.score(x, task.tested) for x in (mapped.alone, mapped.shipped))
        baseline = _best_rival(contest, scores, (commonest, FPI))
        best = _best_rival(contest, scores, CLASS_BASELINES)
        result = replace(
            self._result(contest, parts, scores),
            won=beats(alone, scores[baseline]) and beats(with_mapping, scores[best]),
            score=alone,
            score_with_mapping=with_mapping,
            classes=list(task.classes),
            weak_classes=list(task.rock.weak_classes),
            method_with_mapping=contest.chosen if mapped.weights else None,
            baseline=baseline,
            baseline_with_mapping=best,
        )
        chain, every = [], np.arange(len(task.y))
        for part in parts:
            if mapped.weights:
                model = mapped.fit(contest.method(part.method), part.model, mapped.weights, every)
                chain.append(_mapped_part(part, model))
            chain.append(part)
        result = replace(result, verdict=verdicts.of_class(result))
        study = Study(result, chain, None, task, mapped.alone)
        if _passes_gate(study, contest):
            if beats(scores[commonest], alone):
                study.withhold(verdicts.lost(alone, commonest, scores[commonest]))
            elif beats(scores[LAST_MAPPING], with_mapping) and mapped.misleads(mapped.shipped):
                study.withhold(verdicts.lost(with_mapping, LAST_MAPPING, scores[LAST_MAPPING]))
        if not study.result.use and STARTER_MAPPED in rows:
            study.starter_misleads = mapped.misleads(rows[STARTER_MAPPED])
            text = verdicts.STARTER_OFF if study.starter_misleads else verdicts.STARTER_STAYS
            study.result = replace(study.result, verdict=f"{study.result.verdict} {text}")
        return study

    def _refitted(self, contest: Contest) -> list[Fitted]:
        task = contest.task
        chosen = contest.method(contest.chosen)
        methods = [chosen]
        if isinstance(task, SpeedTask):
            methods += [next(iter(contest.methods.values())), FIRST_METRE_SPEED]
        elif not chosen.is_core_only:
            methods.append(contest.methods[contest.choose_fallback()])
        unique = {method.name: method for method in methods}
        return [self._refit(task, one, one.name != chosen.name) for one in unique.values()]

    def _refit(self, task: Task, method: Method, is_fallback: bool) -> Fitted:
        bored_m, further = task.samples.bored_m, np.arange(task.facts.further)
        rows = task.samples.columns(method.inputs, thinned(further, MOST_TRAINING_ROWS))
        rows = rows[np.isfinite(rows).all(axis=1)]
        if len(further) < len(bored_m):
            span_m = bored_m[len(further)], bored_m[-1]
            rows = np.vstack([rows, self.ground.rows(method.inputs, span_m)])
        model = task.fit(method, np.arange(len(bored_m)))
        novelty = Novelty(method.inputs, self.ground.seed).fit(rows)
        return Fitted(method.name, method.inputs, task.outputs, model, novelty, rows, is_fallback)

    def _last_samples(self, task: NumberTask, contest: Contest) -> Floats:
        answers = contest.answers[task.knowing_nothing.name].copy()
        last = last_samples(task.y, task.samples.bored_m, self.site)
        answers[:, 0] = np.where(np.isnan(last), answers[:, 0], last)
        return answers

    def _result(
        self, contest: Contest, parts: list[Fitted], scores: Mapping[str, Score]
    ) -> TargetResult:
        task, chosen = contest.task, parts[0].method
        texts = {one.name: one.description for one in (*contest.methods.values(), *task.baselines)}
        texts[LAST_SAMPLE] = f"The last sample over {mapping_lag_m(self.site):g} m behind"
        texts[LAST_MAPPING] = f"The class mapped {mapping_lag_m(self.site):g} m behind"
        texts[STARTER_MAPPED] = "The starter, with the mapping"
        return TargetResult(
            name=task.name,
            kind="class" if isinstance(task, ClassTask) else "number",
            use=True,
            verdict="",
            method=chosen,
            forced=self.forced is not None,
            fallback_method=parts[1].method if len(parts) > 1 else None,
            methods=[
                MethodRow(name, texts[name], _role(name), score, name == chosen)
                for name, score in scores.items()
            ],
        )


def _role(name: str) -> Literal["method", "baseline"]:
    return "baseline" if name in _BASELINES else "method"


def _ship_if_unbeaten(contest: Contest, baseline: str) -> None:
    """For the one baseline that the machine can run."""
    task, both = contest.task, (contest.shipped, contest.answers[baseline])
    own, simple = (task.score(task.as_shown(one), task.tested) for one in both)
    if not (contest.forced or beats(own, simple)):
        contest.settle_on(baseline)


def _best_rival(contest: Contest, scores: Mapping[str, Score], names: Iterable[str]) -> str:
    return best_of({name: scores[name] for name in names if not name == contest.chosen == FPI})


def _passes_gate(study: Study, contest: Contest) -> bool:
    verdict = judge(contest)
    study.result = replace(study.result, chance=verdict.chance)
    if not verdict.passes:
        study.withhold(verdicts.no_skill(verdict, study.result))
    return verdict.passes


def _mapped_part(part: Fitted, model: MappedClassModel) -> Fitted:
    rows = with_example_mappings(part.rows, len(part.outputs) - 1)
    return part._replace(inputs=(*part.inputs, *MAPPED_INPUTS), model=model, rows=rows)


def _interval(task: NumberTask, width: float) -> str:
    """That of a middling estimate."""
    if task.scale.shift == 0:
        return verdicts.in_shares(math.exp(-width), math.exp(width))
    middle = task.scale.forward(np.median(task.y, keepdims=True))
    low, high = task.scale.back(middle + np.array([-width, width]))
    return verdicts.either_way(task.name, float(high - low) / 2)


def _forward_points(task: NumberTask, answers: Floats) -> list[ForwardPoint]:
    samples = task.samples
    return [
        ForwardPoint(
            float(samples.bored_m[row]),
            finite(samples.chainage_m[row]),
            float(task.y[row]),
            float(answers[row, 0]),
            finite(answers[row, 1]),
            finite(answers[row, 2]),
            bool(task.converted[row]),
        )
        for row in thinned(task.tested, _MOST_POINTS)
    ]

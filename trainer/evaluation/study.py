"""One target from samples to shipped models: the contest, the verdict and the refit."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np
from msgspec.structs import replace

from edge_runtime.common.arrays import Floats
from edge_runtime.models.estimate import Withheld
from edge_runtime.site.config import Site
from trainer.evaluation import verdicts
from trainer.evaluation.baselines import last_samples, mapping_lag_m
from trainer.evaluation.contest import Contest, is_clearly_worse
from trainer.evaluation.folds import thinned
from trainer.evaluation.gate import judge
from trainer.evaluation.ground import Ground
from trainer.evaluation.mapped import MappedContest, MappedInputs, with_example_mappings
from trainer.evaluation.results import ForwardPoint, MethodRow, TargetResult, finite
from trainer.evaluation.scores import half_width
from trainer.evaluation.tasks import MOST_TRAINING_ROWS, ClassTask, NumberTask, SpeedTask, Task
from trainer.methods.base import Fitted
from trainer.methods.catalogue import FIRST_METRE_SPEED, STARTER, STARTER_HEAD_START, Method
from trainer.methods.mapped_model import MAPPED_INPUTS, MappedClassModel
from trainer.methods.novelty import Novelty
from trainer.methods.starter import Coefficients

LAST_SAMPLE, LAST_MAPPING, STARTER_MAPPED = "last-sample", "last-mapping", "starter-with-mapping"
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
        rows = {name: task.with_intervals(one) for name, one in contest.answers.items()}
        answers = task.no_answers()
        for fold, (method, _) in zip(task.folds, contest.fold_models, strict=True):
            answers[fold.test] = rows[method.name][fold.test]
        score = task.score(answers, task.tested)
        parts = self._refitted(contest)
        for part in parts:
            part.model.half_width = half_width(task.errors(rows[part.method], task.tested))
        if not isinstance(task, SpeedTask):
            rows[LAST_SAMPLE] = task.with_intervals(self._last_samples(task, contest))
        width, is_ratio = parts[0].model.half_width, task.scale.shift == 0
        if is_ratio:
            low, high = math.exp(-width), math.exp(width)
        else:
            low, high = 0.0, _plain_width(task, width)
        rivals = [task.knowing_nothing.name, LAST_SAMPLE if LAST_SAMPLE in rows else "last-metre"]
        result = replace(
            self._result(contest, parts, rows),
            verdict=verdicts.of_number(task.name, score, low, high, is_ratio),
            score=score,
            forward=_forward_points(task, answers),
            baseline=min(rivals, key=lambda name: _loss(task, rows[name])),
        )
        study = Study(result, parts, None, task, answers)
        if isinstance(task, SpeedTask):
            return study
        if _passes_gate(study, contest) and _loss(task, answers) >= _loss(task, rows[LAST_SAMPLE]):
            study.withhold(verdicts.NO_BETTER_THAN_LAST_SAMPLE)
        return study

    def classes(self, task: ClassTask, inputs: MappedInputs) -> Study:
        contest = Contest(task, self.ground, self.forced, self.on_share)
        mapped, parts = MappedContest(task, contest, inputs), self._refitted(contest)
        keeps_starter = mapped.keeps_starter(task.tested)
        rows = {name: task.as_shown(one) for name, one in contest.answers.items()}
        rows[task.knowing_nothing.name] = contest.answers[task.knowing_nothing.name]
        rows[LAST_MAPPING] = mapped.last_mapping
        if mapped.starters is not None:
            rows[STARTER_MAPPED] = mapped.starters
        alone, with_mapping = mapped.alone, mapped.shipped
        scores = task.score(alone, task.tested), task.score(with_mapping, task.tested)
        rivals = [name for name in (LAST_MAPPING, STARTER_MAPPED) if name in rows]
        best_rival = max(rivals, key=lambda name: task.score(rows[name], task.tested).accuracy)
        result = replace(
            self._result(contest, parts, rows),
            verdict=verdicts.of_class(*scores, parts[0].method == STARTER and keeps_starter),
            score=scores[0],
            score_with_mapping=scores[1],
            classes=list(task.classes),
            weak_classes=list(task.rock.weak_classes),
            method_with_mapping=STARTER if keeps_starter else parts[0].method,
            baseline=task.knowing_nothing.name,
            baseline_with_mapping=best_rival,
        )
        every = np.arange(len(task.y))
        if keeps_starter:
            method, model = mapped.of_starter()
            chain = [_mapped_part(self._refit(task, method, False), model, mapped.trust), *parts]
        else:
            fits = (mapped.fit(contest.methods[one.method], one.model, every) for one in parts)
            pairs = zip(map(_mapped_part, parts, fits, repeat(mapped.trust)), parts, strict=True)
            chain = [part for pair in pairs for part in pair]
        study = Study(result, chain, None, task, alone)
        starters = mapped.starters
        trails = starters is not None and mapped.loses_to_last_mapping(starters)
        if _passes_gate(study, contest):
            guessed = task.score(rows[task.knowing_nothing.name], task.tested)
            if scores[0].accuracy < guessed.accuracy:
                study.withhold(verdicts.NO_BETTER_THAN_COMMONEST)
            elif mapped.loses_to_last_mapping(with_mapping):
                study.withhold(verdicts.no_better_with_mapping("copying the last mapping"))
            elif starters is not None and not trails and _is_beaten(task, with_mapping, starters):
                study.withhold(verdicts.no_better_with_mapping("the starter"))
        if not study.result.use and starters is not None:
            study.starter_misleads = mapped.misleads(starters)
            text = verdicts.STARTER_OFF if study.starter_misleads else verdicts.STARTER_STAYS
            study.result = replace(study.result, verdict=f"{study.result.verdict} {text}")
        return study

    def _refitted(self, contest: Contest) -> list[Fitted]:
        task = contest.task
        chosen = contest.methods[contest.choose(task.tested, len(task.y))]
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
        self, contest: Contest, parts: list[Fitted], answers: dict[str, Floats]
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
                MethodRow(
                    name,
                    texts[name],
                    "method" if name in contest.methods and name != STARTER else "baseline",
                    task.score(own, task.tested),
                    name == chosen,
                )
                for name, own in answers.items()
            ],
        )


def _loss(task: Task, answers: Floats) -> float:
    return float(task.losses(answers, task.tested).mean())


def _passes_gate(study: Study, contest: Contest) -> bool:
    verdict = judge(contest)
    study.result = replace(study.result, chance=verdict.chance)
    if not verdict.passes:
        study.withhold(verdicts.no_skill(verdict, study.result.kind == "class"))
    return verdict.passes


def _is_beaten(task: Task, own: Floats, rival: Floats) -> bool:
    losses = task.losses(own, task.tested), task.losses(rival, task.tested)
    return is_clearly_worse(*losses, STARTER_HEAD_START)


def _mapped_part(part: Fitted, model: MappedClassModel, trust: float) -> Fitted:
    rows = with_example_mappings(part.rows, len(part.outputs) - 1)
    return part._replace(
        inputs=(*part.inputs, *MAPPED_INPUTS), model=model.trusting(trust), rows=rows
    )


def _plain_width(task: NumberTask, width: float) -> float:
    middle = task.scale.forward(np.median(task.y, keepdims=True))
    return float(task.scale.back(middle + width)[0] - task.scale.back(middle - width)[0]) / 2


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
        )
        for row in thinned(task.tested, _MOST_POINTS)
    ]

"""One target from samples to shipped models: the contest, the gate, the refit and the figures."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from edge_runtime.common.arrays import Floats
from edge_runtime.models.estimate import Withheld
from edge_runtime.models.features import MAPPING_INPUTS
from edge_runtime.site.config import Site
from trainer.evaluation import verdicts
from trainer.evaluation.contest import Contest
from trainer.evaluation.folds import thinned
from trainer.evaluation.gate import judge
from trainer.evaluation.ground import Ground
from trainer.evaluation.mapped import MappedTest
from trainer.evaluation.prediction import mapping_lag_m
from trainer.evaluation.results import ForwardPoint, MethodRow, TargetResult, finite
from trainer.evaluation.scores import half_width
from trainer.evaluation.tasks import ClassTask, NumberTask, SpeedTask, Task
from trainer.methods.catalogue import FIRST_METRE_SPEED, Method
from trainer.methods.fitted import Fitted
from trainer.methods.novelty import Novelty
from trainer.rock.labels import Label

_MOST_POINTS = 2000
_EXAMPLE_MAPPING = (0.0, 30.0, 50.0, 100.0, 300.0, 2.0)


@dataclass
class Study:
    result: TargetResult
    parts: list[Fitted] = field(default_factory=list)  # in the order that the machine tries them
    withheld: Withheld | None = None
    task: Task | None = None
    answers: Floats | None = None  # the forward ones behind `result.score`


@dataclass(frozen=True)
class Examiner:
    site: Site
    ground: Ground
    forced: str | None
    on_share: Callable[[float], None]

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
            rows["last-sample"] = task.with_intervals(self._last_samples(task, contest))
        width, is_ratio = parts[0].model.half_width, task.scale.shift == 0
        if is_ratio:
            low, high = math.exp(-width), math.exp(width)
        else:
            low, high = 0.0, _plain_width(task, width)
        result = replace(
            self._result(contest, parts, rows),
            verdict=verdicts.of_number(task.name, score, low, high, is_ratio),
            score=score,
            forward=_forward_points(task, answers),
        )
        study = Study(result, parts, None, task, answers)
        return study if isinstance(task, SpeedTask) else _gated(study, contest)

    def classes(self, task: ClassTask, labels: Sequence[Label]) -> Study:
        contest = Contest(task, self.ground, self.forced, self.on_share)
        test = MappedTest(task, labels, self.site)
        score = task.score(contest.shipped, task.tested)
        with_mapping = task.score(test.forward_answers(contest), task.tested)
        parts = self._refitted(contest)
        rows = contest.answers | {"last-mapping": test.last_mapping_answers(contest)}
        result = replace(
            self._result(contest, parts, rows),
            verdict=verdicts.of_class(score, with_mapping),
            score=score,
            score_with_mapping=with_mapping,
            classes=list(task.classes),
        )
        both = [one for part in parts for one in (_with_mapping(part, contest, test), part)]
        return _gated(Study(result, both, None, task, contest.shipped), contest)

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
        bored_m = task.samples.bored_m
        rows = self.ground.rows(method.inputs, (bored_m[0], bored_m[-1]))
        model = task.fit(method, np.arange(len(bored_m)))
        novelty = Novelty(method.inputs, self.ground.seed).fit(rows)
        return Fitted(method.name, method.inputs, task.outputs, model, novelty, rows, is_fallback)

    def _last_samples(self, task: NumberTask, contest: Contest) -> Floats:
        bored_m = task.samples.bored_m
        known = np.searchsorted(bored_m, bored_m - mapping_lag_m(self.site))
        answers = contest.answers[task.knowing_nothing.name].copy()
        answers[known > 0, 0] = task.y[known[known > 0] - 1]
        return answers

    def _result(
        self, contest: Contest, parts: list[Fitted], answers: dict[str, Floats]
    ) -> TargetResult:
        task, chosen = contest.task, parts[0].method
        texts = {one.name: one.description for one in (*contest.methods.values(), *task.baselines)}
        texts["last-sample"] = f"The last sample over {mapping_lag_m(self.site):g} m behind"
        texts["last-mapping"] = f"The class mapped {mapping_lag_m(self.site):g} m behind"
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
                    "method" if name in contest.methods else "baseline",
                    task.score(own, task.tested),
                    name == chosen,
                )
                for name, own in answers.items()
            ],
        )


def _gated(study: Study, contest: Contest) -> Study:
    verdict = judge(contest)
    study.result = replace(study.result, chance=verdict.chance)
    if not verdict.passes:
        text = verdicts.no_skill(verdict, study.result.kind == "class")
        study.result = replace(study.result, use=False, verdict=text)
        study.parts, study.withheld = [], Withheld("no_skill", text)
    return study


def _with_mapping(part: Fitted, contest: Contest, test: MappedTest) -> Fitted:
    task, inputs = contest.task, (*part.inputs, *MAPPING_INPUTS)
    model = test.fit(contest.methods[part.method], part.model, np.arange(len(task.y)))
    mappings = np.tile(_EXAMPLE_MAPPING, (len(part.rows), 1))
    mappings[:, 0] = np.arange(len(mappings)) % (len(task.outputs) - 1)
    rows = np.hstack([part.rows, mappings])
    return part._replace(inputs=inputs, model=model, rows=rows)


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

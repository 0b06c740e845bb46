"""Turns a drive's labels into one study for each target."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.records import Metre
from edge_runtime.common.errors import UserError
from edge_runtime.models.estimate import Withheld
from edge_runtime.models.inference import STRENGTH
from edge_runtime.models.manifest import EXPECTED_SPEED, ROCK_CLASS
from edge_runtime.site.config import Site
from edge_runtime.store.metre_table import STANDARD_TARGETS
from trainer.evaluation import verdicts
from trainer.evaluation.folds import thinned
from trainer.evaluation.results import Dropped, LabelPoint, TargetResult, finite
from trainer.evaluation.samples import Samples, match
from trainer.evaluation.scores import LEAST_ERRORS
from trainer.evaluation.study import Examiner, Study
from trainer.evaluation.tasks import ClassTask, NumberTask, SpeedTask
from trainer.logs.drive import Drive
from trainer.methods.catalogue import LAST_SPEED
from trainer.methods.ordinal import ORDERED_CLASSES
from trainer.methods.terms import SPEED
from trainer.rock.labels import Label

MOST_CLASSES = 30
_MOST_POINTS = 5000

_UNMATCHED = "No rock was cut there in the logs, or a later interval covers it."
_UNDER_FRICTION = "Thrust was being lost to friction there, so the loads do not tell the strength."


def numeric_targets(site: Site) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*STANDARD_TARGETS, *site.rock.targets]))


def study_rock(
    name: str, labels: Sequence[Label], drive: Drive, examiner: Examiner
) -> tuple[Study, list[Dropped]]:
    pairs, unmatched = match(labels, drive, examiner.site)
    dropped = [Dropped(label.place, name, _UNMATCHED) for label in unmatched]
    if name == STRENGTH:
        usable = [(metre, label) for metre, label in pairs if not metre.high_friction]
        lost = dict.fromkeys(label for _, label in pairs)
        for _, label in usable:
            lost.pop(label, None)
        dropped += [Dropped(label.place, name, _UNDER_FRICTION) for label in lost]
        pairs = usable
    count = len({label for _, label in pairs})
    study = _study(name, pairs, labels, examiner, count)
    points = [
        LabelPoint(metre.stretch.bored_m, finite(metre.stretch.chainage_m), label.value)
        for metre, label in (pairs[row] for row in thinned(np.arange(len(pairs)), _MOST_POINTS))
    ]
    study.result = replace(study.result, label_count=count, labels=points)
    return study, dropped


def study_speed(examiner: Examiner) -> Study:
    every = examiner.ground.samples
    samples = every.take(np.isfinite(every.columns([LAST_SPEED])[:, 0]))
    task = SpeedTask(EXPECTED_SPEED, samples, samples.columns([SPEED])[:, 0])
    if len(task.tested) < LEAST_ERRORS:
        raise UserError(
            f"{examiner.site.path}: the {len(every)} rows that cut rock lie too close together to "
            "test a model on. Check the chainage, or give logs of more tunnel."
        )
    study = examiner.numbers(task)
    study.result = replace(study.result, label_count=len(samples))
    return study


def _study(
    name: str,
    pairs: list[tuple[Metre, Label]],
    labels: Sequence[Label],
    examiner: Examiner,
    count: int,
) -> Study:
    if not pairs:
        return _unlearned(name, verdicts.too_few(0) if labels else verdicts.NO_LABELS)
    samples = Samples.of([metre for metre, _ in pairs], examiner.site)
    values = [label.value for _, label in pairs]
    task: ClassTask | NumberTask
    if name == ROCK_CLASS:
        classes = _classes([label for _, label in pairs])
        task = ClassTask(name, samples, np.array([classes.index(str(v)) for v in values]), classes)
    else:
        task = NumberTask(name, samples, np.array(values, np.float64))
    if len(task.tested) < LEAST_ERRORS:
        return _unlearned(name, verdicts.too_few(count))
    if len(set(values)) == 1:
        return _unlearned(name, verdicts.ONE_VALUE)
    return examiner.classes(task, labels) if isinstance(task, ClassTask) else examiner.numbers(task)


def _classes(labels: Sequence[Label]) -> tuple[str, ...]:
    """All of I to V, seen or not, since the mapping may yet bring any of them."""
    names = {str(label.value) for label in labels}
    if len(names) > MOST_CLASSES:
        raise UserError(
            f"{labels[0].place}: the class column holds {len(names):,} different names, and the "
            f"limit is {MOST_CLASSES}. Check that rock.rock_class names the right column."
        )
    return ORDERED_CLASSES if names <= set(ORDERED_CLASSES) else tuple(sorted(names))


def _unlearned(name: str, text: str) -> Study:
    result = TargetResult(
        name=name, kind="class" if name == ROCK_CLASS else "number", use=False, verdict=text
    )
    return Study(result, withheld=Withheld("no_labels", text))

"""Turns a drive's labels into one study for each target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.records import Metre
from edge_runtime.common.errors import UserError
from edge_runtime.models.estimate import Withheld
from edge_runtime.models.features import cutterhead
from edge_runtime.models.inference import STRENGTH
from edge_runtime.models.manifest import EXPECTED_SPEED, ROCK_CLASS
from edge_runtime.site.config import Site
from edge_runtime.site.rock import Rock
from edge_runtime.store.metre_table import STANDARD_TARGETS
from trainer.evaluation import verdicts
from trainer.evaluation.contest import is_clearly_worse
from trainer.evaluation.folds import GAP_M, forward_folds, thinned
from trainer.evaluation.further import LabelledDrive, carried_over, class_places
from trainer.evaluation.mapped import MappedInputs
from trainer.evaluation.results import Dropped, LabelPoint, TargetResult, finite
from trainer.evaluation.samples import Samples
from trainer.evaluation.scores import LEAST_ERRORS
from trainer.evaluation.study import Examiner, Study
from trainer.evaluation.tasks import ClassTask, LabelFacts, NumberTask, SpeedTask
from trainer.methods.catalogue import (
    LAST_SPEED,
    Setting,
    class_methods,
    number_methods,
    speed_methods,
)
from trainer.methods.starter import Coefficients
from trainer.methods.terms import SPEED
from trainer.rock.labels import Label

_MOST_POINTS = 5000
_LEAST_OWN_TESTS = 8  # with fewer, the test runs over the other drives too
_FURTHER_WEIGHT = 0.5

_UNMATCHED = "No rock was cut there in the logs, or a later interval covers it."
_UNUSUAL = "A channel read an unusual level there, which may be wrong."
_UNDER_FRICTION = "Thrust was being lost to friction there, so the loads do not tell the strength."


class _Matched(NamedTuple):
    """One drive's labelled metres, in boring order."""

    source: LabelledDrive
    metres: list[Metre]
    labels: list[Label]
    dropped: list[Dropped]


def numeric_targets(site: Site) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*STANDARD_TARGETS, *site.rock.targets]))


def forced_methods(wishes: Sequence[str], site: Site) -> dict[str, str]:
    """`--method`, by target. `METHOD` holds wherever it exists; `TARGET=METHOD` goes first."""
    setting = Setting(channels=(), has_scatter=False)
    catalogue = dict.fromkeys(numeric_targets(site), number_methods(setting))
    start, head = Coefficients.shipped(), cutterhead(site)
    catalogue[ROCK_CLASS] = class_methods(setting, start, site.rock, head)
    catalogue[EXPECTED_SPEED] = speed_methods(seed=0)
    offered = {target: [one.name for one in methods] for target, methods in catalogue.items()}
    forced: dict[str, str] = {}
    for wish in sorted(wishes, key=lambda wish: "=" in wish):
        target, _, method = (part.strip() for part in wish.rpartition("="))
        if target and target not in offered:
            raise UserError(
                f"--method {wish}: there is no target {target}. Choose from {', '.join(offered)}."
            )
        targets, method = [target] if target else list(offered), method.lower()
        known = dict.fromkeys(name for one in targets for name in offered[one])
        if method not in known:
            raise UserError(
                f"--method {wish}: there is no such method{f' for {target}' if target else ''}. "
                f"Choose from {', '.join(known)}."
            )
        forced |= {one: method for one in targets if method in offered[one]}
    return forced


def study_rock(
    name: str, own: LabelledDrive, further: Sequence[LabelledDrive], examiner: Examiner
) -> tuple[Study, list[Dropped]]:
    """Further drives are used unless the tests on this one clearly speak against them."""
    matched = _matched(name, own)
    others = [one for one in (_matched(name, source) for source in further) if one.metres]
    study = _study(name, matched, [], examiner)
    if others:
        wider = _study(name, matched, others, examiner)
        if _is_helped(study, wider):
            count = sum(len({*one.labels}) for one in others)
            study = wider
            study.result = replace(wider.result, further_count=count)
    points = [
        LabelPoint(at.bored_m, finite(at.chainage_m), label.value, _is_converted(label))
        for row in thinned(np.arange(len(matched.metres)), _MOST_POINTS)
        for at, label in [(matched.metres[row].stretch, matched.labels[row])]
    ]
    study.result = replace(study.result, label_count=len({*matched.labels}), labels=points)
    return study, matched.dropped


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


def _is_converted(label: Label) -> bool:
    return label.source not in ("", "cab")


def _matched(name: str, source: LabelledDrive) -> _Matched:
    pairs, unmatched = source.matched.get(name, ([], []))
    dropped = [Dropped(label.place, name, _UNMATCHED) for label in unmatched]
    reasons = {}
    for metre, label in pairs:
        if not source.can_teach(metre):
            reasons[metre, label] = _UNUSUAL
        elif name == STRENGTH and metre.high_friction:
            reasons[metre, label] = _UNDER_FRICTION
    pairs = [pair for pair in pairs if not reasons or pair not in reasons]
    kept = {label for _, label in pairs} if reasons else set()
    lost = {label: why for (_, label), why in reasons.items() if label not in kept}
    dropped += [Dropped(label.place, name, why) for label, why in lost.items()]
    return _Matched(source, [metre for metre, _ in pairs], [label for _, label in pairs], dropped)


def _is_helped(alone: Study, wider: Study) -> bool:
    if not (alone.result.use and wider.result.use):
        return wider.result.use
    assert alone.task and wider.task and alone.answers is not None and wider.answers is not None
    if wider.task.facts.tests_further:
        return True
    losses = wider.task.losses(wider.answers, wider.task.tested)
    return not is_clearly_worse(losses, alone.task.losses(alone.answers, alone.task.tested))


def _study(name: str, own: _Matched, others: list[_Matched], examiner: Examiner) -> Study:
    site, metres = examiner.site, own.metres
    for other in reversed(others):
        end_m = min(metres[0].stretch.bored_m if metres else 0.0, 0.0) - 2 * GAP_M
        metres = carried_over(other.metres, other.source.site, site, end_m) + metres
    too_few = verdicts.too_few(len({*own.labels}))
    if not metres:
        return _unlearned(name, too_few if own.dropped else verdicts.NO_LABELS)
    samples, further = Samples.of(metres, site), len(metres) - len(own.metres)
    labels = [label for one in (*others, own) for label in one.labels]
    weights = np.array([label.weight for label in labels])
    weights[:further] *= _FURTHER_WEIGHT
    own_tests = sum(len(fold.test) for fold in forward_folds(samples.bored_m[further:]))
    facts = LabelFacts(weights, None, further, further > 0 and own_tests < _LEAST_OWN_TESTS)
    task: ClassTask | NumberTask
    if name == ROCK_CLASS:
        task, mapped = _class_task(samples, facts, own, others, examiner)
    else:
        bounds = np.array([one.between or (one.value, one.value) for one in labels], np.float64)
        values = np.array([label.value for label in labels], np.float64)
        facts = facts._replace(bounds=bounds, converted=np.array([*map(_is_converted, labels)]))
        task = NumberTask(name, samples, values, facts, site.rock.range_of(name))
    if len(task.tested) < LEAST_ERRORS:
        return _unlearned(name, too_few)
    if not np.ptp(task.y):
        return _unlearned(name, verdicts.ONE_VALUE)
    return examiner.classes(task, mapped) if isinstance(task, ClassTask) else examiner.numbers(task)


def _class_task(
    samples: Samples, facts: LabelFacts, own: _Matched, others: list[_Matched], examiner: Examiner
) -> tuple[ClassTask, MappedInputs]:
    site, drives = examiner.site, [*others, own]
    labels = [label for one in drives for label in one.labels]
    declared = all(x.value in one.source.site.rock.classes for one in drives for x in one.labels)
    if not declared:
        site = _with_found_classes(site, samples, labels)
    bounds, mapped = [], []
    for one in drives:
        theirs = one.source.site if declared else replace(one.source.site, rock=site.rock)
        places = class_places(theirs, site)
        bounds += [[places[str(end)] for end in x.between or [x.value] * 2] for x in one.labels]
        mapping = one.source.rock.labels.get(ROCK_CLASS, [])
        if one.metres:
            drive = one.source.drive.metres
            mapped.append(MappedInputs.of(one.metres, drive, mapping, theirs, places))
    facts = facts._replace(bounds=np.array(bounds, np.float64))
    task = ClassTask(samples, np.array(bounds)[:, 1], site, facts, examiner.start, declared)
    return task, MappedInputs(*map(np.vstack, zip(*mapped, strict=True)))


def _with_found_classes(site: Site, samples: Samples, labels: Sequence[Label]) -> Site:
    """Names that the site has not put in order are ranked by the torque that they took."""
    names, places = np.unique([str(label.value) for label in labels], return_inverse=True)
    torque, penetration = np.log(samples.columns(["torque_knm", "penetration_mm_rev"])).T
    hardness = np.bincount(places, torque - penetration) / np.bincount(places)
    classes = tuple(names[np.argsort(-hardness)].tolist())
    classes += ("other",) * (len(classes) == 1)
    weak_from, lag_m = classes[len(classes) // 2], site.rock.mapping_lag_m
    try:
        return replace(site, rock=Rock(classes=classes, weak_from=weak_from, mapping_lag_m=lag_m))
    except ValueError as error:
        raise UserError(
            f"{labels[0].place}: the class column holds {len(names):,} names, and {error}. Check "
            "that rock.rock_class names the right column, and list its names in rock.classes."
        ) from error


def _unlearned(name: str, text: str) -> Study:
    result = TargetResult(
        name=name, kind="class" if name == ROCK_CLASS else "number", use=False, verdict=text
    )
    return Study(result, withheld=Withheld("no_labels", text))

"""The groups that a bundle shows: lettered by hardness, each with the range of its samples."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from edge_runtime.boring.records import CORE
from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.models.features import CHANNEL_PREFIX
from edge_runtime.models.inference import Model
from edge_runtime.models.manifest import GROUP, group_letter
from trainer.evaluation.folds import thinned
from trainer.evaluation.ground import Ground, filled
from trainer.evaluation.results import Group, Grouping
from trainer.evaluation.tasks import NumberTask
from trainer.methods import terms
from trainer.methods.base import Fitted, Rows, apply, look_up
from trainer.methods.class_model import ClassModel
from trainer.methods.groups import Clustering, Groups
from trainer.methods.novelty import Novelty
from trainer.methods.steps import Logistic
from trainer.methods.terms import LogTerms

GroupInputs = Literal["auto", "all", "core"]

_LEAST_SAMPLES = 4
_MOST_POINTS, _MOST_COPIED = 2000, 4000
_LEAST_SHARE_OF_CORE = 0.8


class GroupOptions(NamedTuple):
    clustering: Clustering = "k-means"
    inputs: GroupInputs = "auto"
    percentiles: tuple[float, float] = (25.0, 75.0)


class LetteredGroups:
    """Answers with the group's place by hardness, then each target's low and high, or NaN."""

    def __init__(self, inputs: Sequence[str], rows: Floats, finder: Any, places: Ints) -> None:
        """`finder` numbers each row's group, and `places` gives each number's letter."""
        self.inputs, self.rows, self.finder = tuple(inputs), rows, finder
        self.table = places.astype(np.float64)[:, None]

    @classmethod
    def found(cls, ground: Ground, inputs: Sequence[str], clustering: Clustering) -> Self:
        rows = ground.rows(inputs)
        groups = Groups(clustering, ground.scaling, ground.seed).fit(rows)
        found = groups.predict(rows)
        sizes = np.bincount(found, minlength=groups.count_)
        means = np.bincount(found, _hardness(rows), len(sizes)) / np.maximum(sizes, 1)
        return cls(inputs, rows, groups, means.argsort().argsort())

    @classmethod
    def copying(cls, inputs: Sequence[str], rows: Floats, places: Ints, count: int) -> Self:
        """Gives the letters that another model gave these rows, as nearly as its inputs allow."""
        # Groups of k-means meet in planes after these two steps, so they can be copied closely.
        planes = LogisticRegression(C=1000.0, max_iter=300)
        finder = ClassModel(make_pipeline(StandardScaler(), Logistic(), planes), count)
        return cls(inputs, rows, finder.fit(rows, places), np.arange(count))

    def answer(self, rows: Rows) -> Rows:
        return look_up(self.table, apply(self.finder, rows))

    def places(self) -> Ints:
        found: Ints = self.answer(self.rows)[:, 0].astype(np.int64)
        return found

    def hardness_told(self) -> float:
        """The variance of hardness that its letters explain."""
        places = self.places()
        means = np.bincount(places, _hardness(self.rows)) / np.maximum(np.bincount(places), 1)
        return float(means[places].var())

    def add_range(self, task: NumberTask, percentiles: tuple[float, float]) -> list[int]:
        """Returns each group's number of samples, in the order of the letters."""
        rows = task.samples.columns(self.inputs)
        whole = np.isfinite(rows).all(axis=1)
        found = self.answer(rows[whole])[:, 0] if whole.any() else np.zeros(0)
        members = [task.y[whole][found == place] for place in range(len(self.table))]
        ranges = np.array([
            np.percentile(one, percentiles) if len(one) >= _LEAST_SAMPLES else (np.nan, np.nan)
            for one in members
        ])  # fmt: skip
        self.table = np.hstack([self.table, ranges[self.table[:, 0].astype(int)]])
        return [len(one) for one in members]


def _hardness(rows: Floats) -> Floats:
    core = rows[:, : len(CORE)]
    logs: Floats = LogTerms(CORE, [terms.STRENGTH]).fit(core).transform(core)
    return logs[:, 0]


def fit_groups(
    ground: Ground, tasks: Sequence[NumberTask], options: GroupOptions, current: Model | None = None
) -> tuple[list[Fitted], Grouping]:
    """The letters are those of `current`, if given, so that they keep their meaning in the cab."""
    afresh = LetteredGroups.found(ground, CORE, options.clustering)
    channels = ground.setting().channels
    if channels and options.inputs != "core":
        wide = LetteredGroups.found(ground, (*CORE, *channels), options.clustering)
        # Groups of many channels may follow the oil's temperature, and then the letters would lie.
        tells_rock = wide.hardness_told() >= _LEAST_SHARE_OF_CORE * afresh.hardness_told()
        afresh = wide if tells_rock or options.inputs == "all" else afresh
    kept = _kept_letters(ground, current) if current else None
    models = [first := kept or afresh]
    if first.inputs != CORE:
        core = first.rows[:, : len(CORE)].copy()
        models.append(LetteredGroups.copying(CORE, core, first.places(), len(first.table)))
    counts = [{t.name: model.add_range(t, options.percentiles) for t in tasks} for model in models]
    outputs = (GROUP, *(name for task in tasks for name in task.outputs[1:]))
    parts = [
        Fitted(
            f"groups-{options.clustering}",
            model.inputs,
            outputs,
            model,
            Novelty(model.inputs, ground.seed).fit(model.rows),
            model.rows,
            is_fallback=model is not models[0],
        )
        for model in models
    ]
    grouping = _described(first, afresh, ground, counts[0], options)
    return parts, replace(grouping, letters_from=current.serial if current and kept else None)


def _kept_letters(ground: Ground, current: Model) -> LetteredGroups | None:
    samples = ground.samples
    rows = thinned(np.arange(len(samples)), _MOST_COPIED)
    letters = [one.group for one in current.estimates([samples.metres[row] for row in rows])]
    places = np.array([ord(letter) - ord("A") for letter in letters if letter], np.int64)
    if len(set(places.tolist())) < 2:
        return None
    sound = {*CORE, *ground.setting().channels}
    inputs = [name for name in current.manifest.parts[GROUP][0].inputs if name in sound]
    values = filled(samples.columns(inputs, rows[[bool(letter) for letter in letters]]))
    return LetteredGroups.copying(inputs, values, places, int(places.max()) + 1)


def _described(
    model: LetteredGroups,
    afresh: LetteredGroups,
    ground: Ground,
    counts: Mapping[str, list[int]],
    options: GroupOptions,
) -> Grouping:
    """The components and silhouettes are always those of the groups found afresh."""
    places = model.answer(filled(ground.samples.columns(model.inputs)))[:, 0]
    groups = []
    for place, row in enumerate(sorted(model.table.tolist())):
        ranges = zip(counts, zip(row[1::2], row[2::2], strict=True), strict=True)
        groups.append(
            Group(
                group_letter(place),
                int((places == place).sum()),
                {name: ends for name, ends in ranges if np.isfinite(ends).all()},
                {name: found[place] for name, found in counts.items()},
            )
        )
    reduction = afresh.finder.reduction_
    scaled = apply(reduction[:-1], afresh.rows, "transform")
    variances = np.linalg.svd(scaled - scaled.mean(axis=0), compute_uv=False) ** 2
    rows = thinned(np.arange(len(places)), _MOST_POINTS)
    shown = filled(ground.samples.columns(afresh.inputs, rows))
    points = np.pad(reduction.transform(shown), ((0, 0), (0, 1)))[:, :2].tolist()
    letters = map(group_letter, places[rows])
    return Grouping(
        method=options.clustering,
        scaling=ground.scaling,
        inputs=[name.removeprefix(CHANNEL_PREFIX) for name in model.inputs],
        percentiles=options.percentiles,
        explained_variance=(variances / (variances.sum() or 1)).tolist(),
        components=int(reduction[-1].n_components_),
        silhouettes=afresh.finder.silhouettes_,
        groups=groups,
        points=[
            (round(x, 4), round(y, 4), one) for (x, y), one in zip(points, letters, strict=True)
        ],
    )

"""The groups that a bundle shows: lettered by hardness, each with the range of its samples."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from edge_runtime.boring.records import CORE
from edge_runtime.models.features import CHANNEL_PREFIX
from edge_runtime.models.manifest import GROUP, group_letter
from trainer.evaluation.folds import thinned
from trainer.evaluation.ground import Ground, filled
from trainer.evaluation.results import Group, Grouping
from trainer.evaluation.tasks import NumberTask
from trainer.methods import terms
from trainer.methods.base import Rows, apply, look_up
from trainer.methods.fitted import Fitted
from trainer.methods.groups import Clustering, Groups
from trainer.methods.novelty import Novelty
from trainer.methods.steps import LogTerms

GroupInputs = Literal["auto", "all", "core"]

_LEAST_SAMPLES = 4
_MOST_POINTS = 2000
_LEAST_SHARE_OF_CORE = 0.8


class GroupOptions(NamedTuple):
    clustering: Clustering = "k-means"
    inputs: GroupInputs = "auto"
    percentiles: tuple[float, float] = (25.0, 75.0)


class LetteredGroups:
    """Answers with the group's place by hardness, then each target's low and high, or NaN."""

    def __init__(self, ground: Ground, inputs: Sequence[str], clustering: Clustering) -> None:
        self.inputs, self.rows = tuple(inputs), ground.rows(inputs)
        self.groups = Groups(clustering, ground.scaling, ground.seed).fit(self.rows)
        found = self.groups.predict(self.rows)
        hardness = LogTerms(inputs, [terms.STRENGTH]).fit(self.rows).transform(self.rows)[:, 0]
        sizes = np.bincount(found, minlength=self.groups.count_)
        means = np.bincount(found, hardness, len(sizes)) / np.maximum(sizes, 1)
        self.hardness_told = float(means[found].var())
        self.table = means.argsort().argsort().astype(np.float64)[:, None]

    def answer(self, rows: Rows) -> Rows:
        return look_up(self.table, apply(self.groups, rows))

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


def fit_groups(
    ground: Ground, tasks: Sequence[NumberTask], options: GroupOptions
) -> tuple[list[Fitted], Grouping]:
    models = [LetteredGroups(ground, CORE, options.clustering)]
    channels = ground.setting().channels
    if channels and options.inputs != "core":
        wide = LetteredGroups(ground, (*CORE, *channels), options.clustering)
        # Groups of many channels may follow the oil's temperature, and then the letters would lie.
        tells_rock = wide.hardness_told >= _LEAST_SHARE_OF_CORE * models[0].hardness_told
        if tells_rock or options.inputs == "all":
            models.insert(0, wide)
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
    return parts, _described(models[0], ground, counts[0], options)


def _described(
    model: LetteredGroups, ground: Ground, counts: Mapping[str, list[int]], options: GroupOptions
) -> Grouping:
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
    reduction = model.groups.reduction_
    scaled = apply(reduction[:-1], model.rows, "transform")
    variances = np.linalg.svd(scaled - scaled.mean(axis=0), compute_uv=False) ** 2
    shown = model.rows[thinned(np.arange(len(model.rows)), _MOST_POINTS)]
    points = np.pad(reduction.transform(shown), ((0, 0), (0, 1)))[:, :2].tolist()
    letters = map(group_letter, model.answer(shown)[:, 0])
    return Grouping(
        method=options.clustering,
        scaling=ground.scaling,
        inputs=[name.removeprefix(CHANNEL_PREFIX) for name in model.inputs],
        percentiles=options.percentiles,
        explained_variance=(variances / (variances.sum() or 1)).tolist(),
        components=int(reduction[-1].n_components_),
        silhouettes=model.groups.silhouettes_,
        groups=groups,
        points=[
            (round(x, 4), round(y, 4), one) for (x, y), one in zip(points, letters, strict=True)
        ],
    )

"""The second paper's comparisons: its protocol beside ours, and PCA against all variables."""

import time
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import accuracy_score, mean_absolute_percentage_error
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline

from edge_runtime.common.arrays import Floats
from edge_runtime.models.manifest import ROCK_CLASS
from trainer.experiments.datasets import NUMBER_TARGETS, Dataset
from trainer.experiments.table import ResultTable, mean_and_spread
from trainer.methods.catalogue import Setting, number_methods, published_classifiers
from trainer.methods.number_model import NumberModel, Scale

_REGRESSORS = ("pca-network", "pca-svr", "pca-forest")
_PUBLISHED_HIDDEN = {"pca-network": 6, "all-network": 72}  # for its machine of 276 channels


def _shipped(target: str) -> dict[str, Pipeline]:
    setting = Setting(channels=(), has_scatter=False)
    methods = published_classifiers(setting) if target == ROCK_CLASS else number_methods(setting)
    return {method.name: method.estimator for method in methods}


def _fitted(estimator: Any, target: str, inputs: Floats, values: Floats) -> Any:
    model = clone(estimator) if target == ROCK_CLASS else NumberModel(estimator, Scale.of(values))
    return model.fit(inputs, values)


def _percent(target: str) -> Callable[[Floats, Floats], float]:
    score = accuracy_score if target == ROCK_CLASS else mean_absolute_percentage_error
    return lambda measured, estimated: 100 * float(score(measured, estimated))


def published_folds(pipeline: Pipeline, drive: Dataset, target: str) -> list[float]:
    """Each shuffled fold's score, with the reduction fitted first, on every sample and channel."""
    inputs, values = clone(pipeline[:-1]).fit_transform(drive.every_channel), drive.targets[target]
    return [
        _percent(target)(
            values[test],
            _fitted(pipeline[-1], target, inputs[train], values[train]).predict(inputs[test]),
        )
        for train, test in KFold(10, shuffle=True, random_state=0).split(inputs)
    ]


def forward_scores(pipeline: Pipeline, drive: Dataset, target: str) -> tuple[float, float]:
    """Against the samples, and against the truth or NaN."""
    values, score = drive.targets[target], _percent(target)
    tested = np.concatenate([split.test for split in drive.forward])
    estimated = np.concatenate([
        _fitted(pipeline, target, inputs[train], values[train]).predict(inputs[test])
        for train, test, inputs in drive.forward
    ])  # fmt: skip
    truth = drive.truth.get(target)
    return score(values[tested], estimated), (
        np.nan if truth is None else score(truth[tested], estimated)
    )


def _cases(sets: dict[str, list[Dataset]]) -> list[tuple[str, list[Dataset], str]]:
    return [(source, drives, name) for source, drives in sets.items() for name in drives[0].targets]


def _measure(target: str) -> str:
    return "Class, right %" if target == ROCK_CLASS else f"{NUMBER_TARGETS[target]}, MAPE %"


def compare_protocols(sets: dict[str, list[Dataset]]) -> ResultTable:
    rows = []
    for (source, drives, target), name in product(_cases(sets), _REGRESSORS):
        if (pipeline := _shipped(target).get(name)) is None:
            continue
        folds = np.array([published_folds(pipeline, drive, target) for drive in drives])
        best = folds.max(axis=1) if target == ROCK_CLASS else folds.min(axis=1)
        forward = np.array([forward_scores(pipeline, drive, target) for drive in drives])
        cells = map(mean_and_spread, (best, folds.mean(axis=1), *forward.T))
        rows.append([source, _measure(target), name, *cells])
    return ResultTable(
        "The published 10-fold protocol beside the forward one",
        "As published, PCA of every channel comes before ten shuffled folds, and the best fold "
        "is kept. Forward, each block is estimated from the tunnel behind it, with the screening "
        "and PCA fitted there. No field set has UCS or Jf, so the field rows are for rock class, "
        "to which SVR does not apply.",
        [
            "Data",
            "Measure",
            "Method",
            "10-fold, best fold",
            "10-fold, mean",
            "Forward",
            "Forward, against the true rock",
        ],
        rows,
    )


def compare_inputs(sets: dict[str, list[Dataset]]) -> ResultTable:
    rows = []
    for (source, drives, target), (name, hidden) in product(
        _cases(sets), _PUBLISHED_HIDDEN.items()
    ):
        pipeline = clone(_shipped(target)[name])
        getattr(pipeline[-1], "regressor", pipeline[-1]).hidden_layer_sizes = (hidden,)
        widths, seconds = [], []
        for drive in drives:
            start_s = time.process_time()
            _fitted(pipeline, target, drive.screened, drive.targets[target])
            seconds.append(time.process_time() - start_s)
            widths.append(clone(pipeline[:-1]).fit_transform(drive.screened).shape[1])
        forward = np.array([forward_scores(pipeline, drive, target) for drive in drives])
        shape = mean_and_spread(widths, 0), str(hidden), mean_and_spread(seconds, 2)
        rows.append([source, _measure(target), name, *shape, *map(mean_and_spread, forward.T)])
    return ResultTable(
        "PCA against all variables",
        "The network with the paper's numbers of hidden neurons, on the screened channels. The "
        "time is for one fit on every sample.",
        [
            "Data",
            "Measure",
            "Method",
            "Inputs",
            "Hidden",
            "CPU s",
            "Forward",
            "Forward, against the true rock",
        ],
        rows,
    )

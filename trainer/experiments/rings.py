"""FCM-ANN against one plain network, for the advance speed of an EPB shield."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.metrics import mean_squared_error, r2_score, root_mean_squared_error
from sklearn.model_selection import KFold, train_test_split

from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.models.features import CHANNEL_PREFIX
from trainer.evaluation.folds import forward_folds
from trainer.evaluation.ground import filled
from trainer.evaluation.samples import Samples
from trainer.experiments.datasets import RINGS_SET, read_field
from trainer.experiments.table import ResultTable, mean_and_spread
from trainer.methods.fcm_ann import FcmAnnRegressor

PUBLISHED_REPEATS = 8
_EARTH_PRESSURE, _SCREW_SPEED = f"{CHANNEL_PREFIX}舱内土压", f"{CHANNEL_PREFIX}[39]螺旋旋转速度"
_INPUTS = ("thrust_kn", "torque_knm", "rpm", _EARTH_PRESSURE, _SCREW_SPEED)
_PLAIN_EPOCHS = 200  # about as many steps as a network of FCM-ANN takes over all its rounds

Estimate = Callable[[Ints], Floats]  # the speeds of these rings
Learner = Callable[[Floats, Floats, Ints, int], Estimate]  # inputs, speeds, training rings, seed


def _plain(inputs: Floats, speeds: Floats, train: Ints, seed: int) -> Estimate:
    model = FcmAnnRegressor(1, epochs=_PLAIN_EPOCHS, random_state=seed)
    model.fit(inputs[train], speeds[train])
    return lambda rings: model.predict(inputs[rings])


def _by_inputs(inputs: Floats, speeds: Floats, train: Ints, seed: int) -> Estimate:
    model = FcmAnnRegressor(random_state=seed).fit(inputs[train], speeds[train])
    return lambda rings: model.predict(inputs[rings])


def _by_answer(inputs: Floats, speeds: Floats, train: Ints, seed: int) -> Estimate:
    model = FcmAnnRegressor(random_state=seed).fit(inputs[train], speeds[train])
    return lambda rings: model.predict_as_published(inputs[rings], speeds[rings])


def _last_ring(inputs: Floats, speeds: Floats, train: Ints, seed: int) -> Estimate:
    return lambda rings: speeds[rings - 1]


def _scores(measured: Floats, estimated: Floats) -> tuple[float, float]:
    return root_mean_squared_error(measured, estimated), r2_score(measured, estimated)


def _shuffled(learn: Learner, inputs: Floats, speeds: Floats, seed: int) -> tuple[float, float]:
    known, test = train_test_split(np.arange(1, len(speeds)), test_size=0.2, random_state=seed)
    candidates = [
        (learn(inputs, speeds, known[train], seed), known[check])
        for train, check in KFold(5).split(known)
    ]
    best, _ = min(candidates, key=lambda one: mean_squared_error(speeds[one[1]], one[0](one[1])))
    return _scores(speeds[test], best(test))


def compare(inputs: Floats, speeds: Floats, bored_m: Floats, repeats: int) -> ResultTable:
    folds = forward_folds(bored_m)
    tested = np.concatenate([fold.test for fold in folds])

    def forward(learn: Learner, speeds: Floats, seed: int) -> tuple[float, float]:
        estimated = [learn(inputs, speeds, fold.train, seed)(fold.test) for fold in folds]
        return _scores(speeds[tested], np.concatenate(estimated))

    noise = np.random.default_rng(0).normal(speeds.mean(), speeds.std(), len(speeds))
    rows = []
    for source, name, learn, target in (
        ("field", "One plain network", _plain, speeds),
        ("field", "FCM-ANN as published: placed by the answer", _by_answer, speeds),
        ("field", "FCM-ANN, honest: placed by the inputs", _by_inputs, speeds),
        ("field", "The last ring's speed", _last_ring, speeds),
        ("simulated noise", "FCM-ANN as published", _by_answer, noise),
        ("simulated noise", "FCM-ANN, honest", _by_inputs, noise),
    ):
        scores = [
            (*_shuffled(learn, inputs, target, seed), *forward(learn, target, seed))
            for seed in range(repeats)
        ]
        rows.append([source, name, *map(mean_and_spread, np.transpose(scores), (1, 2, 1, 2))])
    return ResultTable(
        "FCM-ANN against one plain network on the EPB rings",
        f"Advance speed of {len(speeds)} rings from thrust, torque, rpm, earth pressure and screw "
        f"speed; RMSE in mm/min; repeats: {repeats}. Shuffled is the paper's split: a random "
        "fifth is tested, by the best model of five folds of the rest. In the last two rows the "
        "speeds are replaced by random numbers, which nothing can predict.",
        ["Data", "Method", "Shuffled RMSE", "Shuffled R²", "Forward RMSE", "Forward R²"],
        rows,
    )


def read_rings(field_data: Path) -> tuple[Floats, Floats, Floats]:
    """The inputs, speed and distance bored of each ring that bored."""
    drive, site = read_field(field_data / RINGS_SET)
    rings = Samples.of([m for m in drive.metres if m.stretch.has_cut_rock], site)
    return filled(rings.columns(_INPUTS)), rings.columns(["speed_mm_min"])[:, 0], rings.bored_m

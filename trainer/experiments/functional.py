"""FCM-ANN against FCM, on two clusters that differ in the function that their rows follow."""

from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import ranksums, ttest_1samp
from sklearn.preprocessing import scale

from edge_runtime.common.arrays import Flags, Floats, Ints
from trainer.experiments.table import ResultTable, mean_and_spread
from trainer.methods.fcm import FuzzyCMeans
from trainer.methods.fcm_ann import FcmAnnRegressor, Start

PUBLISHED_REPEATS = 30
THRESHOLDS = (0.5, 0.7, 0.9)
_ROUNDS = 6  # by which the paper's objective has settled
_ALPHA = 0.1  # the data is nearly free of noise, so the networks need little penalty


class Design(NamedTuple):
    per_cluster: int
    attributes: int  # the answer counts as one
    noise_percent: int
    crossing: bool = False
    random_start: bool = False


DESIGNS = (
    *(Design(count, 2, 3) for count in (50, 100, 150, 200)),
    *(Design(100, attributes, 3) for attributes in (3, 4, 5, 6)),
    *(Design(200, 6, noise) for noise in (3, 4, 5, 6, 7)),
    Design(100, 2, 3, crossing=True),
    Design(100, 2, 3, random_start=True),
)


def make_rows(design: Design, seed: int) -> tuple[Floats, Floats, Flags]:
    """Inputs, answers, and which rows follow the second function."""
    rng = np.random.default_rng([seed, *design[:3]])
    x = rng.random((2 * design.per_cluster, design.attributes - 1))
    second = np.arange(len(x)) >= design.per_cluster
    rise = 2.0 - 2 * x[:, 0] if design.crossing else 0.5 + 1.5 * x[:, 0] ** 2
    exact = 2 + np.where(
        second, (4 * x * (1 - x)).mean(axis=1) + rise, np.sin(np.pi * x).mean(axis=1) + x[:, 0]
    )
    return x, exact * rng.normal(1, design.noise_percent / 100, len(x)), second


def misclassified_percent(labels: Ints, second: Flags) -> float:
    """Clusters have no order, so the better of the two pairings counts."""
    wrong = float(np.mean(labels != second))
    return 100 * min(wrong, 1 - wrong)


def _one_repeat(design: Design, seed: int) -> list[float]:
    inputs, answers, second = make_rows(design, seed)
    fits = [FuzzyCMeans(2, random_state=seed).fit(scale(np.column_stack([inputs, answers])))]
    init: Start = "random" if design.random_start else "residuals"
    for threshold in THRESHOLDS:
        model = FcmAnnRegressor(
            2, threshold, init, alpha=_ALPHA, max_iter=_ROUNDS, random_state=seed
        )
        fits.append(model.fit(inputs, answers))
    return [misclassified_percent(fit.labels_, second) for fit in fits]


def compare(repeats: int, designs: tuple[Design, ...] = DESIGNS) -> ResultTable:
    runs = Parallel(n_jobs=-1)(
        delayed(_one_repeat)(design, seed) for design in designs for seed in range(repeats)
    )
    rows = []
    for design, scores in zip(designs, np.reshape(runs, (len(designs), repeats, -1)), strict=True):
        fcm, *by_threshold = scores.T
        rows.append(
            [
                "simulated"
                + ", crossing" * design.crossing
                + ", random start" * design.random_start,
                *(str(number) for number in design[:3]),
                *(mean_and_spread(column) for column in scores.T),
                f"{max(ttest_1samp(fcm - ours, 0).pvalue for ours in by_threshold):.1g}",
                f"{max(ranksums(fcm, ours).pvalue for ours in by_threshold):.1g}",
            ]
        )
    return ResultTable(
        "FCM-ANN against FCM on functional data",
        f"Rows put in the wrong cluster, in %: mean ± standard deviation of {repeats} repeats. "
        "The paper's test functions are not in its text, so these are ours. With each x uniform "
        "on 0 to 1, one cluster follows 2 + mean(sin πx) + x₁, the other 2.5 + mean(4x(1 − x)) + "
        "1.5x₁², or, where they cross, 4 + 4x₁(1 − x₁) − 2x₁. FCM-ANN runs up to "
        f"{_ROUNDS} rounds, from one network's residuals or, in the last row, a random start. "
        "Each p is two-sided, against FCM, and the largest of the three thresholds'; the t-test "
        "is on the paired differences.",
        [
            "Data",
            "Rows a cluster",
            "Attributes",
            "Noise %",
            "FCM",
            *(f"FCM-ANN, threshold {threshold}" for threshold in THRESHOLDS),
            "t-test p",
            "Rank-sum p",
        ],
        rows,
    )

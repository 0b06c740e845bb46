"""The first paper's comparisons: the logistic step, PCA against t-SNE, k-means against FCM."""

import time
from itertools import product
from typing import get_args

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE, trustworthiness
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from edge_runtime.common.arrays import Floats
from edge_runtime.models.manifest import ROCK_CLASS
from trainer.evaluation.folds import thinned
from trainer.experiments.datasets import NUMBER_TARGETS, Dataset
from trainer.experiments.table import ResultTable, mean_and_spread
from trainer.methods.base import logistic
from trainer.methods.groups import Clustering, Groups, Scaling

_DIMENSIONS = 3
_NEIGHBOURS = 10
_MOST_EMBEDDED = 300


def compare_groups(sets: dict[str, list[Dataset]]) -> ResultTable:
    rows = []
    for (source, drives), scaling in product(sets.items(), get_args(Scaling)):
        k_means = [Groups("k-means", scaling).fit(drive.screened) for drive in drives]
        for clustering in get_args(Clustering):
            found = [
                _group_figures(drive, clustering, scaling, reference)
                for drive, reference in zip(drives, k_means, strict=True)
            ]
            cells = [
                mean_and_spread([one[name] for one in found], decimals) if name in found[0] else "–"
                for name, decimals in _GROUP_COLUMNS.items()
            ]
            rows.append([source, scaling, clustering, *cells])
    return ResultTable(
        "Logistic against z-score alone, and k-means against FCM",
        "Groups of the samples, on the screened channels. Logistic follows the z-score. Agreement "
        "is the adjusted Rand index. The last three columns are from forward folds: how many "
        "later samples lie in their group's middle half, where the paper reports 90 and 87 %, and "
        "how often the group's commonest class is right.",
        ["Data", "Scaling", "Groups by", *_GROUP_COLUMNS],
        rows,
    )


_GROUP_COLUMNS = {
    "Components for 95 %": 0,
    "k": 1,
    "Silhouette": 2,
    "Agreement with k-means": 2,
    "UCS in range %": 0,
    "Jf in range %": 0,
    "Class right %": 0,
}


def _group_figures(
    drive: Dataset, clustering: Clustering, scaling: Scaling, k_means: Groups
) -> dict[str, float]:
    groups = Groups(clustering, scaling).fit(drive.screened)
    hits: dict[str, list[bool]] = {name: [] for name in drive.targets}
    for train, test, inputs in drive.forward:
        found = Groups(clustering, scaling).fit(inputs[train]).predict(inputs)
        for (name, values), group in product(drive.targets.items(), np.unique(found[train])):
            known, later = (values[rows[found[rows] == group]] for rows in (train, test))
            if name == ROCK_CLASS:
                low = high = np.bincount(known.astype(int)).argmax()
            else:
                low, high = np.percentile(known, (25, 75))
            hits[name] += ((low <= later) & (later <= high)).tolist()
    tested = sum(len(split.test) for split in drive.forward)
    columns = {name: f"{short} in range %" for name, short in NUMBER_TARGETS.items()}
    return {
        "Components for 95 %": groups.reduction_[-1].n_components_,
        "k": groups.count_,
        "Silhouette": groups.silhouettes_[groups.count_],
        "Agreement with k-means": adjusted_rand_score(
            k_means.clusterer_.labels_, groups.clusterer_.labels_
        ),
    } | {columns.get(name, "Class right %"): 100 * sum(hit) / tested for name, hit in hits.items()}


def compare_reductions(sets: dict[str, list[Dataset]]) -> ResultTable:
    rows = []
    for source, drives in sets.items():
        shown = [d.screened[thinned(np.arange(len(d.screened)), _MOST_EMBEDDED)] for d in drives]
        for name, reduce in (("PCA", _by_pca), ("t-SNE", _by_tsne)):
            kept, trust, seconds = np.array([reduce(logistic(scale(x))) for x in shown]).T
            cells = mean_and_spread(kept, 0), mean_and_spread(trust, 2), mean_and_spread(seconds, 3)
            rows.append([source, name, *cells])
    return ResultTable(
        "PCA against t-SNE",
        f"Up to {_MOST_EMBEDDED} samples, brought to {_DIMENSIONS} dimensions. As in the paper, "
        "the information kept is PCA's share of the variance, but the fall in t-SNE's divergence "
        "from a random start, so the two are not alike. Trustworthiness, over "
        f"{_NEIGHBOURS} neighbours, measures both the same way; 1 is best. t-SNE cannot place a "
        "new metre without starting again, so it cannot run on the machine.",
        ["Data", "Reduction", "Information kept %", "Trustworthiness", "CPU s"],
        rows,
    )


def _by_pca(rows: Floats) -> tuple[float, float, float]:
    start_s = time.process_time()
    pca = PCA(_DIMENSIONS, svd_solver="full").fit(rows)
    seconds = time.process_time() - start_s
    trust = trustworthiness(rows, pca.transform(rows), n_neighbors=_NEIGHBOURS)
    return 100 * pca.explained_variance_ratio_.sum(), trust, seconds


def _by_tsne(rows: Floats) -> tuple[float, float, float]:
    # scikit-learn's own rate, without its floor of 50, at which a small set flies apart.
    settings = {"learning_rate": len(rows) / 48, "max_iter": 500, "random_state": 0}
    perplexity = min(30, len(rows) / 3)
    tsne = TSNE(_DIMENSIONS, perplexity=perplexity, init="random", method="exact", **settings)
    start_s = time.process_time()
    points, divergence = tsne.fit_transform(rows), tsne.kl_divergence_
    seconds = time.process_time() - start_s
    # Steps too small to move anything leave the divergence of the random start.
    unmoved = tsne.set_params(learning_rate=1e-12, max_iter=260).fit(rows).kl_divergence_
    trust = trustworthiness(rows, points, n_neighbors=_NEIGHBOURS)
    return 100 * (1 - divergence / unmoved), trust, seconds

"""Forward folds: each block of the drive is predicted from what lies well behind it.

Screening, scaling and groups are fitted on that earlier ground alone.
"""

import math
from typing import NamedTuple

import numpy as np

from edge_runtime.common.arrays import Floats, Ints

GAP_M = 50.0
BLOCKS = 6
LEAST_TRAINING_ROWS = 4
_MOST_GAP_SHARE = 0.05  # of a short drive


class Fold(NamedTuple):
    train: Ints
    test: Ints
    cut_m: float  # nothing bored from here on is known to the fold's models


def gap_for(bored_m: Floats) -> float:
    return min(GAP_M, _MOST_GAP_SHARE * float(np.ptp(bored_m)))


def forward_folds(bored_m: Floats) -> list[Fold]:
    """`bored_m` is in rising order."""
    folds: list[Fold] = []
    for test in np.array_split(np.arange(len(bored_m)), min(BLOCKS, max(len(bored_m), 1)))[1:]:
        cut_m = float(bored_m[test[0]]) - gap_for(bored_m)
        train = np.flatnonzero(bored_m < cut_m)
        if len(train) >= LEAST_TRAINING_ROWS:
            folds.append(Fold(train, test, cut_m))
    return folds


def thinned(rows: Ints, most: int) -> Ints:
    """Evenly spread, ending on the last. Neighbouring metres add little but time."""
    return rows[:: -max(math.ceil(len(rows) / most), 1)][::-1]

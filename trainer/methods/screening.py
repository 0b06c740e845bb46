"""Which channels the all-channel methods may use. No label is looked at."""

import numpy as np
from scipy.stats import rankdata

from edge_runtime.arrays import Floats

REASONS = {
    "missing": "It has no value in the latest metres, or in over a twentieth of them all.",
    "constant": "It hardly ever changes.",
    "clock-like": "It counts or drifts, so it tells the position and not the rock.",
}

_MOST_MISSING = 0.05
_LATEST_ROWS = 5
_MOST_ALIKE = 0.98
_MOST_TREND = 0.85
_MOST_ONE_WAY = 0.9
_LEAST_STEPS = 20
_MOST_SMOOTHNESS = 0.995


def unfit_reason(values: Floats) -> str | None:
    """A key of REASONS, for one channel's means in boring order."""
    present = np.isfinite(values)
    known = values[present]
    if len(known) and (known == np.median(known)).mean() > _MOST_ALIKE:
        return "constant"
    if len(known) > _LATEST_ROWS and _is_clock_like(known):
        return "clock-like"
    if present.mean() < 1 - _MOST_MISSING or not present[-_LATEST_ROWS:].any():
        return "missing"
    return None


def _is_clock_like(values: Floats) -> bool:
    steps = np.diff(values)
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    # A counter that is reset now and then has no trend, but still moves one way.
    if rises + falls >= _LEAST_STEPS and max(rises, falls) > _MOST_ONE_WAY * (rises + falls):
        return True
    ranks = rankdata(values)
    trend = np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]
    smoothness = 1 - np.square(np.diff(ranks)).mean() / (2 * ranks.var())
    return bool(abs(trend) > _MOST_TREND or smoothness > _MOST_SMOOTHNESS)

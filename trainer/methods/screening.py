"""Which channels the all-channel methods may use. No label is looked at."""

import math
import re

import numpy as np

from edge_runtime.common.arrays import Floats

REASONS = {
    "missing": "It has no value in the latest metres, or in over a twentieth of them all.",
    "constant": "It hardly ever changes.",
    "clock-like": "It counts or drifts, so it tells the position and not the rock.",
}

# A counter's minutes wrap round within a metre or two, and only their name gives them away.
_CLOCK_NAME = re.compile(
    r"运行时间|累计时间|(run|running|operating)[ _]?(time|hours|minutes)|betriebs(zeit|stunden)",
    re.I,
)
_MOST_MISSING = 0.05
_LATEST_ROWS = 5
_MOST_ALIKE = 0.98
_MOST_TREND = 0.75
_MOST_ONE_WAY = 0.9
_LEAST_STEPS = 20
_MOST_SMOOTHNESS = 0.995


def unfit_reason(values: Floats, name: str = "") -> str | None:
    """A key of REASONS, for one channel's means in boring order."""
    present = np.isfinite(values)
    known = values[present]
    if not len(known):
        return "missing"
    _, kinds, counts = np.unique(known, return_inverse=True, return_counts=True)
    if counts.max() > _MOST_ALIKE * len(known):
        return "constant"
    ranks = (counts.cumsum() - counts / 2)[kinds]
    if _CLOCK_NAME.search(name) or (len(known) > _LATEST_ROWS and _is_clock_like(ranks)):
        return "clock-like"
    if len(known) < (1 - _MOST_MISSING) * len(values) or not present[-_LATEST_ROWS:].any():
        return "missing"
    return None


def _is_clock_like(ranks: Floats) -> bool:
    steps = ranks[1:] - ranks[:-1]
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    # A counter that is reset now and then has no trend, but still moves one way.
    if rises + falls >= _LEAST_STEPS and max(rises, falls) > _MOST_ONE_WAY * (rises + falls):
        return True
    centred, order = ranks - len(ranks) / 2, np.arange(len(ranks)) + 0.5 - len(ranks) / 2
    trend = centred @ order / math.sqrt((centred @ centred) * (order @ order))
    smoothness = 1 - (steps @ steps) / (2 * centred @ centred)
    return bool(abs(trend) > _MOST_TREND or smoothness > _MOST_SMOOTHNESS)

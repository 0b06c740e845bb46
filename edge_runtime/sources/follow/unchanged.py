"""Fills the blanks of a logger that writes a value only when it changes."""

import math

import numpy as np

from edge_runtime.common.arrays import Floats
from edge_runtime.common.times import DAY_S

UNCHANGED = -1.25e308  # stands for a blank until the rows are in order. No reading is so large

Held = tuple[tuple[float, float] | None, ...]  # by channel: the last value written, and its time


def fill_unchanged(time_s: Floats, values: Floats, held: Held) -> Held:
    """In place. As in the trainer, a value holds for a day, or until a bad one ends it."""
    held = held if len(held) == values.shape[1] else (None,) * values.shape[1]
    last, since_s = np.array([one or (math.nan, math.nan) for one in held]).T
    for now_s, row in zip(time_s.tolist(), values, strict=True):
        written = row != UNCHANGED
        last[written], since_s[written] = row[written], now_s
        row[:] = np.where(np.abs(now_s - since_s) <= DAY_S, last, np.nan)
    pairs = zip(last.tolist(), since_s.tolist(), strict=True)
    return tuple(pair if math.isfinite(pair[0]) else None for pair in pairs)

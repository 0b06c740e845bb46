"""The order in which a log's rows happened, for the trainer and for a followed logger alike.

Time gives the order, with three exceptions. A file may run newest first. A circular file begins
with its latest rows and goes on with its oldest. And a clock may be set back: the rows after that
step keep the file's order.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edge_runtime.common.arrays import Flags, Floats, Ints
from edge_runtime.common.times import DAY_S, is_newest_first

SHUFFLE_S = 150.0  # rows that are out of order by less than this were only written late
SAME_PLACE_M = 0.5  # a logged chainage sticks and then jumps, by up to 0.2 m
_KEY_STEP_S = 2e-6
_MOST_ROWS_A_STAMP = 190


class Arrangement(NamedTuple):
    key_s: Floats  # each row's time, except while a clock that was set back catches up
    order: Ints  # the rows by key
    set_back_s: list[float]


def strays(time_s: Floats) -> Flags:
    """A time that is over a day from those on both sides of it is garbled."""
    if len(time_s) < 3 or np.ptp(time_s) <= DAY_S:
        return np.zeros(len(time_s), bool)
    around_s = np.concatenate([time_s[2:3], time_s, time_s[-3:-2]])
    before_s, after_s = around_s[:-2], around_s[2:]
    return (np.abs(time_s - before_s) > DAY_S) & (np.abs(after_s - before_s) < SHUFFLE_S)


def arranged(time_s: Floats, prints: Floats, chainage_m: Floats) -> Arrangement:
    """Of one file's rows. `prints` are as `fingerprints` gives them."""
    if is_newest_first(time_s):
        key_s, order, set_back_s = _forwards(time_s[::-1], prints[::-1], chainage_m[::-1])
        return Arrangement(key_s[::-1], len(order) - 1 - order, set_back_s)
    if oldest := oldest_row(time_s, chainage_m):
        turned = (np.roll(column, -oldest) for column in (time_s, prints, chainage_m))
        key_s, order, set_back_s = _forwards(*turned)
        return Arrangement(np.roll(key_s, oldest), (order + oldest) % len(order), set_back_s)
    return _forwards(time_s, prints, chainage_m)


def oldest_row(time_s: Floats, chainage_m: Floats) -> int:
    """Of a circular file, whose last row leads straight into its first. Otherwise 0."""
    steps_s = np.diff(time_s)
    is_circular = (steps_s < 0).any() and 0 <= time_s[0] - time_s[-1] <= max(steps_s.max(), 1)
    if not is_circular:
        return 0
    # If the clock was set back too, the machine has moved only at the true seam.
    seams = np.flatnonzero((np.abs(steps_s) > SHUFFLE_S) | (steps_s == steps_s.min()))
    moved_m = np.nan_to_num(np.abs(chainage_m[seams + 1] - chainage_m[seams]))
    return int(seams[moved_m.argmax()] if moved_m.max() > SAME_PLACE_M else steps_s.argmin()) + 1


def _forwards(time_s: Floats, prints: Floats, chainage_m: Floats) -> Arrangement:
    steps_s = np.diff(time_s)
    jumps = np.flatnonzero(steps_s < -SHUFFLE_S) + 1
    key_s, set_back_s = time_s.copy(), []
    if len(jumps) <= min(len(time_s) / 20, 1000):  # more of them mean that the rows are shuffled
        for row, end in pairwise([*jumps.tolist(), len(time_s)]):
            if _clock_was_set_back(time_s, prints, chainage_m, row):
                set_back_s.append(-steps_s[row - 1])
                top_s = key_s[:row].max()
                behind = row + np.flatnonzero(time_s[row:end] <= top_s)
                key_s[behind] = top_s + _KEY_STEP_S * np.arange(1, len(behind) + 1)
                ahead = row + np.flatnonzero(time_s[row:end] > top_s)
                key_s[ahead] = np.maximum(key_s[ahead], key_s[behind].max() + _KEY_STEP_S)
    return Arrangement(key_s, np.argsort(key_s, kind="stable"), set_back_s)


def _clock_was_set_back(time_s: Floats, prints: Floats, chainage_m: Floats, row: int) -> bool:
    """As against rows that were written twice, or pasted in the wrong place."""
    run = row + np.flatnonzero(np.abs(time_s[row : row + 50] - time_s[row]) < 20 * SHUFFLE_S)
    if len(run) < 5 or time_s[run[1]] > time_s[row - 1]:
        return False
    same_times = (time_s[:row] >= time_s[run].min()) & (time_s[:row] <= time_s[run].max())
    if same_times.sum() > len(run) / 2:
        stamped = prints[:row][same_times] + time_s[:row][same_times]
        return bool(np.isin(prints[run] + time_s[run], stamped).mean() < 0.5)
    # In a circular file the machine goes on from the last row to the first, and not at the step.
    step_m = abs(chainage_m[row] - chainage_m[row - 1])
    return bool(step_m < SAME_PLACE_M and step_m <= abs(chainage_m[-1] - chainage_m[0]))


def fingerprints(values: Floats, columns: Iterable[int]) -> Floats:
    """Equal for rows that are equal in these columns, and otherwise almost never."""
    total = np.zeros(len(values))
    with np.errstate(all="ignore"):
        for number, column in enumerate(columns):
            total += np.nan_to_num(values[:, column], nan=-0.5) * np.sqrt(2.1 + number)
    return total


def spread(time_s: Floats, places: Ints, counts: Ints) -> Floats:
    """Rows that share a time are spaced evenly in it, each by its place among so many."""
    return time_s + np.where(time_s % 1 == 0, 1.0, 0.001) * places / counts


def rows_with_lost_seconds(time_s: Floats, example: str) -> int:
    """Rows may share a second, or come once a minute. If they share a minute: how many do."""
    known_s = time_s[~np.isnan(time_s)]
    if (known_s[1:] > known_s[:-1]).all():
        return 0
    stamps, rows = np.unique(known_s, return_counts=True)
    on_the_minute = (stamps % 60 == 0).all() and (len(stamps) > 1 or example.count(":") < 2)
    shared = np.median(np.repeat(rows, rows))
    lost = (on_the_minute and shared > (2 if len(stamps) > 1 else 1)) or shared > _MOST_ROWS_A_STAMP
    return int(rows.max()) * bool(lost)

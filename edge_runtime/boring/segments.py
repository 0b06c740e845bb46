"""Statistics of many runs of rows at once. Each run's result rests on its own rows alone."""

import numpy as np

from edge_runtime.common.arrays import Floats, Floats32, Ints


def middles(rows: Floats, starts: Ints, sizes: Ints, picks: int = 9) -> Floats:
    """Each column's median in each run, of evenly spaced rows. NaN where none has a value."""
    if len(starts) == len(rows):
        return rows
    chosen = starts[:, None] + sizes[:, None] * (2 * np.arange(picks) + 1) // (2 * picks)
    ordered = np.sort(rows.T[:, chosen], axis=-1)
    middle: Floats = ordered[..., picks // 2]
    if (gappy := np.isnan(ordered[..., -1])).any():
        some = ordered[gappy]
        known = np.count_nonzero(~np.isnan(some), axis=-1)
        middle[gappy] = some[np.arange(len(some)), np.maximum(known - 1, 0) // 2]
    return middle.T


def trimmed_means(rows: Floats32, starts: Ints, sizes: Ints) -> tuple[Floats, Ints]:
    """Each column's mean after the 3-sigma trim, and the values behind it. Overwrites `rows`."""
    # Sums of differences from a value of the column keep float32 exact enough, at half the time.
    origin = np.nan_to_num(np.fmax(rows[starts], rows[starts + sizes - 1]))
    rows -= origin.repeat(sizes, 0)
    counts = np.broadcast_to(sizes[:, None], origin.shape).copy()
    absent = np.isnan(rows)
    if len(gappy := np.flatnonzero(absent.any(axis=0))):
        counts[:, gappy] -= np.add.reduceat(absent[:, gappy], starts, dtype=np.int64)
        np.copyto(rows, 0, where=absent)
    divisor = np.maximum(counts, 1).astype(np.float32)
    centre = np.add.reduceat(rows, starts) / divisor
    rows -= centre.repeat(sizes, 0)
    if len(gappy):
        np.copyto(rows, 0, where=absent)
    with np.errstate(over="ignore"):
        squares = np.square(rows)
        limits = 9 * np.add.reduceat(squares, starts) / divisor
    outliers = np.flatnonzero(squares > limits.repeat(sizes, 0))
    found, columns = np.divmod(outliers, rows.shape[1])
    cells = (np.searchsorted(starts, found, side="right") - 1) * rows.shape[1] + columns
    counts -= np.bincount(cells, minlength=counts.size).reshape(counts.shape)
    excess = np.bincount(cells, rows[found, columns], counts.size).reshape(counts.shape)
    means = origin.astype(np.float64) + centre - excess / np.maximum(counts, 1)
    means[counts == 0] = np.nan
    return means, counts

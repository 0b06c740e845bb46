"""Trimming and averaging samples into stretches, and merging stretches into longer ones."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.faults import distinct
from edge_runtime.boring.records import CORE, SLICE_M, SLICES_PER_METRE, Stretch
from edge_runtime.common.arrays import Flags, Floats, Floats32, Ints

_SPIKE = np.array([1.8, 2.2, 1.8, 3.0, 3.0])  # by CORE: real speed is the roughest
_NEIGHBOURS = 15
_total = np.add.reduce  # of each column
_NO_CORE = np.broadcast_to(np.nan, len(CORE))


def trimmed_core(core: Floats) -> tuple[Floats, Floats, int, Ints]:
    """Each column's mean and scatter after the trim, the rows that lost a value, and the spikes.

    Spikes go first: many of them would widen the three-sigma limit until it let them in.
    """
    core = np.asfortranarray(core)  # so few columns are summed far quicker one by one
    calm = ~_spikes(core)
    kept = _total(calm)
    centre = _total(core * calm) / kept
    offsets = (core - centre) * calm
    squares = np.square(offsets)
    # The small term keeps rounding from trimming a constant channel.
    sound = (squares <= 9 * _total(squares) / kept + 1e-18) & calm
    counts = _total(sound)
    shift = _total(offsets * sound) / counts
    variance = _total(squares * sound) / counts - shift**2
    trimmed = len(core) - int(np.count_nonzero(sound.all(axis=1)))
    return centre + shift, np.sqrt(np.maximum(variance, 0)), trimmed, len(core) - kept


def _spikes(core: Floats) -> Flags:
    """Readings far above both the middle of their neighbours and that of the whole slice."""
    spikes: Flags = core > _SPIKE * np.maximum(np.sort(core, axis=0)[(len(core) - 1) // 2], 0)
    columns, rows = spikes.T.nonzero()
    if len(rows):
        width = min(_NEIGHBOURS, len(core))
        first = np.minimum(np.maximum(rows - _NEIGHBOURS // 2, 0), len(core) - width)
        near = core[first[:, None] + np.arange(width), columns[:, None]]
        middle = np.sort(near, axis=1)[:, (width - 1) // 2]
        spikes[rows, columns] = (core[rows, columns] > _SPIKE[columns] * middle) & (middle > 0)
    return spikes


def trimmed_means(rows: Floats32) -> tuple[Floats, Ints]:
    """Each column's mean after the 3-sigma trim, and the values behind it. Overwrites `rows`."""
    # Sums of differences from a value of the column keep float32 exact enough, at half the time.
    origin = np.fmax.reduce(rows[:: max(len(rows) // 8, 1)], axis=0)
    origin[np.isnan(origin)] = 0
    rows -= origin
    absent = np.isnan(rows)
    counts = np.full(rows.shape[1], len(rows), np.int64)
    if has_gaps := absent.any():
        gappy = np.flatnonzero(absent.any(axis=0))
        counts[gappy] -= absent[:, gappy].sum(axis=0)
        np.copyto(rows, 0, where=absent)
    divisor = np.maximum(counts, 1).astype(np.float32)
    centre = rows.sum(axis=0) / divisor
    rows -= centre
    if has_gaps:
        np.copyto(rows, 0, where=absent)
    with np.errstate(over="ignore"):
        squares = np.square(rows)
        limit = 9 * squares.sum(axis=0) / divisor
    outliers = np.flatnonzero(squares > limit)
    columns = outliers % rows.shape[1]
    counts -= np.bincount(columns, minlength=len(counts))
    excess = np.bincount(columns, rows.ravel()[outliers], minlength=len(counts))
    means = origin.astype(np.float64) + centre - excess / np.maximum(counts, 1)
    means[counts == 0] = np.nan
    return means, counts


def merge(parts: Sequence[Stretch]) -> Stretch:
    """One stretch from neighbours in boring order. Every sample has the same weight."""
    first, last = parts[0], parts[-1]
    sampled = [part for part in parts if part.samples]
    samples = sum(part.samples for part in sampled)
    counts = np.add.reduce([part.counts for part in parts], dtype=np.int64)
    core = scatter = _NO_CORE
    means = np.full(len(counts), np.nan)
    if sampled:
        weights = np.array([part.samples / samples for part in sampled])[:, None]
        cores = np.array([part.core for part in sampled])
        scatters = np.array([part.scatter for part in sampled])
        core = np.add.reduce(weights * cores)
        scatter = np.sqrt(np.add.reduce(weights * (scatters**2 + (cores - core) ** 2)))
        sums = np.array([part.means for part in sampled]) * [part.counts for part in sampled]
        totals = np.add.reduce(sums, where=sums == sums)
        np.divide(totals, counts, out=means, where=counts > 0)
    faults = distinct(fault for part in parts for fault in part.faults)
    return Stretch(
        metre=last.metre,
        bored_m=last.bored_m,
        from_m=first.from_m,
        to_m=last.to_m,
        length_m=sum(part.length_m for part in parts),
        covered_m=sum(part.covered_m for part in parts),
        start_s=first.start_s,
        end_s=last.end_s,
        samples=samples,
        core=core,
        scatter=scatter,
        means=means,
        counts=counts,
        removed=np.add.reduce([part.removed for part in parts], dtype=np.int64),
        faults=faults,
        warned=any(part.warned for part in parts),
    )


def metre_of(slices: Sequence[Stretch]) -> Stretch:
    """The whole chainage metre that these slices, all with one `metre` number, lie in."""
    first = slices[0]
    forward = 1 if first.to_m > first.from_m else -1
    start = math.floor(forward * first.chainage_m)
    return replace(
        merge(slices),
        from_m=float(forward * start),
        to_m=float(forward * (start + 1)),
        length_m=1.0,
    )


def around(slices: Sequence[Stretch], chainages_m: Sequence[float]) -> list[Stretch | None]:
    """For each chainage, the four nearest slices merged; None where under half of that was seen.

    Where a correction has repeated a chainage, the later pass is taken, since it was surveyed last.
    """
    centres_m = np.array([part.chainage_m for part in slices])
    reach_m = SLICES_PER_METRE * SLICE_M / 2
    order = np.argsort(centres_m, kind="stable")
    wanted_m = np.asarray(chainages_m, dtype=np.float64)
    starts = np.searchsorted(centres_m[order], wanted_m - reach_m, side="right")
    ends = np.searchsorted(centres_m[order], wanted_m + reach_m, side="right")
    windows: list[Stretch | None] = []
    for start, end in zip(starts, ends, strict=True):
        near = np.sort(order[start:end])
        passes = np.split(near, np.flatnonzero(np.diff(near) != 1) + 1)
        merged = [merge([slices[i] for i in one[-SLICES_PER_METRE:]]) for one in passes if len(one)]
        usable = [window for window in merged if window.samples and window.covered_m >= reach_m]
        windows.append(replace(usable[-1], length_m=2 * reach_m) if usable else None)
    return windows

"""From the samples of parts to their cleaned means. Many parts are done at once."""

import math
from collections.abc import Sequence

import numpy as np

from edge_runtime.boring.cleaning import PENETRATION, RPM, SPEED, THRUST, Cleaner
from edge_runtime.boring.faults import blamed_roles, fault_of, loads_at_fault, with_faults
from edge_runtime.boring.grid import LIMITS, MISSING, NO_LOAD, THREE_SIGMA, Part
from edge_runtime.boring.records import CORE, CORE_ROLES, SLICE_M, Stretch
from edge_runtime.boring.segments import middles, trimmed_means
from edge_runtime.common.arrays import Flags, Floats, Ints
from edge_runtime.site.config import Site

_NEAR_ZERO = 0.05  # of a load's median
_SPIKE = np.array(
    [1.8, 2.2, 1.8, 3.0, 3.0]
)  # by CORE, times the median: real speed is the roughest
_PICKS, _NEIGHBOURS = 31, 15
_MOST_SPIKES_SHARE = 0.25
_MOST_SCATTER = np.array([0.9, 1.2, 0.9])  # of thrust, torque and rpm, beside the mean
_LEAST_JUDGED_ROWS = 5
_PULSING = 0.03  # the share of the speed that the trim must have taken, before it is asked why
_RATES = slice(SPEED, PENETRATION + 1)


def stretches_of(site: Site, cleaner: Cleaner, parts: Sequence[Part]) -> list[Stretch]:
    """Changes nothing. Samples that are still in doubt are left out."""
    count, channels = len(parts), len(site.channels)
    removed = np.array([part.removed for part in parts], np.int64)
    samples, wild = np.zeros(count, np.int64), np.full(count, -1)
    core, scatter = np.full((2, count, len(CORE)), np.nan)
    means, counts = np.full((count, channels), np.nan), np.zeros((count, channels), np.int64)
    if any(part.rows for part in parts):
        rows = np.concatenate([block for part in parts for block in part.core])
        owners = np.repeat(np.arange(count), [part.rows for part in parts])
        rules = _rules_broken(site, parts, rows, owners)
        kept = rules < 0
        np.add.at(removed, (owners[~kept], rules[~kept]), 1)
        samples = np.bincount(owners[kept], minlength=count)
    if len(some := np.flatnonzero(samples)):
        sizes = samples[some]
        starts = np.cumsum(sizes) - sizes
        with np.errstate(over="ignore"):
            values = np.concatenate([b for part in parts for b in part.values], dtype=np.float32)
        values = values if kept.all() else values[kept]
        cleaner.clean_channels(values)
        means[some], counts[some] = trimmed_means(values, starts, sizes)
        rows = np.asfortranarray(rows[kept, : len(CORE)])
        _mend_penetration(site, rows, starts, sizes)
        gained = [60_000 * part.steady_m / (part.steady_s or math.nan) for part in parts]
        core[some], scatter[some], trimmed, wild[some], pulsing = _trimmed_core(
            rows, starts, sizes, np.array(gained)[some]
        )
        removed[some, THREE_SIGMA] += trimmed
        for place in (SPEED, PENETRATION) if pulsing.any() else ():
            if (column := site.column_of(CORE_ROLES[place])) is not None:
                factor = site.channels[column].standard_factor
                means[some[pulsing], column] = core[some[pulsing], place] / factor

    stretches, forward_m = [], site.machine.forward * SLICE_M
    arrays = zip(samples.tolist(), core, scatter, means, counts, removed, strict=True)
    for part, own, column in zip(parts, arrays, wild.tolist(), strict=True):
        number = part.number if part.labelled else math.nan
        ends_m = part.bored_m, forward_m * number, forward_m * (number + 1)
        facts = (0, *ends_m, SLICE_M, part.covered_m, part.start_s, part.end_s)
        stretch = Stretch(*facts, *own, part.faults)  # type: ignore[call-arg]
        if column >= 0 and not loads_at_fault(part.faults):
            text = "jumps about too wildly to give a mean. Check the sensor and its cable."
            spiking = fault_of(site, "channel_spiking", CORE_ROLES[column], text)
            stretch = with_faults(site, stretch, [spiking])
        stretches.append(with_faults(site, stretch) if part.faults else stretch)
    return stretches


def _rules_broken(site: Site, parts: Sequence[Part], rows: Floats, owners: Ints) -> Ints:
    """For each sample, its place in REMOVAL_RULES, or -1. Sets what is at fault to a plain 1."""
    sizes = np.array([part.rows for part in parts])
    ends = np.cumsum(sizes)
    rules = np.full(len(rows), -1)
    for part, end in zip(parts, ends.tolist(), strict=True):
        if part.faults:
            blamed = blamed_roles(part.faults)
            rows[
                end - part.rows : end, [CORE_ROLES.index(r) for r in CORE_ROLES if r in blamed]
            ] = 1
            rows[end - part.rows : end, -1] = 0
        if part.doubted_rows:
            rules[end - part.doubted_rows : end] = LIMITS
    some, loads = sizes > 0, rows[:, :RPM]
    middle = middles(loads, (ends - sizes)[some], sizes[some], _PICKS)
    least = _NEAR_ZERO * middle.repeat(sizes[some], 0)
    rules[(loads <= least).any(axis=1) | (rows[:, RPM] < site.boring.min_rpm)] = NO_LOAD
    rules[np.isnan(rows[:, : len(CORE)]).any(axis=1)] = MISSING
    rules[(rows[:, -1] > 0) | (rows[:, THRUST] < 0) | (rows[:, SPEED] < -10)] = LIMITS
    return rules


def _mend_penetration(site: Site, rows: Floats, starts: Ints, sizes: Ints) -> None:
    """One that is logged more coarsely than speed, as in whole numbers, is worked out from it."""
    if site.column_of("penetration") is None or site.column_of("speed") is None:
        return
    changed = np.diff(rows[:, _RATES], axis=0, prepend=0) != 0
    changed[starts] = False
    of_speed, of_penetration = np.add.reduceat(changed, starts, dtype=np.int64).T
    whole = np.logical_and.reduceat(rows[:, PENETRATION] % 1 == 0, starts)
    coarse = (whole | (2 * of_penetration < of_speed)) & (of_speed > 0)
    if (coarse := coarse.repeat(sizes) & (rows[:, RPM] != 1)).any():
        rows[coarse, PENETRATION] = rows[coarse, SPEED] / rows[coarse, RPM]


def _trimmed_core(
    rows: Floats, starts: Ints, sizes: Ints, gained_mm_min: Floats
) -> tuple[Floats, Floats, Ints, Ints, Flags]:
    """Each part's means and scatter after the trim, its rows that lost a value, its column that is
    too wild for a mean or else -1, and whether its speed comes in pulses.

    Spikes go first: many of them would widen the three-sigma limit until it let them in.
    """

    def moments(kept: Flags) -> tuple[Floats, Floats, Floats]:
        count = np.add.reduceat(kept, starts, dtype=np.int64)
        mean = np.add.reduceat(rows * kept, starts) / count
        squares = np.square(rows - mean.repeat(sizes, 0))
        return mean, np.add.reduceat(squares * kept, starts) / count, squares

    calm = ~_spikes(rows, starts, sizes)
    _, variance, squares = moments(calm)
    # The small term keeps rounding from trimming a constant channel.
    sound = calm & (squares <= (9 * variance + 1e-18).repeat(sizes, 0))
    mean, variance, _ = moments(sound)
    # What the trim took from the speed was no spike, if the ground gained bears it out.
    plain = np.add.reduceat(rows[:, SPEED], starts) / sizes
    pulsing = np.abs(plain - mean[:, SPEED]) > _PULSING * plain
    pulsing &= np.abs(plain - gained_mm_min) < np.abs(mean[:, SPEED] - gained_mm_min)
    if pulsing.any():
        sound[pulsing.repeat(sizes), _RATES] = True
        mean, variance, _ = moments(sound)
    scatter = np.sqrt(variance)
    spikes = np.add.reduceat(~calm & ~sound, starts, dtype=np.int64)
    wild = spikes > _MOST_SPIKES_SHARE * sizes[:, None] + 2
    wild[:, :SPEED] |= scatter[:, :SPEED] > _MOST_SCATTER * mean[:, :SPEED]
    wildest = np.where(wild.any(axis=1) & (sizes >= _LEAST_JUDGED_ROWS), wild.argmax(axis=1), -1)
    trimmed = sizes - np.add.reduceat(sound.all(axis=1), starts, dtype=np.int64)
    return mean, scatter, trimmed, wildest, pulsing


def _spikes(rows: Floats, starts: Ints, sizes: Ints) -> Flags:
    """Readings far above the middle of their part and of their neighbours.

    For the speed the first is enough, since the ground gained vouches for a real change in it.
    """
    limits = _SPIKE * middles(rows, starts, sizes, _PICKS)
    spikes: Flags = rows > np.where(limits > 0, limits, np.inf).repeat(sizes, 0)
    found, columns = (spikes & (np.arange(len(CORE)) != SPEED)).nonzero()
    if len(found):
        part = np.searchsorted(starts, found, side="right") - 1
        width = np.minimum(_NEIGHBOURS, sizes[part])
        first = np.clip(found - _NEIGHBOURS // 2, starts[part], (starts + sizes)[part] - width)
        near = first[:, None] + np.arange(_NEIGHBOURS) * width[:, None] // _NEIGHBOURS
        middle = np.sort(rows[near, columns[:, None]], axis=1)[:, _NEIGHBOURS // 2]
        spikes[found, columns] = (rows[found, columns] > _SPIKE[columns] * middle) & (middle > 0)
    return spikes

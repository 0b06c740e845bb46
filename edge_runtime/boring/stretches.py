"""Merging stretches into longer ones, and labelling them."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.faults import blamed_roles, distinct, loads_at_fault
from edge_runtime.boring.records import CORE, REMOVAL_RULES, SLICE_M, SLICES_PER_METRE, Stretch

_NO_CORE = np.broadcast_to(np.nan, len(CORE))


def merge(parts: Sequence[Stretch]) -> Stretch:
    """One stretch from neighbours in boring order. Every sample has the same weight."""
    if any(part.faults for part in parts):
        parts = _without_lacking(parts)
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


def _without_lacking(parts: Sequence[Stretch]) -> Sequence[Stretch]:
    """A load with no value spoils no other sample, so a third of them is enough for the means."""

    def lacks(part: Stretch) -> bool:
        codes = {fault.code for fault in part.faults}
        return codes == {"channel_no_value"} and loads_at_fault(part.faults)

    lacking = sum(part.samples for part in parts if lacks(part))
    if 3 * lacking > 2 * sum(part.samples for part in parts):
        return parts
    missing = np.array([rule == "missing" for rule in REMOVAL_RULES])
    return [
        replace(
            p, samples=0, counts=0 * p.counts, removed=p.removed + p.samples * missing, faults=()
        )
        if lacks(p)
        else p
        for p in parts
    ]


def metre_of(slices: Sequence[Stretch]) -> Stretch:
    """The whole chainage metre that these slices, all with one `metre` number, lie in."""
    first, whole = slices[0], merge(slices)
    if math.isnan(first.chainage_m):
        return replace(whole, length_m=1.0)
    forward = 1 if first.to_m > first.from_m else -1
    start = math.floor(forward * first.chainage_m)
    return replace(
        whole, from_m=float(forward * start), to_m=float(forward * (start + 1)), length_m=1.0
    )


def labelled(stretch: Stretch, forward: int, start_m: float) -> Stretch:
    """One that was bored before there was a chainage, in a drive that began at `start_m`."""
    if not math.isnan(stretch.to_m):
        return stretch
    to_m = round(start_m + forward * stretch.bored_m, 3)
    return replace(
        stretch,
        from_m=round(to_m - forward * stretch.covered_m, 3),
        to_m=to_m,
        faults=tuple(one for one in stretch.faults if blamed_roles([one]) != {"chainage"}),
        cuts=tuple(replace(c, chainage_m=start_m + forward * c.bored_m) for c in stretch.cuts),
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

"""The core channels' levels wherever the machine moved, whatever the phases made of it.

A torque in the wrong unit looks like a free push, and a speed in the wrong unit like a standstill.
Such rows reach no slice, so the slices alone cannot show the fault.
"""

import numpy as np

from edge_runtime.boring.cleaning import Cleaner
from edge_runtime.boring.records import CORE, REMOVAL_RULES, Stretch
from edge_runtime.common.arrays import Floats
from edge_runtime.site.config import Site

PROBE_S = 300.0
_LEAST_MOVE_M = 0.02
_LEAST_ROWS = 3


def probes(site: Site, cleaner: Cleaner, time_s: Floats, values: Floats) -> list[Stretch]:
    """One for each five minutes in which the head turned under load and the machine advanced."""
    roles = cleaner.roles(values)[0]
    rows = np.flatnonzero((roles[:, : len(CORE)] > 0).all(axis=1))
    found = []
    for span in np.split(rows, np.flatnonzero(np.diff(np.floor(time_s[rows] / PROBE_S))) + 1):
        if len(span) < _LEAST_ROWS:
            continue
        stroke_mm, forward_m, _ = np.abs(roles[span[-1]] - roles[span[0]])[len(CORE) :]
        moved_m = np.fmax(stroke_mm / 1000, forward_m)
        # The middle of each sorted column is its median, at a tenth of the cost of np.median.
        core = np.sort(roles[span, : len(CORE)], axis=0)[len(span) // 2].copy()
        if moved_m > _LEAST_MOVE_M or (
            np.isnan(moved_m) and core[3] > site.boring.min_speed_mm_min
        ):
            at_m = site.machine.forward * float(roles[span[0], -2])
            found.append(_stretch(at_m, time_s[span[0]], time_s[span[-1]], len(span), core))
    return found


_NOTHING, _NO_COUNTS, _NONE_REMOVED = (
    np.empty(0),
    np.empty(0, int),
    np.zeros(len(REMOVAL_RULES), int),
)


def _stretch(at_m: float, start_s: float, end_s: float, samples: int, core: Floats) -> Stretch:
    return Stretch(
        metre=0,
        bored_m=0.0,
        from_m=at_m,
        to_m=at_m,
        length_m=0.0,
        covered_m=0.0,
        start_s=float(start_s),
        end_s=float(end_s),
        samples=samples,
        core=core,
        scatter=_NOTHING,
        means=_NOTHING,
        counts=_NO_COUNTS,
        removed=_NONE_REMOVED,
    )

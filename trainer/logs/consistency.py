"""Steps in a channel's scale, which show only when a whole drive is looked at."""

import math
from collections.abc import Sequence

import numpy as np

from edge_runtime.boring.faults import fault_of
from edge_runtime.boring.records import CORE_ROLES, Stretch
from edge_runtime.common.arrays import Floats
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site

_SCALE_STEP = 8.0  # the ground never moves one channel this far while the loads stay as they were
_LOADS_STILL = 1.4
_LAUNCH_M, _LAUNCH_STEP = 8.0, 30.0
_SIDE = 12  # stretches either side of a step


def _bored(stretches: Sequence[Stretch]) -> tuple[list[Stretch], Floats]:
    """Those that cut rock, and the logarithms of their core."""
    cores = np.reshape([s.core for s in stretches], (-1, len(CORE_ROLES)))
    rows = np.flatnonzero((cores > 0).all(axis=1))
    return [stretches[row] for row in rows.tolist()], np.log(cores[rows])


def _steps(series: Floats, side: int) -> Floats:
    """At each place from `side` on: the median of what follows, less that of what went before."""
    windows = np.sort(np.lib.stride_tricks.sliding_window_view(series, side, axis=0), axis=-1)
    medians = (windows[..., side // 2] + windows[..., (side - 1) // 2]) / 2
    return np.asarray(medians[side:] - medians[:-side])


def scale_change(site: Site, stretches: Sequence[Stretch]) -> Event | None:
    """A change of unit in mid-drive: large and lasting, and leaving the other loads alone."""
    bored, logs = _bored(stretches)
    side = min(_SIDE, len(logs) // 3)
    if side < 2:
        return None
    steps = _steps(logs, side)
    loads_moved = np.abs(steps[:, :2]) > math.log(_LOADS_STILL)
    others_moved = np.column_stack([*loads_moved.T[::-1], *[loads_moved.any(axis=1)] * 3])
    # A launch is light and slow, so a rise of the loads out of one is no evidence.
    bored_m = np.array([one.bored_m for one in bored[side:][: len(steps)]])
    launched = (bored_m < _LAUNCH_M) | (steps[:, 3] > math.log(_LOADS_STILL))
    risen = (steps[:, :2] > 0) & (steps[:, :2] < math.log(_LAUNCH_STEP))
    others_moved[:, :2] |= launched[:, None] & risen
    sizes = np.abs(steps) * ~others_moved
    derived = [site.column_of(role) is None for role in CORE_ROLES]
    sizes[:, derived if any(derived) else slice(2, None)] = 0  # else the three vouch for each other
    place, column = (int(i) for i in np.unravel_index(sizes.argmax(), sizes.shape))
    before, after = np.split(logs[:, column], [place + side])
    lasting = min(abs(np.median(rest) - np.median(before)) for rest in (after, after[-side:]))
    if min(sizes[place, column], lasting) < math.log(_SCALE_STEP):
        return None
    factor, near = math.exp(steps[place, column]), logs[place : place + 2 * side, column]
    at_m = bored[place + 1 + int(np.abs(np.diff(near)).argmax())].chainage_m
    text = (
        f"changes scale by a factor of {factor:.3g} near chainage {at_m:.0f}. Declare the new "
        "scale in boring.recalibrations, or leave out the files on one side of that place."
    )
    role = CORE_ROLES[column]
    return fault_of(site, "channel_rescaled", role, text, factor=factor, chainage_m=at_m)

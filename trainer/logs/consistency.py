"""Steps in a channel's scale, which show only when a whole drive is looked at."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from edge_runtime.boring.faults import channel_name, fault_of
from edge_runtime.boring.records import CORE_ROLES, Stretch
from edge_runtime.common.arrays import Floats
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site

_SCALE_STEP = 8.0  # the ground never moves one channel this far while the loads stay as they were
_LOADS_STILL = 1.4
_SIDE = 12  # stretches either side of a step

_LEAST_STEP, _CLEAR_STEP = 0.14, 0.17  # in the logarithm of the balance
_LEAST_SIDE, _SIDES = 8, (3, 12, 50, 150)  # metres or rows either side of a stop
_OTHERS_SHARE, _AT_ONCE = 0.6, 0.75  # of the step: the other load's own, and what shows at once
_LEAST_DEVIATIONS = 1.5  # of the balance within the far sides; more where those are short
_BY_DEPTH = (1 / 3, 5 / 6)  # how thrust and torque rise with penetration in one rock
_KEPT_UP = 0.3  # of the step: what the blamed load itself must still show over the far sides
_MOST_BY_DEPTH = 0.5  # at one thrust, torque rises as the root of the penetration at most
_STOP_S = 1800.0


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


def recalibrations(site: Site, stretches: Sequence[Stretch]) -> list[Event]:
    """Where thrust or torque seems to have been recalibrated during a stop.

    The ground moves both loads together. So it is their balance that must step, at once and for
    good. Where no stop can be seen, one load alone must also account for it.
    """
    bored, logs = _bored(stretches)
    length_m = bored[-1].bored_m - bored[0].bored_m if bored else 0.0
    # About one row a metre, since the medians cost the rows times the rows in a side.
    every = max(round(len(bored) / length_m), 1) if length_m > 0 else 1
    bored, logs = bored[::every], logs[::every]
    if len(logs) < 4 * _LEAST_SIDE:
        return []
    sides = [min(side, len(logs) // 4) for side in _SIDES]
    far, (by_thrust, by_depth) = sides[-1], _torque_exponents(logs, sides[1])
    balance = logs[:, 1] - by_thrust * logs[:, 0] - by_depth * logs[:, 4]
    series = np.column_stack([balance, logs[:, :2] - logs[:, 4:] * _BY_DEPTH, logs[:, 4]])
    count = len(logs) - 2 * far + 1
    tight, near, middle, lasting = (
        _steps(series[:, :width], side)[far - side :][:count]
        for side, width in zip(sides, (3, 4, 1, 3), strict=True)
    )
    step = lasting[:, 0]
    sizes = np.min([steps[:, 0] * np.sign(step) for steps in (near, middle, lasting)], axis=0)
    # If one load was recalibrated, the other shows how far the ground moved meanwhile.
    others = np.abs(tight + near[:, :3])[:, [2, 1]] / 2 / [by_thrust, 1.0]
    spans_s = np.array([b.end_s - a.start_s for a, b in pairwise(bored)])
    stops_s = (spans_s - 2 * np.median([s.end_s - s.start_s for s in bored]))[far - 1 :][:count]
    alone = (others.min(axis=1) * by_thrust < _OTHERS_SHARE * sizes) & (sizes > _CLEAR_STEP)
    own = np.where(others[:, 1] < others[:, 0], lasting[:, 2], -lasting[:, 1])
    alone &= own * np.sign(step) > _KEPT_UP * sizes
    alone &= np.maximum(np.abs(near[:, 3]), np.abs(near[:, 0] - step)) < _OTHERS_SHARE * sizes
    likely = (
        (sizes > _LEAST_STEP)
        & (tight[:, 0] * np.sign(step) > _AT_ONCE * sizes)
        & np.where(np.isnan(stops_s), alone, stops_s > _STOP_S)  # rows with no time show no stop
    )
    jumps = np.diff(balance)[far - 1 :][:count] * np.sign(step)
    found = []
    while likely.any():
        place = int(np.where(likely, jumps, -np.inf).argmax())
        likely[max(place - far, 0) : place + far] = False
        halves = balance[place : place + 2 * far].reshape(2, far)
        deviation = np.median(np.abs(halves - np.median(halves, axis=1, keepdims=True)))
        if abs(step[place]) < _LEAST_DEVIATIONS * deviation * math.sqrt(_SIDES[-1] / far):
            continue
        column = int(others[place].argmin())
        factor = math.exp(step[place] if column else -step[place] / by_thrust)
        role, at_m = CORE_ROLES[column], bored[far + place].from_m
        name = channel_name(site, role)
        text = (
            f'"{name}" ({role}) steps by {factor - 1:+.0%} against the other load near chainage '
            f"{at_m:.0f}, and stays there. If it was recalibrated, declare that under [boring]: "
            f'recalibrations = [{{ channel = "{role}", from = {at_m:.1f}, '
            f"scale = {1 / factor:.2f} }}]"
        )
        details: dict[str, str | float] = {"channel": name, "factor": factor, "chainage_m": at_m}
        found.append(Event("scale_step", "warning", text, details))
    return found


def _torque_exponents(logs: Floats, side: int) -> tuple[float, float]:
    """How torque follows thrust and penetration on this machine. Friction raises the first.

    They are fitted to changes over short ways, by least deviations, so that a step has no say.
    """
    changes = np.vstack([logs[lag:] - logs[:-lag] for lag in (side, 2 * side, 3 * side)])
    causes, weights = changes[:, [0, 4]], np.ones(len(changes))
    for _ in range(5):
        fitted = np.linalg.lstsq(causes * weights[:, None], changes[:, 1] * weights)[0]
        misses = np.abs(changes[:, 1] - causes @ fitted)
        weights = np.maximum(misses, np.median(misses) + 1e-9) ** -0.5
    return float(fitted[0].clip(0.8, 2.0)), float(fitted[1].clip(0.0, _MOST_BY_DEPTH))

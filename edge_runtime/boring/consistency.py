"""Do the channels make physical sense over a whole drive? Names the one that does not."""

import math
from collections.abc import Sequence

import numpy as np

from edge_runtime.boring.records import CORE_ROLES, Stretch
from edge_runtime.common.arrays import Floats
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site

AGREEMENT = 1.3  # speed and penetration times rpm agree within this factor
_SCALE_STEP = 8.0  # the ground never moves one channel this far while the loads stay as they were
_LOADS_STILL = 1.4
_SIDE = 12  # stretches either side of a step
# What no machine bores outside of, in standard units.
POSSIBLE = {
    "thrust": (50.0, 500_000.0),
    "torque": (5.0, 150_000.0),
    "rpm": (0.1, 40.0),
    "speed": (0.5, 500.0),
    "penetration": (0.1, 200.0),
}
_TYPICAL = {"rpm": 4.0, "speed": 40.0, "penetration": 10.0}
_REMEDY = "Check its unit, scale and address in channels.csv."


def channel_name(site: Site, role: str) -> str:
    column = site.column_of(role)
    return role if column is None else site.channels[column].name


def wrong_direction(site: Site) -> Event:
    name, direction = channel_name(site, "chainage"), site.machine.chainage_direction
    other = "decreasing" if direction == "increasing" else "increasing"
    text = (
        f'Chainage "{name}" is {other} as the machine bores, but the site file says {direction}. '
        f'Set chainage_direction = "{other}" under [machine].'
    )
    return Event("chainage_direction", "fault", text, {"channel": name, "direction": other})


def impossible_value(site: Site, role: str, value: float) -> Event:
    name = channel_name(site, role)
    hint = " It may be the motor's speed, not the cutterhead's." if role == "rpm" else ""
    text = f'"{name}" comes to {value:.4g} as {role}, which no machine bores at.{hint} {_REMEDY}'
    return Event("channel_impossible", "fault", text, {"channel": name, "value": value})


def speed_disagrees(site: Site, rpm: float, speed: float, penetration: float) -> Event:
    """Blames the channel that the same factor would bring nearest to a typical value."""
    factor = speed / (penetration * rpm) if penetration * rpm > 0 else math.inf
    values = {"rpm": rpm, "speed": speed, "penetration": penetration}

    def gain(role: str) -> float:
        if values[role] <= 0 or not 0 < factor < math.inf:
            return -values[role]
        off = math.log(values[role] / _TYPICAL[role])
        return abs(off) - abs(off + math.log(factor) * (-1 if role == "speed" else 1))

    names = {role: channel_name(site, role) for role in values}
    suspect = names[max(values, key=gain)]
    text = (
        f'Speed "{names["speed"]}" ({speed:.4g} mm/min) is not penetration '
        f'"{names["penetration"]}" ({penetration:.4g} mm/rev) times rpm "{names["rpm"]}" '
        f'({rpm:.4g}). "{suspect}" is the likeliest to be wrong. {_REMEDY}'
    )
    return Event("speed_disagrees", "fault", text, {"channel": suspect})


def check_stretches(site: Site, stretches: Sequence[Stretch]) -> list[Event]:
    """The faults that show in slices or window rows, given in boring order."""
    bored = [s for s in stretches if s.samples and (s.core > 0).all()]
    if not bored:
        return []
    logs = np.log([stretch.core for stretch in bored])
    if change := _scale_change(site, bored, logs):
        return [change]
    medians = dict(zip(CORE_ROLES, np.exp(np.median(logs, axis=0)).tolist(), strict=True))
    faults = [
        impossible_value(site, role, medians[role])
        for role, (low, high) in POSSIBLE.items()
        if site.column_of(role) is not None and not low <= medians[role] <= high
    ]
    if not faults and abs(np.median(_disagreement(logs))) > math.log(AGREEMENT):
        faults.append(
            speed_disagrees(site, medians["rpm"], medians["speed"], medians["penetration"])
        )
    return faults


def _disagreement(logs: Floats) -> Floats:
    return logs[:, 3] - logs[:, 4] - logs[:, 2]


def _steps(series: Floats, side: int) -> Floats:
    """At each place from `side` on: the median of what follows, less that of what went before."""
    medians = np.median(np.lib.stride_tricks.sliding_window_view(series, side, axis=0), axis=-1)
    return np.asarray(medians[side:] - medians[:-side])


def _scale_change(site: Site, bored: Sequence[Stretch], logs: Floats) -> Event | None:
    side = min(_SIDE, len(logs) // 3)
    if side < 2:
        return None
    steps = _steps(logs, side)
    broken = _steps(_disagreement(logs), side)
    place = int(np.abs(broken).argmax())
    if abs(broken[place]) > math.log(AGREEMENT):
        # The identity broke here; the channel at fault is the one that stepped with it.
        column = 2 + int((steps[place, 2:] * [-1, 1, -1] * np.sign(broken[place])).argmax())
        factor = math.exp(broken[place] * (1 if column == 3 else -1))
    else:
        # With no identity to break, a step must be large and lasting, and leave the loads alone.
        loads_moved = np.abs(steps[:, :2]) > math.log(_LOADS_STILL)
        others_moved = np.column_stack([*loads_moved.T[::-1], *[loads_moved.any(axis=1)] * 3])
        sizes = np.abs(steps) * ~others_moved
        derived = [site.column_of(role) is None for role in CORE_ROLES]
        sizes[:, derived if any(derived) else slice(2, None)] = 0  # else the identity vouches
        place, column = (int(i) for i in np.unravel_index(sizes.argmax(), sizes.shape))
        before, after = np.split(logs[:, column], [place + side])
        lasting = abs(np.median(after) - np.median(before))
        if min(sizes[place, column], lasting) < math.log(_SCALE_STEP):
            return None
        factor = math.exp(steps[place, column])
    near = logs[place : place + 2 * side, column]
    at_m = bored[place + 1 + int(np.abs(np.diff(near)).argmax())].chainage_m
    name = channel_name(site, CORE_ROLES[column])
    text = (
        f'"{name}" changes scale by a factor of {factor:.3g} near chainage {at_m:.0f}. '
        "Bring the files on one side of that place to the other side's unit, or leave them out."
    )
    details: dict[str, str | float] = {"channel": name, "factor": factor, "chainage_m": at_m}
    return Event("channel_rescaled", "fault", text, details)

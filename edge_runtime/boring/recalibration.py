"""Sensors whose scale changed in mid-drive: applying what the site declares."""

import math
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.records import CORE_ROLES, Stretch
from edge_runtime.common.arrays import Floats
from edge_runtime.common.errors import UserError
from edge_runtime.common.text import name_key
from edge_runtime.site.boring import Recalibration
from edge_runtime.site.config import Site

_WILD_ROWS = 100


class _Step(NamedTuple):
    since: float
    timed: bool  # or else `since` is a forward chainage
    column: int
    scale: float


class Scales:
    """The declared scale of each channel, at any time and place."""

    def __init__(self, site: Site, declared: Sequence[Recalibration] | None = None) -> None:
        self._site, steps = site, []
        for one in site.boring.recalibrations if declared is None else declared:
            if timed := isinstance(one.since, str):
                moment = datetime.fromisoformat(one.since)
                zone = moment.tzinfo or ZoneInfo(site.machine.time_zone)
                since = moment.replace(tzinfo=zone).timestamp()
            else:
                since = site.machine.forward * one.since
            steps.append(_Step(since, timed, recalibrated_column(site, one), one.scale))
        # Where a date and a chainage were both passed before the first row, the file's order holds.
        by_kind = {timed: iter(sorted(s for s in steps if s.timed == timed)) for timed in (0, 1)}
        ordered = [next(by_kind[step.timed]) for step in steps]
        self._steps = {f"{step.since} {step.timed} {step.column}": step for step in ordered}

    def __bool__(self) -> bool:
        return bool(self._steps)

    def at(self, time_s: Floats, forward_m: Floats, reached: dict[str, int]) -> dict[int, Floats]:
        """By column, for rows in boring order. Of several declarations, the last reached stands.

        `reached` holds those that earlier rows came to, in order, each with the rows that it has
        held for. One that soon ceases to hold was only reached by a wild chainage.
        """
        steps = self._steps
        holds = np.array([(time_s if s.timed else forward_m) >= s.since for s in steps.values()])
        scales = {step.column: np.ones(len(time_s)) for step in steps.values()}
        edges = np.flatnonzero(np.diff(holds, axis=1).any(axis=0)) + 1
        for first, end in pairwise([0, *edges.tolist(), len(time_s)] if len(time_s) else []):
            holding = dict(zip(steps, holds[:, first].tolist(), strict=True))
            for name, does in holding.items():
                if does:
                    reached[name] = reached.get(name, 0) + end - first
                elif reached.get(name, 0) < _WILD_ROWS:
                    reached.pop(name, None)
            for name in filter(holding.get, reached):
                scales[steps[name].column][first:end] = steps[name].scale
        return scales

    def of_stretches(self, stretches: Sequence[Stretch]) -> Floats:
        """A row for each, and a column for each channel."""
        forward_m = self._site.machine.forward * np.array([one.chainage_m for one in stretches])
        scales = np.ones((len(stretches), len(self._site.channels)))
        for column, scale in self.at(np.array([s.end_s for s in stretches]), forward_m, {}).items():
            scales[:, column] = scale
        return scales


def recalibrated_column(site: Site, declared: Recalibration) -> int:
    key = name_key(declared.channel)
    named = (n for n, channel in enumerate(site.channels) if name_key(channel.name) == key)
    column = next(named, site.column_of(declared.channel.strip().casefold()))
    if column is None or site.channels[column].role not in ("", *CORE_ROLES):
        raise UserError(
            f"{site.path}: boring.recalibrations names {declared.channel!r}, which is no measured "
            "channel. Give a name from channels.csv, or a role such as thrust or torque."
        )
    return column


def as_declared(
    site: Site, recorded_with: Sequence[Recalibration], stretches: Sequence[Stretch]
) -> list[Stretch]:
    """Stored stretches, already in the site's columns, on the scales that the site now declares."""
    if tuple(recorded_with) == site.boring.recalibrations:
        return list(stretches)
    now, then = (Scales(site, one).of_stretches(stretches) for one in (None, recorded_with))
    columns = [site.column_of(role) for role in CORE_ROLES]
    rescaled = []
    for stretch, scales in zip(stretches, now / then, strict=True):
        thrust, torque, rpm, speed, per_rev = (
            math.nan if c is None else scales[c] for c in columns
        )
        speed = per_rev * rpm if math.isnan(speed) else speed
        core = np.array(
            [thrust, torque, rpm, speed, speed / rpm if math.isnan(per_rev) else per_rev]
        )
        cuts = tuple(
            replace(cut, core_totals_before=tuple((core * cut.core_totals_before).tolist()))
            for cut in stretch.cuts
        )
        scaled = {"core": stretch.core * core, "scatter": stretch.scatter * core}
        rescaled.append(replace(stretch, means=stretch.means * scales, cuts=cuts, **scaled))
    return rescaled

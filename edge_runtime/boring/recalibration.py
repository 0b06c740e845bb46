"""Sensors whose scale changed in mid-drive: applying what the site declares."""

import math
from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.records import CORE_ROLES, Stretch
from edge_runtime.common.arrays import Floats
from edge_runtime.common.errors import UserError
from edge_runtime.common.text import name_key
from edge_runtime.site.boring import Recalibration
from edge_runtime.site.config import Site


class Scales:
    """The declared scale of each channel, at any time and place."""

    def __init__(self, site: Site, declared: Sequence[Recalibration] | None = None) -> None:
        self._site = site
        self._steps: list[tuple[float, bool, int, float]] = []  # from, timed, column, scale
        for one in site.boring.recalibrations if declared is None else declared:
            column = recalibrated_column(site, one)
            if isinstance(one.since, str):
                moment = datetime.fromisoformat(one.since)
                zone = moment.tzinfo or ZoneInfo(site.machine.time_zone)
                self._steps.append(
                    (moment.replace(tzinfo=zone).timestamp(), True, column, one.scale)
                )
            else:
                self._steps.append((site.machine.forward * one.since, False, column, one.scale))
        self._steps.sort()

    def __bool__(self) -> bool:
        return bool(self._steps)

    def at(self, time_s: Floats, forward_m: Floats) -> dict[int, Floats]:
        """By column, for each row. Of several declarations for a channel, the latest stands."""
        scales: dict[int, Floats] = {}
        for since, timed, column, scale in self._steps:
            measure = time_s if timed else forward_m
            scales.setdefault(column, np.ones(len(time_s)))[measure >= since] = scale
        return scales

    def of_stretch(self, stretch: Stretch) -> Floats:
        """For each channel."""
        forward_m = self._site.machine.forward * stretch.chainage_m
        scales = np.ones(len(self._site.channels))
        for column, scale in self.at(np.array([stretch.end_s]), np.array([forward_m])).items():
            scales[column] = scale[0]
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
    now, then = Scales(site), Scales(site, recorded_with)
    columns = [site.column_of(role) for role in CORE_ROLES]
    rescaled = []
    for stretch in stretches:
        scales = now.of_stretch(stretch) / then.of_stretch(stretch)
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

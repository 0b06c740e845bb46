"""From a channel's raw values to values that can be trusted: markers, limits and units."""

import numpy as np

from edge_runtime.boring.records import CORE_ROLES
from edge_runtime.common.arrays import Flags, Floats, Floats32
from edge_runtime.common.errors import UserError
from edge_runtime.site.channels import USUAL_MARKERS
from edge_runtime.site.config import Site

_ROLES = (*CORE_ROLES, "stroke", "chainage", "ring")
THRUST, TORQUE, RPM, SPEED, PENETRATION, STROKE, CHAINAGE, RING = range(len(_ROLES))
_FARTHEST_M = 1e9  # a chainage beyond this is garbage, and too coarse a float to cut into slices
_LARGEST = 1e18  # beyond any reading, and its square still fits a float32


class Cleaner:
    """Judges values as float32, the PLC's usual width, so that a log and a live run agree."""

    def __init__(self, site: Site) -> None:
        channels = site.channels
        columns = [site.column_of(role) for role in _ROLES]
        _require_core_roles(site)
        self._low = np.array([-_LARGEST if c.min is None else c.min for c in channels], np.float32)
        self._high = np.array([_LARGEST if c.max is None else c.max for c in channels], np.float32)
        markers = [tuple({*USUAL_MARKERS, *channel.missing}) for channel in channels]
        self._markers = np.full((max(map(len, markers)), len(channels)), np.nan, np.float32)
        with np.errstate(over="ignore"):
            for column, of_channel in enumerate(markers):
                self._markers[: len(of_channel), column] = of_channel
        self._signed = [columns[TORQUE], columns[RPM]]

        self._role_columns = np.array([column or 0 for column in columns])
        self._role_low = self._low[self._role_columns]
        self._role_high = self._high[self._role_columns]
        self._role_markers = self._markers[:, None, self._role_columns]
        self._present = np.array([column is not None for column in columns])
        self._factors = np.array(
            [np.nan if column is None else channels[column].standard_factor for column in columns]
        )
        farthest = _FARTHEST_M / np.nan_to_num(self._factors[CHAINAGE], nan=1.0)
        self._role_low[CHAINAGE] = max(self._role_low[CHAINAGE], -farthest)
        self._role_high[CHAINAGE] = min(self._role_high[CHAINAGE], farthest)
        self._factors[CHAINAGE] *= site.machine.forward
        chainage = channels[self._role_columns[CHAINAGE]]
        self._chainage_is_float32 = (
            chainage.type == "float32" and chainage.scale == 1 and chainage.offset == 0
        )

    def roles(self, values: Floats) -> tuple[Floats, Flags]:
        """Thrust, torque, rpm, speed, penetration, stroke, forward chainage and ring.

        All are in standard units. The flags mark the rows in which a core value broke a limit.
        """
        raw = values[:, self._role_columns]
        with np.errstate(all="ignore"):
            narrow = raw.astype(np.float32)
            narrow[(narrow == self._role_markers).any(axis=0)] = np.nan
            outside = ((narrow < self._role_low) | (narrow > self._role_high)) & self._present
            narrow[outside] = np.nan
            roles = narrow * self._factors
            if not self._chainage_is_float32:
                exact = (raw[:, CHAINAGE] * self._factors[CHAINAGE]).round(6)
                roles[:, CHAINAGE] = np.where(np.isnan(narrow[:, CHAINAGE]), np.nan, exact)
            # A shield's cutterhead turns both ways.
            turning = roles[:, TORQUE : RPM + 1]
            np.abs(turning, out=turning)
            rpm, speed, penetration = (roles[:, i] for i in (RPM, SPEED, PENETRATION))
            np.abs(penetration, out=penetration)
            if not self._present[SPEED]:
                speed[:] = penetration * rpm
            np.divide(speed, rpm, out=penetration, where=np.isnan(penetration) & (rpm > 0))
        return roles, outside[:, :PENETRATION].any(axis=1)

    def rescaled(self, values: Floats, scales: dict[int, Floats]) -> Floats:
        """With these columns multiplied, row by row. A marker must not become a number."""
        values = values.copy()
        for column, scale in scales.items():
            with np.errstate(over="ignore"):
                marked = np.isin(values[:, column].astype(np.float32), self._markers[:, column])
            values[:, column] = np.where(marked, np.nan, values[:, column] * scale)
        return values

    def clean_channels(self, rows: Floats32) -> None:
        """Set markers and values past a limit to NaN, in place."""
        lowest, highest = np.fmin.reduce(rows, axis=0), np.fmax.reduce(rows, axis=0)
        # Most channels are sound most of the time, and need no look at each value.
        spans_a_marker = ((lowest <= self._markers) & (self._markers <= highest)).any(axis=0)
        doubtful = np.flatnonzero(spans_a_marker | (lowest < self._low) | (highest > self._high))
        if len(doubtful):
            part = rows[:, doubtful]
            bad = (part == self._markers[:, None, doubtful]).any(axis=0)
            part[bad | (part < self._low[doubtful]) | (part > self._high[doubtful])] = np.nan
            rows[:, doubtful] = part
        for column in self._signed:
            rows[:, column] = np.abs(rows[:, column])


def _require_core_roles(site: Site) -> None:
    lacking = [role for role in ("thrust", "torque", "rpm") if site.column_of(role) is None]
    if site.column_of("speed") is None and site.column_of("penetration") is None:
        lacking.append("speed")
    if lacking:
        raise UserError(
            f"{site.resolve(site.machine.channels)}: no channel has the role "
            f"{' or '.join(lacking)}. Metres need thrust, torque, rpm and speed: "
            "write each in the role column of its channel."
        )

"""Keeps checking that the channels agree with each other.

It looks every few seconds, whatever the phase, because shifted addresses spoil the phases too.
A fault stands from the check that fails until one that passes.
"""

import math

import msgspec

from edge_runtime.boring.consistency import (
    AGREEMENT,
    POSSIBLE,
    channel_name,
    impossible_value,
    speed_disagrees,
    wrong_direction,
)
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site

_VERDICT_S, _VERDICT_SAMPLES = 30.0, 5
_NO_VALUE_S = 30.0
_CHAINAGE_OVER_M = 2.5  # longer than a stroke, since some chainages move only once in each
_DOUBT_OVER_M = 1.0
_UNCUT_M = 5.0  # more than a pull-back
_CLEAR_SPEED_MM_MIN = 3.0
_MOST_THRUST, _MOST_TORQUE, _MOST_RPM = (POSSIBLE[role][1] for role in ("thrust", "torque", "rpm"))


class ChannelWatch(msgspec.Struct):
    faults: dict[str, Event] = {}  # by the check that raised each
    raised: list[Event] = []  # not yet handed out
    samples: int = 0
    odd_samples: int = 0
    watched_s: float = 0.0
    no_value_s: float = 0.0
    by_speed_m: float = 0.0
    start_chainage_m: float = math.nan
    last_ratio: float = 1.0
    uncut_m: float = 0.0

    def no_value(self, site: Site, dt_s: float, core: list[float]) -> None:
        self.no_value_s += dt_s
        if self.no_value_s > _NO_VALUE_S and "value" not in self.faults:
            role = next(r for r, value in zip(POSSIBLE, core, strict=True) if math.isnan(value))
            self._settle("value", _no_value(site, role))

    def has_values(self) -> None:
        self.no_value_s = 0.0
        self._settle("value", None)

    def compare(
        self,
        site: Site,
        dt_s: float,
        thrust: float,
        torque: float,
        rpm: float,
        speed: float,
        penetration: float,
    ) -> None:
        """Speed must be penetration times rpm, and no value may be impossible."""
        implied = penetration * rpm
        impossible = rpm > _MOST_RPM or torque > _MOST_TORQUE or abs(thrust) > _MOST_THRUST
        if not impossible:
            # A still head has no penetration, however the cylinders move.
            if not (rpm > 0.1 or penetration > 0) or not (
                speed > _CLEAR_SPEED_MM_MIN or (implied > _CLEAR_SPEED_MM_MIN and speed >= 0)
            ):
                return
            self.odd_samples += not speed / AGREEMENT < implied < speed * AGREEMENT
        else:
            self.odd_samples += 1
        self.samples += 1
        self.watched_s += dt_s
        if self.watched_s < _VERDICT_S or self.samples < _VERDICT_SAMPLES:
            return
        share = self.odd_samples / self.samples
        self.samples, self.odd_samples, self.watched_s = 0, 0, 0.0
        if share < 0.5:
            self._settle("speed", None)
        elif share > 0.9 and impossible:
            values = {"rpm": rpm, "torque": torque, "thrust": thrust}
            role = next(r for r, value in values.items() if abs(value) > POSSIBLE[r][1])
            self._settle("speed", impossible_value(site, role, values[role]))
        elif share > 0.9:
            self._settle("speed", speed_disagrees(site, rpm, speed, penetration))

    def follow(self, site: Site, by_speed_m: float, chainage_m: float, doubt_over_m: float) -> None:
        """Chainage must follow speed while rock is cut. One bad span may be a survey correction."""
        if doubt_over_m > _DOUBT_OVER_M and not self.faults:
            self._settle("position", _chainage_astray(site))
        elif not doubt_over_m and "position" in self.faults:
            self._settle("position", None)
        if not self.by_speed_m:
            self.start_chainage_m = chainage_m
        self.by_speed_m += by_speed_m
        if self.by_speed_m < _CHAINAGE_OVER_M:
            return
        ratio = (chainage_m - self.start_chainage_m) / self.by_speed_m
        self.by_speed_m = 0.0
        if math.isnan(chainage_m):
            self._settle("chainage", _no_value(site, "chainage"))
        elif 0.55 < ratio < 1.8:
            self._settle("chainage", None)
        elif abs(ratio - self.last_ratio) <= 0.3 * abs(ratio):
            self._settle("chainage", _chainage_disagrees(site, ratio))
        self.last_ratio = ratio

    def push(self, site: Site, by_speed_m: float, cutting: bool) -> None:
        """A torque that reads far too low makes all boring look like a free push."""
        self.uncut_m = 0.0 if cutting else self.uncut_m + by_speed_m
        if self.uncut_m > _UNCUT_M:
            self._settle("cutting", _nothing_cut(site))
        elif cutting and self.faults:
            self._settle("cutting", None)

    def interrupt(self) -> None:
        self.by_speed_m = 0.0

    def _settle(self, check: str, fault: Event | None) -> None:
        standing = self.faults.get(check)
        if fault is not None and (standing is None or standing.code != fault.code):
            self.faults[check] = fault
            self.raised.append(fault)
        elif fault is None and standing is not None:
            del self.faults[check]
            if not self.faults:
                self.raised.append(Event("channels_agree", "info", "The channels agree again."))


def _no_value(site: Site, role: str) -> Event:
    name = channel_name(site, role)
    text = (
        f'"{name}" ({role}) has no valid value, so no metres can be made. '
        "Check the sensor, and the channel's address and limits in channels.csv."
    )
    return Event("channel_no_value", "fault", text, {"channel": name})


def _nothing_cut(site: Site) -> Event:
    name = channel_name(site, "torque")
    text = (
        f'The machine has advanced {_UNCUT_M:g} m with too little torque "{name}" to be cutting. '
        "Unless it is walking through open tunnel, check that channel's unit, scale and address."
    )
    return Event("nothing_cut", "fault", text, {"channel": name})


def _chainage_astray(site: Site) -> Event:
    name = channel_name(site, "chainage")
    text = (
        f'Chainage "{name}" has left the bored position and does not follow the machine. '
        "Check the guidance system, the channel's unit and address, and chainage_direction."
    )
    return Event("chainage_astray", "fault", text, {"channel": name})


def _chainage_disagrees(site: Site, ratio: float) -> Event:
    if -1.8 < ratio < -0.55:
        return wrong_direction(site)
    name, speed = channel_name(site, "chainage"), channel_name(site, "speed")
    text = (
        f'Chainage "{name}" moves {ratio:.3g} m for each metre that speed "{speed}" shows. '
        "Check the guidance system, and both channels' units and addresses in channels.csv."
    )
    return Event("chainage_disagrees", "fault", text, {"channel": name, "ratio": ratio})

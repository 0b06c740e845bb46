"""Keeps checking the channels: against physics, against each other, and against their own past.

It looks every few seconds, in any phase, because a wrong value spoils the phases too.
A fault stands from the check that fails until one that passes. While a check has its doubts,
`suspicious` keeps samples out of the means, so that no metre is spoiled before the fault is called.
"""

import math
from dataclasses import dataclass, field

from edge_runtime.boring.faults import (
    CHECK_CHANNEL,
    blamed_roles,
    channel_name,
    distinct,
    fault_of,
    no_value,
    stuck,
    wrong_direction,
)
from edge_runtime.boring.levels import (
    AGREEMENT,
    Core,
    disagrees,
    impossible_role,
    level_fault,
    odd_role,
    speed_disagrees,
)
from edge_runtime.boring.phases import FREE_PUSH, GLANCE_S, RAMP_UP, REGRIP, STEADY, PhaseTracker
from edge_runtime.boring.records import CORE_ROLES
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site

_VERDICT_S, _VERDICT_GLANCES = 30.0, 5
_EASY_GLANCE_S = 10.0  # while nothing is odd
_NO_VALUE_S = 30.0
_LOW_TORQUE_M = 0.3  # a free push may show next to no torque for a shorter way
_THRUST_LEAP = 5.0  # times the usual thrust
_CLEAR_SPEED_MM_MIN = 3.0
_LEAP, _GROUND_MOVES = 2.5, 6.0
_HELD_AGREEMENT = 1.06  # asked of speed, penetration and rpm while one of them has stopped moving

_LIVELY, _LIVELINESS_GLANCES = 0.9, 40  # the share of glances at which a reading has changed
_HELD_S, _HELD_GLANCES = 60.0, 6
_HELD_M = 0.5  # for a coarse reading, or one that has never moved
_HELD_DOUBT_GLANCES = 3

_SPEED_OVER_M = 0.15
_FASTEST_M_S, _JITTER_M = 0.3 / 60, 0.005
APART = 1.8  # two measures of the same advance never differ by this factor
_CHAINAGE_OVER_M = 2.5  # longer than a stroke, since some chainages move only once in each
_DOUBT_OVER_M = 1.0

AGREE_AGAIN = Event("channels_agree", "info", "The channels agree again.")
FROZEN = Event(
    "values_frozen",
    "fault",
    "Every value has stood still in mid-stroke, so they are old. Check that the PLC is in RUN, "
    "and any logger or gateway on the way.",
)


@dataclass(slots=True)
class Vote:
    """Glances add up to a verdict each half minute."""

    glances: int = 0
    odd: int = 0
    watched_s: float = 0.0

    def share_odd(self, dt_s: float, odd: bool) -> float:
        """NaN until there is a verdict."""
        self.glances, self.odd = self.glances + 1, self.odd + odd
        self.watched_s += dt_s
        if self.watched_s < _VERDICT_S or self.glances < _VERDICT_GLANCES:
            return math.nan
        share = self.odd / self.glances
        self.glances, self.odd, self.watched_s = 0, 0, 0.0
        return share


@dataclass(slots=True)
class Hold:
    """How long a reading has kept one value while rock was cut, and how often it used to change."""

    value: float = math.nan
    glances: int = 0
    held_s: float = 0.0
    held_m: float = 0.0
    others_moved: int = 0
    liveliness: float = 0.0
    seen: int = 0

    def look(self, value: float, dt_s: float, moved_m: float, others_moved: bool) -> None:
        if value == self.value:
            self.glances, self.others_moved = self.glances + 1, self.others_moved + others_moved
            self.held_s, self.held_m = self.held_s + dt_s, self.held_m + moved_m
            return
        # A long hold counts as a short one: the sensor was stuck, and is as lively as before.
        looks = 1 + min(self.glances, _HELD_DOUBT_GLANCES) if self.glances else 1
        if self.seen < _LIVELINESS_GLANCES:
            self.seen = min(self.seen + looks, _LIVELINESS_GLANCES)
        self.liveliness += (1 - looks * self.liveliness) / self.seen
        self.value, self.glances, self.others_moved = value, 0, 0
        self.held_s = self.held_m = 0.0

    @property
    def is_lively(self) -> bool:
        return self.liveliness > _LIVELY and self.seen >= _HELD_GLANCES

    @property
    def is_held(self) -> bool:
        if self.glances < _HELD_GLANCES:
            return False
        return self.held_s >= _HELD_S if self.is_lively else self.held_m >= _HELD_M


@dataclass(slots=True)
class ChannelWatch:
    faults: dict[str, Event] = field(default_factory=dict)  # by the check that raised each
    blamed: frozenset[str] = frozenset()  # the roles that they blame
    raised: list[Event] = field(default_factory=list)  # not yet handed out
    suspicious: bool = False
    glance_s: float = GLANCE_S  # until the next look
    no_value_s: float = 0.0

    wild: Vote = field(default_factory=Vote)
    levels: Vote = field(default_factory=Vote)
    identity: Vote = field(default_factory=Vote)
    odd_s: float = 0.0
    odd_m: float = 0.0
    agreed: Core | None = None  # the last steady values at which speed was penetration times rpm
    holds: list[Hold] = field(default_factory=lambda: [Hold() for _ in CORE_ROLES])

    last: tuple[float, ...] = ()  # all the roles, at the last glance
    still_s: float = 0.0
    still_glances: int = 0
    calm: bool = False  # the position has been seen to move under loads that did not change

    place_m: float = math.nan  # by stroke or chainage, at the last glance
    span_m: tuple[float, float] = (0.0, 0.0)  # the advance by speed, and by that place
    last_speed_ratio: float = 1.0
    by_speed_m: float = 0.0
    start_chainage_m: float = math.nan
    last_ratio: float = 1.0

    @property
    def at_ease(self) -> bool:
        """Whether no check needs to see each sample."""
        return not (self.suspicious or self.still_glances or self.no_value_s)

    @property
    def has_seen_odd(self) -> bool:
        """Whether a fault stands, or a check has begun to count toward one."""
        return bool(
            self.faults or self.odd_s or self.wild.odd or self.identity.odd or self.still_glances
        )

    def no_value(self, site: Site, dt_s: float, core: Core) -> None:
        self.no_value_s += dt_s
        role = next(role for role in CORE_ROLES if math.isnan(getattr(core, role)))
        if self.no_value_s > _NO_VALUE_S:
            self._settle("value", no_value(site, role))

    def has_values(self) -> None:
        self.no_value_s = 0.0
        self._settle("value", None)

    def is_frozen(self, site: Site, dt_s: float, read: list[float]) -> bool:
        """Whether the machine seems to advance while nothing changes, not even its place."""
        roles = tuple([value if value == value else math.inf for value in read])
        last, self.last = self.last, roles
        if roles != last or roles[3] < site.boring.min_speed_mm_min or not any(roles[:3]):
            if roles[:4] == last[:4] and roles[3] > 0:
                self.calm = True
            if self.still_glances:
                self.still_s, self.still_glances = 0.0, 0
                self._settle("frozen", None)
            return False
        self.still_s, self.still_glances = self.still_s + dt_s, self.still_glances + 1
        if self.still_s >= _HELD_S and self.still_glances >= _HELD_DOUBT_GLANCES:
            has_place = min(roles[5:7]) < math.inf
            if (has_place and not self.calm) or any(h.is_lively for h in self.holds[:2]):
                self._settle("frozen", FROZEN)
        return "frozen" in self.faults

    def look(
        self, site: Site, dt_s: float, core: Core, place_m: float, phases: PhaseTracker
    ) -> None:
        """`place_m` is by the stroke where there is one, else by the chainage."""
        advancing = core.speed >= site.boring.min_speed_mm_min
        phase, self.suspicious = phases.phase, False
        self._check_levels(site, dt_s, core, advancing, phases)
        if advancing and (phase is STEADY or phase is RAMP_UP):
            self._check_holds(site, dt_s, core)
        if core.penetration or phase is not FREE_PUSH:  # where some PLCs show none
            self._check_identity(site, dt_s, core, phase is STEADY)
        self._check_speed(site, dt_s, core, place_m, phases)
        self.glance_s = GLANCE_S if self.has_seen_odd else _EASY_GLANCE_S
        for hold in self.holds:
            if hold.glances and hold.is_lively:
                self.glance_s = GLANCE_S

    def _check_levels(
        self, site: Site, dt_s: float, core: Core, advancing: bool, phases: PhaseTracker
    ) -> None:
        role = odd_role(site.machine, core, phases.idle_torque_knm) if advancing else None
        wild = impossible_role(core) if role or not advancing else None
        # Bytes in the wrong order give a wild number only some of the time.
        if wild or self.wild.odd or "wild" in self.faults:
            share = self.wild.share_odd(dt_s, wild is not None)
            often = self.wild.odd > 2 and 3 * self.wild.odd > self.wild.glances
            if (wild and often) or share > 0.9:
                self._settle("wild", level_fault(site, wild, core) if wild else None)
            elif share == 0 and phases.phase is STEADY:
                self._settle("wild", None)
        role = wild or role
        if advancing and not role and core.thrust > _THRUST_LEAP * phases.usual.thrust > 0:
            role = "thrust"
        self.odd_s = self.odd_s + dt_s if role else 0.0
        self.odd_m = self.odd_m + core.speed * dt_s / 60_000 if role else 0.0
        self.suspicious = self.odd_s >= 2 * GLANCE_S and role not in self.blamed
        if wild or not advancing:
            return
        # Only what cuts rock clears a fault: most wrong values fit a free push.
        if not role and (phases.phase is not STEADY or phases.in_air):
            self.levels = Vote() if self.levels.odd else self.levels
        else:
            share = self.levels.share_odd(dt_s, role is not None)
            slight = role == "torque" and core.torque < core.thrust / 20
            if role and share > 0.7 and not (slight and self.odd_m < _LOW_TORQUE_M):
                self._settle("levels", level_fault(site, role, core))
            elif share < 0.3:
                self._settle("levels", None)

    def _check_holds(self, site: Site, dt_s: float, core: Core) -> None:
        """A steady rpm or speed may be a set point, so only the two loads can be stuck alone."""
        thrust, torque, rpm, speed, penetration = self.holds
        moved_m = core.speed * dt_s / 60_000
        moved = (core.thrust, core.torque, core.speed) != (thrust.value, torque.value, speed.value)
        thrust.look(core.thrust, dt_s, moved_m, moved)
        torque.look(core.torque, dt_s, moved_m, moved)
        rpm.look(core.rpm, dt_s, moved_m, moved)
        speed.look(core.speed, dt_s, moved_m, moved)
        penetration.look(core.penetration, dt_s, moved_m, moved)
        for role, hold in (("thrust", thrust), ("torque", torque)):
            if hold.glances < _HELD_DOUBT_GLANCES or 2 * hold.others_moved < hold.glances:
                if not hold.glances and role in self.faults:
                    self._settle(role, None)
            elif hold.is_held and "levels" not in self.faults:
                self._settle(role, stuck(site, role, hold.value))
            elif hold.is_lively and role not in self.blamed:
                self.suspicious = True

    def _check_identity(self, site: Site, dt_s: float, core: Core, steady: bool) -> None:
        """Speed must be penetration times rpm."""
        rpm, speed, penetration = core.rpm, core.speed, core.penetration
        # A still head has no penetration, however the cylinders move.
        if not (rpm > 0.1 or penetration > 0) or not (
            speed > _CLEAR_SPEED_MM_MIN or (penetration * rpm > _CLEAR_SPEED_MM_MIN and speed >= 0)
        ):
            return
        kinds = ("rpm", self.holds[2]), ("speed", self.holds[3]), ("penetration", self.holds[4])
        held = [role for role, hold in kinds if hold.glances and hold.is_held and hold.is_lively]
        odd = disagrees(core, _HELD_AGREEMENT if held else AGREEMENT)
        share = self.identity.share_odd(dt_s, odd)
        if steady and not odd:
            self.agreed = core
        if share < 0.5 and steady:
            self._settle("identity", None)
        elif share > 0.9 and not {"levels", "wild", "identity"} & self.faults.keys():
            dead = [role for role, _ in kinds if not getattr(core, role)]
            before = self.agreed or core
            # The one that has moved by about as much as the three now disagree.
            apart = max(speed / (penetration * rpm or 1), penetration * rpm / (speed or 1))
            leap = min(apart**0.7, _LEAP)
            leapt = [
                role
                for role, _ in kinds
                if not 1 / leap < getattr(core, role) / (getattr(before, role) or 1) < leap
            ]
            suspect = next((some[0] for some in (held, dead, leapt) if len(some) == 1), None)
            if [suspect] == leapt and not (held or dead) and apart < _GROUND_MOVES:
                # The ground may have moved that one, beside another that is stuck.
                still = [role for role, hold in kinds if hold.is_held and role != suspect]
                suspect = " ".join([*leapt, *still])
            self._settle("identity", speed_disagrees(site, core, suspect))

    def _check_speed(
        self, site: Site, dt_s: float, core: Core, place_m: float, phases: PhaseTracker
    ) -> None:
        """Speed must account for the way that the stroke or the chainage moves under load."""
        step_m, self.place_m = place_m - self.place_m, place_m
        if not (core.rpm > 0 and core.torque > 0 and abs(step_m) < _FASTEST_M_S * dt_s + _JITTER_M):
            return
        if disagrees(core):  # which of the three is wrong is for another check to say
            return
        if step_m < -_JITTER_M or core.speed < 0 or phases.phase is REGRIP:
            self.span_m = 0.0, 0.0
            return
        by_speed_m, by_place_m = (
            self.span_m[0] + core.speed * dt_s / 60_000,
            self.span_m[1] + step_m,
        )
        self.span_m = by_speed_m, by_place_m
        if by_speed_m < _SPEED_OVER_M and by_place_m < _SPEED_OVER_M:
            return
        self.span_m = 0.0, 0.0
        ratio = by_speed_m / by_place_m if by_place_m > 0 else math.inf
        last, self.last_speed_ratio = self.last_speed_ratio, ratio
        role = "stroke" if site.column_of("stroke") is not None else "chainage"
        vouched = None not in map(site.column_of, CORE_ROLES) and not self.identity.odd
        # A place that sticks or lags is no fault of the speed. A chainage does so often.
        most = 30 if role == "stroke" else 0
        if 1 / APART < ratio < APART:
            self._settle("speed", None)
        elif (ratio < 1 or ratio < most) and abs(ratio - last) <= 0.2 * ratio + 0.01:
            blamed = role if vouched else "speed"
            other = channel_name(site, "speed" if vouched else role)
            shown = 1 / max(ratio, 1e-6) if vouched else ratio
            text = f'shows {shown:.3g} m for each metre that "{other}" does. {CHECK_CHANNEL}'
            if blamed != "chainage" and not {"identity", "speed"} & self.faults.keys():
                self._settle(
                    "speed", fault_of(site, "advance_disagrees", blamed, text, ratio=ratio)
                )

    def follow(self, site: Site, by_speed_m: float, chainage_m: float, doubt_over_m: float) -> None:
        """Chainage must follow speed while rock is cut. One bad span may be a survey correction."""
        if doubt_over_m > _DOUBT_OVER_M and not self.faults:
            text = (
                "has left the bored position and does not follow the machine. Check the guidance "
                "system, the channel's unit and address, and chainage_direction."
            )
            self._settle("position", fault_of(site, "chainage_astray", "chainage", text))
        elif not doubt_over_m and "position" in self.faults:
            self._settle("position", None)
        if not self.by_speed_m:
            self.start_chainage_m = chainage_m
        self.by_speed_m = 0.0 if "speed" in self.blamed else self.by_speed_m + by_speed_m
        if self.by_speed_m < _CHAINAGE_OVER_M:
            return
        ratio = (chainage_m - self.start_chainage_m) / self.by_speed_m
        self.by_speed_m = 0.0
        if math.isnan(chainage_m):
            self._settle("chainage", no_value(site, "chainage"))
        elif 1 / APART < ratio < APART:
            self._settle("chainage", None)
        elif abs(ratio - self.last_ratio) <= 0.3 * abs(ratio) + 0.01:
            self._settle("chainage", chainage_disagrees(site, ratio))
        self.last_ratio = ratio

    def interrupt(self) -> None:
        self.by_speed_m, self.place_m = 0.0, math.nan

    def _settle(self, check: str, fault: Event | None) -> None:
        current = self.faults.get(check)
        if fault and current and blamed_roles([fault]) < blamed_roles([current]):
            return
        if fault is not None and (current is None or distinct([current, fault])[1:]):
            self.faults[check] = fault
            self.raised.append(fault)
        elif fault is None and current is not None:
            del self.faults[check]
            if not self.faults:
                self.raised.append(AGREE_AGAIN)
        else:
            return
        self.blamed = blamed_roles(self.faults.values())


def chainage_disagrees(site: Site, ratio: float) -> Event:
    if -APART < ratio < -0.3:
        return wrong_direction(site)
    advance = next(r for r in ("stroke", "speed", "penetration") if site.column_of(r) is not None)
    text = (
        f'moves {ratio:.3g} m for each metre that "{channel_name(site, advance)}" shows. '
        "Check the guidance system, and both channels' units and addresses in channels.csv."
    )
    # With no third measure of the advance, and a chainage that does move, either may be wrong.
    alone = site.column_of("stroke") is None and None in map(site.column_of, CORE_ROLES)
    roles = f"chainage {advance}" if alone and 0.03 < ratio < 30 else "chainage"
    return fault_of(site, "chainage_disagrees", roles, text, ratio=ratio)

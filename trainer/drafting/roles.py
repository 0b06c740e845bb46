"""Proposes roles and units: names say what a column may be, and physics chooses among them."""

import math
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from edge_runtime.boring.cleaning import USUAL_MARKERS
from edge_runtime.common.arrays import Flags, Floats
from edge_runtime.common.text import quoted
from edge_runtime.site.units import UNIT_FACTORS, standard_factor
from trainer.drafting.excerpt import Excerpt
from trainer.drafting.names import role_weight, unit_in_name

# The units to try, likeliest first, and the usual range while boring, in the first of them.
_USUAL = {
    "thrust": (("kN", "MN", "N"), 300, 300_000),
    "torque": (("kNm", "MNm", "Nm"), 40, 40_000),
    "rpm": (("rpm",), 0.2, 30),
    "speed": (("mm/min", "m/h", "cm/min", "m/min", "mm/s"), 2, 250),
    "penetration": (("mm/rev",), 0.3, 120),
    "chainage": (("m", "mm", "km", "ft"), 0, math.inf),
    "stroke": (("mm", "m", "cm"), 30, 4000),
}
_LONGEST_SAMPLE_S = 90.0
_AGREES = 6.0  # what agreeing with physics is worth, against the weight of a name


class Option(NamedTuple):
    column: int
    unit: str
    factor: float
    weight: float


@dataclass
class Proposal:
    roles: dict[str, Option] = field(default_factory=dict)
    windows: bool = False
    decreasing: bool = False
    checks: list[str] = field(default_factory=list)  # what physics confirmed
    doubts: list[str] = field(default_factory=list)  # what the user must look at


class _Judge:
    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt, self.names = excerpt, excerpt.header.names
        self.values = np.where(np.isin(excerpt.values, USUAL_MARKERS), np.nan, excerpt.values)
        self.steps_s = np.diff(excerpt.time_s, prepend=np.nan)
        self.boring = self._boring_rows()
        self.identity = cache(self._identity)
        self.travel = cache(self._travel)

    def named(self, role: str) -> list[tuple[float, int]]:
        weights = [(role_weight(role, self.names[c]), c) for c in self.excerpt.numeric]
        return sorted((pair for pair in weights if pair[0] > 0), key=lambda pair: -pair[0])[:6]

    def _boring_rows(self) -> Flags:
        rows = np.ones(len(self.values), bool)
        for role in ("speed", "penetration", "torque"):
            for _, column in self.named(role)[:1]:
                size = np.nan_to_num(np.abs(self.values[:, column]))
                least = 0.3 * np.quantile(size[rows], 0.9) if role == "torque" and rows.any() else 0
                rows &= size > least
        return rows if rows.sum() >= 3 else np.zeros(len(rows), bool)

    def level(self, column: int) -> float:
        return _median(np.abs(self.values[self.boring, column]))

    def options(self, role: str) -> list[Option]:
        units, low, high = _USUAL[role]
        found = []
        for weight, column in self.named(role):
            written = self.excerpt.header.units[column] or unit_in_name(self.names[column])
            stated = standard_factor(role, written) if written else None
            if stated is None and any(standard_factor(r, written) for r in _USUAL if written):
                continue  # it is in the unit of some other role
            spelt = [unit for unit, factor in UNIT_FACTORS[role].items() if factor == stated]
            for place, unit in enumerate(spelt[:1] or units):
                factor = UNIT_FACTORS[role][unit]
                level = self.level(column) * factor
                if not (level < low or level > high) or (spelt and low / 10 < level < 2 * high):
                    found.append(Option(column, unit, factor, weight + bool(spelt) - 0.4 * place))
        return sorted(found, key=lambda option: -option.weight)

    def _identity(self, rpm: int, speed: int, penetration: int) -> tuple[float, float]:
        """Speed over penetration times rpm, as logged: its median, and how much it varies."""
        rows = np.abs(self.values[:, [rpm, speed, penetration]][self.boring])
        with np.errstate(all="ignore"):
            logs = np.log(rows[:, 1] / (rows[:, 0] * rows[:, 2]))
        middle = _median(logs)
        return math.exp(middle), _median(np.abs(logs - middle))

    def _travel(self, column: int, speed: int) -> float:
        """How far the column moves for each unit of speed and minute. NaN if too little is seen."""
        near = (self.steps_s > 0) & (self.steps_s <= _LONGEST_SAMPLE_S) & self.boring
        by_speed = np.nansum(self.values[near, speed] * self.steps_s[near]) / 60
        moves = np.nan_to_num(np.diff(self.values[:, column], prepend=np.nan))[near]
        if near.sum() < 10 or self.steps_s[near].sum() < 300 or by_speed <= 0:
            return math.nan
        if np.count_nonzero(moves) > 20:  # the largest steps may be survey corrections
            moves = moves[np.argsort(np.abs(moves))[:-2]]
        return float(moves.sum() / by_speed)


def _median(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else math.nan


def _agreement(ratio: float, within: float) -> float:
    """From 1 for a ratio of one down to -1; 0 where there is nothing to judge by."""
    if math.isnan(ratio):
        return 0.0
    off = abs(math.log(ratio)) / math.log(within) if ratio > 0 else math.inf
    return 1 - 0.3 * off if off < 1 else -1.0


def propose(excerpt: Excerpt) -> Proposal:
    judge, proposal = _Judge(excerpt), Proposal()
    roles = proposal.roles
    for role in ("thrust", "torque"):
        if found := judge.options(role):
            roles[role] = found[0]
    proposal.windows = _rows_are_windows(judge)

    def identity(rpm: Option | None, speed: Option | None, per_rev: Option | None) -> float:
        if not (rpm and speed and per_rev):
            return 0.0
        ratio, scatter = judge.identity(rpm.column, speed.column, per_rev.column)
        ratio *= speed.factor / (rpm.factor * per_rev.factor)
        return _agreement(ratio, 1.2) - min(np.nan_to_num(scatter), 1.0)

    def follows(option: Option | None, speed: Option | None, per_mm: float) -> float:
        if proposal.windows or not (option and speed):
            return 0.0
        travel = judge.travel(option.column, speed.column)
        return _agreement(abs(travel) * option.factor * per_mm / speed.factor, 1.5)

    def merit(chosen: tuple[Option | None, ...]) -> float:
        rpm, speed, per_rev, chainage = chosen
        taken = [option for option in chosen if option]
        if len({option.column for option in taken}) < len(taken):
            return -math.inf
        # A chainage that fails the check is still proposed, with a doubt, when its name is clear.
        physics = identity(rpm, speed, per_rev) + max(follows(chainage, speed, 1000), -0.5)
        return (
            sum(option.weight for option in taken)
            + 10 * bool(rpm)
            + 10 * bool(speed)
            + _AGREES * physics
        )

    linked = ("rpm", "speed", "penetration", "chainage")
    options = {role: judge.options(role)[:12] for role in linked}
    options["rpm"] += _unnamed_rpm(judge, options)
    best = max(product(*([*options[role], None] for role in linked)), key=merit)
    roles |= {role: option for role, option in zip(linked, best, strict=True) if option}
    speed = roles.get("speed")
    strokes = [] if proposal.windows else judge.options("stroke")
    for option in strokes:
        if follows(option, speed, 1) > 0 and all(o.column != option.column for o in roles.values()):
            roles.setdefault("stroke", option)

    if identity(*best[:3]) > 0:
        proposal.checks.append("Speed is penetration times rpm.")
    elif "penetration" not in roles and speed and judge.named("penetration"):
        name = quoted(judge.names[judge.named("penetration")[0][1]])
        proposal.doubts.append(f"{name} is not speed over rpm in mm/rev, so it has no role.")
    if follows(roles.get("chainage"), speed, 1000) > 0:
        proposal.checks.append("Chainage follows speed.")
    elif follows(roles.get("chainage"), speed, 1000) < 0:
        proposal.doubts.append("Chainage does not follow speed. Check both roles and units.")
    _direction(judge, proposal)
    _other_doubts(judge, proposal)
    return proposal


def _unnamed_rpm(judge: _Judge, options: dict[str, list[Option]]) -> list[Option]:
    """Any column at all that is speed over penetration, for when the named one is the motor's."""
    if not (options["speed"] and options["penetration"]):
        return []
    speed, per_rev = options["speed"][0], options["penetration"][0]
    found = []
    for column in judge.excerpt.numeric:
        ratio, scatter = judge.identity(column, speed.column, per_rev.column)
        if _agreement(ratio * speed.factor / per_rev.factor, 1.05) > 0 and scatter < 0.02:
            found.append(Option(column, "rpm", 1.0, 0.0))
    return found[:3]


def _rows_are_windows(judge: _Judge) -> bool:
    steps_s = np.abs(judge.steps_s)
    if np.isfinite(steps_s).any():
        return _median(steps_s[steps_s > 0]) > _LONGEST_SAMPLE_S
    chainages = judge.options("chainage")
    return not chainages or _median(np.abs(np.diff(judge.values[:, chainages[0].column]))) > 0.15


def _direction(judge: _Judge, proposal: Proposal) -> None:
    if chainage := proposal.roles.get("chainage"):
        order = np.argsort(judge.excerpt.time_s, kind="stable")
        steps = np.nan_to_num(np.diff(judge.values[order, chainage.column]))
        moves = steps[steps != 0]
        trend = np.clip(moves, *np.quantile(moves, [0.01, 0.99])).sum() if len(moves) else 0.0
        proposal.decreasing = bool(trend < 0)
        if not trend:
            proposal.doubts.append("The chainage never moves here. Check chainage_direction.")


def _other_doubts(judge: _Judge, proposal: Proposal) -> None:
    roles = proposal.roles
    if not judge.boring.any():
        proposal.doubts.append("The machine hardly bores in this log, so no role could be checked.")
    for _, column in judge.named("rpm")[:1]:
        if judge.level(column) > _USUAL["rpm"][2]:
            proposal.doubts.append(
                f"{quoted(judge.names[column])} runs at {judge.level(column):,.0f}, which is a "
                "motor's speed and not the cutterhead's, so it has no role."
            )
    lacking = [role for role in ("thrust", "torque", "rpm") if role not in roles]
    lacking += ["speed"] * ("speed" not in roles and "penetration" not in roles)
    for role in lacking:
        proposal.doubts.append(f"No column was found for the role {role}. Give it to one.")

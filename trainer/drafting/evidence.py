"""What an unknown log's names, units and values say for each role."""

import math
from dataclasses import dataclass, field
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from edge_runtime.boring.strokes import RESET_MM
from edge_runtime.common.arrays import Flags, Floats
from edge_runtime.common.text import is_unit, quoted, unit_key
from edge_runtime.site.channels import USUAL_MARKERS
from edge_runtime.site.units import UNIT_FACTORS, standard_factor, stated_unit
from trainer.drafting.excerpt import Excerpt
from trainer.drafting.names import CLEAR, is_another_thing, role_weight, shared_path, tokens

_A_PLACE = ("m", "mm", "km", "ft"), 0, math.inf
# The units to try, likeliest first, and the usual range while boring, in the first of them.
USUAL = {
    "thrust": (("kN", "MN", "N"), 300, 300_000),
    "torque": (("kNm", "MNm", "Nm"), 40, 40_000),
    "rpm": (("rpm",), 0.2, 30),
    "speed": (("mm/min", "m/h", "cm/min", "m/min", "mm/s"), 2, 250),
    "penetration": (("mm/rev",), 0.3, 120),
    "stroke": (("mm", "m", "cm"), 30, 4000),
    "chainage": _A_PLACE,
    "from": _A_PLACE,
    "to": _A_PLACE,
    "length": (("m", "mm"), 0.1, 600),
}
_SHORTEST_SAMPLE_S, LONGEST_SAMPLE_S = 0.08, 90.0
_MOST_RIVALS = 30
_TOLD_BY_UNIT = ("thrust", "torque", "rpm", "speed", "penetration")


class Option(NamedTuple):
    column: int
    unit: str
    factor: float = 1.0
    weight: float = 0.0


@dataclass
class Proposal:
    roles: dict[str, Option] = field(default_factory=dict)
    windows: bool = False
    decreasing: bool = False
    row_length_m: float | None = None  # where the rows' own places show it
    interval_s: float | None = None  # of samples with no time, where speed and place show it
    rpm_formula: str = ""  # where the log has only speed and penetration
    checks: list[str] = field(default_factory=list)  # what physics confirmed
    doubts: list[str] = field(default_factory=list)  # what the user must look at
    questions: list[str] = field(default_factory=list)  # what no log can tell

    def is_free(self, column: int) -> bool:
        return all(option.column != column for option in self.roles.values())


class Evidence:
    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt, self.names = excerpt, excerpt.header.names
        path = shared_path([excerpt.header.titles[column] for column in excerpt.numeric])
        self._titles = [title.removeprefix(path) for title in excerpt.header.titles]
        self.units = list(map(stated_unit, excerpt.header.written, excerpt.header.units))
        self.values = np.where(np.isin(excerpt.values, USUAL_MARKERS), np.nan, excerpt.values)
        self.is_timed = bool(np.isfinite(excerpt.time_s).any())
        counted_s = np.arange(float(len(self.values)))  # with no time, as if a second apart
        self.steps_s = np.diff(excerpt.time_s if self.is_timed else counted_s, prepend=np.nan)
        self.named, self.level = cache(self._named), cache(self._level)
        self.identity, self.travel = cache(self._identity), cache(self._travel)
        self._thrusts: list[int] = []  # the likeliest first
        self.boring = self._boring_rows()
        self._thrusts = list(dict.fromkeys(option.column for option in self.options("thrust")))
        self.named.cache_clear()

    def name(self, column: int) -> str:
        return quoted(self.names[column])

    def name_weight(self, role: str, column: int) -> float:
        """The rows over and under a name may say more, or may be only the file's title."""
        return role_weight(role, self._titles[column]) or role_weight(role, self.names[column]) / 2

    def _named(self, role: str) -> list[tuple[float, int]]:
        """The columns that a name or a unit suggests, with the likeliest first."""
        found = []
        for column in self.excerpt.numeric:
            weight, unit = self.name_weight(role, column), self.units[column]
            fits = bool(unit and standard_factor(role, unit))
            if fits and not weight and role in _TOLD_BY_UNIT:
                weight = 0.8 * (not is_another_thing(self._titles[column]))
            loose = role == "penetration" and weight > CLEAR and unit_key(unit) == "mm"
            if weight and (fits or loose or not is_unit(unit)):
                found.append((weight + fits, column))
        found.sort(key=lambda pair: -pair[0])
        if role != "thrust" and len(found) > 1:
            others = self._other_sets([column for _, column in found[:_MOST_RIVALS]])
            found = [pair for pair in found if pair[1] not in others]
        return found[:6]

    def _other_sets(self, columns: list[int]) -> set[int]:
        """A table may hold each channel twice: for two stages of a stroke, or for two machines.

        Gives those that differ from another of `columns` just as a rival differs from the thrust.
        """
        words = {c: {*tokens(self._titles[c])} for c in (*columns, *self._thrusts)}

        def apart(one: int, other: int) -> tuple[set[str], set[str]]:
            return words[one] - words[other], words[other] - words[one]

        marks = list(filter(any, (apart(self._thrusts[0], rival) for rival in self._thrusts)))
        return {other for one, other in permutations(columns, 2) if apart(one, other) in marks}

    def _boring_rows(self) -> Flags:
        rows = np.ones(len(self.values), bool)
        for role in ("speed", "penetration", "torque"):
            for _, column in self.named(role)[:1]:
                size = np.nan_to_num(np.abs(self.values[:, column]))
                least = 0.3 * np.quantile(size[rows], 0.9) if role == "torque" and rows.any() else 0
                if role != "penetration" or size.any():
                    rows &= size > least
        return rows if rows.sum() >= min(3, len(rows)) else np.zeros(len(rows), bool)

    def _level(self, column: int) -> float:
        return median(np.abs(self.values[self.boring, column]))

    def spread(self, column: int) -> float:
        """How much it varies while boring, as a share of its level."""
        apart = np.abs(np.abs(self.values[self.boring, column]) - self.level(column))
        return median(apart) / self.level(column) if self.level(column) else math.nan

    def options(self, role: str) -> list[Option]:
        units, low, high = USUAL[role]
        found = []
        for weight, column in self.named(role):
            written = self.units[column]
            stated = standard_factor(role, written) if written else None
            spelt = [unit for unit, factor in UNIT_FACTORS[role].items() if factor == stated]
            tried = units if weight > 1.5 else units[:1]  # in some unit any level would fit
            for place, unit in enumerate([*spelt, written][:1] if stated else tried):
                factor = stated or UNIT_FACTORS[role][unit]
                level = self.level(column) * factor
                if not (level < low or level > high) or (stated and low / 10 < level < 2 * high):
                    found.append(Option(column, unit, factor, weight - 0.4 * place))
        # Of a force and its parts, the whole is the largest.
        return sorted(found, key=lambda o: (-round(o.weight, 1), -self.level(o.column) * o.factor))

    def moves(self, option: Option) -> Floats:
        """The steps that it takes, in its standard unit and in order of time."""
        values = self.values[np.argsort(self.excerpt.time_s, kind="stable"), option.column]
        steps = np.diff(values[np.nan_to_num(values) != 0])  # a logger writes 0 for no value
        return np.asarray(steps[steps != 0] * option.factor)

    def _identity(self, rpm: int, speed: int, penetration: int) -> tuple[float, float]:
        """Speed over penetration times rpm, as logged: its median, and how much it varies."""
        some = np.flatnonzero(self.boring)
        rows = np.abs(self.values[some[:: len(some) // 500 + 1, None], [rpm, speed, penetration]])
        with np.errstate(all="ignore"):
            logs = np.log(rows[:, 1] / (rows[:, 0] * rows[:, 2]))
        middle = median(logs)
        return math.exp(middle), median(np.abs(logs - middle))

    def _travel(self, column: int, speed: int, reset: float) -> float:
        """How far the column moves for each unit of speed and minute. NaN if too little is seen."""
        near = (self.steps_s > 0) & (self.steps_s <= LONGEST_SAMPLE_S) & self.boring
        by_speed = np.nansum(self.values[near, speed] * self.steps_s[near]) / 60
        moves = np.nan_to_num(np.diff(self.values[:, column], prepend=np.nan))[near]
        if near.sum() < 10 or self.steps_s[near].sum() < 300 or by_speed <= 0:
            return math.nan
        moves = moves[moves > -reset]  # some loggers write no row while the cylinders come back
        if np.count_nonzero(moves) > 20:  # the largest steps may be survey corrections
            moves = moves[np.argsort(np.abs(moves))[:-2]]
        return float(moves.sum() / by_speed)

    def follows(self, role: str, option: Option | None, speed: Option | None) -> float:
        """The agreement of a chainage or a stroke with the speed."""
        ratio = self.against_speed(role, option, speed)
        if self.is_timed:
            return agreement(ratio, 1.5)
        return -1.0 if 0 < ratio < _SHORTEST_SAMPLE_S or ratio > LONGEST_SAMPLE_S else 0.0

    def against_speed(self, role: str, option: Option | None, speed: Option | None) -> float:
        """Its advance over that of the speed. With no time, that is the seconds between rows."""
        if not (option and speed):
            return math.nan
        unit_mm, reset_mm = {"chainage": (1000, math.inf), "stroke": (1, RESET_MM)}[role]
        travel = self.travel(option.column, speed.column, reset_mm / option.factor)
        return abs(travel) * option.factor * unit_mm / speed.factor


def median(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else math.nan


def agreement(ratio: float, within: float) -> float:
    """From 1 for a ratio of one down to -1; 0 where there is nothing to judge by."""
    if math.isnan(ratio):
        return 0.0
    off = abs(math.log(ratio)) / math.log(within) if ratio > 0 else math.inf
    return 1 - 0.3 * off if off < 1 else -1.0

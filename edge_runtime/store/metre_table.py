"""The one definition of a metre's columns.

The office's tables, the machine's export, the database's `metres` and the strip log all derive
from it. A new column is one line here, and a site's own target needs none.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from edge_runtime.boring.faults import loads_at_fault
from edge_runtime.boring.records import CORE, INDICES, REMOVAL_RULES, Metre
from edge_runtime.common.csv_file import Cell, plain_cell, write_csv
from edge_runtime.models.estimate import WEAK_CHANCE, Estimate, Interval
from edge_runtime.store.records import DISAGREED, ShownMetre

STANDARD_TARGETS = ("ucs_mpa", "jf_per_m")

# How the strip log merges several metres into one row: SQL, over the column {0}.
TRUSTED = f"FILTER (WHERE familiar IS NOT 0 AND fault IS NOT '{DISAGREED.text}')"
_ALL, _ANY, _MEAN = "min({0})", "max({0})", "round(avg({0}), 2)"
_TRUSTED_MEAN, _LOWEST, _HIGHEST = (
    f"round({join}({{0}}) {TRUSTED}, 2)" for join in ("avg", "min", "max")
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class MetreColumn(NamedTuple):
    name: str
    kind: type  # int, float, str, or datetime for a sample time
    value: Callable[[Any], Any]
    estimated: bool  # `value` takes the Estimate, and otherwise the Metre
    stored: str  # its name in the database, if it is among the main values
    merged: str

    def of(self, metre: Metre | None, estimate: Estimate | None) -> Cell:
        source = estimate if self.estimated else metre
        cell: Cell = None if source is None else self.value(source)
        return int(cell) if isinstance(cell, bool) else cell


def _measured(
    name: str, kind: type, value: Callable[[Metre], Any], stored: bool = False, merged: str = ""
) -> MetreColumn:
    return MetreColumn(name, kind, value, False, name if stored or merged else "", merged)


def _estimated(
    name: str, kind: type, value: Callable[[Estimate], Any], stored: bool = False, merged: str = ""
) -> MetreColumn:
    return MetreColumn(name, kind, value, True, name if stored or merged else "", merged)


def _each(pattern: str, names: Sequence[str], kind: type, array: str, merged: str = "") -> Any:
    """A column for each element of one of the stretch's arrays."""

    def element(place: int) -> Callable[[Metre], Cell]:
        return lambda metre: getattr(metre.stretch, array).item(place)

    return [
        _measured(pattern.format(name), kind, element(place), merged=merged)
        for place, name in enumerate(names)
    ]


def _index(name: str) -> MetreColumn:
    return _measured(name, float, lambda m: m.indices[name], merged=_MEAN)


def _high_friction(metre: Metre) -> bool | None:
    return metre.high_friction or (None if loads_at_fault(metre.stretch.faults) else False)


def _interval(name: str, of: Callable[[Estimate], Interval | None]) -> list[MetreColumn]:
    return [
        _estimated(name, float, lambda e: (i := of(e)) and i.value, merged=_TRUSTED_MEAN),
        _estimated(f"{name}_low", float, lambda e: (i := of(e)) and i.low, merged=_LOWEST),
        _estimated(f"{name}_high", float, lambda e: (i := of(e)) and i.high, merged=_HIGHEST),
    ]


def _withheld(name: str) -> MetreColumn:
    return _estimated(f"{name}_withheld", str, lambda e: (why := e.withheld.get(name)) and why.text)


_SPEED, *_SPEED_ENDS = _interval("expected_speed_mm_min", lambda e: e.expected_speed)
_MAIN = (
    _measured("chainage_m", float, lambda m: round(m.stretch.chainage_m, 6)),
    _measured("from_m", float, lambda m: round(m.stretch.from_m, 6), stored=True),
    _measured("to_m", float, lambda m: round(m.stretch.to_m, 6), stored=True),
    _measured("complete", int, lambda m: bool(m.stretch.complete), merged=_ALL),
    _measured("samples", int, lambda m: m.stretch.samples),
    *_each("{}", CORE, float, "core", merged=_MEAN),
    *map(_index, INDICES),
    _measured("weak_ground", int, lambda m: m.weak_ground, merged=_ANY),
)
_MODEL = (
    _estimated("model", int, lambda e: e.model, stored=True),
    _estimated("familiar", int, lambda e: e.familiar, stored=True),
    # A is the softest group.
    MetreColumn("group", str, lambda e: e.group, True, "rock_group", f"min({{0}}) {TRUSTED}"),
    # The order of the classes is the site's, so the strip itself finds the poorest.
    _estimated("rock_class", str, lambda e: e.rock_class, stored=True),
    _SPEED,
)
_MODEL_DETAIL = (
    *(end._replace(stored="", merged="") for end in _SPEED_ENDS),
    _estimated(
        "rock_class_probability", float, lambda e: e.class_probabilities.get(e.rock_class or "")
    ),
    _estimated("used_mapping", int, lambda e: e.used_mapping),
    _estimated("used_fallback", int, lambda e: e.used_fallback),
)
_DETAIL = (
    _measured("high_friction", int, _high_friction, merged=_ANY),
    _measured("bored_m", float, lambda m: round(m.stretch.bored_m, 4), stored=True),
    _measured("covered_m", float, lambda m: round(m.stretch.covered_m, 4), stored=True),
    _measured("start_time", datetime, lambda m: m.stretch.start_s),
    _measured("end_time", datetime, lambda m: m.stretch.end_s),
    *_each("{}_sd", CORE, float, "scatter"),
    *_each("removed_{}", REMOVAL_RULES, int, "removed"),
    _measured("fault", str, lambda m: m.fault or None, merged=_ANY),
    _estimated(WEAK_CHANCE, float, lambda e: e.weak_chance, merged=_TRUSTED_MEAN),
)
_STARTER = (_withheld(WEAK_CHANCE), _estimated("starter", int, lambda e: e.starter, merged=_ANY))
_UNUSUAL = _measured("unusual", str, lambda m: " ".join(one.text for one in m.unusual) or None)
COLUMNS: tuple[MetreColumn, ...] = (*_MAIN, *_MODEL, *_MODEL_DETAIL, *_DETAIL, *_STARTER, _UNUSUAL)

_KEYS = ("drive", "number", "start_s", "end_s", "channel_fault")  # in the database alone
_TAKEN = {*_KEYS, *(name for column in COLUMNS for name in (column.name, column.stored))}


def is_target_name(name: str) -> bool:
    """False for a name that a metre's own columns have."""
    return _TAKEN.isdisjoint((name + end).lower() for end in ("", "_low", "_high"))


def targets_of(estimates: Iterable[Estimate | None]) -> list[str]:
    """The numeric targets that these estimates give, or withhold."""
    named = dict.fromkeys(name for e in estimates if e for name in (*e.numbers, *e.withheld))
    return list(filter(is_target_name, named))


def target_columns(targets: Iterable[str]) -> list[MetreColumn]:
    def of(name: str) -> list[MetreColumn]:
        return _interval(name, lambda e: e.numbers.get(name))

    return [column for name in targets for column in of(name)]


class MetreTable:
    """`targets` names a model's numeric targets. None leaves out every column of a model."""

    def __init__(self, time_zone: str, targets: Sequence[str] | None = None) -> None:
        self._zone = ZoneInfo(time_zone)
        self._columns = [*_MAIN, *_DETAIL]
        if targets is not None:
            names = list(dict.fromkeys([*STANDARD_TARGETS, *targets]))
            numbers, withheld = target_columns(names), map(_withheld, [*names, "rock_class"])
            self._columns = [*_MAIN, *_MODEL, *numbers, *_MODEL_DETAIL, *withheld, *_DETAIL]
            self._columns += _STARTER
        self._columns.append(_UNUSUAL)
        self.kinds = {column.name: column.kind for column in self._columns}
        self.columns = [column.name for column in self._columns]

    def row(self, metre: Metre, estimate: Estimate | None = None) -> list[Cell]:
        return [
            self._local_time(column.value(metre))
            if column.kind is datetime
            else plain_cell(column.of(metre, estimate))
            for column in self._columns
        ]

    def _local_time(self, time_s: float) -> datetime | None:
        """None for a time that only counts seconds from some start, and so has no date."""
        if not 5e8 < time_s < 1e10:
            return None
        moment = _EPOCH + timedelta(seconds=math.floor(time_s))
        return moment.astimezone(self._zone)


def write_metres(path: Path, time_zone: str, metres: Sequence[ShownMetre]) -> int:
    """With their estimates as shown, as CSV."""
    table = MetreTable(time_zone, targets_of(shown.estimate for shown in metres))
    return write_csv(path, table.columns, (table.row(s.marked, s.estimate) for s in metres))

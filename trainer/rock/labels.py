"""What is known of the rock, by target: samples at points and mapping over intervals."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple, replace

from edge_runtime.boring.records import Metre
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.intervals import Span
from edge_runtime.site.rock_table import Shares

CLASS_TARGET = "rock_class"
_REACH_M = 0.5  # a sample is matched with the machine data this far either side of it
_OFF_THE_DRIVE = "Check that it is of this drive, and counts metres from the same zero."
_PARTICULARS = re.compile(r'"[^"]*"|-?\d[\d.,]*|\b[A-Z]+\b')  # in which texts of one kind differ


class Label(msgspec.Struct, frozen=True):
    from_m: float  # never above `to_m`, whichever way the drive runs
    to_m: float
    value: float | str
    place: str  # the file and row that it came from
    row: int | None = None  # in a log of window rows: the row that it stands in
    # Where the cell gives a range, its ends. `value` is then the middle of it, the one bound that
    # it has, or the poorer class.
    between: tuple[float, float] | tuple[str, str] | None = None
    weight: float = 1.0  # beside a core, or a class that was mapped outright
    source: str = ""  # "cab", or the index that it was worked out from
    bored_m: tuple[float, float] | None = None  # where a note was made, whatever the chainage
    written: str = ""  # the cell as it was typed, after the name of any index. Empty for a note
    # Where it holds several classes and does not say where each lies. `value` is the commonest.
    shares: Shares = ()
    share: float | None = None  # as its row gives it, until the rows of an interval are made one
    advance_m_day: float | None = None  # that a tender assumes

    def classes(self, order: Sequence[str]) -> tuple[str, ...]:
        """The classes that it allows, best first."""
        if self.between is None:
            return tuple(name for name, _ in self.shares) or (str(self.value),)
        best, poorest = (order.index(str(end)) for end in self.between)
        return tuple(order[best : poorest + 1])

    @property
    def shown(self) -> str:
        if self.shares:
            return ", ".join(f"{100 * part:.3g} % {name}" for name, part in self.shares)
        match self.between:
            case (str(best), str(poorest)):
                return f"{best}-{poorest}"
        return self.value if isinstance(self.value, str) else f"{self.value:g}"

    @property
    def table(self) -> str:
        return self.place.rpartition(", row ")[0]

    def with_shares(self, shares: Shares) -> "Label":
        commonest = max(reversed(shares), key=lambda pair: pair[1])[0]  # of equals, the poorer
        return replace(self, value=commonest, between=None, shares=shares * (len(shares) > 1))

    @property
    def is_point(self) -> bool:
        return self.from_m == self.to_m

    @property
    def chainage_m(self) -> float:
        return (self.from_m + self.to_m) / 2


class LeftOut(msgspec.Struct, frozen=True):
    place: str
    target: str  # empty for a whole row
    reason: str


class Conversion(msgspec.Struct, frozen=True):
    """Values that were worked out from an index. UCS is `factor` times index ** `exponent`."""

    source: str
    count: int
    text: str
    factor: float | None = None
    exponent: float = 1.0
    pairs: int = 0  # the places that it was fitted on; 0 for the site's own


class RockLog(msgspec.Struct, frozen=True):
    labels: dict[str, list[Label]] = {}  # no list is empty
    left_out: list[LeftOut] = []
    findings: list[Event] = []
    indices: dict[str, list[Label]] = {}  # RMR, Q and stand-ins, until they are converted
    lithology: list[Label] = []
    files: list[str] = []
    unused_columns: list[str] = []
    conversions: list[Conversion] = []
    disagreements: list[str] = []  # each says which of two stood, and why

    def __add__(self, other: "RockLog") -> "RockLog":
        return RockLog(*map(_joined, astuple(self), astuple(other)))

    def within(self, metres: Sequence[Metre]) -> "RockLog":
        """Leaves out the labels that lie outside the logged chainage."""
        if not self.labels or (ends_m := _logged_m(metres)) is None:
            return self
        low_m, high_m = ends_m
        logged = f"the logged chainage, {low_m:.1f} to {high_m:.1f}"
        kept: dict[str, list[Label]] = {}
        outside = []
        for target, labels in self.labels.items():
            for label in labels:
                # Window rows with no length still stand for the ground around them.
                reach_m = 0.0 if metres[0].stretch.length_m else _REACH_M
                inside = label.to_m >= low_m - reach_m and label.from_m <= high_m + reach_m
                if inside or label.row is not None:
                    kept.setdefault(target, []).append(label)
                else:
                    reason = f"chainage {label.chainage_m:.1f} is outside {logged}"
                    outside.append(LeftOut(label.place, target, reason))
        if not kept:
            raise UserError(
                f"{outside[0].place}: {outside[0].reason}, and so is every other row. "
                + _OFF_THE_DRIVE
            )
        return replace(self, labels=kept, left_out=self.left_out + outside)

    def off_the_drive(self, metres: Sequence[Metre]) -> list[Event]:
        """A warning for each table of which no row touches the logged chainage."""
        tables: dict[str, list[Label]] = {}
        for label in chain(self.lithology, *self.labels.values()):
            if label.source != "cab" and label.row is None:
                tables.setdefault(label.table, []).append(label)
        spans = {t: [(x.from_m, x.to_m) for x in labels] for t, labels in tables.items()}
        return [event for table in spans for event in off_the_drive(table, spans[table], metres)]

    def all_findings(self) -> list[Event]:
        """`findings`, what was converted, unused or overruled, and the rows left out."""
        notes = [one.text for one in self.conversions]
        if self.unused_columns:
            notes.append(f"Rock columns that were not used: {', '.join(self.unused_columns)}.")
        rows = {f"{out.place}: left out: {out.reason}.": out.reason for out in self.left_out}
        return [
            *self.findings,
            *(Event("rock_read", "info", text) for text in notes),
            *_each_kind_once("label_overruled", {text: text for text in self.disagreements}),
            *_each_kind_once("label_left_out", rows),
        ]


def _logged_m(metres: Sequence[Metre]) -> tuple[float, float] | None:
    ends_m = np.array([(m.stretch.from_m, m.stretch.to_m) for m in metres]).ravel()
    return None if np.isnan(ends_m).all() else (np.nanmin(ends_m), np.nanmax(ends_m))


def off_the_drive(place: str, spans: Sequence[Span], metres: Sequence[Metre]) -> list[Event]:
    """A warning, if none of a table's spans touches the logged chainage."""
    if not spans or (logged_m := _logged_m(metres)) is None:
        return []
    low_m, high_m = logged_m
    if any(to_m >= low_m - _REACH_M and from_m <= high_m + _REACH_M for from_m, to_m in spans):
        return []
    text = (
        f"{place}: its chainages, {np.min(spans):.1f} to {np.max(spans):.1f}, all lie outside the "
        f"logged chainage, {low_m:.1f} to {high_m:.1f}. {_OFF_THE_DRIVE}"
    )
    return [Event("rock_off_the_drive", "warning", text)]


def _each_kind_once(code: str, reasons: dict[str, str]) -> list[Event]:
    """`reasons` are by the text that tells of each. The reports list them all."""
    kinds: dict[str, list[str]] = {}
    for text, reason in reasons.items():
        kinds.setdefault(_PARTICULARS.sub("", reason), []).append(text)
    return [
        Event(code, "warning", first + f" Likewise {len(others):,} more." * bool(others))
        for first, *others in kinds.values()
    ]


def _joined(one: Any, other: Any) -> Any:
    if isinstance(one, dict):
        return {key: one.get(key, []) + other.get(key, []) for key in one | other}
    return one + other

"""What is known of the rock, by target: samples at points and mapping over intervals."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple, replace

from edge_runtime.boring.records import Metre
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event

CLASS_TARGET = "rock_class"
_REACH_M = 0.5  # a sample is matched with the machine data this far either side of it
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

    def classes(self, order: Sequence[str]) -> tuple[str, ...]:
        """The classes that it allows, best first."""
        if self.between is None:
            return (str(self.value),)
        best, poorest = (order.index(str(end)) for end in self.between)
        return tuple(order[best : poorest + 1])

    @property
    def shown(self) -> str:
        match self.between:
            case (str(best), str(poorest)):
                return f"{best}-{poorest}"
        return self.value if isinstance(self.value, str) else f"{self.value:g}"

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
        ends_m = np.array([(m.stretch.from_m, m.stretch.to_m) for m in metres]).ravel()
        if not self.labels or np.isnan(ends_m).all():
            return self
        low_m, high_m = np.nanmin(ends_m), np.nanmax(ends_m)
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
                f"{outside[0].place}: {outside[0].reason}, and so is every other row. Check that "
                "the rock file is of this drive and counts chainage in metres from the same zero."
            )
        return replace(self, labels=kept, left_out=self.left_out + outside)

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

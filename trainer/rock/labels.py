"""What is known of the rock, by target: samples at points and mapping over intervals."""

from collections.abc import Sequence

import msgspec
import numpy as np

from edge_runtime.boring.records import Metre
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event

CLASS_TARGET = "rock_class"
_REACH_M = 0.5  # a sample is matched with the machine data this far either side of it
_ROWS_TOLD = 30


class Label(msgspec.Struct, frozen=True):
    from_m: float  # never above `to_m`, whichever way the drive runs
    to_m: float
    value: float | str
    place: str  # the file and row that it came from
    row: int | None = None  # in a log of window rows: the row that it stands in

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


class RockLog(msgspec.Struct, frozen=True):
    labels: dict[str, list[Label]] = {}  # no list is empty
    left_out: list[LeftOut] = []
    findings: list[Event] = []

    def __add__(self, other: "RockLog") -> "RockLog":
        targets = self.labels | other.labels
        labels = {t: self.labels.get(t, []) + other.labels.get(t, []) for t in targets}
        return RockLog(labels, self.left_out + other.left_out, self.findings + other.findings)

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
        return RockLog(kept, self.left_out + outside, self.findings)

    def all_findings(self) -> list[Event]:
        """`findings`, then the first rows that were left out."""
        rows = list(dict.fromkeys(f"{out.place}: left out: {out.reason}." for out in self.left_out))
        if len(rows) > _ROWS_TOLD:
            rows[_ROWS_TOLD:] = [f"{len(rows) - _ROWS_TOLD:,} more rock values were left out."]
        return self.findings + [Event("label_left_out", "warning", text) for text in rows]

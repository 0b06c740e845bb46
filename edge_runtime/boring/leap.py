"""A leap of the chainage over a gap, too long to be believed on one reading.

The face takes it at once. What is bored next is held back until the chainage has kept to it, since
a distance bored cannot be taken back once it is stored.
"""

from dataclasses import dataclass, field

from msgspec.structs import replace

from edge_runtime.boring.records import Output, Stretch
from edge_runtime.common.events import Event

LEAP_M, LEAP_PROVED_M = 10.0, 2.0


@dataclass(slots=True)
class Leap:
    length_m: float
    bored_m: float  # at its far end
    held: Output = field(default_factory=Output)

    @classmethod
    def told_by(cls, event: Event, time_s: float) -> "Leap":
        length_m, bored_m = (float(event.details[key]) for key in ("length_m", "bored_m"))
        return cls(length_m, bored_m, Output(events=[(time_s, event)]))

    def undo(self, label_m: float) -> None:
        """It was a wild reading: what is held lies this far from where it was labelled."""

        def moved(one: Stretch) -> Stretch:
            cuts = tuple(
                replace(c, chainage_m=c.chainage_m + label_m, bored_m=c.bored_m - self.length_m)
                for c in one.cuts
            )
            ends = {"from_m": one.from_m + label_m, "to_m": one.to_m + label_m}
            return replace(one, bored_m=one.bored_m - self.length_m, cuts=cuts, **ends)

        metres = [replace(one, stretch=moved(one.stretch)) for one in self.held.metres]
        self.held = Output(list(map(moved, self.held.slices)), metres)

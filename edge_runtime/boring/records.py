"""What the metre code hands out."""

import math
from enum import StrEnum

import msgspec

from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.common.events import Event

SLICE_M = 0.25
SLICES_PER_METRE = 4
COMPLETE_SHARE = 0.9

CORE = ("thrust_kn", "torque_knm", "rpm", "speed_mm_min", "penetration_mm_rev")
CORE_ROLES = ("thrust", "torque", "rpm", "speed", "penetration")
INDICES = ("fpi", "tpi", "specific_energy_mj_m3", "torque_ratio")
REMOVAL_RULES = ("missing", "limits", "no_load", "no_advance", "ramp_up", "three_sigma")


class Phase(StrEnum):
    IDLE = "idle"
    FREE_SPIN = "free_spin"
    FREE_PUSH = "free_push"
    RAMP_UP = "ramp_up"
    STEADY = "steady"
    REGRIP = "regrip"
    STALLED = "stalled"  # thrust and torque, but no advance: a failed start or a jam
    UNKNOWN = "unknown"  # a core channel has no value


class StrokeCut(msgspec.Struct, frozen=True):
    """Where a stroke or ring begins, within a slice."""

    ring: float  # NaN where no channel counts them
    chainage_m: float
    bored_m: float
    time_s: float
    last_cut_s: float  # when the stroke before it ended
    covered_before_m: float  # this much of the slice, and these samples, came before it
    samples_before: int
    core_totals_before: tuple[float, ...]


class Stretch(msgspec.Struct, frozen=True, eq=False):
    """The cleaned means over a length of tunnel: a slice, a merge of slices, or a window row.

    NaN means no value. A stretch that was only ramped through has no samples, and NaN means.
    """

    metre: int  # sequence number, in its drive, of the metre that it ends in
    bored_m: float  # distance bored at its far end: with the drive, this is its key
    from_m: float  # chainage labels, in boring order; NaN for a window row whose chainage is blank
    to_m: float
    length_m: float
    covered_m: float  # how much of the length was recorded
    start_s: float  # sample time
    end_s: float
    samples: int
    core: Floats  # in the order and units of CORE
    scatter: Floats  # standard deviations, likewise
    means: Floats  # one for each channel of the site, in its own unit
    counts: Ints  # the samples behind each of `means`
    removed: Ints  # by REMOVAL_RULES; a sample that lost a value to the trim is in `samples` too
    faults: tuple[Event, ...] = ()  # the means of the channels that these blame are NaN
    cuts: tuple[StrokeCut, ...] = ()  # in slices only
    warned: bool = False  # of a weak seam that ended here, and that no whole metre's mean shows

    @property
    def chainage_m(self) -> float:
        return (self.from_m + self.to_m) / 2

    @property
    def complete(self) -> bool:
        return self.covered_m >= COMPLETE_SHARE * self.length_m - 1e-9

    @property
    def has_cut_rock(self) -> bool:
        return self.samples > 0 and all(value > 0 for value in self.core.tolist())


class Metre(msgspec.Struct, frozen=True, eq=False):
    """A stretch of about a metre, judged against the drive behind it."""

    stretch: Stretch
    indices: dict[str, float]  # by the names in INDICES; NaN where a machine size is not given
    weak_ground: bool | None  # None where it cannot be told
    high_friction: bool  # thrust is being lost to friction, so strength must be withheld
    context: dict[str, float]  # what the metres just bored were like: see `history.py`
    weak_below_tpi: float = math.nan  # the line that `weak_ground` was judged by
    stuck_channels: tuple[int, ...] = ()  # columns that hold one value for longer than they used to
    unusual: tuple[Event, ...] = ()  # levels that are rare, so that estimates must be withheld

    @property
    def fault(self) -> str:
        """Blank, or why this metre cannot be trusted, naming the channel."""
        return " ".join(fault.text for fault in self.stretch.faults)


class Output(msgspec.Struct):
    """All that became final during one call of the builder, each list in order."""

    slices: list[Stretch] = []
    metres: list[Metre] = []
    events: list[tuple[float, Event]] = []  # with their sample time
    phase_changes: list[tuple[float, Phase]] = []  # sample time, the phase begun
    spans: list[tuple[float, float, Phase]] = []  # start, end and phase; gaps lie between them
    # Given once, where the first chainage comes late: that at which the drive began. Whatever was
    # handed out with no labels is then to be `labelled`.
    start_m: float | None = None

    def extend(self, later: "Output") -> None:
        for name in self.__struct_fields__[:-1]:
            getattr(self, name).extend(getattr(later, name))
        self.start_m = later.start_m if self.start_m is None else self.start_m

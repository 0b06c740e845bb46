"""The metre code's one clock: samples, gathered into fixed steps of sample time.

A tick ends with the first sample at or past each multiple of TICK_S, so where the rows are cut into
batches cannot matter, and rows that are further apart are a tick each. A step in time that may be
a gap ends a tick too, and the sample after it stands alone.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat

import msgspec
import numpy as np

from edge_runtime.boring.cleaning import CHAINAGE, PENETRATION, RING, SPEED, STROKE
from edge_runtime.boring.gaps import SHORTEST_GAP_S
from edge_runtime.boring.records import CORE
from edge_runtime.boring.segments import middles
from edge_runtime.common.arrays import Floats, Ints

TICK_S = 10.0  # about a turn of a hard-rock cutterhead
FASTEST_MM_MIN = 1000.0  # a reading above this is garbage, and gains no ground
_MOST_ROWS = 256  # in a tick, should the clock stand still


class Tick(msgspec.Struct, gc=False):
    """In standard units. NaN means no value."""

    first: int  # its rows in the batch
    end: int
    idle_rows: int  # at its end, in which speed shows no advance
    held: int  # a bit for each role that never changed in it, in the order of the Cleaner's roles
    lively: int  # likewise, for each that changed with nearly every sample
    cut_short: bool  # by a long step in time, which only the next batch may have shown
    time_s: float  # of its last sample
    before_s: float  # of the sample before that one
    first_s: float
    thrust: float  # medians, which spikes leave alone
    torque: float
    rpm: float
    middle_speed: float
    speed: float  # means, since a speed may come in pulses
    penetration: float
    stroke_mm: float  # the last readings
    chainage_m: float
    ring: float
    marks: Sequence[int]  # what each check of levels found

    # What the stages fill in as it passes.
    dt_s: float = 0.0  # the time that it stands for: none, as the first after a gap
    turning: bool = False
    moved_m: float = 0.0
    proved_m: float = 0.0  # as much of the advance as is sure
    back_m: float = 0.0  # how far the cylinders came back
    doubted: bool = False  # it may turn out to be the start of a fault of a core channel


@dataclass(slots=True)
class OpenTick:
    """The samples that wait for their tick to end, and the one before them."""

    time_s: list[Floats] = field(default_factory=list)
    values: list[Floats] = field(default_factory=list)
    last_s: float = math.nan  # of the last sample of all
    before_s: float = math.nan
    before: list[float] = field(default_factory=lambda: [math.nan] * (RING + 1))

    def absorbs(self, time_s: Floats, values: Floats) -> bool:
        """Keeps samples that end no tick. Most of the service's small batches end none."""
        times_s = [self.last_s, *time_s[:_MOST_ROWS].tolist()]
        if len(time_s) + sum(map(len, self.time_s)) >= _MOST_ROWS or times_s != sorted(times_s):
            return False
        if times_s[0] // TICK_S != times_s[-1] // TICK_S:
            return False
        self.time_s.append(time_s.copy())
        self.values.append(values.copy())
        self.last_s = times_s[-1]
        return True

    def joined(self, time_s: Floats, values: Floats) -> tuple[Floats, Floats]:
        if not self.time_s:
            return time_s, values
        return np.concatenate([*self.time_s, time_s]), np.concatenate([*self.values, values])

    def keep(self, time_s: Floats, values: Floats, roles: Floats, done: int) -> None:
        """`done` is how many of these samples have gone into ticks."""
        self.time_s, self.values = [time_s[done:].copy()], [values[done:].copy()]
        self.last_s = time_s.item(-1)
        if done:
            self.before_s, self.before = time_s.item(done - 1), roles[done - 1].tolist()
        if done == len(time_s):
            self.time_s, self.values = [], []


class Ticks:
    """Those that end within a batch, as arrays."""

    def __init__(
        self, time_s: Floats, roles: Floats, carry: OpenTick, least_speed: float, closing: bool
    ) -> None:
        times_s = np.append(carry.before_s, time_s)
        self.ends, cut_short = _ends(times_s, closing)
        self.rows = int(self.ends[-1]) if len(self.ends) else 0
        starts = np.append(0, self.ends)[:-1]
        sizes, roles = self.ends - starts, roles[: self.rows]
        self.core = middles(roles[:, : len(CORE)], starts, sizes)

        # One wild penetration spoils a tick and no more, but many must not pass unseen.
        rates = np.minimum(roles[:, SPEED : PENETRATION + 1], [np.inf, FASTEST_MM_MIN / 2])
        sound = np.abs(rates) < FASTEST_MM_MIN
        counts = np.maximum(np.add.reduceat(sound, starts, dtype=np.int64), 1)
        means = np.add.reduceat(np.where(sound, rates, 0.0), starts) / counts

        places = roles[:, STROKE : RING + 1]
        known = np.column_stack([~np.isnan(places), roles[:, SPEED] >= least_speed])
        latest = np.maximum.reduceat(np.where(known, np.arange(self.rows)[:, None], -1), starts)
        last = np.take_along_axis(places, np.maximum(latest[:, :-1], starts[:, None]), axis=0)
        idle_rows = np.minimum(self.ends - 1 - latest[:, -1], sizes)

        steps = np.diff(roles[:, : CHAINAGE + 1], axis=0, prepend=[carry.before[: CHAINAGE + 1]])
        changes = np.add.reduceat(np.abs(steps) > 0, starts, dtype=np.int64)
        bits = 1 << np.arange(CHAINAGE + 1)
        held, lively = (changes == 0) @ bits, (changes >= 0.8 * sizes[:, None]) @ bits
        self._columns = (
            *(starts, self.ends, idle_rows, held, lively, cut_short),
            *(times_s[self.ends], times_s[self.ends - 1], times_s[starts + 1]),
            *self.core.T[: SPEED + 1],
            *means.T,
            *last.T,
        )
        self.core = self.core.copy()
        self.core[:, SPEED] = np.maximum(self.core[:, SPEED], means[:, 0])  # NaN stays

    def marked(self, marks: Sequence[Ints]) -> Iterator[Tick]:
        of_each = zip(*(one.tolist() for one in marks), strict=True) if marks else repeat(())
        return map(Tick, *(column.tolist() for column in self._columns), of_each)


def _ends(times_s: Floats, closing: bool) -> tuple[Ints, Ints]:
    """One past each tick's last row. `times_s` begins with the sample before the first row."""
    with np.errstate(invalid="ignore"):
        steps_s = np.diff(times_s)
        apart = ~((steps_s >= 0) & (steps_s <= SHORTEST_GAP_S))
        own = apart | (np.diff(np.floor(times_s / TICK_S)) != 0)
    rows = np.arange(1, len(own) + 1)
    ends = own | np.append(apart[1:], closing)
    full = (rows - np.maximum.accumulate(rows * ends)) % _MOST_ROWS == 0
    return rows[full], (ends & ~own)[full]

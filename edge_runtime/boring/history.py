"""Judges a stretch against the drive behind it: the warnings, and the context a model may use.

For each core channel, the context holds the last metre's value (`_last`), the geometric means over
the 5 m and 20 m before (`_5m`, `_20m`), one whose weights fade over a kilometre (`_1km`), and the
median so far (`_drive`). None includes the stretch itself, and all are NaN on the first metre.

The memory is of bounded size, so a long drive costs no more to carry on than a short one.
"""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from edge_runtime.boring import ground
from edge_runtime.boring.indices import indices
from edge_runtime.boring.records import CORE, Metre, Stretch
from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.site.config import Site

_LEAST_METRES = 3  # before which the drive has no normal to compare with

_REACHES_M = (5, 20)
_MOST_RECENT = 256
_FADE_M = 1000.0
_HOLD_FADE = 0.98  # a metre: so that a sensor that once stuck is soon expected to move again
_NORMALS = (*CORE, "tpi", "thrust_per_rev", "bite")
_NO_NORMALS = [math.nan] * len(_NORMALS)
_NO_ROW = [math.nan] * (1 + len(CORE))
# Medians come from counts in bins 1 % wide, from 0.0001 to 9 million.
_BIN_WIDTH, _LOWEST_LOG, _BINS = 0.01, math.log(1e-4), 2520
_BIN_CENTRES: list[float] = np.exp(_LOWEST_LOG + (np.arange(_BINS) + 0.5) * _BIN_WIDTH).tolist()
_SPANS = ("1km", "last", *(f"{reach}m" for reach in _REACHES_M))
_CONTEXT = (*(f"{n}_drive" for n in _NORMALS), *(f"{n}_{span}" for span in _SPANS for n in CORE))


class DriveHistory(msgspec.Struct):
    metres: int = 0
    bins: Ints = msgspec.field(default_factory=lambda: np.zeros((len(_NORMALS), _BINS), np.int64))
    medians: list[float] = msgspec.field(default_factory=lambda: [math.nan] * len(_NORMALS))
    recent: list[list[float]] = []  # the distance bored, then the logarithms of the core
    faded_logs: list[float] = msgspec.field(default_factory=lambda: [0.0] * len(CORE))
    faded_weight: float = 0.0

    # For each channel: its last mean, for how many metres that has held, and its longest hold.
    holds: Floats = msgspec.field(default_factory=lambda: np.empty((3, 0)))
    # For each median: its bin, and the count in the bins below that.
    middles: list[tuple[int, int]] = msgspec.field(default_factory=lambda: [(0, 0)] * len(_NORMALS))

    @property
    def normal(self) -> ground.Normal:
        enough = self.metres >= _LEAST_METRES
        return dict(zip(_NORMALS, self.medians if enough else _NO_NORMALS, strict=True))

    def take(self, site: Site, stretch: Stretch) -> Metre:
        """The drive's next metre: judged, and then added."""
        holds = self._holds_with(stretch)
        metre = self._judged(site, stretch, holds, self.recent)
        self._add(stretch, holds)
        return metre

    def assess(self, site: Site, stretch: Stretch, overlaps: bool = False) -> Metre:
        """`overlaps` says that the stretch may share ground with the metre last added."""
        start_m = stretch.bored_m - stretch.covered_m
        earlier = [r for r in self.recent if r[0] <= start_m + 1e-6] if overlaps else self.recent
        return self._judged(site, stretch, self._holds_with(stretch), earlier)

    def add(self, stretch: Stretch) -> None:
        self._add(stretch, self._holds_with(stretch))

    def _add(self, stretch: Stretch, holds: Floats) -> None:
        if not stretch.has_cut_rock:
            return
        self.holds = holds
        core = stretch.core.tolist()
        logs = np.log([*core, *ground.measures(core).values()]).tolist()
        self.metres += 1
        self.medians = [self._median_with(row, log) for row, log in enumerate(logs)]
        core_logs = logs[: len(CORE)]
        fade = (
            math.exp(min(self.recent[-1][0] - stretch.bored_m, 0) / _FADE_M) if self.recent else 0
        )
        self.faded_weight = fade * self.faded_weight + 1
        self.faded_logs = [
            mean + (log - mean) / self.faded_weight
            for mean, log in zip(self.faded_logs, core_logs, strict=True)
        ]
        self.recent.append([stretch.bored_m, *core_logs])
        too_far_m = stretch.bored_m - max(_REACHES_M) - 2
        while len(self.recent) > _MOST_RECENT or self.recent[0][0] < too_far_m:
            del self.recent[0]

    def _median_with(self, row: int, log: float) -> float:
        """Counts one more value, and walks from the last median's bin to the new one's."""
        counts, (middle, below) = self.bins[row], self.middles[row]
        place = int(min(max(log - _LOWEST_LOG, 0.0), _BIN_WIDTH * (_BINS - 0.5)) // _BIN_WIDTH)
        counts[place] += 1
        below, half = below + (place < middle), (self.metres + 1) // 2
        while below >= half:
            middle -= 1
            below -= counts.item(middle)
        while below + counts.item(middle) < half:
            below += counts.item(middle)
            middle += 1
        self.middles[row] = middle, below
        return _BIN_CENTRES[middle]

    def _holds_with(self, stretch: Stretch) -> Floats:
        means = stretch.means
        if self.holds.shape[1] != len(means):
            return np.array([means, *np.zeros((2, len(means)))])
        last, held, longest = self.holds
        same = np.abs(means - last) <= 1e-9 * np.abs(last)
        longest = np.where(same, longest, np.maximum(longest * _HOLD_FADE, held))
        return np.array([means, (held + 1) * same, longest])

    def _judged(
        self, site: Site, stretch: Stretch, holds: Floats, earlier: list[list[float]]
    ) -> Metre:
        thrust, torque, _, _, penetration = core = stretch.core.tolist()
        normal = self.normal
        weak_ground = stretch.warned or (
            ground.is_weak(site, core, normal) if stretch.samples or stretch.faults else False
        )
        start_m = stretch.bored_m - stretch.covered_m
        last = earlier[-1:] or [_NO_ROW]
        logs = [*(self.faded_logs if self.metres else _NO_ROW[1:]), *last[0][1:]]
        for reach_m in _REACHES_M:
            from_m = start_m - reach_m + 1e-6
            rows = [row for row in earlier if row[0] > from_m] or last
            logs += [total / len(rows) for total in map(sum, zip(*rows, strict=True))][1:]
        context = dict(zip(_CONTEXT, [*self.medians, *map(math.exp, logs)], strict=True))
        return Metre(
            stretch,
            indices(site.machine, thrust, torque, penetration),
            weak_ground,
            ground.has_friction(core, normal),
            context,
            ground.weak_below_tpi(site, normal),
            tuple((holds[1] > 2 * np.rint(holds[2])).nonzero()[0].tolist()),
        )


def assess_all(site: Site, stretches: Sequence[Stretch]) -> list[Metre]:
    """Each metre of a drive, in boring order, judged against those before it."""
    history = DriveHistory()
    return [history.take(site, stretch) for stretch in stretches]


def assess_against(
    site: Site, metres: Sequence[Stretch], windows: Sequence[Stretch]
) -> list[Metre]:
    """Each window, in the order given, judged against the metres that end before it begins."""
    history = DriveHistory()
    starts_m = [window.bored_m - window.covered_m for window in windows]
    assessed = {}
    added = 0
    for place in sorted(range(len(windows)), key=starts_m.__getitem__):
        while added < len(metres) and metres[added].bored_m <= starts_m[place] + 1e-6:
            history.add(metres[added])
            added += 1
        assessed[place] = history.assess(site, windows[place])
    return [assessed[place] for place in range(len(windows))]

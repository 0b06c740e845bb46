"""Judges a stretch against the drive behind it: the warnings, and the context a model may use.

For each core channel, the context holds the last metre's value (`_last`), the geometric means over
the 5 m and 20 m before (`_5m`, `_20m`), one whose weights fade over a kilometre (`_1km`), and the
median so far (`_drive`). None includes the stretch itself, and all are NaN on the first metre.

The memory is of bounded size, so a long drive costs no more to carry on than a short one.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_runtime.boring import ground
from edge_runtime.boring.indices import has_discs, indices
from edge_runtime.boring.medians import Medians
from edge_runtime.boring.records import CORE, SLICES_PER_METRE, Metre, Stretch
from edge_runtime.boring.unusual import unusual_levels
from edge_runtime.common.arrays import Floats
from edge_runtime.site.config import Site

MEASURES = (*CORE, "tpi", "thrust_per_rev", "bite")
USUAL = ("thrust_kn", "torque_knm", "rpm", "speed_mm_min", "tpi", "bite")

_LEAST_METRES = 3  # before which the drive has nothing to compare with
_SETTLED_METRES = 10  # unwarned. Until then, it may be the launch that was the odd ground
_OWN_METRES = 100  # of sound ground, from which they replace the usual loads that a model brought
_REACHES_M = (5, 20)
_MOST_RECENT = 256
_FADE_M = 1000.0
_HOLD_FADE = 0.98  # a metre: so that a sensor that once stuck is soon expected to move again
_UNKNOWN = dict.fromkeys(MEASURES, math.nan)
_NO_ROW = [math.nan] * (1 + len(CORE))
_SPANS = ("1km", "last", *(f"{reach}m" for reach in _REACHES_M))
_CONTEXT = (*(f"{n}_drive" for n in MEASURES), *(f"{n}_{span}" for span in _SPANS for n in CORE))


class DriveHistory(msgspec.Struct):
    all_ground: Medians = msgspec.field(default_factory=Medians)
    sound_ground: Medians = msgspec.field(default_factory=Medians)  # that was not warned
    unwarned: int = 0  # metres
    expected: dict[str, float] = {}  # the usual loads that a model brought
    warned: tuple[bool, bool] = (False, False)  # the last metre: as weak, and of friction
    recent: list[list[float]] = []  # the distance bored, then the logarithms of the core
    faded_logs: list[float] = msgspec.field(default_factory=lambda: [0.0] * len(CORE))
    faded_weight: float = 0.0
    # For each channel: its last mean, for how many metres that has held, and its longest hold.
    holds: Floats = msgspec.field(default_factory=lambda: np.empty((3, 0)))

    @property
    def drive(self) -> ground.Medians:
        return self.all_ground.values if self.all_ground.count >= _LEAST_METRES else _UNKNOWN

    @property
    def usual(self) -> ground.Medians:
        count = self.sound_ground.count
        if self.expected and count < _OWN_METRES:
            return self.expected
        return self.sound_ground.values if count >= _LEAST_METRES else _UNKNOWN

    def expect(self, usual: Mapping[str, float] | None) -> None:
        given = {name: (usual or {}).get(name, math.nan) for name in USUAL}
        self.expected = given if all(0 < value < math.inf for value in given.values()) else {}

    def take(self, site: Site, stretch: Stretch) -> Metre:
        """The drive's next metre: judged, and then added."""
        holds = self._holds_with(stretch)
        metre = self._judged(site, stretch, holds, self.recent, self.warned)
        if stretch.samples or stretch.faults:
            self.warned = bool(metre.weak_ground), metre.high_friction
        if stretch.has_cut_rock:
            self.holds, sound = holds, not (any(self.warned) or metre.unusual)
            self.unwarned += sound
            if not sound and not self.expected:
                sound = self._may_be_usual(site, stretch)
            self._add(stretch, sound)
        return metre

    def assess(self, site: Site, stretch: Stretch, held: tuple[bool, bool] | None = None) -> Metre:
        """One that may share ground with the metres last added. `held` is the warnings now on."""
        start_m = stretch.bored_m - stretch.covered_m
        earlier = [row for row in self.recent if row[0] <= start_m + 1e-6]
        return self._judged(site, stretch, self._holds_with(stretch), earlier, held or self.warned)

    def has_seam(self, site: Site, recent: Sequence[Stretch]) -> bool:
        """Whether the last slices show weak ground that the metre before was not marked for."""
        from_m = recent[-1].bored_m - 1
        near = [one for one in recent if one.samples and one.bored_m > from_m]
        if self.warned[0] or not near:
            return False
        weights = [one.samples for one in near]
        core = np.dot(weights, [one.core for one in near]) / sum(weights)
        return bool(ground.is_weak(site, core.tolist(), self.usual, self.drive))

    def _may_be_usual(self, site: Site, warned: Stretch) -> bool:
        """Soil changes too much for any to be kept out, and a launch may be odd ground itself."""
        core, rpms = warned.core.tolist(), (self.usual["rpm"], self.drive["rpm"])
        if not has_discs(site.machine, max(core[2], *rpms)):
            return True
        weak_anywhere = ground.is_weak(site, core, _UNKNOWN | {"rpm": rpms[0]}, self.drive)
        return self.unwarned < _SETTLED_METRES and not weak_anywhere

    def _add(self, stretch: Stretch, sound: bool) -> None:
        core = stretch.core.tolist()
        logs = list(map(math.log, [*core, *ground.measures(core).values()]))
        named = dict(zip(MEASURES, logs, strict=True))
        self.all_ground.add(named)
        if sound:
            self.sound_ground.add({name: named[name] for name in USUAL})
        fade = (
            math.exp(min(self.recent[-1][0] - stretch.bored_m, 0) / _FADE_M) if self.recent else 0
        )
        self.faded_weight = fade * self.faded_weight + 1
        self.faded_logs = [
            mean + (log - mean) / self.faded_weight
            for mean, log in zip(self.faded_logs, logs, strict=False)
        ]
        self.recent.append([stretch.bored_m, *logs[: len(CORE)]])
        too_far_m = stretch.bored_m - max(_REACHES_M) - 2
        while len(self.recent) > _MOST_RECENT or self.recent[0][0] < too_far_m:
            del self.recent[0]

    def _holds_with(self, stretch: Stretch) -> Floats:
        means = stretch.means
        if self.holds.shape[1] != len(means):
            return np.array([means, *np.zeros((2, len(means)))])
        last, held, longest = self.holds
        same = np.abs(means - last) <= 1e-9 * np.abs(last)
        longest = np.where(same, longest, np.maximum(longest * _HOLD_FADE, held))
        return np.array([means, (held + 1) * same, longest])

    def _judged(
        self,
        site: Site,
        stretch: Stretch,
        holds: Floats,
        earlier: list[list[float]],
        held: tuple[bool, bool],
    ) -> Metre:
        thrust, torque, _, _, penetration = core = stretch.core.tolist()
        usual, drive, count = self.usual, self.drive, self.all_ground.count
        weak_ground: bool | None = False
        friction = False
        if stretch.samples or stretch.faults:
            weak_ground = stretch.warned or ground.is_weak(site, core, usual, drive, held[0])
            friction = ground.has_friction(site, core, usual, held[1])
        start_m = stretch.bored_m - stretch.covered_m
        last = earlier[-1:] or [_NO_ROW]
        logs = [*(self.faded_logs if count else _NO_ROW[1:]), *last[0][1:]]
        for reach_m in _REACHES_M:
            from_m = start_m - reach_m + 1e-6
            rows = [row for row in earlier if row[0] > from_m] or last
            logs += [total / len(rows) for total in map(sum, zip(*rows, strict=True))][1:]
        medians = (self.all_ground.values or _UNKNOWN).values()
        return Metre(
            stretch,
            indices(site.machine, thrust, torque, penetration),
            weak_ground,
            friction,
            dict(zip(_CONTEXT, [*medians, *map(math.exp, logs)], strict=True)),
            ground.weak_below_tpi(site, usual),
            tuple((holds[1] > 2 * np.rint(holds[2])).nonzero()[0].tolist()),
            unusual_levels(site, core, usual, friction),
        )


def assess_all(
    site: Site,
    stretches: Sequence[Stretch],
    usual: Mapping[str, float] | None = None,
    slices: Sequence[Stretch] = (),
) -> list[Metre]:
    """Each metre of a drive, in boring order, judged against those before it.

    With their `slices`, the seams are judged again too.
    """
    history, metres = DriveHistory(), []
    history.expect(usual)
    lasts: dict[int, list[Sequence[Stretch]]] = {}  # by metre: what the cab saw after each slice
    for end, one in enumerate(slices, start=1):
        lasts.setdefault(one.metre, []).append(slices[max(end - SLICES_PER_METRE, 0) : end])
    for stretch in stretches:
        seams = [history.has_seam(site, recent) for recent in lasts.get(stretch.metre, ())]
        metres.append(history.take(site, replace(stretch, warned=any(seams)) if seams else stretch))
    return metres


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
            history.take(site, metres[added])
            added += 1
        assessed[place] = history.assess(site, windows[place])
    return [assessed[place] for place in range(len(windows))]


def usual_of(metres: Iterable[Metre]) -> dict[str, float]:
    """A drive's usual loads, for its model to bring along. Empty with too little sound ground."""
    cores = [
        metre.stretch.core.tolist()
        for metre in metres
        if metre.stretch.has_cut_rock
        if not (metre.weak_ground or metre.high_friction or metre.unusual)
    ]
    if len(cores) < _LEAST_METRES:
        return {}
    table = np.median([[*core, *ground.measures(core).values()] for core in cores], axis=0)
    return {name: float(table[MEASURES.index(name)]) for name in USUAL}

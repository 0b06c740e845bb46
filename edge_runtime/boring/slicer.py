"""Gathers samples into slices of tunnel, in a buffer of bounded size."""

import math
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.cleaning import Cleaner
from edge_runtime.boring.faults import fault_of, loads_at_fault, with_faults
from edge_runtime.boring.levels import (
    AGREEMENT,
    Core,
    disagrees,
    level_fault,
    odd_role,
    speed_disagrees,
)
from edge_runtime.boring.phases import THREE_SIGMA
from edge_runtime.boring.records import CORE, CORE_ROLES, REMOVAL_RULES, SLICE_M, Stretch, StrokeCut
from edge_runtime.boring.stretches import merge, trimmed_core, trimmed_means
from edge_runtime.common.arrays import Floats, Floats32, Ints
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site

BUFFER_ROWS = 2048  # a slice with more is trimmed in parts of this many
_LEAST_JUDGED_ROWS = 5
_MOST_SPIKES_SHARE = 0.25
_MOST_SCATTER = np.array([0.9, 1.2, 0.9, 2.0, 2.0])  # by CORE, beside the mean


@dataclass(slots=True)
class OpenSlice:
    """The slice that the face is in."""

    number: int  # its start, in slices of forward chainage
    metre: int
    start_s: float
    end_s: float
    covered_m: float = 0.0
    removed: list[int] = field(default_factory=lambda: [0] * len(REMOVAL_RULES))
    folded: Stretch | None = None  # from buffers that filled
    cuts: list[StrokeCut] = field(default_factory=list)
    faults: tuple[Event, ...] = ()  # that stood at any time while it was cut

    @property
    def end_m(self) -> float:
        return (self.number + 1) * SLICE_M


class SampleBuffer:
    def __init__(self, site: Site, cleaner: Cleaner) -> None:
        self._site, self._cleaner = site, cleaner
        self._forward, channels = site.machine.forward, len(site.channels)
        self._core = np.empty((BUFFER_ROWS, len(CORE)))
        self._values = np.empty((BUFFER_ROWS, channels), np.float32)
        self.rows = 0

    def contents(self) -> tuple[Floats, Floats32]:
        return self._core[: self.rows], self._values[: self.rows]

    def add(self, core: Floats, values: Floats | Floats32) -> None:
        end = self.rows + len(core)
        self._core[self.rows : end] = np.where(np.isnan(core), 0.0, core)  # NaN only under a fault
        with np.errstate(over="ignore"):
            self._values[self.rows : end] = values
        self.rows = end

    def fold(self, into: OpenSlice, bored_m: float) -> None:
        """Empty the buffer into the open slice."""
        into.folded = self.summary(into, bored_m)
        into.removed = into.folded.removed.tolist()
        self.rows = 0

    def summary(self, of: OpenSlice, bored_m: float) -> Stretch:
        """The slice as it stands, changing nothing."""
        core, values = self.contents()
        removed = np.array(of.removed, np.int64)
        nothing = np.full(len(CORE), math.nan)
        stretch = Stretch(
            metre=of.metre,
            bored_m=bored_m,
            from_m=self._forward * of.number * SLICE_M,
            to_m=self._forward * of.end_m,
            length_m=SLICE_M,
            covered_m=of.covered_m,
            start_s=of.start_s,
            end_s=of.end_s,
            samples=0,
            core=nothing,
            scatter=nothing,
            means=np.full(values.shape[1], math.nan),
            counts=np.zeros(values.shape[1], np.int64),
            removed=removed,
            faults=of.faults,
        )
        if self.rows:
            core_means, scatter, trimmed, spikes = trimmed_core(core)
            removed[THREE_SIGMA] += trimmed
            values = values.copy()
            self._cleaner.clean_channels(values)
            means, counts = trimmed_means(values)
            stretch = replace(
                stretch,
                samples=self.rows,
                core=core_means,
                scatter=scatter,
                means=means,
                counts=counts,
            )
            stretch = with_faults(self._site, stretch, self._own_faults(stretch, spikes))
        if of.folded is None:
            return stretch
        both = merge([of.folded, stretch])
        return replace(
            both, length_m=SLICE_M, covered_m=of.covered_m, start_s=of.start_s, removed=removed
        )

    def _own_faults(self, stretch: Stretch, spikes: Ints) -> list[Event]:
        """What the means show, where the fault began too late for the watch to have called it."""
        site, core = self._site, Core(*stretch.core.tolist())
        if loads_at_fault(stretch.faults) or stretch.samples < _LEAST_JUDGED_ROWS:
            return []
        wild = (spikes > _MOST_SPIKES_SHARE * stretch.samples + 2) | (
            stretch.scatter > _MOST_SCATTER * stretch.core
        )
        if wild.any():
            text = "jumps about too wildly to give a mean. Check the sensor and its cable."
            return [fault_of(site, "channel_spiking", CORE_ROLES[int(wild.argmax())], text)]
        if role := odd_role(site.machine, core):
            return [level_fault(site, role, core)]
        # The mean of a product is not that of the means, where rpm and penetration both changed.
        _, _, rpm_sd, _, penetration_sd = stretch.scatter.tolist()
        slack = 1 + rpm_sd * penetration_sd / (core.rpm * core.penetration or 1)
        may_differ = None not in map(site.column_of, CORE_ROLES)
        odd = may_differ and disagrees(core, AGREEMENT * slack)
        return [speed_disagrees(site, core)] if odd else []

"""Joins parts into slices and slices into metres, and has each metre judged."""

from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.faults import loads_at_fault, with_faults
from edge_runtime.boring.grid import Ends, Part
from edge_runtime.boring.history import DriveHistory
from edge_runtime.boring.records import CORE, SLICE_M, SLICES_PER_METRE, Metre, Output, Stretch
from edge_runtime.boring.stretches import merge, metre_of
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site


@dataclass(slots=True)
class OpenMetre:
    number: int = 0
    history: DriveHistory = field(default_factory=DriveHistory)
    open_slice: Stretch | None = None  # its parts that have ended
    slices: list[Stretch] = field(default_factory=list)
    recent: list[Stretch] = field(default_factory=list)  # the last four slices, of whatever metre

    def take(self, site: Site, part: Part, stretch: Stretch, out: Output) -> None:
        closed = self.open_slice = self._with(part, stretch)
        if part.ends is Ends.PART:
            return
        self.open_slice = None
        if closed.samples or closed.covered_m:
            self.recent = [*self.recent[1 - SLICES_PER_METRE :], closed]
            seam = self.history.has_seam(site, self.recent)
            self.recent[-1] = closed = replace(closed, metre=self.number, warned=seam)
            self.slices.append(closed)
            out.slices.append(closed)
        if part.ends is Ends.METRE:
            self.close(site, out)

    def close(self, site: Site, out: Output, unconfirmed_m: float = 0.0) -> None:
        slices, self.slices = self.slices, []
        self.number += bool(slices)
        if any(one.samples for one in slices):
            stretch = with_faults(site, metre_of(slices))
            if unconfirmed_m:
                stretch = replace(stretch, covered_m=max(stretch.covered_m - unconfirmed_m, 0.0))
            out.metres.append(self.history.take(site, stretch))

    def up_to_face(
        self,
        site: Site,
        part: Part,
        stretch: Stretch,
        faults: tuple[Event, ...],
        held: tuple[bool, bool] | None,
    ) -> Metre | None:
        """The last metre of boring. `faults` are those that stand now, and `held` the warnings."""
        slices = [*self.recent, replace(self._with(part, stretch), metre=self.number)]
        near = [one for one in slices[-SLICES_PER_METRE:] if one.bored_m > part.bored_m - 1]
        # A fault that has cleared stays on its metre, but need not keep the cab waiting.
        spoiled = [place for place, one in enumerate(near) if loads_at_fault(one.faults)]
        since = near[spoiled[-1] + 1 :] if spoiled and not faults else near
        if held is None:
            weak, friction = self.history.warned
            held = weak or any(one.warned for one in self.slices), friction
        if any(one.samples for one in since):
            near = since
        elif any(held):  # a warning stays until there are samples to end it
            near = [one for one in slices if one.samples]
        else:
            return None
        if not near:
            return None
        window = with_faults(site, merge(near), faults if loads_at_fault(faults) else ())
        return self.history.assess(site, replace(window, length_m=1.0, warned=False), held)

    def _with(self, part: Part, stretch: Stretch) -> Stretch:
        """The slice so far, and this part of it."""
        before = self.open_slice
        if before is None:
            return replace(stretch, cuts=(part.cut,)) if part.cut else stretch
        cuts = before.cuts
        if part.cut:
            totals = before.core * before.samples if before.samples else np.zeros(len(CORE))
            share = {"covered_before_m": before.covered_m, "samples_before": before.samples}
            cuts += (replace(part.cut, core_totals_before=tuple(totals.tolist()), **share),)
        return replace(merge([before, stretch]), from_m=stretch.from_m, length_m=SLICE_M, cuts=cuts)

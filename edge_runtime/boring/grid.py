"""Closes slices, strokes and metres as the face passes their ends."""

import math

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.faults import loads_at_fault, with_faults
from edge_runtime.boring.ground import is_weak
from edge_runtime.boring.records import (
    CORE,
    SLICE_M,
    SLICES_PER_METRE,
    Metre,
    Output,
    Stretch,
    StrokeCut,
)
from edge_runtime.boring.slicer import BUFFER_ROWS, OpenSlice, SampleBuffer
from edge_runtime.boring.state import State
from edge_runtime.boring.stretches import merge, metre_of
from edge_runtime.common.arrays import Floats
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site


class MetreGrid:
    def __init__(self, site: Site, state: State, buffer: SampleBuffer) -> None:
        self._site, self._state, self._buffer = site, state, buffer
        self.out = Output()
        self.batch: tuple[Floats, Floats] | None = None  # its roles, and all its values
        self._kept: list[int] = []  # rows of the batch that are not yet in the buffer

    def provisional(self, faults: tuple[Event, ...]) -> Metre | None:
        """`faults` are those that stand now."""
        state = self._state
        slices = state.recent_slices
        if state.open_slice is not None:
            slices = [*slices, self._buffer.summary(state.open_slice, state.bored_m)]
        near = [s for s in slices[-SLICES_PER_METRE:] if s.bored_m > state.bored_m - 1]
        # A fault that has cleared stays on its metre, but need not keep the cab waiting.
        spoiled = [n for n, s in enumerate(near) if loads_at_fault(s.faults)]
        near = near[spoiled[-1] + 1 :] if spoiled and not faults else near
        if not any(s.samples for s in near):
            return None
        faults = faults if loads_at_fault(faults) else ()
        window = replace(with_faults(self._site, merge(near), faults), length_m=1.0, warned=False)
        return state.history.assess(self._site, window, overlaps=True)

    def follow_stroke(self, stroke_mm: float, ring: float) -> None:
        state = self._state
        last_cut_s, current = state.strokes.time_s, state.open_slice
        if current and state.strokes.begins(state.time_s, state.bored_m, stroke_mm, ring):
            self.buffer_kept()
            before = self._buffer.summary(current, state.bored_m)
            totals = before.core * before.samples if before.samples else np.zeros(len(CORE))
            place = state.forward * state.face.at_m, state.bored_m, state.time_s, last_cut_s
            share = current.covered_m, before.samples, tuple(totals.tolist())
            current.cuts.append(StrokeCut(ring, *place, *share))

    def cross(self, distance_m: float, seen: bool) -> None:
        """The face has just moved this far: close the slices that it left behind."""
        state = self._state
        end_m = state.face.at_m
        at_m = end_m - distance_m
        while not math.isnan(at_m):
            current = state.open_slice
            if current is None:
                if not seen:
                    state.bored_m += end_m - at_m
                    at_m = end_m
                current = self._open_slice(at_m)
            step_m = max(min(end_m, current.end_m) - at_m, 0.0)
            state.bored_m += step_m
            if seen:
                current.covered_m += step_m
                current.end_s = state.time_s
            if end_m < current.end_m:
                return
            at_m = current.end_m
            self.close_slice()
            if (at_m if seen else end_m) >= current.number // SLICES_PER_METRE + 1:
                self.close_metre()

    def _open_slice(self, at_m: float) -> OpenSlice:
        state = self._state
        number = math.floor(at_m / SLICE_M)
        state.open_slice = OpenSlice(number, state.next_metre, state.time_s, state.time_s)
        return state.open_slice

    def keep(self, rows: range) -> None:
        """These rows of the batch belong in the open slice's means."""
        self._kept += rows
        while len(self._kept) >= (room := BUFFER_ROWS - self._buffer.rows):
            self._kept, later = self._kept[:room], self._kept[room:]
            self._fold()
            self._kept = later

    def buffer_kept(self) -> None:
        if (kept := self._kept) and self.batch is not None:
            roles, values = self.batch
            unbroken = kept[-1] - kept[0] + 1 == len(kept)
            rows = slice(kept[0], kept[-1] + 1) if unbroken else np.array(kept)
            self._buffer.add(roles[rows, : len(CORE)], values[rows])
            kept.clear()

    def _fold(self) -> None:
        self.buffer_kept()
        if self._state.open_slice is not None:
            self._buffer.fold(self._state.open_slice, self._state.bored_m)

    def close_slice(self) -> None:
        state = self._state
        self._fold()
        closed = state.open_slice.folded if state.open_slice else None
        cuts = tuple(state.open_slice.cuts) if state.open_slice else ()
        state.open_slice = None
        if closed is not None and (closed.samples or closed.covered_m):
            before = state.recent_slices[1 - SLICES_PER_METRE :]
            closed = replace(closed, cuts=cuts, warned=self._ends_a_seam([*before, closed]))
            state.recent_slices = [*before, closed]
            state.metre_slices.append(closed)
            self.out.slices.append(closed)

    def _ends_a_seam(self, slices: list[Stretch]) -> bool:
        """Whether the cab now warns of weak ground that the metre before was not marked for."""
        state = self._state
        if state.next_metre - state.warned_metre <= 1:
            return False
        near = [s for s in slices if s.samples and s.bored_m > state.bored_m - 1]
        total = sum(s.samples for s in near)
        core = sum((s.core * (s.samples / total) for s in near), np.zeros(len(CORE)))
        return bool(near and is_weak(self._site, core.tolist(), state.history.normal))

    def close_metre(self, unconfirmed_m: float = 0.0) -> None:
        state = self._state
        slices, state.metre_slices = state.metre_slices, []
        state.next_metre += bool(slices)
        if any(s.samples for s in slices):
            stretch = with_faults(self._site, metre_of(slices))
            stretch = replace(stretch, covered_m=max(stretch.covered_m - unconfirmed_m, 0.0))
            self.out.metres.append(metre := state.history.take(self._site, stretch))
            if metre.weak_ground:
                state.warned_metre = stretch.metre

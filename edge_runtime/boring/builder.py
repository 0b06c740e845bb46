"""Samples in, metres out.

Each sample passes through the odometer, the phases and the face position, one at a time, so how
the rows are cut into batches cannot matter. Only the trimming and averaging work on arrays, and
always on the same rows: those of one slice.
"""

import math

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring import state as stored
from edge_runtime.boring.cleaning import Cleaner
from edge_runtime.boring.gaps import LONGEST_INTERVAL_S, SHORTEST_GAP_S, is_gap, next_interval_s
from edge_runtime.boring.phases import GLANCE_S, KEEP, LIMITS, MISSING
from edge_runtime.boring.records import (
    CORE,
    SLICE_M,
    SLICES_PER_METRE,
    Metre,
    Output,
    Phase,
    StrokeCut,
)
from edge_runtime.boring.slicer import BUFFER_ROWS, OpenSlice, SampleBuffer
from edge_runtime.boring.stall import STALL
from edge_runtime.boring.stretches import merge, metre_of
from edge_runtime.common.arrays import Floats
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site

_RECKON_BY_SPEED_S = 600.0
_WORTH_TELLING_M = 0.05
# Plain names, because looking up an enum's member is slow enough to show in the loop.
_IDLE, _FREE_PUSH, _RAMP_UP, _STEADY = Phase.IDLE, Phase.FREE_PUSH, Phase.RAMP_UP, Phase.STEADY


class MetreBuilder:
    def __init__(self, site: Site, snapshot: bytes | None = None) -> None:
        self._site = site
        self._cleaner = Cleaner(site)
        self._buffer = SampleBuffer(self._cleaner, len(site.channels), site.machine.forward)
        if snapshot is None:
            self._state = stored.State.new(site)
        else:
            self._state, core, values = stored.unpack(snapshot, site)
            self._buffer.add(core, values)
        self._out = Output()
        self._before_s = math.nan  # the time of the sample before this one
        self._batch: tuple[Floats, Floats] | None = None
        self._kept: list[int] = []  # rows of the batch that are not yet in the buffer

    @property
    def phase(self) -> Phase:
        return self._state.shown_phase

    @property
    def chainage_m(self) -> float:
        """Of the face; before any rock is cut, the last reading. NaN where there is neither."""
        face = self._state.face
        return self._state.forward * (face.reading_m if math.isnan(face.at_m) else face.at_m)

    @property
    def bored_m(self) -> float:
        return self._state.bored_m

    @property
    def faults(self) -> tuple[Event, ...]:
        return tuple(self._state.watch.faults.values())

    def snapshot(self) -> bytes:
        return stored.pack(self._state, *self._buffer.contents())

    def feed(self, time_s: Floats, values: Floats) -> Output:
        """Take samples in order: one column a channel, in its own unit, with NaN for no value."""
        roles, past_limits = self._cleaner.roles(values)
        self._batch = roles, values
        site, state, kept, buffer = self._site, self._state, self._kept, self._buffer
        phases, face, odometer, watch = state.phases, state.face, state.odometer, state.watch
        stall = state.stall
        isnan = math.isnan
        rows = zip(time_s.tolist(), *roles.T.tolist(), strict=True)
        for row, sample in enumerate(rows):
            now_s, thrust, torque, rpm, speed, per_rev, stroke, chainage, ring = sample
            if isnan(now_s + thrust + torque + rpm + speed):
                if not math.isnan(now_s):
                    rule = LIMITS if past_limits[row] else MISSING
                    self._pass_over(now_s, rule, [thrust, torque, rpm, speed, per_rev])
                continue
            dt_s = now_s - state.sound_time_s
            if dt_s != state.interval_s:
                self._note_gap(now_s)
            self._before_s, state.time_s = state.time_s, now_s
            state.sound_time_s = now_s
            if dt_s != state.interval_s:
                dt_s = self._judge_interval(dt_s, speed, stroke, chainage)
            if watch.no_value_s:
                watch.has_values()
            state.unwatched_s += dt_s
            if state.unwatched_s >= GLANCE_S:
                watch.compare(site, state.unwatched_s, thrust, torque, rpm, speed, per_rev)
                self._watch_advance(speed * state.unwatched_s / 60_000)
                state.unwatched_s = 0.0
            elif not (rpm or speed) and phases.phase is state.shown_phase is _IDLE:
                state.stood_s += dt_s  # most of a log is this, and an occasional glance will do
                continue
            if state.stood_s:
                dt_s, state.stood_s = dt_s + state.stood_s, 0.0

            moved_m = odometer.step(dt_s, speed, stroke, not face.resting)
            verdict = phases.step(dt_s, moved_m, thrust, torque, rpm, speed, stroke)
            phase = phases.phase
            if phase is _STEADY or phase is _RAMP_UP:
                on_new_ground = self._cut(moved_m, chainage)
                if on_new_ground:
                    self._follow_stroke(stroke, ring)
            else:
                on_new_ground = True
                face.rest(dt_s, moved_m if phase is _FREE_PUSH else 0.0, stroke, chainage)

            if verdict == KEEP:
                if on_new_ground:
                    kept.append(row)
                    if len(kept) + buffer.rows == BUFFER_ROWS:
                        self._fold()
            elif verdict >= 0 and state.open_slice is not None:
                state.open_slice.removed[verdict] += 1
            if (verdict >= 0 or stall.unmoved_s) and stall.step(dt_s, verdict, state.bored_m):
                self._tell(STALL)
            if phase is not state.shown_phase or watch.raised:
                self._announce(phase)
        self._buffer_kept()
        self._batch = None
        return self._take_output()

    def enter_chainage(self, chainage_m: float) -> Output:
        """Say where the face is now. With no chainage channel, the stroke counts on from there."""
        face = self._state.face
        before_m, face.at_m = face.at_m, self._state.forward * chainage_m
        face.error_m = face.behind_m = 0.0
        if not math.isnan(before_m) and face.at_m != before_m:
            self._relabel(face.at_m - before_m)
        return self._take_output()

    def finish(self) -> Output:
        """Close the metre in progress, at the end of a log or a drive."""
        face = self._state.face
        self._end_span(self._state.time_s)
        self._close_slice()
        # Its end was never reached, so only ground that the chainage has confirmed counts as seen.
        self._close_metre(
            unconfirmed_m=max(face.at_m - face.reading_m, 0.0) if face.has_chainage else 0.0
        )
        return self._take_output()

    def provisional(self) -> Metre | None:
        """The last metre of boring, up to the face."""
        state = self._state
        slices = state.recent_slices
        if state.open_slice is not None:
            slices = [*slices, self._buffer.summary(state.open_slice, state.bored_m)]
        near = [s for s in slices[-SLICES_PER_METRE:] if s.bored_m > state.bored_m - 1]
        if not any(s.samples for s in near):
            return None
        window = replace(merge(near), length_m=1.0)
        return state.history.assess(self._site, window, overlaps=True)

    def _take_output(self) -> Output:
        out, self._out = self._out, Output()
        return out

    def _tell(self, event: Event) -> None:
        self._out.events.append((self._state.time_s, event))

    def _announce(self, phase: Phase) -> None:
        state = self._state
        if phase is not state.shown_phase:
            self._end_span(self._before_s)
            state.shown_phase = phase
            self._out.phase_changes.append((state.time_s, phase))
        for event in state.watch.raised:
            self._tell(event)
        state.watch.raised.clear()

    def _note_gap(self, now_s: float) -> None:
        state = self._state
        if is_gap(now_s - state.time_s, state.interval_s):
            self._end_span(state.time_s)
            state.span_from_s = state.time_s = now_s

    def _end_span(self, end_s: float) -> None:
        state = self._state
        if end_s > state.span_from_s:
            self._out.spans.append((state.span_from_s, end_s, state.shown_phase))
        state.span_from_s = end_s

    def _watch_advance(self, by_speed_m: float) -> None:
        site, state = self._site, self._state
        face = state.face
        if face.has_chainage and not face.resting:
            state.watch.follow(site, by_speed_m, face.reading_m, face.doubt_over_m)
        if state.phases.phase is _STEADY or state.phases.phase is _FREE_PUSH:
            state.watch.push(site, max(by_speed_m, 0.0), cutting=not face.resting)

    def _pass_over(self, now_s: float, rule: int, core: list[float]) -> None:
        """A sample that lacks a core value counts as not recorded."""
        state = self._state
        dt_s = now_s - state.time_s
        self._note_gap(now_s)
        self._before_s, state.time_s = state.time_s, now_s
        state.watch.no_value(self._site, min(dt_s, LONGEST_INTERVAL_S) if dt_s > 0 else 0.0, core)
        if state.open_slice is not None and not state.face.resting:
            state.open_slice.removed[rule] += 1
        brief = 0 <= now_s - state.sound_time_s < SHORTEST_GAP_S
        self._announce(state.shown_phase if brief else Phase.UNKNOWN)

    def _judge_interval(self, dt_s: float, speed: float, stroke: float, chainage: float) -> float:
        """The time that this sample stands for: none, when it is the first after a gap."""
        state = self._state
        after_gap = is_gap(dt_s, state.interval_s)
        state.interval_s = next_interval_s(dt_s, state.interval_s)
        if not after_gap:
            return dt_s
        reckoned_m = math.nan
        if not state.face.resting or speed >= self._site.boring.min_speed_mm_min:
            reckoned_m = (stroke - state.odometer.stroke_mm) / 1000
            steady = state.phases.phase is _STEADY and 0 < dt_s < _RECKON_BY_SPEED_S
            if math.isnan(reckoned_m) and steady and speed > 0:
                reckoned_m = state.phases.level.speed * dt_s / 60_000
        unseen_m = state.face.cross_gap(dt_s, reckoned_m, chainage)
        self._cross(unseen_m, seen=False)
        if unseen_m > _WORTH_TELLING_M:
            text = f"{unseen_m:.2f} m were bored with no recording."
            self._tell(Event("ground_unrecorded", "warning", text, {"length_m": unseen_m}))
        state.odometer.stroke_mm = stroke
        state.phases.interrupt()
        state.watch.interrupt()
        return 0.0

    def _cut(self, moved_m: float, chainage: float) -> bool:
        """Advance the face by one cutting sample. False where the sample cannot be placed."""
        state = self._state
        face = state.face
        if face.resting:
            crossed_m, seen = face.resume(chainage)
            if face.resting:
                return False
            self._cross(crossed_m, seen)
            if not seen:
                text = f"The machine advanced {crossed_m:.2f} m without cutting rock."
                self._tell(Event("ground_uncut", "warning", text, {"length_m": crossed_m}))
        gained_m = face.cut(moved_m, chainage)
        if math.isnan(gained_m):
            return False
        open_slice = state.open_slice
        if open_slice is not None and face.at_m < (open_slice.number + 1) * SLICE_M:
            open_slice.covered_m += gained_m
            open_slice.end_s = state.time_s
            state.bored_m += gained_m
        else:
            self._cross(gained_m, seen=True)
        if face.doubt_over_m and (correction_m := face.take_correction()):
            self._relabel(correction_m)
        return True

    def _relabel(self, correction_m: float) -> None:
        """The face's label has just moved this far forward, and the face itself has not."""
        state = self._state
        self._close_slice()
        self._close_metre()
        self._cross(0.0, seen=True)
        shift_m, to_m = state.forward * correction_m, state.forward * state.face.at_m
        text = f"The chainage was corrected by {shift_m:+.2f} m."
        places = {"bored_m": state.bored_m, "from_m": to_m - shift_m, "to_m": to_m}
        self._tell(Event("chainage_corrected", "info", text, {"length_m": shift_m, **places}))

    def _follow_stroke(self, stroke_mm: float, ring: float) -> None:
        state = self._state
        last_cut_s, current = state.strokes.time_s, state.open_slice
        if current and state.strokes.begins(state.time_s, state.bored_m, stroke_mm, ring):
            self._buffer_kept()
            before = self._buffer.summary(current, state.bored_m)
            totals = before.core * before.samples if before.samples else np.zeros(len(CORE))
            place = self.chainage_m, state.bored_m, state.time_s, last_cut_s
            share = current.covered_m, before.samples, tuple(totals.tolist())
            current.cuts.append(StrokeCut(ring, *place, *share))

    def _cross(self, distance_m: float, seen: bool) -> None:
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
            self._close_slice()
            if (at_m if seen else end_m) >= current.number // SLICES_PER_METRE + 1:
                self._close_metre()

    def _open_slice(self, at_m: float) -> OpenSlice:
        state = self._state
        number = math.floor(at_m / SLICE_M)
        state.open_slice = OpenSlice(number, state.next_metre, state.time_s, state.time_s)
        return state.open_slice

    def _buffer_kept(self) -> None:
        if self._kept and self._batch is not None:
            roles, values = self._batch
            first, last = self._kept[0], self._kept[-1]
            in_one_run = last - first + 1 == len(self._kept)
            rows = slice(first, last + 1) if in_one_run else np.array(self._kept)
            self._buffer.add(roles[rows, : len(CORE)], values[rows])
            self._kept.clear()

    def _fold(self) -> None:
        self._buffer_kept()
        if self._state.open_slice is not None:
            self._buffer.fold(self._state.open_slice, self._state.bored_m)

    def _close_slice(self) -> None:
        state = self._state
        self._fold()
        closed = state.open_slice.folded if state.open_slice else None
        cuts = tuple(state.open_slice.cuts) if state.open_slice else ()
        state.open_slice = None
        if closed is not None and (closed.samples or closed.covered_m):
            closed = replace(closed, cuts=cuts)
            state.recent_slices = [*state.recent_slices[1 - SLICES_PER_METRE :], closed]
            state.metre_slices.append(closed)
            self._out.slices.append(closed)

    def _close_metre(self, unconfirmed_m: float = 0.0) -> None:
        state = self._state
        slices, state.metre_slices = state.metre_slices, []
        state.next_metre += bool(slices)
        if any(s.samples for s in slices):
            stretch = metre_of(slices)
            stretch = replace(stretch, covered_m=max(stretch.covered_m - unconfirmed_m, 0.0))
            self._out.metres.append(state.history.assess(self._site, stretch))
            state.history.add(stretch)

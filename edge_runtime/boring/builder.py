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
from edge_runtime.boring.faults import distinct, loads_at_fault, with_faults
from edge_runtime.boring.gaps import LONGEST_INTERVAL_S, SHORTEST_GAP_S, is_gap, next_interval_s
from edge_runtime.boring.ground import is_weak
from edge_runtime.boring.levels import Core
from edge_runtime.boring.phases import GLANCE_S, KEEP, LIMITS, MISSING
from edge_runtime.boring.recalibration import Scales
from edge_runtime.boring.records import (
    CORE,
    CORE_ROLES,
    SLICE_M,
    SLICES_PER_METRE,
    Metre,
    Output,
    Phase,
    Stretch,
    StrokeCut,
)
from edge_runtime.boring.slicer import BUFFER_ROWS, OpenSlice, SampleBuffer
from edge_runtime.boring.stall import STALL
from edge_runtime.boring.stretches import merge, metre_of
from edge_runtime.common.arrays import Floats
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site

_RECKON_BY_SPEED_S = 600.0
_RESTING_GLANCE_S = 15.0  # while the cylinders stand too
_WORTH_TELLING_M = 0.05
_SPIKING = "channel_spiking"
_STAND_IN = Core(10_000.0, 2000.0, 5.0, math.nan, math.nan)
# Plain names, because looking up an enum's member is slow enough to show in the loop.
_IDLE, _FREE_PUSH, _RAMP_UP, _STEADY = Phase.IDLE, Phase.FREE_PUSH, Phase.RAMP_UP, Phase.STEADY


class MetreBuilder:
    def __init__(self, site: Site, snapshot: bytes | None = None) -> None:
        self._site = site
        self._cleaner = Cleaner(site)
        self._buffer, self._scales = SampleBuffer(site, self._cleaner), Scales(site)
        self._has_stroke = site.column_of("stroke") is not None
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
        """Those that stand now, and those that the last slice's own means showed."""
        state = self._state
        own = [f for part in state.recent_slices[-1:] for f in part.faults if f.code == _SPIKING]
        return distinct([*state.watch.faults.values(), *own])

    def snapshot(self) -> bytes:
        return stored.pack(self._state, *self._buffer.contents())

    def feed(self, time_s: Floats, values: Floats) -> Output:
        """Take samples in order: one column a channel, in its own unit, with NaN for no value."""
        if self._scales:
            values = self._as_declared(time_s, values)
        roles, past_limits = self._cleaner.roles(values)
        self._batch = roles, values
        state, kept, buffer = self._state, self._kept, self._buffer
        phases, face, odometer, watch = state.phases, state.face, state.odometer, state.watch
        stall = state.stall
        isnan = math.isnan
        rows = zip(time_s.tolist(), *roles.T.tolist(), strict=True)
        for row, sample in enumerate(rows):
            now_s, thrust, torque, rpm, speed, _, stroke, chainage, ring = sample
            lacking = isnan(now_s + thrust + torque + rpm + speed)
            if lacking and not self._can_do_without(now_s, Core(*sample[1:6]), past_limits[row]):
                continue
            if watch.still_glances and self._stays_frozen(now_s, sample[1:8]):
                continue
            dt_s = now_s - state.sound_time_s
            if dt_s != state.interval_s:
                self._note_gap(now_s)
            self._before_s, state.time_s = state.time_s, now_s
            state.sound_time_s = now_s
            if dt_s != state.interval_s:
                dt_s = self._judge_interval(dt_s, speed, stroke, chainage)
            if watch.no_value_s and not lacking:
                watch.has_values()
            state.unwatched_s += dt_s
            at_rest = not (rpm or speed) and phases.phase is state.shown_phase is _IDLE
            if at_rest and (
                state.unwatched_s < GLANCE_S
                or (state.unwatched_s < _RESTING_GLANCE_S and not abs(stroke - face.stroke_mm) > 2)
            ):
                state.stood_s += dt_s  # most of a log is this, and an occasional glance will do
                continue
            if state.unwatched_s >= watch.glance_s:
                self._glance(sample[1:8], lacking)
            if state.stood_s:
                dt_s, state.stood_s = dt_s + state.stood_s, 0.0

            if watch.blamed:
                thrust, torque, rpm, speed, stroke = self._stand_ins(Core(*sample[1:6]), stroke)
            moved_m = odometer.step(dt_s, speed, stroke, not face.resting)
            verdict = phases.step(dt_s, moved_m, thrust, torque, rpm, speed, stroke)
            phase = phases.phase
            if phase is _STEADY or phase is _RAMP_UP:
                on_new_ground = self._cut(moved_m, chainage)
                if on_new_ground:
                    self._follow_stroke(stroke, ring)
            else:
                on_new_ground = True
                face.rest(dt_s, phase is _FREE_PUSH, moved_m, stroke, chainage)
                if phase is _FREE_PUSH and phases.in_air and (face.behind_m or face.is_past_face):
                    phases.past_face = not face.behind_m
            if verdict == KEEP and watch.suspicious:
                verdict = LIMITS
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
        self._unrecorded(face.take_leap(at_the_end=True), add=True)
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
        # A fault that has cleared stays on its metre, but need not keep the cab waiting.
        spoiled = [n for n, s in enumerate(near) if loads_at_fault(s.faults)]
        near = near[spoiled[-1] + 1 :] if spoiled and not self.faults else near
        if not any(s.samples for s in near):
            return None
        faults = self.faults if loads_at_fault(self.faults) else ()
        window = replace(with_faults(self._site, merge(near), faults), length_m=1.0, warned=False)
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

    def _as_declared(self, time_s: Floats, values: Floats) -> Floats:
        state = self._state
        read_m = np.append(state.scaled_at_m, self._cleaner.roles(values)[0][:, -2])
        at_m = read_m[np.maximum.accumulate(np.where(np.isnan(read_m), 0, range(len(read_m))))]
        state.scaled_at_m = float(at_m[-1])
        return self._cleaner.rescaled(values, self._scales.at(time_s, at_m[1:]))

    def _note_gap(self, now_s: float) -> None:
        state = self._state
        if is_gap(now_s - state.time_s, state.interval_s):
            self._end_span(state.time_s)
            state.span_from_s = state.time_s = now_s

    def _glance(self, roles: tuple[float, ...], lacking: bool) -> None:
        site, state = self._site, self._state
        face, watch, core = state.face, state.watch, Core(*roles[:5])
        dt_s, state.unwatched_s = state.unwatched_s, 0.0
        if not (core.thrust or core.torque or core.rpm or core.speed or watch.faults):
            watch.place_m = math.nan
            return
        if not (watch.is_frozen(site, dt_s, roles) or lacking):
            watch.look(
                site, dt_s, core, roles[5] / 1000 if self._has_stroke else roles[6], state.phases
            )
        if face.has_chainage and not face.resting:
            speed = min(core.speed, core.penetration * core.rpm or math.inf)  # either may spike
            watch.follow(site, speed * dt_s / 60_000, face.reading_m, face.doubt_over_m)

    def _stays_frozen(self, now_s: float, roles: tuple[float, ...]) -> bool:
        watch = self._state.watch
        if "frozen" in watch.faults and watch.is_frozen(self._site, 0.0, roles):
            self._pass_over(now_s, MISSING)
            return True
        return False

    def _can_do_without(self, now_s: float, core: Core, past_limit: bool) -> bool:
        """One load with no value is a fault of that channel alone, once it has lasted."""
        state = self._state
        if math.isnan(now_s):
            return False
        if "value" in state.watch.faults and not math.isnan(core.rpm + core.speed):
            lacking = [role for role in CORE_ROLES[:2] if math.isnan(getattr(core, role))]
            if len(lacking) == 1 and lacking[0] in state.watch.blamed:
                return True
        dt_s = now_s - state.time_s
        state.watch.no_value(self._site, min(dt_s, LONGEST_INTERVAL_S) if dt_s > 0 else 0.0, core)
        self._pass_over(now_s, LIMITS if past_limit else MISSING)
        return False

    def _stand_ins(self, core: Core, stroke_mm: float) -> tuple[float, ...]:
        """Thrust, torque, rpm, speed and stroke by which to follow the face through a fault."""
        state = self._state
        blamed, phases = state.watch.blamed, state.phases
        thrust, torque, rpm, speed, penetration = core
        if "speed" in blamed and not blamed & {"penetration", "rpm"}:
            speed = penetration * rpm if self._site.column_of("penetration") is not None else speed
        moving = speed >= self._site.boring.min_speed_mm_min
        usual = phases.usual if phases.usual.torque else _STAND_IN
        if {"thrust", "torque"} <= blamed:
            thrust, torque = usual.thrust * moving, usual.torque * moving
        elif "thrust" in blamed:  # a third of the thrust is friction, which takes no torque
            thrust = usual.thrust * math.sqrt(torque / usual.torque) * moving
        elif "torque" in blamed:
            torque = usual.torque * (thrust / usual.thrust) ** 2
        if "rpm" in blamed:
            rpm = _STAND_IN.rpm * (moving and torque > 0)
        return thrust, torque, rpm, speed, math.nan if "stroke" in blamed else stroke_mm

    def _end_span(self, end_s: float) -> None:
        state = self._state
        if end_s > state.span_from_s:
            self._out.spans.append((state.span_from_s, end_s, state.shown_phase))
        state.span_from_s = end_s

    def _pass_over(self, now_s: float, rule: int) -> None:
        """A sample that is frozen, or lacks a core value, counts as not recorded."""
        state = self._state
        self._note_gap(now_s)
        self._before_s, state.time_s = state.time_s, now_s
        if state.open_slice is not None and not state.face.resting:
            state.open_slice.removed[rule] += 1
        brief = 0 <= now_s - state.sound_time_s < SHORTEST_GAP_S
        self._announce(state.shown_phase if brief else Phase.UNKNOWN)

    def _unrecorded(self, length_m: float, add: bool = False) -> None:
        """Tell of ground that was bored during the last gap."""
        state = self._state
        state.bored_m += length_m * add
        if length_m > _WORTH_TELLING_M:
            text = f"{length_m:.2f} m were bored with no recording."
            details = {"length_m": length_m, "from_s": state.gap_s[0], "to_s": state.gap_s[1]}
            self._tell(Event("ground_unrecorded", "warning", text, {**details}))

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
        if unseen_m or math.isnan(state.face.leap_from_m):
            state.gap_s = state.time_s - (dt_s if dt_s > 0 else 0.0), state.time_s
        self._unrecorded(unseen_m)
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
        if face.leap_m:
            self._unrecorded(face.take_leap(), add=True)
        if state.watch.faults and state.open_slice is not None:
            faults = state.watch.faults.values()
            state.open_slice.faults = distinct([*state.open_slice.faults, *faults])
        return True

    def _relabel(self, correction_m: float) -> None:
        """The face's label has just moved this far forward, and the face itself has not."""
        state = self._state
        self._close_slice()
        self._close_metre()
        self._cross(0.0, seen=True)
        if state.face.leap_m:  # it will be told as ground that was not recorded
            return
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
            before = state.recent_slices[1 - SLICES_PER_METRE :]
            closed = replace(closed, cuts=cuts, warned=self._ends_a_seam([*before, closed]))
            state.recent_slices = [*before, closed]
            state.metre_slices.append(closed)
            self._out.slices.append(closed)

    def _ends_a_seam(self, slices: list[Stretch]) -> bool:
        """Whether the cab now warns of weak ground that the metre before was not marked for."""
        state = self._state
        if state.next_metre - state.warned_metre <= 1:
            return False
        near = [s for s in slices if s.samples and s.bored_m > state.bored_m - 1]
        total = sum(s.samples for s in near)
        core = sum((s.core * (s.samples / total) for s in near), np.zeros(len(CORE)))
        return bool(near and is_weak(self._site, core.tolist(), state.history.normal))

    def _close_metre(self, unconfirmed_m: float = 0.0) -> None:
        state = self._state
        slices, state.metre_slices = state.metre_slices, []
        state.next_metre += bool(slices)
        if any(s.samples for s in slices):
            stretch = with_faults(self._site, metre_of(slices))
            stretch = replace(stretch, covered_m=max(stretch.covered_m - unconfirmed_m, 0.0))
            self._out.metres.append(metre := state.history.assess(self._site, stretch))
            state.history.add(stretch)
            if metre.weak_ground:
                state.warned_metre = stretch.metre

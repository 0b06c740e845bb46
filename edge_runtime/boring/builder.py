"""Samples in, metres out.

Each sample, or each run of like ones, steps the odometer, the phases and the face position in turn,
so how the rows are cut into batches cannot matter. Only the trimming and averaging work on arrays,
and always on the same rows: those of one slice.
"""

import math

import numpy as np

from edge_runtime.boring import state as stored
from edge_runtime.boring.cleaning import Cleaner
from edge_runtime.boring.faults import distinct
from edge_runtime.boring.gaps import LONGEST_INTERVAL_S, SHORTEST_GAP_S, is_gap, next_interval_s
from edge_runtime.boring.grid import MetreGrid
from edge_runtime.boring.levels import Core
from edge_runtime.boring.phases import (
    AT_REST,
    FREE_PUSH,
    IDLE,
    KEEP,
    LIMITS,
    MISSING,
    RAMP_UP,
    STEADY,
)
from edge_runtime.boring.recalibration import Scales
from edge_runtime.boring.records import (
    CORE_ROLES,
    SLICE_M,
    Metre,
    Output,
    Phase,
)
from edge_runtime.boring.runs import LONGEST_STEP_S, Batch, Run, Sample
from edge_runtime.boring.slicer import SampleBuffer
from edge_runtime.boring.stall import STALL
from edge_runtime.boring.stand_ins import stand_ins
from edge_runtime.common.arrays import Flags, Floats
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site

_RECKON_BY_SPEED_S = 600.0
_WORTH_TELLING_M = 0.05
_SPIKING = "channel_spiking"
_IN_RUNS = (STEADY, IDLE)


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
        self._grid = MetreGrid(site, self._state, self._buffer)
        self._before_s = math.nan  # the time of the sample before this one

    @property
    def phase(self) -> Phase:
        return self._state.shown_phase

    @property
    def chainage_m(self) -> float:
        """Of the face; before any rock is cut, the last reading. NaN where there is neither."""
        face = self._state.face
        return self._state.forward * (face.reading_m if math.isnan(face.at_m) else face.at_m)

    @property
    def unconfirmed_m(self) -> float:
        """The chainage that the PLC sends, while it is not yet believed of the face; else NaN."""
        face = self._state.face
        apart = abs(face.reading_m - face.at_m) >= 0.5 and face.reading_m and not face.behind_m
        return self._state.forward * face.reading_m if apart else math.nan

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
        state, grid = self._state, self._grid
        grid.batch = roles, values
        batch = Batch(time_s, roles, state.run.last if state.run else None)
        row, rows = 0, len(time_s)
        while row < rows:
            if run := state.run:
                first, row = row, run.gather(batch, row)
                if run.totals:
                    grid.keep(range(first, row))
                if run.is_full:
                    self._begin_run(run.last, self._end_run())
                    continue
                if row == rows:
                    break
                self._end_run()
            sample = batch.samples[row].tolist()
            if self._take(sample, row, past_limits) and state.shown_phase in _IN_RUNS:
                self._begin_run(sample)
            row += 1
        grid.buffer_kept()
        grid.batch = None
        return self._take_output()

    def enter_chainage(self, chainage_m: float) -> Output:
        """Say where the face is now. With no chainage channel, the stroke counts on from there."""
        self._end_run()
        face = self._state.face
        before_m, face.at_m = face.at_m, self._state.forward * chainage_m
        face.error_m = face.behind_m = 0.0
        if not math.isnan(before_m) and face.at_m != before_m:
            self._relabel(face.at_m - before_m)
        return self._take_output()

    def finish(self) -> Output:
        """Close the metre in progress, at the end of a log or a drive."""
        self._end_run()
        face = self._state.face
        self._end_span(self._state.time_s)
        self._unrecorded(face.take_leap(at_the_end=True), add=True)
        self._grid.close_slice()
        # Its end was never reached, so only ground that the chainage has confirmed counts as seen.
        self._grid.close_metre(
            unconfirmed_m=max(face.at_m - face.reading_m, 0.0) if face.has_chainage else 0.0
        )
        return self._take_output()

    def provisional(self) -> Metre | None:
        """The last metre of boring, up to the face."""
        return self._grid.provisional(self.faults)

    def _take(self, sample: Sample, row: int, past_limits: Flags) -> bool:
        """One sample by itself. True where it was whole, so that others may go on from it."""
        state, watch = self._state, self._state.watch
        now_s, thrust, torque, rpm, speed, _, stroke, chainage, _ = sample
        lacking = math.isnan(now_s + thrust + torque + rpm + speed)
        if lacking and not self._can_do_without(now_s, Core(*sample[1:6]), past_limits[row]):
            return False
        if watch.still_glances and self._stays_frozen(now_s, sample[1:8]):
            return False
        dt_s = now_s - state.sound_time_s
        if dt_s != state.interval_s:
            self._note_gap(now_s)
        self._before_s, state.time_s, state.sound_time_s = state.time_s, now_s, now_s
        if dt_s != state.interval_s:
            dt_s = self._judge_interval(dt_s, speed, stroke, chainage)
        if watch.no_value_s and not lacking:
            watch.has_values()
        verdict = self._step(dt_s, sample, sample, lacking)
        if verdict == KEEP:
            self._grid.keep(range(row, row + 1))
        elif verdict >= 0 and state.open_slice is not None:
            state.open_slice.removed[verdict] += 1
        return not lacking

    def _step(self, dt_s: float, sample: Sample, last: Sample, lacking: bool = False) -> int:
        """Move the watch, the phases and the face on by this long, and judge the sample.

        Of a run, `sample` is the mean. The watch is shown its `last` sample as it was read.
        """
        state = self._state
        phases, face, watch, stall = state.phases, state.face, state.watch, state.stall
        state.unwatched_s += dt_s
        if state.unwatched_s >= watch.glance_s:
            self._glance(last, lacking)
        _, thrust, torque, rpm, speed, _, stroke, chainage, ring = sample
        if watch.blamed:
            thrust, torque, rpm, speed, stroke = stand_ins(
                self._site, watch.blamed, phases.usual, Core(*sample[1:6]), stroke
            )
        moved_m = state.odometer.step(dt_s, speed, stroke, not face.resting)
        verdict = phases.step(dt_s, moved_m, thrust, torque, rpm, speed, stroke)
        phase, placed = phases.phase, True
        if phase is STEADY or phase is RAMP_UP:
            if placed := self._cut(moved_m, chainage):
                self._grid.follow_stroke(stroke, ring)
        else:
            face.rest(dt_s, phase is FREE_PUSH, moved_m, stroke, chainage)
            if phase is FREE_PUSH and phases.in_air and (face.behind_m or face.is_past_face):
                phases.past_face = not face.behind_m
        if verdict == KEEP and watch.suspicious:
            verdict = LIMITS
        if (verdict >= 0 or stall.unmoved_s) and stall.step(dt_s, verdict, state.bored_m):
            self._tell(STALL)
        if phase is not state.shown_phase or watch.raised:
            self._announce(phase)
        return AT_REST if verdict == KEEP and not placed else verdict

    def _begin_run(self, after: Sample, last_run_s: float = 0.0) -> None:
        """Where the samples that follow may well be like this one."""
        state = self._state
        phase, watch, rules = state.shown_phase, state.watch, self._site.boring
        if not (state.phases.is_settled and watch.at_ease) or state.interval_s > LONGEST_STEP_S:
            return
        if phase is IDLE:
            state.run = Run.at_rest(after, rules, 0.0 if watch.has_seen_odd else last_run_s)
        elif phase is STEADY and state.open_slice is not None and state.face.is_settled:
            level = state.phases.level
            # Half the way at most, so that a slice ends at its own sample.
            halfway_s = (state.open_slice.end_m - state.face.at_m) / 2 * 60_000 / level.speed
            length_s = min(watch.glance_s - state.unwatched_s, halfway_s)
            if length_s > state.interval_s:
                state.run = Run.steady(after, rules, level, length_s)

    def _end_run(self) -> float:
        """Gives how long it lasted."""
        state = self._state
        run, state.run = state.run, None
        if run is None or not run.samples:
            return 0.0
        dt_s = run.last[0] - state.time_s
        self._before_s = state.time_s = state.sound_time_s = run.last[0]
        self._step(dt_s, run.mean, run.last)
        return dt_s

    def _take_output(self) -> Output:
        out, self._grid.out = self._grid.out, Output()
        return out

    def _tell(self, event: Event) -> None:
        self._grid.out.events.append((self._state.time_s, event))

    def _announce(self, phase: Phase) -> None:
        state = self._state
        if phase is not state.shown_phase:
            self._end_span(self._before_s)
            state.shown_phase = phase
            self._grid.out.phase_changes.append((state.time_s, phase))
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

    def _glance(self, sample: Sample, lacking: bool) -> None:
        site, state = self._site, self._state
        _, thrust, torque, rpm, speed, penetration, stroke, chainage, _ = sample
        face, watch, core = state.face, state.watch, Core(thrust, torque, rpm, speed, penetration)
        dt_s, state.unwatched_s = state.unwatched_s, 0.0
        if not (thrust or torque or rpm or speed or watch.faults):
            watch.place_m = math.nan
            return
        if not (watch.is_frozen(site, dt_s, sample[1:8]) or lacking):
            place_m = stroke / 1000 if self._has_stroke else chainage
            watch.look(site, dt_s, core, place_m, state.phases)
        if face.has_chainage and not face.resting:
            speed = min(speed, penetration * rpm or math.inf)  # either may spike
            watch.follow(site, speed * dt_s / 60_000, face.reading_m, face.doubt_over_m)

    def _stays_frozen(self, now_s: float, roles: Sample) -> bool:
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

    def _end_span(self, end_s: float) -> None:
        state = self._state
        if end_s > state.span_from_s:
            self._grid.out.spans.append((state.span_from_s, end_s, state.shown_phase))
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
            steady = state.phases.phase is STEADY and 0 < dt_s < _RECKON_BY_SPEED_S
            if math.isnan(reckoned_m) and steady and speed > 0:
                reckoned_m = state.phases.level.speed * dt_s / 60_000
        if state.face.leaps_to(chainage):  # going on from the last leap proves that one
            self._unrecorded(state.face.take_leap(at_the_end=True), add=True)
        unseen_m = state.face.cross_gap(dt_s, reckoned_m, chainage)
        self._grid.cross(unseen_m, seen=False)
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
            self._grid.cross(crossed_m, seen)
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
            self._grid.cross(gained_m, seen=True)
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
        self._grid.close_slice()
        self._grid.close_metre()
        self._grid.cross(0.0, seen=True)
        if state.face.leap_m:  # it will be told as ground that was not recorded
            return
        shift_m, to_m = state.forward * correction_m, state.forward * state.face.at_m
        text = f"The chainage was corrected by {shift_m:+.2f} m."
        places = {"bored_m": state.bored_m, "from_m": to_m - shift_m, "to_m": to_m}
        self._tell(Event("chainage_corrected", "info", text, {"length_m": shift_m, **places}))

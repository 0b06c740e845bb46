"""Moves the face by each tick, and hands the ground that it leaves behind on to be made metres."""

import math

from edge_runtime.boring.cleaning import Cleaner
from edge_runtime.boring.faults import distinct
from edge_runtime.boring.grid import Ends, Grid
from edge_runtime.boring.leap import LEAP_M, LEAP_PROVED_M, Leap
from edge_runtime.boring.means import stretches_of
from edge_runtime.boring.phases import FREE_PUSH, RAMP_UP, STEADY
from edge_runtime.boring.position import JITTER_M, SLACK_M
from edge_runtime.boring.records import CORE, Metre, Output, Phase, StrokeCut
from edge_runtime.boring.state import State
from edge_runtime.boring.stretches import labelled
from edge_runtime.boring.ticks import Tick
from edge_runtime.boring.walked import is_walked
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site

_WORTH_TELLING_M = 0.05
_LEAST_GAIN_M = 1e-12


class Placer:
    def __init__(self, site: Site, cleaner: Cleaner, state: State) -> None:
        self._site, self._cleaner, self._state = site, cleaner, state
        self._has_chainage = site.column_of("chainage") is not None
        self.grid = Grid(state.face, state.part)

    @property
    def is_walked(self) -> bool:
        """Whether the site declares that there is no rock where the face is."""
        face = self._state.face
        return face.labelled and is_walked(self._site, self._state.forward * face.at_m)

    def step(self, tick: Tick, was: Phase, phase: Phase) -> float:
        """Gives the new rock cut, which is more than 0 wherever the head is cutting it."""
        state = self._state
        face, moved_m, turning = state.face, tick.moved_m, tick.turning
        cutting = phase is STEADY or phase is RAMP_UP
        face.read(tick.chainage_m, cutting, tick.back_m)
        if face.unseen_most_m:
            self._unseen(face.unseen_by_chainage(tick.chainage_m))
        if face.is_new and not face.labelled and self.grid.part:
            self._label()
        if cutting:
            gained_m = self._advance(tick, moved_m, seen=True)
            if phase is STEADY and (face.past_face or face.light_m):
                face.bores_steadily(state.push.in_air)
            return gained_m
        if phase is not FREE_PUSH:
            if moved_m and (was is STEADY or was is RAMP_UP):  # it stopped within this tick
                self._advance(tick, moved_m, seen=True)
            face.rest()
        elif face.past_face and (turning or face.unbroken) and self.grid.part:  # it is walked
            self._advance(tick, moved_m, seen=False)
        else:
            face.push(moved_m, turning)
            if face.past_face and not turning:  # a walk begins, with the head still
                self._advance(tick, 0.0, seen=False)
        return 0.0

    def _advance(self, tick: Tick, moved_m: float, seen: bool) -> float:
        state, grid, time_s = self._state, self.grid, tick.time_s
        face = state.face
        seen = seen and not (self._site.boring.walked and self.is_walked)
        if face.pushed_m or not face.unbroken or grid.part is None:
            crossed_m, described = face.arrive(self._has_chainage)
            self._cross(crossed_m, seen and described, time_s)
        if face.behind_m:
            return face.advance(moved_m)
        if seen:
            self._follow_stroke(tick)
        gained_m = face.advance(moved_m)
        self._cross(gained_m, seen, time_s)
        if face.is_new and (correction_m := face.compare()):
            self._relabel(correction_m)
        if state.leap and face.bored_m > state.leap.bored_m + LEAP_PROVED_M:
            self._end_leap()
        if state.beliefs.blamed and grid.part:
            grid.part.faults = distinct([*grid.part.faults, *state.beliefs.events])
        return (gained_m or _LEAST_GAIN_M) if seen else 0.0

    def _cross(self, distance_m: float, seen: bool, time_s: float) -> None:
        state = self._state
        if not seen:
            state.uncut_m += distance_m
        elif state.uncut_m:
            self._tell_uncut(state.face.bored_m - distance_m)
        self.grid.cross(distance_m, seen, time_s)

    def _tell_uncut(self, bored_m: float) -> None:
        length_m, self._state.uncut_m = self._state.uncut_m, 0.0
        if length_m >= SLACK_M:
            text = f"The machine advanced {length_m:.2f} m without cutting rock."
            details: dict[str, str | float] = {"length_m": length_m, "bored_m": bored_m}
            self._state.tell(Event("ground_uncut", "warning", text, details))

    def _follow_stroke(self, tick: Tick) -> None:
        state = self._state
        face, last_cut_s = state.face, state.strokes.time_s
        if state.strokes.begins(tick.time_s, face.bored_m, tick.stroke_mm, tick.ring):
            chainage_m = state.forward * face.at_m if face.labelled else math.nan
            place = chainage_m, face.bored_m, tick.first_s, last_cut_s
            part = self.grid.close(Ends.PART, tick.time_s)
            part.cut = StrokeCut(state.strokes.ring, *place, 0.0, 0, (0.0,) * len(CORE))

    def after_gap(self, tick: Tick, gap_s: float, reckoned_m: float) -> None:
        state = self._state
        state.face.is_new = False
        state.face.read(tick.chainage_m, cutting=True)
        if self.grid.part:
            unseen_m = state.face.after_gap(gap_s, reckoned_m)
            state.gap_s = tick.time_s - (gap_s if gap_s > 0 else 0.0), tick.time_s
            self._unseen(unseen_m + state.face.unseen_by_chainage(tick.chainage_m, unseen_m))

    def _unseen(self, length_m: float) -> None:
        """Ground that was bored during the last gap."""
        if not length_m:
            return
        state, face = self._state, self._state.face
        if state.leap and length_m > LEAP_M:  # going on from the last leap proves that one
            self._end_leap()
        face.move(length_m)
        face.behind_m = face.error_m = face.unconfirmed_m = 0.0
        self.grid.cross(length_m, False, state.clock.time_s)
        text = f"{length_m:.2f} m were bored with no recording."
        times = {"from_s": state.gap_s[0], "to_s": state.gap_s[1]}
        details: dict[str, str | float] = {"length_m": length_m, "bored_m": face.bored_m, **times}
        event = Event("ground_unrecorded", "warning", text, details)
        if length_m > LEAP_M:
            self.settle()
            state.leap = Leap.told_by(event, state.clock.time_s)
        elif length_m > _WORTH_TELLING_M:
            state.tell(event)

    def _end_leap(self) -> None:
        """What was bored after it may now be handed out."""
        self.settle()
        state = self._state
        if state.leap:
            state.out.extend(state.leap.held)
            state.leap = None

    def _relabel(self, correction_m: float) -> None:
        """The face's label moves this far forward, and the face itself does not."""
        state, face = self._state, self._state.face
        face.at_m += correction_m
        face.agree()
        part = self.grid.close(Ends.METRE, state.clock.time_s)
        if (leap := state.leap) and correction_m < -leap.length_m / 2:  # it was a wild reading
            self.settle()
            face.bored_m = part.bored_m = face.bored_m - leap.length_m
            leap.undo(state.forward * round(correction_m))
            state.metre.recent = []
            history = state.metre.history
            history.recent = [row for row in history.recent if row[0] < face.bored_m]
            self._end_leap()
            return
        shift_m, to_m = state.forward * correction_m, state.forward * face.at_m
        text = f"The chainage was corrected by {shift_m:+.2f} m."
        places = {"bored_m": face.bored_m, "from_m": to_m - shift_m, "to_m": to_m}
        state.tell(Event("chainage_corrected", "info", text, {"length_m": shift_m, **places}))

    def _label(self) -> None:
        """The first chainage has come, after rock was cut."""
        state, face = self._state, self._state.face
        part = self.grid.part
        if part and not part.number and not face.is_away:  # the drive does begin at 0
            face.labelled = part.labelled = True
        else:
            face.at_m, face.labelled = face.reading_m, True
            self.grid.close(Ends.METRE, state.clock.time_s)
        face.is_new = False
        face.agree()
        self.settle()
        start_m = state.out.start_m = state.forward * (face.at_m - face.bored_m)
        metre = state.metre
        metre.slices = [labelled(one, state.forward, start_m) for one in metre.slices]
        metre.recent = [labelled(one, state.forward, start_m) for one in metre.recent]

    def enter(self, at_m: float) -> None:
        face = self._state.face
        face.error_m = face.behind_m = 0.0
        if self.grid.part is None:
            face.at_m, face.labelled = at_m, True
        elif at_m != face.at_m:
            self._relabel(at_m - face.at_m)
            self.settle()

    def finish(self) -> None:
        state, face = self._state, self._state.face
        self._tell_uncut(face.bored_m)
        if self.grid.part:
            self.grid.close(Ends.SLICE, state.clock.time_s)
        self._end_leap()
        # Its end was never reached, so only ground that the chainage has confirmed counts as seen.
        unconfirmed_m = face.at_m - face.reading_m - JITTER_M
        lags = unconfirmed_m > 0 and not face.is_away
        state.metre.close(self._site, state.out, unconfirmed_m if lags else 0.0)

    def settle(self) -> None:
        """Make slices and metres of the parts that have ended."""
        state, grid = self._state, self.grid
        parts, grid.closed = grid.closed, []
        if parts:
            out = state.leap.held if state.leap else state.out
            stretches = stretches_of(self._site, self._cleaner, parts)
            for part, one in zip(parts, stretches, strict=True):
                state.metre.take(self._site, part, one, out)
        if grid.part:
            grid.part.own_rows()

    def provisional(
        self, faults: tuple[Event, ...], held: tuple[bool, bool] | None
    ) -> Metre | None:
        if (part := self.grid.part) is None:
            return None
        (stretch,) = stretches_of(self._site, self._cleaner, [part])
        return self._state.metre.up_to_face(self._site, part, stretch, faults, held)

    def take_output(self) -> Output:
        out, self._state.out = self._state.out, Output()
        return out

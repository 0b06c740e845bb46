"""Samples in, metres out: a pipeline on one clock.

    clean     cleaning.py   markers, limits and units
    ticks     ticks.py      fixed steps of sample time, so that batching cannot matter
    measure   odometer.py   how far the head moved, by speed and stroke
    check     checks.py     a table of pure checks
    believe   belief.py     which marks have lasted long enough to be faults
    phase     phases.py     a table of transitions, on the channels that are believed
    place     position.py   that advance, steered by the chainage; grid.py cuts the ground in parts
    means     means.py      over the raw samples of each part
    judge     metres.py     slices, metres and their warnings

The first two and the means work on arrays. The rest are recurrences, which `stepping.py` takes each
tick through. What they learn of the machine, in `learned.py`, is the only feedback.
"""

import math
from collections.abc import Mapping

import numpy as np

from edge_runtime.boring import state as stored
from edge_runtime.boring.checks import row_marks
from edge_runtime.boring.cleaning import CHAINAGE, Cleaner
from edge_runtime.boring.faults import distinct
from edge_runtime.boring.placing import Placer
from edge_runtime.boring.recalibration import Scales
from edge_runtime.boring.records import CORE, Metre, Output, Phase
from edge_runtime.boring.stepping import Stepper
from edge_runtime.boring.ticks import Ticks
from edge_runtime.common.arrays import Floats
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site


class MetreBuilder:
    def __init__(self, site: Site, snapshot: bytes | None = None) -> None:
        self._site, self._cleaner, self._scales = site, Cleaner(site), Scales(site)
        state = self._state = stored.unpack(snapshot, site) if snapshot else stored.State.new(site)
        self._placer = Placer(site, self._cleaner, state)
        self._stepper = Stepper(site, state, self._placer)
        self._warned: tuple[bool, bool] | None = None  # as the cab was last told

    @property
    def phase(self) -> Phase:
        return self._state.clock.phase

    @property
    def chainage_m(self) -> float:
        """Of the face; before any rock is cut, the last reading. NaN where there is neither."""
        face = self._state.face
        return self._state.forward * (face.at_m if face.labelled else face.reading_m)

    @property
    def unconfirmed_m(self) -> float:
        """The chainage that the PLC sends, while it is not yet believed of the face; else NaN."""
        face = self._state.face
        stale = face.reading_m == face.agreed_m  # as one is that moves only once in a stroke
        in_doubt = face.labelled and ((face.is_away and not stale) or self._state.leap is not None)
        return self._state.forward * face.reading_m if in_doubt else math.nan

    @property
    def bored_m(self) -> float:
        return self._state.face.bored_m

    @property
    def faults(self) -> tuple[Event, ...]:
        """Those that stand now, and any that the last slice's own samples showed."""
        last = self._state.metre.recent[-1:]
        own = [f for part in last for f in part.faults if f.code == "channel_spiking"]
        return distinct([*self._state.beliefs.events, *own])

    def snapshot(self) -> bytes:
        self._state.part = self._placer.grid.part
        return stored.pack(self._state)

    def expect(self, usual: Mapping[str, float] | None) -> None:
        """The usual loads that a model brings. They serve until this drive has its own."""
        self._state.metre.history.expect(usual)

    def feed(self, time_s: Floats, values: Floats) -> Output:
        """Take samples in order: one column a channel, in its own unit, with NaN for no value."""
        if (untimed := np.isnan(time_s)).any():
            time_s, values = time_s[~untimed], values[~untimed]
        if len(time_s):
            values = self._as_declared(time_s, values) if self._scales else values
            if not self._state.open_tick.absorbs(time_s, values):
                self._take(time_s, values)
        return self._placer.take_output()

    def replay(self, time_s: Floats, values: Floats) -> None:
        """Samples whose output is stored. Another release may not have ended a slice in them, so
        any that ends now is handed out with the next samples."""
        out = self.feed(time_s, values)
        self._state.out = Output(out.slices, out.metres, start_m=out.start_m)

    def enter_chainage(self, chainage_m: float) -> Output:
        """Say where the face is now. With no chainage channel, the stroke counts on from there."""
        self._end_tick()
        self._placer.enter(self._state.forward * chainage_m)
        return self._placer.take_output()

    def finish(self) -> Output:
        """Close the metre in progress, at the end of a log or a drive."""
        self._end_tick()
        self._state.clock.end_span(self._state.clock.time_s, self._state.out)
        self._placer.finish()
        return self._placer.take_output()

    def provisional(self) -> Metre | None:
        """The last metre of boring, up to the face."""
        metre = self._placer.provisional(self.faults, self._warned)
        if metre is not None:
            self._warned = bool(metre.weak_ground), metre.high_friction
        return metre

    def _end_tick(self) -> None:
        if self._state.open_tick.time_s:
            self._take(np.empty(0), np.empty((0, len(self._site.channels))), closing=True)

    def _take(self, time_s: Floats, values: Floats, closing: bool = False) -> None:
        carry, site = self._state.open_tick, self._site
        time_s, values = carry.joined(time_s, values)
        roles, past_limits = self._cleaner.roles(values)
        ticks = Ticks(time_s, roles, carry, site.boring.min_speed_mm_min, closing)
        carry.keep(time_s, values, roles, ticks.rows)
        core, step = np.column_stack([roles[:, : len(CORE)], past_limits]), self._stepper.step
        for tick in ticks.marked(row_marks(site, ticks.core)):
            step(tick, core, values)
        self._placer.settle()

    def _as_declared(self, time_s: Floats, values: Floats) -> Floats:
        state = self._state
        read_m = np.append(state.scaled_at_m, self._cleaner.roles(values)[0][:, CHAINAGE])
        at_m = read_m[np.maximum.accumulate(np.where(np.abs(read_m) > 0, range(len(read_m)), 0))]
        state.scaled_at_m = float(at_m[-1])
        return self._cleaner.rescaled(values, self._scales.at(time_s, at_m[1:], state.rescaled))

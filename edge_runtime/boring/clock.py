"""Sample time, as the ticks go by: its gaps, and which phase was recorded when."""

import math
from dataclasses import dataclass

from edge_runtime.boring.gaps import is_gap, next_interval_s
from edge_runtime.boring.records import Output, Phase
from edge_runtime.boring.ticks import Tick


@dataclass(slots=True)
class Clock:
    time_s: float = math.nan  # of the last tick
    sound_s: float = math.nan  # of the last that had its core values
    interval_s: float = 30.0  # between samples, as learned
    phase: Phase = Phase.UNKNOWN  # as last told
    span_from_s: float = math.nan  # since when that has been recorded with no gap

    def take(self, tick: Tick, out: Output) -> None:
        step_s, dt_s = tick.first_s - self.time_s, tick.time_s - self.time_s
        if step_s != self.interval_s:
            if is_gap(step_s, self.interval_s):
                self.end_span(self.time_s, out)
                self.span_from_s, dt_s = tick.first_s, 0.0
            rows = tick.end - tick.first
            self.interval_s = dt_s / rows if rows > 1 else next_interval_s(step_s, self.interval_s)
        self.time_s, tick.dt_s = tick.time_s, dt_s

    def show(self, phase: Phase, tick: Tick, out: Output) -> None:
        """A phase begins with the sample that shows it. That stands for the time since the last."""
        if phase is not self.phase and not tick.cut_short:
            self.end_span(tick.before_s, out)
            self.phase = phase
            out.phase_changes.append((tick.time_s, phase))

    def end_span(self, end_s: float, out: Output) -> None:
        if end_s > self.span_from_s:
            out.spans.append((self.span_from_s, end_s, self.phase))
            self.span_from_s = end_s

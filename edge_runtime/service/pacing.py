"""When to poll, and when to commit. Time is an argument throughout."""

import math
from collections import deque

from edge_runtime.live.state import PollTiming

MOST_LOST_S = 5.0  # of sample time, in a power cut
_HAND_OVER_S = 4.5
_AFTER_LOST_POLL_S = (0.1, 1.0)
_CLOCK_JITTER_S = 1.1  # how far a clock that shows whole seconds can seem to run ahead


class PollSchedule:
    """Polls keep to a grid. A late one is made up for, unless the next is due as well."""

    def __init__(self, interval_s: float, now_s: float) -> None:
        self._interval_s = interval_s
        self.due_s = now_s
        self._polls = self._lost = self._missed = 0
        self._last_s = self._longest_s = math.nan

    @property
    def timing(self) -> PollTiming:
        return PollTiming(self._polls, self._lost, self._missed, self._last_s, self._longest_s)

    def polled(self, began_s: float, ended_s: float, answered: bool) -> None:
        missed = int(max(began_s - self.due_s, 0.0) / self._interval_s)
        self._polls += 1
        self._missed += missed
        if answered:
            self._last_s = ended_s - began_s
            self._longest_s = max(self._last_s, self._longest_s)
            self.due_s += (missed + 1) * self._interval_s
        else:
            self._lost += 1
            soonest_s, latest_s = _AFTER_LOST_POLL_S
            self.due_s = max(began_s + min(max(self._interval_s, soonest_s), latest_s), ended_s)


class CommitPace:
    """Keeps what is not yet on the device within MOST_LOST_S of sample time."""

    def __init__(self, interval_s: float, last_time_s: float) -> None:
        self._step_s, self._time_s = interval_s, last_time_s
        self._quiet_s = min(max(2.5 * interval_s, 0.3), _HAND_OVER_S)
        self._held_s = 0.0  # sample time not yet handed to the writer
        self._held_since_s, self._sample_at_s = math.inf, -math.inf
        # For each batch being written: the sample after it, its sample time, and when it began.
        self._in_flight: deque[tuple[int, float, float]] = deque(maxlen=8)

    def sampled(self, time_s: float, now_s: float) -> None:
        step_s, self._time_s = time_s - self._time_s, time_s
        self._step_s = step_s if 0 <= step_s < MOST_LOST_S else MOST_LOST_S
        self._held_s += self._step_s
        began_s = max(self._sample_at_s, now_s - self._step_s)
        self._held_since_s = min(self._held_since_s, began_s)
        self._sample_at_s = now_s

    @property
    def due_s(self) -> float:
        """When to hand over: at once if one more sample would be too many, else when they stop."""
        if self._held_since_s == math.inf:
            return math.inf
        if self._held_s + self._step_s > _HAND_OVER_S:
            return -math.inf
        return min(self._sample_at_s + self._quiet_s, self._held_since_s + _HAND_OVER_S)

    def handed_over(self, next_sample: int) -> None:
        if self._held_since_s < math.inf:
            self._in_flight.append((next_sample, self._held_s, self._held_since_s))
        self._held_s, self._held_since_s = 0.0, math.inf

    def wait_before_poll(self, next_unstored: int, now_s: float) -> tuple[int, float] | None:
        """The sample before which all must be stored first, and the longest wait for that.

        Only a replay outruns the PC's clock. A real machine does not wait for us, so skipping a
        poll for a slow disk would lose more than it saved.
        """
        while self._in_flight and self._in_flight[0][0] <= next_unstored:
            self._in_flight.popleft()
        if not self._in_flight:
            return None
        at_risk_s = self._held_s + sum(span_s for _, span_s, _ in self._in_flight)
        lead_s = at_risk_s - (now_s - self._in_flight[0][2])
        if at_risk_s + self._step_s <= MOST_LOST_S or lead_s <= _CLOCK_JITTER_S:
            return None
        return self._in_flight[-1][0], lead_s

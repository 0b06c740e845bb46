"""Running medians in bounded memory, from counts in bins that are 1 % wide."""

import math
from dataclasses import dataclass, field

_BIN_WIDTH, _LOWEST_LOG, _BINS = 0.01, math.log(1e-4), 2520  # from 0.0001 to 9 million


@dataclass(slots=True)
class RunningMedian:
    counts: dict[int, int] = field(default_factory=dict)  # by bin
    total: int = 0
    middle: int = 0  # the median's bin
    below: int = 0  # the count in the bins under that

    def add(self, log: float) -> float:
        """Takes a value's logarithm. Walks from the last median's bin to the new one's."""
        counts, middle, below = self.counts, self.middle, self.below
        place = min(max(int((log - _LOWEST_LOG) // _BIN_WIDTH), 0), _BINS - 1)
        counts[place] = counts.get(place, 0) + 1
        self.total += 1
        below, half = below + (place < middle), (self.total + 1) // 2
        while below >= half:
            middle -= 1
            below -= counts.get(middle, 0)
        while below + (here := counts.get(middle, 0)) < half:
            below += here
            middle += 1
        self.middle, self.below = middle, below
        return math.exp(_LOWEST_LOG + (middle + 0.5) * _BIN_WIDTH)


@dataclass(slots=True)
class Medians:
    """Of several named measures."""

    count: int = 0
    values: dict[str, float] = field(default_factory=dict)
    running: dict[str, RunningMedian] = field(default_factory=dict)

    def add(self, logs: dict[str, float]) -> None:
        if not self.running:
            self.running = {name: RunningMedian() for name in logs}
        self.count += 1
        self.values = {name: one.add(logs[name]) for name, one in self.running.items()}

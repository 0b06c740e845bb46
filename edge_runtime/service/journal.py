"""Events on their way to the log, the screen and the database, with repeats held back."""

import logging
import time
from collections import deque

from msgspec.structs import replace

from edge_runtime.common.events import Event

RECENT_EVENTS = 50
BURST = 3
REFILL_S = 600.0  # after a burst, one event of a kind in this time
_LEVELS = {"info": logging.INFO, "warning": logging.WARNING, "fault": logging.ERROR}

log = logging.getLogger("tbm-edge")


class Journal:
    """Belongs to the polling thread."""

    def __init__(self) -> None:
        self.recent: tuple[tuple[float, Event], ...] = ()
        self.unstored: deque[tuple[float | None, Event]] = deque()
        self._allowances: dict[tuple[str, object], tuple[float, float, int]] = {}

    def add(self, event: Event, time_s: float | None) -> None:
        log.log(_LEVELS[event.level], "%s", event.text)
        self.recent = (*self.recent[1 - RECENT_EVENTS :], (time.monotonic(), event))
        self.unstored.append((time_s, event))

    def add_limited(self, event: Event, time_s: float | None, clock_s: float) -> None:
        """`clock_s` may be any clock, if it is always the same one for this kind of event."""
        kind = event.code, event.details.get("channel") or event.details.get("source")
        allowance, last_s, held_back = self._allowances.get(kind, (BURST, clock_s, 0))
        allowance = min(allowance + abs(clock_s - last_s) / REFILL_S, BURST)
        if allowance < 1:
            self._allowances[kind] = allowance, clock_s, held_back + 1
            return
        self._allowances[kind] = allowance - 1, clock_s, 0
        if held_back:
            text = f"{event.text} ({held_back} more like this were not listed.)"
            event = replace(event, text=text, details=event.details | {"repeats": held_back})
        self.add(event, time_s)

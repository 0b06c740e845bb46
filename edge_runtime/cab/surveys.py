"""The track's corrections of the chainage, each with the time at which it was made."""

import math
import sqlite3

import msgspec

from edge_runtime.boring.track import Track
from edge_runtime.store import reading

_NEAR_M = 0.3  # between a correction's place on the track and in its event


class Survey(msgspec.Struct, frozen=True):
    bored_m: float
    from_m: float
    to_m: float
    time_s: float


def surveys(
    db: sqlite3.Connection,
    drive: int,
    track: Track,
    from_s: float = -math.inf,
    to_s: float = math.inf,
) -> list[Survey]:
    """One that has no event is given the time at which the machine bored on from it."""
    corrections, found = track.corrections, []
    events = reading.surveys(db, drive) if corrections else []
    for one in corrections:
        times_s = [
            time_s
            for time_s, details in events
            if abs(float(details.get("bored_m", math.inf)) - one.bored_m) < _NEAR_M
        ] or [next(span.from_s for span in track.spans if span.from_bored_m >= one.bored_m)]
        if from_s <= times_s[-1] < to_s:
            from_m, to_m = round(one.from_m, 2), round(one.to_m, 2)
            found.append(Survey(round(one.bored_m, 2), from_m, to_m, times_s[-1]))
    return found

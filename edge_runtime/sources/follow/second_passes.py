"""Puts in their turn the rows that a logger added to its old files while nobody was reading.

Its clock went back, and it names its files by the time. So each such file is read in two goes.
"""

from collections.abc import Iterable
from contextlib import suppress

from edge_runtime.common.errors import UserError
from edge_runtime.common.succession import LONGEST_STEP_S, gone_back_to
from edge_runtime.common.times import repeated_after_s
from edge_runtime.sources.follow.growing import GrowingLog
from edge_runtime.sources.follow.in_place import InPlaceLog
from edge_runtime.sources.follow.ledger import Position

Log = GrowingLog | InPlaceLog


def with_second_passes(
    waiting: list[Log], old: list[Log], opened: Iterable[Log], last: Position, zone: str
) -> list[Log]:
    """`old` have been passed over, since their times were taken before this start."""
    near = (log for log in old if log.text.first_s > last.time_s - LONGEST_STEP_S)
    logs = {log.text: log for log in (*near, *waiting) if isinstance(log, GrowingLog)}
    passes, places, runs = {}, {}, []
    with suppress(OSError, UserError):
        for text, log in logs.items():
            if found := log.second_pass():
                passes[text], places[text] = found
        runs = gone_back_to([log.text for log in opened], passes)

    def is_due(from_s: float, top_s: float) -> bool:
        if later_s := repeated_after_s(zone, from_s):
            return from_s + later_s > last.time_s
        return from_s > last.time_s if last.top_s else top_s >= last.time_s

    for texts, top_s in runs:
        again: list[Log] = []
        for text in (text for text in texts if is_due(passes[text].from_s, top_s)):
            if (log := logs[text]) in old:
                log.bookmark = places[text]
            if log.bookmark.end <= places[text].end:
                log.first_pass_ends = places[text]
                again.append(log)
        rest = [log for log in waiting[1:] if log.bookmark != log.first_pass_ends]
        first = [log for log in rest if log.text.first_s <= top_s]
        waiting = [*waiting[:1], *first, *again, *(log for log in rest if log not in first)]
    return waiting

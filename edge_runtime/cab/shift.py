"""What happened in one shift. Its times are sample times, so they follow the PLC's clock."""

import math
import sqlite3
import time
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from edge_runtime.boring.records import Phase
from edge_runtime.common.events import Event
from edge_runtime.live.state import LiveState
from edge_runtime.site.sections import Machine
from edge_runtime.store import reading
from edge_runtime.store.notes import Note

MOST_EVENTS = 100
_MOST_METRES = 2000
_FLAGS = {
    "weak_ground": "weak_ground",
    "high_friction": "high_friction",
    "unfamiliar": "familiar IS 0",
    "doubted": "channel_fault",
}


class TimedEvent(msgspec.Struct, frozen=True):
    time_s: float
    event: Event


class GroundWarning(msgspec.Struct):
    flag: str
    from_m: float
    to_m: float


class ShiftReport(msgspec.Struct, frozen=True, kw_only=True):
    from_s: float
    to_s: float
    under_way: bool
    from_bored_m: float
    to_bored_m: float
    from_m: float
    to_m: float
    phase_s: dict[str, float]
    warnings: list[GroundWarning]
    events: list[TimedEvent]
    more_events: bool
    notes: list[Note]
    models: list[str]


class _Mark(NamedTuple):
    """Where the face was at a known time."""

    number: float
    time_s: float
    bored_m: float
    chainage_m: float


def shift_bounds(
    now_s: float, time_zone: str, hours: int, start_hour: int, back: int
) -> tuple[float, float]:
    """Shifts change by the clock on the wall, so one in which that is reset is an hour off."""
    local = datetime.fromtimestamp(now_s, ZoneInfo(time_zone))
    start = local.replace(minute=0, second=0, microsecond=0) - timedelta(
        hours=(local.hour - start_hour) % hours + back * hours
    )
    return start.timestamp(), (start + timedelta(hours=hours)).timestamp()


def latest_time_s(db: sqlite3.Connection, live: LiveState) -> float:
    if live.sample_at_s is not None and 0 <= live.time_s < 1e11:
        return live.time_s + time.monotonic() - live.sample_at_s
    last = db.execute("SELECT end_s FROM phases ORDER BY first DESC LIMIT 1").fetchone()
    return float(last[0]) if last and 0 <= last[0] < 1e11 else time.time()


def shift_report(
    db: sqlite3.Connection,
    machine: Machine,
    live: LiveState,
    hours: int,
    start_hour: int,
    back: int,
) -> ShiftReport:
    now_s, drive = latest_time_s(db, live), reading.current_drive(db)
    from_s, to_s = shift_bounds(now_s, machine.time_zone, hours, start_hour, back)
    metres = db.execute(
        f"SELECT number, from_m, to_m, model, {', '.join(_FLAGS.values())} FROM metres "
        "INDEXED BY metres_by_time WHERE drive = ? AND end_s >= ? AND end_s < ? "
        "ORDER BY number LIMIT ?",
        (drive, from_s, to_s, _MOST_METRES),
    ).fetchall()
    if metres:
        before_start, before_end = metres[0][0] - 1, metres[-1][0]
    else:
        earlier = db.execute(
            "SELECT number FROM metres WHERE drive = ? AND end_s < ? ORDER BY end_s DESC LIMIT 1",
            (drive, from_s),
        ).fetchone()
        before_start = before_end = earlier[0] if earlier else -1
    face = _Mark(math.inf, live.time_s, live.bored_m, live.chainage_m)
    start = _face_at(db, drive, machine.forward, before_start, from_s, face)
    end = _face_at(db, drive, machine.forward, before_end, to_s, face)
    phase_s = reading.phase_seconds(db, from_s, to_s)
    phase_s["unrecorded"] = max(min(to_s, now_s) - from_s - sum(phase_s.values()), 0.0)
    events = [
        TimedEvent(*found)
        for found in reversed(reading.events(db, 10 * MOST_EVENTS, from_s, to_s))
        if found[1].level != "info"
    ]
    return ShiftReport(
        from_s=from_s,
        to_s=to_s,
        under_way=now_s < to_s,
        from_bored_m=round(start.bored_m, 2),
        to_bored_m=round(max(start.bored_m, end.bored_m), 2),
        from_m=round(start.chainage_m, 2),
        to_m=round(end.chainage_m, 2),
        phase_s=phase_s,
        warnings=_warnings(metres),
        events=events[-MOST_EVENTS:],
        more_events=len(events) > MOST_EVENTS,
        notes=[n for n in reading.notes(db) if n.time_s is not None and from_s <= n.time_s < to_s],
        models=list(dict.fromkeys(str(row[3]) for row in metres if row[3] is not None)),
    )


def _face_at(
    db: sqlite3.Connection, drive: int, forward: int, number: int, at_s: float, face: _Mark
) -> _Mark:
    """A metre that two shifts bored is shared between them by the time that each spent cutting."""

    def mark(test: str, order: str) -> _Mark | None:
        row = db.execute(
            f"SELECT number, end_s, bored_m, to_m FROM metres WHERE drive = ? AND number {test} ? "
            f"ORDER BY number {order} LIMIT 1",
            (drive, number),
        ).fetchone()
        return None if row is None else _Mark(*(math.nan if v is None else v for v in row))

    def cutting_s(from_s: float, to_s: float) -> float:
        seconds = reading.phase_seconds(db, from_s, to_s)
        return seconds.get(Phase.STEADY, 0.0) + seconds.get(Phase.RAMP_UP, 0.0)

    behind = mark("<=", "DESC") or _Mark(-1, -math.inf, 0.0, math.nan)
    ahead = mark(">", "ASC") or face
    if math.isnan(ahead.time_s):
        return behind
    whole_s = cutting_s(behind.time_s, ahead.time_s)
    share = float(at_s >= ahead.time_s)
    if whole_s > 0 and not share:
        share = min(max(cutting_s(behind.time_s, at_s) / whole_s, 0.0), 1.0)
    left_m = (1 - share) * (ahead.bored_m - behind.bored_m)
    return _Mark(number, at_s, ahead.bored_m - left_m, ahead.chainage_m - forward * left_m)


def _warnings(metres: list[tuple[int, float, float, int | None, int]]) -> list[GroundWarning]:
    found: list[GroundWarning] = []
    running: dict[str, GroundWarning] = {}
    for _, from_m, to_m, _, *raised in metres:
        for flag, held in zip(_FLAGS, raised, strict=True):
            if not held:
                running.pop(flag, None)
            elif flag in running:
                running[flag].to_m = to_m
            else:
                running[flag] = GroundWarning(flag, from_m, to_m)
                found.append(running[flag])
    return found

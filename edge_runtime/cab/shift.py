"""What happened in one shift. Its times are sample times, so they follow the PLC's clock."""

import math
import sqlite3
import time
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from edge_runtime.boring import progress
from edge_runtime.boring.places import Correction
from edge_runtime.boring.progress import Progress, Timeline, Unrecorded
from edge_runtime.cab.strip import DriveView
from edge_runtime.common.events import Event
from edge_runtime.live.state import LiveState
from edge_runtime.site.config import Site
from edge_runtime.store import reading, shift_rows
from edge_runtime.store.notes import Note
from edge_runtime.store.shift_rows import ShiftMetre

MOST_EVENTS = 100


class ShiftQuery(msgspec.Struct):
    hours: Literal[6, 8, 12, 24] = progress.SHIFT_HOURS
    start_hour: Annotated[int, Meta(ge=0, le=23)] = progress.SHIFT_START_HOUR
    at_s: Annotated[float, Meta(ge=-2e9, le=1e11)] | None = None
    back: Annotated[int, Meta(ge=0, le=20_000)] = 0


class TimedEvent(msgspec.Struct, frozen=True):
    time_s: float
    event: Event


class GroundWarning(msgspec.Struct):
    flag: str
    drive: int
    from_m: float
    to_m: float


class DriveShare(msgspec.Struct, frozen=True):
    """What the shift bored on one drive."""

    drive: int
    recorded_m: float
    from_bored_m: float
    to_bored_m: float
    from_m: float
    to_m: float
    corrections: list[Correction]


class ShiftReport(msgspec.Struct, frozen=True, kw_only=True):
    from_s: float
    to_s: float
    under_way: bool
    recorded_m: float
    unrecorded: list[Unrecorded]
    drives: list[DriveShare]
    from_bored_m: float  # these four are of the last of `drives`
    to_bored_m: float
    from_m: float
    to_m: float
    phase_s: dict[str, float]
    utilisation: float
    warnings: list[GroundWarning]
    events: list[TimedEvent]
    more_events: bool
    notes: list[Note]
    models: list[str]


def shift_report(
    db: sqlite3.Connection, site: Site, live: LiveState, asked: ShiftQuery
) -> ShiftReport:
    now_s = live.sample_time_s(time.monotonic())
    at_s = now_s if asked.at_s is None else min(asked.at_s, now_s)
    from_s, to_s = progress.shift_bounds(
        at_s, site.machine.time_zone, asked.hours, asked.start_hour, asked.back
    )
    shares: list[DriveShare] = []
    unrecorded: list[Unrecorded] = []
    ended: list[tuple[int, ShiftMetre]] = []
    for drive in shift_rows.drives_between(db, from_s, to_s):
        view = DriveView(db, site, live, drive)
        metres, reach_face = shift_rows.metres_around(db, drive, from_s, to_s)
        ended += [(drive, metre) for metre in metres if from_s <= metre.end_s < to_s]
        if reach_face and view.is_current:
            metres += _unfinished(metres, live)
        times_s = [time_s for metre in metres for time_s in (metre.start_s, metre.end_s)] or [0.0]
        made = Progress(Timeline(reading.spans(db, min(times_s), max(times_s), drive)), metres)
        shares.append(_share(view, made.between(from_s, to_s)))
        unrecorded += [gap for gap in made.unrecorded if gap.from_s < to_s and gap.to_s > from_s]
    shares = [share for share in shares if share.recorded_m] or shares[-1:]
    phase_s = Timeline(reading.spans(db, from_s, to_s)).seconds(from_s, min(to_s, now_s))
    events = [
        TimedEvent(*found)
        for found in reversed(reading.events(db, 10 * MOST_EVENTS, from_s, to_s))
        if found[1].level != "info"
    ]
    return ShiftReport(
        from_s=from_s,
        to_s=to_s,
        under_way=now_s < to_s,
        recorded_m=round(sum(share.recorded_m for share in shares), 2),
        unrecorded=unrecorded,
        drives=shares,
        from_bored_m=shares[-1].from_bored_m,
        to_bored_m=shares[-1].to_bored_m,
        from_m=shares[-1].from_m,
        to_m=shares[-1].to_m,
        phase_s=phase_s,
        utilisation=round(progress.utilisation(phase_s), 3),
        warnings=_warnings(ended),
        events=events[-MOST_EVENTS:],
        more_events=len(events) > MOST_EVENTS,
        notes=reading.notes_between(db, from_s, to_s),
        models=list(dict.fromkeys(str(m.model) for _, m in ended if m.model is not None)),
    )


def _unfinished(metres: list[ShiftMetre], live: LiveState) -> list[ShiftMetre]:
    start_s, from_m = (metres[-1].end_s, metres[-1].bored_m) if metres else (0.0, 0.0)
    covered_m = live.bored_m - from_m
    if covered_m <= 0 or math.isnan(live.time_s):
        return []
    if covered_m > 1:  # so some was not recorded
        covered_m = live.provisional.stretch.covered_m if live.provisional else 0.0
    return [ShiftMetre(start_s, live.time_s, live.bored_m, covered_m)]


def _share(view: DriveView, advance: progress.Advance) -> DriveShare:
    from_m, to_m = (0.0, 0.0) if math.isnan(advance.from_bored_m) else advance[:2]
    places = view.places
    return DriveShare(
        drive=view.drive,
        recorded_m=round(advance.bored_m, 2),
        from_bored_m=round(from_m, 2),
        to_bored_m=round(to_m, 2),
        from_m=round(places.chainage_at(from_m), 2),
        to_m=round(places.chainage_at(to_m, ending=to_m > from_m), 2),
        corrections=[found for found in places.corrections if from_m <= found.bored_m < to_m],
    )


def _warnings(metres: list[tuple[int, ShiftMetre]]) -> list[GroundWarning]:
    found: list[GroundWarning] = []
    latest: dict[tuple[int, str], GroundWarning] = {}
    for drive, metre in metres:
        for flag in metre.flags:
            if (run := latest.get((drive, flag))) and run.to_m == metre.from_m:
                run.to_m = metre.to_m
            else:
                latest[drive, flag] = GroundWarning(flag, drive, metre.from_m, metre.to_m)
                found.append(latest[drive, flag])
    return found

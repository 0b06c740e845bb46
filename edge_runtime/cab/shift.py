"""What happened in one shift. Its times are sample times, so they follow the PLC's clock."""

import math
import sqlite3
import time
from itertools import pairwise
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from edge_runtime.boring import progress
from edge_runtime.boring.progress import Timeline
from edge_runtime.boring.stops import BORING, Stops
from edge_runtime.boring.track import Advance, Span, Track
from edge_runtime.cab.strip import live_track
from edge_runtime.cab.surveys import Survey, surveys
from edge_runtime.common.events import Event
from edge_runtime.live.state import LiveState
from edge_runtime.site.config import Site
from edge_runtime.store import reading, shift_rows
from edge_runtime.store.notes import Note, current_notes, last_cutter_change_m, stop_causes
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


class Passed(msgspec.Struct, frozen=True):
    """Ground that was bored unseen, or walked, at some time between these two."""

    from_s: float
    to_s: float
    length_m: float


class ShiftStop(msgspec.Struct, frozen=True):
    """A stop, or the part of it that has one cause. It may reach beyond the shift."""

    from_s: float
    to_s: float
    cause: str | None
    note: int | None  # the id of the note that gave the cause


class DriveShare(msgspec.Struct, frozen=True):
    """What the shift bored on one drive."""

    drive: int
    recorded_m: float
    from_bored_m: float
    to_bored_m: float
    from_m: float
    to_m: float
    corrections: list[Survey]


class ShiftReport(msgspec.Struct, frozen=True, kw_only=True):
    from_s: float
    to_s: float
    under_way: bool
    bored_m: float  # with the unrecorded ground that lies wholly within the shift
    bored_known: bool  # false where that is 0, but it may have bored unrecorded
    recorded_m: float
    unrecorded: list[Passed]
    walked: list[Passed]
    drives: list[DriveShare]
    from_bored_m: float  # these four are of the last of `drives`
    to_bored_m: float
    from_m: float
    to_m: float
    phase_s: dict[str, float]
    utilisation: float  # of the time whose phase is known
    boring_share: float  # of all the shift's time so far
    hours_by_cause: dict[str, float]
    stops: list[ShiftStop]
    warnings: list[GroundWarning]
    events: list[TimedEvent]
    more_events: bool
    notes: list[Note]
    since_cutters_m: float  # at its end
    models: list[str]


def shift_report(
    db: sqlite3.Connection, site: Site, live: LiveState, asked: ShiftQuery
) -> ShiftReport:
    now_s = live.sample_time_s(time.monotonic())
    at_s = now_s if asked.at_s is None else min(asked.at_s, now_s)
    from_s, to_s = progress.shift_bounds(
        at_s, site.machine.time_zone, asked.hours, asked.start_hour, asked.back
    )
    until_s = min(to_s, now_s)
    tracks, ended = _tracks(db, site, live, from_s, to_s)
    advances = {drive: track.between(from_s, to_s) for drive, track in tracks.items()}
    shares = [
        _share(drive, tracks[drive], advance, surveys(db, drive, tracks[drive], from_s, to_s))
        for drive, advance in advances.items()
    ]
    shares = [s for s in shares if advances[s.drive].bored_m or s.corrections] or shares[-1:]
    unseen = [span for one in advances.values() for span in one.own + one.shared]
    hours_by_cause, stops = _stops(db, tracks, from_s, until_s, now_s)
    phase_s = Timeline(reading.spans(db, from_s, to_s)).seconds(from_s, until_s)
    events = [
        TimedEvent(*found)
        for found in reversed(reading.events(db, 10 * MOST_EVENTS, from_s, to_s))
        if found[1].level != "info"
    ]
    bored_m = round(sum(advance.bored_m for advance in advances.values()), 2)
    return ShiftReport(
        from_s=from_s,
        to_s=to_s,
        under_way=now_s < to_s,
        bored_m=bored_m,
        bored_known=bored_m > 0 or (not unseen and shift_rows.within_records(db, from_s, to_s)),
        recorded_m=round(sum(share.recorded_m for share in shares), 2),
        unrecorded=_passed(unseen),
        walked=_passed([span for one in advances.values() for span in one.walked]),
        drives=shares,
        from_bored_m=shares[-1].from_bored_m,
        to_bored_m=shares[-1].to_bored_m,
        from_m=shares[-1].from_m,
        to_m=shares[-1].to_m,
        phase_s=phase_s,
        utilisation=round(progress.utilisation(phase_s), 3),
        boring_share=round(hours_by_cause[BORING] * 3600 / max(until_s - from_s, 1), 3),
        hours_by_cause=hours_by_cause,
        stops=stops,
        warnings=_warnings(ended),
        events=events[-MOST_EVENTS:],
        more_events=len(events) > MOST_EVENTS,
        notes=reading.notes_between(db, from_s, to_s),
        since_cutters_m=_since_cutters_m(db, shares[-1], to_s),
        models=list(dict.fromkeys(str(m.model) for _, m in ended if m.model is not None)),
    )


def stop_under_way(db: sqlite3.Connection, site: Site, live: LiveState) -> ShiftStop | None:
    """The last part of it, once it has lasted long enough to be given a cause."""
    now_s = live.sample_time_s(time.monotonic())
    if live.link == "live" and live.phase in progress.CUTTING:
        return None
    stops = _stops(db, _tracks(db, site, live, now_s - 1, now_s)[0], now_s - 1, now_s, now_s)[1]
    return stops[-1] if stops else None


def _tracks(
    db: sqlite3.Connection, site: Site, live: LiveState, from_s: float, to_s: float
) -> tuple[dict[int, Track], list[tuple[int, ShiftMetre]]]:
    """By drive, the track around this time; and the metres that ended in it."""
    tracks, ended, current = {}, [], reading.current_drive(db)
    for drive in shift_rows.drives_between(db, from_s, to_s):
        metres, reach_face = shift_rows.metres_around(db, drive, from_s, to_s)
        ended += [(drive, metre) for metre in metres if from_s <= metre.end_s < to_s]
        face = live if reach_face and drive == current else None
        times_s = [time_s for metre in metres for time_s in (metre.start_s, metre.end_s)] or [0.0]
        times_s += [face.time_s] if face and not math.isnan(face.time_s) else []
        spans = {span for run in _rising(times_s) for span in reading.spans(db, *run, drive)}
        forward = reading.direction(metres, site.machine.forward)
        tracks[drive] = live_track(forward, metres, face, Timeline(spans), site.boring.walked)
    return tracks, ended


def _rising(times_s: list[float]) -> list[tuple[float, float]]:
    """The ends of each run of them. The time that a clock was set back over may be a year's."""
    steps = [0, *(n for n in range(1, len(times_s)) if times_s[n] < times_s[n - 1]), len(times_s)]
    return [(times_s[first], times_s[end - 1]) for first, end in pairwise(steps)]


def _stops(
    db: sqlite3.Connection, tracks: dict[int, Track], from_s: float, to_s: float, now_s: float
) -> tuple[dict[str, float], list[ShiftStop]]:
    """The hours by cause in this time, and the stops that reach into it."""
    since_s, until_s = shift_rows.cuts_around(db, from_s, to_s)
    notes = [note for note in reading.notes_between(db, since_s, until_s) if note.cause]
    timeline = Timeline(reading.spans(db, since_s, until_s))
    unseen = [span for track in tracks.values() for span in track.unseen]
    causes = stop_causes(notes)
    # A viewer's clock may be a little ahead of ours.
    end_s = max([now_s, *(cause.time_s for cause in causes)]) if math.isinf(until_s) else until_s
    stops = Stops(timeline, unseen, causes, now_s=end_s)
    listed = []
    for stop in stops.between(since_s, min(until_s, now_s)):
        if stop.from_s < to_s and stop.to_s > from_s:
            given = [n.id for n in notes if n.cause == stop.cause and (n.time_s or 0) <= stop.to_s]
            listed.append(ShiftStop(*stop, given[-1] if given else None))
    return stops.hours_by_cause(from_s, to_s), listed


def _since_cutters_m(db: sqlite3.Connection, share: DriveShare, to_s: float) -> float:
    notes = current_notes(reading.note_history(db, share.drive))
    changed_m = last_cutter_change_m(note for note in notes if (note.time_s or 0) < to_s)
    return round(max(share.to_bored_m - changed_m, 0), 1)


def _passed(spans: list[Span]) -> list[Passed]:
    ordered = sorted(spans, key=lambda span: span.from_s)
    return [Passed(span.from_s, span.to_s, round(span.length_m, 2)) for span in ordered]


def _share(drive: int, track: Track, advance: Advance, surveyed: list[Survey]) -> DriveShare:
    from_m, to_m = (0.0, 0.0) if math.isnan(advance.from_bored_m) else advance[:2]
    return DriveShare(
        drive=drive,
        recorded_m=round(advance.recorded_m, 2),
        from_bored_m=round(from_m, 2),
        to_bored_m=round(to_m, 2),
        from_m=round(track.chainage_at(from_m), 2),
        to_m=round(track.chainage_at(to_m, ending=to_m > from_m), 2),
        corrections=surveyed,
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

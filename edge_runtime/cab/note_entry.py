"""Notes as the page sends and lists them, and the checks that keep a slip from becoming a label."""

import math
import time
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import asdict, replace

from edge_runtime.boring.track import Track
from edge_runtime.live.state import LiveState
from edge_runtime.site.config import Site
from edge_runtime.site.rock import ROMAN_CLASSES, STANDARD_CLASSES
from edge_runtime.store.notes import (
    Note,
    NoteKind,
    current_notes,
    last_worded,
    latest_versions,
    mapped_ground,
    with_place,
)

AHEAD_M = 2.0  # past the face, for a chainage that is rounded up
BEHIND_M = 1000.0  # before the first recorded metre, which may have been bored mid-drive
LATEST_NOTES = 200
_OLDEST_S, _SOONEST_S = 366 * 86_400.0, 120.0
_LEAST_OVERLAP_M = 0.05
_OWN_FIELDS = {"rock_class": "mapping", "cause": "stop", "cutters": "cutters_changed"}

Chainage = Annotated[float, Meta(ge=-1e8, le=1e8)]


class BadNote(Exception):
    def __init__(self, code: str, text: str) -> None:
        super().__init__(text)
        self.code = code


class NoteEntry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    kind: NoteKind
    from_m: Chainage | None = None
    to_m: Chainage | None = None
    rock_class: str | None = None
    text: Annotated[str, Meta(max_length=500)] = ""
    time_s: float | None = None
    replaces: Annotated[int, Meta(ge=1, le=2**53)] | None = None
    cause: str | None = None
    cutters: Annotated[int, Meta(ge=1, le=1000)] | None = None


def checked_note(
    entry: NoteEntry, site: Site, live: LiveState, track: Track, history: list[Note]
) -> Note:
    """A correction keeps the time and the place of its original, unless it gives others."""
    now_s = live.sample_time_s(time.monotonic())
    before = last_worded({note.id: note for note in history}, entry.replaces)
    time_s = before.time_s if before else now_s
    if entry.time_s not in (None, time_s):
        time_s = entry.time_s or 0.0
        if not -_SOONEST_S < now_s - time_s < _OLDEST_S:
            raise BadNote("bad_request", "Give `time_s` as a time in the past year.")
    note = Note(entry.kind, replaces=entry.replaces, time_s=time_s)
    note = replace(note, bored_m=live.bored_m, entered_s=now_s)
    if entry.kind == "withdrawn":
        if entry.replaces is None:
            raise BadNote("bad_request", "Name the note to withdraw in `replaces`.")
        return note
    for field, kind in _OWN_FIELDS.items():
        if getattr(entry, field) is not None and entry.kind != kind:
            raise BadNote("bad_request", f"Only a note of the kind `{kind}` has `{field}`.")
    causes = [*site.stops.causes, *([before.cause] if before and before.cause else [])]
    if entry.kind == "stop" and entry.cause not in causes:
        raise BadNote("no_cause", f"Give `cause` as one of {', '.join(site.stops.causes)}.")
    if entry.cutters and entry.cutters > (site.machine.cutters or math.inf):
        raise BadNote("cutters", f"The machine has only {site.machine.cutters} cutters.")
    said = {field: getattr(entry, field) for field in _OWN_FIELDS}
    note = replace(note, text=entry.text.strip(), **said)
    if entry.from_m is None:
        if entry.kind == "stop":
            return note
        raise BadNote("chainage", "Give the chainage in `from_m`.")
    from_m, to_m = entry.from_m, entry.from_m if entry.to_m is None else entry.to_m
    if entry.kind == "mapping":
        rock = site.rock
        classes = ROMAN_CLASSES if rock.classes == STANDARD_CLASSES else rock.classes
        if entry.rock_class not in (*classes, *live.model_classes):
            raise BadNote("no_class", f"Give `rock_class` as one of {', '.join(rock.classes)}.")
        if from_m == to_m:
            raise BadNote("no_length", "From and to are the same. Give the stretch a length.")
    in_doubt = math.isfinite(live.unconfirmed_m)
    reached = [end + p.offset_m for p in track.passes for end in (p.from_bored_m, p.to_bored_m)]
    if reached and in_doubt:
        reached.append(track.forward * live.unconfirmed_m)
    if reached and not all(
        min(reached) - BEHIND_M <= track.forward * end_m <= max(reached) + AHEAD_M
        for end_m in (from_m, to_m)
    ):
        raise BadNote("off_drive", "That chainage has not been bored. Check it.")
    note = replace(note, from_m=from_m, to_m=to_m)
    # Only further boring will tell a gap from a survey, and so where the note lies.
    return note if in_doubt else with_place(note, track, before)


def listed_notes(history: list[Note], track: Track) -> dict[str, list[dict[str, object]]]:
    """Newest first. One that was removed has the id of its removal, which an undo replaces."""
    notes, by_id = current_notes(history), {note.id: note for note in history}
    ground = mapped_ground(notes)

    def overridden(note: Note) -> list[dict[str, object]]:
        if not note.rock_class or note.from_bored_m is None or note.to_bored_m is None:
            return []
        pieces = [
            (max(low_m, note.from_bored_m), min(high_m, note.to_bored_m), other.rock_class)
            for low_m, high_m, other in ground
            if other.rock_class != note.rock_class
            and low_m < note.to_bored_m
            and high_m > note.from_bored_m
        ]
        return [
            {
                "from_m": round(track.chainage_at(low_m), 2),
                "to_m": round(track.chainage_at(high_m, ending=True), 2),
                "rock_class": rock_class,
            }
            for low_m, high_m, rock_class in pieces
            if high_m - low_m > _LEAST_OVERLAP_M
        ]

    removed = [
        asdict(replace(was, id=note.id, entered_s=note.entered_s))
        for note in latest_versions(history)[-LATEST_NOTES:]
        if note.kind == "withdrawn" and (was := last_worded(by_id, note.id))
    ]
    stops = [note for note in notes if note.kind == "stop"]  # many, and must not crowd out the rest
    others = [note for note in notes if note.kind != "stop"]
    kept = {note.id for note in stops[-LATEST_NOTES:] + others[-LATEST_NOTES:]}
    listed = [asdict(note) | {"overridden": overridden(note)} for note in notes if note.id in kept]
    return {"notes": listed[::-1], "removed": removed[::-1]}

"""Notes as the page sends and lists them, and the checks that keep a slip from becoming a label."""

import time
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import asdict, replace

from edge_runtime.boring.places import Places
from edge_runtime.cab.registers import ROMAN_CLASSES
from edge_runtime.live.state import LiveState
from edge_runtime.site.rock import STANDARD_CLASSES, Rock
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


def checked_note(
    entry: NoteEntry, rock: Rock, live: LiveState, places: Places, history: list[Note]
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
    if entry.from_m is None:
        raise BadNote("chainage", "Give the chainage in `from_m`.")
    from_m, to_m = entry.from_m, entry.from_m if entry.to_m is None else entry.to_m
    if entry.kind == "mapping":
        classes = ROMAN_CLASSES if rock.classes == STANDARD_CLASSES else rock.classes
        if entry.rock_class not in (*classes, *live.model_classes):
            raise BadNote("no_class", f"Give `rock_class` as one of {', '.join(rock.classes)}.")
        if from_m == to_m:
            raise BadNote("no_length", "From and to are the same. Give the stretch a length.")
    elif entry.rock_class is not None:
        raise BadNote("bad_request", "Only a mapping has a `rock_class`.")
    reached = [end + p.offset_m for p in places.passes for end in (p.from_bored_m, p.to_bored_m)]
    if reached and not all(
        min(reached) - BEHIND_M <= places.forward * end_m <= max(reached) + AHEAD_M
        for end_m in (from_m, to_m)
    ):
        raise BadNote("off_drive", "That chainage has not been bored. Check it.")
    said = {"rock_class": entry.rock_class, "text": entry.text.strip()}
    return with_place(replace(note, from_m=from_m, to_m=to_m, **said), places, before)


def listed_notes(history: list[Note], places: Places) -> dict[str, list[dict[str, object]]]:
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
                "from_m": round(places.chainage_at(low_m), 2),
                "to_m": round(places.chainage_at(high_m, ending=True), 2),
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
    listed = [asdict(note) | {"overridden": overridden(note)} for note in notes[-LATEST_NOTES:]]
    return {"notes": listed[::-1], "removed": removed[::-1]}

"""What the geologist and the operator enter in the cab.

A note has the time when it happened, and a place as distances bored on its drive. Its chainages
are kept as they were typed, but a survey can repeat or skip those.
"""

import math
from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec.structs import replace

from edge_runtime.boring.places import Places
from edge_runtime.common.intervals import without_overlaps

NoteKind = Literal["mapping", "cutters_changed", "blocky_ground", "remark", "withdrawn"]


class Note(msgspec.Struct, frozen=True):
    """Never changed or deleted: a correction is a new note that names the one it replaces."""

    kind: NoteKind
    from_m: float | None = None  # chainage; equal for a point; None where it is not known
    to_m: float | None = None
    rock_class: str | None = None
    text: str = ""
    replaces: int | None = None
    # The service fills in the rest.
    id: int = 0
    time_s: float | None = None  # sample time, when it happened
    bored_m: float = 0.0  # where the face was when this was entered
    from_bored_m: float | None = None  # in order; None while the drive has no chainage
    to_bored_m: float | None = None
    entered_s: float | None = None


def current_notes(history: Iterable[Note]) -> list[Note]:
    """Neither corrected nor withdrawn, oldest first. A correction takes its original's turn."""
    return [note for note in latest_versions(history) if note.kind != "withdrawn"]


def latest_versions(history: Iterable[Note]) -> list[Note]:
    first_ids: dict[int | None, int] = {}
    latest: dict[int, Note] = {}
    for note in sorted(history, key=lambda note: note.id):
        first_ids[note.id] = first_ids.get(note.replaces, note.id)
        latest[first_ids[note.id]] = note
    return list(latest.values())


def last_worded(by_id: dict[int, Note], note_id: int | None) -> Note | None:
    """That note, or the one that it withdrew."""
    note = by_id.get(note_id or 0)
    return by_id.get(note.replaces or 0) if note and note.kind == "withdrawn" else note


def with_place(note: Note, places: Places, before: Note | None, known_m: float = math.inf) -> Note:
    """An end whose chainage is the same as in the note `before` stays where it was."""
    if note.from_m is None or note.to_m is None or not places.passes:
        return note
    ends_m = places.stretch_at(note.from_m, note.to_m, known_m)
    if note.from_m == note.to_m:  # it was not made ahead of the face, but rounded up
        ends_m = (min(ends_m[0], note.bored_m or math.inf),) * 2
    if before and before.from_bored_m is not None and before.to_bored_m is not None:
        labels_m = (
            sorted(places.forward * (end_m or 0.0) for end_m in (one.from_m, one.to_m))
            for one in (note, before)
        )
        near_same, far_same = (now_m == then_m for now_m, then_m in zip(*labels_m, strict=True))
        from_m = before.from_bored_m if near_same else ends_m[0]
        to_m = before.to_bored_m if far_same else ends_m[1]
        if from_m < to_m if note.from_m != note.to_m else near_same and far_same:
            ends_m = from_m, to_m
    return replace(note, from_bored_m=round(ends_m[0], 3), to_bored_m=round(ends_m[1], 3))


def placed(history: Iterable[Note], places: Places) -> list[Note]:
    """One drive's notes, with a place and a time for those that were stored without.

    Format 1 kept only the chainage, and stamped each correction with its own time.
    """
    by_id: dict[int, Note] = {}
    for note in sorted(history, key=lambda note: note.id):
        before = last_worded(by_id, note.replaces)
        if note.entered_s is None:
            note = replace(note, entered_s=note.time_s, time_s=(before or note).time_s)
        if note.from_bored_m is None:
            note = with_place(note, places, before, note.bored_m or math.inf)
        by_id[note.id] = note
    return list(by_id.values())


def mapped_ground(notes: Iterable[Note]) -> list[tuple[float, float, Note]]:
    """By distance bored, the mapping that holds on each piece of ground: the later of two."""
    return without_overlaps(
        (note.from_bored_m, note.to_bored_m, note)
        for note in notes
        if note.rock_class and note.from_bored_m is not None and note.to_bored_m is not None
    )


def mapped_stretches(notes: Iterable[Note]) -> list[tuple[float, float, str]]:
    """By chainage, in the order of the notes."""
    return [
        (note.from_m, note.to_m, note.rock_class)
        for note in notes
        if note.rock_class and note.from_m is not None and note.to_m is not None
    ]

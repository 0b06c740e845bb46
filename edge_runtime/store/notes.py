"""What the geologist and the operator enter in the cab.

A note has the time when it happened, and a place as distances bored on its drive. Its chainages
are kept as they were typed, but a survey can repeat or skip those.
"""

import math
from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec.structs import replace

from edge_runtime.boring.stops import Cause
from edge_runtime.boring.track import ROUNDING_M, Track
from edge_runtime.common.intervals import without_overlaps

NoteKind = Literal["mapping", "cutters_changed", "blocky_ground", "remark", "stop", "withdrawn"]
_SURVEY_SEEN_M = 0.5  # a survey takes effect once the machine has bored a little on from it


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
    cause: str | None = None  # of a stop
    cutters: int | None = None  # how many were changed, if that was given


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


def with_place(note: Note, track: Track, before: Note | None, ahead_m: float = 0.0) -> Note:
    """An end whose chainage is the same as in the note `before` stays where it was."""
    if note.from_m is None or note.to_m is None or not track.passes:
        return note
    face_m = track.true_face_m(note.bored_m) if note.bored_m else math.inf
    ends_m = track.stretch_at(note.from_m, note.to_m, face_m + ahead_m)
    if note.from_m == note.to_m:  # it was not made ahead of the face, but rounded up
        ends_m = (min(ends_m[0], face_m),) * 2
    if before and before.from_bored_m is not None and before.to_bored_m is not None:
        labels_m = (
            sorted(track.forward * (end_m or 0.0) for end_m in (one.from_m, one.to_m))
            for one in (note, before)
        )
        near_same, far_same = (now_m == then_m for now_m, then_m in zip(*labels_m, strict=True))
        from_m = before.from_bored_m if near_same else ends_m[0]
        to_m = before.to_bored_m if far_same else ends_m[1]
        if from_m < to_m if note.from_m != note.to_m else near_same and far_same:
            ends_m = from_m, to_m
    return replace(note, from_bored_m=round(ends_m[0], 3), to_bored_m=round(ends_m[1], 3))


def placed(history: Iterable[Note], track: Track) -> list[Note]:
    """One drive's notes, each with its time and on the ground that was typed.

    A note has no place while the chainage is in doubt. Format 1 kept only the chainage, and
    stamped each correction with its own time. Format 3 misplaced notes near a gap.
    """
    by_id: dict[int, Note] = {}
    for note in sorted(history, key=lambda note: note.id):
        before = last_worded(by_id, note.replaces)
        in_doubt = note.from_bored_m is None and note.entered_s is not None
        if note.entered_s is None:
            note = replace(note, entered_s=note.time_s, time_s=(before or note).time_s)
        if not _lies_as_typed(note, track):
            note = with_place(note, track, before, _SURVEY_SEEN_M * in_doubt)
        by_id[note.id] = note
    return list(by_id.values())


def _lies_as_typed(note: Note, track: Track) -> bool:
    if note.from_m is None or note.to_m is None:
        return True
    if note.from_bored_m is None or note.to_bored_m is None:
        return False
    typed_m = sorted((note.from_m, note.to_m))[:: track.forward]
    return all(
        any(abs(track.chainage_at(at_m, side) - end_m) <= ROUNDING_M for side in (False, True))
        for at_m, end_m in zip((note.from_bored_m, note.to_bored_m), typed_m, strict=True)
    )


def last_cutter_change_m(notes: Iterable[Note]) -> float:
    """As a distance bored. NaN where these notes have none."""
    changes = (note for note in notes if note.kind == "cutters_changed")
    places_m = (n.bored_m if n.from_bored_m is None else n.from_bored_m for n in changes)
    return max(places_m, default=math.nan)


def stop_causes(notes: Iterable[Note]) -> list[Cause]:
    return [Cause(n.time_s, None, n.cause) for n in notes if n.cause and n.time_s is not None]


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

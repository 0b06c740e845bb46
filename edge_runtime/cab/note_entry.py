"""A note as the page sends it, and the checks that keep a slip from becoming a label."""

from typing import Annotated

import msgspec
from msgspec import Meta

from edge_runtime.cab.registers import ROMAN_CLASSES
from edge_runtime.store.notes import Note, NoteKind

AHEAD_M = 2.0  # past the face, for a chainage that is rounded up
BEHIND_M = 1000.0  # before the first recorded metre, which may have been bored mid-drive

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
    replaces: Annotated[int, Meta(ge=1, le=2**53)] | None = None


def checked_note(
    entry: NoteEntry, classes: tuple[str, ...], bored: list[float], forward: int
) -> Note:
    """`bored` holds the chainages known to have been reached; it may be empty."""
    if entry.kind == "withdrawn":
        if entry.replaces is None:
            raise BadNote("bad_request", "Name the note to withdraw in `replaces`.")
        return Note("withdrawn", replaces=entry.replaces)
    if entry.from_m is None:
        raise BadNote("chainage", "Give the chainage in `from_m`.")
    from_m, to_m = entry.from_m, entry.from_m if entry.to_m is None else entry.to_m
    if entry.kind == "mapping":
        if entry.rock_class not in (*ROMAN_CLASSES, *classes):
            raise BadNote("no_class", "Give `rock_class` as I to V, or as the model names it.")
        if from_m == to_m:
            raise BadNote("no_length", "From and to are the same. Give the stretch a length.")
    elif entry.rock_class is not None:
        raise BadNote("bad_request", "Only a mapping has a `rock_class`.")
    reached = [forward * chainage_m for chainage_m in bored]
    if reached and not all(
        min(reached) - BEHIND_M <= forward * end_m <= max(reached) + AHEAD_M
        for end_m in (from_m, to_m)
    ):
        raise BadNote("off_drive", "That chainage has not been bored. Check it.")
    return Note(entry.kind, from_m, to_m, entry.rock_class, entry.text.strip(), entry.replaces)

"""What the geologist and the operator enter in the cab."""

from collections.abc import Iterable
from typing import Literal

import msgspec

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
    time_s: float | None = None  # sample time
    bored_m: float = 0.0


def standing(history: Iterable[Note]) -> list[Note]:
    """The notes that have been neither corrected nor withdrawn, oldest first."""
    notes = sorted(history, key=lambda note: note.id)
    replaced = {note.replaces for note in notes}
    return [note for note in notes if note.id not in replaced and note.kind != "withdrawn"]


def mapped_stretches(notes: Iterable[Note]) -> list[tuple[float, float, str]]:
    return [
        (note.from_m, note.to_m, note.rock_class)
        for note in notes
        if note.kind == "mapping"
        and note.from_m is not None
        and note.to_m is not None
        and note.rock_class
    ]

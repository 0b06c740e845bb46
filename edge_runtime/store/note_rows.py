"""Writing notes to the database."""

import sqlite3

from msgspec.structs import asdict

from edge_runtime.boring.track_building import ends_bored_m, track_of
from edge_runtime.common.errors import UserError
from edge_runtime.store import reading
from edge_runtime.store.notes import Note, latest_versions, placed


class Superseded(UserError):
    def __init__(self) -> None:
        super().__init__(
            "That note has just been corrected or removed on another screen, or its drive has "
            "ended. Look at the list again."
        )


def add_note(db: sqlite3.Connection, note: Note, drive: int) -> int:
    """Gives its id. Of two corrections of one note, only the first is taken."""
    if note.replaces is not None:
        if note.from_m is None:  # a stop is known by its time, so it outlives its drive
            drive = reading.drive_of_stop(db, note.replaces) or drive
        latest = {one.id: one.kind for one in latest_versions(reading.note_history(db, drive))}
        if note.replaces not in latest or latest[note.replaces] == note.kind == "withdrawn":
            raise Superseded
    row = asdict(note) | {"id": None, "drive": drive}
    statement = f"INSERT INTO notes({', '.join(row)}) VALUES (:{', :'.join(row)})"
    note_id = db.execute(statement, row).lastrowid
    assert note_id is not None
    return note_id


def place_old_notes(db: sqlite3.Connection) -> None:
    """And the metres just after a long gap, whose distance bored did not yet include it."""
    for (drive,) in db.execute("SELECT DISTINCT drive FROM metres").fetchall():
        forward, metres = reading.ground(db, drive)
        numbers = db.execute("SELECT number FROM metres WHERE drive = ? ORDER BY number", (drive,))
        ends = zip(ends_bored_m(forward, metres), metres, numbers.fetchall(), strict=True)
        db.executemany(
            "UPDATE metres SET bored_m = ? WHERE drive = ? AND number = ?",
            [(end_m, drive, number) for end_m, was, (number,) in ends if end_m != was.bored_m],
        )
    for (drive,) in db.execute("SELECT DISTINCT drive FROM notes").fetchall():
        track = track_of(*reading.ground(db, drive))
        db.executemany(
            "UPDATE notes SET from_bored_m = :from_bored_m, to_bored_m = :to_bored_m, "
            "time_s = :time_s, entered_s = :entered_s WHERE id = :id",
            map(asdict, placed(reading.note_history(db, drive), track)),
        )

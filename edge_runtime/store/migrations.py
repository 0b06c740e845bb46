"""How a database of an earlier format becomes one of this release. Each step is one format.

A new database is made in format 1 and takes the same steps. A step may read the bulk tables, but
never changes them: a reader of an older file migrates a copy of all the rest.

Format 2 adds `fault`, `weak_chance` and `starter` to metres, and columns for a site's own targets.
Format 3 gives notes a place as distances bored, and `entered_s`. Format 4 gives them `cause` and
`cutters`, and moves those near a gap to the ground that was typed.
"""

import sqlite3
import sys
from typing import TYPE_CHECKING

from edge_runtime.store import schema
from edge_runtime.store.metre_rows import add_later_columns
from edge_runtime.store.note_rows import place_old_notes

if TYPE_CHECKING:
    import sqlite_utils
else:
    # sqlite-utils imports pandas wherever that is installed: most of a second, and 50 MB.
    _pandas = sys.modules.setdefault("pandas", None)
    import sqlite_utils

    if _pandas is None:
        del sys.modules["pandas"]

__all__ = ["STEPS", "create_tables", "migrate", "sqlite_utils"]

STEPS = sqlite_utils.Migrations("tbm-edge")


@STEPS()
def give_metres_their_fault_chance_and_targets(db: sqlite_utils.Database) -> None:
    add_later_columns(db.conn)


@STEPS()
def place_notes_by_distance_bored(db: sqlite_utils.Database) -> None:
    for column in ("from_bored_m", "to_bored_m", "entered_s"):  # the next step fills them
        db.execute(f"ALTER TABLE notes ADD COLUMN {column} REAL")


@STEPS()
def give_notes_causes_and_put_them_on_the_track(db: sqlite_utils.Database) -> None:
    db.execute("ALTER TABLE notes ADD COLUMN cause TEXT")
    db.execute("ALTER TABLE notes ADD COLUMN cutters INT")
    db.execute("CREATE INDEX events_by_code ON events(code)")
    place_old_notes(db.conn)


def migrate(connection: sqlite3.Connection, to_format: int = schema.FORMAT) -> None:
    """In one transaction, so that a kill leaves the format that was there or the new one."""
    db = sqlite_utils.Database(connection, execute_plugins=False)
    due = STEPS.pending(db)
    held_back = due[len(due) - (schema.FORMAT - to_format) :]
    with db.atomic():
        if due != held_back:
            STEPS.apply(db, stop_before=[step.name for step in held_back])
        db.execute(f"PRAGMA user_version = {to_format}")
        db.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")


def create_tables(db: sqlite3.Connection, to_format: int = schema.FORMAT) -> None:
    db.executescript(f"PRAGMA page_size = {schema.PAGE_BYTES}; {schema.FIRST_TABLES}")
    migrate(db, to_format)

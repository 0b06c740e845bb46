"""Adding what a failed trial stored to the database of the release before, in that one's format.

Only the checkpoint stays behind, since that release may not read it. It replays the trial's samples
from its own. This relies on stored records only ever gaining fields.
"""

import sqlite3
from pathlib import Path
from typing import Any

import msgspec

from edge_runtime.store import schema
from edge_runtime.store.inbox import Request, post_request
from edge_runtime.store.records import Checkpoint, Setup, decode, decode_json, encode

_FORMAT_OF_KIND = {"stop": 4}  # in an earlier format, such a note is kept as a remark
_WORKED_OUT_AGAIN = {"from_bored_m", "to_bored_m", "entered_s"}  # by the migration


class Fork(msgspec.Struct, frozen=True):
    """The last rows that the database and the trial's copy have in common."""

    event: int
    note: int


def last_rows(db: sqlite3.Connection) -> Fork:
    query = "SELECT coalesce(max(id), 0) FROM main.{}"
    return Fork(*(db.execute(query.format(table)).fetchone()[0] for table in ("events", "notes")))


def hand_back(db: sqlite3.Connection, fork: Fork, state_dir: Path) -> None:
    """`db` has the copy attached as `trial`. Doing this twice adds nothing more."""
    # Every start leaves an event. After one, the numbers of the trial's samples are taken.
    if last_rows(db).event == fork.event:
        _add_recording(db)
        _add_events(db, fork, state_dir)
    _add_notes(db, fork)


def _add_recording(db: sqlite3.Connection) -> None:
    (before, old_setup), (after, new_setup) = _standing(db, "main"), _standing(db, "trial")
    if (before.drive, old_setup.channels) != (after.drive, new_setup.channels):
        return  # the samples could not be replayed from the old checkpoint
    db.execute("DELETE FROM main.fresh")  # the trial began with these, and may have packed them
    for table in (*schema.BULK_TABLES, "metres", "phases"):
        names = _columns(db, "main", table)
        # The new release may spell the same site files in a way that the old cannot read.
        setup = f"iif(setup = {after.setup}, {before.setup}, setup)"
        values = ", ".join(setup if name == "setup" else schema.sql_name(name) for name in names)
        db.execute(f"INSERT OR IGNORE INTO main.{table} SELECT {values} FROM trial.{table}")
    if after.bookmark:
        db.execute("REPLACE INTO main.checkpoint VALUES (2, ?)", (encode(after.bookmark),))


def _standing(db: sqlite3.Connection, side: str) -> tuple[Checkpoint, Setup]:
    stored = dict(db.execute(f"SELECT id, data FROM {side}.checkpoint"))
    checkpoint = decode(stored[1], Checkpoint)
    if 2 in stored:
        checkpoint = msgspec.structs.replace(checkpoint, bookmark=decode(stored[2], str))
    query = f"SELECT json FROM {side}.setups WHERE id = ?"
    return checkpoint, decode_json(db.execute(query, (checkpoint.setup,)).fetchone()[0], Setup)


def _add_events(db: sqlite3.Connection, fork: Fork, state_dir: Path) -> None:
    """A chainage that was entered is in the checkpoint alone, so it is entered again."""
    new = f"FROM trial.events WHERE id > {fork.event} AND code"
    db.execute(f"INSERT INTO main.events SELECT * {new} != 'chainage_entered'")
    entered = f"SELECT json_extract(details, '$.chainage_m') {new} = 'chainage_entered' ORDER BY id"
    for (chainage_m,) in db.execute(entered).fetchall()[-1:]:
        post_request(state_dir, Request("chainage", chainage_m=chainage_m))


def _add_notes(db: sqlite3.Connection, fork: Fork) -> None:
    """Under new ids, since others may have taken theirs."""
    old_format = max(db.execute("PRAGMA main.user_version").fetchone()[0], 1)
    names = [name for name in _columns(db, "main", "notes") if name != "id"]
    same = " AND ".join(f"{name} IS :{name}" for name in names)
    find = f"SELECT id FROM main.notes WHERE id > {fork.note} AND {same}"
    insert = f"INSERT INTO main.notes({', '.join(names)}) VALUES (:{', :'.join(names)})"
    new_ids: dict[int, int | None] = {}
    rows = db.execute("SELECT * FROM trial.notes WHERE id > ? ORDER BY id", (fork.note,))
    for row in rows.fetchall():
        note = dict(zip(_columns(db, "trial", "notes"), row, strict=True))
        note_id = note.pop("id")
        note = _fitted(note, names, old_format)
        note["replaces"] = new_ids.get(note["replaces"], note["replaces"])
        found = [key for (key,) in db.execute(find, note) if key not in new_ids.values()]
        new_ids[note_id] = found[0] if found else db.execute(insert, note).lastrowid


def _fitted(note: dict[str, Any], names: list[str], old_format: int) -> dict[str, Any]:
    """What the earlier format has no place for goes into the text."""
    words = [
        f"{name}: {value}"
        for name, value in note.items()
        if value not in (None, "") and name not in {*names, *_WORKED_OUT_AGAIN}
    ]
    kind = note["kind"]
    if _FORMAT_OF_KIND.get(kind, 1) > old_format:
        kind, words = "remark", [kind, *words]
    return note | {"kind": kind, "text": "; ".join(filter(None, [note["text"], *words]))}


def _columns(db: sqlite3.Connection, side: str, table: str) -> list[str]:
    return [name for _, name, *_ in db.execute(f"PRAGMA {side}.table_info({table})")]

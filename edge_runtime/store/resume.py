"""Where the recording stands: the last checkpoint, and the samples stored since.

STATE/checkpoint is a spare copy. With it, the drive goes on after the database is lost.
"""

import secrets
import sqlite3
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.sources.rows import Codec
from edge_runtime.store import connection, damage, raw, reading, schema
from edge_runtime.store.notes import Note
from edge_runtime.store.records import (
    Checkpoint,
    DamagedRecord,
    DriveKey,
    Setup,
    decode,
    decode_json,
    setup_id,
)

SPARE_NAME = "checkpoint"
_DRIVES_PER_GENERATION = 1000


class Start(NamedTuple):
    checkpoint: Checkpoint  # brought up to the last stored sample; `builder` is empty at first
    notes: list[Note]
    damaged: bool = False  # the database must be set aside as `checkpoint.generation`


def stored_setup(db: sqlite3.Connection, key: int) -> Setup:
    row = db.execute("SELECT json FROM setups WHERE id = ?", (key,)).fetchone()
    return decode_json(row[0] if row else "", Setup)


def caught_up(db: sqlite3.Connection) -> tuple[Checkpoint, MetreBuilder] | None:
    """The builder after the last stored sample, under the site files that it ran with."""
    stored = dict(db.execute("SELECT id, data FROM checkpoint"))
    if 1 not in stored:
        return None
    checkpoint = decode(stored[1], Checkpoint)
    if 2 in stored:
        checkpoint = replace(checkpoint, bookmark=decode(stored[2], str))
    site = stored_setup(db, checkpoint.setup).site()
    builder, codec = MetreBuilder(site.as_polled(), checkpoint.builder), Codec(site.channels)
    for run in raw.runs_from(db, checkpoint.next_sample):
        times_s, rows = run.samples(codec.row_bytes)
        builder.replay(times_s, codec.decode(rows))
        checkpoint = replace(
            checkpoint,
            next_sample=run.end,
            last_time_s=float(times_s[-1]),
            last_row=rows[-codec.row_bytes :],
        )
    return replace(checkpoint, builder=builder.snapshot()), builder


def find_start(state_dir: Path) -> Start:
    """For the holder of the lock. Writes nothing, so it works on a full disk."""
    spare = _read_spare(state_dir)
    last_aside = max(damage.set_aside_folders(state_dir), default=0)
    try:
        with connection.connect(state_dir, alone=True) as db:
            found = caught_up(db)
            if found is None:
                raise DamagedRecord("it has no checkpoint")
            # As this release spells it, so that an upgrade is no change of the site's files.
            setup = setup_id(stored_setup(db, found[0].setup).json())
            return Start(replace(found[0], setup=setup), reading.notes(db))
    except connection.DatabaseDamaged:
        generation = max(last_aside, spare.generation if spare else 0) + 1
        return Start(_after_loss(spare, generation), [], damaged=True)
    except connection.NoDatabase:
        if last_aside and (spare is None or spare.generation < last_aside):
            # The power failed between setting one database aside and making the next.
            return Start(_after_loss(spare, last_aside), [], damaged=True)
        return Start(_first(last_aside), [])


def _first(generation: int) -> Checkpoint:
    drive = DriveKey(generation * _DRIVES_PER_GENERATION + 1)
    first_sample = generation * schema.GENERATION_STEP
    return Checkpoint(secrets.token_hex(8), generation, drive, 0, first_sample, b"")


def _after_loss(spare: Checkpoint | None, generation: int) -> Checkpoint:
    if spare is None:
        return _first(generation)
    return replace(spare, generation=generation, next_sample=generation * schema.GENERATION_STEP)


def _read_spare(state_dir: Path) -> Checkpoint | None:
    try:
        return decode((state_dir / SPARE_NAME).read_bytes(), Checkpoint)
    except (OSError, DamagedRecord):
        return None

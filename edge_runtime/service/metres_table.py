"""A drive's metres as the table that the office's commands also write."""

import sqlite3
from pathlib import Path

from edge_runtime.common.errors import UserError
from edge_runtime.service.estimator import Estimator
from edge_runtime.site.config import Site
from edge_runtime.store import connection, metre_rows, reading
from edge_runtime.store.metre_table import write_metres
from edge_runtime.store.records import Setup, ShownMetre
from edge_runtime.store.resume import caught_up, stored_setup


def export_metres(site: Site, state_dir: Path, out: Path, drive: int | None) -> int:
    """The current drive ends with its metre in progress. Returns the number of rows."""
    if out.resolve().parent == state_dir.resolve() and out.suffix.lower() != ".csv":
        raise UserError(f"{out}: that could replace the service's own files. End it with .csv.")
    metres = connection.read(state_dir, lambda db: _metres(db, site, state_dir, drive))
    return write_metres(out, site.machine.time_zone, metres)


def _metres(
    db: sqlite3.Connection, site: Site, state_dir: Path, drive: int | None
) -> list[ShownMetre]:
    drives = [one.id for one in metre_rows.drives(db)]
    drive = drives[-1] if drive is None else drive
    if drive not in drives:
        known = ", ".join(map(str, drives))
        raise UserError(f"{state_dir}: there is no drive {drive}. Give one of: {known}.")
    in_progress = []
    if drive == drives[-1] and (found := caught_up(db)):
        builder = found[1]
        estimator = Estimator(site, state_dir, lambda _: None)
        # A model takes channels by their place, so it must see the list that was polled.
        if stored_setup(db, found[0].setup).json() == Setup.of(site).json():
            estimator.look_for_model()
        estimator.use_notes(reading.notes(db))
        in_progress = [
            ShownMetre(metre, estimator.estimate(metre, found[0].trail), bool(metre.fault))
            for metre in builder.finish().metres
        ]
    return [*reading.metres(db, drive), *in_progress]

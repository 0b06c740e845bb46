"""Finished metres in the order bored, for a site's own systems to follow."""

import sqlite3
from typing import Annotated

import msgspec
from msgspec import Meta

from edge_runtime.store import reading
from edge_runtime.store.metre_rows import stored_targets
from edge_runtime.store.metre_table import MetreTable

PAGE_METRES = 200
_PER_DRIVE = 10**8  # a cursor is its drive times this, plus the metre's place in the drive


class FeedQuery(msgspec.Struct):
    after: Annotated[int, Meta(ge=0, le=2**53)] = 0


def metres_after(db: sqlite3.Connection, time_zone: str, cursor: int) -> dict[str, object]:
    drive, place = divmod(cursor, _PER_DRIVE)
    found = reading.metres_after(db, drive, place - 1, PAGE_METRES + 1)
    table = MetreTable(time_zone, stored_targets(db))
    metres = [
        {"cursor": drive * _PER_DRIVE + shown.metre.stretch.metre + 1, "drive": drive}
        | dict(zip(table.columns, table.row(shown.marked, shown.estimate), strict=True))
        for drive, shown in found
    ]
    return {"metres": metres[:PAGE_METRES], "more": len(metres) > PAGE_METRES}

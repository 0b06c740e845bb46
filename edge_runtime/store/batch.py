"""What is committed in one transaction."""

import sqlite3

import msgspec

from edge_runtime.boring.records import Phase, Stretch
from edge_runtime.common.events import Event
from edge_runtime.store.metre_rows import insert_metre, label_stored
from edge_runtime.store.packing import Run
from edge_runtime.store.records import Checkpoint, ShownMetre, encode


class PhaseRow(msgspec.Struct, frozen=True, array_like=True):
    first: int  # the number of the sample that began it
    drive: int
    phase: Phase
    start_s: float
    end_s: float


class Batch(msgspec.Struct):
    runs: list[Run] = []
    slices: list[tuple[int, int, Stretch]] = []  # each after its drive and setup
    metres: list[tuple[int, int, ShownMetre]] = []
    # A drive whose first chainage came late: its number, its direction and where it began.
    starts: list[tuple[int, int, float]] = []
    events: list[tuple[int, float | None, Event]] = []  # each after its drive and sample time
    phases: dict[int, PhaseRow] = {}  # by `first`: a later row lengthens an earlier one
    checkpoint: Checkpoint | None = None
    bookmark: str | None = None  # where a followed folder stands after these samples

    def extend(self, later: "Batch") -> None:
        self.runs += later.runs
        self.slices += later.slices
        self.metres += later.metres
        self.starts += later.starts
        self.events += later.events
        self.phases |= later.phases
        self.checkpoint = later.checkpoint or self.checkpoint
        self.bookmark = self.bookmark if later.bookmark is None else later.bookmark

    def is_empty(self) -> bool:
        return not (self.runs or self.events or self.checkpoint) and self.bookmark is None

    def drop_oldest_samples(self, keep_bytes: float) -> int:
        """Returns how many were dropped. Those that a restart would replay always stay."""
        excess_bytes = sum(len(run.data) for run in self.runs) - keep_bytes
        keep_from = self.checkpoint.next_sample if self.checkpoint else 0
        dropped = 0
        while excess_bytes > 0 and self.runs[0].end <= keep_from:
            run = self.runs.pop(0)
            excess_bytes -= len(run.data)
            dropped += run.size
        return dropped

    def insert(self, db: sqlite3.Connection) -> None:
        for run in self.runs:
            db.execute("INSERT OR REPLACE INTO fresh VALUES (?, ?, ?, ?, ?)", run)
        for drive, setup, stretch in self.slices:
            db.execute("INSERT INTO slices VALUES (NULL, ?, ?, ?)", (drive, setup, encode(stretch)))
        for drive, setup, shown in self.metres:
            insert_metre(db, drive, setup, shown)
        for drive, forward, start_m in self.starts:
            label_stored(db, drive, forward, start_m)
        for drive, time_s, event in self.events:
            details = msgspec.json.encode(event.details).decode()
            db.execute(
                "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                (drive, time_s, event.code, event.level, event.text, details),
            )
        for row in self.phases.values():
            db.execute(
                "INSERT INTO phases VALUES (?, ?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET end_s = excluded.end_s",
                (row.first, row.drive, row.phase.value, row.start_s, row.end_s),
            )
        if self.checkpoint:
            begun = self.checkpoint.drive
            db.execute("INSERT OR IGNORE INTO drives VALUES (?, ?)", (begun.id, begun.uid))
            db.execute("REPLACE INTO checkpoint VALUES (1, ?)", (encode(self.checkpoint),))
        if self.bookmark is not None:
            db.execute("REPLACE INTO checkpoint VALUES (2, ?)", (encode(self.bookmark),))

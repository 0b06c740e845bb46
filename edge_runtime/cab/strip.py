"""One drive's ground, as the strip log and its detail need it."""

import math
import sqlite3
from collections.abc import Iterable, Sequence
from functools import cached_property

import msgspec
from msgspec.structs import replace

from edge_runtime.boring.progress import Timeline
from edge_runtime.boring.track import SAME_M, Correction, Pass, Track
from edge_runtime.boring.track_building import Ground, Part, track_of
from edge_runtime.cab.shown import ScreenMetre, screen_metre
from edge_runtime.cab.surveys import Survey, surveys
from edge_runtime.common.csv_file import Cell
from edge_runtime.common.events import Event
from edge_runtime.live.state import LiveState
from edge_runtime.site.config import Site
from edge_runtime.store import reading, strip_rows
from edge_runtime.store.metre_rows import stored_targets
from edge_runtime.store.notes import Note, current_notes, mapped_ground, placed

MOST_MARKS = 2000
_MARGIN_M = 1.0


class MappedPiece(msgspec.Struct, frozen=True):
    from_bored_m: float
    to_bored_m: float
    rock_class: str | None


class Strip(msgspec.Struct, frozen=True):
    columns: list[str]
    rows: list[tuple[Cell, ...]]
    targets: list[str]
    notes: list[Note]
    mapped: list[MappedPiece]
    passes: list[Pass]
    corrections: list[Correction]


class PickedMetre(msgspec.Struct, frozen=True):
    start_m: float
    bored_m: float
    doubted: bool
    faults: tuple[Event, ...]
    metre: ScreenMetre
    notes: list[Note]


def live_track(
    forward: int,
    metres: Sequence[Part],
    live: LiveState | None,
    timeline: Timeline | None = None,
    walked_m: Iterable[tuple[float, float]] = (),
) -> Track:
    """With `live`, these are the drive's last metres, and the track goes on up to the face."""
    start_s, from_m = (metres[-1].end_s, metres[-1].bored_m) if metres else (0.0, 0.0)
    if live is None or live.bored_m < from_m - SAME_M:
        return track_of(forward, metres, timeline, walked_m)
    covered_m = max(live.bored_m - from_m, 0.0)
    if covered_m > 1:  # so some may not have been recorded
        covered_m = live.provisional.stretch.covered_m if live.provisional else 0.0
    labels_m = live.chainage_m - forward * covered_m, live.chainage_m
    end_s = start_s if math.isnan(live.time_s) else live.time_s
    unfinished = Ground(live.bored_m, covered_m, *labels_m, start_s, end_s)
    return track_of(forward, [*metres, unfinished], timeline, walked_m)


class DriveView:
    """As stored, and up to the face if it is the drive being bored."""

    def __init__(
        self, db: sqlite3.Connection, site: Site, live: LiveState, drive: int | None = None
    ) -> None:
        self._db, self._site, current = db, site, reading.current_drive(db)
        self.drive = current if drive is None else drive
        self.is_current = self.drive == current
        forward, metres = reading.ground(db, self.drive, site.machine.forward, joined=True)
        self.track = live_track(forward, metres, live if self.is_current else None)

    @cached_property
    def history(self) -> list[Note]:
        return placed(reading.note_history(self._db, self.drive), self.track)

    def surveys(self) -> list[Survey]:
        return surveys(self._db, self.drive, self.track)

    def strip(self, from_m: float, to_m: float) -> Strip:
        def in_view(low_m: float | None, high_m: float | None) -> bool:
            if low_m is None or high_m is None:
                return False
            return low_m <= to_m + _MARGIN_M and high_m >= from_m - _MARGIN_M

        db, track, notes = self._db, self.track, current_notes(self.history)
        classes = self._site.rock.classes
        columns, rows = strip_rows.merged_metres(db, self.drive, from_m, to_m, classes)
        end = columns.index("bored_m")
        ends_m = (round(track.chainage_at(row[end], ending=True), 2) for row in rows)
        near = [replace(n, text="") for n in notes if in_view(n.from_bored_m, n.to_bored_m)]
        return Strip(
            [*columns, "chainage_m"],
            [(*row, chainage_m) for row, chainage_m in zip(rows, ends_m, strict=True)],
            stored_targets(db),
            near[-MOST_MARKS:],
            [
                MappedPiece(low_m, high_m, note.rock_class)
                for low_m, high_m, note in mapped_ground(near)[-MOST_MARKS:]
            ],
            [p for p in track.passes if in_view(p.from_bored_m, p.to_bored_m)][-MOST_MARKS:],
            [c for c in track.corrections if in_view(c.bored_m, c.bored_m)][-MOST_MARKS:],
        )

    def pick_metre(self, near_m: float, step: int) -> PickedMetre | None:
        """The metre at a distance bored, or the last; with a step, the one before or after it."""
        found = strip_rows.nearest_metre(self._db, self.drive, near_m, step)
        if found is None or (stored := reading.metre(self._db, self.drive, found[0])) is None:
            return None
        (_, start_m, end_m), (metre, estimate) = found, stored
        # Notes in a gap, or at the face, go with the metre before them.
        after = strip_rows.nearest_metre(self._db, self.drive, end_m, 1)
        until_m = after[1] if after and after != found else float("inf")
        notes = current_notes(self.history)
        mapped = [
            note
            for low_m, high_m, note in mapped_ground(notes)
            if min(high_m, end_m) - max(low_m, start_m) > 0.01
        ]
        points = [
            note
            for note in notes
            if not note.rock_class
            and note.from_bored_m is not None
            and start_m - 0.005 <= note.from_bored_m < until_m - 0.005
        ]
        faults, shown = metre.stretch.faults, screen_metre(metre, estimate)
        along = list(dict.fromkeys([*mapped, *points]))
        return PickedMetre(round(start_m, 3), end_m, bool(faults), faults, shown, along)

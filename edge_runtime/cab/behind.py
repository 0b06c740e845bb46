"""The ground behind the face, at each part of the machine.

It is read from the database, so it survives a restart. The page and the panel ask several times a
second and must not wait for the disk, so they are answered from the last reading.
"""

import asyncio
import math
import sqlite3
import statistics
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edge_runtime.boring.track import Track
from edge_runtime.cab.note_entry import AHEAD_M
from edge_runtime.cab.strip import DriveView
from edge_runtime.common.errors import UserError
from edge_runtime.live.state import LiveState
from edge_runtime.live.validity import link_condition, position_at_fault
from edge_runtime.site.config import Site
from edge_runtime.store import connection, strip_rows
from edge_runtime.store.notes import current_notes, last_cutter_change_m, mapped_ground

_PATIENCE_S, _READ_AGAIN_S = 0.25, 60.0

Piece = tuple[float, float, str]  # two distances bored, and a class


class PartNow(msgspec.Struct, frozen=True):
    name: str
    behind_m: float
    chainage_m: float = math.nan
    warned: bool | None = None  # None while the face's place is not known
    warned_in_m: float = math.nan  # 0 while it is in warned ground
    warned_in_strokes: int | None = None
    rock_class: str | None = None
    mapped: bool = False  # and otherwise the class is an estimate
    support: str | None = None


class Behind(msgspec.Struct, frozen=True):
    parts: list[PartNow] = []  # from the face back
    since_cutters_m: float = math.nan


class _Stored(msgspec.Struct, frozen=True):
    track: Track
    weak_m: list[tuple[float, float]]
    mapped: list[Piece]
    estimated: list[Piece]
    stroke_m: float
    cutters_m: float


class GroundBehind:
    def __init__(self, site: Site, state_dir: Path) -> None:
        self._site, self._state_dir = site, state_dir
        parts = (PartNow(name, behind_m) for name, behind_m in site.machine.parts.items())
        self._parts = sorted(parts, key=lambda part: part.behind_m)
        self._reader = ThreadPoolExecutor(1, "cab-behind")
        self._reading: Future[None] | None = None
        self._stored: _Stored | None = None
        self._key: tuple[int, int] | None = None
        self._bored_m = 0.0

    async def at(self, live: LiveState) -> Behind:
        now_s = time.monotonic()
        if live.bored_m < self._bored_m:  # a new drive
            self._stored = self._key = None
        key, self._bored_m = (live.revision, int(now_s / _READ_AGAIN_S)), live.bored_m
        if key != self._key and (self._reading is None or self._reading.done()):
            self._key, self._reading = key, self._reader.submit(self._read, live)
            await asyncio.wait([asyncio.wrap_future(self._reading)], timeout=_PATIENCE_S)
        in_doubt = (
            link_condition(live, self._site.required_plc(), now_s)
            or self._site.machine.forward * (live.unconfirmed_m - live.chainage_m) > AHEAD_M
        )
        if (stored := self._stored) is None or in_doubt:
            return Behind(self._parts)
        parts = [self._part_now(part, stored, live) for part in self._parts]
        return Behind(parts, round(live.bored_m - stored.cutters_m, 1))

    def _read(self, live: LiveState) -> None:
        def query(db: sqlite3.Connection) -> _Stored:
            view = DriveView(db, self._site, live)
            notes = current_notes(view.history)
            from_m = live.bored_m - max((part.behind_m for part in self._parts), default=0) - 1
            metres = strip_rows.verdicts(db, view.drive, from_m)
            starts_m = strip_rows.latest_stroke_starts_m(db, view.drive) if self._parts else []
            strokes_m = [to_m - from_m for from_m, to_m in pairwise(starts_m)]
            return _Stored(
                view.track,
                [(start_m, end_m) for start_m, end_m, weak, _ in metres if weak],
                [(a_m, b_m, str(note.rock_class)) for a_m, b_m, note in mapped_ground(notes)],
                [(start_m, end_m, name) for start_m, end_m, _, name in metres if name],
                statistics.median(strokes_m) if strokes_m else math.nan,
                last_cutter_change_m(notes),
            )

        stored = None
        with suppress(UserError):  # the database's own fault is told elsewhere
            stored = connection.read(self._state_dir, query)
        self._stored = stored

    def _part_now(self, part: PartNow, stored: _Stored, live: LiveState) -> PartNow:
        at_m, weak_m, estimated = live.bored_m - part.behind_m, stored.weak_m, stored.estimated
        last_metre_m = live.bored_m - 1, live.bored_m
        if live.provisional and live.provisional.weak_ground:
            weak_m = [*weak_m, last_metre_m]
        if (estimate := live.estimate) and estimate.rock_class and estimate.familiar is not False:
            estimated = [*estimated, (*last_metre_m, estimate.rock_class)]
        coming_m = [max(from_m - at_m, 0.0) for from_m, to_m in weak_m if at_m <= to_m]
        in_m = min(coming_m, default=math.nan)
        strokes = in_m / stored.stroke_m if stored.stroke_m > 0 else math.nan
        mapped = _class_at(stored.mapped, at_m)
        rock_class = mapped or _class_at(estimated, at_m)
        chainage_m = math.nan if position_at_fault(live) else stored.track.chainage_at(at_m)
        return replace(
            part,
            chainage_m=round(chainage_m, 2),
            warned=in_m == 0,
            warned_in_m=round(in_m, 2),
            warned_in_strokes=round(strokes) if math.isfinite(strokes) else None,
            rock_class=rock_class,
            mapped=mapped is not None,
            support=self._site.rock.support.get(rock_class or ""),
        )


def _class_at(pieces: list[Piece], at_m: float) -> str | None:
    return next((name for from_m, to_m, name in pieces if from_m <= at_m <= to_m), None)

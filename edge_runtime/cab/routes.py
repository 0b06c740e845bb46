"""The page's files and its JSON, which docs/api.md describes."""

import asyncio
import hashlib
import math
import secrets
import sqlite3
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta
from msgspec.structs import asdict
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from edge_runtime.cab.ahead import Tender
from edge_runtime.cab.behind import GroundBehind
from edge_runtime.cab.diagnostics import diagnostics
from edge_runtime.cab.guard import may_write, refusal
from edge_runtime.cab.metre_feed import FeedQuery, metres_after
from edge_runtime.cab.note_entry import (
    LATEST_NOTES,
    BadNote,
    Chainage,
    NoteEntry,
    checked_note,
    listed_notes,
)
from edge_runtime.cab.present import present
from edge_runtime.cab.shift import ShiftQuery, TimedEvent, shift_report, stop_under_way
from edge_runtime.cab.strip import DriveView, live_track
from edge_runtime.common.errors import UserError
from edge_runtime.live.state import LiveState
from edge_runtime.live.validity import TREND_FACTOR, position_at_fault
from edge_runtime.models.starter import why_not_for
from edge_runtime.site.config import Site
from edge_runtime.store import connection, reading, strip_rows
from edge_runtime.store.note_rows import Superseded
from edge_runtime.store.notes import Note

API_FORMAT = 1
PAGE = Path(__file__).with_name("page")
MOST_BODY_BYTES = 8192
RECENT_EVENTS = 50
_MOST_WAITING = 32
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}

T = TypeVar("T")
Distance = Annotated[float, Meta(ge=-1e12, le=1e12)]
DriveNumber = Annotated[int, Meta(ge=1, le=2**53)]


class _StripQuery(msgspec.Struct):
    drive: DriveNumber | None = None
    from_m: Distance = 0.0
    to_m: Distance = 1e12


class _MetreQuery(msgspec.Struct):
    drive: DriveNumber | None = None
    near_m: Distance = 1e12
    step: Literal[-1, 0, 1] = 0


class _ChainageEntry(msgspec.Struct, forbid_unknown_fields=True):
    chainage_m: Chainage


class _Busy(Exception):
    pass


def _query(request: Request, kind: type[T]) -> T:
    return msgspec.convert(dict(request.query_params), kind, strict=False)


def _sent_or_face_m(live: LiveState, face_m: float) -> float:
    return face_m if math.isnan(live.unconfirmed_m) else live.unconfirmed_m


class _Api:
    def __init__(
        self,
        site: Site,
        state_dir: Path,
        live: Callable[[], LiveState],
        submit_note: Callable[[Note], int],
        enter_chainage: Callable[[float], None] | None,
        edition: str,
    ) -> None:
        self._site, self._state_dir, self._live = site, state_dir, live
        self._submit_note, self._edition = submit_note, edition
        has_chainage = site.as_polled().column_of("chainage") is not None
        self._enter_chainage = None if has_chainage else enter_chainage
        self._tender = Tender(site, state_dir)
        self._behind = GroundBehind(site, state_dir)
        self._run = secrets.token_hex(4)
        self._reader = ThreadPoolExecutor(1, "cab-reader")  # so viewers take one core at most
        self._waiting = 0

    async def _read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        if self._waiting >= _MOST_WAITING:
            raise _Busy
        self._waiting += 1
        try:
            return await asyncio.wrap_future(
                self._reader.submit(connection.read, self._state_dir, query)
            )
        finally:
            self._waiting -= 1

    async def _view(self, query: Callable[[DriveView], T], drive: int | None = None) -> T:
        return await self._read(lambda db: query(DriveView(db, self._site, self._live(), drive)))

    async def site(self, request: Request) -> object:
        site, plc = self._site, self._site.required_plc()
        return {
            "format": API_FORMAT,
            "version": version("tbm-edge"),
            "edition": self._edition,
            "name": site.machine.name,
            "forward": site.machine.forward,
            "time_zone": site.machine.time_zone,
            "mapping_lag_m": site.rock.mapping_lag_m,
            "classes": site.rock.classes,
            "weak_from": site.rock.weak_from,
            "causes": site.stops.causes,
            "has_starter": why_not_for(site.machine) is None,
            "takes_chainage": self._enter_chainage is not None,
            "plc_url": plc.url,
            "poll_interval_s": plc.poll_interval_s,
            "trend_factor": TREND_FACTOR,
            "may_write": may_write(request.scope),
            "channels": [
                {"name": c.name, "role": c.role, "unit": c.unit, "address": c.address}
                for c in site.channels
            ],
        }

    async def now(self, request: Request) -> object:
        behind = await self._behind.at(self._live())
        moment = present(self._live(), self._site.required_plc(), time.monotonic())
        return asdict(moment) | asdict(behind) | {"run": self._run, "edition": self._edition}

    async def drives(self, request: Request) -> object:
        lengths_m, current = await self._read(
            lambda db: (strip_rows.drive_lengths(db), reading.current_drive(db))
        )
        lengths_m[current] = max(self._live().bored_m, lengths_m.get(current, 0.0))
        return [{"drive": drive, "bored_m": round(m, 3)} for drive, m in lengths_m.items()]

    async def strip(self, request: Request) -> object:
        asked = _query(request, _StripQuery)
        return await self._view(lambda view: view.strip(asked.from_m, asked.to_m), asked.drive)

    async def metre(self, request: Request) -> object:
        asked = _query(request, _MetreQuery)
        return await self._view(lambda view: view.pick_metre(asked.near_m, asked.step), asked.drive)

    async def metres(self, request: Request) -> object:
        cursor, zone = _query(request, FeedQuery).after, self._site.machine.time_zone
        return await self._read(lambda db: metres_after(db, zone, cursor))

    async def ahead(self, request: Request) -> object:
        live = self._live()
        face_m = math.nan if position_at_fault(live) else _sent_or_face_m(live, live.chainage_m)
        return await asyncio.to_thread(self._tender.ahead, face_m, await self._lacks_start(live))

    async def _lacks_start(self, live: LiveState) -> bool:
        """With no chainage channel, the face counts from 0 until somebody says where it is."""
        counted_m = self._site.machine.forward * live.bored_m
        if self._enter_chainage is None or abs(live.chainage_m - counted_m) > 0.5:
            return False
        return not await self._read(lambda db: reading.surveys(db, reading.current_drive(db)))

    async def shift(self, request: Request) -> object:
        asked = _query(request, ShiftQuery)
        return await self._read(lambda db: shift_report(db, self._site, self._live(), asked))

    async def stop(self, request: Request) -> object:
        return await self._read(lambda db: stop_under_way(db, self._site, self._live()))

    async def diagnostics(self, request: Request) -> object:
        try:
            events = await self._read(lambda db: reading.events(db, RECENT_EVENTS))
        except UserError:
            events = []  # the rest matters most when the database is at fault
        live = self._live()
        if live.recording_fault or not events:
            recent = [(live.sample_time_s(at_s), event) for at_s, event in live.recent_events]
            events = recent[::-1] or events
        found = diagnostics(self._site, self._state_dir, live, time.monotonic())
        return asdict(found) | {"events": [TimedEvent(*event) for event in events]}

    async def notes(self, request: Request) -> object:
        def listed(view: DriveView) -> object:
            last, live = view.pick_metre(math.inf, 0), self._live()
            return listed_notes(view.history, view.track) | {
                "surveys": view.surveys()[::-1][:LATEST_NOTES],
                "last_chainage_m": last and last.metre.to_m,
                "face_m": round(_sent_or_face_m(live, view.track.chainage_at(live.bored_m)), 2),
            }

        return await self._view(listed)

    async def add_note(self, request: Request) -> object:
        entry = msgspec.json.decode(await request.body(), type=NoteEntry)
        live = self._live()
        try:
            drive = await self._read(lambda db: reading.drive_of_stop(db, entry.replaces))
            track, history = await self._view(lambda view: (view.track, view.history), drive)
        except UserError:
            if entry.replaces is not None:
                raise
            track, history = live_track(self._site.machine.forward, [], live), []
        note = checked_note(entry, self._site, live, track, history)
        return await _stored(lambda: {"id": self._submit_note(note)})

    async def enter_chainage(self, request: Request) -> object:
        entry = msgspec.json.decode(await request.body(), type=_ChainageEntry)
        if (enter := self._enter_chainage) is None:
            raise BadNote("has_chainage", "The chainage comes from a channel. None can be entered.")

        def store() -> object:
            enter(entry.chainage_m)
            return entry

        return await _stored(store)


async def _stored(store: Callable[[], object]) -> object:
    try:
        return await asyncio.to_thread(store)
    except Superseded:
        raise
    except UserError as error:
        return refusal(503, "not_stored", str(error))


def _json_route(path: str, answer: Callable[[Request], Awaitable[object]], method: str) -> Route:
    async def respond(request: Request) -> Response:
        try:
            found = await answer(request)
        except (msgspec.DecodeError, UnicodeDecodeError, ClientDisconnect) as error:
            return refusal(400, "bad_request", str(error))
        except Superseded as error:
            return refusal(409, "superseded", str(error))
        except BadNote as error:
            return refusal(400, error.code, str(error))
        except UserError as error:
            return refusal(503, "unreadable", str(error))
        except _Busy:
            return refusal(429, "busy", "Too many requests. Try again in a moment.")
        if isinstance(found, Response):
            return found
        return Response(msgspec.json.encode(found), media_type="application/json")

    return Route(f"/api/{path}", respond, methods=[method], max_body_size=MOST_BODY_BYTES)


def build(
    site: Site,
    state_dir: Path,
    live: Callable[[], LiveState],
    submit_note: Callable[[Note], int],
    enter_chainage: Callable[[float], None] | None = None,
) -> Starlette:
    # Held in memory, so that an upgrade or a failing disk cannot serve half a page.
    files = {p.name: p.read_bytes() for p in sorted(PAGE.iterdir()) if p.suffix in _MEDIA_TYPES}
    edition = hashlib.sha256(b"".join([*files.values(), repr(site).encode()])).hexdigest()[:12]

    async def page_file(request: Request) -> Response:
        name = request.path_params["name"] or "index.html"
        if name not in files:
            return refusal(404, "not_found", "There is nothing at this address. The page is at /.")
        return Response(files[name], media_type=_MEDIA_TYPES[Path(name).suffix])

    api = _Api(site, state_dir, live, submit_note, enter_chainage, edition)
    reads = [api.now, api.site, api.drives, api.strip, api.metre, api.metres, api.ahead]
    reads += [api.shift, api.stop, api.diagnostics, api.notes]
    return Starlette(
        routes=[
            *(_json_route(read.__name__, read, "GET") for read in reads),
            _json_route("notes", api.add_note, "POST"),
            _json_route("chainage", api.enter_chainage, "POST"),
            Route("/{name:path}", page_file),
        ]
    )

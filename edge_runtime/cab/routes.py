"""The page's files and its JSON, which docs/api.md describes."""

import asyncio
import contextlib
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

from edge_runtime.cab import shift, strip
from edge_runtime.cab.diagnostics import diagnostics
from edge_runtime.cab.guard import may_write, refusal
from edge_runtime.cab.note_entry import BadNote, NoteEntry, checked_note
from edge_runtime.cab.present import present
from edge_runtime.cab.serving import ANSWER_AGAIN
from edge_runtime.common.errors import UserError
from edge_runtime.live.state import LiveState
from edge_runtime.live.validity import TREND_FACTOR
from edge_runtime.site.config import Site
from edge_runtime.store import reading
from edge_runtime.store.notes import Note

API_FORMAT = 1
PAGE = Path(__file__).with_name("page")
MOST_BODY_BYTES = 8192
RECENT_EVENTS = 50
LATEST_NOTES = 200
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


class _StripQuery(msgspec.Struct):
    from_m: Distance = 0.0
    to_m: Distance = 1e12


class _MetreQuery(msgspec.Struct):
    near_m: Distance = 1e12
    step: Literal[-1, 0, 1] = 0


class _ShiftQuery(msgspec.Struct):
    hours: Literal[6, 8, 12, 24] = 12
    start_hour: Annotated[int, Meta(ge=0, le=23)] = 6
    back: Annotated[int, Meta(ge=0, le=20_000)] = 0


class _Busy(Exception):
    pass


def _query(request: Request, kind: type[T]) -> T:
    return msgspec.convert(dict(request.query_params), kind, strict=False)


class _Api:
    def __init__(
        self,
        site: Site,
        state_dir: Path,
        live: Callable[[], LiveState],
        submit_note: Callable[[Note], int],
        edition: str,
    ) -> None:
        self._site, self._state_dir, self._live = site, state_dir, live
        self._submit_note, self._edition = submit_note, edition
        self._run = secrets.token_hex(4)
        self._reader = ThreadPoolExecutor(1, "cab-reader")  # so viewers take one core at most
        self._waiting = 0

    async def _read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        if self._waiting >= _MOST_WAITING:
            raise _Busy
        self._waiting += 1
        try:
            return await asyncio.wrap_future(
                self._reader.submit(reading.read, self._state_dir, query)
            )
        finally:
            self._waiting -= 1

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
        request.scope[ANSWER_AGAIN] = self._moment
        return self._moment()

    def _moment(self) -> object:
        moment = present(self._live(), self._site.required_plc(), time.monotonic())
        return asdict(moment) | {"run": self._run, "edition": self._edition}

    async def strip(self, request: Request) -> object:
        asked, forward = _query(request, _StripQuery), self._site.machine.forward
        return await self._read(lambda db: strip.strip(db, forward, asked.from_m, asked.to_m))

    async def metre(self, request: Request) -> object:
        asked = _query(request, _MetreQuery)
        return await self._read(lambda db: strip.pick_metre(db, asked.near_m, asked.step))

    async def shift(self, request: Request) -> object:
        asked, machine = asdict(_query(request, _ShiftQuery)), self._site.machine
        return await self._read(lambda db: shift.shift_report(db, machine, self._live(), **asked))

    async def diagnostics(self, request: Request) -> object:
        try:
            events = await self._read(lambda db: reading.events(db, RECENT_EVENTS))
        except UserError:
            events = []  # the rest matters most when the database is at fault
        live = self._live()
        if live.recording_fault or not events:
            events = [(math.nan, event) for _, event in reversed(live.recent_events)] or events
        found = diagnostics(self._site, self._state_dir, live, time.monotonic())
        return asdict(found) | {"events": [shift.TimedEvent(*event) for event in events]}

    async def notes(self, request: Request) -> object:
        notes, last = await self._read(
            lambda db: (reading.notes(db), strip.pick_metre(db, math.inf, 0))
        )
        return {"notes": notes[::-1][:LATEST_NOTES], "last_chainage_m": last and last.metre.to_m}

    async def add_note(self, request: Request) -> object:
        entry = msgspec.json.decode(await request.body(), type=NoteEntry)
        live = self._live()
        bored = [] if math.isnan(live.chainage_m) else [live.chainage_m]
        with contextlib.suppress(UserError):
            bored += await self._read(strip.chainage_span)
        note = checked_note(entry, live.model_classes, bored, self._site.machine.forward)
        try:
            return {"id": await asyncio.to_thread(self._submit_note, note)}
        except UserError as error:
            return refusal(503, "not_stored", str(error))


def _json_route(path: str, answer: Callable[[Request], Awaitable[object]], method: str) -> Route:
    async def respond(request: Request) -> Response:
        try:
            found = await answer(request)
        except (msgspec.DecodeError, UnicodeDecodeError, ClientDisconnect) as error:
            return refusal(400, "bad_request", str(error))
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
    site: Site, state_dir: Path, live: Callable[[], LiveState], submit_note: Callable[[Note], int]
) -> Starlette:
    # Held in memory, so that an upgrade or a failing disk cannot serve half a page.
    files = {p.name: p.read_bytes() for p in sorted(PAGE.iterdir()) if p.suffix in _MEDIA_TYPES}
    edition = hashlib.sha256(b"".join([*files.values(), repr(site).encode()])).hexdigest()[:12]

    async def page_file(request: Request) -> Response:
        name = request.path_params["name"] or "index.html"
        if name not in files:
            return refusal(404, "not_found", "There is nothing at this address. The page is at /.")
        return Response(files[name], media_type=_MEDIA_TYPES[Path(name).suffix])

    api = _Api(site, state_dir, live, submit_note, edition)
    reads = (api.now, api.site, api.strip, api.metre, api.shift, api.diagnostics, api.notes)
    return Starlette(
        routes=[
            *(_json_route(read.__name__, read, "GET") for read in reads),
            _json_route("notes", api.add_note, "POST"),
            Route("/{name:path}", page_file),
        ]
    )

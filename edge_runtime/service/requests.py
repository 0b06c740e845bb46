"""Commands that change the database. The service does the work; when it is stopped, they do."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from edge_runtime.common import lock
from edge_runtime.common.durable import as_owner_of
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.service.estimator import Estimator
from edge_runtime.service.journal import Journal
from edge_runtime.service.recorder import Recorder, chainage_refusal
from edge_runtime.site.config import Site
from edge_runtime.store import connection, damage, reading, salvage, schema
from edge_runtime.store.database import Database
from edge_runtime.store.inbox import Request, post_request
from edge_runtime.store.resume import Start, find_start

_TAKEN_WITHIN_S = 15.0
_RECORDED_S = 30.0
_RECOVERY_S = 4 * 3600.0


def start_new_drive(site: Site, state_dir: Path) -> Event:
    _check_writable(state_dir)
    return _have_recorded(site, state_dir, Request("new_drive"))


def enter_chainage(site: Site, state_dir: Path, chainage_m: float) -> Event:
    """Also before the service has ever run, since the start of a drive is the first to be known."""
    if refusal := chainage_refusal(site.as_polled(), chainage_m):
        raise UserError(refusal.text)
    with contextlib.suppress(connection.NoDatabase):
        _check_writable(state_dir)
    state_dir.mkdir(parents=True, exist_ok=True)
    return _have_recorded(site, state_dir, Request("chainage", chainage_m=chainage_m))


def _have_recorded(site: Site, state_dir: Path, request: Request) -> Event:
    if lock.is_held(state_dir):
        return _ask_service(state_dir, request, _RECORDED_S)
    estimator, journal = Estimator(site, state_dir, lambda _: None), Journal()
    estimator.look_for_model()
    with _writing(site, state_dir) as (start, database):
        estimator.use_notes(start.notes)
        recorder = Recorder(site, start.checkpoint, estimator, journal)
        answer = recorder.carry_out(request)
        database.commit(recorder.take_batch())
    return answer


def recover(site: Site, state_dir: Path) -> Event:
    running, request = lock.is_held(state_dir), Request("recover")
    with contextlib.suppress(connection.DatabaseDamaged, connection.NoDatabase):
        _check_writable(state_dir)
    if damage.is_damaged(state_dir, thoroughly=True):
        _have_set_aside(site, state_dir, running)
    folders = damage.unrecovered_folders(state_dir)
    if not folders:
        text = f"There is nothing to recover: {state_dir} holds no database that waits for it."
        return Event("nothing_to_recover", "info", text)
    try:
        with as_owner_of(state_dir):
            for folder in folders:
                salvage.make_copy(folder)
        if running:
            return _ask_service(state_dir, request, _RECOVERY_S)
        with _writing(site, state_dir) as (_, database):
            steps = salvage.merge_copies(database, request.token)
            while True:
                try:
                    next(steps)
                except StopIteration as end:
                    event: Event = end.value
                    return event
    finally:
        for folder in folders:
            salvage.remove_copy(folder)


def _check_writable(state_dir: Path) -> None:
    """Raises UserError unless there is a database that this release may change."""
    with connection.connect(state_dir):
        pass


def _have_set_aside(site: Site, state_dir: Path, running: bool) -> None:
    if running:
        _ask_service(state_dir, Request("check"), _RECOVERY_S)
        return
    with _writing(site, state_dir) as (start, database):
        if not start.damaged:
            database.set_aside(database.generation + 1)


@contextlib.contextmanager
def _writing(site: Site, state_dir: Path) -> Iterator[tuple[Start, Database]]:
    """The database as the service would find it. It is there afterwards, if it was set aside."""
    with lock.holding(state_dir):
        start = find_start(state_dir)
        idle = Estimator(site, state_dir, lambda _: None)
        first = Recorder(site, start.checkpoint, idle, Journal()).take_batch()
        database = Database(state_dir, site, start.checkpoint)
        try:
            with as_owner_of(state_dir), contextlib.closing(database):
                if start.damaged:
                    database.set_aside(database.generation)
                    database.commit(first)
                yield start, database
                if not schema.database_path(state_dir).exists():
                    database.commit(first)
        except sqlite3.Error as error:
            raise UserError(
                f"{state_dir}: the database cannot be written ({error}). Check the free space, "
                "and run this as root or as the service's user."
            ) from error


def _ask_service(state_dir: Path, request: Request, patience_s: float) -> Event:
    with as_owner_of(state_dir):
        message = post_request(state_dir, request)
    began_s = time.monotonic()
    try:
        while (waited_s := time.monotonic() - began_s) < patience_s:
            running = lock.is_held(state_dir)
            if answer := _answer_to(request, state_dir):
                if answer.level != "info":
                    raise UserError(answer.text)
                return answer
            if not running or (waited_s > _TAKEN_WITHIN_S and message.exists()):
                break
            time.sleep(0.1)
    finally:
        message.unlink(missing_ok=True)
    raise UserError(
        f"{state_dir}: the service did not confirm this. See `tbm-edge status` for how it stands."
    )


def _answer_to(request: Request, state_dir: Path) -> Event | None:
    with contextlib.suppress(UserError), connection.connect(state_dir) as db:
        for _, event in reading.events(db, 100):
            if event.details.get("request") == request.token:
                return event
    return None

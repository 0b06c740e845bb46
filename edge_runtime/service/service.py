"""Puts the service together: the polling loop, and the threads that do all that may be slow."""

import queue
import signal
import sys
import threading
from concurrent.futures import Future
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from edge_runtime.common import lock
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.live.state import LiveState
from edge_runtime.service.estimator import Estimator
from edge_runtime.service.gathering import Gatherer
from edge_runtime.service.housekeeping import keep_house, spare_memory
from edge_runtime.service.journal import Journal
from edge_runtime.service.loop import PollingLoop, Tasks
from edge_runtime.service.recorder import Recorder
from edge_runtime.service.servers import Servers
from edge_runtime.service.watchdog import is_supervised
from edge_runtime.site.config import Site
from edge_runtime.store import damage, salvage
from edge_runtime.store.database import Database
from edge_runtime.store.inbox import Request
from edge_runtime.store.notes import Note
from edge_runtime.store.resume import find_start
from edge_runtime.store.writer import Steps, Writer

_FIRST_CHECK_S = 3.0
_CHECK_EVERY_S = 86_400.0
_NOTE_WAIT_S = 5.0
_LAST_COMMIT_S = 12.0
_SWITCH_INTERVAL_S = 0.001  # a poll must win the interpreter back after each request

_STARTED = Event("service_started", "info", "The service has started.")
_CHECKED = Event("database_checked", "info", "The database has been checked.")
_STOPPED = Event("service_stopped", "info", "The service has been stopped.")


def run_service(site: Site, state_dir: Path) -> None:
    """Until SIGTERM or SIGINT."""
    spare_memory()
    state_dir.mkdir(parents=True, exist_ok=True)
    with lock.holding(state_dir):
        Service(site, state_dir).run()


class Service:
    def __init__(self, site: Site, state_dir: Path) -> None:
        self._site, self._state_dir = site, state_dir
        self._tasks: Tasks = queue.SimpleQueue()
        start, journal = find_start(state_dir), Journal()
        self._estimator = Estimator(site, state_dir, self._tell)
        self._estimator.use_notes(start.notes)
        self._recorder = Recorder(site, start.checkpoint, self._estimator, journal)
        self._database = Database(state_dir, site, start.checkpoint)
        self._writer = Writer(self._database, self._tell, start.damaged)
        gatherer = Gatherer(site, state_dir, start.checkpoint.bookmark)
        self._loop = PollingLoop(
            gatherer, self._tasks, self._recorder, self._estimator, journal, self._writer
        )
        self._threads: list[threading.Thread] = []
        self._check_requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
        self._servers = Servers(
            site, state_dir, self._live, self._submit_note, self._enter_chainage
        )

    def run(self) -> None:
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        with closing(self._servers):
            # Under systemd nobody is there to read an error, and recording goes first.
            if self._servers.causes and not is_supervised():
                raise UserError("\n".join(self._servers.causes))
            self._recorder.tell(_STARTED)
            self._writer.start()
            try:
                self._loop.run(self._start_threads, self._check_threads)
                self._recorder.tell(_STOPPED)
                self._recorder.checkpoint_due = True
                self._writer.submit(self._recorder.take_batch())
            finally:
                all_stored = self._writer.stop(_LAST_COMMIT_S)
        if not all_stored:
            cause = self._writer.fault.text if self._writer.fault else ""
            raise UserError(f"{self._state_dir}: the last data could not be stored. {cause}")

    def _stop(self, *_: object) -> None:
        self._loop.stopping = True
        self._tasks.put(lambda: None)

    def _live(self) -> LiveState:
        return self._loop.live

    def _tell(self, event: Event, limited: bool = True) -> None:
        """From any thread."""
        self._tasks.put(lambda: self._recorder.tell(event, limited))

    def _start_threads(self) -> None:
        for target in (self._keep_house, self._check_database):
            self._threads.append(threading.Thread(target=target, daemon=True))
            self._threads[-1].start()

    def _check_threads(self) -> None:
        if not (self._writer.is_alive() and all(thread.is_alive() for thread in self._threads)):
            raise UserError("A part of the service has failed, as told above. Start it again.")

    def _keep_house(self) -> None:
        parts = self._loop, self._estimator, self._servers
        keep_house(self._state_dir, *parts, self._take, self._writer)

    def _check_database(self) -> None:
        wait_s = _FIRST_CHECK_S
        while True:
            request = None
            with suppress(queue.Empty):
                request = self._check_requests.get(timeout=wait_s)
            generation, wait_s = self._database.generation, _CHECK_EVERY_S
            if damage.is_damaged(self._state_dir, thoroughly=request is not None):
                self._writer.report_damage(generation)
            if request:
                self._tell(replace(_CHECKED, details={"request": request.token}), limited=False)

    def _take(self, message: Event | Request) -> None:
        if isinstance(message, Event):
            self._tell(message, limited=False)
        elif message.action in ("new_drive", "chainage"):
            self._tasks.put(lambda: self._recorder.carry_out(message))
        elif message.action == "check":
            self._check_requests.put(message)
        else:
            self._recover(message.token)

    def _recover(self, request: str) -> None:
        def job(database: Database) -> Steps[Event]:
            event = yield from salvage.merge_copies(database, request)
            self._estimator.use_notes(database.notes())
            return event

        def report(done: Future[Event]) -> None:
            error = done.exception()
            self._tell(
                salvage.failure_event(error, request) if error else done.result(), limited=False
            )

        self._writer.run_job(job).add_done_callback(report)

    def _enter_chainage(self, chainage_m: float) -> None:
        """Returns once it is on the device."""
        taken: Future[tuple[Event, Future[None]]] = Future()

        def job(_: Database) -> Steps[None]:
            yield from ()

        def task() -> None:
            if taken.set_running_or_notify_cancel():
                answer = self._recorder.carry_out(Request("chainage", chainage_m=chainage_m))
                self._writer.submit(self._recorder.take_batch())
                taken.set_result((answer, self._writer.run_job(job)))  # it runs after the commit

        self._tasks.put(task)
        try:
            answer, stored = taken.result(_NOTE_WAIT_S)
            stored.result(_NOTE_WAIT_S)
        except TimeoutError:
            what = "was not entered" if taken.cancel() else "is in use, but not yet stored"
            raise UserError(f"The service is slow to answer. The chainage {what}.") from None
        if answer.level != "info":
            raise UserError(answer.text)

    def _submit_note(self, note: Note) -> int:
        """Returns once the note is on the device. One that is refused is never stored later."""

        def job(database: Database) -> Steps[int]:
            note_id = database.add_note(note)
            self._estimator.use_notes(database.notes())
            yield from ()
            return note_id

        stored = self._writer.run_job(job)
        stored.add_done_callback(lambda _: self._tasks.put(lambda: None))  # so that it shows now
        try:
            return stored.result(_NOTE_WAIT_S)
        except TimeoutError:
            if stored.cancel():
                raise UserError("The disk does not answer, so the note was not stored.") from None
            return stored.result()

"""The thread that writes, so that no disk holds up a poll.

What cannot be written waits in memory and is tried again. Only raw samples are ever given up.
"""

import contextlib
import math
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from typing import Any, TypeVar

from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.store import damage, long_reader
from edge_runtime.store.batch import Batch
from edge_runtime.store.connection import is_damage, is_full
from edge_runtime.store.database import Database
from edge_runtime.store.records import DamagedRecord

T = TypeVar("T")
Steps = Generator[None, None, T]  # a job yields wherever samples may be committed in between

BACKLOG_BYTES = 4e6
_BACKLOG_EVENTS = 2000
_RETRY_S = 1.0
_IDLE_S = 5.0
_STUCK_S = 15.0
_BETWEEN_DATABASES_S = 60.0
_FAULTS = (sqlite3.Error, OSError, DamagedRecord)

DISK_FULL = Event(
    "disk_full",
    "fault",
    "The disk is full, so nothing is being stored. Free some space: recording resumes by itself, "
    "and metres wait in memory until then.",
)


class Writer:
    def __init__(self, database: Database, tell: Callable[[Event], None], damaged: bool) -> None:
        """With `damaged`, the file that is there is first set aside."""
        self._database, self._tell = database, tell
        self._aside_number = database.generation if damaged else None
        self._lock = threading.Lock()
        self._work, self._progress = (
            threading.Condition(self._lock),
            threading.Condition(self._lock),
        )
        self._waiting = Batch()
        self._jobs: deque[tuple[Steps[Any], Future[Any]]] = deque()
        self._stopping = False
        self._fault: Event | None = None
        self._busy_since_s: float | None = None
        self._samples_lost = 0
        self._set_aside_at_s = -math.inf
        self.next_unstored = 0  # the sample after the last one that is on the device
        self.revision = 0  # rises when metres or notes change
        self.wants_checkpoint = False
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)

    @property
    def fault(self) -> Event | None:
        """Why nothing is being stored."""
        since_s = self._busy_since_s
        if since_s is not None and time.monotonic() - since_s > _STUCK_S:
            return _failed("the disk does not answer")
        return self._fault

    @property
    def notices(self) -> tuple[Event, ...]:
        return (long_reader.NOTICE,) if self._database.long_reader.is_there else ()

    def start(self) -> None:
        self._thread.start()

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def stop(self, timeout_s: float) -> bool:
        """True if everything has been stored."""
        with self._lock:
            self._stopping = True
            self._work.notify()
        self._thread.join(timeout_s)
        return not self._thread.is_alive() and self._waiting.is_empty()

    def submit(self, batch: Batch) -> None:
        with self._lock:
            self._waiting.extend(batch)
            if self._fault is None:
                self._work.notify()
            if len(self._waiting.runs) > 1:
                self._samples_lost += self._waiting.drop_oldest_samples(BACKLOG_BYTES)
            del self._waiting.events[:-_BACKLOG_EVENTS]

    def wait_for(self, sample: int, timeout_s: float) -> None:
        """Until the samples before this number are stored, or cannot be."""
        with self._lock:
            self._progress.wait_for(lambda: self.next_unstored >= sample or self.fault, timeout_s)

    def run_job(self, job: Callable[[Database], Steps[T]]) -> Future[T]:
        """Runs after what was submitted before. A fault of the disk comes back as a UserError."""
        future: Future[T] = Future()
        with self._lock:
            self._jobs.append((job(self._database), future))
            self._work.notify()
        return future

    def report_damage(self, generation: int) -> None:
        """That the database of this generation is damaged, from any thread."""
        with self._lock:
            if generation == self._database.generation and self._aside_number is None:
                self._aside_number = generation + 1
                self._work.notify()

    def _run(self) -> None:
        looked_at_s = 0.0
        while self._turn(may_wait=True):
            if (now_s := time.monotonic()) - looked_at_s >= _RETRY_S:
                looked_at_s = now_s
                with contextlib.suppress(*_FAULTS):  # the notice stays, and it is tried again
                    self._database.escape_long_reader(lambda: self._turn(may_wait=False))
        with contextlib.suppress(sqlite3.Error):
            self._database.close()

    def _turn(self, may_wait: bool) -> bool:
        """Commit what waits, and take one step of a job. False once it has stopped."""
        database = self._database
        with self._lock:
            due = database.untidy or self._aside_number or not self._waiting.is_empty()
            if may_wait and not (self._stopping or self._jobs or (due and self._fault is None)):
                self._work.wait(_RETRY_S if self._fault else _IDLE_S)
            batch, self._waiting = self._waiting, Batch()
            stopping, job_due = self._stopping, bool(self._jobs)
        self._busy_since_s = time.monotonic()
        try:
            self._commit(batch)
        except _FAULTS as error:
            with self._lock:
                batch.extend(self._waiting)
                self._waiting = batch
            if self._meet(error) and stopping:
                return True
        else:
            if database.untidy and not stopping:
                self._tidy()
        if job_due and not stopping:
            self._step_job()
        self._busy_since_s = None
        return not stopping

    def _commit(self, batch: Batch) -> None:
        if self._aside_number is not None:
            self._tell(damage.damage_event(self._database.set_aside(self._aside_number)))
            self._aside_number, self.wants_checkpoint = None, True
            self.revision += 1
        self._database.check_in_place()
        if batch.is_empty():
            return
        self._database.commit(batch)
        self.revision += bool(batch.metres or (batch.checkpoint and not batch.runs))
        with self._lock:
            if batch.runs:
                self.next_unstored = batch.runs[-1].end
            fault, self._fault = self._fault, None
            lost, self._samples_lost = self._samples_lost, 0
            self._progress.notify()
        if fault or lost:
            text = f"Recording has resumed. No metre was lost, and {lost} raw samples were."
            self._tell(Event("recording_resumed", "info", text, {"samples_lost": lost}))

    def _tidy(self) -> None:
        try:
            self._database.tidy()
        except _FAULTS as error:
            self._database.untidy = False  # the next commit asks again
            if is_damage(error):
                self._meet(error)

    def _meet(self, error: Exception) -> bool:
        """True if the write can be tried again at once."""
        # A new database that is damaged at once means a failing disk, and is not worth another.
        if is_damage(error) and time.monotonic() - self._set_aside_at_s > _BETWEEN_DATABASES_S:
            self._set_aside_at_s = time.monotonic()
            self.report_damage(self._database.generation)
            return True
        fault = DISK_FULL if is_full(error, self._database.state_dir) else _failed(str(error))
        if fault != self._fault:
            self._tell(fault)
        with self._lock:
            self._fault = fault
            self._progress.notify()
        with contextlib.suppress(*_FAULTS):
            if self._aside_number is None:
                self._database.make_room()
        return False

    def _step_job(self) -> None:
        steps, future = self._jobs.popleft()
        if not (future.running() or future.set_running_or_notify_cancel()):
            return
        try:
            if self._fault or self._aside_number:
                raise UserError(self._fault.text if self._fault else "Try again in a moment.")
            next(steps)
            self._jobs.append((steps, future))
        except StopIteration as end:
            self.revision += 1
            future.set_result(end.value)
        except UserError as error:
            future.set_exception(error)
        except _FAULTS as error:
            self._meet(error)
            self.wants_checkpoint = True  # a commit that succeeds is what clears the fault
            future.set_exception(UserError((self._fault or _failed(str(error))).text))


def _failed(cause: str) -> Event:
    text = f"Nothing is being stored ({cause}). Check the disk. Recording resumes by itself."
    return Event("recording_failed", "fault", text, {"cause": cause})

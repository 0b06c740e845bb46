"""A PLC that plays a log: one whole row for each poll, or paced by the clock.

A poll is several requests. A client begins a new one when it connects, or asks again for an
address that it has had, and it keeps that poll's row until it begins the next.
"""

import threading
import time
from dataclasses import dataclass, field
from typing import Self

from edge_runtime.common.errors import UserError
from edge_runtime.site.config import Site
from edge_runtime.site.registers import Place
from edge_runtime.sources.modbus.plan import items_of, plan_requests
from trainer.simulator.replay_rows import Memory, Row, Samples
from trainer.simulator.replay_server import ReadServer, Session


@dataclass
class _Poll:
    row: Row
    addresses: dict[str, int] = field(default_factory=dict)  # by table, a bit for each one served


def _address_bits(place: Place) -> int:
    return ((1 << place.size) - 1) << place.start


class Replay:
    """Serves `samples` at the site's `plc.url`, between `start` and `stop` or in a `with` block.

    With `speed`, log time runs that many times faster than real time, from the first request on.
    After the last row `finished` is set and that row stays, so the PLC looks frozen.
    """

    def __init__(self, site: Site, samples: Samples, speed: float | None = None) -> None:
        self._opening_request = plan_requests(site)[0].place
        self._wanted: dict[str, int] = {}
        for place, _ in items_of(site):
            self._wanted[place.table] = self._wanted.get(place.table, 0) | _address_bits(place)
        self.memory = Memory(site)
        self._rows = self.memory.rows(samples)
        first = next(self._rows, None)
        if first is None:
            raise UserError(
                "The log has no rows to replay. Check the file and the site's channels."
            )
        self._row = self._next_row = first
        self._speed = speed
        self._server = ReadServer(site.required_plc().url, self.open_session)
        self._lock = threading.Lock()
        self._row_delivered = True
        self._last_opening: Place | None = None
        self._next_row_due_s: float | None = None
        self.rows_served = 0
        self.finished = threading.Event()
        self.error: Exception | None = None  # what ended the log early, if anything did

    def start(self) -> None:
        """Returns once clients can connect."""
        self._server.start()

    def stop(self) -> None:
        self._server.stop()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def open_session(self) -> Session:
        """What answers the requests of one connection."""
        poll: _Poll | None = None

        def answer(place: Place) -> bytes:
            nonlocal poll
            asked = _address_bits(place)
            with self._lock:
                if poll is None or poll.addresses.get(place.table, 0) & asked:
                    poll = self._begin_poll(place, reconnected=poll is None)
                poll.addresses[place.table] = poll.addresses.get(place.table, 0) | asked
                if poll.row is self._row and not any(
                    wanted & ~poll.addresses.get(table, 0) for table, wanted in self._wanted.items()
                ):
                    self._row_delivered = True
            return self.memory.read(poll.row, place)

        return answer

    def _begin_poll(self, opening: Place, reconnected: bool) -> _Poll:
        if self._speed is not None:
            self._catch_up(self._speed)
        else:
            # A client that reads only part of each row shows the end of a poll by starting over.
            # The service reads it all, so when it reconnects part-way it gets that row again.
            interrupted = reconnected and opening == self._opening_request
            if self._row_delivered or (opening == self._last_opening and not interrupted):
                self._advance()
        self._last_opening = opening
        return _Poll(self._row)

    def _catch_up(self, speed: float) -> None:
        now_s = time.monotonic()
        due_s = self._next_row_due_s or now_s
        # When the log cannot be read as fast as asked, answer in time and fall behind.
        while due_s <= now_s and not self.finished.is_set() and time.monotonic() < now_s + 0.1:
            self._advance()
            due_s += max(0.0, self._next_row.time_s - self._row.time_s) / speed
        self._next_row_due_s = due_s

    def _advance(self) -> None:
        if self.finished.is_set():
            return
        self._row, self._row_delivered = self._next_row, False
        self.rows_served += 1
        try:
            self._next_row = next(self._rows)
        except StopIteration:
            self.finished.set()
        except Exception as error:  # raised in a client's thread, where nobody would see it
            self.error = error
            self.finished.set()

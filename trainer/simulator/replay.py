"""A PLC that plays a log: one whole row for each poll, or paced by the clock.

A poll is several requests. A client begins a new one when it connects, or asks again for an
address that it has had, and it keeps that poll's row until it begins the next. A further Modbus
source shows the row that [plc] is at.
"""

import itertools
import threading
import time
from dataclasses import dataclass, field
from typing import Self

from edge_runtime.common.errors import UserError
from edge_runtime.site.config import Site
from edge_runtime.site.endpoints import parse_plc_url
from edge_runtime.site.registers import BIT_TABLES, Place
from trainer.simulator.replay_rows import Memory, Row, Samples
from trainer.simulator.replay_server import ReadServer, Session


@dataclass
class _Poll:
    row: tuple[Row, ...]  # of each source
    addresses: dict[str, int] = field(default_factory=dict)  # by table, a bit for each one served


def _address_bits(place: Place) -> int:
    return ((1 << place.size) - 1) << place.start


class Replay:
    """Serves `samples` at the site's `plc.url`, between `start` and `stop` or in a `with` block.

    With `speed`, log time runs that many times faster than real time, from the first request on.
    After the last row `finished` is set and that row stays, so the PLC looks frozen.
    """

    def __init__(self, site: Site, samples: Samples, speed: float | None = None) -> None:
        plc = site.required_plc()
        served = {
            n: s.url for n, s in site.all_sources.items() if s.scheme.addresses == "registers"
        }
        if "" not in served:
            raise UserError(
                f"{site.path}: a replay speaks only Modbus, and plc.url is {plc.url}. "
                "Try it on a copy of the site with a tcp:// url and Modbus addresses."
            )
        self.urls = list(served.values())
        self.memories = [Memory(site, name) for name in served]
        self._is_rtu = parse_plc_url(plc.url).scheme != "tcp"
        self._wanted: dict[str, int] = {}
        for place, _ in self.memories[0].items:
            self._wanted[place.table] = self._wanted.get(place.table, 0) | _address_bits(place)
        copies = itertools.tee(samples, len(served))
        self._rows = zip(*map(Memory.rows, self.memories, copies), strict=True)
        first = next(self._rows, None)
        if first is None:
            raise UserError(
                "The log has no rows to replay. Check the file and the site's channels."
            )
        self._row = self._next_row = first
        self._speed = speed
        self._server = ReadServer(plc.url, self.open_session)
        self._further = [self._further_server(number) for number in range(1, len(served))]
        self._lock = threading.Lock()
        self._row_delivered = True
        self._last_opening: Place | None = None
        self._last_request: Place | None = None
        self._next_row_due_s: float | None = None
        self.rows_served = 0
        self.finished = threading.Event()
        self.error: Exception | None = None  # what ended the log early, if anything did

    def start(self) -> None:
        """Returns once clients can connect."""
        for server in (self._server, *self._further):
            server.start()

    def stop(self) -> None:
        for server in (self._server, *self._further):
            server.stop()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _further_server(self, number: int) -> ReadServer:
        def answer(place: Place) -> bytes:
            return self.memories[number].read(self._row[number], place)

        return ReadServer(self.urls[number], lambda: answer)

    def open_session(self) -> Session:
        """What answers the requests of one connection."""
        poll: _Poll | None = None

        def answer(place: Place) -> bytes:
            nonlocal poll
            asked = _address_bits(place)
            with self._lock:
                if self._is_spacer(place):
                    return self.memories[0].read(self._row[0], place)
                self._last_request = place
                if poll is None or poll.addresses.get(place.table, 0) & asked:
                    poll = self._begin_poll(place, reconnected=poll is None)
                poll.addresses[place.table] = poll.addresses.get(place.table, 0) | asked
                if poll.row is self._row and not any(
                    wanted & ~poll.addresses.get(table, 0) for table, wanted in self._wanted.items()
                ):
                    self._row_delivered = True
            return self.memories[0].read(poll.row[0], place)

        return answer

    def _is_spacer(self, place: Place) -> bool:
        """Over RTU the service puts short requests between its own, to keep the replies apart."""
        plan, is_short = (
            self.memories[0].plan,
            place.size <= (64 if place.table in BIT_TABLES else 4),
        )
        return self._is_rtu and is_short and self._last_request in plan and place not in plan

    def _begin_poll(self, opening: Place, reconnected: bool) -> _Poll:
        if self._speed is not None:
            self._catch_up(self._speed)
        else:
            # A client that reads only part of each row shows the end of a poll by starting over.
            # The service reads it all, so when it reconnects part-way it gets that row again.
            interrupted = reconnected and opening == self.memories[0].plan[0]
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
            due_s += max(0.0, self._next_row[0].time_s - self._row[0].time_s) / speed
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

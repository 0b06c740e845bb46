"""Runs uvicorn inside another program: no signals, no log of requests, bounded connections."""

import asyncio
import logging
import socket
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import cast

import h11
import msgspec
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from edge_runtime.cab.guard import HEADERS
from edge_runtime.cab.listening import Connections

MOST_CONNECTIONS = 64
ANSWER_AGAIN = "tbm_edge.answer_again"  # in a request's scope: what gives its JSON afresh

_SOONEST_REPEAT_S = 0.5  # a hastier viewer waits for its turn at the guard
_END_OF_HEAD = b"\r\n\r\n"
_JSON_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n" + b"".join(
    b"%s: %s\r\n" % header for header in HEADERS
)


class _RepeatingProtocol(H11Protocol):
    """A page asks the same question for ever, and parsing it costs more than a poll of the PLC.

    The same bytes on the same connection would pass the guard again and reach the same route. So
    where that route has set ANSWER_AGAIN, they are answered here.
    """

    _question = b""  # behind `self.scope`, if it came whole and alone
    _asked_at_s = 0.0

    def data_received(self, data: bytes) -> None:
        now_s = time.monotonic()
        idle = self.conn.their_state is h11.IDLE and not self.conn.trailing_data[0]
        rested = now_s - self._asked_at_s >= _SOONEST_REPEAT_S
        self._asked_at_s = now_s
        if idle and rested and data == self._question and (answer := self._answer_again()):
            self._unset_keepalive_if_required()  # the number of connections is bounded anyway
            body = msgspec.json.encode(answer())
            self.transport.write(b"%scontent-length: %d\r\n\r\n%s" % (_JSON_HEAD, len(body), body))
            return
        whole = data.startswith(b"GET ") and data.partition(_END_OF_HEAD)[1:] == (_END_OF_HEAD, b"")
        self._question = (
            data if idle and whole and data.count(b"\n") == data.count(b"\r\n") else b""
        )
        super().data_received(data)

    def _answer_again(self) -> Callable[[], object] | None:
        if self.transport.get_write_buffer_size():
            return None  # uvicorn knows how to wait for a viewer that does not read
        return cast("Callable[[], object] | None", self.scope.get(ANSWER_AGAIN))


def serve(app: ASGIApp, listener: socket.socket, stopping: Future[None]) -> None:
    connections = Connections(MOST_CONNECTIONS)

    # uvicorn's own limit answers everyone with 503, so idle peers could lock the cab out.
    class Protocol(_RepeatingProtocol):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            connections.admit(transport)

        def connection_lost(self, exc: Exception | None) -> None:
            connections.forget(self.transport)
            super().connection_lost(exc)

    class Server(uvicorn.Server):
        async def main_loop(self) -> None:
            # uvicorn's own wakes ten times a second, which costs more than a 1 Hz poll does.
            await asyncio.wrap_future(stopping)
            connections.drop_all()

    config = uvicorn.Config(
        app,
        http=Protocol,
        loop="asyncio",
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        log_level=logging.ERROR,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        backlog=MOST_CONNECTIONS,
        timeout_graceful_shutdown=2,
    )
    Server(config).run([listener])

"""Runs uvicorn inside another program: no signals, no log of requests, bounded connections."""

import asyncio
import logging
import socket
from concurrent.futures import Future

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from edge_runtime.cab.listening import Connections

MOST_CONNECTIONS = 64


def serve(app: ASGIApp, listener: socket.socket, stopping: Future[None]) -> None:
    connections = Connections(MOST_CONNECTIONS)

    # uvicorn's own limit answers everyone with 503, so idle peers could lock the cab out.
    class Protocol(H11Protocol):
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

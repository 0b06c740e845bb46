"""Listening sockets, and a bound on their connections."""

import asyncio
import ipaddress
import socket
import threading
from abc import ABC, abstractmethod
from concurrent.futures import Future

from edge_runtime.common.errors import UserError
from edge_runtime.site.config import Site
from edge_runtime.site.endpoints import parse_listen


def _bind(site: Site, key: str, listen: str) -> socket.socket:
    host, port = parse_listen(listen)
    try:
        return socket.create_server(
            (host, port),
            family=socket.AF_INET6 if ":" in host else socket.AF_INET,
            dualstack_ipv6=host == "::",
        )
    except OSError as error:
        cause = str(error.strerror or error).split(" (while")[0]
        raise UserError(
            f'{site.path}: cannot listen at {key} = "{listen}": {cause}. Stop the program that '
            f"uses the port (it may be another tbm-edge), or set {key} to a free port of this PC."
        ) from error


class ThreadedServer(ABC):
    """Takes its port when it is made, or raises UserError, and serves on a thread of its own."""

    def __init__(self, site: Site, key: str, listen: str) -> None:
        self._socket = _bind(site, key, listen)
        self.port: int = self._socket.getsockname()[1]
        self._stopping: Future[None] = Future()  # which an event loop can await without waking
        self._thread = threading.Thread(target=self._serve, name=key, daemon=True)

    @property
    def has_ended(self) -> bool:
        return self._thread.ident is not None and not self._thread.is_alive()

    def start(self) -> None:
        """Does nothing the second time."""
        if self._thread.ident is None:
            self._thread.start()

    def stop(self) -> None:
        if not self._stopping.done():
            self._stopping.set_result(None)
        if self._thread.is_alive():
            self._thread.join(10)
        self._socket.close()

    @abstractmethod
    def _serve(self) -> None:
        """Until `_stopping` is done."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False


class Connections:
    """A newcomer to a full house drops a connection, so dead ones never lock out a live one.

    It is the oldest of the peer that holds the most, and peers on the network never displace
    those on this PC.
    """

    def __init__(self, most_each_side: int) -> None:
        self._most = most_each_side
        self._peers: dict[asyncio.Transport, str] = {}

    def admit(self, transport: asyncio.Transport) -> None:
        peer = (transport.get_extra_info("peername") or [""])[0]
        side = {t: p for t, p in self._peers.items() if is_loopback(p) == is_loopback(peer)}
        if len(side) >= self._most:
            peers = list(side.values())
            dropped = max(side, key=lambda t: peers.count(side[t]))
            self.forget(dropped)
            dropped.abort()
        self._peers[transport] = peer

    def forget(self, transport: asyncio.Transport) -> None:
        self._peers.pop(transport, None)

    def drop_all(self) -> None:
        for transport in list(self._peers):
            transport.abort()

"""A Modbus TCP server of the present moment, for the machine maker's own panel. It only reads."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import cast

from edge_runtime.cab import registers
from edge_runtime.cab.behind import GroundBehind, PartNow
from edge_runtime.cab.listening import Connections, ThreadedServer
from edge_runtime.cab.present import present
from edge_runtime.live.state import LiveState
from edge_runtime.live.validity import HUNG_AFTER_S, Condition
from edge_runtime.site.config import Site
from edge_runtime.site.registers import Place
from edge_runtime.sources.modbus.frames import TCP_HEADER, respond

MOST_CONNECTIONS = 8
_REST_S = 0.01  # after each reply, so that a client with no pause cannot crowd out the polling
_TABLES = ("holding", "input")


class PanelServer(ThreadedServer):
    def __init__(self, site: Site, state_dir: Path, live: Callable[[], LiveState]) -> None:
        assert site.panel.listen is not None
        self._plc, self._live = site.required_plc(), live
        super().__init__(site, "panel.listen", site.panel.listen)
        self._connections = Connections(MOST_CONNECTIONS)
        self._behind = GroundBehind(site, state_dir) if site.machine.parts else None
        self._parts: list[PartNow] = []
        self._started_s = time.monotonic()

    def _serve(self) -> None:
        asyncio.run(self._listen())

    async def _listen(self) -> None:
        server = await asyncio.start_server(self._converse, sock=self._socket, limit=1024)
        await asyncio.wrap_future(self._stopping)
        server.close()
        self._connections.drop_all()
        await asyncio.sleep(2 * _REST_S)  # lets each conversation see its end

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        transport = cast(asyncio.Transport, writer.transport)
        self._connections.admit(transport)
        with contextlib.suppress(OSError, EOFError), contextlib.closing(writer):
            while True:
                header = await reader.readexactly(TCP_HEADER.size)
                transaction, protocol, length, unit = TCP_HEADER.unpack(header)
                if protocol != 0 or not 2 <= length <= 254:
                    break
                request = await reader.readexactly(length - 1)
                if self._behind:
                    self._parts = (await self._behind.at(self._live())).parts
                reply = respond(request, self._read, _TABLES)
                writer.write(TCP_HEADER.pack(transaction, 0, len(reply) + 1, unit) + reply)
                await writer.drain()
                await asyncio.sleep(_REST_S)
        self._connections.forget(transport)

    def _read(self, place: Place) -> bytes | None:
        if place.end > registers.REGISTERS:
            return None
        return self._registers()[2 * place.start : 2 * place.end]

    def _registers(self) -> bytes:
        live, now_s = self._live(), time.monotonic()
        moment = present(live, self._plc, now_s)
        # The heartbeat stops with the polling loop, so a panel that watches only it is told too.
        beat_s = live.published_at_s + HUNG_AFTER_S if moment.standing is Condition.HUNG else now_s
        heartbeat = 1 + int(max(beat_s - self._started_s, 0)) % (registers.NO_CODE - 1)
        return registers.encode(moment, heartbeat, self._parts)

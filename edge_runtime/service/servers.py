"""The cab page and the panel registers: one that cannot listen, or dies, is tried again."""

import math
from collections.abc import Callable
from pathlib import Path

from edge_runtime.cab.listening import ThreadedServer
from edge_runtime.cab.server import CabServer
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.live.state import LiveState
from edge_runtime.service.journal import log
from edge_runtime.site.config import Site
from edge_runtime.store.notes import Note

_RETRY_S = 5.0


class Servers:
    def __init__(
        self,
        site: Site,
        state_dir: Path,
        live: Callable[[], LiveState],
        submit_note: Callable[[Note], int],
        enter_chainage: Callable[[float], None] | None = None,
    ) -> None:
        """Takes the ports that are free. Nothing is served before the first `tend`."""
        self._site, self._state_dir = site, state_dir
        self._live, self._writers = live, (submit_note, enter_chainage)
        self._makers: list[Callable[[], ThreadedServer]] = [self._screen]
        if site.panel.listen:
            self._makers.append(self._panel)
        self._running: dict[Callable[[], ThreadedServer], ThreadedServer] = {}
        self._tended_at_s = -math.inf
        self.screen_url = ""
        self.causes = self._take_ports()  # why each that has no port has none

    @property
    def faults(self) -> list[Event]:
        return [
            Event("cannot_listen", "warning", f"{cause} Recording goes on.", {"cause": cause})
            for cause in self.causes
        ]

    def tend(self, now_s: float) -> None:
        if now_s - self._tended_at_s < _RETRY_S:
            return
        self._tended_at_s = now_s
        for make, server in list(self._running.items()):
            if server.has_ended:
                self._running.pop(make).stop()
        self.causes = self._take_ports()
        for server in self._running.values():
            server.start()

    def close(self) -> None:
        self._tended_at_s = math.inf
        for server in list(self._running.values()):
            server.stop()

    def _take_ports(self) -> list[str]:
        causes = []
        for make in self._makers:
            if make not in self._running:
                try:
                    self._running[make] = make()
                except UserError as error:
                    causes.append(str(error))
        return causes

    def _screen(self) -> ThreadedServer:
        self.screen_url = ""
        screen = CabServer(self._site, self._state_dir, self._live, *self._writers)
        self.screen_url = screen.url
        log.info("The cab screen is at %s", screen.url)
        return screen

    def _panel(self) -> ThreadedServer:
        from edge_runtime.cab.panel import PanelServer

        return PanelServer(self._site, self._state_dir, self._live)

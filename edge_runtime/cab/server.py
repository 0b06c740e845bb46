"""Serves the cab page, on a thread of its own."""

from collections.abc import Callable
from pathlib import Path

from edge_runtime.cab.listening import ThreadedServer
from edge_runtime.live.state import LiveState
from edge_runtime.site.config import Site
from edge_runtime.site.endpoints import parse_listen
from edge_runtime.store.notes import Note


class CabServer(ThreadedServer):
    def __init__(
        self,
        site: Site,
        state_dir: Path,
        live: Callable[[], LiveState],
        submit_note: Callable[[Note], int],
    ) -> None:
        """`submit_note` returns the note's id once it is stored, or raises UserError."""
        self._site, self._state_dir = site, state_dir
        self._live, self._submit_note = live, submit_note
        super().__init__(site, "screen.listen", site.screen.listen)
        self._host = parse_listen(site.screen.listen)[0]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self._host, self._host)
        self.url = f"http://[{host}]:{self.port}/" if ":" in host else f"http://{host}:{self.port}/"

    def _serve(self) -> None:
        # Imported here so that the first poll does not wait for the web libraries.
        from edge_runtime.cab import routes, serving
        from edge_runtime.cab.guard import Guard

        app = routes.build(self._site, self._state_dir, self._live, self._submit_note)
        serving.serve(Guard(app, self._host), self._socket, self._stopping)

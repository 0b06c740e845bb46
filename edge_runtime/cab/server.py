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
        enter_chainage: Callable[[float], None] | None = None,
    ) -> None:
        """The last two return once it is stored, or raise UserError. A note gives its id."""
        self._api_parts = site, state_dir, live, submit_note, enter_chainage
        super().__init__(site, "screen.listen", site.screen.listen)
        self._host = parse_listen(site.screen.listen)[0]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self._host, self._host)
        self.url = f"http://[{host}]:{self.port}/" if ":" in host else f"http://{host}:{self.port}/"

    def _serve(self) -> None:
        # Imported here so that the first poll does not wait for the web libraries.
        from edge_runtime.cab import routes, serving
        from edge_runtime.cab.guard import Guard

        app = routes.build(*self._api_parts)
        serving.serve(Guard(app, self._host), self._socket, self._stopping)

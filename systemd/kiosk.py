"""What the kiosk unit runs: `console` as root, then `browser` as the kiosk's user."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from edge_runtime.common.command_line import INSTALLED_SITE
from edge_runtime.site.config import load_site
from edge_runtime.site.endpoints import parse_listen

CONSOLE = 7
_VT_ACTIVATE = 0x5606
_MOST_SILENCE_S = 300.0
_LOOK_S = 10.0
_ESTABLISHED = "01"
_BROWSER_FLAGS = (
    "--kiosk",
    "--ozone-platform=wayland",
    "--disable-gpu",
    "--ipc-connection-timeout=120",  # after a slow start it would give up on its own helpers
    "--no-first-run",
    "--noerrdialogs",
    "--hide-crash-restore-bubble",  # every power cut looks like a crash
    "--overscroll-history-navigation=0",
    "--disable-features=Translate",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--password-store=basic",
)


def show_page() -> None:
    host, port = parse_listen(load_site(INSTALLED_SITE).screen.listen)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    while not _answers(host, port):  # an error page would not mend itself
        time.sleep(1)
    url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    browser = subprocess.Popen(["cage", "-s", "--", "chromium", *_BROWSER_FLAGS, url])
    try:
        heard_at_s = time.monotonic()
        while browser.poll() is None and time.monotonic() - heard_at_s < _MOST_SILENCE_S:
            time.sleep(_LOOK_S)
            if is_connected(port) or not _answers(host, port):
                heard_at_s = time.monotonic()
    finally:
        browser.kill()  # chromium ends with its display
    sys.exit("The browser has ended, or no longer shows the page. It is started again.")


def is_connected(port: int) -> bool:
    """Whether this user holds a connection to that port, as a live page does and a crashed not."""
    tables = (path.read_text() for path in Path("/proc/net").glob("tcp*"))
    rows = (line.split() for table in tables for line in table.splitlines()[1:])
    wanted = f"{port:04X}", _ESTABLISHED, str(os.getuid())
    return any((row[2][-4:], row[3], row[7]) == wanted for row in rows)


def _answers(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=2).close()
    except OSError:
        return False
    return True


def switch_console() -> None:
    """What `chvt` does, without needing its package."""
    fcntl.ioctl(os.open("/dev/tty0", os.O_RDWR | os.O_NOCTTY), _VT_ACTIVATE, CONSOLE)


if __name__ == "__main__":
    {"console": switch_console, "browser": show_page}[sys.argv[1]]()

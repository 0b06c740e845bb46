"""What the kiosk unit runs: `console` as root, then `browser` as the kiosk's user."""

import fcntl
import os
import socket
import sys
import time

from edge_runtime.command_line import INSTALLED_SITE
from edge_runtime.site.config import load_site
from edge_runtime.site.endpoints import parse_listen

CONSOLE = 7
_VT_ACTIVATE = 0x5606
_BROWSER_FLAGS = (
    "--kiosk",
    "--ozone-platform=wayland",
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
    os.execvp("cage", ["cage", "-s", "--", "chromium", *_BROWSER_FLAGS, url])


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

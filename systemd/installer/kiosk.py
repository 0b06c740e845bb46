"""What the kiosk unit runs: `console` as root, then `browser` as the kiosk's user."""

import fcntl
import os
import socket
import sys
import time
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

SITE = Path("/etc/tbm-edge/site.toml")
DEFAULT_LISTEN = "127.0.0.1:8080"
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


def page_address(site_toml: str) -> tuple[str, int]:
    listen = urlsplit(
        "//" + tomllib.loads(site_toml).get("screen", {}).get("listen", DEFAULT_LISTEN)
    )
    host = listen.hostname or "0.0.0.0"
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), listen.port or 80


def show_page() -> None:
    host, port = page_address(SITE.read_text("utf-8-sig"))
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

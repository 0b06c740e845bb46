"""systemd's notification protocol, as in sd_notify(3). Silent when systemd did not start us."""

import contextlib
import os
import socket


def is_supervised() -> bool:
    return bool(os.environ.get("NOTIFY_SOCKET"))


class Watchdog:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        limit_s = int(os.environ.get("WATCHDOG_USEC", "0")) / 1e6
        self._every_s = min(limit_s / 4, 5.0) if limit_s and address else float("inf")
        self._fed_at_s = 0.0

    def feed(self, now_s: float) -> None:
        if now_s - self._fed_at_s >= self._every_s:
            self._fed_at_s = now_s
            self.send("WATCHDOG=1")

    def send(self, message: str) -> None:
        if self._address:
            with (
                contextlib.suppress(OSError),
                socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link,
            ):
                link.setblocking(False)
                link.sendto(message.encode(), self._address)

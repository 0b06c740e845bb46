"""Who may look, who may write, and how often."""

import asyncio
import ipaddress
import socket
import time
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edge_runtime.cab.listening import is_loopback

REQUESTS_PER_S = 50  # for this PC, and again for the whole network
_BURST_S = 4.0
_LONGEST_WAIT_S = 1.0
_POLICY = (
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "object-src 'none'; require-trusted-types-for 'script'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-frame-options", b"DENY"),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def refusal(status: int, code: str, text: str) -> JSONResponse:
    return JSONResponse({"code": code, "text": text}, status)


def _host_name(headers: Headers) -> str:
    try:
        return urlsplit("//" + headers.get("host", "")).hostname or ""
    except ValueError:
        return ""


def _is_local(scope: Scope) -> bool:
    return is_loopback((scope.get("client") or [""])[0])


def may_write(scope: Scope) -> bool:
    """Only a browser on this PC. A proxy on this PC speaks for someone who is not."""
    headers = Headers(scope=scope)
    name = _host_name(headers)
    proxied = any(key in headers for key in ("forwarded", "x-forwarded-for", "x-real-ip", "via"))
    return _is_local(scope) and (name == "localhost" or is_loopback(name)) and not proxied


class Guard:
    def __init__(self, app: ASGIApp, listen_host: str) -> None:
        self._app = app
        own = socket.gethostname().lower()
        self._names = {"localhost", listen_host.lower(), own, f"{own}.local"}
        self._next_turn_s = {True: 0.0, False: 0.0}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        refused = self._refusal(scope) or await self._take_turn(_is_local(scope))
        await (refused or self._app)(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if not self._is_own_name(_host_name(headers)):
            return refusal(403, "wrong_host", "Open this page by the PC's IP address or host name.")
        reads = scope["method"] in ("GET", "HEAD")
        own_origin = f"http://{headers['host']}"
        from_another_page = headers.get("origin", own_origin) != own_origin or headers.get(
            "sec-fetch-site", "none"
        ) not in ("none", "same-origin")
        if from_another_page and not (reads and headers.get("sec-fetch-dest") == "document"):
            return refusal(403, "other_page", "Another web page may not use this one.")
        if not reads and not may_write(scope):
            return refusal(403, "read_only", "Notes can be entered only on the cab's own screen.")
        # A form on another page cannot send this type, even from a browser that names no origin.
        if not reads and headers.get("content-type", "").split(";")[0] != "application/json":
            return refusal(415, "not_json", "Send the note as application/json.")
        return None

    def _is_own_name(self, name: str) -> bool:
        """Any other name may be a stranger's, pointed at this PC to pass for the same origin."""
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in self._names
        return True

    async def _take_turn(self, local: bool) -> JSONResponse | None:
        """Requests share the interpreter with the polling loop, so their rate is bounded."""
        now_s = time.monotonic()
        turn_s = max(self._next_turn_s[local], now_s - _BURST_S)
        if turn_s - now_s > _LONGEST_WAIT_S:
            await asyncio.sleep(_LONGEST_WAIT_S)
            return refusal(429, "busy", "Too many requests. Try again in a moment.")
        self._next_turn_s[local] = turn_s + 1 / REQUESTS_PER_S
        if turn_s > now_s:
            await asyncio.sleep(turn_s - now_s)
        return None

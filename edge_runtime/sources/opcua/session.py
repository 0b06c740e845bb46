"""A session with an OPC UA server, which can read and browse.

asyncua's own `connect` starts tasks that need a running loop, and waits for minutes. Here the loop
runs only during a call, so the steps are taken one by one.
"""

import asyncio
import logging
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

from asyncua import ua
from asyncua.client.client import Client
from asyncua.ua.attribute_ids import AttributeIds
from asyncua.ua.uaerrors._base import UaStatusCodeError

from edge_runtime.site.endpoints import parse_plc_url
from edge_runtime.site.plc import Plc
from edge_runtime.sources.opcua.security import Security
from edge_runtime.sources.source import LinkError, disconnected, no_reply, unreachable

Result = TypeVar("Result")

HANDSHAKE_S = 10.0  # a PLC takes seconds over the public-key arithmetic
CHANNEL_LIFE_S = 3600
_LEAST_SESSION_S = 10  # for so long, a broken connection holds one of a PLC's few sessions
_MOST_AGE_S = 1.0
_GOODBYE_S = 0.2
_MAX_NODES_PER_READ, _NAMESPACE_ARRAY = "i=11705", "i=2255"
_UNTRUSTED = ("BadSecurityChecksFailed", "BadCertificate")
_TOO_MANY = (
    *("BadTooManyOperations", "BadEncodingLimitsExceeded"),
    *("BadRequestTooLarge", "BadResponseTooLarge"),
)
_NOT_LET_IN = ("BadUserAccessDenied", "BadIdentityToken")

# It would fill the journal at every failed poll, and it can log whole requests, the login too.
logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)


class TooSlow(LinkError):
    """The server did not answer in time."""


class Session:
    """Each method but `close` may raise LinkError, after which it must be closed."""

    def __init__(self, plc: Plc, security: Security) -> None:
        self._plc, self._security = plc, security
        self._loop = asyncio.new_event_loop()
        self._client = client = Client(_with_port(plc.url), HANDSHAKE_S)
        client.name = client.description = "tbm-edge"
        client.session_timeout = int(1000 * max(_LEAST_SESSION_S, 3 * plc.poll_interval_s))
        client.secure_channel_timeout = 1000 * CHANNEL_LIFE_S
        self._renew_at_s = 0.0
        self.nodes_a_read = 0  # 0: no limit
        self.namespaces: list[str] = []

    def open(self) -> None:
        self._run(self._open(), "a session", HANDSHAKE_S)
        self.nodes_a_read = self._own_value(_MAX_NODES_PER_READ) or 0
        self.read_namespaces()

    def read_namespaces(self) -> None:
        self.namespaces = self._own_value(_NAMESPACE_ARRAY) or []

    def _own_value(self, node: str) -> Any:
        return self.read([value_of(ua.NodeId.from_string(node))])[0].to_python()

    def read(self, wanted: list[ua.ReadValueId]) -> list[ua.DataValue]:
        """Each value with its status."""
        if time.monotonic() >= self._renew_at_s:
            self._run(self._open_channel(renew=True), "a new key", HANDSHAKE_S)
        values: list[ua.DataValue] = []
        while some := wanted[len(values) :][: self.nodes_a_read or None]:
            reply = self._run(self._read_some(some), "values", self._plc.timeout_s)
            if reply is None:  # not every server publishes its limit
                self.nodes_a_read = len(some) // 2
            elif len(reply) != len(some):
                raise no_reply(self._plc.url, "values", "It sent another number of them.")
            values += reply or []
        return values

    async def _read_some(self, nodes: list[ua.ReadValueId]) -> list[ua.DataValue] | None:
        """None if they are too many."""
        # A gateway may give what it has read since our last poll. With 0 it asks its device again.
        max_age_ms = ua.Double(1000 * min(self._plc.poll_interval_s, _MOST_AGE_S))
        # Time stamps would be most of the reply, and of the work.
        request = ua.ReadParameters(max_age_ms, ua.TimestampsToReturn.Neither, nodes)
        try:
            reply = await self._client.uaclient.read(request) or []
        except UaStatusCodeError as error:
            if len(nodes) > 1 and ua.StatusCode(error.code).name in _TOO_MANY:
                return None
            raise
        last = reply[-1].StatusCode if reply else None
        return None if len(nodes) > 1 and last and last.name == _TOO_MANY[0] else reply

    def children(self, node: ua.NodeId) -> Sequence[ua.ReferenceDescription]:
        found = self._client.get_node(node).get_children_descriptions()
        return self._run(found, "its nodes", HANDSHAKE_S) or []

    def close(self) -> None:
        with suppress(LinkError):
            self._run(self._client.disconnect(), "an end", _GOODBYE_S)
        self._client.disconnect_socket()
        self._loop.run_until_complete(asyncio.sleep(0))  # the socket closes in the next turn
        self._loop.close()

    async def _open(self) -> None:
        client = self._client
        await self._greet()
        await self._open_channel()
        endpoints = await client.get_endpoints()
        await client.close_secure_channel()
        client.disconnect_socket()
        await asyncio.sleep(0)
        self._security.secure(client, endpoints)
        await self._greet()
        try:
            await self._open_channel()
        except ConnectionError as error:  # some servers hang up on a stranger without a word
            if self._security.mode == "none":
                raise
            raise self._refusal(_UNTRUSTED[0], "a channel") from error
        await client.create_session()
        await self._security.log_in(client)

    async def _greet(self) -> None:
        try:
            await asyncio.wait_for(self._client.connect_socket(), self._plc.timeout_s)
        except OSError as error:
            raise unreachable(self._plc.url, error) from error
        await asyncio.wait_for(self._client.send_hello(), self._plc.timeout_s)

    async def _open_channel(self, renew: bool = False) -> None:
        await self._client.open_secure_channel(renew)
        self._renew_at_s = time.monotonic() + self._client.secure_channel_timeout / 2000

    def _run(self, step: Coroutine[Any, Any, Result], request: str, timeout_s: float) -> Result:
        async def in_time() -> Result:
            async with asyncio.timeout(timeout_s):
                return await step

        url = self._plc.url
        try:
            return self._loop.run_until_complete(in_time())
        except LinkError:
            raise
        except TimeoutError as error:
            lost = no_reply(url, request, "Check the cable, the port and plc.timeout_s.")
            raise TooSlow(lost.event.code, lost.event.text, url=url, request=request) from error
        except UaStatusCodeError as error:
            raise self._refusal(ua.StatusCode(error.code).name, request) from error
        except OSError as error:
            raise disconnected(url) from error
        except Exception as error:  # bytes from the network can make the library raise anything
            raise no_reply(url, request, f"The cause was {type(error).__name__}.") from error

    def _refusal(self, status: str, request: str) -> LinkError:
        url, path = self._plc.url, str(self._security.certificate_path)
        if status.startswith(_UNTRUSTED):
            text = (
                f"The server at {url} does not trust this PC yet. Add {path} to its "
                "trusted clients, and check the server's clock."
            )
            return LinkError("opcua_untrusted", text, url=url, path=path)
        if status.startswith(_NOT_LET_IN):
            text = (
                f"The server at {url} refuses the login. Check plc.username and plc.password_file."
            )
            return LinkError("opcua_login", text, url=url)
        return no_reply(url, request, f"It said {status}.")


def _with_port(url: str) -> str:
    """The library has no default for it."""
    parts, port = urlsplit(url.strip()), parse_plc_url(url).port
    return parts._replace(
        netloc=parts.netloc if parts.port else f"{parts.netloc.rstrip(':')}:{port}"
    ).geturl()


def value_of(node: ua.NodeId) -> ua.ReadValueId:
    return ua.ReadValueId(node, ua.UInt32(AttributeIds.Value))

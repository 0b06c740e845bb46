"""OPC UA: each channel is a node's value. One whose status is not good has no value."""

import re
import time
from collections import deque
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np
from asyncua import ua
from asyncua.ua.uaerrors._base import UaError

from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.text import quoted
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.sources.opcua.security import Security
from edge_runtime.sources.opcua.session import HANDSHAKE_S, Session, TooSlow, value_of
from edge_runtime.sources.opcua.slow_nodes import SlowNodes
from edge_runtime.sources.source import LinkError, Reading, Source, refuses_all

_NODE = re.compile(r"(?:ns=(\d{1,5});\s*|nsu=([^;]+);\s*)?([isgb])=(.+)", re.IGNORECASE)
# These call for a change in the site files or the server. Any other status may pass.
_LASTING = ("BadNodeId", "BadAttributeId", "BadNotReadable", "BadUserAccess", "BadSecurityMode")
_OBJECTS = "i=85"
_MOST_BROWSED = 500
_PROBE_S = 20.0


def open_source(site: Site) -> Source:
    return OpcUaSource(site)


class OpcUaSource(Source):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._security = Security(site)
        self._session: Session | None = None
        self._wanted: list[ua.ReadValueId] = []
        self._lacks_namespace = False
        self._nodes = SlowNodes([bool(channel.role) for channel in site.channels])
        for channel in site.channels:
            place = f"{site.resolve(site.machine.channels)}, channel {channel.name}"
            _node(str(channel.address), [], place)

    def resume(self, state_dir: Path, bookmark: str) -> None:
        self._security.keep_in(state_dir)

    def read(self) -> Reading:
        values, channels = self._values(), self.site.channels
        numbers, refused = np.full(len(channels), np.nan), {}
        for column, value in values.items():
            channel = channels[column]
            held = value.Value.Value if value.Value else None
            if value.StatusCode and not value.StatusCode.is_good():
                if value.StatusCode.name.startswith(_LASTING):
                    refused[channel.name] = value.StatusCode.name
            elif isinstance(held, int) and channel.bit is not None:
                numbers[column] = held >> channel.bit & 1
            elif isinstance(held, int | float) and channel.bit is None:
                numbers[column] = held
            elif isinstance(held, datetime):
                numbers[column] = held.timestamp() / _time_unit_s(channel)
            elif held is not None:
                refused[channel.name] = "something other than one number"
        slow, url = [channels[column].name for column in sorted(self._nodes.slow)], self.plc.url
        self.refused, self.refusal_remedy = (*refused, *slow), _remedy(refused, slow)
        if len(self.refused) == len(channels):
            return Reading(fault=refuses_all(url, self.refusal_remedy).event)
        if np.isnan(numbers).all():
            status = _in_words(next(iter(values.values())))
            text = (
                f"The server at {url} answers, but has no good value ({status}). Check its own "
                "link to the PLC, and that the PLC is in RUN."
            )
            details: dict[str, str | float] = {"url": url, "status": status}
            return Reading(fault=Event("opcua_no_values", "fault", text, details))
        return Reading(self.codec.pack(numbers[None]))

    def latest(self) -> Reading:
        give_up_s, reading = time.monotonic() + _PROBE_S, self.poll()
        while self.searching and time.monotonic() < give_up_s:
            reading = self.poll()
        return reading

    def _values(self) -> dict[int, ua.DataValue]:
        """By column, of the nodes that come in time."""
        is_new, nodes = self._session is None, self._nodes
        self.searching = False  # if it cannot even connect
        session = self._connected()
        began_s = time.monotonic()
        try:
            values = self._read(session, nodes.quick)
        except TooSlow:
            if is_new:  # it has only just answered for itself, so the link is sound
                nodes.search()
            self.searching = nodes.searching
            raise
        while group := nodes.to_try(now_s := time.monotonic()):
            if values and now_s > began_s + self.plc.timeout_s:
                break
            try:
                values |= self._read(session, group)
                nodes.tried(True, now_s)
            except TooSlow:
                nodes.tried(False, now_s)
                self.close()  # its late reply must not be taken for another's
                self.searching = nodes.searching
                if not values:
                    raise
                break
        self.searching = nodes.searching
        return values

    def _read(self, session: Session, columns: list[int]) -> dict[int, ua.DataValue]:
        return dict(zip(columns, session.read([self._wanted[n] for n in columns]), strict=True))

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._session = None

    def plan_lines(self) -> list[str]:
        login = f"as {self.plc.username}" if self.plc.username else "with no login"
        lines = [*super().plan_lines(), f'Security "{self._security.mode}", {login}']
        try:
            self._security.password()
        except LinkError as error:  # no fault in the office, where the file need not be
            lines.append(f"Note: {error}")
        return lines

    def worst_poll_s(self) -> float:
        return HANDSHAKE_S + 3 * self.plc.timeout_s

    def explore(self, channel: Channel) -> list[str]:
        session = self._connected()
        value = session.read([value_of(_node(str(channel.address), session.namespaces))])[0]
        return [f"{channel.name}, at {channel.address}: {_in_words(value)}"]

    def browse(self, start: str) -> list[str]:
        """The nearest nodes first, so that a large server still shows every branch."""
        session = self._connected()
        root = _node(start or _OBJECTS, session.namespaces)
        waiting, paths, variables = deque([root]), {root: ""}, []
        while waiting and len(paths) <= _MOST_BROWSED:
            parent = waiting.popleft()
            for child in session.children(parent):
                node = ua.NodeId(child.NodeId.Identifier, child.NodeId.NamespaceIndex)
                # Namespace 0 holds what every server says of itself.
                if node not in paths and (node.NamespaceIndex or start):
                    paths[node] = f"{paths[parent]}/{child.BrowseName.Name}"
                    waiting.append(node)
                    variables += [node] * (child.NodeClass == ua.NodeClass.Variable)
        values = dict(zip(variables, session.read(list(map(value_of, variables))), strict=True))
        lines = [f"{'address':<40} {'value':<28} name"]
        for node in sorted(paths.keys() - {root}, key=paths.__getitem__):
            value = _in_words(values[node]) if node in values else ""
            line = f"{node.to_string():<40} {value:<28} {paths[node][1:]}"
            lines.append("".join(filter(str.isprintable, line)))
        if waiting or len(lines) == 1:
            state = "More lies deeper" if waiting else "Nothing is there"
            lines.append(f"{state}. To start at a node: tbm-edge probe --browse 'ADDRESS'")
        return lines

    def _connected(self) -> Session:
        if self._session is None:
            self._session = session = Session(self.plc, self._security)
            session.open()
        elif self._lacks_namespace:  # a server registers one when the PLC's program starts
            self._session.read_namespaces()
        else:
            return self._session
        nodes = [_node(str(c.address), self._session.namespaces) for c in self.site.channels]
        self._wanted, self._lacks_namespace = list(map(value_of, nodes)), ua.NodeId() in nodes
        return self._session


def _remedy(refused: dict[str, str], slow: list[str]) -> str:
    answers = " or ".join(sorted(set(refused.values())))
    remedies = [
        f"It gives {answers}. `tbm-edge probe --browse` lists its nodes." * bool(refused),
        f"It takes longer than plc.timeout_s over {', '.join(slow[:3])}. Check the device behind "
        "that node, or raise plc.timeout_s." * bool(slow),
    ]
    return " ".join(filter(None, remedies))


def _node(address: str, namespaces: list[str], place: str = "--browse") -> ua.NodeId:
    """The null node, which every server refuses, if the server lacks the address's namespace."""
    if found := _NODE.fullmatch(address.strip()):
        number, name, kind, identifier = found.groups()
        with suppress(UaError, ValueError):
            index = namespaces.index(name) if name in namespaces else int(number or 0)
            if kind in "sS":  # the library would cut it at a semicolon
                node = ua.NodeId(ua.String(identifier), ua.Int16(index))
            else:
                node = ua.NodeId.from_string(f"ns={index};{kind.lower()}={identifier}")
            if index < 2**16 and (kind not in "iI" or 0 <= int(identifier) < 2**32):
                return ua.NodeId() if name and name not in namespaces else node
    raise UserError(
        f"{place}: {quoted(address)} is not an OPC UA node. Write it like ns=2;s=Thrust or "
        "ns=4;i=12. `tbm-edge probe --browse` lists them."
    )


def _time_unit_s(channel: Channel) -> float:
    return channel.standard_factor if channel.role == "time" else 1.0


def _in_words(value: ua.DataValue) -> str:
    if value.StatusCode and not value.StatusCode.is_good():
        return value.StatusCode.name
    held = value.Value or ua.Variant()
    text = (
        f"{held.Value:.7g}"
        if held.VariantType == ua.VariantType.Float and not held.is_array
        else str(held.Value)
    )
    return f"{text[:32]} ({held.VariantType.name})"

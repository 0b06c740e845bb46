"""What a source is. A protocol is one module with `open_source`, and one line in `SCHEMES`.

A source only gathers rows. When to poll, whether the link is sound and how several sources are
joined is decided outside it. One that reads blocks of memory needs only a `blocks.Device`.
"""

import importlib
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.text import counted
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.sources.rows import Codec

LONGEST_POLL_S = 25.0  # systemd's watchdog bites at 30


class Reading(NamedTuple):
    """The result of one poll."""

    rows: bytes = b""  # in the layout of the source's `codec`: one, or with `times_s` any number
    fault: Event | None = None  # why the poll was lost
    times_s: Sequence[float] | None = None  # of rows that come with their own
    bookmark: str = ""  # where to go on after these rows. It is committed with them
    backlog: bool = False  # the rows had been waiting, so they say nothing of the present


class LinkError(Exception):
    """The poll is lost."""

    def __init__(self, code: str, text: str, **details: str | float) -> None:
        super().__init__(text)
        self.event = Event(code, "fault", text, details)


def unreachable(url: str, error: Exception | str) -> LinkError:
    cause = getattr(error, "strerror", None) or str(error) or "timed out"
    text = f"Cannot connect to the PLC at {url} ({cause}). Check its power, the cable and plc.url."
    return LinkError("plc_unreachable", text, url=url, cause=cause)


def disconnected(url: str) -> LinkError:
    text = (
        f"The connection to the PLC at {url} broke. If this goes on, check the cable, and that "
        "the PLC allows one more client."
    )
    return LinkError("plc_disconnected", text, url=url)


def no_reply(url: str, request: str, remedy: str) -> LinkError:
    text = f"The PLC at {url} gave no readable reply when asked for {request}. {remedy}"
    return LinkError("plc_no_reply", text, url=url, request=request)


def refuses_all(url: str, remedy: str) -> LinkError:
    text = f"The PLC at {url} answers, but refuses every address. {remedy}"
    return LinkError("plc_refuses_all", text, url=url)


class Source(ABC):
    """It can only read. It connects at the first poll, and again after each `close`."""

    def __init__(self, site: Site) -> None:
        """`site` is as `Site.only` gives it."""
        self.site, self.plc, self.codec = site, site.required_plc(), Codec(site.channels)
        self.refused: tuple[str, ...] = ()  # the channels that the device will not give
        self.refusal_remedy = ""  # where the device says why
        self.searching = False  # it is not yet known which those are

    @abstractmethod
    def read(self) -> Reading:
        """Raises LinkError. Returns within about `plc.timeout_s` when the device is dead."""

    @abstractmethod
    def close(self) -> None: ...

    def poll(self) -> Reading:
        """Never raises for anything that the link or the device does."""
        try:
            return self.read()
        except LinkError as error:
            self.close()
            return Reading(fault=error.event)

    def resume(self, state_dir: Path, bookmark: str) -> None:  # noqa: B027
        """Called once, before the first poll, with the last bookmark that was committed."""

    def resume_beside(self, bookmark: str) -> None:  # noqa: B027
        """For a log that is joined with another: go on from just before that one's bookmark."""

    def latest(self) -> Reading:
        """For `probe`: a reading whose last row is the newest that can be had."""
        return self.poll()

    def plan_lines(self) -> list[str]:
        """For `check`: what a poll does. Raises UserError if it cannot keep its rate."""
        channels = counted(len(self.site.channels), "channel")
        return [f"Source {self.plc.url}: {channels} every {self.plc.poll_interval_s:g} s"]

    def worst_poll_s(self) -> float:
        """With the connection and every reply coming only just in time."""
        return self.plc.connect_pause_s + 2 * self.plc.timeout_s

    def address_text(self, channel: Channel) -> str:
        return str(channel.address)

    def explore(self, channel: Channel) -> list[str]:
        """For `probe CHANNEL`: other ways to read it, if it could have been misread."""
        return []

    def browse(self, start: str) -> list[str]:
        """For `probe --browse`: what the device holds under `start`, or under its root."""
        raise UserError(f"{self.plc.url} cannot be browsed. Take addresses from its tag list.")


def open_source(site: Site) -> Source:
    """For a site as `Site.only` gives it. Connects to nothing."""
    plc = site.required_plc()
    try:
        module = importlib.import_module(f"edge_runtime.sources.{plc.scheme.module}")
        source: Source = module.open_source(site)
    except ModuleNotFoundError as error:
        if not plc.scheme.extra:
            raise
        raise UserError(
            f"{site.path}: {plc.url} needs the library {error.name}, which is not installed. "
            f'Install it with: pip install "tbm-edge[{plc.scheme.extra}]"'
        ) from error
    return source


def require_channels(site: Site) -> None:
    """Browsing needs none, but polling does."""
    if not site.channels:
        raise UserError(
            f"{site.resolve(site.machine.channels)}: no channel has an address in "
            f"{site.required_plc().url}, so there is nothing to poll. Fill in the address, type "
            "and source columns from its tag list."
        )


def ready_source(site: Site, name: str) -> Source:
    """The site's source of this name. Raises UserError unless it can poll at its rate."""
    try:
        source = open_source(site.only(name))
        require_channels(source.site)
        source.plan_lines()
    except UserError as error:
        raise UserError(in_words_of(name, str(error))) from error
    return source


def in_words_of(name: str, text: str) -> str:
    """A source speaks of its keys as those of [plc]."""
    return (
        re.sub(r"(?<![\w/.-])plc\.(?=[a-z])", lambda _: f"sources.{name}.", text) if name else text
    )

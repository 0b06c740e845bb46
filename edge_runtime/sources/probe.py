"""Live values in words, for commissioning."""

import contextlib
import math
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.checks import row_faults
from edge_runtime.boring.cleaning import Cleaner
from edge_runtime.boring.faults import blamed_channels
from edge_runtime.boring.mistakes import HUGE
from edge_runtime.boring.records import CORE_ROLES
from edge_runtime.boring.unusual import unusual_levels
from edge_runtime.common.arrays import Floats
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.text import name_key
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.site.files import nearest
from edge_runtime.site.formulas import Formulas
from edge_runtime.sources.rows import Codec, number_text
from edge_runtime.sources.source import (
    LinkError,
    Source,
    in_words_of,
    open_source,
    require_channels,
)


@contextlib.contextmanager
def _opened(site: Site, name: str, state_dir: Path) -> Iterator[Source]:
    try:
        with contextlib.closing(open_source(site.only(name))) as source:
            source.resume(state_dir, "")
            yield source
    except (LinkError, UserError) as error:
        raise UserError(in_words_of(name, str(error))) from error


def value_lines(site: Site, state_dir: Path, only: Channel | None = None) -> list[str]:
    """Every polled channel, or `only` one and those that it rests on, from one poll."""
    columns = {channel.name: column for column, channel in enumerate(site.channels)}
    values, sent = np.full((2, 1, len(site.channels)), np.nan)
    places: dict[str, str] = {
        channel.name: "formula" for channel in site.channels if channel.formula
    }
    states: dict[str, str] = {}
    notes, failures = [], []
    site.required_plc()
    for name in site.all_sources:
        own = [c for c in site.only(name).channels if site.channels[columns[c.name]].source == name]
        try:
            with _opened(site, name, state_dir) as source:
                require_channels(source.site)
                places |= {channel.name: source.address_text(channel) for channel in own}
                reading = source.latest()
                if not reading.rows:
                    fault = reading.fault
                    raise UserError(fault.text if fault else f"{source.plc.url} gave no row.")
        except UserError as error:
            failures.append(str(error))
            states |= {channel.name: "NO LINK" for channel in own}
            continue
        row, into = reading.rows[-source.codec.row_bytes :], [columns[c.name] for c in own]
        # With no markers, a marker shows as the number that it is.
        as_sent = Codec([replace(channel, missing=()) for channel in source.site.channels])
        values[:, into] = source.codec.decode(row)[:, : len(own)]
        sent[:, into] = as_sent.decode(row)[:, : len(own)]
        states |= dict.fromkeys(source.refused, "REFUSED")
        if refused := ", ".join(source.refused):
            text = f"{source.plc.url} refuses the address of: {refused}. {source.refusal_remedy}"
            notes.append(in_words_of(name, text).strip())
    if len(failures) == len(site.all_sources):
        raise UserError("\n".join(failures))
    formulas = Formulas(site.channels)
    formulas.fill(values)
    faults: list[Event] = []
    unusual: tuple[Event, ...] = ()
    with contextlib.suppress(UserError):  # the roles may not have been given out yet
        faults, unusual = judged(site, values)
    shown = only and {columns[only.name], *formulas.rests_on.get(columns[only.name], ())}
    width = max(24, *map(len, places.values())) + 2
    lines = [f"{'address':<{width}}{'type':<9}{'value':>20}  {'unit':<8}{'state':<14}channel"]
    for column, channel in enumerate(site.channels):
        if channel.name in places and (not shown or column in shown):
            value = values[0, column]
            number = value if channel.formula else sent[0, column]
            kind = channel.value_type if channel.bit is None else f"bit {channel.bit}"
            state = states.get(channel.name) or _state(channel, value, number)
            if state == "ok" and channel.name in blamed_channels(faults):
                state = "AT FAULT"
            role = f" ({channel.role})" if channel.role else ""
            lines.append(
                f"{places[channel.name]:<{width}}{'' if channel.formula else kind:<9}"
                f"{number_text(number, channel):>20}  {channel.unit:<8}{state:<14}"
                f"{channel.name}{role}{_clock_text(site, channel, value)}"
            )
    lines += [f"\nFAULT: {text}" for text in (*failures, *(fault.text for fault in faults))]
    lines += [f"\nUNUSUAL: {one.text}" for one in unusual]
    lines += [f"\n{note}" for note in notes]
    if not only and any(isinstance(channel.address, int) for channel in site.channels):
        lines += ["", "If a value looks wrong, see it under every byte order: tbm-edge probe NAME"]
    return lines


def judged(site: Site, values: Floats) -> tuple[list[Event], tuple[Event, ...]]:
    """The faults and the unusual levels that the last of these rows shows by itself."""
    core = Cleaner(site).roles(values[-1:])[0][:, : len(CORE_ROLES)]
    for place, column in enumerate(map(site.column_of, CORE_ROLES)):
        if column is not None and abs(values[-1, column]) > HUGE:  # the cleaner drops it
            core[0, place] = values[-1, column]
    found = row_faults(site, core, runs=False).get(0, [])
    faults = [fault for fault in found if fault.code != "channel_no_value"]  # its state says so
    boring = core[0].min() > 0 and not faults
    return faults, unusual_levels(site, core[0].tolist()) if boring else ()


def candidate_lines(site: Site, state_dir: Path, name: str) -> list[str]:
    """One channel, in every way that it could be read."""
    channel, lines = _find_channel(site, name), []
    if not channel.formula:
        with _opened(site, channel.source, state_dir) as source:
            lines = source.explore(channel)
    return lines or value_lines(site, state_dir, channel)


def browse_lines(site: Site, state_dir: Path, start: str) -> list[str]:
    """What each source that names its own values holds. With none such, what [plc] says to it."""
    names = [name for name, plc in site.all_sources.items() if plc.scheme.addresses == "nodes"]
    lines = []
    for name in names or [""]:
        with _opened(site, name, state_dir) as source:
            lines += source.browse(start)
    return lines


def _find_channel(site: Site, name: str) -> Channel:
    polled = [channel for channel in site.channels if channel.is_polled]
    known = {c.role: c for c in polled[::-1] if c.role} | {name_key(c.name): c for c in polled}
    if channel := known.get(name_key(name)):
        return channel
    guess = nearest(name, (channel.name for channel in polled))
    raise UserError(
        f"{site.resolve(site.machine.channels)}: no channel with an address has the name or role "
        f"{name!r}. " + (f"Did you mean {guess}?" if guess else "`tbm-edge probe` lists them.")
    )


def _state(channel: Channel, value: float, sent: float) -> str:
    if math.isnan(value):
        return "NO VALUE" if math.isnan(sent) else "MARKER"
    if channel.min is not None and value < channel.min:
        return "BELOW MIN"
    if channel.max is not None and value > channel.max:
        return "ABOVE MAX"
    # A whole number, or the wrong half of a float, comes out vanishingly small or huge.
    if channel.type in ("float32", "float64") and value and not 1e-20 < abs(value) < 1e15:
        return "IMPLAUSIBLE"
    return "ok"


def _clock_text(site: Site, channel: Channel, value: float) -> str:
    if channel.role != "time" or not 0 <= (seconds := value * channel.standard_factor) < 1e10:
        return ""
    moment = datetime.fromtimestamp(seconds, ZoneInfo(site.machine.time_zone))
    return f" {moment:%Y-%m-%d %H:%M:%S} {site.machine.time_zone}"

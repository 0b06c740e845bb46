"""Live values in words, for commissioning."""

import contextlib
import math
from datetime import datetime
from typing import get_args
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from edge_runtime.boring.faults import blamed_channels
from edge_runtime.boring.levels import row_faults
from edge_runtime.common.errors import UserError
from edge_runtime.common.text import name_key
from edge_runtime.site.channels import ByteOrder, Channel
from edge_runtime.site.config import Site
from edge_runtime.site.files import nearest
from edge_runtime.site.registers import BIT_TABLES, TABLE_SIZE, place_of, written_address
from edge_runtime.sources.modbus.codec import Codec
from edge_runtime.sources.modbus.layout import Layout
from edge_runtime.sources.modbus.link import Link, LinkError
from edge_runtime.sources.modbus.plan import Block, describe, items_of
from edge_runtime.sources.modbus.poller import Poller

_NEIGHBOURS = 2
_SEARCH_POLLS = 30


def value_lines(site: Site) -> list[str]:
    """Every polled channel, from one poll."""
    # One poll has no rate to hold.
    plc = replace(site.required_plc(), poll_interval_s=math.inf)
    with contextlib.closing(Poller(replace(site, plc=plc))) as poller:
        for _ in range(_SEARCH_POLLS):
            reading = poller.poll()
            if not poller.searching:
                break
    if reading.row is None:
        raise UserError(reading.fault.text if reading.fault else "The PLC gave no values.")
    # With no markers, a marker shows as the number that it is.
    as_sent = Codec([replace(channel, missing=()) for channel in site.channels])
    values, sent_values = poller.codec.decode(reading.row)[0], as_sent.decode(reading.row)[0]
    lines = [f"{'address':<26}{'type':<9}{'value':>20}  {'unit':<8}{'state':<14}channel"]
    faults = row_faults(site, values[None])
    for channel, value, sent in zip(site.channels, values, sent_values, strict=True):
        if channel.address is not None:
            where = describe(place_of(channel, plc.addressing), plc.addressing)
            kind = channel.value_type if channel.bit is None else f"bit {channel.bit}"
            state = "REFUSED" if channel.name in reading.refused else _state(channel, value, sent)
            if state == "ok" and channel.name in blamed_channels(faults):
                state = "AT FAULT"
            role = f" ({channel.role})" if channel.role else ""
            lines.append(
                f"{where:<26}{kind:<9}{_number(sent, channel):>20}  {channel.unit:<8}{state:<14}"
                f"{channel.name}{role}{_clock_text(site, channel, value)}"
            )
    lines += [f"\nFAULT: {fault.text}" for fault in faults]
    if reading.refused:
        lines += ["", f"The PLC refuses the address of: {', '.join(reading.refused)}."]
    lines += ["", "If a value looks wrong, see it under every byte order: tbm-edge probe NAME"]
    return lines


def candidate_lines(site: Site, name: str) -> list[str]:
    """One channel under every byte order, at its own address and at those beside it."""
    plc, channel = site.required_plc(), _find_channel(site, name)
    own = place_of(channel, plc.addressing)
    own_order = channel.byte_order or plc.byte_order
    orders = (own_order,) if own.table in BIT_TABLES else get_args(ByteOrder)
    lines = [
        f"{channel.name}, as {channel.value_type} from the {own.table} table, with its scale and "
        "offset. * marks the present setting.",
        f"{'address':>8}  {'as sent':<20}" + "".join(f"{order:>20} " for order in orders),
    ]
    starts = range(own.start - _NEIGHBOURS, own.start + _NEIGHBOURS + 1)
    with contextlib.closing(Link(plc)) as link:
        for start in (start for start in starts if 0 <= start <= TABLE_SIZE - own.size):
            try:
                reply = link.read(own._replace(start=start))
            except LinkError as error:
                raise UserError(str(error)) from error
            line = f"{written_address(own.table, start, plc.addressing):>8}  "
            line += f"{'refused' if reply is None else reply.hex(' ', 2):<20}"
            for order in orders if reply else ():
                value = _read_as(site, replace(channel, byte_order=order, missing=()), reply or b"")
                mark = "*" if (start, order) == (own.start, own_order) else " "
                line += f"{_number(value, channel):>20}{mark}"
            lines.append(line.rstrip())
    return lines


def _find_channel(site: Site, name: str) -> Channel:
    polled = [channel for channel in site.channels if channel.address is not None]
    known = {c.role: c for c in polled if c.role} | {name_key(c.name): c for c in polled}
    if channel := known.get(name_key(name)):
        return channel
    guess = nearest(name, (channel.name for channel in polled))
    raise UserError(
        f"{site.resolve(site.machine.channels)}: no channel with an address has the name or role "
        f"{name!r}. " + (f"Did you mean {guess}?" if guess else "`tbm-edge probe` lists them.")
    )


def _read_as(site: Site, channel: Channel, reply: bytes) -> float:
    alone, codec = replace(site, channels=(channel,)), Codec([channel])
    row = Layout(alone, codec, [Block(tuple(items_of(alone)))]).row(reply)
    return float(codec.decode(row)[0, 0])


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


def _number(value: float, channel: Channel) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:.{7 if channel.type == 'float32' else 13}g}"


def _clock_text(site: Site, channel: Channel, value: float) -> str:
    if channel.role != "time" or not 0 <= (seconds := value * channel.standard_factor) < 1e10:
        return ""
    moment = datetime.fromtimestamp(seconds, ZoneInfo(site.machine.time_zone))
    return f" {moment:%Y-%m-%d %H:%M:%S} {site.machine.time_zone}"

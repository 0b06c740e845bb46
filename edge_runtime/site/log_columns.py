"""Finds a site's channels under a log's header, for the trainer and for a followed file."""

from collections.abc import Collection, Sequence

from edge_runtime.common.errors import UserError
from edge_runtime.common.header import Header, Wanted, nearest_names
from edge_runtime.common.numbers import RING
from edge_runtime.common.text import quoted
from edge_runtime.common.times import TIME_NAMES
from edge_runtime.site.channels import Channel
from edge_runtime.site.formulas import Formulas
from edge_runtime.site.units import UNIT_FACTORS, standard_factor, stated_unit


def measured(
    channels: Sequence[Channel], roles: Collection[str], held: Collection[str] = ()
) -> list[Channel]:
    """The channels in these roles, or those that they are worked out from; less those `held`."""
    rests_on = Formulas(channels).rests_on
    columns = [n for n, c in enumerate(channels) if c.role in roles and c.name not in held]
    inputs = sorted({m for n in columns for m in rests_on.get(n, {n})})
    return [channels[n] for n in inputs if channels[n].name not in held]


def lacking(channels: Sequence[Channel], held: Collection[str] = ()) -> list[Channel]:
    """The channels that metres need and whose names are not among these."""
    advance = "speed" if any(channel.role == "speed" for channel in channels) else "penetration"
    return measured(channels, {"thrust", "torque", "rpm", advance, "chainage", "from", "to"}, held)


def wanted_columns(channels: Sequence[Channel]) -> list[Wanted]:
    needed = lacking(channels)
    return [
        Wanted(
            channel.name,
            RING if channel.role == "ring" else channel.unit,
            as_text=channel.role == "time",
            aliases=TIME_NAMES if channel.role == "time" else (),
            other_units=tuple(UNIT_FACTORS.get(channel.role, ())),
            needed=channel in needed,
        )
        for channel in channels
    ]


def refuse_absent(where: str, header: Header, absent: Sequence[Channel]) -> None:
    lines = [
        f"{where}: there is no column {quoted(channel.name)}, which channels.csv names"
        f"{f' as the {channel.role}' * bool(channel.role)}. {nearest_names(channel.name, header)}."
        for channel in absent
    ]
    if lines:
        remedy = "Correct the name in channels.csv, or leave this file out."
        raise UserError("\n".join([*lines, remedy]))


def check_units(
    where: str, header: Header, channels: Sequence[Channel], places: Sequence[int | None]
) -> None:
    """Raises UserError where the header states another unit than the channel has."""
    for channel, place in zip(channels, places, strict=False):
        if place is not None and channel.role in UNIT_FACTORS and channel.role != "time":
            stated = stated_unit(header.names[place], header.units[place])
            factor = standard_factor(channel.role, stated)
            if factor is not None and abs(factor / channel.standard_factor - 1) > 0.01:
                raise UserError(
                    f"{where}: the file gives {quoted(channel.name)} in {stated}, but "
                    f"channels.csv says {channel.unit}. Correct the unit there."
                )

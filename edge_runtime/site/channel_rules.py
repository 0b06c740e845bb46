"""What must hold for each channel, and between channels."""

from edge_runtime.common.text import name_key
from edge_runtime.site.channels import CLOCK_ROLES, Channel
from edge_runtime.site.plc import Plc
from edge_runtime.site.registers import BIT_TABLES, Addressing, place_of
from edge_runtime.site.units import UNIT_FACTORS, standard_factor

MAX_NAME_CHARACTERS = 200
_RANGES_OF_CLOCKS = {"int32": 2**31, "uint32": 2**32, "int64": 2**63, "uint64": 2**64}


def check_channel(channel: Channel, plc: Plc | None) -> None:
    """Raises ValueError, with the cause and the remedy."""
    name, role = channel.name, channel.role
    if len(name) > MAX_NAME_CHARACTERS:
        raise ValueError(f"the name is longer than {MAX_NAME_CHARACTERS} characters. Shorten it")
    if not any(character.isalnum() for character in name):
        raise ValueError(f"the name {name!r} has no letter or digit. Correct it, or delete the row")
    if standard_factor(role, channel.unit) is None:
        stated = f"the unit {channel.unit!r:.40}" if channel.unit else "no unit"
        units = ", ".join(UNIT_FACTORS[role])
        raise ValueError(f"{name} has {stated}. For the role {role} use one of: {units}")
    if not 1e-30 < abs(channel.scale) < 1e30 or abs(channel.offset) > 1e30:
        raise ValueError(f"the scale or offset of {name} leaves no value. Correct or empty it")
    if channel.min is not None and channel.max is not None and channel.min >= channel.max:
        raise ValueError(f"the min of {name} is not below its max. Correct or empty them")
    if channel.formula:
        if channel.address is not None or (channel.scale, channel.offset) != (1, 0):
            raise ValueError(f"{name} has a formula, so empty its address, scale and offset")
        if role in CLOCK_ROLES:
            raise ValueError(f"{name} has the role {role}, which cannot be worked out. Read it")
    elif channel.address is not None and plc is not None:
        if plc.scheme.addresses == "registers":
            _check_register(channel, plc.addressing)
        _check_type(channel)


def _check_register(channel: Channel, addressing: Addressing) -> None:
    name, place = channel.name, place_of(channel, addressing)
    if place.table in BIT_TABLES:
        if channel.type not in (None, "bit") or channel.bit is not None:
            raise ValueError(
                f"{name} lies in the {place.table} table, which holds single bits. Empty its type "
                "and bit, or correct its table, its address or plc.addressing"
            )
    elif channel.type in ("int8", "uint8"):
        raise ValueError(
            f"{name} is {channel.type}, but a register has 16 bits. Use int16 or uint16"
        )
    elif channel.bit is not None:
        if str(channel.type).startswith("float") or channel.bit >= 16 * place.size:
            raise ValueError(
                f"{name} has no bit {channel.bit}. A register has bits 0 to 15; for a higher one "
                "set the type to uint32 or uint64"
            )
    elif channel.type is None:
        raise ValueError(f"{name} has an address but no type. Add it, such as int16 or float32")
    elif channel.type == "bit":
        raise ValueError(f"{name} is one bit of a register. Give its number in the bit column")


def _check_type(channel: Channel) -> None:
    name = channel.name
    if channel.role in UNIT_FACTORS and channel.value_type == "bit":
        raise ValueError(
            f"{name} is one bit or has no type, so it cannot be {channel.role}. "
            "Give its type, such as int16 or float32"
        )
    if channel.role == "time" and channel.type != "float64":
        ticks = _RANGES_OF_CLOCKS.get(channel.value_type, 0)
        if (ticks * channel.scale + channel.offset) * channel.standard_factor < 2e9:
            raise ValueError(
                f"{name} cannot hold the time since 1970 as {channel.type}. Use uint32 for seconds "
                "or uint64 for ms. For a plain counter, use the role heartbeat"
            )


def clashes(channels: dict[int, Channel], sources: dict[str, Plc]) -> list[tuple[int, str]]:
    """The lines that repeat a name, a role or a register, each with what to do about it."""
    faults = []
    owners: dict[object, int] = {}
    for line, channel in channels.items():
        for claim, text in _claims(channel, sources.get(channel.source)):
            if (owner := owners.setdefault(claim, line)) != line:
                other = f"{channels[owner].name} on line {owner}"
                faults.append((line, f"{channel.name} {text[0]} {other}. {text[1]}"))
                break
    return faults


def _claims(channel: Channel, plc: Plc | None) -> list[tuple[object, tuple[str, str]]]:
    """What no other channel may have, with the words for a clash and its remedy."""
    rename = "Delete one; a name that the log repeats is written NAME.1 the second time"
    claims: list[tuple[object, tuple[str, str]]] = [
        (name_key(channel.name), ("has the same name as", rename))
    ]
    if channel.role not in ("", "ignore"):
        words = f"has the role {channel.role}, as does", "Keep the role on one of them"
        claims.append(((channel.role, channel.role in CLOCK_ROLES and channel.source), words))
    if channel.address is not None and plc and plc.scheme.addresses == "registers":
        area, start, size = place_of(channel, plc.addressing)
        table = channel.source, area
        if channel.bit is not None:  # a bit may lie within a word that is also read whole
            claims.append(((table, start, channel.bit), ("is the same bit as", "Correct one")))
        else:
            remedy = "Correct the address or type: 32 bits take two registers, and 64 take four"
            claims += [((table, start + n), ("overlaps", remedy)) for n in range(size)]
    return claims

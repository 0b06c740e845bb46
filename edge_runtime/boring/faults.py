"""A fault is an event that blames channels. Only what rests on those channels is withdrawn."""

import math
from collections.abc import Iterable

from msgspec.structs import replace

from edge_runtime.boring.records import CORE_ROLES, Stretch
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site

POSITION_ROLES = frozenset({"chainage", "stroke"})
CHECK_CHANNEL = "Check its unit, scale and address in channels.csv."


def channel_name(site: Site, role: str) -> str:
    column = site.column_of(role)
    return role if column is None else site.channels[column].name


def fault_of(site: Site, code: str, roles: str, text: str, **details: str | float) -> Event:
    """`roles` are parted by spaces, the likeliest culprit first. `text` follows its name."""
    first, *others = blamed = roles.split()
    if site.column_of(first) is None:  # it is worked out from the other of the two
        first = blamed[0] = "speed" if first == "penetration" else "penetration"
    name = channel_name(site, first)
    details |= {"channel": name, "roles": " ".join(blamed)}
    if others:
        details["other_channel"] = channel_name(site, others[0])
    return Event(code, "fault", f'"{name}" ({first}) {text}', details)


def stuck(site: Site, role: str, value: float) -> Event:
    text = (
        f"is stuck at {value:.6g} while the other loads move. "
        "Check the sensor, its cable and its address in channels.csv."
    )
    return fault_of(site, "channel_stuck", role, text, value=value)


def no_value(site: Site, role: str) -> Event:
    text = (
        "has no valid value. Check the sensor, and the channel's address, byte order and limits "
        "in channels.csv."
    )
    return fault_of(site, "channel_no_value", role, text)


def wrong_direction(site: Site) -> Event:
    direction = site.machine.chainage_direction
    other = "decreasing" if direction == "increasing" else "increasing"
    text = (
        f"is {other} as the machine bores, but the site file says {direction}. "
        f'Set chainage_direction = "{other}" under [machine].'
    )
    return fault_of(site, "chainage_direction", "chainage", text, direction=other)


def blamed_roles(faults: Iterable[Event]) -> frozenset[str]:
    return frozenset(role for f in faults for role in str(f.details.get("roles", "")).split())


def blamed_channels(faults: Iterable[Event]) -> tuple[str, ...]:
    """By name, the likeliest culprit of each fault first."""
    names = (fault.details.get(key) for fault in faults for key in ("channel", "other_channel"))
    return tuple(dict.fromkeys(str(name) for name in names if name))


def loads_at_fault(faults: Iterable[Event]) -> bool:
    """False where only the position is in doubt, so that the ground can still be judged."""
    return any(not (roles := blamed_roles([f])) or roles - POSITION_ROLES for f in faults)


def distinct(faults: Iterable[Event]) -> tuple[Event, ...]:
    """The first of each kind on each channel."""
    firsts: dict[tuple[str, object], Event] = {}
    for fault in faults:
        firsts.setdefault((fault.code, fault.details.get("channel")), fault)
    return tuple(firsts.values())


def with_faults(site: Site, stretch: Stretch, faults: Iterable[Event] = ()) -> Stretch:
    """With these faults beside its own, and no value for whatever any of them blames."""
    if not (faults := distinct([*stretch.faults, *faults])):
        return stretch
    roles = set(blamed_roles(faults))
    for derived, source in (("penetration", "speed"), ("speed", "penetration")):
        if site.column_of(derived) is None and roles & {source, "rpm"}:
            roles.add(derived)
    core, scatter = stretch.core.copy(), stretch.scatter.copy()
    means, counts = stretch.means.copy(), stretch.counts.copy()
    for place, role in enumerate(CORE_ROLES):
        if role in roles:
            core[place] = scatter[place] = math.nan
            if (column := site.column_of(role)) is not None:
                means[column], counts[column] = math.nan, 0
    return replace(stretch, core=core, scatter=scatter, means=means, counts=counts, faults=faults)

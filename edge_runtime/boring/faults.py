"""A fault is an event that blames channels. Only what rests on those channels is withdrawn."""

from collections.abc import Iterable

from edge_runtime.common.events import Event

POSITION_ROLES = frozenset({"chainage", "stroke"})


def blamed_roles(faults: Iterable[Event]) -> frozenset[str]:
    return frozenset(role for f in faults for role in str(f.details.get("roles", "")).split())


def blamed_channels(faults: Iterable[Event]) -> tuple[str, ...]:
    """By name, the likeliest culprit of each fault first."""
    names = (fault.details.get(key) for fault in faults for key in ("channel", "other_channel"))
    return tuple(dict.fromkeys(str(name) for name in names if name))


def loads_at_fault(faults: Iterable[Event]) -> bool:
    """False where only the position is in doubt, so that the ground can still be judged."""
    return any(not {*blamed_roles([fault])} & POSITION_ROLES for fault in faults)


def distinct(faults: Iterable[Event]) -> tuple[Event, ...]:
    """The first of each kind on each channel."""
    firsts: dict[tuple[str, object], Event] = {}
    for fault in faults:
        firsts.setdefault((fault.code, fault.details.get("channel")), fault)
    return tuple(firsts.values())

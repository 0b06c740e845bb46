"""Words for a fault: the channel, and the mistake that would explain what it shows."""

import math

from edge_runtime.boring import levels
from edge_runtime.boring.faults import (
    CHECK_CHANNEL,
    channel_name,
    fault_of,
    no_value,
    wrong_direction,
)
from edge_runtime.boring.levels import MISREAD, Core
from edge_runtime.boring.odometer import APART
from edge_runtime.boring.records import CORE_ROLES
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site
from edge_runtime.site.units import UNIT_FACTORS

FROZEN = Event(
    "values_frozen",
    "fault",
    "Every value has stood still in mid-stroke, so they are old. Check that the PLC is in RUN, "
    "and any logger or gateway on the way.",
)

HUGE = 1e10
_TYPICAL_RPM, TYPICAL_MM_MIN = 4.0, 40.0
LIKELY = 4.0  # a mended value must lie within this factor of a typical one
_AS_EVER, _FAR_APART = 1.3, 2.5


def level_fault(site: Site, role: str, core: Core) -> Event:
    value, unit = getattr(core, role), next(iter(UNIT_FACTORS[role]))
    if math.isnan(value):
        return no_value(site, role)
    if other := _swapped_with(site, role, core):
        role, other = sorted([role, other], key=CORE_ROLES.index)
        text = (
            f'and "{channel_name(site, other)}" ({other}) read as if they were swapped. '
            "Check their addresses and roles in channels.csv."
        )
        return fault_of(site, "channels_swapped", f"{role} {other}", text)
    if abs(value) < 1e-3 and not 0 < abs(value) < MISREAD:
        text = "reads 0 while the machine bores. Check the sensor, its cable and its address."
        return fault_of(site, "channel_dead", role, text)
    if not MISREAD < abs(value) < HUGE:
        mistake, hint = "address", "Its address or its byte order is likely to be wrong."
    elif other := _fitting_unit(site, role, core):
        mistake, hint = f"unit {other}", f"It would fit if its unit were {other}."
    elif role == "rpm" and value > _TYPICAL_RPM:
        mistake, hint = "motor", "It may be the motor's speed, not the cutterhead's."
    else:
        mistake, hint = "signal", "It may be another signal, such as a current or a pressure."
    text = f"comes to {value:.4g} {unit}, which this machine cannot bore at. {hint} {CHECK_CHANNEL}"
    return fault_of(site, "channel_impossible", role, text, value=value, unit=unit, mistake=mistake)


def _unlikeliness(site: Site, core: Core, roles: tuple[str, ...]) -> float:
    """How far these lie from typical values, as a factor. Infinite where the row is at fault."""
    if levels.odd_role(site.machine, core):
        return math.inf
    typical = Core(*levels.typical_loads(site.machine), _TYPICAL_RPM, TYPICAL_MM_MIN, math.nan)
    ratios = [getattr(core, role) / getattr(typical, role) for role in roles]
    return max(max(ratio, 1 / ratio) if ratio > 0 else math.inf for ratio in ratios)


def _fitting_unit(site: Site, role: str, core: Core) -> str | None:
    """The commonest that fits, as the table lists them, and never the one that is given."""
    if (column := site.column_of(role)) is None:
        return None
    given = site.channels[column].standard_factor
    for unit, factor in UNIT_FACTORS[role].items():
        mended = core._replace(**{role: getattr(core, role) * factor / given})
        if factor != given and _unlikeliness(site, mended, (role,)) < LIKELY:
            return unit
    return None


def _swapped_with(site: Site, role: str, core: Core) -> str | None:
    """A role whose value would make sense in this one's place, and the other way round."""
    other = {"thrust": "torque", "torque": "thrust", "rpm": "speed", "speed": "rpm"}.get(role)
    if other is None or site.column_of(other) is None:
        return None
    mended = core._replace(**{role: getattr(core, other), other: getattr(core, role)})
    typical_kn, typical_knm = levels.typical_loads(site.machine)
    # A thrust in tonnes also lies under the torque, but then the torque is that of a cutterhead.
    if "thrust" in (role, other) and core.torque**2 < typical_kn * typical_knm:
        return None
    return other if _unlikeliness(site, mended, (role, other)) < 2 * LIKELY else None


def speed_disagrees(site: Site, core: Core, usual_rpm: float = 0, usual_speed: float = 0) -> Event:
    """Any of the three may be wrong. It names first the one that the same factor would bring
    nearest to its usual value, and that one alone where it is dead or the other two are as ever."""
    rpm, speed = usual_rpm or _TYPICAL_RPM, usual_speed or TYPICAL_MM_MIN
    usual = {"rpm": rpm, "speed": speed, "penetration": speed / rpm}
    if not (dead := [role for role in usual if not getattr(core, role) > 0]):
        apart = math.log(core.speed / (core.penetration * core.rpm))
        off = {role: math.log(getattr(core, role) / value) for role, value in usual.items()}
        gain = {r: abs(o) - abs(o + apart * (-1 if r == "speed" else 1)) for r, o in off.items()}
        roles = sorted(usual, key=gain.__getitem__, reverse=True)
        as_ever = all(abs(off[role]) < math.log(_AS_EVER) for role in roles[1:])
        dead = roles[:1] if usual_rpm and as_ever and abs(apart) > math.log(_FAR_APART) else roles
    text = (
        f"is the likeliest to be wrong: speed ({core.speed:.4g} mm/min) is not penetration "
        f"({core.penetration:.4g} mm/rev) times rpm ({core.rpm:.4g}). {CHECK_CHANNEL}"
    )
    values = {role: float(f"{getattr(core, role):.4g}") for role in usual}
    fault = fault_of(site, "speed_disagrees", " ".join(dead), text, **values)
    fault.details.pop("other_channel", None)
    return fault


def advance_disagrees(site: Site, role: str, speed_over_stroke: float) -> Event:
    other = channel_name(site, "speed" if role == "stroke" else "stroke")
    shown = 1 / max(speed_over_stroke, 1e-6) if role == "stroke" else speed_over_stroke
    text = f'shows {shown:.3g} m for each metre that "{other}" does. {CHECK_CHANNEL}'
    fault = fault_of(site, "advance_disagrees", role, text, ratio=shown, other=other)
    if role == "speed":  # the penetration agrees with it, or one is worked out from the other
        fault.details["roles"] = "speed penetration"
    return fault


def leapt(site: Site, role: str, factor: float) -> Event:
    text = (
        f"leapt by a factor of {factor:.3g} in mid-stroke, while the other load held. Check the "
        "sensor and its scale. If the new scale stays, declare it in boring.recalibrations."
    )
    return fault_of(site, "channel_leapt", role, text, factor=factor)


def chainage_disagrees(site: Site, ratio: float) -> Event:
    """`ratio` is how far it moves for each metre bored."""
    if -APART < ratio < -0.3:
        return wrong_direction(site)
    if not (abs(ratio) < 1 / APART or APART < abs(ratio) < 1e4):
        text = (
            "has left the bored position and does not follow the machine. Check the guidance "
            "system, the channel's unit and address, and chainage_direction."
        )
        return fault_of(site, "chainage_astray", "chainage", text)
    advance = next(r for r in ("stroke", "speed", "penetration") if site.column_of(r) is not None)
    other = channel_name(site, advance)
    text = (
        f'moves {ratio:.3g} m for each metre that "{other}" shows. '
        "Check the guidance system, and both channels' units and addresses in channels.csv."
    )
    # With no third measure of the advance, and a chainage that does move, either may be wrong.
    alone = site.column_of("stroke") is None and None in map(site.column_of, CORE_ROLES)
    roles = f"chainage {advance}" if alone and 0.03 < ratio < 30 else "chainage"
    return fault_of(site, "chainage_disagrees", roles, text, ratio=ratio, other=other)

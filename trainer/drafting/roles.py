"""Proposes roles and units: names say what a column may be, and physics chooses among them."""

import math
import re
from itertools import product

import numpy as np

from edge_runtime.boring.indices import cuts_with_discs
from edge_runtime.boring.levels import Core, odd_role
from edge_runtime.boring.records import CORE_ROLES
from edge_runtime.common.text import quoted
from edge_runtime.site.sections import Machine
from edge_runtime.site.units import UNIT_FACTORS, standard_factor
from trainer.drafting import places
from trainer.drafting.evidence import USUAL, Evidence, Option, Proposal, agreement
from trainer.drafting.excerpt import Excerpt
from trainer.drafting.names import CLEAR, is_channel, listed_name, says_nothing
from trainer.logs.findings import listed

_AGREES = 6.0  # what agreeing with physics is worth, against the weight of a name
_LINKED = ("rpm", "speed", "penetration")
# A column with nothing but its level to speak for it must lie well inside the usual range.
_TYPICAL = {
    "thrust": (2000, 150_000),
    "torque": (200, 30_000),
    "rpm": (0.5, 12),
    "speed": (12, 150),
}
_TYPICAL_LEVER_M = 0.03, 0.6  # torque over thrust
_MOST_UNNAMED = 40
_SMALL_MACHINE_RPM = 10.0
_INDICES = {"thrust": re.compile(r"(?i)\W*fpi"), "torque": re.compile(r"(?i)\W*tpi")}


def propose(excerpt: Excerpt) -> Proposal:
    seen, proposal = Evidence(excerpt), Proposal()
    roles = proposal.roles
    for role in ("thrust", "torque"):
        for option in [option for option in seen.options(role) if proposal.is_free(option[0])][:1]:
            roles[role] = option
    proposal.windows = places.rows_are_windows(seen)
    roles |= _by_name_and_physics(seen, proposal)
    if not roles.keys() >= {"rpm", "speed"}:
        roles |= _by_identity_alone(seen, proposal)
    if proposal.windows:
        places.place_windows(seen, proposal)
    for option in [] if proposal.windows else seen.options("stroke"):
        if proposal.is_free(option.column) and (
            seen.follows("stroke", option, roles.get("speed")) > 0 or not seen.is_timed
        ):
            roles.setdefault("stroke", option)
    if not (proposal.windows or seen.is_timed):
        places.find_interval(seen, proposal)
    places.find_ring(seen, proposal)
    _work_out_rpm(seen, proposal)
    _by_level_alone(seen, proposal)
    _thrust_in_tonnes(seen, proposal)
    places.find_direction(seen, proposal)
    _tell(seen, proposal)
    _ask_for_the_machine(seen, proposal)
    return proposal


def _identity(seen: Evidence, *options: Option | None) -> float:
    rpm, speed, per_rev = options
    if not (rpm and speed and per_rev):
        return 0.0
    ratio, scatter = seen.identity(rpm.column, speed.column, per_rev.column)
    ratio *= speed.factor / (rpm.factor * per_rev.factor)
    return agreement(ratio, 1.2) - min(np.nan_to_num(scatter), 1.0)


def _by_name_and_physics(seen: Evidence, proposal: Proposal) -> dict[str, Option]:
    def merit(chosen: tuple[Option | None, ...]) -> float:
        rpm, speed, _, chainage = chosen
        taken = [option for option in chosen if option]
        if len({option.column for option in taken}) < len(taken):
            return -math.inf
        # A chainage that fails the check is still proposed, with a doubt, when its name is clear.
        physics = _identity(seen, *chosen[:3]) + max(
            seen.follows("chainage", chainage, speed), -0.55
        )
        needed = bool(rpm) + bool(speed)
        return sum(option.weight for option in taken) + 10 * needed + _AGREES * physics

    options = [seen.options(role) for role in _LINKED]
    options.append([] if proposal.windows else places.chainage_options(seen))
    free = ([*(o for o in some[:12] if proposal.is_free(o.column)), None] for some in options)
    best = max(product(*free), key=merit)
    return {role: one for role, one in zip((*_LINKED, "chainage"), best, strict=True) if one}


def _by_identity_alone(seen: Evidence, proposal: Proposal) -> dict[str, Option]:
    """Whatever their names: columns of which one is the product of the other two, row by row."""

    def candidates(role: str) -> list[Option]:
        if role in proposal.roles:
            return [proposal.roles[role]]
        units, low, high = USUAL[role]
        free = filter(proposal.is_free, seen.excerpt.numeric)
        return [Option(c, units[0]) for c in free if low < seen.level(c) < high][:_MOST_UNNAMED]

    found = []
    for three in product(*map(candidates, _LINKED)):
        rpm, speed, per_rev = (seen.level(option.column) * option.factor for option in three)
        if (
            len({option.column for option in three}) == 3
            and abs(rpm * per_rev - speed) < speed / 10
        ):
            scatter = seen.identity(*(option.column for option in three))[1]
            if _identity(seen, *three) > 0.8 and scatter < min(0.02, seen.spread(three[1][0]) / 3):
                # The head's speed is set by the driver, so of the two factors it is the steadier.
                found.append((seen.spread(three[0].column), three))
    return dict(zip(_LINKED, min(found)[1], strict=True)) if found else {}


def _work_out_rpm(seen: Evidence, proposal: Proposal) -> None:
    speed, per_rev = map(proposal.roles.get, _LINKED[1:])
    if "rpm" in proposal.roles or not (speed and per_rev) or per_rev.weight < CLEAR:
        return
    levels = _levels(seen, proposal.roles)
    if _TYPICAL["rpm"][0] < levels.speed / levels.penetration < _TYPICAL["rpm"][1]:
        advance, depth = (f"{{{listed_name(seen.names[one.column])}}}" for one in (speed, per_rev))
        # As a plain quotient it would have no value at a standstill.
        formula = f"{speed.factor / per_rev.factor:g} * {advance} * {depth} / ({depth}^2 + 1e-6)"
        proposal.rpm_formula = formula.removeprefix("1 * ")
        proposal.doubts.append(
            "No column was found for the role rpm, so it is worked out as speed over penetration."
        )


def _lacking(proposal: Proposal) -> list[str]:
    given = {"speed" if role == "penetration" else role for role in proposal.roles}
    given |= {"rpm"} if proposal.rpm_formula else set()
    return [role for role in _TYPICAL if role not in given]


def _by_level_alone(seen: Evidence, proposal: Proposal) -> None:
    """Where names say nothing, roles are given only if there is just one way to give them."""
    lacking = _lacking(proposal)
    blind = [
        column
        for column in filter(proposal.is_free, seen.excerpt.numeric)
        if says_nothing(seen.names[column]) and not seen.units[column] and seen.spread(column) > 0
        if abs(np.sign(seen.moves(Option(column, ""))).mean()) < 0.8  # else it is a counter
    ]
    fitting = {
        role: [c for c in blind if _TYPICAL[role][0] < seen.level(c) < _TYPICAL[role][1]][:8]
        for role in lacking
    }
    ways = []
    for columns in product(*fitting.values()):
        way = {role: Option(c, USUAL[role][0][0]) for role, c in zip(lacking, columns, strict=True)}
        loads = _levels(seen, proposal.roles | way)
        if len(set(columns)) == len(columns):
            lever_m = loads.torque / loads.thrust
            ways += [way] * (_TYPICAL_LEVER_M[0] < lever_m < _TYPICAL_LEVER_M[1])
    if len(ways) == 1:
        proposal.roles |= ways[0]
    for role in _lacking(proposal):
        text = f"No column was found for the role {role}. Give it to one."
        if fitting[role]:
            text += f" By its level it could be {listed(list(map(seen.name, fitting[role])))}."
        for column in (c for c in seen.excerpt.numeric if seen.name_weight(role, c) > CLEAR):
            unit, level = seen.units[column], seen.level(column)
            text += f" {seen.name(column)} is not it, at {f'{level:,.4g} {unit}'.strip()}."
            break
        if role in _INDICES and (index := next(filter(_INDICES[role].match, seen.names), None)):
            text += f" {quoted(index)} is an index, from which a formula can work it out."
        proposal.doubts.append(text)


def _levels(seen: Evidence, roles: dict[str, Option]) -> Core:
    found = map(roles.get, CORE_ROLES)
    return Core(*(seen.level(o.column) * o.factor or math.nan if o else math.nan for o in found))


def _thrust_in_tonnes(seen: Evidence, proposal: Proposal) -> None:
    """Its own level cannot tell tonnes from kN, but the torque beside it may."""
    thrust, machine = proposal.roles.get("thrust"), Machine("-")
    if thrust and thrust.unit == "kN" and not seen.units[thrust.column]:
        tonnes = {"thrust": thrust._replace(unit="t", factor=UNIT_FACTORS["thrust"]["t"])}
        as_given, in_tonnes = (_levels(seen, proposal.roles | way) for way in ({}, tonnes))
        if odd_role(machine, as_given) == "thrust" and not odd_role(machine, in_tonnes):
            proposal.roles |= tonnes
            text = "is too small for the torque if it is in kN, so it was taken to be in t."
            proposal.doubts.append(f"{seen.name(thrust.column)} {text}")


def _ask_for_the_machine(seen: Evidence, proposal: Proposal) -> None:
    """No log tells these, and they decide whether its loads mean weak ground."""
    rpm = _levels(seen, proposal.roles).rpm
    text = "Set type, diameter_m, cutters and cutter_diameter_mm under [machine]. "
    if rpm > 0 and not cuts_with_discs(Machine("-"), rpm):
        text += f'At {rpm:.2g} rpm only type tells rock from soil: an EPB is "soft-ground". '
    elif rpm > _SMALL_MACHINE_RPM:
        text += f"At {rpm:.2g} rpm this is a small machine, whose disc size matters most. "
    proposal.questions.append(text + "What rests on them is blank until then.")


def _tell(seen: Evidence, proposal: Proposal) -> None:
    roles, doubts = proposal.roles, proposal.doubts
    confirmed: tuple[str, ...] = ()
    if _identity(seen, *map(roles.get, _LINKED)) > 0:
        proposal.checks.append("Speed is penetration times rpm.")
        confirmed = _LINKED if roles["rpm"].weight or roles["penetration"].weight else ("speed",)
    elif "speed" in roles:
        odd = filter(proposal.is_free, [column for _, column in seen.named("penetration")[:1]])
        doubts += [f"{seen.name(c)} is not speed over rpm, so it has no role." for c in odd]
    follows = (
        0
        if proposal.windows
        else seen.follows("chainage", roles.get("chainage"), roles.get("speed"))
    )
    if follows > 0:
        proposal.checks.append("Chainage follows speed.")
        confirmed += ("chainage", "speed")
    elif follows < 0:
        doubts.append("Chainage does not follow speed. Check both roles and units.")
    header = seen.excerpt.header
    for column in range(len(seen.names)) if _lacking(proposal) else ():
        if column not in seen.excerpt.numeric and sum(map(is_channel, {*header.cells(column)})) > 1:
            doubts.append(
                f"The log seems to have a row for each tag, named in {seen.name(column)}. That is "
                'read only with a time that can be read, and the values in a column "Value".'
            )
    if not seen.boring.any():
        doubts.append("The machine hardly bores in this log, so no role could be checked.")
    for _, column in seen.named("rpm")[:1]:
        if seen.level(column) > USUAL["rpm"][2] and proposal.is_free(column):
            doubts.append(
                f"{seen.name(column)} runs at {seen.level(column):,.0f}, which is a "
                "motor's speed and not the cutterhead's, so it has no role."
            )
    unconfirmed = {r: o for r, o in roles.items() if r in USUAL and r not in (*confirmed, "stroke")}
    guessed = [
        f"{seen.name(option.column)} as {role}"
        for role, option in unconfirmed.items()
        if seen.name_weight(role, option.column) < CLEAR
    ]
    if guessed:
        doubts.append(f"The names do not settle these, which are guesses: {', '.join(guessed)}.")
    for role, option in unconfirmed.items():
        near = (c for weight, c in seen.named(role) if weight > option.weight - 0.3)
        if rivals := list(map(seen.name, filter(proposal.is_free, near))):
            doubts.append(f"The {role} could also be {listed(rivals, 3)}.")
    if assumed := [
        f"{role} in {option.unit}"
        for role, option in unconfirmed.items()
        if not standard_factor(role, seen.units[option.column]) and role != "rpm"
    ]:
        doubts.append(f"The log does not state these units: {', '.join(assumed)}.")

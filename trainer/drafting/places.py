"""Drafts where a log's rows lie. A name is not enough: a place must move as a drive does."""

from itertools import combinations

import numpy as np

from edge_runtime.common.times import DAY_S
from trainer.drafting.evidence import LONGEST_SAMPLE_S, Evidence, Option, Proposal, median
from trainer.drafting.names import CLEAR
from trainer.logs.rings import counts_rings, is_last_ring_name, is_ring_name
from trainer.logs.window_places import PLACE_ROLES

_WINDOW_STEP_M = 0.15, 200.0
_LONGEST_ZONE_M = 600.0, 5000.0  # between from and to: where they may be in mm, and with a unit
_LONGEST_STROKE_M = 4.0
_MOST_KM = 100.0  # a chainage under this, with no unit, may be in km
_USUAL_INTERVALS_S = 0.1, 0.2, 0.25, 0.5, 1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 60
_SPIN_ROWS = 5
_LEAST_TRAVEL_M = 0.03  # more than a chainage flickers by


def rows_are_windows(seen: Evidence) -> bool:
    steps_s = np.abs(seen.steps_s)
    if np.nan_to_num(seen.excerpt.time_s % DAY_S).any():  # a date alone tells nothing
        return median(steps_s[steps_s > 0]) > LONGEST_SAMPLE_S
    for option in chainage_options(seen)[:1]:
        unstated = not seen.units[option.column] and seen.level(option.column) < _MOST_KM
        to_m = 1000 if unstated and not _shows_starts(seen) else 1
        return not to_m * median(np.abs(seen.moves(option))) <= _WINDOW_STEP_M[0]
    ramps = (seen.moves(option) for option in seen.options("stroke")[:1])
    if any(len(mm) > 50 and (mm > 0).mean() > 0.8 and median(mm) < 20 for mm in ramps):
        return False  # a stroke that creeps out
    has_rings = any(is_ring_name(seen.names[column]) for column in seen.excerpt.numeric)
    return has_rings or not _shows_starts(seen)


def _shows_starts(seen: Evidence) -> bool:
    """Whether the head is seen to spin with no load for a while, as no mean of a ring shows it."""
    columns = [c for role in ("rpm", "torque", "speed") for _, c in seen.named(role)[:1]]
    if len(columns) < 3:
        return False
    rpm, torque, speed = (np.abs(seen.values[:, c]) / (seen.level(c) or 1) for c in columns)
    spinning = (rpm > 0.3) & (torque < 0.5) & (speed < 0.05)
    edges = np.flatnonzero(np.diff(spinning, prepend=False, append=False))
    return bool((np.diff(edges)[::2] >= _SPIN_ROWS).any())


def chainage_options(seen: Evidence) -> list[Option]:
    """A "position" or a "distance" that stays within one stroke's length is not the chainage."""
    return [
        option
        for option in seen.options("chainage")
        if seen.name_weight("chainage", option.column) > CLEAR
        or np.abs(seen.moves(option).sum()) > _LONGEST_STROKE_M
        or (seen.level(option.column) * option.factor > _LONGEST_STROKE_M and _way(seen, option))
    ]


def _way(seen: Evidence, option: Option, windows: bool = False) -> int:
    """1 where it counts up, -1 where it counts down, and 0 where that cannot be told."""
    if not len(moves_m := seen.moves(option)):
        return 0
    if windows:
        votes = np.sign(moves_m).mean()
        return int(np.sign(votes)) if abs(votes) > 0.5 else 0
    travel_m = np.clip(moves_m, *np.quantile(moves_m, [0.01, 0.99])).sum()  # less any correction
    return int(np.sign(travel_m)) if abs(travel_m) > _LEAST_TRAVEL_M else 0


def place_windows(seen: Evidence, proposal: Proposal) -> None:
    def stepping(role: str) -> Option | None:
        for option in (option for option in _place_options(seen, role) if _goes_far(seen, option)):
            step_m = median(np.abs(seen.moves(option)))
            most_m = _WINDOW_STEP_M[1] if role == "chainage" else _longest_m(seen, option)
            if _way(seen, option, True) and _WINDOW_STEP_M[0] / 3 < step_m < most_m:
                return option
        return None

    places = {role: option for role in ("from", "to") if (option := stepping(role))}
    if len(places) < 2:
        places = _two_ends(seen) or places
    if len(places) < 2:
        # Rows in some other order than the drive's still lie where a clear name says.
        clear = (o for o in seen.options("chainage") if seen.name_weight("chainage", o[0]) > CLEAR)
        varied = (o for o in clear if _goes_far(seen, o) and (o.unit == "m" or seen.units[o[0]]))
        centre = stepping("chainage") or next(varied, None)
        if centre and centre.column not in (option.column for option in places.values()):
            places = {"chainage": centre}
        for option in places.values():
            along = seen.values[:, option.column]
            steps_m = np.diff(np.unique(along[~np.isnan(along)])) * option.factor
            if len(steps_m) > 2 and (np.abs(steps_m / median(steps_m) - 1) < 0.1).mean() > 0.7:
                proposal.row_length_m = round(median(steps_m), 2) or None
    proposal.roles |= places
    if len(places) < 2:
        _find_length(seen, proposal)


def _longest_m(seen: Evidence, option: Option) -> float:
    return _LONGEST_ZONE_M[bool(seen.units[option.column])]


def _find_length(seen: Evidence, proposal: Proposal) -> None:
    """A row's own length goes up and down, whereas a running total only grows."""
    for option in seen.options("length"):
        is_total = _way(seen, option, True) and len(seen.moves(option)) > 5
        if proposal.is_free(option.column) and not is_total and seen.level(option.column) > 0:
            proposal.roles["length"], proposal.row_length_m = option, None
            return
    for option in [] if has_place(proposal) else seen.options("stroke")[:1]:
        # It may as well be where the cylinders stood, on average or at the end.
        text = "is how far each row advanced, give it the role length."
        proposal.doubts.append(f"If {seen.name(option.column)} {text}")


def _place_options(seen: Evidence, role: str) -> list[Option]:
    """A "ring start" may be a chainage, but with no unit and in whole numbers it is a ring."""

    def is_ring(column: int) -> bool:
        named = is_ring_name(name := seen.names[column]) or is_last_ring_name(name)
        return named and not seen.units[column] and counts_rings(seen.values[:, column])

    return [option for option in seen.options(role) if not is_ring(option.column)]


def _goes_far(seen: Evidence, option: Option) -> bool:
    """Further than a stroke, or in a short table a little for each row."""
    span_m = np.ptp(np.cumsum([0, *seen.moves(option)]))
    return bool(span_m >= min((len(seen.values) - 2) / 10, _LONGEST_STROKE_M))


def _two_ends(seen: Evidence) -> dict[str, Option]:
    """Whatever their names say of it: in two columns, each row ends where another begins."""
    options = [
        option for role in ("from", "to", "chainage") for option in _place_options(seen, role)
    ]
    for first, second in combinations(sorted(options, key=lambda option: option.column), 2):
        starts, ends = seen.values[:, first.column], seen.values[:, second.column]
        length_m = median(np.abs(ends - starts)) * first.factor
        joined = len(np.intersect1d(starts, ends)) > 0.7 * len(starts)
        if joined and _WINDOW_STEP_M[0] < length_m < _longest_m(seen, first):
            return {"from": first, "to": first._replace(column=second.column)}
    return {}


def find_ring(seen: Evidence, proposal: Proposal) -> None:
    whole = [c for c in seen.excerpt.numeric if proposal.is_free(c)]
    for column in (column for column in whole if is_ring_name(seen.names[column])):
        values = seen.values[:, column]
        one_ring = proposal.windows and len(values) > 10 and (values == values[0]).all()
        if counts_rings(values) or (one_ring and values[0] and not has_place(proposal)):
            proposal.roles["ring"] = Option(column, "")
            return
    for column in whole if proposal.windows and not has_place(proposal) else ():
        moves = seen.moves(Option(column, ""))
        if 2 < len(moves) < len(seen.values) / 10 and (moves == 1).mean() > 0.8 and moves.min() > 0:
            proposal.roles["ring"] = Option(column, "")
            text = "counts up once in many rows, so it was taken for the ring number."
            proposal.doubts.append(f"{seen.name(column)} {text}")
            return


def find_interval(seen: Evidence, proposal: Proposal) -> None:
    for role in ("chainage", "stroke"):
        option = proposal.roles.get(role)
        found_s = seen.against_speed(role, option, proposal.roles.get("speed"))
        usual_s = min(_USUAL_INTERVALS_S, key=lambda usual_s: abs(found_s / usual_s - 1))
        if option and abs(found_s / usual_s - 1) < 0.25:
            proposal.interval_s = usual_s
            return


def has_place(proposal: Proposal) -> bool:
    return bool(proposal.roles.keys() & PLACE_ROLES)


def find_direction(seen: Evidence, proposal: Proposal) -> None:
    places = [proposal.roles[role] for role in PLACE_ROLES if role in proposal.roles]
    way = _way(seen, places[0], proposal.windows) if places else 0
    proposal.decreasing = way < 0
    if places and not way:
        proposal.doubts.append(
            f"{seen.name(places[0].column)} does not move one way in this log, so "
            "chainage_direction could not be told. Set it, or draft from a longer log."
        )
    elif not places and (named := [c for _, c in seen.named("chainage") if proposal.is_free(c)]):
        proposal.doubts.append(
            f"{seen.name(named[0])} does not move as a chainage does, so it has no role and "
            "chainage_direction could not be told."
        )

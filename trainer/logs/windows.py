"""Logs in which each row is already the mean of a stroke, a ring or a metre."""

import math

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.checks import row_faults
from edge_runtime.boring.cleaning import Cleaner
from edge_runtime.boring.faults import (
    blamed_roles,
    fault_of,
    stuck,
    with_faults,
    wrong_direction,
)
from edge_runtime.boring.grid import LIMITS, MISSING, NO_ADVANCE, NO_LOAD
from edge_runtime.boring.history import assess_all
from edge_runtime.boring.levels import impossible
from edge_runtime.boring.mistakes import FROZEN
from edge_runtime.boring.phases import PUBLISHED_SPEED_MM_MIN
from edge_runtime.boring.recalibration import Scales
from edge_runtime.boring.records import CORE, CORE_ROLES, REMOVAL_RULES, Metre, Stretch
from edge_runtime.boring.segments import trimmed_means
from edge_runtime.boring.walked import is_walked
from edge_runtime.common.arrays import Flags, Floats, Ints
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site
from trainer.logs.window_places import (
    PLACE_ROLES,
    astray,
    distances_bored,
    has_places,
    row_places,
    skipped_ground,
)

_STUCK_CHANCE, _LEAST_REPEAT_SHARE = 1e-4, 0.02
_LEAST_CHANGES = 5  # from row to row, before a repeat is odd
_BORED = -1  # in place of a removal rule
_FROZEN = replace(FROZEN, details={"roles": " ".join(CORE_ROLES)})


def window_metres(
    site: Site, values: Floats, time_s: Floats | None = None, stated_m: Floats | float = math.nan
) -> tuple[list[Metre], list[Event]]:
    """One Metre for each row. A row that did not bore has no samples and no means.

    `stated_m` is the length of each row that has its own, and otherwise NaN.
    """
    cleaner = Cleaner(site)
    if not len(values):
        return [], []
    time_s = np.full(len(values), math.nan) if time_s is None else time_s
    centres_m, lengths_m, findings = row_places(site, cleaner, values, stated_m)
    if scales := Scales(site):
        values = cleaner.rescaled(values, scales.at(time_s, centres_m, {}))
    roles, past_limits = cleaner.roles(values)
    core = roles[:, : len(CORE)]
    with np.errstate(over="ignore"):
        means = values.astype(np.float32)
    cleaner.clean_channels(means)
    strays = astray(site, values, centres_m)
    centres_m = np.where(strays, math.nan, centres_m)
    bored_m, restarts = distances_bored(centres_m, lengths_m)
    rules = np.where(past_limits, LIMITS, _rules_broken(site, core))
    walked = is_walked(site, site.machine.forward * centres_m)
    rules[walked] = NO_LOAD
    bored = rules == _BORED
    faults = _faults(site, np.where(walked[:, None], 0.0, core), bored)
    faults |= {row: [_FROZEN] for row in _frozen(site, core, centres_m, bored).tolist()}
    text = "lies far from the rows either side of it, so this row has no place."
    for row in np.flatnonzero(strays).tolist():
        role = next(r for r in (*PLACE_ROLES, "ring") if site.column_of(r) is not None)
        stray = fault_of(site, "chainage_astray", role, text)
        faults.setdefault(row, []).append(
            replace(stray, details=stray.details | {"roles": "chainage"})
        )

    means[np.ix_(~bored, np.array([channel.role != "ring" for channel in site.channels]))] = np.nan
    core[~bored] = np.nan
    removed = (rules[:, None] == np.arange(len(REMOVAL_RULES))).astype(np.int64)
    wide, counts = means.astype(np.float64), (~np.isnan(means)).astype(np.int64)
    ends_m = site.machine.forward * (centres_m + np.outer([-0.5, 0.5], lengths_m))
    facts = np.column_stack([bored_m, *ends_m, lengths_m, time_s, bored]).tolist()
    stretches, nothing = [], np.full(len(CORE), math.nan)
    for row, (end_m, from_m, to_m, length_m, at_s, samples) in enumerate(facts):
        stretch = Stretch(
            metre=row,
            bored_m=end_m,
            from_m=from_m,
            to_m=to_m,
            length_m=length_m,
            covered_m=length_m,
            start_s=at_s,
            end_s=at_s,
            samples=int(samples),
            core=core[row],
            scatter=nothing,
            means=wide[row],
            counts=counts[row],
            removed=removed[row],
        )
        stretches.append(with_faults(site, stretch, faults.get(row, ())))
    steps_m = np.diff(centres_m[~np.isnan(centres_m)])
    if (steps_m < 0).sum() > 2 * (steps_m > 0).sum() + 1:
        findings.append(wrong_direction(site))
    elif restarts:
        left_m, at_m = (site.machine.forward * one + 0.0 for one in restarts[0])
        text = (
            f"The rows go back from chainage {left_m:.1f} to {at_m:.1f}, and what follows counts "
            "as new ground. If it is another drive, give it a log of its own."
        )
        findings.append(Event("rows_restart", "warning", text))
    if has_places(site):
        findings += skipped_ground(site, centres_m, lengths_m)
    if idle := int((~bored).sum()):
        text = f"{idle} of {len(rules)} rows did not bore or lack a core value, and are blank."
        findings.append(Event("rows_not_boring", "info", text, {"rows": idle}))
    return assess_all(site, stretches), findings


def by_ring(site: Site, values: Floats) -> tuple[Floats, Ints]:
    """Rows that share a ring and a place become one. Also gives the first row of each."""
    rows = np.arange(len(values))
    if site.column_of("ring") is None or not len(values):
        return values, rows
    columns = [c for c in map(site.column_of, ("ring", *PLACE_ROLES)) if c is not None]
    keys = values[:, columns]
    if (blank := np.isnan(keys[:, 0])).mean() > 0.5 and not has_places(site):
        keys = keys[np.maximum.accumulate(np.where(blank, 0, rows))]  # written once for its rows
    firsts = np.flatnonzero((np.diff(keys, axis=0, prepend=math.nan) != 0).any(axis=1))
    if len(firsts) == len(values):
        return values, rows
    cleaner = Cleaner(site)
    core = cleaner.roles(values)[0][:, : len(CORE)]
    bored = _rules_broken(site, core) == _BORED
    bored &= impossible(site.machine, site.boring, core) == 0
    means = np.full((len(firsts), values.shape[1]), math.nan)
    sizes = np.add.reduceat(bored, firsts, dtype=np.int64)
    if bored.any():
        cleaner.clean_channels(kept := values[bored].astype(np.float32))
        some = sizes[sizes > 0]
        means[sizes > 0] = trimmed_means(kept, np.cumsum(some) - some, some)[0]
    means[:, columns] = keys[firsts]
    return means, firsts


def _rules_broken(site: Site, core: Floats) -> Ints:
    thrust, torque, rpm, speed, penetration = core.T
    rules = site.boring
    least_speed = rules.min_speed_mm_min if rules.rule == "phases" else PUBLISHED_SPEED_MM_MIN
    loaded = (thrust > (rules.min_thrust_kn or 0)) & (torque > (rules.min_cutting_torque_knm or 0))
    broken = {
        MISSING: np.isnan(thrust + torque + rpm + speed),
        LIMITS: (thrust < 0) | (speed < 0),
        NO_ADVANCE: (speed < least_speed) | (penetration == 0),
        NO_LOAD: ~loaded | (rpm < rules.min_rpm),
    }
    return np.select(list(broken.values()), list(broken), _BORED)


def _faults(site: Site, table: Floats, bored: Flags) -> dict[int, list[Event]]:
    """By row: the checks that samples get, and loads that repeat too often for chance."""
    faults = row_faults(site, table)
    for row in np.flatnonzero(impossible(site.machine, site.boring, table) * bored).tolist():
        first = faults[row][0]  # the row is no mean of boring, so none of its values is kept
        roles = " ".join(dict.fromkeys([*blamed_roles([first]), *CORE_ROLES]))
        faults[row] = [replace(first, details=first.details | {"roles": roles})]
    rows = np.flatnonzero(bored)
    repeats = np.diff(table[rows], axis=0) == 0
    for column, role in enumerate(CORE_ROLES[:2]):
        own, others = repeats[:, column], repeats[:, [1 - column, 3]].any(axis=1)
        edges = np.flatnonzero(np.diff(own, prepend=False, append=False))
        for start, end in edges.reshape(-1, 2).tolist():
            usual = (own.sum() - (end - start)) / max(len(own) - (end - start), 1)
            by_chance = len(own) * max(usual, _LEAST_REPEAT_SHARE) ** (end - start)
            if by_chance < _STUCK_CHANCE and others[start:end].mean() < 0.5:
                for row in rows[start + bool(start) : end + 1].tolist():
                    faults.setdefault(row, [stuck(site, role, table.item(row, column))])
    return faults


def _frozen(site: Site, core: Floats, centres_m: Floats, bored: Flags) -> Ints:
    """Rows that only repeat the one before, place and all, in a log whose others do not."""
    same = (np.diff(core, axis=0) == 0).all(axis=1) & bored[1:]
    if any(site.column_of(role) is not None for role in (*PLACE_ROLES, "ring")):
        same &= np.diff(centres_m) == 0
    padded = np.pad(same, 1)
    lasting = same & (padded[:-2] | padded[2:])  # one repeat may be a row that was written twice
    lively = (~same & bored[1:]).sum() > max(_LEAST_CHANGES, np.count_nonzero(np.diff(padded)))
    return np.flatnonzero(lasting & lively) + 1

"""Logs in which each row is already the mean of a stroke, a ring or a metre."""

import math
from itertools import groupby

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.cleaning import Cleaner
from edge_runtime.boring.faults import fault_of, stuck, with_faults, wrong_direction
from edge_runtime.boring.history import assess_all
from edge_runtime.boring.levels import (
    POSSIBLE,
    Core,
    disagrees,
    impossible_role,
    level_fault,
    odd_role,
    speed_disagrees,
)
from edge_runtime.boring.phases import LIMITS, MISSING, NO_ADVANCE, NO_LOAD, PUBLISHED_SPEED_MM_MIN
from edge_runtime.boring.recalibration import Scales
from edge_runtime.boring.records import CORE, CORE_ROLES, REMOVAL_RULES, Metre, Stretch
from edge_runtime.boring.stretches import trimmed_means
from edge_runtime.boring.watch import FROZEN
from edge_runtime.common.arrays import Flags, Floats, Ints
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site

_LEAST_ODD_LEVELS, _LEAST_DISAGREEING = 2, 3  # rows in a run: one row's means can be odd by chance
_STUCK_CHANCE, _LEAST_REPEAT_SHARE = 1e-4, 0.02
_JUMP_M, _JUMP_STEPS, _MOST_STRAY_ROWS = 50.0, 20, 20
_MOST_STEP_M = 5000.0
_LASTING_ROWS = 5
_NEAR_M, _NEAR_STEPS = 10.0, 5
_MOST_RETRACED = 1.2  # of the drive's length. Starting again once retraces no more than all of it
_BORED = -1  # in place of a removal rule
_FROZEN = replace(FROZEN, details={"roles": " ".join(CORE_ROLES)})
_PLACE_ROLES = ("chainage", "from", "to")


def has_places(site: Site) -> bool:
    return any(site.column_of(role) is not None for role in _PLACE_ROLES)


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
    centres_m, lengths_m, findings = _places(site, cleaner, values, stated_m)
    if scales := Scales(site):
        values = cleaner.rescaled(values, scales.at(time_s, centres_m))
    roles, past_limits = cleaner.roles(values)
    core = roles[:, : len(CORE)]
    with np.errstate(over="ignore"):
        means = values.astype(np.float32)
    cleaner.clean_channels(means)
    strays = _astray(site, values, centres_m)
    centres_m = np.where(strays, math.nan, centres_m)
    bored_m, restarts = _bored_m(centres_m, lengths_m)
    rules = np.where(past_limits, LIMITS, _rules_broken(site, core))
    bored = rules == _BORED
    faults = _faults(site, core, bored.tolist())
    faults |= {row: [_FROZEN] for row in _frozen(site, core, centres_m, bored).tolist()}
    text = "lies far from the rows either side of it, so this row has no place."
    for row in np.flatnonzero(strays).tolist():
        role = next(r for r in (*_PLACE_ROLES, "ring") if site.column_of(r) is not None)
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
    if idle := int((~bored).sum()):
        text = f"{idle} of {len(rules)} rows did not bore or lack a core value, and are blank."
        findings.append(Event("rows_not_boring", "info", text, {"rows": idle}))
    return assess_all(site, stretches), findings


def order_by_place(site: Site, values: Floats) -> Ints | None:
    """Of rows that were shuffled, or sorted by some other column. None for any others."""
    centres_m = _places(site, Cleaner(site), values)[0]
    known = ~np.isnan(centres_m) & ~_astray(site, values, centres_m)
    steps_m = np.diff(centres_m[known])
    retraced_m = min(steps_m.clip(min=0).sum(), -steps_m.clip(max=0).sum())
    if len(steps_m) < _LASTING_ROWS or retraced_m <= _MOST_RETRACED * np.ptp(centres_m[known]):
        return None
    return np.argsort(centres_m, kind="stable") if retraced_m > _JUMP_M else None


def by_ring(site: Site, values: Floats) -> tuple[Floats, Ints]:
    """Rows that share a ring and a place become one. Also gives the first row of each."""
    rows = np.arange(len(values))
    if site.column_of("ring") is None or not len(values):
        return values, rows
    columns = [c for c in map(site.column_of, ("ring", *_PLACE_ROLES)) if c is not None]
    keys = values[:, columns]
    if (blank := np.isnan(keys[:, 0])).mean() > 0.5 and not has_places(site):
        keys = keys[np.maximum.accumulate(np.where(blank, 0, rows))]  # written once for its rows
    firsts = np.flatnonzero((np.diff(keys, axis=0, prepend=math.nan) != 0).any(axis=1))
    if len(firsts) == len(values):
        return values, rows
    cleaner = Cleaner(site)
    core = cleaner.roles(values)[0][:, : len(CORE)]
    bored = _rules_broken(site, core) == _BORED
    bored[bored] = [not impossible_role(Core(*row.tolist())) for row in core[bored]]
    means = np.full((len(firsts), values.shape[1]), math.nan)
    for number, ring in enumerate(np.split(rows, firsts[1:])):
        if len(kept := values[ring[bored[ring]]].astype(np.float32)):
            cleaner.clean_channels(kept)
            means[number] = trimmed_means(kept)[0]
    means[:, columns] = keys[firsts]
    return means, firsts


def _places(
    site: Site, cleaner: Cleaner, values: Floats, stated_m: Floats | float = math.nan
) -> tuple[Floats, Floats, list[Event]]:
    """Each row's centre, as a forward chainage, and its length."""
    roles, length_m = cleaner.roles(values)[0], site.log.row_length_m or 0.0
    lengths_m = np.where(np.isnan(stated_m), np.full(len(values), length_m), stated_m)
    starts_m, ends_m = (
        None
        if c is None
        else site.machine.forward * site.channels[c].standard_factor * values[:, c]
        for c in map(site.column_of, ("from", "to"))
    )
    if starts_m is not None and ends_m is not None:
        spans_m = np.abs(ends_m - starts_m)
        usual_m = float(np.nanmedian(spans_m)) if np.isfinite(spans_m).any() else 0.0
        sound = spans_m <= max(_JUMP_M, _JUMP_STEPS * usual_m)
        return (starts_m + ends_m) / 2, np.where(sound, spans_m, usual_m), []
    if site.column_of("chainage") is not None:
        return roles[:, -2], lengths_m, []
    if starts_m is not None:
        return starts_m + length_m / 2, lengths_m, []
    if ends_m is not None:
        return ends_m - length_m / 2, lengths_m, []
    if not length_m:
        raise UserError(
            f"{site.path}: the log's rows are windows, but nothing says where they lie. "
            "Give a channel the role chainage, or set row_length_m under [log]."
        )
    rings = roles[:, -1]
    if np.isnan(rings).all():
        return (np.arange(len(values)) + 0.5) * length_m, lengths_m, []
    placed = ~np.isnan(rings) & ~_strays(rings * length_m)
    known, rows = np.unique(rings[placed], return_index=True)
    missing = np.diff(known) - np.rint(lengths_m[placed][rows[:-1]] / length_m)
    findings = []
    if len(known) > _LASTING_ROWS and missing.min() > 0:
        apart = float(np.diff(known).min())
        text = f"The rows lie {apart:g} rings or more apart. The rings between them have no data."
        findings.append(Event("rings_apart", "warning", text, {"rings": apart}))
    elif len(gaps := np.flatnonzero(missing > 0)):
        count, after = int(missing[gaps].sum()), known[gaps[0] + 1] - missing[gaps[0]] - 1
        text = f"{count:,} rings are missing from the log, first after ring {after:g}."
        findings.append(Event("rings_missing", "warning", text, {"rings": count}))
    return (rings - known.min()) * length_m + lengths_m / 2, lengths_m, findings


def _astray(site: Site, values: Floats, centres_m: Floats) -> Flags:
    """With the rows in which a logger wrote 0 for no chainage, however many they are."""
    columns = [c for c in map(site.column_of, _PLACE_ROLES) if c is not None]
    unset, rows = (values[:, columns] == 0).any(axis=1), np.arange(len(values))
    known = rows[~unset & ~np.isnan(centres_m)]
    if len(known) < 2:
        return _strays(centres_m)
    near_m = max(_NEAR_M, _NEAR_STEPS * float(np.median(np.abs(np.diff(centres_m[known])))))
    unset &= np.abs(centres_m - np.interp(rows, known, centres_m[known])) > near_m
    return np.asarray(unset | _strays(np.where(unset, math.nan, centres_m)))


def _strays(centres_m: Floats) -> Flags:
    """Short runs of rows that jump away from the drive's chainage, and back unless at an end."""
    rows = np.flatnonzero(~np.isnan(centres_m))
    strays, steps_m = np.zeros(len(centres_m), bool), np.abs(np.diff(centres_m[rows]))
    if len(rows) < 4:
        return strays
    jump_m = max(_JUMP_M, _JUMP_STEPS * float(np.median(steps_m)))
    runs = np.split(rows, np.flatnonzero(steps_m > jump_m) + 1)
    behind_m, inner_m = math.nan, float(np.ptp(centres_m[rows[1:-1]]))
    for run, following in zip(runs, [*runs[1:], None], strict=True):
        next_m = math.nan if following is None else centres_m[following[0]]
        into_m, out_m = centres_m[run[0]] - behind_m, next_m - centres_m[run[-1]]
        # One row is not believed to lie further off than all the rest of the drive is long.
        most_m = min(inner_m, _MOST_STEP_M) if len(run) == 1 else _MOST_STEP_M
        out_of_line = np.nanmin([into_m, out_m, 0]) < 0 or np.nanmax([into_m, out_m, 0]) > most_m
        comes_back = not abs(next_m - behind_m) > min(abs(into_m), abs(out_m))
        short = len(run) <= min(_MOST_STRAY_ROWS, len(rows) / 4) or not np.ptp(centres_m[run])
        beside_a_stray = (
            following is not None and len(following) < len(run) and behind_m != behind_m
        )
        if len(runs) > 1 and short and out_of_line and comes_back and not beside_a_stray:
            strays[run] = True
        else:
            behind_m = centres_m[run[-1]]
    return strays


def _bored_m(centres_m: Floats, lengths_m: Floats) -> tuple[Floats, list[tuple[float, float]]]:
    """Only new ground counts. A leap, or a step back that lasts, is a break in the chainage.

    Also gives the two ends of each long step back.
    """
    rows = np.arange(len(centres_m))
    known = rows[~np.isnan(centres_m)]
    if not len(known):
        return np.cumsum(lengths_m), []
    ends_m = np.interp(rows, known, (centres_m + lengths_m / 2)[known])
    before_m, after_m = ends_m[:-2], ends_m[2:]
    mistyped = (ends_m[1:-1] > after_m) & (after_m >= before_m)
    ends_m[1:-1] = np.where(mistyped, (before_m + after_m) / 2, ends_m[1:-1])
    steps_m, ends, face_m = lengths_m.copy(), ends_m.tolist(), -math.inf
    restarts = []
    for row in range(known[0], known[-1] + 1):
        coming = ends[row : row + _LASTING_ROWS + 1]
        step_m = ends[row] - face_m
        if abs(step_m) < _MOST_STEP_M and (len(coming) <= _LASTING_ROWS or max(coming) >= face_m):
            steps_m[row], face_m = max(step_m, 0), max(face_m, ends[row])
        else:
            restarts += [(face_m, ends[row] - lengths_m.item(row))] * (step_m < -_NEAR_M)
            face_m = ends[row]
    return np.cumsum(steps_m), restarts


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


def _faults(site: Site, table: Floats, bored: list[bool]) -> dict[int, list[Event]]:
    """By row: the checks that samples get, over runs of rows in place of half minutes."""
    cores = [Core(*row) for row in table.tolist()]
    logged = [role for role in CORE_ROLES if site.column_of(role) is not None]

    def suspect(row: int) -> str | None:
        core = cores[row]
        if not bored[row]:  # a dead sensor, where all else shows boring
            dead = [role for role in logged if not abs(getattr(core, role)) > 0]
            speed = core.speed if core.speed > 0 else core.penetration * core.rpm
            return dead[0] if len(dead) == 1 and speed >= PUBLISHED_SPEED_MM_MIN else None
        return odd_role(site.machine, core) or ("agreement" if disagrees(core) else None)

    faults: dict[int, list[Event]] = {}
    for role, group in groupby(range(len(cores)), suspect):
        run = list(group)
        for row in run if role else ():
            if role == "agreement":
                if len(run) >= _LEAST_DISAGREEING or disagrees(cores[row], _JUMP_STEPS / 4):
                    faults[row] = [speed_disagrees(site, cores[row])]
            elif role and (impossible_role(cores[row]) or cores[row].speed > POSSIBLE["speed"][1]):
                fault = level_fault(site, role, cores[row])
                blamed = " ".join(dict.fromkeys([role, *CORE_ROLES]))  # it is no mean of boring
                faults[row] = [replace(fault, details=fault.details | {"roles": blamed})]
            elif role and len(run) >= _LEAST_ODD_LEVELS:
                faults[row] = [level_fault(site, role, cores[row])]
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
    if any(site.column_of(role) is not None for role in (*_PLACE_ROLES, "ring")):
        same &= np.diff(centres_m) == 0
    padded = np.pad(same, 1)
    lasting = same & (padded[:-2] | padded[2:])  # one repeat may be a row that was written twice
    lively = (~same & bored[1:]).sum() > max(_LASTING_ROWS, np.count_nonzero(np.diff(padded)))
    return np.flatnonzero(lasting & lively) + 1

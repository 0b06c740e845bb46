"""Logs in which each row is already the mean of a stroke, a ring or a metre."""

import math
from itertools import groupby

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.cleaning import Cleaner
from edge_runtime.boring.faults import fault_of, stuck, with_faults, wrong_direction
from edge_runtime.boring.history import assess_all
from edge_runtime.boring.levels import (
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
from edge_runtime.common.arrays import Flags, Floats, Ints
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site

_LEAST_ODD_LEVELS, _LEAST_DISAGREEING = 2, 3  # rows in a run: one row's means can be odd by chance
_STUCK_CHANCE, _LEAST_REPEAT_SHARE = 1e-4, 0.02
_JUMP_M, _JUMP_STEPS, _MOST_STRAY_ROWS = 50.0, 20, 20
_MOST_STEP_M = 5000.0


def has_places(site: Site) -> bool:
    return any(site.column_of(role) is not None for role in ("chainage", "from", "to"))


def window_metres(
    site: Site, values: Floats, time_s: Floats | None = None
) -> tuple[list[Metre], list[Event]]:
    """One Metre for each row. A row that did not bore has no samples and no means."""
    cleaner = Cleaner(site)
    if not len(values):
        return [], []
    time_s = np.full(len(values), math.nan) if time_s is None else time_s
    centres_m, lengths_m, findings = _places(site, cleaner, values)
    if scales := Scales(site):
        values = cleaner.rescaled(values, scales.at(time_s, centres_m))
    roles, past_limits = cleaner.roles(values)
    core = roles[:, : len(CORE)]
    with np.errstate(over="ignore"):
        means = values.astype(np.float32)
    cleaner.clean_channels(means)
    strays = _strays(centres_m)
    centres_m = np.where(strays, math.nan, centres_m)
    bored_m = _bored_m(centres_m, lengths_m)
    cores = [Core(*row) for row in core.tolist()]
    rules = [
        LIMITS if past else _rule_broken(site, one)
        for past, one in zip(past_limits, cores, strict=True)
    ]
    faults = _faults(site, cores, [rule is None for rule in rules])
    text = "lies far from the rows either side of it, so this row has no place."
    for row in np.flatnonzero(strays).tolist():
        role = next(r for r in ("chainage", "from", "to", "ring") if site.column_of(r) is not None)
        stray = fault_of(site, "chainage_astray", role, text)
        faults.setdefault(row, []).append(
            replace(stray, details=stray.details | {"roles": "chainage"})
        )

    forward, nothing = site.machine.forward, np.full(len(CORE), math.nan)
    measured = np.array([channel.role != "ring" for channel in site.channels])
    stretches = []
    for row, rule in enumerate(rules):
        removed = np.zeros(len(REMOVAL_RULES), np.int64)
        if rule is not None:
            removed[rule] = 1
            means[row, measured] = math.nan
        at_s, length_m = float(time_s[row]), float(lengths_m[row])
        stretch = Stretch(
            metre=row,
            bored_m=float(bored_m[row]),
            from_m=forward * float(centres_m[row] - length_m / 2),
            to_m=forward * float(centres_m[row] + length_m / 2),
            length_m=length_m,
            covered_m=length_m,
            start_s=at_s,
            end_s=at_s,
            samples=int(rule is None),
            core=core[row] if rule is None else nothing,
            scatter=nothing,
            means=means[row].astype(np.float64),
            counts=(~np.isnan(means[row])).astype(np.int64),
            removed=removed,
        )
        stretches.append(with_faults(site, stretch, faults.get(row, ())))
    steps_m = np.diff(centres_m[~np.isnan(centres_m)])
    if (steps_m < 0).sum() > 2 * (steps_m > 0).sum() + 1:
        findings.append(wrong_direction(site))
    if idle := sum(rule is not None for rule in rules):
        text = f"{idle} of {len(rules)} rows did not bore or lack a core value, and are blank."
        findings.append(Event("rows_not_boring", "info", text, {"rows": idle}))
    return assess_all(site, stretches), findings


def by_ring(site: Site, values: Floats) -> tuple[Floats, Ints]:
    """Rows placed by a ring number alone become one a ring. Also gives each ring's first row."""
    column, rows = site.column_of("ring"), np.arange(len(values))
    if column is None or has_places(site):
        return values, rows
    firsts = np.flatnonzero(np.diff(values[:, column], prepend=math.nan) != 0)
    if len(firsts) == len(values):
        return values, rows
    cleaner = Cleaner(site)
    cores = [Core(*row) for row in cleaner.roles(values)[0][:, : len(CORE)].tolist()]
    bored = np.array([not _rule_broken(site, one) and not impossible_role(one) for one in cores])
    means = np.full((len(firsts), values.shape[1]), math.nan)
    for number, ring in enumerate(np.split(rows, firsts[1:])):
        if len(kept := values[ring[bored[ring]]].astype(np.float32)):
            cleaner.clean_channels(kept)
            means[number] = trimmed_means(kept)[0]
    means[:, column] = values[firsts, column]
    return means, firsts


def _places(site: Site, cleaner: Cleaner, values: Floats) -> tuple[Floats, Floats, list[Event]]:
    """Each row's centre, as a forward chainage, and its length."""
    roles, length_m = cleaner.roles(values)[0], site.log.row_length_m or 0.0
    lengths_m = np.full(len(values), length_m)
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
    known = rings[~np.isnan(rings) & ~_strays(rings * length_m)]
    findings = []
    if len(gaps := np.flatnonzero(np.diff(known) > 1)):
        count = int((np.diff(known)[gaps] - 1).sum())
        text = f"{count:,} rings are missing from the log, first after ring {known[gaps[0]]:g}."
        findings.append(Event("rings_missing", "warning", text, {"rings": count}))
    return (rings - known.min() + 0.5) * length_m, lengths_m, findings


def _strays(centres_m: Floats) -> Flags:
    """Short runs of rows that jump away from the drive's chainage, and back unless at an end."""
    rows = np.flatnonzero(~np.isnan(centres_m))
    strays, steps_m = np.zeros(len(centres_m), bool), np.abs(np.diff(centres_m[rows]))
    if len(rows) < 4:
        return strays
    jump_m = max(_JUMP_M, _JUMP_STEPS * float(np.median(steps_m)))
    runs = np.split(rows, np.flatnonzero(steps_m > jump_m) + 1)
    behind_m = math.nan
    for run, following in zip(runs, [*runs[1:], None], strict=True):
        next_m = math.nan if following is None else centres_m[following[0]]
        into_m, out_m = centres_m[run[0]] - behind_m, next_m - centres_m[run[-1]]
        out_of_line = not np.nanmin([into_m, out_m, _MOST_STEP_M]) >= 0 or (
            np.nanmax([into_m, out_m, 0]) > _MOST_STEP_M
        )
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


def _bored_m(centres_m: Floats, lengths_m: Floats) -> Floats:
    """A step back is a correction or a repeat, and a leap is a break in the chainage."""
    rows = np.arange(len(centres_m))
    known = rows[~np.isnan(centres_m)]
    if not len(known):
        return np.cumsum(lengths_m)
    ends_m = np.interp(rows, known, (centres_m + lengths_m / 2)[known])
    steps_m = np.diff(ends_m, prepend=ends_m[0])
    return np.cumsum(np.where((steps_m > 0) & (steps_m < _MOST_STEP_M), steps_m, lengths_m))


def _rule_broken(site: Site, core: Core) -> int | None:
    thrust, torque, rpm, speed, penetration = core
    if math.isnan(thrust + torque + rpm + speed):
        return MISSING
    if thrust < 0 or speed < 0:
        return LIMITS
    rules = site.boring
    least_speed = rules.min_speed_mm_min if rules.rule == "phases" else PUBLISHED_SPEED_MM_MIN
    if speed < least_speed or penetration == 0:
        return NO_ADVANCE
    loaded = thrust > (rules.min_thrust_kn or 0) and torque > (rules.min_cutting_torque_knm or 0)
    return None if loaded and rpm >= rules.min_rpm else NO_LOAD


def _faults(site: Site, cores: list[Core], bored: list[bool]) -> dict[int, list[Event]]:
    """By row: the checks that samples get, over runs of rows in place of half minutes."""

    def suspect(row: int) -> str | None:
        core = cores[row]
        if not bored[row]:  # a dead sensor, where all else shows boring
            dead = [role for role, value in zip(CORE_ROLES[:3], core, strict=False) if not value]
            return dead[0] if len(dead) == 1 and core.speed >= PUBLISHED_SPEED_MM_MIN else None
        return odd_role(site.machine, core) or ("agreement" if disagrees(core) else None)

    faults: dict[int, list[Event]] = {}
    for role, group in groupby(range(len(cores)), suspect):
        run = list(group)
        for row in run if role else ():
            if role == "agreement":
                if len(run) >= _LEAST_DISAGREEING or disagrees(cores[row], _JUMP_STEPS / 4):
                    faults[row] = [speed_disagrees(site, cores[row])]
            elif role and (len(run) >= _LEAST_ODD_LEVELS or impossible_role(cores[row])):
                faults[row] = [level_fault(site, role, cores[row])]
    rows = np.flatnonzero(bored)
    repeats = np.diff(np.reshape(cores, (-1, len(CORE)))[rows], axis=0) == 0
    for column, role in enumerate(CORE_ROLES[:2]):
        own, others = repeats[:, column], repeats[:, [1 - column, 3]].any(axis=1)
        edges = np.flatnonzero(np.diff(own, prepend=False, append=False))
        for start, end in edges.reshape(-1, 2).tolist():
            usual = (own.sum() - (end - start)) / max(len(own) - (end - start), 1)
            by_chance = len(own) * max(usual, _LEAST_REPEAT_SHARE) ** (end - start)
            if by_chance < _STUCK_CHANCE and others[start:end].mean() < 0.5:
                for row in rows[start + bool(start) : end + 1].tolist():
                    faults.setdefault(row, [stuck(site, role, cores[row][column])])
    return faults

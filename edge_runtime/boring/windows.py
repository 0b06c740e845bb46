"""Logs in which each row is already the mean of a stroke, a ring or a metre."""

import math

import numpy as np

from edge_runtime.boring.cleaning import Cleaner
from edge_runtime.boring.consistency import wrong_direction
from edge_runtime.boring.history import assess_all
from edge_runtime.boring.phases import LIMITS, MISSING, NO_ADVANCE, NO_LOAD, PUBLISHED_SPEED_MM_MIN
from edge_runtime.boring.records import CORE, REMOVAL_RULES, Metre, Stretch
from edge_runtime.common.arrays import Floats
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site


def window_metres(
    site: Site, values: Floats, time_s: Floats | None = None
) -> tuple[list[Metre], list[Event]]:
    """One Metre for each row. A row that did not bore has no samples and no means."""
    cleaner = Cleaner(site)
    if not len(values):
        return [], []
    roles, past_limits = cleaner.roles(values)
    core = roles[:, : len(CORE)]
    with np.errstate(over="ignore"):
        means = values.astype(np.float32)
    cleaner.clean_channels(means)
    length_m = site.log.row_length_m or 0.0
    centres_m = _forward_centres(site, roles[:, -2])
    # A step back is a correction or a repeat, never ground given up.
    known_m = centres_m[~np.isnan(centres_m)]
    steps_m = np.zeros(len(values))
    steps_m[~np.isnan(centres_m)] = np.diff(known_m, prepend=known_m[:1])
    bored_m = np.cumsum(np.where(steps_m > 0, steps_m, length_m))

    forward = site.machine.forward
    nothing = np.full(len(CORE), math.nan)
    measured = np.array([channel.role != "ring" for channel in site.channels])
    stretches = []
    for row in range(len(values)):
        rule = LIMITS if past_limits[row] else _rule_broken(site, core[row])
        removed = np.zeros(len(REMOVAL_RULES), np.int64)
        if rule is not None:
            removed[rule] = 1
            means[row, measured] = math.nan
        at_s = math.nan if time_s is None else float(time_s[row])
        stretches.append(
            Stretch(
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
        )
    return assess_all(site, stretches), _findings(site, stretches, known_m)


def _forward_centres(site: Site, chainage_m: Floats) -> Floats:
    if site.column_of("chainage") is not None:
        return chainage_m
    if site.log.row_length_m is None:
        raise UserError(
            f"{site.path}: the log's rows are windows, but nothing says where they lie. "
            "Give a channel the role chainage, or set row_length_m under [log]."
        )
    return (np.arange(len(chainage_m)) + 0.5) * site.log.row_length_m


def _rule_broken(site: Site, core: Floats) -> int | None:
    thrust, torque, rpm, speed, penetration = core.tolist()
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


def _findings(site: Site, stretches: list[Stretch], forward_m: Floats) -> list[Event]:
    findings = []
    steps_m = np.diff(forward_m)
    if (steps_m < 0).sum() > 2 * (steps_m > 0).sum() + 1:
        findings.append(wrong_direction(site))
    idle = sum(not stretch.samples for stretch in stretches)
    if idle:
        text = f"{idle} of {len(stretches)} rows did not bore or lack a core value, and are blank."
        findings.append(Event("rows_not_boring", "info", text, {"rows": idle}))
    return findings

"""Where window rows lie, and how much tunnel they add up to."""

import math

import numpy as np

from edge_runtime.boring.cleaning import Cleaner
from edge_runtime.common.arrays import Flags, Floats, Ints
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.text import counted
from edge_runtime.site.config import Site

PLACE_ROLES = ("chainage", "from", "to")
_JUMP_M, _JUMP_STEPS, _MOST_STRAY_ROWS = 50.0, 20, 20
_MOST_STEP_M = 5000.0
_LASTING_ROWS = 5
_NEAR_M, _NEAR_STEPS = 10.0, 5
_MOST_RETRACED = 1.2  # of the drive's length. Starting again once retraces no more than all of it


def has_places(site: Site) -> bool:
    return any(site.column_of(role) is not None for role in PLACE_ROLES)


def order_by_place(site: Site, values: Floats) -> Ints | None:
    """Of rows that were shuffled, or sorted by some other column. None for any others."""
    centres_m = row_places(site, Cleaner(site), values)[0]
    known = ~np.isnan(centres_m) & ~astray(site, values, centres_m)
    steps_m = np.diff(centres_m[known])
    retraced_m = min(steps_m.clip(min=0).sum(), -steps_m.clip(max=0).sum())
    if len(steps_m) < _LASTING_ROWS or retraced_m <= _MOST_RETRACED * np.ptp(centres_m[known]):
        return None
    return np.argsort(centres_m, kind="stable") if retraced_m > _JUMP_M else None


def row_places(
    site: Site, cleaner: Cleaner, values: Floats, stated_m: Floats | float = math.nan
) -> tuple[Floats, Floats, list[Event]]:
    """Each row's centre, as a forward chainage, and its length."""
    roles, length_m = cleaner.roles(values)[0], site.log.row_length_m or 0.0
    if (own_lengths := site.column_of("length")) is not None:
        stated_m = values[:, own_lengths] * site.channels[own_lengths].standard_factor
        stated_m = np.where((stated_m >= 0) & (stated_m < _MOST_STEP_M), stated_m, math.nan)
        length_m = length_m or float(np.median(stated_m[stated_m > 0].tolist() or 0))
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
        return starts_m + lengths_m / 2, lengths_m, []
    if ends_m is not None:
        return ends_m - lengths_m / 2, lengths_m, []
    if not length_m:
        raise UserError(
            f"{site.path}: the log's rows are windows, but nothing says where they lie. "
            "Give a channel the role chainage, or set row_length_m under [log]."
        )
    rings = roles[:, -1]
    if np.isnan(rings).all():
        return np.cumsum(lengths_m) - lengths_m / 2, lengths_m, []
    placed = ~np.isnan(rings) & ~astray(site, values, rings * length_m)
    known, rows = np.unique(rings[placed], return_index=True)
    covers = 1 if own_lengths is not None else np.rint(lengths_m[placed][rows[:-1]] / length_m)
    missing = np.diff(known) - covers
    findings = []
    if len(known) > _LASTING_ROWS and missing.min() > 0:
        apart = float(np.diff(known).min())
        text = f"The rows lie {apart:g} rings or more apart. The rings between them have no data."
        findings.append(Event("rings_apart", "warning", text, {"rings": apart}))
    elif len(gaps := np.flatnonzero(missing > 0)):
        count, after = int(missing[gaps].sum()), known[gaps[0] + 1] - missing[gaps[0]] - 1
        text = f"{count:,} rings are missing from the log, first after ring {after:g}."
        findings.append(Event("rings_missing", "warning", text, {"rings": count}))
    offsets_m = (rings - known.min()) * length_m
    if own_lengths is not None:  # each ring begins where the one before it ended
        beyond_m = np.cumsum([0, *(lengths_m[placed][rows] - length_m)])
        offsets_m += beyond_m[np.searchsorted(known, rings)]
    return offsets_m + lengths_m / 2, lengths_m, findings


def skipped_ground(site: Site, centres_m: Floats, lengths_m: Floats) -> list[Event]:
    """Where the rows leap forward too far for it to count as bored, and do not come back."""
    known = np.flatnonzero(~np.isnan(centres_m))
    if len(known) < _LASTING_ROWS:
        return []
    starts_m, ends_m = centres_m[known] + np.outer([-0.5, 0.5], lengths_m[known])
    reached_m = np.maximum.accumulate(ends_m)[:-1]
    resumed_m = np.minimum.accumulate(starts_m[::-1])[::-1][1:]
    gaps_m = resumed_m - reached_m
    if not len(leaps_m := gaps_m[gaps_m >= _MOST_STEP_M]):
        return []
    left_m, at_m = site.machine.forward * np.array([reached_m, resumed_m])[:, gaps_m.argmax()] + 0.0
    text = (
        f"The chainage leaps too far for it to count as bored: {leaps_m.sum():,.1f} m in "
        f"{counted(len(leaps_m), 'place')}, most from chainage {left_m:.1f} to {at_m:.1f}."
    )
    return [Event("rows_leap", "warning", text, {"length_m": float(leaps_m.sum())})]


def astray(site: Site, values: Floats, centres_m: Floats) -> Flags:
    """With the rows in which a logger wrote 0 for no place, however many they are."""
    roles = PLACE_ROLES if has_places(site) else ("ring",)
    columns = [c for c in map(site.column_of, roles) if c is not None]
    unset, rows = (values[:, columns] == 0).any(axis=1), np.arange(len(values))
    known = rows[~unset & ~np.isnan(centres_m)]
    if len(known) < 2:
        return _strays(centres_m)
    near_m = max(_NEAR_M, _NEAR_STEPS * _usual_step_m(centres_m[known]))
    following = np.searchsorted(known, rows)
    for neighbours in known.take([following - 1, following], mode="clip"):
        unset &= np.abs(centres_m - centres_m[neighbours]) > near_m
    return np.asarray(unset | _strays(np.where(unset, math.nan, centres_m)))


def _usual_step_m(centres_m: Floats) -> float:
    return float(np.median(np.abs(np.diff(centres_m))))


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


def distances_bored(
    centres_m: Floats, lengths_m: Floats
) -> tuple[Floats, list[tuple[float, float]]]:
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

"""How many days the ground ahead will take, judged by the drive's own past weeks.

The future is played out many times, as fortnights drawn from the past: good and bad weeks come in
runs, which single weeks would average away. Each future also runs faster or slower throughout.
A few weeks tell the past pace only roughly, and no number of them tells the pace to come: crews
learn, the haul grows and the ground changes. So the futures always differ by the usual drift, or
by the scatter of this drive's own weeks if that is less.

Where classes are known, ground is measured in the days that it usually takes instead of in metres,
behind the face and ahead of it alike.
"""

from typing import NamedTuple

import numpy as np

from edge_runtime.common.arrays import Floats
from edge_runtime.common.times import DAY_S

LEAST_WEEKS = 4
CHANCES = (0.1, 0.5, 0.9)
_FUTURES, _RUN_DAYS, _MOST_DAYS = 4000, 14, 30 * 365
_LEAST_MAPPED_SHARE, _LEAST_CLASS_M = 0.5, 20.0
# Once this much of a tendered class is bored, how it really went counts for half.
_TRUSTED_AFTER_M = 200.0
# How far the log of the pace ahead strays from the past's. It had the best interval score on the
# drifting drives of benchmarks/forecast.py, at seeds 100 to 159.
_DRIFT = 0.4
_STEPS = 12  # places at which the fan is worked out


class Classes(NamedTuple):
    """Cells of ground from the drive's start to its end. A row is a cell's share of each class."""

    edges_m: Floats
    mapped: Floats
    tendered: Floats
    tender_m_day: Floats  # by class; NaN where the tender assumes no rate


class Arrival(NamedTuple):
    bored_m: Floats  # places from the face to the end
    days: Floats  # a row for each of CHANCES: by then the face has reached each place
    by_class: bool
    unmet_m: float  # ahead, in classes whose pace this drive has not shown yet


class _Work(NamedTuple):
    edges_m: Floats
    work: Floats  # from the start to each edge
    weeks_seen: float  # of ground like that ahead
    unmet_m: float


def whole_weeks(time_s: Floats) -> int:
    return int((time_s[-1] - time_s[0]) // (7 * DAY_S)) if len(time_s) else 0


def arrival(
    time_s: Floats, bored_m: Floats, end_m: float, classes: Classes | None = None
) -> Arrival | None:
    """`time_s` and `bored_m` are the face's past, both rising. None if it would never get there."""
    weeks, face_m = whole_weeks(time_s), bored_m[-1]
    each_day_m = np.interp(time_s[-1] - DAY_S * np.arange(7 * weeks, -1, -1), time_s, bored_m)
    if not each_day_m[-1] > each_day_m[0]:
        return None
    places_m = np.linspace(face_m, end_m, _STEPS + 1)
    weighed = _weighed(time_s, bored_m, classes) if classes else None
    ends_m = np.array([bored_m[0], end_m])
    edges_m, work, weeks_seen, unmet_m = weighed or _Work(ends_m, ends_m, weeks, 0.0)
    daily = np.diff(np.interp(each_day_m, edges_m, work))
    to_do = np.interp(places_m, edges_m, work) - np.interp(face_m, edges_m, work)
    days = np.quantile(_futures(daily, to_do, weeks_seen), CHANCES, axis=0, method="lower")
    return Arrival(places_m, days, bool(weighed), unmet_m) if days.max() < _MOST_DAYS else None


def _futures(daily: Floats, to_do: Floats, weeks_seen: float) -> Floats:
    """For each future, the days until each amount of `to_do` is done."""
    rng = np.random.default_rng(0)  # the same records give the same dates
    weekly = daily.reshape(-1, 7).sum(axis=1) / (7 * daily.mean())
    variance = max(weekly.var(ddof=1), (weekly + np.roll(weekly, 1)).var(ddof=1) / 2)
    drawn_variance = variance / max(to_do[-1] / (7 * daily.mean()), 1)  # the draws bring this much
    doubt = np.sqrt(max(variance / weeks_seen, min(variance, _DRIFT**2) - drawn_variance))
    pace = np.exp(doubt * rng.standard_t(len(weekly) - 1, _FUTURES))
    starts = np.arange(0, len(daily), 7)
    runs = daily.take(starts[:, None] + np.arange(_RUN_DAYS), mode="wrap")
    done = np.column_stack([np.zeros(len(runs)), runs.cumsum(axis=1)])
    left = to_do / pace[:, None]
    days = np.where(left > 0, float(_MOST_DAYS), 0.0)
    for day in range(0, _MOST_DAYS, _RUN_DAYS):
        drawn = rng.integers(len(runs), size=_FUTURES)
        ending = np.nonzero((left > 0) & (left <= done[drawn, -1:]))
        run, rest = drawn[ending[0]], left[ending]
        whole = (done[run, 1:] < rest[:, None]).sum(axis=1)
        days[ending] = day + whole + (rest - done[run, whole]) / runs[run, whole]
        left -= done[drawn, -1:]
        if (left[:, -1] <= 0).mean() > CHANCES[-1]:
            break
    return days


def _weighed(time_s: Floats, bored_m: Floats, classes: Classes) -> _Work | None:
    """The work in days. None with too little mapping, or no tender for the ground ahead.

    A tendered class is expected to go as the ground mapped in that class did. As more of it is
    bored, its own record takes over, which holds how often the tender was wrong.
    """
    edges_m = classes.edges_m
    behind_m = np.diff(edges_m.clip(max=bored_m[-1]))
    ahead_m, days = np.diff(edges_m) - behind_m, np.diff(np.interp(edges_m, bored_m, time_s))
    days /= DAY_S
    mapped_m = behind_m @ classes.mapped
    met = np.flatnonzero(mapped_m >= _LEAST_CLASS_M)
    enough = len(met) and mapped_m.sum() >= _LEAST_MAPPED_SHARE * behind_m.sum()
    if not (enough and (ahead_m @ classes.tendered).any()):
        return None
    nearest = met[np.abs(np.arange(len(mapped_m))[:, None] - met).argmin(axis=1)]
    unmet = mapped_m < _LEAST_CLASS_M
    days_a_metre = (days @ classes.mapped)[nearest] / mapped_m[nearest]
    days_a_metre[unmet] = np.fmax(days_a_metre, 1 / classes.tender_m_day)[unmet]
    # Ground of which the tender says nothing is one more class, at the drive's mean pace.
    tendered = np.column_stack([classes.tendered, 1 - classes.tendered.sum(axis=1)])
    days_a_metre = np.append(days_a_metre, days.sum() / behind_m.sum())
    days_a_metre = (days @ tendered + _TRUSTED_AFTER_M * days_a_metre) / (
        behind_m @ tendered + _TRUSTED_AFTER_M
    )
    work = np.append(0, np.cumsum(np.diff(edges_m) * (tendered @ days_a_metre)))
    to_come = ahead_m @ tendered * days_a_metre
    seen_days = np.maximum(days @ tendered, np.append(days @ classes.mapped, days.sum()))
    weeks_seen = 1 / ((to_come / to_come.sum()) ** 2 / np.maximum(seen_days / 7, 1)).sum()
    unmet_m = float((ahead_m @ classes.tendered)[unmet].sum())
    return _Work(edges_m, work, min(weeks_seen, whole_weeks(time_s)), unmet_m)

"""What of each piece of ground is the period's own, and how long it took."""

import numpy as np
import polars as pl

from trainer.logs.track import DATED_S
from trainer.reports.ground.pieces import length_m
from trainer.reports.ground.progress import HOUR_S, Period

NEW_DRIVE_M = 50.0  # no survey moves the chainage so far
_ABOVE_TOP_SPEED = 1.25  # a metre's mean speed is not its greatest
_LEAST_TIMED_SHARE = 0.9

_TIMES = "from_s", "to_s"
TIMED = pl.col("hours").is_not_null()
_SPEED = pl.col("speed_mm_min")


def timed(pieces: pl.DataFrame, period: Period, goes_on: bool) -> pl.DataFrame:
    """Adds the period's own `length_m` and `hours`, and `other_h` of those that are stops with a
    cause other than the ground. Each also comes `so_far`: from the drive's start to the period's
    end. Hours are null where the time is not known.

    If the drive `goes_on`, the time since the last cut belongs to the ground at the face.
    """
    whole_m = (pl.col("end_m") - pl.col("start_m")) * (pl.col("span") != "walked")
    middle_m, from_s, to_s = (pl.col("start_m") + pl.col("end_m")) / 2, *map(pl.col, _TIMES)
    if goes_on:
        at_face = (pl.int_range(pl.len()) == pl.len() - 1) & (to_s > from_s)
        pieces = pieces.with_columns(
            to_s=pl.when(at_face).then(period.records_s[1]).otherwise(to_s)
        )
    top_m_day = 1.44 * _SPEED.max().fill_null(np.inf)
    # Times that the machine cannot have kept come of a clock that was set, or of a mistyped row.
    possible = (to_s > from_s) & (
        (to_s - from_s) / HOUR_S * _ABOVE_TOP_SPEED * top_m_day >= 24 * whole_m
    )
    possible &= (from_s > DATED_S[0]) == period.is_dated
    possible &= (pl.col("from_m") - pl.col("to_m").shift()).abs().fill_null(0) < NEW_DRIVE_M
    times_s = pieces.select(pl.when(possible).then(pl.col(_TIMES))).to_numpy().T
    stops_s = np.array([stop[:2] for stop in period.other_stops()] or [(0.0, 0.0)])
    stood_s = np.repeat(np.append(0, np.cumsum(np.diff(stops_s))), 2)[1:-1]

    def hours(since_s: float, name: str, other: str) -> list[pl.Series]:
        ends_s = times_s.clip(since_s, period.asked.to_s)
        other_s = np.interp(ends_s, stops_s.ravel(), stood_s)
        return [
            pl.Series(column, (values[1] - values[0]) / HOUR_S, nan_to_null=True)
            for column, values in ((name, ends_s), (other, other_s))
        ]

    own = pl.Series(np.searchsorted(period.edges_m, pieces.select(middle_m).to_series()) % 2 == 1)
    return pieces.with_columns(
        *hours(period.asked.from_s, "hours", "other_h"),
        *hours(-np.inf, "so_far_h", "other_so_far_h"),
        own=own,
        length_m=whole_m * own,
        so_far_m=whole_m * (middle_m < period.end_m),
        top_m_day=top_m_day,
    )


def rates(of_stretch: bool) -> dict[str, pl.Expr]:
    """Distance over time: while cutting, and by the calendar with every stop counted.

    Both are of the ground whose time is known. A stretch has them only if that is nearly all of it.
    """
    cut = (_SPEED > 0) & (pl.col("span") == "recorded")
    speed_mm_min = length_m(cut) / (pl.col("length_m") / _SPEED).filter(cut).sum()
    advance_m_day = 24 * length_m(TIMED) / pl.sum("hours")
    least_m = _LEAST_TIMED_SHARE * of_stretch * pl.sum("length_m")
    # A row that ends just after the period began brings its ground, but hardly any of its time.
    sound = (length_m(TIMED) > least_m) & (advance_m_day <= pl.max("top_m_day"))
    return {
        "speed_mm_min": pl.when(length_m(cut) > least_m).then(speed_mm_min),
        "advance_m_day": pl.when(sound).then(advance_m_day),
    }

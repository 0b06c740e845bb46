"""The track of a drive that was read from files, and what it says of ground with no record."""

from collections.abc import Sequence
from datetime import time

import numpy as np
import polars as pl

from edge_runtime.boring.records import Stretch
from edge_runtime.boring.track import SAME_M, Kind, Span, Track
from edge_runtime.common.arrays import Floats
from edge_runtime.common.events import Event
from edge_runtime.common.text import counted
from edge_runtime.common.times import DAY_S
from edge_runtime.site.config import Site

DATED_S = (5e8, 1e10)  # any other time only counts seconds from some start
# Rows with no length follow one another unless they lie further apart than both of these.
_NEAR_M, _NEAR_STEPS = 10.0, 5
_SLACK_M = 0.3


def row_track(site: Site, rows: Sequence[Stretch]) -> Track:
    """Each window row brings the ground since the row before it."""
    forward = site.machine.forward
    ends_m, lengths_m, labels_m = np.array([(r.bored_m, r.covered_m, r.to_m) for r in rows]).T
    starts_m = np.append(ends_m[0] - lengths_m[0], ends_m[:-1])
    missing_m = ends_m - starts_m - lengths_m
    near_m = max(_NEAR_M, _NEAR_STEPS * float(np.median(missing_m)))
    unseen = missing_m > np.where(lengths_m > 0, np.maximum(lengths_m / 2, _SLACK_M), near_m)
    ends_s = row_times_s(site, rows)
    starts_s = np.append(ends_s[0], ends_s[:-1])
    moved = np.append(True, (ends_m > starts_m)[1:])
    table = np.column_stack([starts_m, ends_m, lengths_m, starts_s, ends_s, unseen])[moved]
    offsets_m = _offsets_m((forward * labels_m - ends_m)[moved])
    spans = []

    def add(kind: Kind, start_m: float, end_m: float, *rest: float) -> None:
        middle_m = forward * ((start_m + end_m) / 2 + rest[-1])
        walked = any(min(walk) <= middle_m <= max(walk) for walk in site.boring.walked)
        spans.append(Span("walked" if walked else kind, start_m, end_m, *rest))

    for (start_m, end_m, length_m, from_s, to_s, gap), offset_m in zip(
        table.tolist(), offsets_m.tolist(), strict=True
    ):
        if gap:
            add("unseen", start_m, end_m - length_m, from_s, to_s, offset_m)
            start_m, from_s = end_m - length_m, to_s
        add("recorded", start_m, end_m, from_s, to_s, offset_m)
    return Track(forward, spans)


def row_times_s(site: Site, rows: Sequence[Stretch]) -> Floats:
    """In order. Rows that have only a date are spread evenly over that day."""
    times_s = pl.col("at").fill_nan(None).cum_max()
    if has_bare_dates(site, rows):
        day_s = times_s.forward_fill().backward_fill()
        times_s = day_s + DAY_S * ((pl.int_range(pl.len()) + 0.5) / pl.len()).over("day")
    else:
        day_s = times_s = times_s.interpolate().forward_fill().backward_fill()
    frame = pl.DataFrame({"at": [row.end_s for row in rows]}).with_columns(day=day_s)
    return frame.select(times_s).to_series().to_numpy()


def has_bare_dates(site: Site, rows: Sequence[Stretch]) -> bool:
    times = pl.DataFrame({"at": [row.end_s for row in rows]})
    clock = times.select(local_time("at", site.machine.time_zone).dt.time())["at"]
    return clock.max() == time(0)


def local_time(column: str, time_zone: str) -> pl.Expr:
    """From seconds. Null where they have no date."""
    seconds = pl.when(pl.col(column).is_between(*DATED_S)).then(pl.col(column).floor())
    return (
        (seconds * 1000)
        .cast(pl.Int64)
        .cast(pl.Datetime("ms", "UTC"))
        .dt.convert_time_zone(time_zone)
    )


def _offsets_m(offsets_m: Floats) -> Floats:
    """A row whose chainage is blank, or mistyped, takes its neighbours' offset."""
    known = pl.Series(offsets_m).fill_nan(None).forward_fill().backward_fill().fill_null(0)
    offsets_m = known.to_numpy().copy()
    mistyped = np.flatnonzero(np.abs(offsets_m[:-2] - offsets_m[2:]) < SAME_M)
    offsets_m[mistyped + 1] = offsets_m[mistyped]
    return offsets_m


def unrecorded_ground(track: Track) -> list[Event]:
    """What the console tells of it."""
    if not track.unseen:
        return []
    length_m = sum(span.length_m for span in track.unseen)
    most = max(track.unseen, key=lambda span: span.length_m)
    text = (
        f"Ground bored with no recording: {length_m:,.1f} m in "
        f"{counted(len(track.unseen), 'place')}, most from chainage "
        f"{track.chainage_at(most.from_bored_m):.1f} to "
        f"{track.chainage_at(most.to_bored_m, ending=True):.1f}."
    )
    return [Event("ground_unrecorded", "info", text, {"length_m": length_m})]

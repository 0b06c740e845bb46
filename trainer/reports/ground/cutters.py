"""How many cutters each class of rock wore out."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from edge_runtime.site.config import Site
from edge_runtime.store.notes import Note
from trainer.reports.ground.geology import classes_met, in_shares
from trainer.reports.ground.progress import Period

_SAME_PLACE_M = 0.5  # changes that lie so close were made in one stop
_LEAST_CUTTERS = 0.5  # a smaller share of one cutter tells nothing of its life


def changes_in(notes: Sequence[Note], period: Period) -> list[Note]:
    return [
        note
        for note in notes
        if note.kind == "cutters_changed"
        and period.asked.from_s <= (note.time_s or 0) < period.asked.to_s
    ]


def cutters_by_class(
    drive: pl.DataFrame, notes: Sequence[Note], period: Period, site: Site
) -> pl.DataFrame:
    """The period's changes, each shared by length among the classes bored since the change before.

    A change with no count is left out, and so is its ground.
    """
    places_m = np.sort([_place_m(note) for note in notes if note.kind == "cutters_changed"])
    ends_m = places_m[np.diff(places_m, append=np.inf) > _SAME_PLACE_M]
    counts = np.zeros(len(ends_m) + 1)  # the last is for the ground since the last change
    for note in changes_in(notes, period):
        counts[np.searchsorted(ends_m, _place_m(note))] += note.cutters or 0
    turns = np.searchsorted(ends_m, (drive["start_m"] + drive["end_m"]).to_numpy() / 2)
    worn = (
        drive.with_columns(
            turn=turns, count=counts[turns], length_m=pl.col("end_m") - pl.col("start_m")
        )
        .filter(pl.col("count") > 0, pl.col("span") != "walked")
        .with_columns(per_m=pl.col("count") / pl.sum("length_m").over("turn"))
    )
    face_m2 = math.pi * (site.machine.diameter_m or math.nan) ** 2 / 4
    each_m3 = face_m2 * pl.col("length_m") / pl.col("cutters")
    order = pl.DataFrame({"rock_class": [*classes_met(drive, site.rock), None]})
    return order.join(
        in_shares(worn, "mapped")
        .group_by(rock_class="mapped")
        .agg(pl.sum("length_m"), cutters=(pl.col("per_m") * pl.col("length_m")).sum())
        .with_columns(m3_per_cutter=pl.when(pl.col("cutters") >= _LEAST_CUTTERS).then(each_m3)),
        "rock_class",
        nulls_equal=True,
        maintain_order="left",
    )


def _place_m(note: Note) -> float:
    return note.bored_m if note.to_bored_m is None else note.to_bored_m

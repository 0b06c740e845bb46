"""A drive's metres, estimates, strokes, samples and notes as tables. Times are still seconds."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from msgspec.structs import replace

from edge_runtime.boring.records import CORE, INDICES, Metre
from edge_runtime.boring.strokes import strokes
from edge_runtime.models.estimate import WEAK_CHANCE, Estimate
from edge_runtime.site.baseline import Expected
from edge_runtime.site.config import Site
from edge_runtime.store.metre_table import COLUMNS, MetreColumn, target_columns, targets_of
from trainer.logs.drive import Drive
from trainer.reports.ground.claim import is_inferred
from trainer.reports.ground.geology import WARNINGS, share_column
from trainer.reports.ground.pieces import BoredGround
from trainer.rock.labels import CLASS_TARGET, RockLog

_BY_NAME = {column.name: column for column in COLUMNS}
_TYPES: dict[type, type[pl.DataType]] = {int: pl.Int64, str: pl.String}


def _frame(
    columns: Iterable[str | MetreColumn], sources: Sequence[Metre | Estimate | None]
) -> pl.DataFrame:
    return pl.DataFrame(
        pl.Series(
            column.name,
            [None if source is None else column.value(source) for source in sources],
            _TYPES.get(column.kind, pl.Float64),
            strict=False,
        )
        for column in (_BY_NAME[one] if isinstance(one, str) else one for one in columns)
    ).fill_nan(None)


def measured(drive: Drive) -> pl.DataFrame:
    """The warnings are those that the cab gave, where that is known."""
    shown = ((drive.shown.get(metre.stretch.metre), metre) for metre in drive.metres)
    warned = _frame(WARNINGS, [one.marked if one else metre for one, metre in shown])
    own = _frame(["bored_m", "end_time", "from_m", *CORE, *INDICES, "fault"], drive.metres)
    roles = [channel.role for channel in drive.channels]
    if "ring" in roles and not drive.slices:
        rings = [metre.stretch.means.item(roles.index("ring")) for metre in drive.metres]
        own = own.with_columns(ring=pl.Series(rings).cast(pl.Int64, strict=False))
    return own.hstack(warned).with_row_index("row").cast({"row": pl.Int64})


def estimated(estimates: Sequence[Estimate | None]) -> pl.DataFrame:
    """As in the cab, unfamiliar ground has no estimate."""
    shown = [one if one and one.familiar is not False else None for one in estimates]
    given = {name for one in shown if one for name in one.numbers}
    numbers = target_columns(name for name in targets_of(shown) if name in given)
    return _frame([CLASS_TARGET, WEAK_CHANCE, *numbers], shown).rename({CLASS_TARGET: "estimated"})


def with_records(frame: pl.DataFrame, rock: RockLog, tender: Sequence[Expected]) -> pl.DataFrame:
    """Adds what the records say whose numbers are in `label`, `tender` and `stratum`."""
    mapping = rock.labels.get(CLASS_TARGET, [])
    said = {
        "label": [
            pl.Series("mapped", [str(label.value) for label in mapping], pl.String),
            share_column("mapped_shares", mapping),
            pl.Series("inferred", list(map(is_inferred, mapping)), pl.Boolean),
        ],
        "tender": [
            pl.Series("baseline", [one.rock_class for one in tender], pl.String),
            share_column("baseline_shares", tender),
            pl.Series("tender_m_day", [one.advance_m_day for one in tender], pl.Float64),
        ],
        "stratum": [pl.Series("lithology", [label.shown for label in rock.lithology], pl.String)],
    }
    return frame.with_columns(
        values.gather(frame[number]) for number, columns in said.items() for values in columns
    )


def stroke_table(drive: Drive, site: Site) -> pl.DataFrame:
    cut = strokes(
        replace(site, channels=drive.channels), drive.metres, drive.slices, warnings=False
    )
    parts = [stroke.metre for stroke in cut]
    lengths_m = [part.stretch.length_m or None for part in parts]
    return pl.DataFrame(
        [
            pl.Series("stroke", [stroke.number for stroke in cut], pl.Int64),
            *_frame(["bored_m", "start_time", "end_time", "from_m", "to_m"], parts),
            pl.Series("length_m", lengths_m, pl.Float64),
            *_frame([*CORE, *INDICES], parts),
            pl.Series("regular", [stroke.regular for stroke in cut], pl.Int64),
            *_frame(["fault"], parts),
        ]
    )


def sample_table(rock: RockLog, tunnel: BoredGround) -> pl.DataFrame:
    """Each measured or converted number in the ground bored, at the latest pass over its middle."""
    found = [(name, x) for name, some in rock.labels.items() if name != CLASS_TARGET for x in some]
    at_m = np.array([label.chainage_m for _, label in found])
    bored_m = np.full(len(found), np.nan)
    which, starts_m, _ = tunnel.placed(at_m, at_m)
    bored_m[which] = starts_m
    rows, table = tunnel.row_at(bored_m), []
    for (name, label), place_m, row in zip(found, bored_m.tolist(), rows.tolist(), strict=True):
        if label.row is not None:
            row, place_m = label.row, tunnel.stretches[label.row].bored_m
        kind = label.source or ("range" if label.between else "measured")
        if place_m == place_m:
            table.append((label.chainage_m, place_m, name, label.value, kind, row))
    schema = {"chainage_m": float, "bored_m": float, "target": str, "value": float, "kind": str}
    frame = pl.DataFrame(table, schema | {"row": int}, orient="row")
    return frame.with_columns(pl.col("row").replace(-1, None)).sort("bored_m", maintain_order=True)


def note_table(drive: Drive) -> pl.DataFrame:
    rows = [
        (
            n.time_s,
            n.from_m,
            n.to_m,
            n.from_bored_m,
            n.kind,
            n.rock_class,
            n.cause,
            n.cutters,
            n.text,
        )
        for n in drive.notes
    ]
    numbers = dict.fromkeys(["time", "from_m", "to_m", "bored_m"], float)
    schema = (
        numbers | dict.fromkeys(["note", "mapped", "cause"], str) | {"cutters": int, "text": str}
    )
    return pl.DataFrame(rows, schema, orient="row").sort("time", maintain_order=True)

"""A drive as a table of metres or of strokes."""

from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from msgspec.structs import replace

from edge_runtime.boring.records import Metre
from edge_runtime.boring.strokes import strokes
from edge_runtime.common.collection import seldom_collected
from edge_runtime.common.csv_file import plain_cell
from edge_runtime.common.errors import UserError
from edge_runtime.models.starter import starter_estimates
from edge_runtime.site.config import load_site
from edge_runtime.store.metre_table import MetreTable
from trainer.files.writing import check_table_path, write_table
from trainer.library.arguments import OnePath, Paths, as_frame, as_paths
from trainer.logs.drive import Drive, read_drive
from trainer.logs.findings import echo
from trainer.reports.ground.pieces import BoredGround, painted
from trainer.rock.combining import combined
from trainer.rock.labels import CLASS_TARGET, Label
from trainer.rock.reading import read_rock_files


@seldom_collected()
def metres(
    data: Paths,
    *,
    site: OnePath,
    rock: Paths = (),
    by: Literal["metre", "stroke"] = "metre",
    all_channels: bool = False,
    out: OnePath | None = None,
    cache: bool = True,
    verbose: bool = False,
) -> pl.DataFrame:
    """One row a metre, or a stroke or ring, from logs, zips, folders and machine exports.

    `rock` adds `mapped_class`, from those tables and from the cab's notes. `all_channels` adds the
    mean of every channel that has no role. The table is also written to `out`, if given.
    With `verbose`, progress and what was found in the files go to stderr.
    """
    if by not in ("metre", "stroke"):
        raise UserError(f'by is {by!r}. Give "metre" or "stroke".')
    config, logs, rock_files = load_site(Path(site)), as_paths(data), as_paths(rock)
    if out is not None:
        check_table_path(Path(out), [*logs, *rock_files, config.resolve(config.machine.channels)])
    given = read_rock_files(rock_files, config, [CLASS_TARGET])
    drive = read_drive(logs, config, progress=verbose, use_cache=cache, core_only=not all_channels)
    mapped = combined(given + drive.labels, config) if rock_files else given
    if verbose:
        echo([*drive.findings, *mapped.all_findings(), *mapped.off_the_drive(drive.metres)])

    as_read = replace(config, channels=drive.channels)
    cut = strokes(as_read, drive.metres, drive.slices) if by == "stroke" else None
    parts = drive.metres if cut is None else [stroke.metre for stroke in cut]
    table = MetreTable(config.machine.time_zone)
    columns, rows = table.columns, list(map(table.row, parts, starter_estimates(parts, config)))
    if cut is not None:
        columns = ["stroke", *columns, "length_m", "regular"]
        for row, stroke in zip(rows, cut, strict=True):
            regular = None if stroke.regular is None else int(stroke.regular)
            row[:] = [stroke.number, *row, round(stroke.metre.stretch.length_m, 4), regular]
    if rock_files:
        columns = [*columns, "mapped_class"]
        names = _mapped_classes(drive, parts, mapped.labels.get(CLASS_TARGET, []))
        for row, name in zip(rows, names, strict=True):
            row.append(name)
    if all_channels:
        others = [n for n, channel in enumerate(config.channels) if channel.role in ("", "ignore")]
        columns = columns + [f"{config.channels[n].name}_mean" for n in others]
        for row, part in zip(rows, parts, strict=True):
            row += map(plain_cell, part.stretch.means[others].tolist())
    if out is not None:
        check_table_path(Path(out), drive.files)
        write_table(Path(out), columns, rows)
    return as_frame(columns, rows, table.kinds | ({"mapped_class": str} if rock_files else {}))


def _mapped_classes(drive: Drive, parts: list[Metre], mapping: list[Label]) -> list[str | None]:
    """At the middle of each, as in the ground report."""
    if not parts:
        return []
    middles_m = np.array([one.stretch.bored_m - one.stretch.covered_m / 2 for one in parts])
    numbers = painted(BoredGround(drive).labelled(mapping), middles_m)
    return [None if number is None else str(mapping[number].value) for number in numbers]

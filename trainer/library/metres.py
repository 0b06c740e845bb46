"""A drive as a table of metres or of strokes."""

from pathlib import Path
from typing import Literal

import polars as pl
from msgspec.structs import replace

from edge_runtime.boring.strokes import strokes
from edge_runtime.common.collection import seldom_collected
from edge_runtime.common.csv_file import plain_cell
from edge_runtime.common.errors import UserError
from edge_runtime.models.starter import starter_estimates
from edge_runtime.site.config import load_site
from edge_runtime.store.metre_table import MetreTable
from trainer.files.writing import check_table_path, write_table
from trainer.library.arguments import OnePath, Paths, as_frame, as_paths
from trainer.logs.drive import read_drive
from trainer.logs.findings import echo


@seldom_collected()
def metres(
    data: Paths,
    *,
    site: OnePath,
    by: Literal["metre", "stroke"] = "metre",
    all_channels: bool = False,
    out: OnePath | None = None,
    cache: bool = True,
    verbose: bool = False,
) -> pl.DataFrame:
    """One row a metre, or a stroke or ring, from logs, zips, folders and machine exports.

    `all_channels` adds the mean of every channel that has no role. The table is also written to
    `out`, if given. With `verbose`, progress and what was found in the files go to stderr.
    """
    if by not in ("metre", "stroke"):
        raise UserError(f'by is {by!r}. Give "metre" or "stroke".')
    config, logs = load_site(Path(site)), as_paths(data)
    if out is not None:
        check_table_path(Path(out), [*logs, config.resolve(config.machine.channels)])
    drive = read_drive(logs, config, progress=verbose, use_cache=cache, core_only=not all_channels)
    if verbose:
        echo(drive.findings)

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
    if all_channels:
        others = [n for n, channel in enumerate(config.channels) if channel.role in ("", "ignore")]
        columns = columns + [f"{config.channels[n].name}_mean" for n in others]
        for row, part in zip(rows, parts, strict=True):
            row += map(plain_cell, part.stretch.means[others].tolist())
    if out is not None:
        check_table_path(Path(out), drive.files)
        write_table(Path(out), columns, rows)
    return as_frame(columns, rows, table.kinds)

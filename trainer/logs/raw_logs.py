"""The raw samples in machine exports, written as daily logs that any tool and the trainer read."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from edge_runtime.common.csv_file import as_text
from edge_runtime.common.durable import replacing
from edge_runtime.common.errors import UserError
from edge_runtime.common.times import DAY_S
from edge_runtime.site.channels import Channel
from edge_runtime.store.export_reader import RawSamples, by_database, read_samples
from trainer.files.sources import find_sources


def write_raw_logs(exports: Sequence[Path], out: Path) -> Iterator[tuple[Path, int]]:
    """Each file as it is finished, with its rows. A new channel list begins a new file."""
    if out.exists() and any(out.iterdir()):
        raise UserError(f"{out}: this folder is not empty. Name a new one for the logs.")
    sources = find_sources(exports)[0]
    folders = sorted({source.path.parent for source in sources if source.kind == "export"})
    if not folders:
        raise UserError(f"{exports[0]}: there is no machine export here. Give the stick's top.")
    machines = by_database(folders)
    for own in machines:
        # Logs name no machine, so only their folders keep two machines apart.
        yield from _write_days(own, _unused(out / own[0].name) if len(machines) > 1 else out)


def _unused(folder: Path) -> Path:
    return _unused(folder.with_name(f"{folder.name}+")) if folder.exists() else folder


def _write_days(folders: list[Path], out: Path) -> Iterator[tuple[Path, int]]:
    pieces = (piece for samples in read_samples(folders) for piece in _by_day(samples))
    files = itertools.groupby(pieces, lambda one: (one.drive, one.setup, one.time_s[0] // DAY_S))
    for number, ((drive, _, day), of_file) in enumerate(files, start=1):
        path = out / f"{number:04}-drive-{drive.id}-{np.datetime64(int(day), 'D')}.csv"
        rows = 0
        with replacing(path) as target, target.open("wb") as file:
            for piece in of_file:
                _frame(piece).write_csv(file, include_bom=not rows, include_header=not rows)
                rows += len(piece.time_s)
        yield path, rows


def _by_day(samples: RawSamples) -> Iterator[RawSamples]:
    cuts = np.flatnonzero(np.diff(samples.time_s // DAY_S)) + 1
    parts = zip(np.split(samples.time_s, cuts), np.split(samples.values, cuts), strict=True)
    return (samples._replace(time_s=time_s, values=values) for time_s, values in parts)


def _frame(samples: RawSamples) -> pl.DataFrame:
    channels = samples.setup.channels
    moments = pl.Series(np.rint(samples.time_s * 1000).astype("datetime64[ms]"))
    time_name = next((channel.name for channel in channels if channel.role == "time"), "time")
    columns = {time_name: moments.dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ")}
    for channel, values in zip(channels, samples.values.T, strict=True):
        if channel.is_polled and channel.role != "time":
            name = f"{channel.name}.1" if channel.name in columns else channel.name
            columns[name] = pl.Series(values.astype(_width(channel)), nan_to_null=True)
    return pl.DataFrame({str(as_text(name)): column for name, column in columns.items()})


def _width(channel: Channel) -> type:
    """So that a float32's 12.3 is not written as 12.300000190734863."""
    is_as_read = channel.type == "float32" and channel.scale == 1 and channel.offset == 0
    return np.float32 if is_as_read else np.float64

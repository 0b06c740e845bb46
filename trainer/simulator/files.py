"""Writes a simulated drive as a site folder."""

import io
import itertools
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from edge_runtime.common.durable import replacing, write_durably
from edge_runtime.common.errors import UserError
from trainer.simulator.drive import SITE_HEADING, SITE_TOML, SimulatedDrive
from trainer.simulator.sensors import START_CHAINAGE_M

_LOG_PREFIX = "simulated-"
_ROWS_AT_ONCE = 8192


def write_site(drive: SimulatedDrive, folder: Path) -> None:
    """site.toml, channels.csv, rock.csv and truth.csv. Only an earlier simulation is replaced."""
    _refuse_real_site(folder)
    write_durably(folder / "site.toml", SITE_TOML.encode())
    rows = [
        (c.name, c.role or None, c.unit or None, c.address, c.type, *(c.missing or [None]))
        for c in drive.site.channels
    ]
    columns = ["name", "role", "unit", "address", "type", "missing"]
    table = pl.DataFrame(rows, columns, orient="row")
    write_durably(folder / "channels.csv", table.write_csv(float_precision=0).encode())
    write_durably(folder / "rock.csv", drive.rock_samples().write_csv().encode())
    write_durably(folder / "truth.csv", drive.truth().write_csv().encode())


def write_logs(
    drive: SimulatedDrive,
    folder: Path,
    zipped: bool = False,
    on_progress: Callable[[float], object] = lambda bored_m: None,
) -> int:
    """One file a day, in place of any earlier simulation's. Returns the number of rows."""
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in list(folder.glob(f"{_LOG_PREFIX}????-??-??.*")):
        earlier.unlink()
    time_format = "%Y-%m-%d %H:%M:%S" + ("%.3f" if drive.interval_s % 1 else "")
    rows = 0
    for day, parts in itertools.groupby(_tables(drive), key=lambda part: part[0]):
        with ExitStack() as stack:
            file = _open_log(stack, folder / f"{_LOG_PREFIX}{day}.csv", zipped)
            for number, (_, table) in enumerate(parts):
                text = io.BytesIO()
                table.write_csv(text, include_header=number == 0, datetime_format=time_format)
                file.write(text.getbuffer())
                rows += len(table)
                on_progress(table["chainage"][-1] - START_CHAINAGE_M)
    return rows


def _refuse_real_site(folder: Path) -> None:
    site = folder / "site.toml"
    if site.is_file() and site.read_bytes().startswith(SITE_HEADING.encode()):
        return
    for name in ("site.toml", "channels.csv", "rock.csv", "truth.csv", "logs"):
        if (folder / name).exists():
            raise UserError(
                f"{folder / name} exists and is not from a simulation, so nothing was written. "
                "Give --out a new or empty folder."
            )


def _open_log(stack: ExitStack, path: Path, zipped: bool) -> IO[bytes]:
    unfinished = stack.enter_context(replacing(path.with_suffix(".zip") if zipped else path))
    if not zipped:
        return stack.enter_context(unfinished.open("wb"))
    archive = stack.enter_context(zipfile.ZipFile(unfinished, "w"))
    member = zipfile.ZipInfo(path.name)  # has a fixed date, so the same seed gives the same bytes
    member.compress_type = zipfile.ZIP_DEFLATED
    return stack.enter_context(archive.open(member, "w", force_zip64=True))


def _tables(drive: SimulatedDrive) -> Iterator[tuple[date, pl.DataFrame]]:
    """The log in pieces that never span midnight."""
    clock, *names = (channel.name for channel in drive.site.channels)
    batches = drive.batches()
    while True:
        held, count = [], 0
        for _, values in batches:
            held.append(values)
            count += len(values)
            if count >= _ROWS_AT_ONCE:
                break
        if not held:
            return
        values = np.vstack(held)
        times = np.rint(values[:, 0] * 1000).astype("datetime64[ms]")
        table = pl.from_numpy(values[:, 1:].astype(np.float32), names, orient="row")
        table.insert_column(0, pl.Series(clock, times))
        days, firsts, lengths = np.unique(
            times.astype("datetime64[D]"), return_index=True, return_counts=True
        )
        for day, first, length in zip(days, firsts, lengths, strict=True):
            yield day.item(), table.slice(first, length)

"""`tbm-trainer report` on a year's stick, and on shorter ones: python -m benchmarks.report"""

import itertools
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import click
import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from edge_runtime.boring.records import Stretch
from edge_runtime.site.config import load_site
from edge_runtime.store import export_format as layout
from edge_runtime.store.export import write_export
from edge_runtime.store.records import ShownMetre, decode, encode
from tests.support.recording import record
from trainer.simulator.drive import SimulatedDrive
from trainer.simulator.files import write_site

TARGET_S = 10
PATTERN_M = 200
PATTERN_S = 365 * 86_400 * PATTERN_M / 20_000  # so that 20 km take a year


def recorded(work):
    """The service's own export of a simulated drive a little longer than the pattern."""
    drive = SimulatedDrive(seed=1, length_m=PATTERN_M + 5, interval_s=10)
    if not (work / "pattern").exists():
        write_site(drive, work / "site")
        path = work / "site/site.toml"
        path.write_text(path.read_text().replace("[plc]", "end_chainage_m = 36000\n\n[plc]"))
        site = load_site(work / "site")
        logging.disable()  # the drive's own events
        rows = map(np.concatenate, zip(*drive.batches(), strict=True))
        record(site, work / "state", *rows, rows_a_commit=5000)
        write_export(work / "state", site, work / "pattern")
    return next((work / "pattern").glob(f"*/{layout.RECORDS_NAME}")), drive


def moved(stretch, turn):
    metres, seconds = turn * PATTERN_M, turn * PATTERN_S

    def later(one, places, times):
        changes = {name: getattr(one, name) + metres for name in ("bored_m", *places)}
        return replace(one, **changes, **{name: getattr(one, name) + seconds for name in times})

    return replace(
        later(stretch, ("metre", "from_m", "to_m"), ("start_s", "end_s")),
        cuts=tuple(later(cut, ("chainage_m",), ("time_s", "last_cut_s")) for cut in stretch.cuts),
    )


def write_stick(pattern, path, turns):
    """The pattern's records over and over, since recording 20 km would take an hour."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(pattern) as source, zipfile.ZipFile(path, "w") as stick:

        def stored(kind):
            names = [name for name in source.namelist() if name.startswith(kind)]
            return [row for name in names for row in msgspec.msgpack.decode(source.read(name))]

        drive, setup = stored("metres/")[0][1:3]
        shown = [decode(row[3], ShownMetre) for row in stored("metres/")][:PATTERN_M]
        slices = [decode(row[3], Stretch) for row in stored("slices/")]
        slices, numbers = [part for part in slices if part.metre < PATTERN_M], itertools.count()
        for turn in range(turns):
            metres = [
                replace(one, metre=replace(one.metre, stretch=moved(one.metre.stretch, turn)))
                for one in shown
            ]
            members = {
                "metres": [(m.metre.stretch.metre, drive, setup, encode(m)) for m in metres],
                "slices": [(next(numbers), drive, setup, encode(moved(s, turn))) for s in slices],
            }
            for kind, rows in members.items():
                stick.writestr(f"{kind}/{turn:06}", msgspec.msgpack.encode(rows))
        phases = [
            (drive, phase, start_s + turn * PATTERN_S, end_s + turn * PATTERN_S)
            for spans in [msgspec.json.decode(source.read("phases.json"))]
            for turn in range(turns)
            for _, phase, start_s, end_s in spans
            if start_s < slices[-1].end_s
        ]
        stick.writestr("phases.json", msgspec.json.encode(phases))
        stick.writestr("in-progress", encode(layout.InProgress(drive, setup, [], [])))
        for name in {*source.namelist()} - {*stick.namelist()}:
            if "/" not in name:
                stick.writestr(name, source.read(name))


def write_rock(drive, folder, turns):
    """Mapping and lithology throughout, a core every 18 m, and a tender."""
    truth = drive.truth().head(PATTERN_M)
    truth = pl.concat(
        truth.with_columns(pl.col("chainage_m", "from_m", "to_m") + turn * PATTERN_M)
        for turn in range(turns)
    )

    def mapped(every_m):
        rows = truth.gather_every(every_m)
        ends = {"from": pl.col("from_m"), "to": pl.col("from_m") + every_m}
        return rows.select(**ends, rock_class="rock_class")

    mapped(10).with_columns(lithology=pl.lit("granite")).write_csv(folder / "mapping.csv")
    mapped(130).write_csv(folder / "baseline.csv")
    cores = truth.gather_every(18).select("ucs_mpa", "jf_per_m", "chainage_m")
    cores.write_csv(folder / "cores.csv")


def timed(command):
    """Seconds by the clock and of CPU."""
    began_s = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    told = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(told.decode())
    return time.perf_counter() - began_s, usage.ru_utime + usage.ru_stime


@click.command(context_settings={"show_default": True})
@click.option("--length-m", default=20_000, help="Also a quarter and a half of it.")
@click.option("--runs", default=3)
@click.option("--work", type=click.Path(path_type=Path), help="Keeps the sticks for next time.")
def main(length_m, runs, work):
    """Time the command, with mapping, cores, a tender and a forecast. Simulated, 276 channels."""
    with tempfile.TemporaryDirectory() as scratch:
        work = work or Path(scratch)
        pattern, drive = recorded(work)
        print(f"Median of {runs} (target: 20,000 m in under {TARGET_S} s, and in proportion)")
        for turns in (max(length_m // PATTERN_M // part, 1) for part in (4, 2, 1)):
            folder = work / f"{turns * PATTERN_M}m"
            if not (folder / "cores.csv").exists():
                write_stick(pattern, folder / "stick" / layout.RECORDS_NAME, turns)
                write_rock(drive, folder, turns)
            command = [sys.executable, "-m", "trainer", "report", folder / "stick"]
            command += ["--site", work / "site", "--baseline", folder / "baseline.csv"]
            command += ["--rock", folder / "mapping.csv", "--rock", folder / "cores.csv"]
            results = [timed([*command, "--out", folder / "report"]) for _ in range(runs)]
            wall_s, cpu_s = map(statistics.median, zip(*results, strict=True))
            bored_m = msgspec.json.decode((folder / "report/ground.json").read_bytes())["bored_m"]
            print(f"  {bored_m:7,.0f} m: {wall_s:5.1f} s, {cpu_s:5.1f} s of CPU")


if __name__ == "__main__":
    main()

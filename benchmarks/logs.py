"""Logs to metres: speed beside pandas and a bare polars parse, and peak memory.

python -m benchmarks.logs [--rows N] [--work DIR]

Every run is a whole process, start-up included, and the best of `--repeats` is taken. The field
log is used when TBM_FIELD_DATA is set. The logs need about 3 GB of disk at a time.
"""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

ROWS_A_METRE = 1650  # of the simulator at 1 Hz, at least
FIELD_DAYS = 50


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mib: float


def run(arguments, cache=None):
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile() as said:
        # As pip does for the peers, let the project's own modules be compiled once.
        environment = os.environ | {
            "TBM_CACHE_DIR": str(cache or empty),
            "PYTHONDONTWRITEBYTECODE": "",
        }
        start = time.perf_counter()
        command = [sys.executable, "-m", *map(str, arguments)]
        child = subprocess.Popen(command, env=environment, stdout=said, stderr=said)
        _, status, usage = os.wait4(child.pid, 0)
        wall_s = time.perf_counter() - start
        if status:
            said.seek(0)
            raise click.ClickException(said.read().decode())
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def metres(site, data, *options, cache=None):
    out = site / "metres.csv"
    return run(["trainer", "metres", data, "--site", site, "--out", out, *options], cache)


def show(name, result, pandas=None):
    ratio = f"{pandas.wall_s / result.wall_s:6.2f} x pandas" if pandas else ""
    click.echo(
        f"  {name:44}{result.wall_s:7.2f} s {result.cpu_s:7.2f} s CPU "
        f"{result.peak_mib:6.0f} MiB {ratio}"
    )


def compare(title, site, logs, repeats):
    peer = ["benchmarks.logs_peers"]
    runners = {}
    for channels, ending, options in (("role", "-roles", []), ("all", "", ["--all-channels"])):
        pandas = [*peer, f"pandas{ending}", site, logs, site / "pandas.csv"]
        polars = [*peer, f"polars{ending}", site, logs, site / "rows.txt"]
        runners[channels, "pandas script"] = partial(run, pandas)
        runners[channels, "bare polars parse"] = partial(run, polars)
        runners[channels, "metres"] = partial(metres, site, logs, *options)
    rounds = [{name: runner() for name, runner in runners.items()} for _ in range(repeats)]
    best = {name: min(one[name] for one in rounds) for name in runners}
    click.echo(f"{title}, {int((site / 'rows.txt').read_text()):,} rows")
    for (channels, name), result in best.items():
        show(f"{name}, {channels} channels", result, best[channels, "pandas script"])
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory(dir=site) as aside:
        week = sorted(logs.iterdir())[-7:]
        for path in week:
            path.rename(Path(aside) / path.name)
        metres(site, logs, "--all-channels", cache=cache)
        for path in week:
            (Path(aside) / path.name).rename(path)
        for name in ("again, with the last 7 files new", "again, with no file new"):
            again = metres(site, logs, "--all-channels", cache=cache)
            show(name, again, best["all", "pandas script"])


def simulate(site, rows):
    if not (site / "logs").exists():
        length = ["--length-m", max(rows // ROWS_A_METRE, 2), "--interval-s", 1]
        run(["trainer", "simulate", "--out", site, *length])
    return site / "logs"


def memory(site, logs):
    """A tenth of the rows and all of them, in one file; the runs above had many files."""
    days = sorted(logs.iterdir())
    click.echo("Peak memory, in one gzipped file")
    for share, chosen in (("a tenth", days[: max(round(len(days) / 10), 1)]), ("all", days)):
        path = site / "one.csv.gz"
        with gzip.open(path, "wb", compresslevel=0) as whole:
            for day in chosen:
                with day.open("rb") as file:
                    header = file.readline()
                    whole.write(header if day == days[0] else b"")
                    shutil.copyfileobj(file, whole)
        show(f"{share} of the days: metres --all-channels", metres(site, path, "--all-channels"))
        show(f"{share} of the days: metres", metres(site, path))
        path.unlink()


def field_days(field, site, zipped):
    """The one public day, fifty times over, each a day later and as much further on as it bored."""
    logs = site / ("zips" if zipped else "logs")
    if logs.exists():
        return logs
    logs.mkdir(parents=True)
    for name in ("site.toml", "channels.csv"):
        shutil.copyfile(field / name, site / name)
    # Line by line: a child's peak memory would include whatever this process holds.
    for day in range(FIELD_DAYS):
        date = (datetime(2017, 11, 13) + timedelta(day)).strftime("%Y-%m-%d")
        path = logs / f"{date}.txt"
        with (
            zipfile.Path(field / "20171113.zip", "20171113.txt").open(encoding="utf-8") as lines,
            path.open("w", encoding="utf-8") as file,
        ):
            file.write(next(lines))
            for ms, stamp, at_m, rest in (line.split(",", 3) for line in lines):
                moved_m = float(at_m) - 2.25 * day
                file.write(f"{int(ms) + 86_400_000 * day},{date}{stamp[10:]},{moved_m},{rest}")
        if zipped:
            with zipfile.ZipFile(path.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
                archive.write(path, path.name, compresslevel=3)
            path.unlink()
    return logs


@click.command()
@click.option("--rows", default=1_500_000, show_default=True, help="Of the simulated drive.")
@click.option("--repeats", default=3, show_default=True)
@click.option("--work", type=click.Path(path_type=Path), help="Keep the logs here, for next time.")
@click.option("--only", type=click.Choice(["simulated", "memory", "field"]))
def main(rows, repeats, work, only):
    with tempfile.TemporaryDirectory() as scratch:
        work = work or Path(scratch)
        site = work / f"simulated-{rows}"
        if only in (None, "simulated"):
            compare("Simulated, 276 channels", site, simulate(site, rows), repeats)
        if only in (None, "memory"):
            memory(site, simulate(site, rows))
        if only in (None, "field") and (field := os.environ.get("TBM_FIELD_DATA")):
            for zipped in (False, True):
                logs = field_days(Path(field) / "yinsong-log", work / "field", zipped)
                title = f"Field log, {FIELD_DAYS} days" + (", zipped" if zipped else "")
                compare(title, work / "field", logs, repeats)


if __name__ == "__main__":
    main()

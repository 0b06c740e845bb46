import contextlib
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

import click
import numpy as np

from benchmarks.service.rig import cpu_s, first_samples, resident_mib, simulated_samples, verdict
from tests.sources.peers.controllers import SOURCES
from tests.support.recording import record
from tests.support.service import RunningService, wait_until
from trainer.simulator.drive import SimulatedDrive

INTERVAL_S = 0.1
TARGET_RATIOS = dict.fromkeys(SOURCES, 1.0) | {"modbus": 0.5}
TARGETS_MIB = {"modbus": 100, "opcua": 130}
SCRIPTS = ("usual", "lean")
_LEAD_IN_S = 500  # of boring, so that there is an estimate to refresh
_SETTLE_S = 8.0


def _drive():
    """Its channels, the rows that lead in, and then 10 Hz rows from where it bores steadily."""
    site = SimulatedDrive(seed=1, length_m=10).site
    batches = first_samples(simulated_samples(), 10_000)
    time_s, values = map(np.concatenate, zip(*batches, strict=True))
    values = np.nan_to_num(values)
    start = int(np.searchsorted(np.cumsum(values[:, site.column_of("speed")] > 10), _LEAD_IN_S))
    ticks_s = time_s[start] + INTERVAL_S * np.arange(6000)
    rows = np.column_stack([np.interp(ticks_s, time_s, column) for column in values.T])
    rows[:, site.column_of("time")] = ticks_s
    return site.channels, (time_s[:start], values[:start]), rows


@contextlib.contextmanager
def _playing(name, peers, rows):
    def play():
        began_s = time.monotonic()
        for number, (time_s, *values) in enumerate(rows.tolist()):
            if done.wait(max(began_s + number * INTERVAL_S - time.monotonic(), 0)):
                break
            if name == "follow":
                written = datetime.fromtimestamp(time_s, UTC).isoformat(" ", "milliseconds")[:-6]
                row = [written, *(f"{value:.9g}" for value in values)]
            else:
                row = [time_s // 1, *values]
            for peer in peers:
                peer.show(row)

    done, player = threading.Event(), threading.Thread(target=play)
    player.start()
    try:
        yield
    finally:
        done.set()
        player.join()


def _script_rows(path):
    with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT count(*) FROM samples").fetchone()[0]
    return 0


def measure(name, drive, seconds, work):
    """The service and the scripts side by side, so that a busy host costs them all alike."""
    channels, lead_in, rows = drive
    listed = [{"name": c.name, "role": c.role, "unit": c.unit} for c in channels]
    with contextlib.ExitStack() as stack:
        peers, sites = [], []
        for contender in ("service", *SCRIPTS):
            (folder := work / name / contender).mkdir(parents=True)
            if name in ("modbus", "slmp") or not peers:  # these servers take one client
                peers.append(stack.enter_context(SOURCES[name](folder, [c.type for c in channels])))
            sites.append(peers[-1].site(listed, folder=folder / "site", poll_interval_s=INTERVAL_S))
        record(sites[0], state := work / name / "state", *lead_in)
        stack.enter_context(_playing(name, peers, rows))
        service = stack.enter_context(RunningService(sites[0].path, state))
        processes, databases = [service.process], [work / name / f"{s}.db" for s in SCRIPTS]
        for site, database, kind in zip(sites[1:], databases, SCRIPTS, strict=True):
            command = [sys.executable, Path(__file__).with_name("script.py"), site.path.parent]
            processes.append(stack.enter_context(subprocess.Popen([*command, database, kind])))
            stack.callback(processes[-1].kill)
        wait_until(lambda: all(map(_script_rows, databases)), "the scripts' first rows")
        time.sleep(_SETTLE_S)
        before = service.api("diagnostics")["timing"]
        stored, spent_s = list(map(_script_rows, databases)), [cpu_s(p.pid) for p in processes]
        time.sleep(seconds)
        spent_s = np.subtract([cpu_s(p.pid) for p in processes], spent_s)
        after = service.api("diagnostics")["timing"]
        stored = np.subtract(list(map(_script_rows, databases)), stored)
        if stored.min() < 0.9 * seconds / INTERVAL_S:
            raise SystemExit(f"{name}: a script fell behind, and stored only {stored.min()} rows.")
        size_mib = sum(resident_mib(service.process.pid))
    ours, usual, lean = 1000 * spent_s * INTERVAL_S / seconds
    missed = sum(after[kind] - before[kind] for kind in ("missed", "lost"))
    memory = f" ({verdict(size_mib < TARGETS_MIB[name])})" if name in TARGETS_MIB else ""
    print(
        f"{name:<7} service {ours:.2f}; usual script {usual:.2f}, ratio {ours / usual:.2f} "
        f"({verdict(ours / usual < TARGET_RATIOS[name])}); lean script {lean:.2f}, ratio "
        f"{ours / lean:.2f}; missed {missed} of {after['polls'] - before['polls']} polls "
        f"({verdict(not missed)}); {size_mib:.0f} MiB{memory}",
        flush=True,
    )


@click.command(context_settings={"show_default": True})
@click.argument("names", nargs=-1, type=click.Choice(list(SOURCES)))
@click.option("--seconds", default=40, type=click.IntRange(5, 400), help="For each source.")
def main(names, seconds):
    """Measure the real service on each source, or those named, at 276 channels and 10 Hz.

    The drive is simulated, and the model is the starter. Needs Linux, libmodbus and .ci/peers.
    """
    drive = _drive()
    print(f"CPU a sample, ms, start-up apart: {len(drive[0])} channels at {1 / INTERVAL_S:g} Hz")
    with tempfile.TemporaryDirectory() as work:
        for name in names or SOURCES:
            measure(name, drive, seconds, Path(work))


main()

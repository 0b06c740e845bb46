"""A short invented drive, and what the service has stored of one, for comparing two runs."""

import csv
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest

from edge_runtime.boring.records import Stretch
from edge_runtime.models.bundle import write_bundle
from edge_runtime.models.install import install_file
from edge_runtime.models.installed import InstalledModels
from edge_runtime.models.keys import generate_keys, load_signing_key
from edge_runtime.site.config import load_site
from edge_runtime.sources.rows import Codec
from edge_runtime.store import raw, reading
from edge_runtime.store.connection import connect
from edge_runtime.store.records import decode
from tests.support.bundles import small_bundle
from tests.support.machine import ScriptedMachine
from tests.support.plc import CHANNELS
from tests.support.service import service_site

ROOT = Path(__file__).parents[2]
ROCK = {"speed": 240.0, "rpm": 12.0}  # 250 samples a metre


def drive_site(folder, channels=CHANNELS, more="", **plc):
    """A site that trusts the key beside it."""
    path = service_site(folder, channels, f"[models]\ntrusted_keys = ['site.pub']\n{more}", **plc)
    if not (folder / "site.key").exists():
        generate_keys(folder)
    return load_site(path)


def short_drive(length_m=3.3, strokes=1, seed=0, chainage_m=100.0):
    """Times, and values for the channels of tests.support.plc."""
    machine = ScriptedMachine(chainage_m, noise=0.02, seed=seed)
    for _ in range(strokes):
        machine.run(10).run(20, torque=200, rpm=12).run(20, (5000, 15000), (250, 2500), 12, 200)
        machine.bore(length_m, **ROCK).run(10, torque=200, rpm=12)
        machine.run(30, retract=machine.stroke_mm - 20)
    time_s, values = machine.log()
    return time_s, np.column_stack([time_s, values[:, :6]])


def signed_model(site, serial):
    path = site.resolve(f"{serial}.tbmmodel")
    write_bundle(path, *small_bundle(site, serial), load_signing_key(site.resolve("site.key")))
    return path


def install_model(site, state_dir, serial=1):
    install_file(InstalledModels(state_dir), signed_model(site, serial), site)


def stored_metres(state_dir, drive=None):
    with connect(state_dir) as db:
        return list(reading.metres(db, drive or reading.current_drive(db)))


def stored_rows(state_dir, site):
    """The numbers, times and values of the raw samples."""
    codec = Codec(site.channels)
    with connect(state_dir) as db:
        runs = list(raw.runs_from(db, 0))
    times, rows = zip(*(run.samples(codec.row_bytes) for run in runs), strict=True)
    numbers = np.concatenate([np.arange(run.first, run.end) for run in runs])
    return numbers, np.concatenate(times), codec.decode(b"".join(rows))


def results(state_dir):
    """The metres and slices, in a form that compares exactly."""
    with connect(state_dir) as db:
        slices = [decode(data, Stretch) for (data,) in db.execute("SELECT data FROM slices")]
        listed = db.execute("SELECT number, from_m, thrust_kn FROM metres").fetchall()
    return plain({"metres": stored_metres(state_dir), "slices": slices, "listed": listed})


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def plain(records):
    return msgspec.json.decode(msgspec.json.encode(records, enc_hook=np.ndarray.tolist))


def in_namespaces(function, folder, flags, env=None):
    """Run a test's function, given a folder, as root of new namespaces. See unshare(1)."""
    script = f"import runpy, sys, pathlib; runpy.run_path(sys.argv[1])[{function.__name__!r}]"
    command = [sys.executable, "-c", script + "(pathlib.Path(sys.argv[2]))"]
    command += [function.__code__.co_filename, str(folder)]
    unshare = ["unshare", "--map-root-user", *flags]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make namespaces")
    done = subprocess.run(
        [*unshare, *command],
        cwd=ROOT,
        env=env,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stdout + done.stderr

"""Database growth in a day of boring at 1 Hz, and that every sample is kept exactly."""

import os
from pathlib import Path

import numpy as np

from benchmarks.service.rig import FASTEST_S, WatchedPlc, first_samples, simulated_samples, verdict
from edge_runtime.site.config import load_site
from edge_runtime.sources.rows import Codec
from edge_runtime.store import connection, raw
from edge_runtime.store.packing import TIME, Run, pack
from edge_runtime.store.schema import database_path
from tests.support.service import RunningService
from trainer.logs.logs import read_samples

TARGET_MB = 45
CHANNELS = 276
DAY_S = 86_400


def _boring_only(site, samples, count):
    """A machine at rest packs better, so only rows that advance are kept, a second apart."""
    speed, torque = site.column_of("speed"), site.column_of("torque")

    def advancing(time_s, values):
        kept = (values[:, speed] > 10) & (values[:, torque] > 500)
        return time_s[kept], values[kept]

    batches = (advancing(*batch) for batch in samples)
    values = np.concatenate([values for _, values in first_samples(batches, count)])
    values[:, site.column_of("time")] = time_s = 1.7e9 + np.arange(len(values))
    return time_s, values


def _growth_mb(site, state, time_s, values):
    """The whole file, scaled to a day. That overstates a short run, by the file's fixed part."""
    with WatchedPlc(site, [(time_s, values)]) as plc, RunningService(site.path, state) as service:
        plc.wait_for_polls(len(time_s) + 1, service.process)
        service.stop()
    codec = Codec(site.channels)
    with connection.connect(state) as db:
        stored = b"".join(run.samples(codec.row_bytes)[1] for run in raw.runs_from(db, 0))
    if stored != codec.encode(values):
        raise SystemExit("The stored samples are not those that the PLC sent.")
    return database_path(state).stat().st_size / 1e6 * DAY_S / len(time_s)


def _field_mb(folder):
    """The raw samples alone: the log has too little boring to outweigh the file's fixed part."""
    site = load_site(folder)
    time_s, values = _boring_only(site, read_samples([folder / "20171113.zip"], site), DAY_S)
    rows = np.frombuffer(Codec(site.channels).encode(values), np.uint8).reshape(len(values), -1)
    data = np.hstack([time_s.astype(TIME.format)[:, None].view(np.uint8), rows]).tobytes()
    whole = Run(0, len(rows), 0, 0, data)
    starts = range(0, len(rows), raw.PACK_SAMPLES)
    size = sum(len(pack(whole.part(start, start + raw.PACK_SAMPLES)).data) for start in starts)
    return size / 1e6 * DAY_S / len(rows) * CHANNELS / len(site.channels)


def measure(rig, samples):
    site = rig.site(FASTEST_S)
    day_mb = _growth_mb(site, rig.new_state(), *_boring_only(site, simulated_samples(), samples))
    print(f"Database growth, boring all day at 1 Hz (target: at most {TARGET_MB} MB, lossless)")
    print(
        f"  simulated, from {samples:,} samples read back bit for bit: {day_mb:.1f} MB a day "
        f"({verdict(day_mb <= TARGET_MB)})"
    )
    if folder := os.environ.get("TBM_FIELD_DATA"):
        day_mb = _field_mb(Path(folder) / "yinsong-log")
        print(
            f"  field, packed samples alone, scaled to {CHANNELS} channels: {day_mb:.1f} MB a day"
        )

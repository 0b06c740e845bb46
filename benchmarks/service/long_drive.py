"""What needs a long drive in the database: the time to start, and polls missed under load."""

import itertools
import logging
import shutil
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.service.rig import (
    WatchedPlc,
    first_samples,
    simulated_samples,
    tool,
    verdict,
    viewers,
)
from tests.support.recording import record
from tests.support.service import RunningService
from trainer.simulator.drive import SimulatedDrive

TARGET_START_S = 2.0
VIEWERS = 10
_STORED_INTERVAL_S = 30  # a real drive's raw samples are pruned too; its metres are all there
_SAME_WITHIN = 1.1  # two starts of the same state differ by this much
_STROKES_AT_ONCE = 300
_STARTS = 7
_POLL_INTERVAL_S = 0.1


def _stored(rig, length_m):
    """A copy of a state folder that holds so long a drive, with its estimates."""
    kept = rig.work / f"stored-{length_m}"
    if not kept.exists():
        print(f"Recording {length_m:,} simulated metres...", file=sys.stderr)
        site, state = rig.site(1.0), rig.new_state()
        logging.disable()  # the drive's own events
        drive = SimulatedDrive(seed=1, length_m=length_m, interval_s=_STORED_INTERVAL_S).batches()
        while batches := list(itertools.islice(drive, _STROKES_AT_ONCE)):
            record(
                site, state, *map(np.concatenate, zip(*batches, strict=True)), rows_a_commit=1000
            )
        state.rename(kept)
    state = rig.work / f"state-{length_m}"
    shutil.rmtree(state, ignore_errors=True)
    return shutil.copytree(kept, state)


def _start_s(site, state, samples):
    with WatchedPlc(site, samples) as plc:
        began_s = time.monotonic()
        with RunningService(site.path, state) as service:
            plc.wait_for_polls(1, service.process)
            service.stop()
    return plc.polls_at_s[0] - began_s


def measure_start(rig, length_m):
    states = [_stored(rig, length_m // 10), _stored(rig, length_m)]
    site, samples = rig.site(1.0), first_samples(simulated_samples(), 10)
    rounds = [[_start_s(site, state, samples) for state in states] for _ in range(_STARTS)]
    short_s, long_s = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"Start to first sample, median of {_STARTS} "
        f"(target: under {TARGET_START_S:g} s, and no slower than with a tenth stored)"
    )
    print(
        f"  {length_m // 10:,} m stored: {short_s:.2f} s; {length_m:,} m stored: {long_s:.2f} s "
        f"({verdict(long_s < min(TARGET_START_S, short_s * _SAME_WITHIN))})"
    )


def _boring_in_real_time(site):
    """A faster replay waits for the disk on purpose, to keep its loss within 5 s of log time."""
    speed, has_begun = site.column_of("speed"), False
    for time_s, values in SimulatedDrive(1, 100, interval_s=_POLL_INTERVAL_S).batches():
        moving = np.flatnonzero(values[:, speed] > 10)
        if has_begun or len(moving):
            first, has_begun = 0 if has_begun else moving[0], True
            yield time_s[first:], values[first:]


def measure_polls(rig, length_m, seconds):
    state, site = _stored(rig, length_m), rig.site(_POLL_INTERVAL_S)
    samples = first_samples(_boring_in_real_time(site), round((seconds + 300) / _POLL_INTERVAL_S))
    export_options = "--out", rig.work / "metres.csv", "--site", site.path, "--state", state
    rounds = 0
    with (
        WatchedPlc(site, samples) as plc,
        rig.service(site, state) as service,
        viewers(service.url, VIEWERS, with_history=True),
    ):
        first, end_s = len(plc.polls_at_s), time.monotonic() + seconds
        while time.monotonic() < end_s:
            with ThreadPoolExecutor(1) as pool:
                export = pool.submit(tool, "edge_runtime", "export", *export_options)
                serial = rig.install_model(state)
                service.wait(lambda s=serial: service.api("now")["model"] == str(s), "the model")
                export.result()
            rounds += 1
        plc.wait_for_polls(len(plc.polls_at_s) + 1, service.process)  # so a stall at the end counts
        polls_at_s = np.array(plc.polls_at_s[first:])
    span_s = polls_at_s[-1] - polls_at_s[0]
    missed = max(0, round(span_s / _POLL_INTERVAL_S) + 1 - len(polls_at_s))
    print(f"Missed polls at 10 Hz, with {VIEWERS} viewers and {length_m:,} m stored (target: none)")
    print(
        f"  {missed} of {len(polls_at_s) + missed:,} in {span_s:.0f} s ({verdict(not missed)}), "
        f"during {rounds} exports and model installs; "
        f"longest time between two polls {1000 * np.diff(polls_at_s).max():.0f} ms"
    )

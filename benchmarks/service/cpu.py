"""CPU a sample, beside the user's script and the libmodbus floor."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.service.rig import (
    WatchedPlc,
    cpu_s,
    first_samples,
    simulated_samples,
    verdict,
    viewers,
)
from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.records import Phase
from edge_runtime.site.endpoints import parse_plc_url
from edge_runtime.sources.source import ready_source
from tests.support.recording import record

HERE = Path(__file__).parent
# A replay shows the cost of each sample. The machine's own rate adds what is spent between them.
TARGET_RATIOS = {0.01: 0.5, 0.1: 0.5, 1.0: None}  # by interval. At 1 Hz all of them are near idle
_SETTLE_S = 10.0
_STARTING_S = 120.0  # the first contender polls while the others start
_MOST_LEAD_IN, _LEAD_IN_STEP, _LEAD_IN_CUTTING = 10_000, 50, 400  # samples


@contextlib.contextmanager
def _running(command):
    with subprocess.Popen(list(map(str, command))) as process:
        try:
            yield process
        finally:
            process.kill()


def _floor(rig, site):
    program = rig.work / "floor"
    build = ["cc", "-O2", HERE / "floor.c", "-I/usr/include/modbus", "-lmodbus", "-o", program]
    subprocess.run(build, check=True)
    port, registers = parse_plc_url(site.plc.url).port, ready_source(site, "").plan[-1].place.end
    return _running([program, port, registers, site.plc.poll_interval_s])


def _script(rig, site):
    for earlier in rig.work.glob("script.db*"):
        earlier.unlink()
    places = rig.folder / "channels.csv", rig.work / "script.db"
    port = parse_plc_url(site.plc.url).port
    return _running([sys.executable, HERE / "script.py", *places, port, site.plc.poll_interval_s])


@contextlib.contextmanager
def _service(rig, site, viewer_count=0):
    state, (time_s, values), start = rig.new_state(f"state-{viewer_count}"), *_lead_in(site)
    record(site, state, time_s[:start], values[:start])
    with rig.service(site, state) as service, viewers(service.url, viewer_count):
        yield service.process


def _joined(count):
    return tuple(map(np.concatenate, zip(*first_samples(simulated_samples(), count), strict=True)))


def _lead_in(site):
    """The first samples, and how many of them lead to steady boring with an estimate to refresh."""
    (time_s, values), builder = _joined(_MOST_LEAD_IN), MetreBuilder(site)
    for start in range(0, _MOST_LEAD_IN, _LEAD_IN_STEP):
        metre = builder.provisional()
        if builder.phase is Phase.STEADY and metre and metre.stretch.samples >= _LEAD_IN_CUTTING:
            return (time_s, values), start
        rows = slice(start, start + _LEAD_IN_STEP)
        builder.feed(time_s[rows], values[rows])
    raise SystemExit("The simulated machine does not begin to bore.")


def _while_boring(site, count):
    """So that a short run measures the dearest state, not a machine that is starting."""
    start = _lead_in(site)[1]
    return [tuple(part[start:] for part in _joined(start + count))]


def _costs_ms(rig, interval_s, seconds, contenders):
    """Side by side, each on its own PLC: a busy host or a cold cache then costs them all alike."""
    samples = _while_boring(rig.site(interval_s), round((_STARTING_S + seconds) / interval_s))
    with contextlib.ExitStack() as stack:
        running = []
        for contender in contenders:
            site = rig.site(interval_s)
            plc = stack.enter_context(WatchedPlc(site, samples))
            running.append((plc, stack.enter_context(contender(rig, site))))
            plc.wait_for_polls(1, running[-1][1])
        totals = []
        for wait_s in (_SETTLE_S, seconds):
            time.sleep(wait_s)
            totals.append([(cpu_s(process.pid), len(plc.polls_at_s)) for plc, process in running])
        for plc, process in running:
            plc.wait_for_polls(len(plc.polls_at_s) + 1, process)  # each was at work to the end
    spent_s, polls = np.diff(totals, axis=0)[0].T
    # The polls keep to a grid, so one that was missed leaves the count short.
    starts_s = [
        plc.polls_at_s[first:] for (plc, _), (_, first) in zip(running, totals[0], strict=True)
    ]
    missed = [max(round((at[-1] - at[0]) / interval_s) + 1 - len(at), 0) for at in starts_s]
    return 1000 * spent_s / polls, missed


def measure(rig, seconds):
    contenders = _floor, _script, _service, lambda *given: _service(*given, viewer_count=1)
    print("CPU a sample, ms, start-up apart (target: under half of the script's, from 10 Hz up)")
    for interval_s, target in TARGET_RATIOS.items():
        (floor, script, alone, viewed), missed = _costs_ms(rig, interval_s, seconds, contenders)
        print(
            f"  {1 / interval_s:>3.0f} Hz: libmodbus {floor:.2f}, script {script:.2f}, "
            f"service {_beside(alone, script, target)}, "
            f"with a viewer {_beside(viewed, script, target)}; "
            f"the services missed {missed[2]} and {missed[3]} polls"
        )


def _beside(cost_ms, script_ms, target):
    ratio = cost_ms / script_ms
    return f"{cost_ms:.2f} = {ratio:.2f}" + (f" ({verdict(ratio < target)})" if target else "")

"""Clocks that step while the real service runs."""

import time

import numpy as np
import pytest

from tests.support.plc import CHANNELS, MockPlc
from tests.support.recording import record
from tests.support.runs import drive_site, results, short_drive, stored_metres, stored_rows
from tests.support.service import RunningService, stored_samples

HOUR_S, YEAR_S = 3600, 365 * 86_400

# tbm-edge, on a PC whose wall clock is off by the number in a file, and whose boot is named in it.
WITH_FALSE_CLOCK = """
import pathlib, sys, time
setting, true_time = pathlib.Path(sys.argv.pop(1)), time.time
time.time = lambda: true_time() + float(setting.read_text().split()[0])
from edge_runtime.service import clock
clock.boot_id = lambda: setting.read_text().split()[1]
from edge_runtime.cli import main
main()
"""


def false_clock(tmp_path, site):
    setting = tmp_path / "clock"

    def set_clock(offset_s, boot="first"):
        (tmp_path / "next").write_text(f"{offset_s} {boot}")
        (tmp_path / "next").replace(setting)

    set_clock(0)
    program = ("-c", WITH_FALSE_CLOCK, str(setting))
    return RunningService(site.path, tmp_path / "state", program=program), set_clock


def test_with_a_plc_clock_the_pcs_clock_changes_nothing(tmp_path):
    site = drive_site(tmp_path / "site")
    time_s, values = short_drive()
    record(site, tmp_path / "calm", time_s, values)
    service, set_clock = false_clock(tmp_path, site)
    set_clock(-time.time())
    with MockPlc(site, values, time_s), service:
        for count, offset_s in ((200, 0), (400, -HOUR_S), (600, YEAR_S)):
            service.wait_for_samples(count)
            set_clock(offset_s)
        service.wait_for_samples(len(values))
    assert results(service.state_dir) == results(tmp_path / "calm")
    np.testing.assert_array_equal(stored_rows(service.state_dir, site)[1], time_s)


def test_without_one_sample_time_runs_on_through_steps_restarts_and_a_boot_at_1970(tmp_path):
    channels = CHANNELS.replace("time,time,s", "counter,,")
    site = drive_site(tmp_path / "site", channels, poll_interval_s=0.01)
    service, set_clock = false_clock(tmp_path, site)
    state, began_s = service.state_dir, time.monotonic()

    def record_on():
        polled = plc.rows_served
        service.wait(lambda: plc.rows_served > polled + 20)

    with MockPlc(site, np.arange(50_000.0)[:, None] * [1, 0, 0, 0, 0, 0, 0]) as plc, service:
        for offset_s in (-HOUR_S, YEAR_S):
            record_on()
            set_clock(offset_s)
        record_on()
        service.stop()
        service.start()
        record_on()
        service.stop()
        in_first_boot, took_s = stored_samples(state), time.monotonic() - began_s
        set_clock(-time.time(), "second")
        service.start()
        record_on()
        service.stop()

    numbers, times_s, values = stored_rows(state, site)
    assert numbers.tolist() == list(range(len(numbers))) and len(numbers) > in_first_boot
    assert (np.diff(times_s) > 0).all() and (np.diff(values[:, 0]) > 0).all()
    assert times_s[in_first_boot - 1] - times_s[0] < took_s
    assert len(numbers) >= plc.rows_served - 3


@pytest.mark.parametrize("step_s", [-HOUR_S, YEAR_S, -1.5e9], ids=["hour", "year", "1970"])
def test_when_the_plcs_clock_steps_nothing_is_lost_reordered_or_pruned(tmp_path, step_s):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    time_s, values = short_drive()
    record(site, tmp_path / "calm", time_s, values)
    time_s[420:] += step_s
    with MockPlc(site, values, time_s), RunningService(site.path, state) as service:
        service.wait_for_samples(len(values))
        assert service.command("status").stdout
    np.testing.assert_array_equal(stored_rows(state, site)[1], time_s)
    for ours, calm in zip(stored_metres(state), stored_metres(tmp_path / "calm"), strict=True):
        ours, calm = ours.metre.stretch, calm.metre.stretch
        assert (ours.from_m, ours.complete) == (calm.from_m, calm.complete)
        assert ours.core == pytest.approx(calm.core, rel=0.005)

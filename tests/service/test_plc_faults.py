"""A PLC that is off, restarts, goes quiet, talks nonsense or freezes."""

import json

import numpy as np

from edge_runtime.boring.progress import UNRECORDED, Timeline
from edge_runtime.store import connection, reading
from edge_runtime.store.status_file import read_report
from tests.support.plc import CHANNELS, MockPlc
from tests.support.recording import record
from tests.support.runs import (
    drive_site,
    install_model,
    results,
    short_drive,
    stored_metres,
    stored_rows,
)
from tests.support.service import RunningService, stored_samples


def test_whatever_the_link_does_the_rows_that_arrive_give_the_undisturbed_result(tmp_path):
    site = drive_site(tmp_path / "site", timeout_s=0.5)
    time_s, values = short_drive(length_m=5.3)
    plc, state = MockPlc(site, values, time_s), tmp_path / "state"

    def lose_polls():
        before = service.wait(lambda: read_report(state)).lost_polls
        service.wait(lambda: read_report(state).lost_polls >= before + 2, "lost polls")

    def resume(action):
        served = plc.rows_served
        action()
        service.wait(lambda: plc.rows_served > served + 20, "polling to resume")

    with RunningService(site.path, state) as service:
        service.wait_for_event("plc_unreachable")
        service.wait(lambda: read_report(state))
        resume(plc.start)
        try:
            plc.stop()
            lose_polls()
            resume(plc.start)
            for mode in ("silent", "garbage", "short"):
                plc.mode = mode
                lose_polls()
                resume(lambda: setattr(plc, "mode", "normal"))
            plc.mode, served = "slow", plc.rows_served
            service.wait(lambda: plc.rows_served >= served + 3)
            plc.mode = "normal"
            service.wait(lambda: stored_rows(state, site)[1][-1] == time_s[-1], "the last row")
        finally:
            plc.stop()
        service.stop()

    _, arrived_s, _ = stored_rows(state, site)
    arrived = np.isin(time_s, arrived_s)
    assert arrived.sum() == len(arrived_s) >= len(time_s) - 30
    record(site, tmp_path / "calm", time_s[arrived], values[arrived])
    assert results(state) == results(tmp_path / "calm")
    assert len(stored_metres(state)) == 5


def test_nan_and_infinity_are_no_values_and_a_gap_stays_a_gap(tmp_path):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    time_s, values = short_drive(length_m=4.3)
    values[100:103, 3], values[150:152, 4], values[200, 1:] = np.nan, np.inf, -np.inf
    heard = np.r_[:400, 700 : len(time_s)]
    with MockPlc(site, values[heard], time_s[heard]), RunningService(site.path, state) as service:
        service.wait_for_samples(len(heard))
        service.wait_for_event("ground_unrecorded")

    _, stored_s, stored = stored_rows(state, site)
    np.testing.assert_array_equal(stored_s, time_s[heard])
    assert np.isnan(stored[[100, 150, 200], [3, 4, 5]]).all()
    metres = [shown.metre.stretch for shown in stored_metres(state)]
    assert [metre.complete for metre in metres][1:] == [False, False, True]
    assert all(abs(metre.core[0] / 15000 - 1) < 0.01 for metre in metres)
    with connection.connect(state) as db:
        by_phase = Timeline(reading.spans(db, time_s[0], time_s[-1])).seconds(time_s[0], time_s[-1])
    assert by_phase.pop(UNRECORDED) == 301
    assert sum(by_phase.values()) == len(heard) - 2
    assert max(by_phase, key=by_phase.get) == "steady"


def test_a_plc_that_freezes_while_boring_adds_nothing_even_after_a_restart(tmp_path):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    time_s, values = (part[:400] for part in short_drive())
    record(site, tmp_path / "calm", time_s, values)
    with MockPlc(site, values, time_s), RunningService(site.path, state) as service:
        service.wait_for_event("plc_frozen")
        service.kill()
        service.start()
        service.wait_for_event("plc_frozen", count=2)
        service.wait(lambda: json.loads(service.command("status", "--json").stdout)["faults"])
        status = json.loads(service.command("status", "--json").stdout)
        service.stop()
    assert status["samples"] == stored_samples(state) == 400
    assert "stands still" in status["faults"][0]
    assert results(state) == results(tmp_path / "calm")


def test_a_refused_address_is_named_and_costs_only_its_channel(tmp_path):
    site = drive_site(tmp_path / "site", CHANNELS + "oil,,,16,float32\n")
    time_s, values = short_drive(length_m=1.3)
    values = np.column_stack([values, np.full(len(values), 45.0)])
    with MockPlc(site, values, time_s) as plc:
        plc.refuse("oil")
        with RunningService(site.path, tmp_path / "state") as service:
            assert service.wait_for_event("channels_refused").details["channels"] == "oil"
            service.wait(lambda: stored_metres(service.state_dir), "a metre")
            plc.refuse()
            service.wait_for_event("channels_answer")


def test_shifted_addresses_raise_a_fault_that_outlasts_a_restart_and_withholds_estimates(tmp_path):
    site = drive_site(tmp_path / "site", CHANNELS + "penetration,penetration,mm/rev,16,float32\n")
    state = tmp_path / "state"
    install_model(site, state)
    time_s, values = short_drive(length_m=4.3)
    values = np.column_stack([values, values[:, 6] / 12])
    values[400:, 7] *= 3
    with MockPlc(site, values[:1000], time_s[:1000]), RunningService(site.path, state) as service:
        service.wait_for_samples(1000)
        service.stop()
        service.start()
        service.wait(lambda: "disagree" in service.command("status", "--json").stdout)
        fault = service.wait(
            lambda: [f for f in read_report(state).faults if f.code == "speed_disagrees"]
        )
    assert fault[0].details["channel"]
    first, *_, last = stored_metres(state)
    assert first.estimate.numbers and not first.channel_fault
    assert last.channel_fault and not last.estimate.numbers and last.estimate.rock_class is None
    assert last.estimate.withheld["ucs_mpa"].code == "channel_fault"


def test_time_mapped_to_a_constant_register_is_told_apart_from_a_frozen_plc(tmp_path):
    site = drive_site(tmp_path / "site", poll_interval_s=0.05, frozen_after_s=1.5)
    time_s, values = (part[60:] for part in short_drive())
    with (
        MockPlc(site, values, np.full(len(values), time_s[0])),
        RunningService(site.path, tmp_path / "state") as service,
    ):
        assert service.wait_for_event("plc_clock_constant").details == {"channel": "time"}

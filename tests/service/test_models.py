"""The running service and its model."""

import re

import numpy as np

from edge_runtime.models.installed import InstalledModels
from edge_runtime.store import reading
from edge_runtime.store.connection import connect
from edge_runtime.store.status_file import read_report
from tests.support.plc import MockPlc
from tests.support.recording import record
from tests.support.runs import (
    drive_site,
    install_model,
    plain,
    short_drive,
    signed_model,
    stored_metres,
)
from tests.support.service import RunningService, stored_events

TIME_S, VALUES = short_drive(length_m=4.3)

# tbm-edge, with one of the model's methods replaced.
WITH_CHANGED = """
import time
from edge_runtime.models import inference
from edge_runtime.models import installed
load = installed.InstalledModels.load_active
{}
from edge_runtime.cli import main
main()
"""


def serve(service, site, first, end):
    with MockPlc(site, VALUES[first:end], TIME_S[first:end]):
        service.wait_for_samples(end)


def test_a_new_model_and_a_mapping_are_taken_up_and_rewrite_nothing(tmp_path):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    with RunningService(site.path, state) as service:
        serve(service, site, 0, 400)
        service.command("model", "install", signed_model(site, 1))
        service.wait_for_event("model_running")
        serve(service, site, 400, 650)
        install_model(site, state, serial=2)
        service.wait_for_event("model_running", count=2)
        mapping = {"kind": "mapping", "from_m": 100, "to_m": 102, "rock_class": "II"}
        wrong = service.api("notes", mapping)["id"]
        right = service.api("notes", mapping | {"rock_class": "IV", "replaces": wrong})["id"]
        serve(service, site, 650, 900)
        service.api("notes", {"kind": "withdrawn", "replaces": right})
        serve(service, site, 900, len(VALUES))
        service.command("export", "--out", tmp_path / "metres.csv")

    first, *estimates = [shown.estimate for shown in stored_metres(state)]
    assert (first.model, first.starter) == (0, True)
    assert [(e.model, e.used_mapping) for e in estimates] == [(1, False), (2, True), (2, False)]
    with connect(state) as db:
        assert [note.rock_class for note in reading.note_history(db, 1)] == ["II", "IV", None]
        assert reading.notes(db) == []
    table = np.genfromtxt(tmp_path / "metres.csv", delimiter=",", names=True)
    np.testing.assert_array_equal(table["model"], [0, 1, 2, 2, 2])
    assert table["complete"][-1] == 0


def test_with_no_model_the_starter_gives_a_chance_and_after_a_mapping_the_class(tmp_path):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    time_s, values = short_drive(length_m=3.3)
    sized = re.sub(r"(?m)^(diameter_m|cutters) .*\n", "", site.path.read_text())
    site.path.write_text(sized.replace("[machine]", "[machine]\ndiameter_m = 5.5\ncutters = 56"))
    with RunningService(site.path, state) as service:
        with MockPlc(site, values[:400], time_s[:400]):
            service.wait_for_samples(400)
        service.api("notes", {"kind": "mapping", "from_m": 100, "to_m": 101, "rock_class": "II"})
        with MockPlc(site, values[400:], time_s[400:]):
            service.wait_for_samples(len(values))
    first, *_, last = [shown.estimate for shown in stored_metres(state)]
    assert first.starter and 0 < first.weak_chance < 1 and first.rock_class is None
    assert (last.starter, last.rock_class, last.numbers) == (True, "II", {})


def test_a_metre_that_ends_while_the_model_loads_still_gets_its_estimate(tmp_path):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    record(site, state, TIME_S[:250], VALUES[:250])
    install_model(site, state)
    slow = "installed.InstalledModels.load_active = lambda *a: time.sleep(3) or load(*a)"
    with RunningService(site.path, state, program=("-c", WITH_CHANGED.format(slow))) as service:
        serve(service, site, 250, 400)
    assert [shown.estimate.model for shown in stored_metres(state)] == [1]


def test_a_model_that_is_still_loading_is_not_called_missing(tmp_path):
    site, state, gate = drive_site(tmp_path / "site"), tmp_path / "state", tmp_path / "gate"
    install_model(site, state)
    gate.touch()
    held = f"""
import os
def load_active(*given):
    while os.path.exists({str(gate)!r}):
        time.sleep(0.05)
    return load(*given)
installed.InstalledModels.load_active = load_active
"""
    with (
        MockPlc(site, VALUES, TIME_S, speed=1),
        RunningService(site.path, state, program=("-c", WITH_CHANGED.format(held))) as service,
    ):
        service.wait(lambda: "model_loading" in service.api("now")["conditions"])
        gate.unlink()
        service.wait(lambda: service.api("now")["model"])
        now = service.api("now")
    assert not now["model_loading"]
    assert not {"model_loading", "no_model"} & set(now["conditions"])


def test_with_a_damaged_model_recording_goes_on_and_installing_it_again_mends_it(tmp_path):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    install_model(site, state)
    installed = InstalledModels(state)
    installed.path_of(installed.index().active).write_bytes(b"damaged")
    with RunningService(site.path, state) as service:
        serve(service, site, 0, 650)
        assert "damaged" in service.wait_for_event("model_failed").text
        install_model(site, state)
        service.wait_for_event("model_running")
        serve(service, site, 650, len(VALUES))
    record(site, tmp_path / "calm", TIME_S, VALUES)
    ours, calm = stored_metres(state), stored_metres(tmp_path / "calm")
    assert plain([one.metre.stretch for one in ours]) == plain([one.metre.stretch for one in calm])
    assert [shown.estimate.model == 0 for shown in ours] == [True, True, False, False]


def test_when_inference_fails_recording_and_the_indices_go_on(tmp_path):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    install_model(site, state)
    broken = "run = inference.Graph.run; inference.Graph.run = lambda g, rows: run(g, rows[0])"
    with RunningService(site.path, state, program=("-c", WITH_CHANGED.format(broken))) as service:
        serve(service, site, 0, 650)
        service.wait(lambda: "model_failed" in [f.code for f in read_report(state).faults])
    metres = stored_metres(state)
    assert len(metres) == 2 and all(shown.metre.indices["tpi"] > 0 for shown in metres)
    assert {shown.estimate.withheld["ucs_mpa"].code for shown in metres} == {"model_failed"}
    assert [event.code for event in stored_events(state)].count("model_failed") == 1

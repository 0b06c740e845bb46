"""status, export and new-drive, and site files that change mid-drive."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from edge_runtime.cli import main
from edge_runtime.store import schema
from edge_runtime.store.export import write_export
from edge_runtime.store.export_reader import read_exports, read_samples
from edge_runtime.store.notes import Note
from tests.support.plc import CHANNELS, MockPlc
from tests.support.recording import record
from tests.support.runs import drive_site, plain, short_drive, stored_metres
from tests.support.service import RunningService

TIME_S, VALUES = short_drive()


def edge(site, state, *words):
    arguments = [*map(str, words), "--site", str(site.path), "--state", str(state)]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def exported(site, state, *words):
    result = edge(site, state, "export", "--out", site.resolve("out.csv"), *words)
    assert result.exit_code == 0, result.output
    return np.genfromtxt(site.resolve("out.csv"), delimiter=",", names=True, ndmin=1)


def test_before_any_run_status_says_so_and_nothing_is_created(tmp_path):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    status = edge(site, state, "status")
    assert status.exit_code == 0 and "not running" in status.output
    for words in (["export", "--out", tmp_path / "x.csv"], ["new-drive"]):
        result = edge(site, state, *words)
        assert result.exit_code == 1 and "nothing has been recorded" in result.stderr
    assert not state.exists()


def test_status_and_export_read_a_stopped_service_and_leave_its_folder_as_it_was(tmp_path):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    record(site, state, TIME_S, VALUES)
    before = {path: path.read_bytes() for path in state.iterdir()}
    status = json.loads(edge(site, state, "status", "--json").stdout)
    assert (status["running"], status["samples"]) == (False, len(VALUES))
    assert status["metres_by_drive"] == {"1": 3}
    assert "3 metres finished" in edge(site, state, "status").stdout
    assert exported(site, state)["complete"].tolist() == [1, 1, 1, 0]
    assert edge(site, state, "export", "--out", schema.database_path(state)).exit_code == 1
    assert "Give one of: 1" in edge(site, state, "export", "--out", "x.csv", "--drive", 5).stderr
    assert {path: path.read_bytes() for path in state.iterdir()} == before


@pytest.mark.parametrize("running", [True, False])
def test_a_new_drive_starts_from_nothing_and_keeps_the_old_one(tmp_path, running):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    record(site, state, TIME_S, VALUES, [Note("mapping", 100.0, 101.0, "II")])
    before = exported(site, state)
    time_s, values = short_drive(length_m=1.3, chainage_m=5000)
    record(site, tmp_path / "calm", time_s + 1e5, values)

    if not running:
        assert "Drive 2" in edge(site, state, "new-drive").stdout
    with RunningService(site.path, state) as service:
        if running:
            assert "Drive 2" in service.command("new-drive").stdout
        with MockPlc(site, values, time_s + 1e5):
            service.wait_for_samples(len(VALUES) + len(values))
        assert service.api("notes")["notes"] == []
        assert "running; the screen" in service.command("status").stdout

    assert plain(stored_metres(state)) == plain(stored_metres(tmp_path / "calm"))
    assert exported(site, state, "--drive", 1).tobytes() == before.tobytes()
    old, new = read_exports([write_export(state, site, tmp_path).folder])
    assert (len(old.metres), len(old.notes), len(new.metres), len(new.notes)) == (4, 1, 2, 0)


def test_channels_changed_mid_metre_leave_earlier_data_under_its_own_names(tmp_path):
    state = tmp_path / "state"
    site = drive_site(tmp_path / "site", CHANNELS + "oil,,,16,float32\n")
    with_oil = np.column_stack([VALUES, np.full(len(VALUES), 45.0)])
    record(site, tmp_path / "calm", TIME_S, with_oil)
    with MockPlc(site, with_oil[:420], TIME_S[:420]), RunningService(site.path, state) as service:
        service.wait_for_samples(420)

    header, *rows = CHANNELS.splitlines()
    site = drive_site(tmp_path / "site", "\n".join([header, "water,,,30,int16", *rows]))
    assert len(exported(site, state)) == 2
    with_water = np.column_stack([np.full(len(VALUES), 7.0), VALUES])
    with MockPlc(site, with_water[420:], TIME_S[420:]), service:
        service.wait_for_samples(len(VALUES))
        service.wait_for_event("setup_changed")

    for ours, calm in zip(stored_metres(state), stored_metres(tmp_path / "calm"), strict=True):
        np.testing.assert_array_equal(ours.metre.stretch.core, calm.metre.stretch.core)
    folder = write_export(state, site, tmp_path).folder

    def named(setup, numbers):
        return dict(zip((channel.name for channel in setup.channels), numbers, strict=True))

    means = [named(s, shown.metre.stretch.means) for s, shown in read_exports([folder])[0].metres]
    assert [(m.get("oil"), m.get("water")) for m in means[:2]] == [(45, None), (None, 7)]
    first, *_, last = (named(setup, values[0]) for _, setup, _, values in read_samples([folder]))
    assert (first["oil"], last["water"]) == (45, 7)


def test_what_root_leaves_in_the_folder_belongs_to_the_services_user(tmp_path):
    owner = 12345 if os.geteuid() == 0 else os.geteuid()
    site = drive_site(tmp_path / "site")
    with tempfile.TemporaryDirectory() as folder:  # unlike tmp_path, others may enter its parent
        state = Path(folder)
        with MockPlc(site, VALUES[:400], TIME_S[:400]), RunningService(site.path, state) as service:
            service.wait_for_samples(400)
        (state / f"{schema.FILE_NAME}-shm").unlink()
        for path in (state, *state.rglob("*")):
            os.chown(path, owner, -1)
        for words in (["status"], ["export", "--out", tmp_path / "x.csv"], ["new-drive"]):
            service.command(*words)
            assert {path.stat().st_uid for path in state.rglob("*")} == {owner}, words
        with schema.database_path(state).open("r+b") as file:
            file.write(bytes(100))
        assert "2 metres" in service.command("recover").stdout
        assert {path.stat().st_uid for path in state.rglob("*")} == {owner}

"""SIGKILL at 200 moments, against a run that was left alone."""

import random
import signal
import time
from collections import Counter

import numpy as np
import pytest

from edge_runtime.models.installed import InstalledModels
from edge_runtime.models.keys import load_signing_key
from edge_runtime.store import connection, damage, reading
from edge_runtime.store.export_reader import read_exports, read_samples
from edge_runtime.usb import layout
from tests.support.forks import Forks
from tests.support.plc import MockPlc
from tests.support.recording import record
from tests.support.runs import (
    drive_site,
    install_model,
    plain,
    results,
    short_drive,
    signed_model,
    stored_metres,
    stored_rows,
)
from tests.support.service import RunningService, stored_samples, wait_until

# Where the service dies: how often, the function, and the most calls into it.
SERVICE_DEATHS = {
    "anywhere": (70, None, 0),
    "starting": (10, "edge_runtime.store.database:Database.open", 400),
    "commit": (25, "edge_runtime.store.database:Database.commit", 700),
    "metre": (15, "edge_runtime.store.batch:insert_metre", 60),
    "pack": (20, "edge_runtime.store.raw:pack_fresh", 250),
    "prune": (20, "edge_runtime.store.raw:prune", 120),
}
COMMAND_DEATHS = {
    "export": (20, "edge_runtime.store.export:write_export", 6000),
    "install": (20, "edge_runtime.models.installed:InstalledModels.switch", 500),
}
KILLED = -signal.SIGKILL


def without_serials(found):
    for shown in found["metres"]:
        assert shown["estimate"].pop("model")
    return found


class KilledService:
    """After each death the PLC goes back to the first lost row, so the results must be equal."""

    def __init__(self, folder, forks):
        self.site = drive_site(folder / "site", more="[storage]\nraw_budget_mb = 0.02\n")
        self.state, self.stick, self.forks = folder / "state", folder / "stick", forks
        self.places = "--site", self.site.path, "--state", self.state
        self.time_s, self.values = short_drive(length_m=1.7, strokes=60)
        self.random, self.serial = random.Random(7), 1
        install_model(self.site, self.state)
        (self.stick / layout.FOLDER).mkdir(parents=True)
        request = layout.sign_request(load_signing_key(self.site.resolve("site.key")))
        (self.stick / layout.COLLECT_REQUEST).write_bytes(request)

    def live_and_die(self, kind):
        first = stored_samples(self.state)
        metres_before = plain(stored_metres(self.state)) if first else []
        with MockPlc(self.site, self.values[first:], self.time_s[first:]) as plc:
            _, place, most_calls = SERVICE_DEATHS.get(kind, SERVICE_DEATHS["anywhere"])
            calls = self.random.randint(0, most_calls)
            pid = self.forks.start("run", *self.places, die_in=place, after_calls=calls)
            rows = self.random.randint(1, 40)
            if kind in COMMAND_DEATHS:
                wait_until(lambda: stored_samples(self.state) > first, "a commit")
                self.kill_command(kind)
            if place and kind != "starting":
                assert wait_until(lambda: self.forks.ended(pid), kind) == KILLED
            else:
                status = None
                while plc.rows_served < rows and (status := self.forks.ended(pid)) is None:
                    time.sleep(self.random.random() * 0.003)
                assert (status or self.forks.kill(pid)) == KILLED
        assert 0 <= first + plc.rows_served - stored_samples(self.state) <= 5, kind
        if first:
            assert plain(stored_metres(self.state))[: len(metres_before)] == metres_before

    def kill_command(self, kind):
        _, place, most_calls = COMMAND_DEATHS[kind]
        while True:
            self.serial += kind == "install"
            words = ["usb", self.stick]
            if kind == "install":
                words = ["model", "install", signed_model(self.site, self.serial)]
            calls = self.random.randint(0, most_calls)
            pid = self.forks.start(*words, *self.places, die_in=place, after_calls=calls)
            status = self.forks.ended(pid, wait=True)
            assert InstalledModels(self.state).load_active(self.site)
            if status == KILLED:
                return
            assert status == 0  # it ended before its time: again, and sooner
            most_calls //= 2


def test_two_hundred_kills_lose_and_double_nothing(tmp_path):
    with Forks(tmp_path / "log") as forks:
        story = KilledService(tmp_path, forks)
        site, state = story.site, story.state
        deaths = Counter({k: v[0] for k, v in (SERVICE_DEATHS | COMMAND_DEATHS).items()})
        assert deaths.total() == 200
        for kind in story.random.sample(list(deaths.elements()), deaths.total()):
            story.live_and_die(kind)
        assert forks.ended(forks.start("usb", story.stick, *story.places), wait=True) == 0

    count = stored_samples(state)
    install_model(site, tmp_path / "calm")
    record(site, tmp_path / "calm", story.time_s[:count], story.values[:count])
    found = without_serials(results(state))
    assert len(found["metres"]) >= 8
    assert found == without_serials(results(tmp_path / "calm"))
    assert not damage.is_damaged(state, thoroughly=True)
    assert not damage.set_aside_folders(state)

    numbers, times_s, _ = stored_rows(state, site)
    assert 0 < numbers[0] < count, "the oldest were pruned"
    np.testing.assert_array_equal(times_s, story.time_s[numbers[0] : count])

    folders = list((story.stick / layout.EXPORTS).iterdir())
    (drive,) = read_exports(folders)
    exported = plain([shown for _, shown in drive.metres])
    assert exported[: len(found["metres"])] == plain(stored_metres(state))
    exported_s = np.concatenate([times for _, _, times, _ in read_samples(folders)])
    assert (np.diff(exported_s) > 0).all()
    assert set(times_s) <= set(exported_s)


def test_the_metre_in_progress_and_acknowledged_notes_go_on_while_the_machine_does(tmp_path):
    site = drive_site(tmp_path / "site")
    time_s, values = short_drive(length_m=4.3)
    record(site, tmp_path / "calm", time_s, values)
    state, acknowledged = tmp_path / "state", []

    with MockPlc(site, values, time_s), RunningService(site.path, state) as service:
        for kill in range(1, 4):
            service.wait_for_samples(150 * kill)
            note = {"kind": "remark", "from_m": 100, "text": f"before kill {kill}"}
            acknowledged.append((service.api("notes", note)["id"], note["text"]))
            service.kill()
            service.start()
        service.wait(lambda: stored_rows(state, site)[1][-1] == time_s[-1], "the last row")

    with connection.connect(state) as db:
        assert [(note.id, note.text) for note in reading.notes(db)] == acknowledged
    assert len(time_s) - stored_samples(state) <= 3 * 5
    for ours, calm in zip(stored_metres(state), stored_metres(tmp_path / "calm"), strict=True):
        ours, calm = ours.metre.stretch, calm.metre.stretch
        assert (ours.from_m, ours.complete) == (calm.from_m, calm.complete)
        assert ours.core == pytest.approx(calm.core, rel=0.002)

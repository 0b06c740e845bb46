import errno
import os
import re
from typing import get_args

import numpy as np
import pytest
from click.testing import CliRunner
from nacl.signing import SigningKey

from edge_runtime.common.events import Event
from edge_runtime.models import install
from edge_runtime.models.refusal import ModelRefused, Reason
from edge_runtime.site.baseline import load_baseline
from edge_runtime.store.export_reader import read_samples
from edge_runtime.store.inbox import take_messages
from edge_runtime.usb import layout, messages
from edge_runtime.usb.visit import MAX_MODELS
from tests.support.deployment import Deployment
from tests.support.recording import record
from tests.vm.small_site import scripted_log
from trainer.cli import commands

MACHINERY = r"[/\\`_]|--|tbm-|\.tbm|\d{7}"  # a path, flag, command, file name or serial


class Port(Deployment):
    def __init__(self, folder):
        super().__init__(folder)
        self.stick = folder / "stick"
        self.stick.mkdir()

    def prepare(self, *options):
        words = ["stick", self.stick, "--key", self.key_path, *options]
        return CliRunner().invoke(commands, list(map(str, words)), catch_exceptions=False)

    def plug(self):
        """What the screen is told: each code, with its reason if it has one."""
        take_messages(self.state)
        status = self.edge("usb", self.stick).exit_code
        told = [event for event in take_messages(self.state) if isinstance(event, Event)]
        assert status == (0 if all(event.level == "info" for event in told) else 3)
        assert [event.text for event in told if re.search(MACHINERY, event.text)] == []
        return [f"{event.code} {event.details.get('reason', '')}".strip() for event in told]

    def on_stick(self):
        return sorted(self.stick.rglob("*"))


@pytest.fixture
def pc(tmp_path, monkeypatch):
    monkeypatch.setattr(install, "run_trial", lambda *_: None)  # tested with `model install`
    return Port(tmp_path)


def test_a_model_is_taken_once_and_the_stick_receives_nothing(pc):
    pc.prepare("--model", pc.bundle(1))
    pc.prepare("--model", pc.bundle(2))
    before = pc.on_stick()
    assert len(list(pc.stick.rglob("*.tbmmodel"))) == 1
    assert pc.plug() == ["model_installed"]
    assert pc.plug() == ["model_unchanged"]
    assert (pc.installed.active_serial(), pc.on_stick()) == (2, before)


def test_a_holiday_stick_receives_nothing(pc):
    (pc.stick / "beach.jpg").touch()
    assert pc.plug() == ["usb_nothing"]
    assert pc.on_stick() == [pc.stick / "beach.jpg"]


def test_a_model_dropped_on_the_stick_by_hand_counts(pc):
    pc.bundle(1).rename(pc.stick / "模型 (2).TBMMODEL")
    (pc.stick / "._model.tbmmodel").write_text("left by macOS")
    assert pc.plug() == ["model_installed"]


def test_one_stick_serves_both_bores(pc):
    pc.prepare("--model", pc.bundle(2, machine="TEST"))
    assert pc.plug() == ["model_refused other_machine"]
    pc.prepare("--model", pc.bundle(1))
    assert len({path.name.lower() for path in pc.stick.rglob("*.tbmmodel")}) == 2
    assert pc.plug() == ["model_installed"]
    assert pc.installed.active_serial() == 1


def test_a_model_cut_short_is_refused(pc):
    pc.install(1)
    pc.prepare("--model", pc.bundle(2))
    os.truncate(next(pc.stick.rglob("*.tbmmodel")), 500)
    assert pc.plug() == ["model_refused damaged"]
    assert pc.installed.active_serial() == 1


@pytest.mark.parametrize("how", ["rollback", "allow-older"])
def test_a_stick_left_in_the_port_does_not_undo_the_keyboard(pc, how):
    pc.install(1)
    pc.prepare("--model", newer := pc.bundle(2))
    assert pc.plug() == ["model_installed"]
    words = ["rollback"] if how == "rollback" else ["install", "--allow-older", pc.bundle(1)]
    assert pc.edge("model", *words).exit_code == 0
    assert pc.plug() == ["model_refused rolled_back"]
    assert pc.installed.active_serial() == 1
    assert pc.edge("model", "install", newer).exit_code == 0
    assert pc.plug() == ["model_unchanged"]


def test_a_stick_cannot_bring_an_older_model(pc):
    pc.install(2)
    pc.prepare("--model", pc.bundle(1))
    assert pc.plug() == ["model_refused older"]


def test_a_machine_without_its_key_says_so(pc):
    pc.prepare("--model", pc.bundle(1))
    (pc.folder / "site.pub").unlink()
    assert pc.plug() == ["model_refused no_keys"]


def test_too_many_models_are_refused_unread(pc):
    for number in range(MAX_MODELS + 1):
        (pc.stick / f"{number}.tbmmodel").touch()
    assert pc.plug() == ["usb_failed too_many"]


def test_links_and_pipes_are_not_opened(pc):
    (pc.stick / "link.tbmmodel").symlink_to(pc.bundle(1))
    os.mkfifo(pc.stick / "pipe.tbmmodel")
    (pc.stick / layout.FOLDER).symlink_to(pc.folder)
    assert pc.plug() == ["model_refused unreadable"] * 2


@pytest.mark.parametrize("request_", [b"", b"\xff{", layout.sign_request(SigningKey(bytes(32)))])
def test_only_a_trusted_request_is_answered(pc, request_):
    pc.prepare("--collect")
    (pc.stick / layout.COLLECT_REQUEST).write_bytes(request_)
    before = pc.on_stick()
    assert pc.plug() == ["usb_request_refused"]
    assert pc.on_stick() == before


@pytest.mark.parametrize("link", [layout.EXPORTS, layout.EXPORTS / "deep/down"])
def test_an_export_is_not_led_off_the_stick(pc, link):
    pc.prepare("--collect")
    (elsewhere := pc.folder / "elsewhere").mkdir()
    (pc.stick / link).parent.mkdir(parents=True, exist_ok=True)
    (pc.stick / link).symlink_to(elsewhere)
    assert pc.plug() == ["usb_exporting", "usb_export_failed other"]
    assert "holds a link" in pc.edge("usb", pc.stick).stderr
    assert not list(elsewhere.iterdir())


def test_a_collect_stick_before_the_first_recording_says_so(pc):
    pc.prepare("--collect")
    assert pc.plug() == ["usb_exporting", "usb_export_failed no_recording"]


def test_broken_site_files_are_named_at_the_terminal_and_not_in_the_banner(pc):
    pc.prepare("--collect")
    pc.site.path.write_text("[machine")
    assert pc.plug() == ["usb_failed other"]
    assert str(pc.site.path) in pc.edge("usb", pc.stick).stderr


@pytest.mark.parametrize("reason", get_args(Reason))
def test_a_refusal_keeps_its_machinery_for_diagnostics(reason):
    event = messages.model_refused(ModelRefused(reason, "a.tbmmodel", "Use `tbm-edge --help`."))
    assert not re.search(MACHINERY, event.text)
    assert event.details["cause"] == "a.tbmmodel: Use `tbm-edge --help`."


def test_a_full_stick_is_named():
    event = messages.export_failed(OSError(errno.ENOSPC, "No space left on device"))
    assert (event.details["reason"], "The stick is full" in event.text) == ("full", True)


def test_the_office_puts_no_damaged_model_on_a_stick(pc):
    os.truncate(path := pc.bundle(1), 500)
    assert "cut short" in pc.prepare("--model", path, "--collect").stderr
    assert pc.prepare().exit_code == 2
    assert pc.on_stick() == []


def test_a_collect_request_receives_what_the_stick_lacks(pc):
    time_s, values = scripted_log(strokes=1)
    pc.prepare("--model", pc.bundle(1), "--collect")
    half = len(time_s) // 2
    for part, model in ((slice(half), "model_installed"), (slice(half, None), "model_unchanged")):
        record(pc.site, pc.state, time_s[part], values[part])
        assert pc.plug() == [model, "usb_exporting", "usb_exported"]
    held = [times_s for _, _, times_s, _ in read_samples((pc.stick / layout.EXPORTS).iterdir())]
    assert np.array_equal(np.concatenate(held), time_s)


def test_a_refused_model_does_not_stop_the_export(pc):
    record(pc.site, pc.state, *scripted_log(strokes=1))
    pc.prepare("--model", pc.bundle(1, machine="twin"), "--collect")
    assert pc.plug() == ["model_refused other_machine", "usb_exporting", "usb_exported"]


def test_a_baseline_reaches_its_own_machine_only_if_it_is_whole(pc):
    table = pc.folder / "tender.csv"
    table.write_text("from_m,to_m,rock_class\n100,150,II\n150,160,IV\n")
    assert "--site" in pc.prepare("--baseline", table).stderr
    assert pc.prepare("--baseline", table, "--site", pc.site.path).exit_code == 0
    (file,) = pc.stick.rglob("*.tbmbaseline")
    sound = file.read_bytes()
    file.write_bytes(sound[:-9])
    assert (pc.plug(), load_baseline(pc.site, pc.state)) == (["baseline_refused damaged"], [])
    file.write_bytes(sound)
    assert pc.plug() == ["baseline_installed"]
    assert [one.rock_class for one in load_baseline(pc.site, pc.state)] == ["II", "IV"]
    pc.site.path.write_text(pc.site.path.read_text().replace('"test"', '"other"'))
    assert pc.plug() == ["usb_failed other_machine"]

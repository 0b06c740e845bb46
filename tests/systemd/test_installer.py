"""The installer's checks. Its changes to a PC are tested in a guest: see tests/vm."""

import hashlib
import importlib
import json
import re
from pathlib import Path

import pytest

ATOM = "flags\t\t: fpu cx16 lahf_lm pni ssse3 sse4_1 sse4_2 popcnt aes\n"


@pytest.fixture
def checks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "systemd" / "installer")
    return importlib.import_module("checks")


@pytest.fixture
def kit(tmp_path):
    files = {"wheels/a.whl": b"wheel", "site/site.toml": b"site"}
    for name, data in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(data)
    hashes = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    listing = {"version": "1", "pythons": ["2.7"], "files": hashes}
    (tmp_path / "kit.json").write_text(json.dumps(listing))
    return tmp_path


def test_an_atom_without_avx_will_do(checks):
    assert checks.cpu_faults("x86_64", ATOM) == []


def test_an_older_or_other_processor_is_named(checks):
    assert "lacks sse4_2" in checks.cpu_faults("x86_64", ATOM.replace("sse4_2", ""))[0]
    assert "aarch64" in checks.cpu_faults("aarch64", "")[0]


def test_all_faults_are_named_at_once(checks, kit, monkeypatch):
    monkeypatch.setattr(checks, "PROGRAM_BYTES", 10**18)
    monkeypatch.setenv("PATH", str(kit))
    with pytest.raises(checks.InstallError) as error:
        checks.check_pc(checks.read_kit(kit), kiosk=True)
    for words in ("the kit is for 2.7", "/opt/tbm-edge needs", "package udev", "package cage"):
        assert words in str(error.value)


@pytest.mark.parametrize("name", ["wheels/a.whl", "kit.json"])
def test_a_kit_that_was_copied_badly_is_refused(checks, kit, name):
    (kit / name).write_bytes((kit / name).read_bytes()[:-1])
    with pytest.raises(checks.InstallError, match=f"{name} is missing or damaged"):
        checks.read_kit(kit)


def test_the_kits_site_files_may_be_edited(checks, kit):
    (kit / "site/site.toml").write_text("another address")
    assert "site/site.toml" in checks.read_kit(kit).files


class FakePc:
    """Keeps each command with what held when it ran, and fails those that hold `failing`."""

    def __init__(self, steps, folder, monkeypatch, failing, screen_fault=None):
        self.steps, self.failing, self.screen_fault, self.log = steps, failing, screen_fault, []
        self.after_trial = []  # at each start of the service
        self.old = folder / "RELEASES/old"
        self.old.mkdir(parents=True)
        for name in ("RELEASES", "CURRENT", "COMMAND", "SITE", "STATE"):
            monkeypatch.setattr(steps, name, folder / name)
        monkeypatch.setattr(steps, "TRIAL_OVERRIDE", folder / "unit.d/trial.conf")
        monkeypatch.setattr(steps, "AFTER_TRIAL", folder / "lasting.d/after-trial.conf")
        monkeypatch.setattr(steps, "TRIAL_S", 0)
        monkeypatch.setattr(steps.os, "sync", lambda: None)
        for name in ("check_pc", "build_release", "_prepare_state_and_site", "_place_units"):
            monkeypatch.setattr(steps, name, lambda *_: None)
        for module in (steps, importlib.import_module("host")):
            monkeypatch.setattr(module, "run", self.run)
        steps.CURRENT.symlink_to(self.old)
        steps.SITE.touch()

    def run(self, *command):
        steps, line = self.steps, " ".join(map(str, command))
        self.log.append((line, steps.CURRENT.resolve() == self.old, steps.TRIAL_OVERRIDE.exists()))
        if line == "systemctl restart tbm-edge.service" and steps.AFTER_TRIAL.exists():
            self.after_trial.append(steps.AFTER_TRIAL.read_text())
        if self.failing in line:
            raise steps.InstallError(self.failing)
        if "status --json" in line:
            return json.dumps({"screen_fault": self.screen_fault})
        return str(steps.STATE / "trial")

    def when(self, words):
        """For each such command: whether the old release was current, and a trial was set."""
        return [(old, on_trial) for line, old, on_trial in self.log if re.search(words, line)]


@pytest.mark.parametrize(
    ("failing", "screen_fault"),
    [("upgrade begin", None), ("status --json", None), ("nothing", "The page is dead.")],
)
def test_a_failed_trial_never_migrates_and_starts_the_old_release(
    checks, kit, monkeypatch, failing, screen_fault
):
    pc = FakePc(importlib.import_module("steps"), kit, monkeypatch, failing, screen_fault)
    with pytest.raises(checks.InstallError, match=screen_fault or failing):
        pc.steps.install(kit, kiosk=False)
    assert pc.when("upgrade keep") == []
    assert pc.when("^systemctl restart tbm-edge.service")[-1] == (True, False)
    assert len(pc.after_trial) == (0 if failing == "upgrade begin" else 2)
    assert all("upgrade give-back" in text for text in pc.after_trial)
    assert not pc.steps.AFTER_TRIAL.exists()
    assert list(pc.steps.RELEASES.iterdir()) == [pc.old]


@pytest.mark.parametrize("failing", ["nothing", "upgrade keep"])
def test_the_database_is_migrated_only_once_the_new_release_is_current(
    checks, kit, monkeypatch, failing
):
    pc = FakePc(importlib.import_module("steps"), kit, monkeypatch, failing)
    pc.steps.install(kit, kiosk=False)
    assert pc.when("upgrade keep") == [(False, True)]
    assert pc.when("^systemctl restart tbm-edge.service") == [(True, True), (False, False)]
    assert len(pc.after_trial) == 2 and not pc.steps.AFTER_TRIAL.exists()
    assert not pc.old.exists()

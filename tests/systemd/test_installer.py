"""The installer's checks. Its changes to a PC are tested in a guest: see tests/vm."""

import hashlib
import importlib
import json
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

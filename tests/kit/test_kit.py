"""Real pip, but on stand-ins for the pinned wheels, so that no index is needed."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from edge_runtime.models.keys import generate_keys
from tests.support.plc import write_site
from trainer.cli import commands
from trainer.kit.wheels import pack_runtime, write_wheel

ROOT = Path(__file__).parents[2]
PINS = [
    line.split("==")
    for line in (ROOT / "systemd/requirements.txt").read_text().splitlines()
    if not line.startswith("#")
]


@pytest.fixture
def index(tmp_path, monkeypatch):
    folder = tmp_path / "index"
    folder.mkdir()
    for name, version in PINS:
        stem = f"{name.replace('-', '_')}-{version}"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        write_wheel(folder, stem, {f"{stem}.dist-info/METADATA": metadata.encode()})
    numpy = next(folder.glob("numpy-*"))
    for tag in (
        "cp311-cp311-manylinux_2_28_x86_64",
        "cp312-cp312-manylinux_2_28_x86_64",
        "cp313-cp313-manylinux_2_28_x86_64",
        "cp314-cp314-manylinux_2_28_x86_64",
        "cp312-cp312-win_amd64",
    ):
        (folder / numpy.name.replace("py3-none-any", tag)).write_bytes(numpy.read_bytes())
    numpy.unlink()
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", folder.as_uri())
    return folder


def site_trusting(folder, key_name):
    generate_keys(folder)
    return write_site(folder, more=f"[models]\ntrusted_keys = ['{key_name}']\n")


def kit(*arguments):
    return CliRunner().invoke(commands, ["kit", *map(str, arguments)])


def test_a_kit_holds_every_wheel_and_the_site_but_no_private_key(tmp_path, index):
    out = tmp_path / "my kit"
    result = kit("--out", out, "--site", site_trusting(tmp_path / "site", "site.pub"))
    assert result.exit_code == 0, result.output
    wheels = [path.name for path in (out / "wheels").iterdir()]
    assert len(wheels) == len(PINS) + 4  # numpy for each Python, and tbm-edge
    assert not any("win_amd64" in name for name in wheels)
    assert sorted(path.name for path in (out / "site").iterdir()) == [
        "channels.csv",
        "site.pub",
        "site.toml",
    ]
    on_disk = {
        path.relative_to(out).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in out.rglob("*")
        if path.is_file() and path.name != "kit.json"
    }
    assert json.loads((out / "kit.json").read_text())["files"] == on_disk
    assert {"install.sh", "tbm-edge.service", "docs/install.md"} <= set(on_disk)
    helped = subprocess.run(["sh", out / "install.sh", "--help"], capture_output=True, text=True)
    assert "--kiosk" in helped.stdout, helped.stderr


def test_the_baseline_travels_and_a_password_does_not(tmp_path, index):
    site = shutil.copytree(ROOT / "firmware_config/opc-ua", tmp_path / "site")
    text = (site / "site.toml").read_text().replace("# username", "username")
    (site / "site.toml").write_text(text.replace("# password_file", "password_file"))
    (site / "opcua.password").write_text("secret")
    (site / "baseline.csv").write_text("from,to,class\n0,100,III\n")
    result = kit("--out", tmp_path / "kit", "--site", site, "--python", "3.11")
    assert "opcua.password" in result.stdout, result.output
    names = {path.name for path in (tmp_path / "kit/site").iterdir()}
    assert names == {"site.toml", "channels.csv", "baseline.csv"}
    wheels = {path.name.split("-")[0] for path in (tmp_path / "kit/wheels").iterdir()}
    assert wheels >= {"asyncua", "python_snap7", "plc_comm_slmp"}


def test_a_wheel_that_cannot_be_had_leaves_no_kit(tmp_path, index):
    next(index.glob("h11-*")).unlink()
    result = kit("--out", tmp_path / "kit")
    assert result.exit_code == 1
    assert "h11" in result.stderr
    assert not (tmp_path / "kit").exists()


@pytest.mark.parametrize(
    ("key_name", "words"),
    [("site.key", "must stay in the office"), ("../site/site.pub", "beside site.toml")],
)
def test_a_key_that_cannot_travel_is_refused(tmp_path, index, key_name, words):
    result = kit("--out", tmp_path / "kit", "--site", site_trusting(tmp_path / "site", key_name))
    assert result.exit_code == 1
    assert words in result.stderr


def test_a_folder_in_use_is_left_alone(tmp_path, index):
    assert "not empty" in kit("--out", index).stderr


def test_pip_installs_the_packed_runtime(tmp_path):
    pack_runtime(tmp_path)
    wheel, target = next(tmp_path.glob("*.whl")), tmp_path / "target"
    assert not any("trainer" in n or ".pyc" in n for n in zipfile.ZipFile(wheel).namelist())
    pip = [sys.executable, "-m", "pip", "--isolated", "install", "--no-index", "--no-deps"]
    subprocess.run([*pip, "--no-compile", "--target", target, wheel], check=True)
    assert (target / "edge_runtime/usb/mounting.py").is_file()
    assert [path.stem for path in (target / "bin").iterdir()] == ["tbm-edge"]

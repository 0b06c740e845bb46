import itertools
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
import pytest
from nacl.signing import SigningKey

from edge_runtime.common import durable
from edge_runtime.common.errors import UserError
from edge_runtime.models import install, installed
from edge_runtime.models.bundle import read_bundle
from edge_runtime.models.refusal import ModelRefused
from edge_runtime.models.trial import run_trial
from tests.support.deployment import Deployment

EDGE = (sys.executable, "-m", "edge_runtime")


@pytest.fixture
def pc(tmp_path):
    return Deployment(tmp_path)


@pytest.fixture
def no_trial(monkeypatch):
    """For tests of order and storage, where a child process for each model only costs time."""
    monkeypatch.setattr(install, "run_trial", lambda *_: None)


def test_install_list_and_rollback(pc):
    assert "No model" in pc.edge("model", "list").stdout
    assert "no earlier model" in pc.edge("model", "rollback").stderr
    pc.install(1000, 2000)
    assert pc.installed.load_active(pc.site).serial == 2000
    assert re.fullmatch(r"2000 .* active\n1000 .* earlier\n", pc.edge("model", "list").stdout)
    assert pc.edge("model", "rollback").exit_code == 0
    assert re.fullmatch(r"1000 .* active\n2000 .* rolled back\n", pc.edge("model", "list").stdout)
    assert "no earlier model" in pc.edge("model", "rollback").stderr


def wrong_answers(pc):
    parts = read_bundle(pc.bundle(3), None).manifest.parts
    name, (part, *_) = next(iter(parts.items()))
    reference = part.references[0]
    wrong = msgspec.structs.replace(reference, outputs=(-1e6, *reference.outputs[1:]))
    return pc.bundle(3, parts={name: (msgspec.structs.replace(part, references=(wrong,)),)})


def later_input(pc):
    name, (part, *_) = next(iter(read_bundle(pc.bundle(3), None).manifest.parts.items()))
    later = msgspec.structs.replace(part, inputs=("ramp_slope", *part.inputs[1:]))
    return pc.bundle(3, parts={name: (later,)})


def not_onnx(pc):
    return pc.bundle(3, files=dict.fromkeys(read_bundle(pc.bundle(3), None).files, b"text"))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda pc: pc.bundle(1), "is older than"),
        (lambda pc: pc.bundle(3, key=SigningKey(bytes(32))), "not from a key"),
        (lambda pc: pc.bundle(3, machine="twin"), 'another machine, "twin"'),
        (lambda pc: pc.bundle(3, channels={"oil": "bar"}), 'needs the channel "oil"'),
        (lambda pc: pc.bundle(3, channels={"thrust": "MN"}), 'the unit here is "kN"'),
        (wrong_answers, "does not give the answers"),
        (later_input, "cannot make: ramp_slope"),
        (not_onnx, "failed its trial run"),
    ],
)
def test_after_a_refusal_the_old_model_runs_on(pc, make, words):
    pc.install(2)
    before = sorted(pc.state.rglob("models/*"))
    path = make(pc)
    result = pc.edge("model", "install", path)
    assert result.exit_code == 1
    assert words in result.stderr
    assert path.name in result.stderr
    assert sorted(pc.state.rglob("models/*")) == before
    assert pc.installed.load_active(pc.site).serial == 2


def test_a_trial_that_never_answers_is_ended(pc):
    with pytest.raises(ModelRefused, match="no answer within"):
        run_trial(read_bundle(pc.bundle(1), None), "model", pc.site, limit_s=0.001)


def test_the_keyboard_overrides_a_serial_from_a_wrong_clock(pc, no_trial):
    pc.install(10**15)
    assert pc.edge("model", "install", "--allow-older", pc.bundle(5)).exit_code == 0
    pc.install(6)
    assert pc.installed.active_serial() == 6


def test_only_ten_models_are_kept(pc, no_trial):
    pc.install(*range(1, 13))
    assert [model.serial for model in pc.installed.index().models] == list(range(12, 2, -1))
    assert len(list(pc.state.rglob("*.tbmmodel"))) == 10


@pytest.mark.parametrize("pattern", ["*.tbmmodel", "shelf.json"])
def test_damage_is_named_and_installing_again_mends_it(pc, no_trial, pattern):
    pc.install(1)
    path = next(pc.state.rglob(pattern))
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(UserError, match="damaged"):
        pc.installed.load_active(pc.site)
    pc.install(1)
    assert pc.installed.load_active(pc.site).serial == 1


def test_no_rollback_to_a_damaged_model(pc, no_trial):
    pc.install(1, 2)
    pc.installed.path_of(pc.installed.index().models[1]).unlink()
    assert "Cannot run" in pc.edge("model", "list").stdout
    assert pc.edge("model", "rollback").exit_code == 1
    assert pc.installed.active_serial() == 2


def test_a_newer_releases_list_is_left_untouched(pc, no_trial):
    pc.install(1)
    (path := pc.state / "models/shelf.json").write_text('{"format": 2}')
    assert "newer release" in pc.edge("model", "install", pc.bundle(2)).stderr
    assert path.read_text() == '{"format": 2}'


def test_a_model_outlives_the_key_that_signed_it(pc, no_trial):
    pc.install(1)
    (pc.folder / "site.pub").unlink()
    assert pc.installed.load_active(pc.site).serial == 1


def test_installs_at_once_take_turns(pc):
    commands = [[*EDGE, *pc.arguments("model", "install", pc.bundle(n))] for n in (1, 2, 3)]
    children = [subprocess.Popen(command) for command in commands]
    taken = [n for n, child in enumerate(children, 1) if child.wait() == 0]
    assert taken[-1] == 3
    assert [model.serial for model in pc.installed.index().models] == taken[::-1]


def killed_at_line(number, action):
    """Run `action` in a child that SIGKILL ends at that line of the storing code."""
    if (child := os.fork()) == 0:
        lines = itertools.count()

        def trace(frame, event, _):
            if frame.f_code.co_filename not in (installed.__file__, durable.__file__):
                return None
            if event == "line" and next(lines) == number:
                os.kill(os.getpid(), signal.SIGKILL)
            return trace

        try:
            sys.settrace(trace)
            action()
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def test_a_kill_at_any_line_leaves_the_old_model_or_the_new(pc, no_trial):
    pc.install(1)
    new, seen = pc.bundle(2), set()
    for line in itertools.count():
        if not killed_at_line(line, lambda: install.install_file(pc.installed, new, pc.site)):
            break
        seen.add(serial := pc.installed.open(pc.installed.index().active, pc.site).manifest.serial)
        if serial == 2:
            install.roll_back(pc.installed, pc.site)
    assert seen == {1, 2}
    assert len(list((pc.state / "models").iterdir())) == 3  # two models and their list


def test_each_file_is_flushed_before_anything_names_it(pc, tmp_path):
    """What a power cut needs, and a kill cannot show."""
    strace = ["strace", "-o", tmp_path / "calls", "-y", "-e", "trace=fsync,/^rename"]
    subprocess.run([*strace, *EDGE, *pc.arguments("model", "install", pc.bundle(1))], check=True)
    calls = re.findall(
        r'^(fsync|rename).*/models.*?(\w*)[">]\)', (tmp_path / "calls").read_text(), re.M
    )
    assert [" ".join(call).strip() for call in calls] == [
        *("fsync unfinished", "rename tbmmodel", "fsync"),
        *("fsync unfinished", "rename json", "fsync"),
    ]


def test_what_root_installs_belongs_to_the_folders_owner(pc):
    owner = os.geteuid() or 4321
    with tempfile.TemporaryDirectory() as folder:  # not in tmp_path, which only we may enter
        os.chown(folder, owner, -1)
        pc.state = Path(folder)
        subprocess.run([*EDGE, *pc.arguments("model", "install", pc.bundle(1))], check=True)
        assert {path.stat().st_uid for path in pc.state.rglob("*")} == {owner}

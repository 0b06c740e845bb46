"""The commands under "Over ssh" in docs/models.md, against a real sshd on loopback."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from edge_runtime.store.export_reader import read_samples
from tests.support.deployment import Deployment
from tests.support.plc import free_port
from tests.support.programs import need
from tests.support.recording import record
from tests.vm.small_site import scripted_log

PAGE = (Path(__file__).parents[2] / "docs/models.md").read_text("utf-8")
VISIT = re.search(r"## Over ssh.*?```sh\n(.*?)```", PAGE, re.S)[1].replace("crew@", "")
SSHD = "/usr/sbin/sshd"
PROGRAMS = Path(sys.executable).parent


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def pc(tmp_path):
    """Its login lands in a folder of the test's, where `tbm-edge` has this site and state."""
    need(SSHD, "ssh", "scp")
    for name in ("pc", "home", "office"):
        (tmp_path / name).mkdir()
    pc, port = Deployment(tmp_path / "pc"), free_port()
    script(tmp_path / "pc-bin/sudo", 'exec "$@"')
    script(tmp_path / "pc-bin/tbm-edge", f'{PROGRAMS}/tbm-edge "$@" {" ".join(pc.arguments())}')
    for key in ("host", "user"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key], check=True
        )
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "sshd.conf").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {tmp_path}/user.pub\nAuthenticationMethods publickey\n"
        "Subsystem sftp /usr/lib/openssh/sftp-server\n"
        f"ForceCommand cd {tmp_path}/home; PATH={tmp_path}/pc-bin:$PATH; $SSH_ORIGINAL_COMMAND\n"
    )
    (tmp_path / "ssh.conf").write_text(
        f"HostName 127.0.0.1\nPort {port}\nBatchMode yes\n"
        f"IdentityFile {tmp_path}/user\nIdentitiesOnly yes\nUserKnownHostsFile {tmp_path}/known\n"
    )
    for name in ("ssh", "scp"):
        line = f'exec {shutil.which(name)} -F {tmp_path}/ssh.conf "$@"'
        script(tmp_path / "office-bin" / name, line)
    with suppress(PermissionError):
        Path("/run/sshd").mkdir(exist_ok=True)  # only root's sshd needs it
    command = [SSHD, "-D", "-e", "-f", tmp_path / "sshd.conf"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as sshd:
        try:
            assert "listening" in (said := sshd.stderr.readline()), said
            yield pc
        finally:
            sshd.terminate()


def test_a_model_goes_in_and_the_data_comes_out_week_after_week(pc, tmp_path):
    office, (time_s, values) = tmp_path / "office", scripted_log(strokes=1)
    for name in ("keys", "model"):
        (office / name).mkdir()
    shutil.copy(pc.key_path, office / "keys/site.key")
    path = f"{tmp_path}/office-bin:{PROGRAMS}:{os.environ['PATH']}"
    half = len(time_s) // 2
    for serial, part in enumerate((slice(half), slice(half, None)), start=1):
        record(pc.site, pc.state, time_s[part], values[part])
        shutil.copy(pc.bundle(serial), office / "model/model.tbmmodel")
        subprocess.run(
            ["sh", "-ec", VISIT],
            cwd=office,
            env=os.environ | {"PATH": path},
            stdin=subprocess.DEVNULL,
            check=True,
        )
        assert pc.installed.active_serial() == serial
    held = [times_s for _, _, times_s, _ in read_samples((office / "exports").iterdir())]
    assert np.array_equal(np.concatenate(held), time_s)

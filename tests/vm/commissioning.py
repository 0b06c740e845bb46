"""docs/install.md, followed to the letter: its commands are read from the page and run."""

import os
import re
import shutil
import sys
import time
from pathlib import Path

import msgspec

from edge_runtime.site.config import load_site
from tests.support.plc import free_port
from tests.vm.guest import wait_for
from tests.vm.image import host
from tests.vm.stick import Stick
from trainer.simulator.replay import Replay

_PAGE = (Path(__file__).parents[2] / "docs" / "install.md").read_text()
KEYGEN, BUILD_KIT, INSTALL, PROBE, START, UNINSTALL = re.findall(r"```sh\n(.*?)```", _PAGE, re.S)
_STARTED_S = time.monotonic()


def say(text):
    print(f"[{time.monotonic() - _STARTED_S:5.0f} s] {text}", flush=True)


def office(folder, commands, programs=None):
    """`programs` is the folder of another release's commands."""
    path = f"{programs or Path(sys.executable).parent}:{os.environ['PATH']}"
    return host("sh", "-ec", commands, cwd=folder, env=os.environ | {"PATH": path})


def build_kit(folder, programs=None):
    """`folder`/site holds site files that trust site.pub."""
    say("In the office: a key and a kit")
    office(folder, KEYGEN + BUILD_KIT, programs)


def kit_stick(folder, kit):
    content = folder / "kit-stick"
    shutil.rmtree(content, ignore_errors=True)
    shutil.copytree(kit, content / "kit")
    return Stick(folder / "kit.img", content, size_mib=256)


def install(guest, stick, option="", then=""):
    say("Installing from the kit")
    guest.plug(stick)
    wait_for("the stick", lambda: guest.attempt("test -b /dev/sda1")[0] == 0)
    output = guest.run(INSTALL.replace("install.sh", f"install.sh {option}\n{then}"))
    guest.pull()
    assert "It is running" in output, output


def plc_for(site_path, samples, scheme="tcp"):
    """The PLC runs on the host, so that it outlives a power cut. Returns it with its port."""
    site, port = load_site(site_path), free_port()
    plc = msgspec.structs.replace(site.plc, url=f"{scheme}://127.0.0.1:{port}")
    return Replay(msgspec.structs.replace(site, plc=plc), samples), port


def stored_samples(guest):
    rows = guest.sql(
        "SELECT total(count) FROM (SELECT count FROM fresh UNION ALL SELECT count FROM packs)"
    )
    return int(rows[0][0]) if rows else 0


def wait_for_recording(guest):
    wait_for("the cab page", lambda: guest.api("now"))
    before = stored_samples(guest)
    wait_for("new samples", lambda: stored_samples(guest) > before + 5)

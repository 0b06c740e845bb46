"""Where things go on the PC, and the few ways in which the installer touches it."""

import os
import subprocess
from pathlib import Path

PROGRAM = Path("/opt/tbm-edge")
RELEASES = PROGRAM / "releases"
CURRENT = PROGRAM / "current"
COMMAND = Path("/usr/local/bin/tbm-edge")
SITE = Path("/etc/tbm-edge/site.toml")
STATE = Path("/var/lib/tbm-edge")
USER = "tbm-edge"
KIOSK_USER = "tbm-kiosk"
SERVICE = "tbm-edge.service"
KIOSK = "tbm-edge-kiosk.service"
UNIT_FILES = (
    Path("/etc/systemd/system") / SERVICE,
    Path("/etc/systemd/system") / KIOSK,
    Path("/etc/systemd/system/tbm-edge-usb@.service"),
    Path("/etc/udev/rules.d/99-tbm-edge-usb.rules"),
)


class InstallError(Exception):
    """Shown without a traceback."""


def run(*command: str | Path) -> str:
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        cwd="/",
    )
    if done.returncode:
        name = " ".join(map(str, command[:3]))
        raise InstallError(f"`{name}` failed with status {done.returncode}:\n{done.stdout[-2000:]}")
    return done.stdout.strip()


def succeeds(*command: str | Path) -> bool:
    try:
        run(*command)
    except InstallError:
        return False
    return True


def place_file(path: Path, content: bytes) -> None:
    """Whole or not at all, also across a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    new = path.with_name(f".{path.name}.new")
    new.write_bytes(content)
    _rename_durably(new, path)


def place_link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    new = path.with_name(f".{path.name}.new")
    new.unlink(missing_ok=True)
    new.symlink_to(target)
    _rename_durably(new, path)


def _rename_durably(new: Path, path: Path) -> None:
    os.sync()
    new.replace(path)
    os.sync()

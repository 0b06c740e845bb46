"""What must hold before anything on the PC is changed."""

import hashlib
import json
import platform
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from host import PROGRAM, STATE, InstallError

PROGRAM_BYTES = 500 * 10**6
STATE_BYTES = 1000 * 10**6
# x86-64-v2, which numpy's wheels need, in the words of /proc/cpuinfo.
CPU_FLAGS = ("cx16", "lahf_lm", "popcnt", "pni", "ssse3", "sse4_1", "sse4_2")
PACKAGE_OF_TOOL = {
    "systemctl": "systemd",
    "udevadm": "udev",
    "useradd": "passwd",
    "blkid": "util-linux",
    "mount": "mount",
}
PACKAGE_OF_KIOSK_TOOL = {
    "cage": "cage",
    "chromium": "chromium",
    "Xwayland": "xwayland",  # cage does not start without it, though its package does not say so
    "pkaction": "polkitd",  # without it, logind refuses cage the display
}


@dataclass(frozen=True)
class Kit:
    folder: Path
    version: str
    pythons: list[str]
    files: list[str]  # verified; whatever else lies in the folder is passed over


def read_kit(folder: Path) -> Kit:
    again = "Copy the whole kit again, and eject the stick before pulling it."
    try:
        listing = json.loads((folder / "kit.json").read_bytes())
        kit = Kit(folder, listing["version"], listing["pythons"], list(listing["files"]))
    except (OSError, ValueError, KeyError) as error:
        raise InstallError(
            f"{folder / 'kit.json'} is missing or damaged. `tbm-trainer kit` makes a kit. {again}"
        ) from error
    for name, sha256 in listing["files"].items():
        path = folder / name
        # The site files are there to be edited.
        editable = name.startswith("site/")
        if not path.is_file() or not (editable or _sha256(path) == sha256):
            raise InstallError(f"{path} is missing or damaged. {again}")
    return kit


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def check_pc(kit: Kit, kiosk: bool) -> None:
    """Names every fault at once: there may be no second maintenance window."""
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    faults = [
        *cpu_faults(platform.machine(), Path("/proc/cpuinfo").read_text()),
        *python_faults(python, kit.pythons),
        *disk_faults(PROGRAM, PROGRAM_BYTES),
        # A disk that data has filled must not keep an upgrade out.
        *([] if STATE.exists() else disk_faults(STATE, STATE_BYTES)),
        *tool_faults(PACKAGE_OF_TOOL | (PACKAGE_OF_KIOSK_TOOL if kiosk else {})),
    ]
    if not Path("/run/systemd/system").is_dir():
        faults.append("systemd is not running. Install on the PC itself, not in a container.")
    if faults:
        raise InstallError("this PC is not ready.\n" + "\n".join(f"  - {f}" for f in faults))


def cpu_faults(machine: str, cpuinfo: str) -> list[str]:
    if machine != "x86_64":
        return [
            f"The system is {machine}. The kit needs 64-bit Linux on an Intel or AMD processor."
        ]
    found = re.search(r"^flags\s*:(.*)$", cpuinfo, re.MULTILINE)
    lacking = [flag for flag in CPU_FLAGS if flag not in (found[1].split() if found else ())]
    if lacking:
        return [f"The processor lacks {', '.join(lacking)}. Use a PC that has x86-64-v2."]
    return []


def python_faults(python: str, pythons: list[str]) -> list[str]:
    if python in pythons:
        return []
    return [
        f"Python is {python}, and the kit is for {', '.join(pythons)}. Build the kit with "
        f"`--python {python}`, or use Debian 12 or 13, or Ubuntu 24.04."
    ]


def disk_faults(path: Path, needed_bytes: int) -> list[str]:
    free_bytes = shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free
    if free_bytes >= needed_bytes:
        return []
    return [f"{path} needs {needed_bytes // 10**6} MB, and has {free_bytes // 10**6}. Free space."]


def tool_faults(package_of_tool: dict[str, str]) -> list[str]:
    return [
        f"There is no `{tool}`. Install the package {package}."
        for tool, package in package_of_tool.items()
        if shutil.which(tool) is None
    ]

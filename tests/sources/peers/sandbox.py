"""What the service's unit would forbid, told from a command's system calls."""

import re
import subprocess
import sys
from functools import cache
from pathlib import Path

UNIT = Path(__file__).parents[3] / "systemd/tbm-edge.service"
_WRITE_AND_RUN = "PROT_WRITE|PROT_EXEC"


@cache
def _calls_in(name):
    if not name.startswith("@"):
        return {name}
    listed = subprocess.check_output(["systemd-analyze", "syscall-filter", name], text=True)
    members = re.findall(r"^ +([@\w-]+)$", listed, re.MULTILINE)
    return set().union(*map(_calls_in, members))


@cache
def _tries_of_ctypes():
    """On newer Pythons its import asks for such memory, and does without when refused."""
    command = ["strace", "-e", "mmap", sys.executable, "-c", "import ctypes"]
    return subprocess.run(command, capture_output=True, text=True).stderr.count(_WRITE_AND_RUN)


def forbidden_in_probe(site, state_dir):
    unit, allowed, trace = UNIT.read_text(), set(), state_dir.parent / "trace"
    for deny, names in re.findall(r"SystemCallFilter=(~?)(.*)", unit):
        calls = set().union(*map(_calls_in, names.split()))
        allowed = allowed - calls if deny else allowed | calls
    allowed.add("mbind")  # a hint from numpy, which goes on when it is refused
    families = re.search(r"RestrictAddressFamilies=(.*)", unit)[1].split()
    probe = [sys.executable, "-B", "-m", "edge_runtime", "probe", "--site", site.path]
    subprocess.run(["strace", "-f", "-o", trace, *probe, "--state", state_dir], check=True)
    calls = re.findall(r"^\d+ +(\w+)\((.*)", trace.read_text(errors="replace"), re.MULTILINE)
    assert len(calls) > 100
    for excused in [call for call in calls if _WRITE_AND_RUN in call[1]][: _tries_of_ctypes()]:
        calls.remove(excused)
    return [
        f"{name}({rest}"
        for name, rest in calls
        if name not in allowed
        or (name.startswith("socket") and rest.split(",")[0] not in families)
        or (name == "mmap" and _WRITE_AND_RUN in rest)
        or (name == "mprotect" and "PROT_EXEC" in rest)
        or (name == "openat" and re.search("O_WRONLY|O_RDWR", rest) and str(state_dir) not in rest)
    ]

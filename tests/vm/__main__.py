"""Tests in a QEMU guest with real systemd and udev.

A run takes 10 to 40 minutes. It needs root on a Debian host, with qemu-system-x86 qemu-utils
debootstrap e2fsprogs dosfstools exfatprogs mtools fdisk.

story: installs and commissions, then tries sticks, a retrain, a hang, a serial port, upgrades and
removal. upgrade, upgrade-first: upgrades the last release, or the first, also through a failure and
a power cut. power-cuts: cuts the power 20 times while recording. kiosk: checks the full-screen page
after a power cut.
"""

import argparse
import shutil
from functools import partial
from pathlib import Path

from tests.vm.commissioning import say
from tests.vm.kiosk import picture_kiosk
from tests.vm.power_cuts import cut_power
from tests.vm.story import tell_story, tell_upgrade

RUNS = {
    "story": tell_story,
    "story-debian-13": partial(tell_story, suite="trixie"),
    "upgrade": partial(tell_upgrade, commit="ced74b1"),
    "upgrade-first": partial(tell_upgrade, commit="ba29b21"),
    "power-cuts": cut_power,
    "kiosk": picture_kiosk,
}

parser = argparse.ArgumentParser(prog="python -m tests.vm", description=__doc__)
parser.add_argument("run", choices=RUNS)
parser.add_argument(
    "--work",
    type=Path,
    default=Path.home() / ".cache" / "tbm-edge-vm",
    help="for the disk image and each run's files, about 3 GB (default: %(default)s)",
)
options = parser.parse_args()
work = options.work.resolve()
folder = work / f"run-{options.run}"
shutil.rmtree(folder, ignore_errors=True)
folder.mkdir(parents=True)
RUNS[options.run](work, folder)
say(f"{options.run}: passed")

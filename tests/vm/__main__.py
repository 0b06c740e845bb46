"""Tests in a QEMU guest with real systemd and udev. docs/pc.md says what they need."""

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

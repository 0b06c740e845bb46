"""What a bundle says of itself: whose it is, and the names of each ONNX file's inputs and outputs.

Nothing learned is here. Every file takes one float64 matrix, `inputs`, and gives two: `outputs`,
and `novelty`, which is above 1 for ground unlike the training data, and NaN for a dead sensor.

The first of a target's files that has all its inputs answers. The columns of `outputs` are:

- for a number, or the expected speed: value, low, high
- for the rock class: the likeliest class's place in `classes`, then each class's probability
- for the group: its place, then low and high for each target, NaN for none
"""

import msgspec

from edge_runtime.models.estimate import Withheld
from edge_runtime.site.config import Site

FORMAT = 1

ROCK_CLASS = "rock_class"
GROUP = "group"
EXPECTED_SPEED = "expected_speed_mm_min"


class Reference(msgspec.Struct, frozen=True):
    """A row, and what scikit-learn answered in the office."""

    inputs: tuple[float, ...]
    outputs: tuple[float | None, ...]  # then the novelty; None for no value


class Part(msgspec.Struct, frozen=True):
    """One ONNX file."""

    file: str
    method: str  # for people: the runtime makes nothing of it
    inputs: tuple[str, ...]  # named as in features.py
    outputs: tuple[str, ...]
    references: tuple[Reference, ...] = ()
    is_fallback: bool = False


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    serial: int
    machine: str
    files: dict[str, str] = {}  # name to SHA-256
    channels: dict[str, str] = {}  # name to unit, of the channels that are inputs by name
    targets: tuple[str, ...] = ()  # the numeric ones, withheld or not
    classes: tuple[str, ...] = ()
    # By target, ROCK_CLASS, GROUP or EXPECTED_SPEED. The first that can answer does.
    parts: dict[str, tuple[Part, ...]] = {}
    withheld: dict[str, Withheld] = {}
    starter_class: bool = True  # False: the site's tests found the starter's class misleading
    trained_to_m: float | None = None  # the chainage of the last metre that training saw
    usual: dict[str, float] = {}  # its drive's loads in sound ground: warnings start from them


def group_letter(place: float) -> str:
    return chr(ord("A") + int(place))


def mismatches(manifest: Manifest, site: Site) -> list[str]:
    """Why the bundle does not fit the site. A role is converted, so any unit of it fits."""
    faults = []
    if manifest.machine != site.machine.name:
        faults.append(f'It is for "{manifest.machine}", and this is "{site.machine.name}".')
    channels = {channel.name: channel for channel in site.channels}
    for name, unit in manifest.channels.items():
        if name not in channels:
            faults.append(f'It needs the channel "{name}", which is not listed.')
        elif channels[name].unit != unit:
            here = channels[name].unit
            faults.append(f'It takes "{name}" in "{unit}", and the unit here is "{here}".')
    return faults

"""The model that ships with the package, for a machine that has none of its own.

It knows classes II to V by the forces on one cutter. `tbm-trainer starter` writes its files.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from edge_runtime.boring.indices import deciding_key, has_discs
from edge_runtime.boring.records import CORE, Metre
from edge_runtime.common.arrays import Floats
from edge_runtime.models.estimate import Estimate, Withheld
from edge_runtime.models.manifest import Part
from edge_runtime.site.config import Site
from edge_runtime.site.rock import STANDARD_CLASSES, Rock
from edge_runtime.site.sections import Machine

FOLDER = Path(__file__).parent / "shipped"
DESCRIPTION_NAME = "starter.json"
CLASSES = STANDARD_CLASSES[1:]
MAPPED_ODDS = 50.0  # for the mapped class, among the site's classes that the starter takes as one
_FURTHER_OUT = 0.1  # among those, each is this much rarer than its neighbour toward the middle

NO_SIZES = Withheld("no_sizes", "The starter needs diameter_m and cutters in site.toml.")
SOFT_GROUND = Withheld("soft_ground", "The starter knows only machines that cut rock with discs.")
UNFAMILIAR = Withheld("unfamiliar_loads", "The loads are unlike any that the starter knows.")
NO_MAPPING = Withheld("no_mapping", "The starter gives a class only within 200 m of a mapping.")


class Description(msgspec.Struct, frozen=True):
    credit: tuple[str, ...]
    parts: tuple[Part, ...]  # with the mapping, and alone
    coefficients: dict[str, Any]  # for the trainer, whose models start from them


@cache
def description() -> Description:
    return msgspec.json.decode((FOLDER / DESCRIPTION_NAME).read_bytes(), type=Description)


def starter_estimates(metres: Iterable[Metre], site: Site) -> list[Estimate]:
    """For the metres of one drive, in boring order."""
    from edge_runtime.models.inference import starter_model

    return starter_model(site).estimates(list(metres))


def why_not_for(machine: Machine) -> Withheld | None:
    if machine.type == "soft-ground":
        return SOFT_GROUND
    return None if machine.cutters and machine.diameter_m else NO_SIZES


def why_not_at(machine: Machine, metre: Metre) -> Withheld | None:
    """By the drive's usual speed too, since drivers slow the head in a collapse."""
    rpm = metre.stretch.core.item(CORE.index("rpm"))
    rpm = max(rpm, metre.context.get("rpm_drive", rpm))
    if not has_discs(machine, rpm):
        return SOFT_GROUND
    if key := deciding_key(machine, rpm):
        return Withheld("missing_key", f"On this machine, the starter needs {key} in site.toml.")
    return None


def steps(rock: Rock) -> list[int]:
    """For each of the site's classes, the nearest of CLASSES: by name, or from the weak line."""
    if {*rock.classes} <= {*STANDARD_CLASSES}:
        return [max(STANDARD_CLASSES.index(name) - 1, 0) for name in rock.classes]
    first_weak = rock.classes.index(rock.weak_from)
    return [min(max(place - first_weak + 2, 0), 3) for place in range(len(rock.classes))]


def spread(rock: Rock, mapped: str | None = None) -> Floats:
    """How each of CLASSES is shared among the site's. Every row sums to 1."""
    own = np.array(steps(rock))
    # Of two that are as near, the one on the same side of the weak line.
    away = np.abs(np.arange(len(CLASSES))[:, None] - own + 0.1 * np.sign(1.5 - own))
    places = np.arange(len(own))
    outward = np.where(own < 2, -places, places)
    shares: Floats = (away == away.min(axis=1, keepdims=True)) * _FURTHER_OUT**outward
    shares *= [MAPPED_ODDS if name == mapped else 1.0 for name in rock.classes]
    shares /= shares.sum(axis=1, keepdims=True)
    return shares

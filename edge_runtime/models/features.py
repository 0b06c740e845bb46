"""Metres as model inputs, by name. The trainer and the machine both get their rows from here.

The values are physical and unscaled, NaN for no value:

- MEASURED: each name in CORE; `NAME_sd`, its scatter; and from `Metre.context`, such as `rpm_5m`
- `channel:NAME`, the mean of any channel in its own unit
- CUTTERHEAD, the machine's sizes
- MAPPING_INPUTS, from the geologist's latest mapping
"""

import math
from collections import abc
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_runtime.boring.indices import disc_share
from edge_runtime.boring.records import CORE, Metre
from edge_runtime.common.arrays import Floats
from edge_runtime.models.estimate import Mapping
from edge_runtime.models.trail import Trail
from edge_runtime.site.config import Site

CHANNEL_PREFIX = "channel:"
SCATTER = tuple(f"{name}_sd" for name in CORE)
_SPANS = ("5m", "20m", "1km", "drive")
_CONTEXT = tuple(f"{name}_{span}" for span in (*_SPANS, "last") for name in CORE)
MEASURED = (*CORE, *SCATTER, *_CONTEXT)
CUTTERHEAD = ("cutters", "diameter_m", "disc_share", "shielded", "weak_ground_line")
_MAPPING_FIELDS = Mapping.__struct_fields__[1:]
MAPPING_INPUTS = ("mapped_class", "mapped_load_ratio", *(f"mapped_{f}" for f in _MAPPING_FIELDS))


class Inputs(NamedTuple):
    names: tuple[str, ...]
    values: Floats  # a row for each metre

    def columns(self, names: Sequence[str]) -> Floats:
        places = {name: place for place, name in enumerate(self.names)}
        return np.ascontiguousarray(self.values[:, [places[name] for name in names]])

    def beside(self, other: "Inputs") -> "Inputs":
        return Inputs(self.names + other.names, np.hstack([self.values, other.values]))


def can_make(name: str) -> bool:
    return name in (*MEASURED, *CUTTERHEAD, *MAPPING_INPUTS) or name.startswith(CHANNEL_PREFIX)


def measured_inputs(metres: Sequence[Metre]) -> Inputs:
    core = np.array([metre.stretch.core for metre in metres])
    scatter = np.array([metre.stretch.scatter for metre in metres])
    context = np.array([[m.context.get(name, math.nan) for name in _CONTEXT] for m in metres])
    # A drive's first metre is its own past. `NAME_last` stays blank: expected speed rests on it.
    past = context[:, : -len(CORE)]
    np.copyto(past, np.tile(core, len(_SPANS)), where=np.isnan(past))
    return Inputs(MEASURED, np.hstack([core, scatter, context]))


def channel_inputs(metres: Sequence[Metre], columns: abc.Mapping[str, int | None]) -> Inputs:
    """A sensor that sticks has no value, so that a model which does without it answers."""
    values = np.full((len(metres), len(columns)), math.nan)
    if found := {place: c for place, c in enumerate(columns.values()) if c is not None}:
        means = np.array([metre.stretch.means for metre in metres])
        for row, metre in enumerate(metres):
            means[row, list(metre.stuck_channels)] = math.nan
        values[:, list(found)] = means[:, list(found.values())]
    return Inputs(tuple(columns), values)


def cutterhead(site: Site) -> tuple[float, ...]:
    """In the order of CUTTERHEAD."""
    machine = site.machine
    shielded = machine.type in ("single-shield", "double-shield")
    sizes = machine.cutters or math.nan, machine.diameter_m or math.nan
    return (*sizes, disc_share(machine), float(shielded), site.boring.weak_ground_line)


def mapping_inputs(
    metres: Sequence[Metre],
    mappings: Sequence[Mapping | None],
    trail: Trail,
    places: abc.Mapping[str, int],
) -> Inputs:
    """A class is given by its number in `places`. One that the model lacks is no mapping."""
    values = np.full((len(metres), len(MAPPING_INPUTS)), math.nan)
    for row, (metre, mapping) in enumerate(zip(metres, mappings, strict=True)):
        if mapping and mapping.rock_class in places:
            values[row] = (
                places[mapping.rock_class],
                trail.load_ratio(metre, mapping.behind_m),
                *(getattr(mapping, field) for field in _MAPPING_FIELDS),
            )
    return Inputs(MAPPING_INPUTS, values)

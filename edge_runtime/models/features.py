"""A metre as model inputs, by name. The trainer and the machine both get their rows from here.

The values are physical and unscaled, NaN for no value:

- each name in CORE, and `NAME_sd`, its scatter
- the keys of `Metre.context`, such as `thrust_kn_5m`
- `channel:NAME`, the mean of any channel in its own unit
- MAPPING_INPUTS, from the geologist's latest mapping
"""

import math
from collections.abc import Sequence

from edge_runtime.boring.records import CORE, Metre
from edge_runtime.models.estimate import Mapping

CHANNEL_PREFIX = "channel:"
SCATTER = tuple(f"{name}_sd" for name in CORE)
_MAPPING_FIELDS = ("behind_m", "run_m", "recent_weak_m", "recent_good_m", "recent_changes")
MAPPING_INPUTS = ("mapped_class", *(f"mapped_{field}" for field in _MAPPING_FIELDS))


def measured_inputs(metre: Metre) -> dict[str, float]:
    stretch = metre.stretch
    core = dict(zip(CORE, stretch.core.tolist(), strict=True))
    inputs = metre.context | core | dict(zip(SCATTER, stretch.scatter.tolist(), strict=True))
    # A drive's first metre is its own past. `NAME_last` stays blank: expected speed rests on it.
    for name, value in core.items():
        for span in ("5m", "20m", "1km", "drive"):
            if math.isnan(inputs.get(f"{name}_{span}", math.nan)):
                inputs[f"{name}_{span}"] = value
    return inputs


def mapping_inputs(mapping: Mapping | None, classes: Sequence[str]) -> dict[str, float]:
    """The class is given by its place in `classes`. One that the model lacks is no mapping."""
    if mapping is None or mapping.rock_class not in classes:
        return dict.fromkeys(MAPPING_INPUTS, math.nan)
    values = [classes.index(mapping.rock_class), *(getattr(mapping, f) for f in _MAPPING_FIELDS)]
    return dict(zip(MAPPING_INPUTS, values, strict=True))

"""Are the core channels at levels that this machine can bore at? Names the one that is not."""

import numpy as np

from edge_runtime.boring.cleaning import Cleaner
from edge_runtime.boring.consistency import POSSIBLE, impossible_value
from edge_runtime.common.arrays import Floats
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site


def row_faults(site: Site, values: Floats) -> list[Event]:
    """The faults that these rows show by themselves: one column a channel, in its own unit."""
    lowest = np.fmin.reduce(np.abs(Cleaner(site).roles(values)[0]), axis=0).tolist()
    return [
        impossible_value(site, role, value)
        for (role, (_, most)), value in zip(POSSIBLE.items(), lowest, strict=False)
        if value > most
    ]

"""The `boring.weak_ground_line` to set, where the mapping keeps finding good rock in warned ground.

The key says what share of the usual load this site's sound rock carries. So the value is that
share, lowered further if the drive, judged again, would still warn of its good rock.
"""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.history import assess_all
from edge_runtime.boring.indices import disc_share
from edge_runtime.boring.records import Metre
from edge_runtime.models import starter
from edge_runtime.site.config import Site

_LEAST_WARNED = 10  # metres or samples of good rock
_TOO_OFTEN, _SELDOM = 0.2, 0.05  # shares of it. The field tunnels have under 0.03
_STEP, _LOWEST = 0.8, 0.1


def line_to_set(drive: Sequence[Metre], good: Sequence[Metre], site: Site) -> float | None:
    """`good` were mapped as good rock. None where few are warned, or where no value would help."""
    warned = sum(bool(metre.weak_ground) for metre in good)
    if warned < max(_LEAST_WARNED, _TOO_OFTEN * len(good)):
        return None
    stretches = [replace(metre.stretch, warned=False) for metre in drive]
    ends_m = [stretch.bored_m for stretch in stretches]
    rows = np.searchsorted(ends_m, [m.stretch.bored_m for m in good]).clip(max=len(drive) - 1)
    line = min(_load_share(good, site), _STEP * site.boring.weak_ground_line)
    while (line := round(line, 2)) >= _LOWEST:
        moved = replace(site, boring=replace(site.boring, weak_ground_line=line))
        judged = assess_all(moved, stretches)
        if np.mean([bool(judged[row].weak_ground) for row in rows]) <= _SELDOM:
            return line
        line *= _STEP
    return None


def _load_share(good: Sequence[Metre], site: Site) -> float:
    """The force on a cutter, over that in the good rock which the starter was fitted on."""
    if not site.machine.cutters:
        return 1.0
    usual_kn = math.exp(starter.description().coefficients["good_centre"][0])
    thrust_kn = float(np.nanmedian([metre.stretch.core[0] for metre in good]))
    return thrust_kn / site.machine.cutters / disc_share(site.machine) / usual_kn

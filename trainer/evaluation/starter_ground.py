"""The ground that the shipped starter was fitted on. Scores there flatter it, and must say so."""

from collections.abc import Sequence

from edge_runtime.boring.records import Metre
from edge_runtime.site.config import Site

# The machine's diameter, and the least and the most chainage: Yinsong, then Yinchuo.
_FITTED_ON_M = ((7.9, 62_465.0, 71_132.0), (5.2, 60_000.0, 66_137.0))
_SAME_DIAMETER_M = 0.15


def starter_was_fitted_on(metres: Sequence[Metre], site: Site) -> bool:
    """On any of these metres, as far as the machine's size and the chainage tell."""
    return any(
        abs((site.machine.diameter_m or 0) - diameter_m) < _SAME_DIAMETER_M
        and any(least_m < metre.stretch.chainage_m < most_m for metre in metres)
        for diameter_m, least_m, most_m in _FITTED_ON_M
    )

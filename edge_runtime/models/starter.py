"""The model that ships with the package, for a machine that has none of its own."""

from collections.abc import Iterable

from edge_runtime.boring.records import Metre
from edge_runtime.models.estimate import STARTER_SERIAL, WEAK_CHANCE, Estimate, Withheld
from edge_runtime.site.config import Site


def starter_estimates(metres: Iterable[Metre], site: Site) -> list[Estimate]:
    """For the metres of one drive, in boring order."""
    why = Withheld("no_starter", "This build has no starter model.")
    return [Estimate(STARTER_SERIAL, starter=True, withheld={WEAK_CHANCE: why}) for _ in metres]

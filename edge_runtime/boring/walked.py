"""Ground that the site declares as walked: crossed, with no rock under the cutters."""

from typing import Any

from edge_runtime.site.config import Site


def is_walked(site: Site, chainage_m: Any) -> Any:
    """Of one chainage, or of each in an array."""
    inside = chainage_m < -float("inf")
    for ends_m in site.boring.walked:
        inside = inside | ((min(ends_m) <= chainage_m) & (chainage_m <= max(ends_m)))
    return inside

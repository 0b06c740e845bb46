"""The tender's expectation of the ground, as the site's folder carries it."""

from pathlib import Path

import msgspec

from edge_runtime.site.config import Site

USUAL_NAME = "baseline.csv"


class Expected(msgspec.Struct, frozen=True, order=True):
    from_m: float  # chainage; never above `to_m`, whichever way the drive runs
    to_m: float
    rock_class: str  # the poorer, where the tender allows two


def baseline_file(site: Site) -> Path | None:
    path = site.resolve(site.rock.baseline or USUAL_NAME)
    return path if site.rock.baseline or path.is_file() else None


def load_baseline(site: Site) -> list[Expected]:
    return []

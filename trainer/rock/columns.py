"""Which columns hold the rock's chainage and properties."""

from collections.abc import Collection

from edge_runtime.common.header import Wanted
from edge_runtime.site.config import Site
from edge_runtime.site.rock_table import USUAL_COLUMNS, rock_column
from trainer.rock.labels import CLASS_TARGET

CLASS_INDICES = {"rmr": "RMR", "q": "Q"}
STAND_INS = {"point_load": "point-load index", "schmidt": "Schmidt rebound"}
LITHOLOGY = "lithology"


def named_columns(site: Site) -> dict[str, str | None]:
    """By key: the name that site.toml gives, if it gives one."""
    rock = site.rock
    named = {key: getattr(rock, "from_" if key == "from" else key) for key in USUAL_COLUMNS}
    places = {key: named.pop(key) for key in ("chainage", "from", "to")}
    # A further target has first claim on its column.
    return (
        places
        | rock.targets
        | {key: name for key, name in named.items() if key not in rock.targets}
    )


def place_columns(site: Site) -> dict[str, Wanted]:
    return {key: rock_column(key, name) for key, name in list(named_columns(site).items())[:3]}


def property_columns(site: Site) -> dict[str, Wanted]:
    """All that a rock table can say of a place."""
    return {key: rock_column(key, name) for key, name in list(named_columns(site).items())[3:]}


def target_columns(site: Site) -> dict[str, Wanted]:
    """Those that a machine's log can hold. There, a column Q is likelier to be a flow."""
    named = named_columns(site)
    return {key: one for key, one in property_columns(site).items() if key != "q" or named[key]}


def keys_for(targets: Collection[str]) -> set[str]:
    """The columns from which these targets can be had."""
    sources = {CLASS_TARGET: [*CLASS_INDICES, LITHOLOGY], "ucs_mpa": [*STAND_INS]}
    return {key for target in targets for key in (target, *sources.get(target, ()))}

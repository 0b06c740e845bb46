"""Which columns hold the rock's chainage and properties."""

from collections.abc import Collection

from edge_runtime.common.header import Wanted, match_names
from edge_runtime.site.config import Site
from trainer.rock.labels import CLASS_TARGET

# What each column may be called when site.toml does not name it.
_USUAL = {
    "chainage": ("m", "chainage_m", "station", "桩号", "里程"),
    "from": ("m", "from_m", "chainage_from", "from_chainage", "起始桩号", "起始里程", "von"),
    "to": ("m", "to_m", "chainage_to", "to_chainage", "结束桩号", "终止桩号", "结束里程", "bis"),
    "ucs_mpa": ("MPa", "ucs", "单轴抗压强度"),
    "jf_per_m": ("1/m", "jf", "joint_frequency", "节理频率"),
    CLASS_TARGET: ("", "围岩等级", "围岩级别", "围岩类别", "Gebirgsklasse"),
    "rmr": ("", "rmr89", "rmr_value", "rock_mass_rating", "RMR值"),
    "q": ("", "q_value", "q_index", "barton_q", "Q值", "Q-Wert"),
    "point_load": ("MPa", "is50", "is50_mpa", "point_load_mpa", "point_load_index", "点荷载强度"),
    "schmidt": ("", "schmidt_rebound", "schmidt_hammer", "rebound_number", "回弹值", "回弹"),
    "lithology": ("", "rock_type", "岩性", "围岩性质", "Lithologie", "Gestein"),
}
CLASS_INDICES = {"rmr": "RMR", "q": "Q"}
STAND_INS = {"point_load": "point-load index", "schmidt": "Schmidt rebound"}
LITHOLOGY = "lithology"
UNIT_SPELLINGS = {
    "m": ("m", "metre", "metres", "meter", "meters", "米"),
    "MPa": ("MPa", "N/mm2", "MN/m2", "兆帕"),
    "1/m": ("1/m", "/m", "m-1", "per m", "joints/m", "条/m", "条/米"),
}
WRONG_UNITS = {
    "m": ("km", "cm", "mm", "ft"),
    "MPa": ("Pa", "kPa", "GPa", "bar", "psi", "ksi", "kg/cm2", "kgf/cm2", "kN/m2"),
    "1/m": ("1/ft", "/ft"),
}


def _column(key: str, name: str | None) -> Wanted:
    unit, *aliases = _USUAL.get(key, ("",))
    return Wanted(
        name or key,
        unit,
        as_text=True,
        aliases=() if name else tuple(aliases),
        other_units=UNIT_SPELLINGS.get(unit, ()) + WRONG_UNITS.get(unit, ()),
    )


def named_columns(site: Site) -> dict[str, str | None]:
    """By key: the name that site.toml gives, if it gives one."""
    rock = site.rock
    named = {key: getattr(rock, "from_" if key == "from" else key) for key in _USUAL}
    places = {key: named.pop(key) for key in ("chainage", "from", "to")}
    # A further target has first claim on its column.
    return (
        places
        | rock.targets
        | {key: name for key, name in named.items() if key not in rock.targets}
    )


def place_columns(site: Site) -> dict[str, Wanted]:
    return {key: _column(key, name) for key, name in list(named_columns(site).items())[:3]}


def property_columns(site: Site) -> dict[str, Wanted]:
    """All that a rock table can say of a place."""
    return {key: _column(key, name) for key, name in list(named_columns(site).items())[3:]}


def target_columns(site: Site) -> dict[str, Wanted]:
    """Those that a machine's log can hold. There, a column Q is likelier to be a flow."""
    named = named_columns(site)
    return {key: one for key, one in property_columns(site).items() if key != "q" or named[key]}


def is_rock_column(site: Site, name: str) -> bool:
    """Such a channel would tell a model the answer."""
    return any(at is not None for at in match_names((name,), tuple(target_columns(site).values())))


def keys_for(targets: Collection[str]) -> set[str]:
    """The columns from which these targets can be had."""
    sources = {CLASS_TARGET: [*CLASS_INDICES, LITHOLOGY], "ucs_mpa": [*STAND_INS]}
    return {key for target in targets for key in (target, *sources.get(target, ()))}

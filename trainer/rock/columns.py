"""Which columns hold the rock's chainage and properties."""

from edge_runtime.site.config import Site
from trainer.files.header import Wanted
from trainer.rock.labels import CLASS_TARGET

# What each column may be called when site.toml does not name it.
_USUAL = {
    "chainage": ("m", "chainage_m", "station", "桩号", "里程"),
    "from": ("m", "from_m", "chainage_from", "from_chainage", "起始桩号", "起始里程", "von"),
    "to": ("m", "to_m", "chainage_to", "to_chainage", "结束桩号", "终止桩号", "结束里程", "bis"),
    "ucs_mpa": ("MPa", "ucs", "单轴抗压强度"),
    "jf_per_m": ("1/m", "jf", "joint_frequency", "节理频率"),
    CLASS_TARGET: ("", "围岩等级", "围岩级别", "围岩类别", "Gebirgsklasse"),
}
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
    places = {"chainage": rock.chainage, "from": rock.from_, "to": rock.to}
    targets = {"ucs_mpa": rock.ucs_mpa, "jf_per_m": rock.jf_per_m, CLASS_TARGET: rock.rock_class}
    return places | targets | rock.targets


def place_columns(site: Site) -> dict[str, Wanted]:
    return {key: _column(key, name) for key, name in list(named_columns(site).items())[:3]}


def target_columns(site: Site) -> dict[str, Wanted]:
    return {key: _column(key, name) for key, name in list(named_columns(site).items())[3:]}

"""A small real bundle for any site. It gives strength, joints, class, group and speed."""

from functools import cache

from msgspec.structs import replace

from edge_runtime.models.bundle import Bundle, write_bundle
from tests.support.drives import CHANNELS, SITE, invent


@cache
def _trained():
    from trainer.library.training import train_drive

    invented = invent(metres=600, driving=0.2, run_m=15)
    core_only = replace(SITE, channels=tuple(replace(c, role=c.role or "ignore") for c in CHANNELS))
    core_only = replace(core_only, rock=replace(SITE.rock, mapping_lag_m=2))  # so that it helps
    return train_drive(invented.drive(), invented.samples(36, scatter=0.1), core_only).bundle


def small_bundle(site, serial=1):
    """It takes the core channels only, and was trained near 12,000 kN, 2,300 kNm and 6 rpm."""
    manifest, files = _trained()
    return Bundle(replace(manifest, machine=site.machine.name, serial=serial), dict(files))


def write_small_bundle(path, site, key, serial=1):
    write_bundle(path, *small_bundle(site, serial), key)
    return path

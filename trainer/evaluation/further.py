"""An earlier drive or a sister machine as further data, with its loads scaled to this machine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.indices import disc_share
from edge_runtime.boring.records import CORE, Metre
from edge_runtime.common.errors import UserError
from edge_runtime.site.config import Site
from edge_runtime.site.sections import Machine
from trainer.evaluation.samples import Matched, match_each
from trainer.logs.drive import Drive
from trainer.rock.labels import RockLog


@dataclass(frozen=True)
class LabelledDrive:
    drive: Drive
    rock: RockLog
    site: Site

    @cached_property
    def matched(self) -> dict[str, Matched]:
        return match_each(self.rock.labels, self.drive, self.site)

    @cached_property
    def _is_unusual(self) -> bool:
        cut = [metre for metre in self.drive.metres if metre.stretch.has_cut_rock]
        return 2 * sum(bool(metre.unusual) for metre in cut) > len(cut)

    def can_teach(self, metre: Metre) -> bool:
        """An unusual level may be a wrong one, unless it is the level of most of the drive."""
        return metre.stretch.has_cut_rock and (not metre.unusual or self._is_unusual)


def check_further(other: Site, site: Site) -> None:
    """Raises UserError where its loads or its classes cannot be carried over."""
    if not all(map(math.isfinite, _core_factors(other, site))):
        raise UserError(
            f"{other.path}: another machine's loads carry over by the force on one cutter. Give "
            "diameter_m and cutters under [machine], there and in this site's site.toml."
        )
    if (other.machine.type == "soft-ground") != (site.machine.type == "soft-ground"):
        raise UserError(f"{other.path}: loads in soft ground and in rock do not carry over.")
    class_places(other, site)


def class_places(other: Site, site: Site) -> dict[str, int]:
    """For each of the other site's classes, its place among this one's: by name, or by order."""
    theirs, ours = other.rock, site.rock
    if {*theirs.classes} <= {*ours.classes}:
        return {name: ours.classes.index(name) for name in theirs.classes}
    if len(theirs.classes) == len(ours.classes) and len(theirs.weak_classes) == len(
        ours.weak_classes
    ):
        return {name: place for place, name in enumerate(theirs.classes)}
    raise UserError(
        f"{other.path}: its classes, {', '.join(theirs.classes)}, do not match this site's, "
        f"{', '.join(ours.classes)}. Give both the same rock.classes."
    )


def carried_over(metres: Sequence[Metre], other: Site, site: Site, end_m: float) -> list[Metre]:
    """With the core channels only and no chainage, as tunnel that ends at `end_m` bored."""
    factors = _core_factors(other, site)
    by_name, shift_m = dict(zip(CORE, factors, strict=True)), end_m - metres[-1].stretch.bored_m
    nothing = np.full(len(site.channels), math.nan)
    return [
        replace(
            metre,
            stretch=replace(
                metre.stretch,
                bored_m=metre.stretch.bored_m + shift_m,
                from_m=math.nan,
                to_m=math.nan,
                core=metre.stretch.core * factors,
                scatter=metre.stretch.scatter * factors,
                means=nothing,
            ),
            context={
                name: value * by_name.get(name.rpartition("_")[0], math.nan)
                for name, value in metre.context.items()
            },
            stuck_channels=(),
        )
        for metre in metres
    ]


def _core_factors(other: Site, site: Site) -> tuple[float, ...]:
    """They keep the force on a cutter, the penetration and the speed of the head's rim."""
    if other.machine.name == site.machine.name:
        return (1.0,) * len(CORE)
    cutters, diameter, discs = np.divide(_sizes(site.machine), _sizes(other.machine))
    return cutters * discs, cutters * discs * diameter, 1 / diameter, 1 / diameter, 1.0


def _sizes(machine: Machine) -> tuple[float, float, float]:
    return machine.cutters or math.nan, machine.diameter_m or math.nan, disc_share(machine)

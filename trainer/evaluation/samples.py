"""Metres as rows of model inputs, and labels matched with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_runtime.boring.history import assess_against
from edge_runtime.boring.records import Metre
from edge_runtime.boring.stretches import around
from edge_runtime.common.arrays import Flags, Floats, Ints
from edge_runtime.common.text import name_key
from edge_runtime.models.features import CHANNEL_PREFIX, measured_inputs
from edge_runtime.site.config import Site
from trainer.logs.drive import Drive
from trainer.rock.labels import Label

_LEAST_REACH_M = 0.5


@dataclass(frozen=True)
class Samples:
    """In boring order."""

    metres: list[Metre]
    places: dict[str, int]  # each input's column in `values`
    values: Floats
    bored_m: Floats
    chainage_m: Floats

    @classmethod
    def of(cls, metres: Sequence[Metre], site: Site) -> "Samples":
        channels = offered_channels(site)
        measured = measured_inputs(metres)
        names = [*measured.names, *channels]
        means = np.array([metre.stretch.means for metre in metres])[:, list(channels.values())]
        return cls(
            list(metres),
            {name: place for place, name in enumerate(names)},
            np.hstack([measured.values, means]),
            np.array([metre.stretch.bored_m for metre in metres]),
            np.array([metre.stretch.chainage_m for metre in metres]),
        )

    def __len__(self) -> int:
        return len(self.metres)

    def columns(self, names: Sequence[str], rows: Any = slice(None)) -> Floats:
        places = [self.places[name] for name in names]
        return self.values[np.ix_(np.arange(len(self))[rows], places)]

    def take(self, rows: Ints | Flags) -> "Samples":
        metres = [self.metres[row] for row in np.arange(len(self))[rows]]
        return Samples(
            metres, self.places, self.values[rows], self.bored_m[rows], self.chainage_m[rows]
        )


def offered_channels(site: Site) -> dict[str, int]:
    """The input name and column of each channel with no role. A label is never an input."""
    rock = site.rock
    labels = [rock.ucs_mpa or "ucs_mpa", rock.jf_per_m or "jf_per_m", *rock.targets.values()]
    taken = {name_key(name) for name in [*labels, rock.rock_class or "rock_class"]}
    return {
        CHANNEL_PREFIX + channel.name: column
        for column, channel in enumerate(site.channels)
        if not channel.role and name_key(channel.name) not in taken
    }


Matched = tuple[list[tuple[Metre, Label]], list[Label]]


def match(labels: Sequence[Label], drive: Drive, site: Site) -> Matched:
    """The pairs in boring order, and the labels that have no machine data.

    An interval takes each metre whose centre it holds; where two do, the later one holds. A point,
    or an interval too short for that, takes the half metre either side of it.
    """
    return match_each({"": labels}, drive, site)[""]


def match_each(
    targets: Mapping[str, Sequence[Label]], drive: Drive, site: Site
) -> dict[str, Matched]:
    """`match` for several targets, going through the drive only once."""
    centres_m = np.array([metre.stretch.chainage_m for metre in drive.metres])
    order = np.argsort(forward_m := site.machine.forward * centres_m)
    sorted_m = forward_m[order]
    ends_bored_m = np.array([metre.stretch.bored_m for metre in drive.metres])
    starts_bored_m = ends_bored_m - [metre.stretch.covered_m for metre in drive.metres]
    pairs: dict[str, list[tuple[Metre, Label]]] = {name: [] for name in targets}
    points = []
    for name, labels in targets.items():
        by_row: dict[int, Label] = {}
        for label in labels:
            ends_m = sorted(site.machine.forward * end_m for end_m in (label.from_m, label.to_m))
            rows = order[slice(*np.searchsorted(sorted_m, ends_m))]
            if label.bored_m:  # a survey may have repeated its chainages since it was noted
                low_m, high_m = label.bored_m
                rows = rows[(ends_bored_m[rows] > low_m) & (starts_bored_m[rows] < high_m)]
            if label.row is not None:
                pairs[name].append((drive.metres[label.row], label))
            elif len(rows):
                by_row |= dict.fromkeys(np.sort(rows).tolist(), label)
            else:
                points.append((name, label))
        pairs[name] += [(drive.metres[row], label) for row, label in by_row.items()]
    if wanted_m := list({label.chainage_m for _, label in points}):
        near = dict(zip(wanted_m, _near(drive, site, centres_m, wanted_m), strict=True))
        for name, label in points:
            if metre := near[label.chainage_m]:
                pairs[name].append((metre, label))
    matched = {}
    for name, labels in targets.items():
        cut = sorted((p for p in pairs[name] if p[0].stretch.has_cut_rock), key=_bored_m)
        used = {label for _, label in cut}
        matched[name] = cut, [label for label in labels if label not in used]
    return matched


def _bored_m(pair: tuple[Metre, Label]) -> float:
    return pair[0].stretch.bored_m


def _near(drive: Drive, site: Site, centres_m: Floats, wanted_m: list[float]) -> list[Metre | None]:
    if drive.slices:
        windows = around(drive.slices, wanted_m)
        stretches = [metre.stretch for metre in drive.metres]
        assessed = iter(assess_against(site, stretches, [w for w in windows if w]))
        return [next(assessed) if window else None for window in windows]
    # A window row with no stated length reaches halfway to the next one, as rows usually lie.
    steps_m = np.abs(np.diff(centres_m[np.isfinite(centres_m)]))
    length_m = site.log.row_length_m or (float(np.median(steps_m)) if len(steps_m) else 0.0)
    found: list[Metre | None] = []
    for chainage_m in wanted_m:
        away_m = np.nan_to_num(np.abs(centres_m - chainage_m), nan=np.inf)
        near = away_m.min() <= max(length_m / 2, _LEAST_REACH_M) + 1e-6
        found.append(drive.metres[int(away_m.argmin())] if near else None)
    return found

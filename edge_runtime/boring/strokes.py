"""Where strokes and rings are cut, and each one's means.

The builder marks each cut in the slice that holds it, so strokes can be had from stored slices
alone. Metres and slices lie on the chainage's grid, whatever the strokes do.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.history import assess_against
from edge_runtime.boring.indices import indices
from edge_runtime.boring.position import JITTER_M
from edge_runtime.boring.records import SLICE_M, Metre, Stretch
from edge_runtime.boring.stretches import merge
from edge_runtime.site.config import Site

RESET_MM = 250.0  # the cylinders are this much shorter on new ground only after a regrip
_REGRIP_S = 60.0
_SHORTEST_STROKE_M = 0.5


class Stroke(msgspec.Struct, frozen=True, eq=False):
    number: int  # the ring's own where a channel has the role `ring`; else counted from 1
    metre: Metre  # its ends, times, means, indices, warnings and fault
    regular: bool | None  # whether its torque ratio lies in the machine's band, if both are known


@dataclass(slots=True)
class StrokeCutter:
    """Looks at each tick that gains new ground."""

    ring: float = math.nan
    stroke_mm: float = math.nan
    start_m: float = math.nan  # distance bored, where this stroke began
    time_s: float = math.nan

    def begins(self, time_s: float, bored_m: float, stroke_mm: float, ring: float) -> bool:
        """By the ring number, else by the cylinders, else by a stop long enough for a regrip."""
        if ring == ring or self.ring == self.ring:
            # A PLC shows 0 while it has no number.
            begins = ring == ring != self.ring and not (ring == 0 and self.ring == self.ring)
            self.ring = ring if begins else self.ring
        elif stroke_mm == stroke_mm or self.stroke_mm == self.stroke_mm:
            begins = stroke_mm < self.stroke_mm - RESET_MM
            self.stroke_mm = stroke_mm if stroke_mm == stroke_mm else self.stroke_mm
        else:
            begins = time_s - self.time_s > _REGRIP_S
        # A double shield goes on cutting while its cylinders come back, which is one regrip.
        begins = begins and (ring == ring or bored_m - self.start_m >= _SHORTEST_STROKE_M)
        self.time_s = time_s
        if begins or self.start_m != self.start_m:
            self.start_m = bored_m
            return True
        return False


def strokes(
    site: Site, metres: Sequence[Metre], slices: Sequence[Stretch], warnings: bool = True
) -> list[Stroke]:
    """A drive's strokes or rings, in boring order. With no slices, its metres are window rows.

    Without `warnings` the drive behind them is not gone through, and only their indices are of use.
    """
    if slices and not warnings:
        rings, stretches = _of_slices(site, slices)
        loads = (stretch.core[[0, 1, 4]].tolist() for stretch in stretches)
        judged = [
            Metre(stretch, indices(site.machine, *own), None, False, {})
            for stretch, own in zip(stretches, loads, strict=True)
        ]
    elif slices:
        rings, stretches = _of_slices(site, slices)
        judged = assess_against(site, [metre.stretch for metre in metres], stretches)
    else:
        rings, judged = _of_rows(site, metres)
    band = site.machine.regular_torque_ratio
    found = []
    for count, (ring, metre) in enumerate(zip(rings, judged, strict=True), start=1):
        ratio = metre.indices["torque_ratio"]
        regular = None if band is None or math.isnan(ratio) else min(band) <= ratio <= max(band)
        found.append(Stroke(round(ring) if math.isfinite(ring) else count, metre, regular))
    return found


def _of_rows(site: Site, rows: Sequence[Metre]) -> tuple[list[float], list[Metre]]:
    """Each row is a stroke, except that neighbours with one ring number are one ring."""
    column = site.column_of("ring")
    if column is None:
        return [math.nan] * len(rows), list(rows)
    groups = [
        (ring, [row.stretch for row in group])
        for ring, group in groupby(rows, lambda row: float(row.stretch.means[column]))
    ]
    rings = [ring for ring, _ in groups]
    if len(groups) == len(rows):
        return rings, list(rows)
    merged = [merge(parts) for _, parts in groups]
    return rings, assess_against(site, [row.stretch for row in rows], merged)


def _of_slices(site: Site, slices: Sequence[Stretch]) -> tuple[list[float], list[Stretch]]:
    groups: list[tuple[float, list[Stretch]]] = []
    for begins, ring, piece in _pieces(site, slices):
        if begins and len(groups) > 1 and ring == groups[-2][0]:  # the number between was wild
            between = groups.pop()[1]
            groups[-1][1].extend(between)
        elif begins or not groups or _regripped_unseen(*groups[-1], piece):
            groups.append((ring, []))
        groups[-1][1].append(piece)
    bored = [
        (ring, merge(_as_far_as_seen(site, parts)))
        for ring, parts in groups
        if any(part.samples for part in parts)
    ]
    return [ring for ring, _ in bored], [
        replace(stretch, length_m=max(abs(stretch.to_m - stretch.from_m), stretch.covered_m))
        if abs(stretch.to_m - stretch.from_m) < stretch.length_m + 1
        else stretch  # a survey correction lies between its ends
        for _, stretch in bored
    ]


def _regripped_unseen(ring: float, parts: list[Stretch], piece: Stretch) -> bool:
    """After an outage the cylinders may stand further out, though in a later stroke."""
    unseen_m = piece.bored_m - piece.covered_m - parts[-1].bored_m
    return math.isnan(ring) and unseen_m > 2 * _SHORTEST_STROKE_M


def _as_far_as_seen(site: Site, parts: list[Stretch]) -> list[Stretch]:
    """A stroke ends where its recording does: at the face, or where an outage began."""
    end = max(number for number, part in enumerate(parts) if part.samples) + 1
    while end < len(parts) and parts[end].bored_m < parts[end - 1].bored_m + 2 * SLICE_M:
        end += 1
    *before, last = parts = parts[:end]
    if not before or last.covered_m > abs(last.to_m - last.from_m) - JITTER_M:
        return parts
    to_m = last.from_m + site.machine.forward * last.covered_m
    return [*before, replace(last, to_m=to_m, bored_m=before[-1].bored_m + last.covered_m)]


def _pieces(site: Site, slices: Sequence[Stretch]) -> Iterator[tuple[bool, float, Stretch]]:
    """The slices, split at their cuts: whether a piece begins a stroke, its ring, and itself."""
    column = site.column_of("stroke")
    # Slices from before cuts were marked still show where the cylinders came back.
    unmarked = next((n for n, part in enumerate(slices) if part.cuts), len(slices))
    last_mm, fell = math.nan, False
    for number, part in enumerate(slices):
        begins, ring = False, math.nan
        if number < unmarked and column is not None and part.counts[column]:
            stroke_mm = part.means[column] * site.channels[column].standard_factor
            falls = stroke_mm < last_mm - RESET_MM / 2
            begins, last_mm, fell = falls and not fell, stroke_mm, falls
        whole = part
        for cut in whole.cuts:
            samples = cut.samples_before - (whole.samples - part.samples)
            covered_m = cut.covered_before_m - (whole.covered_m - part.covered_m)
            total = np.array(cut.core_totals_before)
            if whole.samples > part.samples:
                total -= whole.core * whole.samples - part.core * part.samples
            if samples or covered_m > 0:
                core = total / samples if samples else part.core
                ends = {"to_m": cut.chainage_m, "bored_m": cut.bored_m, "end_s": cut.last_cut_s}
                yield begins, ring, replace(_share(part, samples, covered_m), core=core, **ends)
            rest = _share(part, part.samples - samples, part.covered_m - covered_m)
            core = (part.core * part.samples - total) / rest.samples if rest.samples else part.core
            part = replace(rest, core=core, from_m=cut.chainage_m, start_s=cut.time_s)
            begins, ring = True, cut.ring
        yield begins, ring, part


def _share(part: Stretch, samples: int, covered_m: float) -> Stretch:
    share = samples / part.samples if part.samples else 0.0
    return replace(
        part,
        samples=samples,
        covered_m=covered_m,
        length_m=covered_m,
        counts=np.rint(part.counts * share).astype(np.int64),
        removed=np.rint(part.removed * share).astype(np.int64),
        cuts=(),
    )

"""Joining a machine's drives with each other and with its logs."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.progress import cutting_last
from edge_runtime.boring.records import Phase, Stretch
from edge_runtime.boring.stretches import metre_of
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.intervals import without_overlaps
from edge_runtime.site.config import Site
from edge_runtime.store.notes import Note
from edge_runtime.store.records import ShownMetre
from trainer.rock.labels import Label

SAME_GROUND_M = 5  # a new drive that shares more with an older one is in another tunnel
# How far a machine may have gone unrecorded while its PC was being replaced.
FASTEST_M_A_DAY, LONGEST_UNRECORDED_M = 100, 500


@dataclass
class Recording:
    """One drive on the machine, or the logs, or several of these joined."""

    metres: list[Stretch] = field(default_factory=list)
    slices: list[Stretch] = field(default_factory=list)
    phases: list[tuple[float, float, Phase]] = field(default_factory=list)
    events: list[tuple[float, Event]] = field(default_factory=list)
    shown: dict[int, ShownMetre] = field(default_factory=dict)  # by the number of its metre
    notes: list[Note] = field(default_factory=list)
    mapping: list[Label] = field(default_factory=list)
    database: str = ""  # blank for logs


def as_one(recordings: Sequence[Recording], site: Site) -> Recording:
    """Ground that several hold counts once. Of time that they share, the later one tells."""
    whole = Recording()
    tunnels = _by_tunnel([recording for recording in recordings if recording.metres], site)
    ends_m = [-math.inf]
    for tunnel in tunnels:
        _append(whole, tunnel[0] if len(tunnel) == 1 else _same_ground_once(tunnel, site))
        ends_m.append(math.inf if tunnel is tunnels[-1] else whole.metres[-1].bored_m)
    spans_m = {
        id(one): span for t, span in zip(tunnels, pairwise(ends_m), strict=True) for one in t
    }
    timed = [recording.phases for recording in recordings if recording.phases]
    layers = chain.from_iterable(map(cutting_last, timed))
    whole.phases = timed[0] if len(timed) == 1 else without_overlaps(layers)
    for recording in recordings:
        notes, mapping = _moved_to(whole, recording)
        whole.notes += notes
        span_m = spans_m.get(id(recording), (0.0, 0.0))
        whole.mapping += [cut for label in mapping if (cut := _within(label, *span_m, site))]
    for recording in recordings:
        if spans := recording.phases:
            whole.events = [e for e in whole.events if not spans[0][0] < e[0] < spans[-1][1]]
        whole.events += recording.events
    whole.events.sort(key=lambda event: event[0])
    return whole


def _by_tunnel(recordings: Sequence[Recording], site: Site) -> list[list[Recording]]:
    """In the order bored, with those of neighbouring ground together.

    Two drives of one PC are never neighbours: what lies between them was not bored.
    """
    if site.column_of("chainage") is None and len({bool(r.database) for r in recordings}) > 1:
        raise UserError(
            f"{site.path}: with no chainage channel, logs and exports cannot be laid side by side. "
            "Give only one of them."
        )

    def are_neighbours(one: Recording, other: Recording) -> bool:
        spans_m = [[metre.from_m for metre in r.metres] for r in (one, other)]
        apart_m = max(map(min, spans_m)) - min(map(max, spans_m))
        return one.database != other.database and apart_m <= LONGEST_UNRECORDED_M + SAME_GROUND_M

    tunnels: list[list[Recording]] = []
    for recording in recordings:
        near = [t for t in tunnels if any(are_neighbours(recording, other) for other in t)]
        tunnels = [t for t in tunnels if not any(t is one for one in near)]
        tunnels.append([*chain(*near), recording])
    return sorted(tunnels, key=lambda tunnel: min(one.metres[0].start_s for one in tunnel))


def _append(whole: Recording, later: Recording) -> None:
    if not whole.metres:
        whole.metres, whole.slices, whole.shown = later.metres, later.slices, later.shown
        return
    number, bored_m = whole.metres[-1].metre + 1, whole.metres[-1].bored_m
    whole.shown = whole.shown | {number + own: shown for own, shown in later.shown.items()}
    whole.metres, whole.slices = (
        [*ours, *(_placed(one, number + one.metre, bored_m + one.bored_m) for one in theirs)]
        for ours, theirs in ((whole.metres, later.metres), (whole.slices, later.slices))
    )


def _placed(stretch: Stretch, metre: int, bored_m: float) -> Stretch:
    shift_m = bored_m - stretch.bored_m
    cuts = tuple(replace(cut, bored_m=cut.bored_m + shift_m) for cut in stretch.cuts)
    return replace(stretch, metre=metre, bored_m=bored_m, cuts=cuts)


def _within(label: Label, low_m: float, high_m: float, site: Site) -> Label | None:
    """A mapping that reaches past its drive's end says nothing of the next drive's ground."""
    assert label.bored_m
    from_m, to_m = max(label.bored_m[0], low_m), min(label.bored_m[1], high_m)
    lost_m = (from_m - label.bored_m[0], label.bored_m[1] - to_m)[:: site.machine.forward]
    ends_m = {"from_m": label.from_m + lost_m[0], "to_m": label.to_m - lost_m[1]}
    return replace(label, bored_m=(from_m, to_m), **ends_m) if from_m < to_m else None


def _moved_to(whole: Recording, part: Recording) -> tuple[list[Note], list[Label]]:
    """The part's notes and mapping, with their distances bored as the whole counts them."""
    if not (part.notes and part.slices) or part.slices[-1] is whole.slices[-1]:
        return part.notes, part.mapping
    found: dict[float, list[Stretch]] = {}
    for one in whole.slices:
        found.setdefault(one.from_m, []).append(one)
    own_m, shifts_m = [], []
    for one in part.slices:
        if passes := found.get(one.from_m):
            same = min(passes, key=lambda other: abs(other.end_s - one.end_s))
            own_m.append(one.bored_m)
            shifts_m.append(same.bored_m - one.bored_m)

    def moved(bored_m: float) -> float:
        return bored_m + float(np.interp(bored_m, own_m, shifts_m))

    def moved_note(note: Note) -> Note:
        names = ("bored_m", "from_bored_m", "to_bored_m")
        return replace(note, **{n: moved(m) for n in names if (m := getattr(note, n)) is not None})

    return list(map(moved_note, part.notes)), [
        replace(label, bored_m=label.bored_m and (moved(label.bored_m[0]), moved(label.bored_m[1])))
        for label in part.mapping
    ]


def _same_ground_once(recordings: Sequence[Recording], site: Site) -> Recording:
    forward = site.machine.forward
    # By a metre's start and its pass, since a correction repeats labels: the best of each slice.
    ground: dict[tuple[float, int], dict[float, Stretch]] = {}
    shown: dict[tuple[float, int], ShownMetre] = {}
    steps_m: dict[tuple[float, float], float] = {}  # bored between two slices, by their far ends
    orders = []
    for recording in recordings:
        slices_of: dict[int, list[Stretch]] = {}
        for part in recording.slices:
            slices_of.setdefault(part.metre, []).append(part)
        for before, part in pairwise(recording.slices):
            steps_m[before.to_m, part.to_m] = part.bored_m - before.bored_m
        passes: Counter[float] = Counter()
        orders.append(order := list[tuple[float, int]]())
        for metre in recording.metres:
            key = forward * metre.from_m, passes[metre.from_m]
            passes[metre.from_m] += 1
            if key not in ground:
                order.append(key)
            if metre.metre in recording.shown:
                shown[key] = recording.shown[metre.metre]
            best = ground.setdefault(key, {})
            for part in slices_of.get(metre.metre, ()):
                if (rival := best.get(part.from_m)) is None or part.covered_m > rival.covered_m:
                    best[part.from_m] = part
    whole = Recording()
    bored_m, end_m = 0.0, forward * np.inf
    for key in heapq.merge(*orders):
        parts = sorted(ground[key].values(), key=lambda part: forward * part.from_m)
        for number, part in enumerate(parts):
            # Only a recording of both slices can tell a survey's step from unrecorded ground.
            by_chainage_m = max(forward * (part.from_m - end_m), 0.0) + part.covered_m
            bored_m += max(steps_m.get((end_m, part.to_m), by_chainage_m), part.covered_m)
            end_m = part.to_m
            parts[number] = _placed(part, len(whole.metres), bored_m)
        if parts:
            if key in shown:
                whole.shown[len(whole.metres)] = shown[key]
            whole.metres.append(metre_of(parts))
            whole.slices += parts
    return whole

"""Machine exports as DATA, alone or joined with logs."""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.history import assess_all
from edge_runtime.boring.recalibration import as_declared
from edge_runtime.boring.records import Metre, Stretch
from edge_runtime.boring.stretches import metre_of
from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.text import name_key, quoted, unit_key
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.site.units import UNIT_FACTORS
from edge_runtime.store.export_reader import ExportedDrive, read_exports
from edge_runtime.store.notes import mapped_stretches
from edge_runtime.store.records import Setup
from trainer.logs.findings import listed
from trainer.rock.labels import CLASS_TARGET, Label, RockLog

_SAME_GROUND_M = 5  # a new drive that shares more with an older one is in another tunnel


@dataclass
class Recording:
    """The metres and slices of one drive on the machine, or of the logs."""

    metres: list[Stretch]
    slices: list[Stretch]
    mapping: list[Label] = field(default_factory=list)


def exported_recordings(paths: Sequence[Path], site: Site) -> tuple[list[Recording], list[Event]]:
    place = listed(list(dict.fromkeys(str(path.parent) for path in paths)), 3)
    if site.log.rows == "windows":
        raise UserError(
            f'{place}: an export holds metres, which cannot be mixed with rows = "windows". '
            "Give the machine's own site file as --site."
        )
    recordings: list[Recording] = []
    findings: list[Event] = []
    later_ground: set[float] = set()
    for drive in reversed(read_exports(paths)):
        _check_machine(place, drive, site)
        recording = _recording(place, drive, site, findings)
        ground = {metre.from_m for metre in recording.metres}
        if len(ground & later_ground) > min(_SAME_GROUND_M, len(ground) / 2):
            text = f"{place}: drive {drive.number} was left out, as a later one has its chainages."
            findings.append(Event("drive_left_out", "warning", text))
        else:
            later_ground |= ground
            recordings.insert(0, recording)
    count = sum(len(recording.metres) for recording in recordings)
    return recordings, [
        Event("exports_read", "info", f"Read {count:,} metres from {place}."),
        *findings,
    ]


def _check_machine(place: str, drive: ExportedDrive, site: Site) -> None:
    if name_key(drive.machine) != name_key(site.machine.name):
        raise UserError(
            f"{place}: this export is of the machine {quoted(drive.machine)}, but {site.path} is "
            f"of {quoted(site.machine.name)}. Leave it out, or give that machine's site file."
        )
    if drive.metres and drive.metres[-1][0].machine.forward != site.machine.forward:
        raise UserError(
            f"{place}: the machine counts chainage {drive.metres[-1][0].machine.chainage_direction}"
            f", but {site.path} says {site.machine.chainage_direction}. Correct one of them."
        )


def _recording(place: str, drive: ExportedDrive, site: Site, findings: list[Event]) -> Recording:
    faulty = {
        shown.metre.stretch.metre
        for setup, shown in drive.metres
        # A record that names the channel at fault has only that one blank.
        if (shown.channel_fault and not shown.metre.fault)
        or setup.machine.forward != site.machine.forward
    }
    if faulty:
        text = f"{place}: {len(faulty):,} metres were left out, as the channels then disagreed."
        findings.append(Event("channel_fault", "warning", text, {"metres": len(faulty)}))
    setups = {id(setup): setup for setup, _ in [*drive.slices, *drive.metres]}
    sources = {key: _sources(setup, site) for key, setup in setups.items()}
    lacking = [
        quoted(channel.name)
        for number, channel in enumerate(site.channels)
        if channel.role == "" and any(columns[number] < 0 for columns, _ in sources.values())
    ]
    if lacking:
        text = f"{place}: not recorded throughout, or in another unit, so blank: {listed(lacking)}."
        findings.append(Event("column_absent", "warning", text))

    def as_the_site(setup: Setup, stretch: Stretch) -> Stretch:
        columns, factors = sources[id(setup)]
        means, counts = np.append(stretch.means, np.nan), np.append(stretch.counts, 0)
        stretch = replace(stretch, means=means[columns] * factors, counts=counts[columns])
        return as_declared(site, setup.boring.recalibrations, [stretch])[0]

    metres = [as_the_site(setup, shown.metre.stretch) for setup, shown in drive.metres]
    slices = [as_the_site(setup, part) for setup, part in drive.slices]
    return Recording(
        [metre for metre in metres if metre.metre not in faulty],
        [part for part in slices if part.metre not in faulty],
        _mapping(place, drive),
    )


def _sources(setup: Setup, site: Site) -> tuple[Ints, Floats]:
    """For each channel of the site: its column in the recording (-1: none), and a unit factor."""

    def key(channel: Channel) -> tuple[str, str]:
        if channel.role in UNIT_FACTORS:
            return "", channel.role
        return name_key(channel.name), unit_key(channel.unit)

    recorded = {key(channel): column for column, channel in enumerate(setup.channels)}
    columns = [recorded.get(key(channel), -1) for channel in site.channels]
    factors = [
        setup.channels[column].standard_factor / channel.standard_factor
        for column, channel in zip(columns, site.channels, strict=True)
    ]
    return np.array(columns), np.array(factors)


def _mapping(place: str, drive: ExportedDrive) -> list[Label]:
    """Where two notes overlap, the later one stands."""
    labels: list[Label] = []
    for *ends_m, rock_class in mapped_stretches(drive.notes):
        low_m, high_m = sorted(map(float, ends_m))
        kept = []
        for label in labels:
            if label.from_m < low_m:
                kept.append(replace(label, to_m=min(label.to_m, low_m)))
            if label.to_m > high_m:
                kept.append(replace(label, from_m=max(label.from_m, high_m)))
        labels = [*kept, Label(low_m, high_m, rock_class, f"{place}, note at {low_m:.1f} m")]
    return labels


def joined(recordings: Sequence[Recording], site: Site) -> tuple[list[Metre], list[Stretch]]:
    """One drive, in which ground that several recordings hold counts once."""
    recordings = [recording for recording in recordings if recording.metres]
    if len(recordings) == 1:
        return assess_all(site, recordings[0].metres), recordings[0].slices
    if recordings and site.column_of("chainage") is None:
        raise UserError(
            f"{site.path}: with no chainage channel, logs and exports, or several drives, cannot "
            "be laid side by side. Give only one of them."
        )
    forward = site.machine.forward
    # By a metre's start and its pass, since a correction repeats labels: the best of each slice.
    ground: dict[tuple[float, int], dict[float, Stretch]] = {}
    orders = []
    for recording in recordings:
        slices_of: dict[int, list[Stretch]] = {}
        for part in recording.slices:
            slices_of.setdefault(part.metre, []).append(part)
        passes: Counter[float] = Counter()
        orders.append(order := list[tuple[float, int]]())
        for metre in recording.metres:
            key = forward * metre.from_m, passes[metre.from_m]
            passes[metre.from_m] += 1
            if key not in ground:
                order.append(key)
            best = ground.setdefault(key, {})
            for part in slices_of.get(metre.metre, ()):
                if (rival := best.get(part.from_m)) is None or part.covered_m > rival.covered_m:
                    best[part.from_m] = part
    metres: list[Stretch] = []
    slices: list[Stretch] = []
    bored_m, end_m = 0.0, np.inf
    for key in heapq.merge(*orders):
        parts = sorted(ground[key].values(), key=lambda part: forward * part.from_m)
        for number, part in enumerate(parts):
            bored_m += max(forward * part.from_m - end_m, 0.0) + part.covered_m
            end_m = forward * part.to_m
            parts[number] = replace(part, metre=len(metres), bored_m=bored_m)
        if parts:
            metres.append(metre_of(parts))
            slices += parts
    return assess_all(site, metres), slices


def mapping_of(recordings: Sequence[Recording]) -> RockLog:
    labels = [label for recording in recordings for label in recording.mapping]
    return RockLog({CLASS_TARGET: labels} if labels else {})

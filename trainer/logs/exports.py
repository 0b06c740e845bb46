"""Machine exports as DATA."""

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.faults import with_faults
from edge_runtime.boring.recalibration import as_declared
from edge_runtime.boring.records import Stretch
from edge_runtime.boring.walked import is_walked
from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.text import name_key, quoted, unit_key
from edge_runtime.common.times import DAY_S
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.site.units import UNIT_FACTORS
from edge_runtime.store.export_reader import ExportedDrive, read_exports
from edge_runtime.store.notes import mapped_ground, mapped_stretches
from edge_runtime.store.records import DISAGREED, Setup
from trainer.logs.findings import listed
from trainer.logs.recordings import FASTEST_M_A_DAY, LONGEST_UNRECORDED_M, SAME_GROUND_M, Recording
from trainer.rock.labels import CLASS_TARGET, Label, RockLog


def exported_recordings(
    paths: Sequence[Path], site: Site, core_only: bool
) -> tuple[list[Recording], list[Event]]:
    place = listed(list(dict.fromkeys(str(path.parent) for path in paths)), 3)
    if site.log.rows == "windows":
        raise UserError(
            f'{place}: an export holds metres, which cannot be mixed with rows = "windows". '
            "Give the machine's own site file as --site."
        )
    recordings: list[Recording] = []
    findings: list[Event] = []
    later_ground: set[float] = set()
    drives = read_exports(paths, core_only and all(channel.role for channel in site.channels))
    for drive in drives:
        _check_machine(place, drive, site)
    for drive in reversed(_of_one_machine(drives, site, findings)):
        recording = _recording(place, drive, site, findings)
        ground = {metre.from_m for metre in recording.metres}
        if len(ground & later_ground) > min(SAME_GROUND_M, len(ground) / 2):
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


def _of_one_machine(
    drives: list[ExportedDrive], site: Site, findings: list[Event]
) -> list[ExportedDrive]:
    """In the order bored. A name proves nothing: a second PC must go on where the first stopped."""
    groups = [list(group) for _, group in groupby(drives, lambda drive: drive.database)]
    ends = [
        (metres[0], metres[-1], group)
        for group in groups
        if (metres := [shown.metre.stretch for drive in group for _, shown in drive.metres])
    ]
    ends.sort(key=lambda end: end[0].start_s)
    for (_, last, before), (first, _, after) in pairwise(ends):
        days = (first.start_s - last.end_s) / DAY_S
        ahead_m = site.machine.forward * (first.from_m - last.to_m)
        reach_m = min(FASTEST_M_A_DAY * days, LONGEST_UNRECORDED_M) + SAME_GROUND_M
        both = f"{before[-1].folder} and {after[0].folder}"
        if days < 0 or not -SAME_GROUND_M <= ahead_m <= reach_m:
            raise UserError(
                f"{both} are exports of two machines with the same name, "
                f"{quoted(site.machine.name)}: neither goes on where the other stopped. Give the "
                "folder of only one, and give each machine its own name in site.toml."
            )
        text = f"{both} come from two PCs. The second goes on from the first, so they were joined."
        findings.append(Event("exports_joined", "info", text))
    return [drive for *_, group in ends for drive in group] or drives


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
    backwards = {
        shown.metre.stretch.metre
        for setup, shown in drive.metres
        if setup.machine.forward != site.machine.forward
    }
    if backwards:
        text = f"{place}: {len(backwards):,} metres were left out, as chainage then ran backwards."
        findings.append(Event("channel_fault", "warning", text, {"metres": len(backwards)}))
    shown_by_number = {shown.metre.stretch.metre: shown for _, shown in drive.metres}
    # A record that is too old to name the channel at fault has no load that can be trusted.
    doubted = {n for n, shown in shown_by_number.items() if shown.marked is not shown.metre}
    if doubted:
        text = f"{place}: {len(doubted):,} metres have no loads, as the channels then disagreed."
        findings.append(Event("channel_fault", "warning", text, {"metres": len(doubted)}))
    setups = {id(setup): setup for setup, _ in [*drive.slices, *drive.metres]}
    sources = {key: _sources(setup, site) for key, setup in setups.items()}
    alike = {
        key
        for key, (columns, factors) in sources.items()
        if columns.tolist() == list(range(len(setups[key].channels))) and (factors == 1).all()
    }
    lacking = [
        quoted(channel.name)
        for number, channel in enumerate(site.channels)
        if channel.role == "" and any(columns[number] < 0 for columns, _ in sources.values())
    ]
    if lacking:
        text = f"{place}: not recorded throughout, or in another unit, so blank: {listed(lacking)}."
        findings.append(Event("column_absent", "warning", text))

    def as_the_site(setup: Setup, stretch: Stretch) -> Stretch:
        if id(setup) not in alike:
            columns, factors = sources[id(setup)]
            counts = stretch.counts[columns] * (columns >= 0)
            stretch = replace(stretch, means=stretch.means[columns] * factors, counts=counts)
        if stretch.metre in doubted:
            stretch = with_faults(site, stretch, [DISAGREED])
        return stretch

    def kept(stretches: Iterable[tuple[Setup, Stretch]]) -> list[Stretch]:
        wanted = (
            (setup, one)
            for setup, one in stretches
            if one.metre not in backwards
            # Where the machine knew of the walk, what it stored at either end was truly bored.
            if not is_walked(site, one.chainage_m) or setup.boring.walked == site.boring.walked
        )
        return [
            scaled
            for declared, run in groupby(wanted, lambda pair: pair[0].boring.recalibrations)
            for scaled in as_declared(site, declared, [as_the_site(*pair) for pair in run])
        ]

    return Recording(
        kept((setup, shown.metre.stretch) for setup, shown in drive.metres),
        kept(drive.slices),
        drive.phases,
        [(one.time_s, one.event) for one in drive.events if one.time_s is not None],
        shown_by_number,
        drive.notes,
        _mapping(place, drive),
        drive.database,
    )


def _sources(setup: Setup, site: Site) -> tuple[Ints, Floats]:
    """For each channel of the site: its column in the recording (-1: none), and a unit factor.

    The factor of a channel that was not recorded is NaN.
    """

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
    return np.array(columns), np.where(np.array(columns) < 0, np.nan, factors)


def _mapping(place: str, drive: ExportedDrive) -> list[Label]:
    """Cut at each survey correction, so that a label's chainages are those of one pass."""
    places = drive.places()
    cuts_m = [correction.bored_m for correction in places.corrections]
    typed_m = {
        round(end_m, 1): float(end_m)
        for *ends, _ in mapped_stretches(drive.notes)
        for end_m in ends
    }

    def chainage(bored_m: float, ending: bool) -> float:
        found_m = places.chainage_at(bored_m, ending)
        return typed_m.get(round(found_m, 1), round(found_m, 3))

    labels = []
    for from_m, to_m, note in mapped_ground(drive.notes):
        for piece in pairwise([from_m, *(m for m in cuts_m if from_m < m < to_m), to_m]):
            low_m, high_m = sorted([chainage(piece[0], False), chainage(piece[1], True)])
            if low_m < high_m:
                where, value = f"{place}, note at {note.from_m:.1f} m", str(note.rock_class)
                labels.append(Label(low_m, high_m, value, where, source="cab", bored_m=piece))
    return labels


def mapping_of(recordings: Sequence[Recording]) -> RockLog:
    labels = [label for recording in recordings for label in recording.mapping]
    return RockLog({CLASS_TARGET: labels} if labels else {})

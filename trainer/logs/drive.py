"""DATA to metres: any mix of logs, zips, folders and machine exports."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from edge_runtime.boring.history import assess_all
from edge_runtime.boring.progress import Timeline
from edge_runtime.boring.records import Metre, Phase, Stretch
from edge_runtime.boring.track import Track
from edge_runtime.boring.track_building import track_of
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.site.baseline import baseline_file
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from trainer.files.sources import find_sources
from trainer.logs import data_labels, physics
from trainer.logs.cache import Cache
from trainer.logs.consistency import scale_change
from trainer.logs.findings import listed, tally_findings
from trainer.logs.log_file import core_columns, wanted_channels
from trainer.logs.log_set import LogSet, gather_logs, no_logs
from trainer.logs.logs import SampleLog, assumed_interval_s, sample_logs
from trainer.logs.order import Disorder
from trainer.logs.progress import reading_progress
from trainer.logs.sample_drive import build_metres
from trainer.logs.track import row_track, unrecorded_ground
from trainer.logs.window_drive import window_drive
from trainer.rock.labels import RockLog

if TYPE_CHECKING:
    from edge_runtime.store.notes import Note
    from edge_runtime.store.records import ShownMetre


@dataclass
class Drive:
    metres: list[Metre] = field(default_factory=list)  # in boring order
    slices: list[Stretch] = field(default_factory=list)  # none where the log's rows are windows
    findings: list[Event] = field(default_factory=list)
    labels: RockLog = field(default_factory=RockLog)
    files: list[Path] = field(default_factory=list)  # those that it was read from
    phases: list[tuple[float, float, Phase]] = field(default_factory=list)  # start, end and phase
    events: list[tuple[float, Event]] = field(default_factory=list)
    channels: tuple[Channel, ...] = ()  # those that a stretch's means follow
    # From exports only: what the cab showed, by `metre.stretch.metre`, and its current notes.
    shown: dict[int, "ShownMetre"] = field(default_factory=dict)
    notes: list["Note"] = field(default_factory=list)
    track: Track = field(default_factory=lambda: Track(1, []))


def read_drive(
    paths: Sequence[Path],
    site: Site,
    labels: bool = False,
    progress: bool = False,
    use_cache: bool = True,
    core_only: bool = False,
    not_data: Sequence[Path] = (),
) -> Drive:
    """Raises UserError where a file is unfit or the channels disagree with physics.

    Mapping notes in exports are always gathered; with `labels`, so is the other rock in DATA.
    With `core_only`, sample logs' channels that have no role are not parsed, and a stretch's
    `means` hold only the others, or from an export may be blank. The site's own files and
    `not_data` count only if named.
    """
    place = listed([str(path) for path in paths], 3)
    sources, unread = find_sources(paths)
    own = [site.resolve(site.machine.channels), site.path, baseline_file(site), *not_data]
    own += [s.path for s in sources if _is_ground_report(s.path)]
    own_files = {path.resolve() for path in own if path}
    tables = [
        s for s in sources if s.kind != "export" and (s.named or s.path.resolve() not in own_files)
    ]
    export_files = [source.path for source in sources if source.kind == "export"]
    cache = Cache(site, use_cache)
    found = gather_logs(tables, site, cache)
    if core_only and site.log.rows == "samples":
        site = replace(site, channels=tuple(site.channels[n] for n in core_columns(site)))
        cache, wanted = Cache(site, use_cache), wanted_channels(site)
        for log in found.logs + found.sides:
            log.read_as(site, wanted)
    if not found.logs:
        if not export_files:
            raise no_logs(place, found)
        drive = Drive()
    elif site.log.rows == "windows":
        drive = _from_windows(place, found, site, labels, progress)
        site = replace(site, channels=drive.channels)
    else:
        drive = _from_samples(place, found, site, cache, progress)
        if labels:
            drive.labels = data_labels.in_sample_logs(found, site)
    if export_files:
        _add_exports(place, drive, export_files, site, core_only)
    if labels:
        drive.labels += data_labels.beside_the_logs(found, site)
    stretches = [metre.stretch for metre in drive.metres]
    if drive.slices:
        timeline = Timeline(drive.phases)
        drive.track = track_of(site.machine.forward, stretches, timeline, site.boring.walked)
    elif stretches:
        drive.track = row_track(site, stretches)
    drive.findings += unrecorded_ground(drive.track)
    drive.findings += found.findings + _joined_or_passed_over(found, unread)
    used = [log.table for log in found.logs + found.sides] + found.reshaped
    used += [table for table, survey in found.others if survey.has_labels]
    drive.files = list(dict.fromkeys(table.source.path for table in used)) + export_files
    drive.channels = site.channels
    cache.prune()
    return drive


def _is_ground_report(path: Path) -> bool:
    return path.name == "ground.xlsx" and path.with_suffix(".json").exists()


def _from_windows(place: str, found: LogSet, site: Site, labels: bool, progress: bool) -> Drive:
    with reading_progress(sum(log.table.source.size for log in found.logs), progress) as advance:
        metres, findings, rock, rows, site = window_drive(found, site, labels, advance)
    physics.refuse(place, findings)
    findings += physics.judge(place, site, metres, rows=rows)
    tallies = {log.place: log.tally for log in found.logs + found.sides}
    return Drive(metres, [], tally_findings(tallies) + findings, rock, channels=site.channels)


def _from_samples(place: str, found: LogSet, site: Site, cache: Cache, progress: bool) -> Drive:
    logs, sides = sample_logs(found, site, cache)
    build = partial(build_metres, logs, sides, site, cache, progress)
    try:
        end = build()
    except Disorder:
        # Rare, so it is cheaper to start again than to look through every file beforehand.
        for log in logs + sides:
            log.look_through()
        end = build()
    built = end.output
    _check_shared_times(logs, sides)
    logs += sides
    parsed = sum(log.parsed for log in logs)
    events = [event for _, event in built.events]
    findings = physics.judge(place, site, built.metres, built.slices, events)

    tallies = {log.file.place: log.extent.tally for log in logs}
    rows = sum(tally.rows for tally in tallies.values())
    text = f"Read {rows:,} rows from {len(logs):,} log{'s' * (len(logs) > 1)}"
    if parsed < len(logs):
        text += f", {len(logs) - parsed:,} of them known from an earlier run"
    if end.repeats:
        text += f". {end.repeats:,} rows overlap or repeat, and count once"
    if not built.metres:
        at = "" if math.isnan(end.chainage_m) else f" at chainage {end.chainage_m:.3f}"
        findings.append(Event("no_boring", "warning", f"The machine never bored steadily{at}."))
    if not found.surveys[0].has_time:
        assumed = (
            f"The log has no time, so its rows were taken as {assumed_interval_s(site):g} s apart."
        )
        findings.append(Event("no_time", "warning", assumed))
    read = Event("logs_read", "info", f"{text}.", {"rows": rows, "parsed": parsed})
    findings = [read, *tally_findings(tallies), *findings]
    return Drive(built.metres, built.slices, findings, phases=built.spans, events=built.events)


def _check_shared_times(logs: list[SampleLog], sides: list[SampleLog]) -> None:
    start_s, end_s = min(g.extent.start_s for g in logs), max(g.extent.end_s for g in logs)
    if sides and not any(s.extent.start_s <= end_s and start_s <= s.extent.end_s for s in sides):
        raise UserError(
            f"{listed([side.file.place for side in sides], 3)}: it shares no time with "
            f"{logs[0].file.place} or the other logs, so its columns cannot be joined to them. "
            "Check that both clocks are in one time zone, or leave it out."
        )


def _add_exports(place: str, drive: Drive, paths: list[Path], site: Site, core_only: bool) -> None:
    # These bring in the machine's store, which logs do not need.
    from trainer.logs import exports
    from trainer.logs.recordings import Recording, as_one

    recordings, findings = exports.exported_recordings(paths, site, core_only)
    stretches = [metre.stretch for metre in drive.metres]
    logged = Recording(stretches, drive.slices, drive.phases, drive.events)
    whole = as_one([logged, *recordings], site)
    drive.metres, drive.slices = assess_all(site, whole.metres), whole.slices
    drive.phases, drive.events = whole.phases, whole.events
    drive.shown, drive.notes = whole.shown, whole.notes
    physics.refuse(place, [scale_change(site, drive.slices)])
    drive.findings += findings
    drive.labels += exports.mapping_of([whole])


def _joined_or_passed_over(found: LogSet, unread: list[str]) -> list[Event]:
    """Each cause is told once, with its count and first place."""
    causes: dict[str, list[str]] = {}
    for table, survey in found.others:
        if survey.looks_like_log or not survey.has_labels:
            text = survey.refusal.split("\n")[0]
            causes.setdefault(text.removeprefix(table.place).partition(": ")[2][:18], []).append(
                text
            )
    for place in unread:
        causes.setdefault("", []).append(
            f"{place}: only zip and gzip archives are read. Unpack it."
        )
    findings = []
    for texts in causes.values():
        many = f"{len(texts):,} files or sheets, first " * (len(texts) > 1)
        findings.append(Event("file_passed_over", "warning", f"Passed over {many}{texts[0]}"))
    if found.sides:
        text = f"Further columns were joined from {listed([log.place for log in found.sides], 3)}."
        findings.append(Event("logs_joined", "info", text))
    return findings

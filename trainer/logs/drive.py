"""DATA to metres: any mix of logs, zips, folders and machine exports."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from edge_runtime.boring.consistency import recalibrations, scale_change
from edge_runtime.boring.records import Metre, Phase, Stretch
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site
from edge_runtime.site.units import UNIT_FACTORS
from trainer.files.sources import find_sources
from trainer.logs import data_labels, physics
from trainer.logs.cache import Cache
from trainer.logs.findings import listed, tally_findings
from trainer.logs.log_file import wanted_channels
from trainer.logs.log_set import LogSet, gather_logs, no_logs
from trainer.logs.logs import assumed_interval_s, sample_logs
from trainer.logs.progress import reading_progress
from trainer.logs.sample_drive import build_metres
from trainer.logs.window_drive import window_drive
from trainer.rock.labels import RockLog


@dataclass
class Drive:
    metres: list[Metre] = field(default_factory=list)  # in boring order
    slices: list[Stretch] = field(default_factory=list)  # none where the log's rows are windows
    findings: list[Event] = field(default_factory=list)
    labels: RockLog = field(default_factory=RockLog)
    files: list[Path] = field(default_factory=list)  # those that it was read from
    phases: list[tuple[float, float, Phase]] = field(default_factory=list)  # start, end and phase
    events: list[tuple[float, Event]] = field(default_factory=list)


def read_drive(
    paths: Sequence[Path],
    site: Site,
    labels: bool = False,
    progress: bool = False,
    use_cache: bool = True,
    core_only: bool = False,
) -> Drive:
    """Raises UserError where a file is unfit or the channels disagree with physics.

    Mapping notes in exports are always gathered; with `labels`, so is the other rock in DATA.
    With `core_only`, sample logs' channels that have no role are not parsed, and a stretch's
    `means` hold only the others.
    """
    place = listed([str(path) for path in paths], 3)
    sources, unread = find_sources(paths)
    own_files = {site.resolve(site.machine.channels).resolve(), site.path.resolve()}
    tables = [
        s for s in sources if s.kind != "export" and (s.named or s.path.resolve() not in own_files)
    ]
    cache = Cache(site, use_cache)
    found = gather_logs(tables, site, cache)
    if core_only and site.log.rows == "samples":
        site = replace(
            site, channels=tuple(c for c in site.channels if c.role in (*UNIT_FACTORS, "ring"))
        )
        cache, wanted = Cache(site, use_cache), wanted_channels(site)
        for log in found.logs:
            log.read_as(site, wanted)
    export_files = [source.path for source in sources if source.kind == "export"]
    if not found.logs:
        if not export_files:
            raise no_logs(place, found)
        drive = Drive()
    elif site.log.rows == "windows":
        drive = _from_windows(place, found, site, labels, progress)
    else:
        drive = _from_samples(place, found, site, cache, progress)
        if labels:
            drive.labels = data_labels.in_sample_logs(found, site)
    if export_files:
        _add_exports(place, drive, export_files, site)
    if labels:
        drive.labels += data_labels.beside_the_logs(found, site)
    drive.findings += found.findings + _passed_over(found, unread)
    used = [log.table for log in found.logs] + [t for t, s in found.others if s.has_labels]
    drive.files = list(dict.fromkeys(table.source.path for table in used)) + export_files
    cache.prune()
    return drive


def _from_windows(place: str, found: LogSet, site: Site, labels: bool, progress: bool) -> Drive:
    with reading_progress(sum(log.table.source.size for log in found.logs), progress) as advance:
        metres, findings, rock, rows = window_drive(found.logs, site, labels, advance)
    physics.refuse(place, findings)
    findings += physics.judge(place, site, metres, rows=rows)
    tallies = {log.place: log.tally for log in found.logs}
    return Drive(metres, [], tally_findings(tallies) + findings, rock)


def _from_samples(place: str, found: LogSet, site: Site, cache: Cache, progress: bool) -> Drive:
    logs = sample_logs(found, site, cache)
    built = build_metres(logs, site, cache, progress)
    events = [event for _, event in built.events]
    findings = physics.judge(place, site, built.metres, built.slices, events)

    tallies = {log.file.place: log.extent.tally for log in logs}
    rows = sum(tally.rows for tally in tallies.values())
    text = f"Read {rows:,} rows from {len(logs):,} log{'s' * (len(logs) > 1)}"
    if built.files_parsed < len(logs):
        text += f", {len(logs) - built.files_parsed:,} of them known from an earlier run"
    if built.repeats:
        text += f". {built.repeats:,} rows overlap or repeat, and count once"
    if not built.metres:
        at = (
            "" if math.isnan(built.last_chainage_m) else f" at chainage {built.last_chainage_m:.3f}"
        )
        findings.append(Event("no_boring", "warning", f"The machine never bored steadily{at}."))
    if not found.surveys[0].has_time:
        assumed = (
            f"The log has no time, so its rows were taken as {assumed_interval_s(site):g} s apart."
        )
        findings.append(Event("no_time", "warning", assumed))
    read = Event("logs_read", "info", f"{text}.", {"rows": rows, "parsed": built.files_parsed})
    findings = [read, *tally_findings(tallies), *findings]
    return Drive(built.metres, built.slices, findings, phases=built.phases, events=built.events)


def _add_exports(place: str, drive: Drive, paths: list[Path], site: Site) -> None:
    from trainer.logs import exports  # brings in the machine's store, which logs do not need

    recordings, findings = exports.exported_recordings(paths, site)
    logged = exports.Recording([metre.stretch for metre in drive.metres], drive.slices)
    drive.metres, drive.slices = exports.joined([logged, *recordings], site)
    physics.refuse(place, [scale_change(site, drive.slices)])
    if not logged.metres:
        drive.findings += recalibrations(site, [metre.stretch for metre in drive.metres])
    drive.findings += findings
    drive.labels += exports.mapping_of(recordings)


def _passed_over(found: LogSet, unread: list[str]) -> list[Event]:
    reasons = [
        (survey.refusal or "").split("\n")[0] for _, survey in found.others if not survey.has_labels
    ]
    reasons += [f"{place}: only zip and gzip archives are read. Unpack it." for place in unread]
    findings = [Event("file_passed_over", "warning", f"Passed over {text}") for text in reasons[:8]]
    if len(reasons) > 8:
        text = f"Passed over {len(reasons) - 8:,} more files that are not logs."
        findings.append(Event("file_passed_over", "warning", text))
    return findings

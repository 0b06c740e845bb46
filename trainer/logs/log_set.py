"""Sorts the files of DATA into logs and the rest, and settles how the logs' dates are read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from edge_runtime.boring.records import CORE_ROLES
from edge_runtime.common.dates import (
    ANY_ORDER,
    ORDERS,
    likeliest_order,
    possible_orders,
    readings,
)
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.header import match_columns
from edge_runtime.common.text import code_pages
from edge_runtime.site.config import Site
from edge_runtime.site.log_columns import measured
from trainer.files.layouts import BLANKS, FILE_A_TAG
from trainer.files.sources import InputFile
from trainer.files.table import Table, tables_of
from trainer.files.text import Encoding, NotATable
from trainer.logs import historians
from trainer.logs.cache import Cache
from trainer.logs.findings import date_order_note, listed
from trainer.logs.log_file import LogFile, wanted_channels
from trainer.logs.window_places import PLACE_ROLES
from trainer.rock.columns import target_columns


class Survey(msgspec.Struct):
    """What a look at the top of a table showed."""

    sheet: str | None
    refusal: str = ""  # why it is no log by itself
    is_sound: bool = False  # at most it lacks columns
    looks_like_log: bool = False
    channels: list[str] = []
    has_time: bool = False
    has_labels: bool = False
    is_own_output: bool = False
    layout: str = ""  # where a row is not one sample of all tags
    dates: list[str] = []  # those whose order is in doubt, as written


@dataclass
class LogSet:
    logs: list[LogFile] = field(default_factory=list)
    surveys: list[Survey] = field(default_factory=list)  # one for each log
    sides: list[LogFile] = field(default_factory=list)  # of other devices, with further columns
    others: list[tuple[Table, Survey]] = field(default_factory=list)
    findings: list[Event] = field(default_factory=list)
    reshaped: list[Table] = field(default_factory=list)  # one of the logs was made from these


class _Signs:
    """The columns by which a table is told for a log, or for one of rock."""

    def __init__(self, site: Site) -> None:
        self.site, self.targets = site, list(target_columns(site).values())
        self.loads, self.ends = (
            {channel.name for channel in measured(site.channels, roles)}
            for roles in (CORE_ROLES, PLACE_ROLES)
        )


def gather_logs(sources: Sequence[InputFile], site: Site, cache: Cache) -> LogSet:
    wanted, signs, found = wanted_channels(site), _Signs(site), LogSet()
    names = [channel.name for channel in site.channels] + [column.name for column in signs.targets]
    encoding = site.log.encoding or code_pages(names)

    def surveyed_tables(source: InputFile, encoding: Encoding) -> list[tuple[LogFile, Survey]]:
        surveys = cache.get(f"survey {source.identity}", list[Survey])
        if surveys is None:
            logs = [LogFile(table, site, wanted) for table in tables_of(source, encoding)]
            surveys = [_survey(log, signs) for log in logs]
            cache.put(f"survey {source.identity}", surveys)
        else:
            logs = [LogFile(Table(source, s.sheet, encoding), site, wanted) for s in surveys]
        return list(zip(logs, surveys, strict=True))

    files = [(source, surveyed_tables(source, encoding)) for source in sources]
    if by_tag := _kept_by_tag([table for _, tables in files for table in tables]):
        samples, found.findings = historians.as_samples(by_tag, site)
        found.reshaped = list(by_tag)
        used_up = {table.source for table in by_tag}
        files = [
            (replace(source, named=False), [one for one in tables if one[0].table not in by_tag])
            if source in used_up
            else (source, tables)
            for source, tables in files
        ]
        files.append((samples.source, surveyed_tables(samples.source, samples.encoding)))
    surveyed = dict(table for _, tables in files for table in tables)
    found.sides = _sides(surveyed, site, signs.loads)
    for source, tables in files:
        _sort_out(source, tables, found)
    used = [*found.logs, *found.sides]
    _settle_dates(found, {log: surveyed[log].dates for log in used}, site, cache)
    return found


def _kept_by_tag(tables: list[tuple[LogFile, Survey]]) -> dict[Table, str]:
    """Those to reshape, with the layout of each.

    Beside a whole log, a table of one channel is another device's. Where one log has blanks for
    unchanged values they all have, though their first rows may not show it.
    """
    layouts = {survey.layout for _, survey in tables}
    has_whole_log = any(s.looks_like_log and not s.layout for _, s in tables)
    found = {}
    for log, survey in tables:
        if survey.layout and not (survey.layout == FILE_A_TAG and has_whole_log):
            found[log.table] = survey.layout
        elif BLANKS in layouts and survey.looks_like_log and survey.has_time:
            found[log.table] = BLANKS
    return found


def _survey(log: LogFile, signs: _Signs) -> Survey:
    survey = Survey(log.table.sheet)
    try:
        header = log.header
    except UserError as error:
        survey.refusal, survey.looks_like_log = str(error), not isinstance(error, NotATable)
        return survey
    if log.is_table_of_metres:
        survey.is_own_output = True
        survey.refusal = f"{log.place}: it is a table of metres, not a log. Give the log."
        return survey
    survey.has_labels = any(place is not None for place in match_columns(header, signs.targets))
    survey.has_time, survey.channels = bool(log.time_columns), log.channels_held()
    found = len(log.places) - log.places.count(None)
    loads, ends = (len(names.intersection(survey.channels)) for names in (signs.loads, signs.ends))
    survey.looks_like_log = loads + bool(ends) > 1 or (
        found > 2 and 2 * found > len(header.names) and not survey.has_labels
    )
    survey.layout = historians.layout_of_log(log, signs.site, signs.loads, survey.looks_like_log)
    faults = log.faults()
    survey.is_sound = bool(header.sample) and not any(faults[:-1])
    survey.refusal = "\n".join(filter(None, faults))
    if not survey.refusal and not header.sample:
        survey.looks_like_log = False
        survey.refusal = f"{log.place}: it has a header but no rows. Export it again."
    if survey.is_sound and survey.has_time and np.isnan(log.first_times(log.date_order)).any():
        survey.dates = _doubtful(log.dates(whole_file=False))
    log.forget_sample()
    return survey


def _sides(surveyed: dict[LogFile, Survey], site: Site, loads: set[str]) -> list[LogFile]:
    """The logs of other devices: with columns that the fullest log lacks, and none of its loads."""
    rings = {c.name for c in site.channels if c.role == "ring" and site.log.rows == "windows"}
    held = {log: set(survey.channels) for log, survey in surveyed.items() if survey.is_sound}
    lead = max(held.values(), key=lambda names: (len(names & loads), len(names)), default=set())
    sides = [
        log
        for log, names in held.items()
        if names - lead and not (names & lead & loads or surveyed[log].has_labels)
        if surveyed[log].has_time or names & lead & rings
    ]
    supplied = frozenset(name for log in sides for name in held[log] - lead)
    for log in surveyed:
        log.elsewhere = supplied
    for log in sides:
        log.elsewhere = frozenset(channel.name for channel in site.channels) - (held[log] - lead)
    return sides


def _sort_out(source: InputFile, tables: list[tuple[LogFile, Survey]], found: LogSet) -> None:
    """A table that looks like a log must be fit, unless it is a side sheet beside one that is."""
    others, count = [], len(found.logs)
    for log, survey in tables:
        if log in found.sides:
            continue
        lacks = log.lacking(survey.channels) if survey.refusal else []
        if not survey.refusal or (
            survey.is_sound and survey.looks_like_log and not (lacks or any(log.faults()))
        ):
            found.logs.append(log)
            found.surveys.append(survey)
        else:
            others.append((log.table, survey, bool(lacks)))
    has_log = len(found.logs) > count or any(log in found.sides for log, _ in tables)
    for table, survey, has_lack in others:
        if survey.looks_like_log and not (has_log and has_lack):
            raise UserError(survey.refusal)
        if survey.has_labels or survey.looks_like_log or not (has_log or survey.is_own_output):
            found.others.append((table, survey))
    if source.named and not has_log and not any(survey.has_labels for _, survey in tables):
        refusals = [survey.refusal for _, survey in tables]
        raise UserError(max(refusals, key=len, default=f"{source.place}: it has no sheet."))


def _doubtful(dates: set[str]) -> list[str]:
    return sorted(text for text in dates if (found := readings(text)) and ANY_ORDER not in found)


def _settle_dates(found: LogSet, dated: dict[LogFile, list[str]], site: Site, cache: Cache) -> None:
    doubtful = {log: dates for log, dates in dated.items() if dates}
    if site.log.date_order or not doubtful:
        return
    orders = _orders_that_fit(doubtful)
    if len(orders) > 1:
        for log in doubtful:
            key = f"dates {log.identity}"
            if (dates := cache.get(key, list[str])) is None:
                cache.put(key, dates := _doubtful(log.dates(whole_file=True)))
            doubtful[log] = dates
        orders = _orders_that_fit(doubtful)
    if not orders:
        raise UserError(
            f"{listed([log.place for log in doubtful])}: some dates have the day first and others "
            "the month. Export them again in one way, best as 2024-02-01."
        )
    order = likeliest_order([date for dates in doubtful.values() for date in dates], orders)
    log, dates = next(iter(doubtful.items()))
    place = f"{log.place}, line {log.header.lines_used + 1}"
    found.findings.append(date_order_note(place, dates[0], order, orders, site))
    for each in dated:
        each.date_order = order


def _orders_that_fit(dates: dict[LogFile, list[str]]) -> set[str]:
    return set(ORDERS).intersection(*(possible_orders(d, log.name) for log, d in dates.items()))


def no_logs(paths: str, found: LogSet) -> UserError:
    refusals = [survey.refusal for _, survey in found.others]
    largest = max(range(len(refusals)), key=lambda n: found.others[n][0].source.size, default=None)
    cause = (
        "Give log files, a folder of them or an export." if largest is None else refusals[largest]
    )
    return UserError(f"{paths}: no log was found.\n{cause}")

"""Sorts the files of DATA into logs and the rest, and settles how the logs' dates are read."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from edge_runtime.common.dates import ANY_ORDER, ORDERS, likeliest_order, possible_orders, readings
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.header import match_columns
from edge_runtime.common.text import code_pages, quoted
from edge_runtime.site.config import Site
from trainer.files.sources import Source
from trainer.files.table import Table, tables_of
from trainer.files.text import NotATable
from trainer.logs.cache import Cache
from trainer.logs.findings import listed
from trainer.logs.log_file import LogFile, wanted_channels
from trainer.rock.columns import target_columns


class Survey(msgspec.Struct):
    """What a look at the top of a table showed."""

    sheet: str | None
    refusal: str | None = None  # why it is no log
    has_time: bool = False
    has_labels: bool = False
    is_own_output: bool = False
    dates: list[str] = []  # those whose order is in doubt, as written


@dataclass
class LogSet:
    logs: list[LogFile] = field(default_factory=list)
    surveys: list[Survey] = field(default_factory=list)  # one for each log
    others: list[tuple[Table, Survey]] = field(default_factory=list)
    findings: list[Event] = field(default_factory=list)


def gather_logs(sources: Sequence[Source], site: Site, cache: Cache) -> LogSet:
    wanted, found = wanted_channels(site), LogSet()
    names = [channel.name for channel in site.channels]
    names += [column.name for column in target_columns(site).values()]
    encoding = site.log.encoding or code_pages(names)
    for source in sources:
        surveys = cache.get(f"survey {source.identity}", list[Survey])
        if surveys is None:
            logs = [LogFile(table, site, wanted) for table in tables_of(source, encoding)]
            surveys = [_survey(log, site) for log in logs]
            cache.put(f"survey {source.identity}", surveys)
        else:
            logs = [LogFile(Table(source, s.sheet, encoding), site, wanted) for s in surveys]
        is_log = any(survey.refusal is None for survey in surveys)
        if source.named and not is_log and not any(survey.has_labels for survey in surveys):
            refusals = [survey.refusal or "" for survey in surveys]
            raise UserError(max(refusals, key=len, default=f"{source.place}: it has no sheet."))
        for log, survey in zip(logs, surveys, strict=True):
            if survey.refusal is None:
                found.logs.append(log)
                found.surveys.append(survey)
            elif survey.has_labels or not (is_log or survey.is_own_output):
                found.others.append((log.table, survey))
    _settle_dates(found, site, cache)
    return found


def _survey(log: LogFile, site: Site) -> Survey:
    survey = Survey(log.table.sheet)
    try:
        targets = list(target_columns(site).values())
        labelled = any(place is not None for place in match_columns(log.header, targets))
        survey.is_own_output = log.is_table_of_metres
        survey.has_labels = labelled and not survey.is_own_output
        log.check()
    except NotATable as error:
        survey.refusal = str(error)
        return survey
    survey.has_time = bool(log.time_columns)
    survey.dates = _doubtful(log.dates(whole_file=False))
    log.forget_sample()
    return survey


def _doubtful(dates: set[str]) -> list[str]:
    return sorted(text for text in dates if (found := readings(text)) and ANY_ORDER not in found)


def _settle_dates(found: LogSet, site: Site, cache: Cache) -> None:
    doubtful = {log: s.dates for log, s in zip(found.logs, found.surveys, strict=True) if s.dates}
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
    if order is None:
        choices = " or ".join(f'date_order = "{choice}"' for choice in sorted(orders))
        raise UserError(
            f"{log.place}, line {log.header.lines_used + 1}: the date {quoted(dates[0])} is "
            "ambiguous: nothing in the logs tells the day from the month. "
            f"Set {choices} under [log] in {site.path}."
        )
    for each in found.logs:
        each.date_order = order
    text = f"Dates such as {quoted(dates[0])} were read {order}. date_order under [log] sets this."
    found.findings.append(Event("date_order", "info", text))


def _orders_that_fit(dates: dict[LogFile, list[str]]) -> set[str]:
    return set(ORDERS).intersection(*(possible_orders(d, log.name) for log, d in dates.items()))


def no_logs(paths: str, found: LogSet) -> UserError:
    refusals = [survey.refusal or "" for _, survey in found.others]
    largest = max(range(len(refusals)), key=lambda n: found.others[n][0].source.size, default=None)
    cause = (
        "Give log files, a folder of them or an export." if largest is None else refusals[largest]
    )
    return UserError(f"{paths}: no log was found.\n{cause}")

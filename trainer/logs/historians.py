"""A historian's tables among DATA, made into one log of the site's channels."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.header import Wanted, match_names, nearest_names
from edge_runtime.common.text import quoted
from edge_runtime.site.config import Site
from edge_runtime.site.log_columns import lacking, wanted_columns
from trainer.files.layouts import (
    BLANKS,
    FILE_A_TAG,
    TIME_A_TAG,
    Layout,
    has_blanks_for_unchanged,
    layout_of,
    may_have_own_times,
)
from trainer.files.reshaping import reshaped
from trainer.files.table import Table
from trainer.files.tag_values import TagValues, date_orders
from trainer.logs.findings import date_order_note, tally_findings
from trainer.logs.log_file import LogFile


def _tags(site: Site) -> tuple[Wanted, ...]:
    return tuple(wanted_columns([channel for channel in site.channels if channel.role != "time"]))


def _is_among(tags: tuple[Wanted, ...], name: str) -> bool:
    return 0 in match_names((name,), tags)


def _layout(table: Table, site: Site) -> Layout | None:
    """Its header is sought with no names in mind, since its rows may hold those of the channels."""
    with suppress(UserError):
        return layout_of(table, table.header([]), partial(_is_among, _tags(site)))
    return None


def layout_of_log(log: LogFile, site: Site, loads: Collection[str], has_loads: bool) -> str:
    """Blank for a plain log, and for a table that holds none of the site's channels."""
    if log.table.source.is_reshaped:
        return ""
    has_loads = has_loads and not set(loads).isdisjoint(log.channels_held())
    if has_loads and not may_have_own_times(log.header):
        return _blanks(log, site, loads)
    if (layout := _layout(log.table, site)) is None:
        return ""
    if has_loads and layout.kind != TIME_A_TAG and layout.header.line == log.header.line:
        return _blanks(log, site, loads)
    if layout.kind == FILE_A_TAG and not _is_among(_tags(site), str(layout.series[0].tag)):
        return ""
    return layout.kind


def _blanks(log: LogFile, site: Site, loads: Collection[str]) -> str:
    if site.log.blanks == "missing" or not log.time_columns:
        return ""
    places = zip(site.channels, log.places, strict=False)
    held = {c.name: at for c, at in places if at is not None and c.role != "time"}
    columns = [at for name, at in held.items() if name in loads], list(held.values())
    is_shown = site.log.rows == "samples" and has_blanks_for_unchanged(log.header, *columns)
    return BLANKS * (site.log.blanks == "unchanged" or is_shown)


def as_samples(kinds: Mapping[Table, str], site: Site) -> tuple[Table, list[Event]]:
    """`kinds` are the layouts that the tables were found to have."""
    found = ((_layout(table, site), kind) for table, kind in kinds.items())
    layouts = [replace(layout, kind=kind) for layout, kind in found if layout]
    place = next(iter(kinds)).place
    if len(layouts) < len(kinds):
        raise UserError(f'{place}: its times cannot be read. Set blanks = "missing" under [log].')
    given: str | None = site.log.date_order
    orders, date = ({given}, "") if given else date_orders(layouts)
    order = min(orders) if len(orders) == 1 else None
    findings = [date_order_note(place, date, order, orders, site)] if date else []
    values = TagValues(layouts, _tags(site), site.machine.time_zone, order, site.log.only)
    time = site.column_of("time")
    table, note = reshaped(values, "time" if time is None else site.channels[time].name)
    if not values.kept:
        name = lacking(site.channels)[0].name
        tags = replace(layouts[0].header, names=tuple(values.tags))
        raise UserError(
            f"{place}: it has {layouts[0].kind}, but no tag is a channel of the site, such as "
            f"{quoted(name)}. {nearest_names(name, tags)}. Correct the names in channels.csv."
        )
    return table, [note, *findings, *tally_findings(values.tallies)]

"""Which column of a table of windows numbers its rings, and how far each row reaches."""

import re
from functools import cache

import numpy as np
from msgspec.structs import replace

from edge_runtime.common.arrays import Floats
from edge_runtime.common.header import Wanted, match_names, without_index
from edge_runtime.common.numbers import LONGEST_STRETCH, RING, AmbiguousNumber, read_ends
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from trainer.files.columns import ParsedRows
from trainer.logs.log_file import LogFile
from trainer.logs.window_places import has_places

_RING_NAME = re.compile(
    r"(?i)(\W*((current|no|nr|n°|from|start|first|von)[\W_]*)?"
    r"(r(i?ng|n)|cycle|anillo|anello|anneau|segment|push"
    r"|(stroke|r)(?=[\W_]*(no|nr|num|id|#))|hub(?=[\W_]*n))[\W_]*(no?|nr|num|number|nummer|id)?"
    r"([\W_]*(from|start|von))?"
    r"|.*((环片?|管片)[编序]?号码?|环数|リング番号|링 ?번호)|环)[\W_]*"
    r"([(\[][^\W\d]*[)\]](?<!m[)\]]))?"
)
_LAST = re.compile(r"(?i)^\W*(to|end|last|bis)[\W_]*|[\W_]*(to|end|last|bis)\W*$|[终截]?止|结束")


def is_ring_name(name: str) -> bool:
    return _RING_NAME.fullmatch(without_index(name[:100])) is not None


def is_last_ring_name(name: str) -> bool:
    return _LAST.search(name) is not None and is_ring_name(_LAST.sub("", name))


def counts_rings(values: Floats) -> bool:
    """Whole numbers that do not keep coming round, as a count that restarts each day does."""
    known = values[np.isfinite(values) & (values != 0)]
    rings = known[np.diff(known, prepend=np.nan) != 0]
    steps, different = np.diff(rings), len(set(rings))
    if different < 2 or (rings % 1).any():
        return False
    shuffled = different > 10 and (np.abs(steps) == 1).mean() < 0.5
    second_drive = (len(known) > 3 * len(rings) > 9 or different > 10) and (steps < 0).sum() == 1
    return bool(different >= 0.9 * len(rings) or shuffled or second_drive)


def with_ring(site: Site, log: LogFile) -> Site:
    """Laid end to end, rows lie wrongly once a ring is missing or repeated. So where nothing else
    places them, a column of ring numbers does, with a role or without."""
    name = next(filter(is_ring_name, log.header.names), None)
    if name is None or has_places(site) or site.column_of("ring") is not None:
        return site
    channels = list(site.channels)
    listed = match_names((name,), tuple(Wanted(channel.name) for channel in channels))
    if 0 not in listed:
        channels.append(Channel(name, "ring"))
    elif (channel := channels[listed.index(0)]).role in ("", "ignore"):
        channels[listed.index(0)] = replace(channel, role="ring")
    return replace(site, channels=tuple(channels))


def row_spans(part: ParsedRows, site: Site) -> Floats:
    """From a cell with two ends in it, or from a channel that is named as the row's last ring."""
    role, unit = ("chainage", "m") if has_places(site) else ("ring", RING)
    spans = np.full(len(part.lines), np.nan)
    if (column := site.column_of(role)) is None:
        return spans
    for last, channel in enumerate(site.channels if unit == RING else ()):
        if is_last_ring_name(channel.name):
            apart = part.numbers[:, last] - part.numbers[:, column]
            spans = np.where((apart > 0) & (apart <= LONGEST_STRETCH), apart, spans)

    @cache
    def span(cell: str | None) -> float:
        try:
            first, last = read_ends(cell or "", part.header.decimal_mark, unit)
        except (ValueError, AmbiguousNumber):
            return np.nan
        return abs(last - first) or np.nan

    return np.fmax(spans, list(map(span, part.texts[column]))) if column in part.texts else spans


def row_lengths_m(values: Floats, spans: Floats, site: Site) -> Floats:
    """NaN for a row with one end. No row reaches into the next one's ring.

    So rings 0-5 before 5-10 are five, and 1-3 before 2-1 is a part of ring 1.
    """
    if has_places(site):
        return spans
    if (column := site.column_of("ring")) is None or np.isnan(spans).all():
        return np.full(len(spans), np.nan)
    rings = values[:, column]
    known = np.append(np.unique(rings[np.isfinite(rings)]), np.inf)
    room = known[np.searchsorted(known, np.nan_to_num(rings, posinf=0), side="right")] - rings
    ends_on_the_next = 2 * (spans == room).sum() >= max((spans < np.inf).sum() - 1, 1)
    counts: Floats = np.minimum(spans + (not ends_on_the_next), room)
    return counts * (site.log.row_length_m or np.nan)

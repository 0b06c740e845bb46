"""Keeps the rock of one drive, where a table has a column that names several."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations

from edge_runtime.common.header import Header, Wanted, match_columns
from edge_runtime.common.numbers import AmbiguousNumber, is_missing
from edge_runtime.common.qualifiers import machine_columns, machine_key, several_drives
from edge_runtime.site.rock_table import read_extent

_DRIVE = re.compile(
    r"(?i)(tunnel|tube|drive|line|röhre|canna)[\W_]*(name|id|no|nr|number)?\W*"
    r"|线[路别]|左右线|隧[道洞](名称)?"
)
_MOST_DRIVES = 8
_SHARED_M = 20.0  # two drives that meet may both record the breakthrough

Rows = list[tuple[int, list[str]]]


def of_one_drive(
    place: str,
    header: Header,
    rows: Rows,
    only: Mapping[str, str],
    columns: Mapping[str, Sequence[int]],
) -> Rows:
    """Those that `only` chooses. Refuses drives that are left and lie over the same chainages."""
    chosen = match_columns(header, [Wanted(name) for name in only])
    for at, name in zip(chosen, only.values(), strict=True):
        if at is not None:
            drives = zip(rows, _names(rows, at), strict=True)
            rows = [row for row, drive in drives if machine_key(drive) in (machine_key(name), "")]
    keys = ("from", "to") if {"from", "to"} <= columns.keys() else ("chainage", "from")
    ends = [columns[key][0] for key in keys if key in columns]
    for at, column in enumerate(header.names):
        if column in machine_columns(header.names) or _DRIVE.fullmatch(column.strip()[:100]):
            reach: dict[str, list[float]] = {}
            for (_, row), drive in zip(rows, _names(rows, at), strict=True):
                with suppress(ValueError, AmbiguousNumber, IndexError):
                    extent = read_extent([row[end] for end in ends], header.decimal_mark)
                    reach.setdefault(drive, []).extend(extent)
            reach.pop("", None)
            spans = [(min(some), max(some)) for some in reach.values()]
            pairs = combinations(spans, 2) if len(spans) <= _MOST_DRIVES else ()
            if any(min(a[1], b[1]) - max(a[0], b[0]) > _SHARED_M for a, b in pairs):
                raise several_drives(place, column, list(reach))
    return rows


def _names(rows: Rows, at: int) -> list[str]:
    """A name that is merged down its rows stands in the first alone."""
    names = [""]
    for _, row in rows:
        cell = "".join(row[at : at + 1]).strip()
        names.append(names[-1] if is_missing(cell) else cell)
    return names[1:]

"""Tells the tables in which a row is not one sample of all tags, as historians export them.

A channel is named by its tag, or by its value's heading. Where that heading is only "Value", the
name is that of the sheet or file less its date, or the one that stands over the value or its time.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from edge_runtime.common.header import Header, Wanted, looks_like_data, match_columns, match_names
from edge_runtime.common.numbers import is_missing
from edge_runtime.common.qualifiers import IDENTIFIER, VALUE_WORD, quality_columns
from edge_runtime.common.text import is_unit
from edge_runtime.common.times import TIME_NAMES, time_kind, with_other_half
from trainer.files.table import Table

ROW_A_TAG, TIME_A_TAG = "a row for each tag", "a time for each tag"
FILE_A_TAG, BLANKS = "a file for each tag", "blanks for unchanged values"

_TAG = Wanted(
    "tag",
    aliases=(
        *("tag name", "tag path", "var name", "variable", "variable name", "_field", "signal"),
        *("signal name", "channel", "channel name", "parameter", "parameter name", "item name"),
        *("point name", "node id", "item id", "item", "point", "sensor", "metric", "path", "name"),
        *("tag id", "value id", "tag index", "key", "label", "description"),
        *("Messstelle", "Datenpunkt", "Kanal", "segnale", "variabile", "señal"),
        *("测点", "测点名称", "点名", "位号"),
        *("变量", "变量名", "变量名称", "参数", "参数名称", "标签"),
    ),
)
_UNIT = Wanted(
    "unit", aliases=("units", "uom", "eng units", "units abbreviation", "Einheit", "单位")
)
_TIME = Wanted("time", aliases=(*TIME_NAMES, "time_s", "epoch", "ts"), other_units=("s", "ms"))
_TIME_WORD = re.compile(r"(?i)[\W_]*(date[\W_]*)?(time(stamp)?|zeit(stempel)?|时间)(\.\d+)?\W*$")
_AN_END = re.compile(r"(?i)(?<![a-z])(end|stop|finish)|结束|终止")
_A_MOMENT = re.compile(r"[3-6]\d{4}[.,]\d+|1\d{9}(\d{3})*([.,]\d+)?")
_DATE_IN_NAME = re.compile(r"[\s_.-]*[(\[]?(?<!\d)(19|20)\d\d[-_.]?\d\d([-_.]?\d\d)?[\d\W_T]*")
_A_MEAN = re.compile(r"(?i)\W*(avg|average|mean|mittel(wert)?|平均值)\W*")
_LEAST_ROWS = 10
_LEAST_LACKING, _FEW = 0.2, 3  # a share of the rows, and a number of them


class Series(NamedTuple):
    """Where the values of one tag stand in a table, or of every tag if a column names them."""

    times: tuple[int, ...]  # two, where date and clock are apart
    values: tuple[int, ...]  # several, where each type of number has its own
    tag: str | int  # the name, or its column
    unit: str | int
    quality: int | None


@dataclass(frozen=True)
class Layout:
    table: Table
    header: Header
    kind: str
    series: list[Series]
    labels: list[int]  # its other columns of text, or of numbers that are names


def holds_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells[:50] if not is_missing(cell)]
    switches = all(cell.strip().lower() in ("true", "false", "on", "off") for cell in filled)
    return switches or 2 * sum(map(looks_like_data, filled)) > len(filled)


def time_kinds(header: Header) -> dict[int, str]:
    """By column, for those that hold times. One tag's times may end before another's."""
    cells = ([c for c in header.cells(column) if c.strip()] for column in range(len(header.names)))
    return {column: kind for column, kind in enumerate(map(time_kind, cells)) if kind}


def time_column_of(header: Header, kinds: dict[int, str]) -> int | None:
    """Of a row's start and end, the start."""
    found = [[c for c in kinds if kinds[c] == kind] for kind in ("moment", "clock", "date")]
    named = match_columns(header, [_TIME])
    found += [[c for c in named if c is not None and holds_numbers(header.cells(c))]]
    best = next(filter(None, found), None) or _counted_times(header, kinds)
    return min(best, key=lambda column: bool(_AN_END.search(header.names[column])), default=None)


def layout_of(table: Table, header: Header, is_channel: Callable[[str], bool]) -> Layout | None:
    """Any table that has times and numbers has one. Its kind is blank if it is a plain log."""
    kinds, qualities = time_kinds(header), quality_columns(header)
    counts = _counted_times(header, kinds)
    if (time := time_column_of(header, kinds)) is None:
        return None
    times = tuple(with_other_half(header, time))
    rest = [c for c, name in enumerate(header.names) if name and c not in qualities.values()]
    rest = [column for column in rest if column not in (*kinds, *counts, *times)]
    numbers = [column for column in rest if _is_measured(header, column, is_channel)]
    labels = [column for column in rest if column not in numbers]
    channels = [column for column in numbers if is_channel(header.names[column])]
    if 0 in numbers[:-1] and 0 not in channels and _counts_rows(header.cells(0)):
        numbers.remove(0)

    def layout(kind: str, found: list[Series]) -> Layout:
        return Layout(table, header, kind, found, labels)

    def series(time: tuple[int, ...], column: int, *names: str) -> Series:
        own = "" if _is_a_value(header.names[column]) else header.written[column]
        title = _A_MEAN.sub("", VALUE_WORD.sub("", header.titles[column]))
        names = (own and header.names[column], title, *names)
        quality = qualities.get(column, qualities.get(None))
        return Series(time, (column,), next(filter(None, names), ""), header.units[column], quality)

    if long := _row_a_tag(header, times, rest, numbers, channels, is_channel):
        labels += [column for column in numbers if IDENTIFIER.fullmatch(header.names[column][:100])]
        labels = [column for column in labels if column != long.tag]
        quality = qualities.get(long.values[0], qualities.get(None))
        beside = [series(times, column)._replace(quality=None) for column in channels]
        return layout(ROW_A_TAG, [long._replace(quality=quality), *beside])
    if pairs := _time_value_pairs([*(c for c in kinds if kinds[c] != "date"), *counts], numbers):
        found = [series((t,), v, _TIME_WORD.sub("", header.titles[t])) for t, v in pairs]
        return layout(TIME_A_TAG, found)
    # Beside a tag's value may stand its least and greatest.
    values = [column for column in numbers if _is_a_value(header.names[column]) and not channels]
    if len(values := values or numbers) == 1:
        return layout(FILE_A_TAG, [series(times, values[0], *_own_names(table))])
    return layout("", [series(times, column) for column in numbers]) if numbers else None


def _is_measured(header: Header, column: int, is_channel: Callable[[str], bool]) -> bool:
    """A channel's first cells may mostly be words, such as "I/O Timeout"."""
    name, cells = header.names[column], header.cells(column)
    if holds_numbers(cells) or _is_a_value(name):
        return True
    return is_channel(name) and any(map(looks_like_data, cells))


def _counts_rows(cells: Sequence[str]) -> bool:
    return len(cells) > 2 and all(
        a.isdecimal() and b == str(int(a[:18]) + 1) for a, b in pairwise(cells)
    )


def _is_a_value(name: str) -> bool:
    """A heading that leaves open what it is the value of."""
    return bool(VALUE_WORD.fullmatch(name) or _A_MEAN.fullmatch(name))


def _row_a_tag(
    header: Header,
    times: tuple[int, ...],
    rest: list[int],
    numbers: list[int],
    channels: list[int],
    is_channel: Callable[[str], bool],
) -> Series | None:
    """A column names the tags, by its heading or by what it holds.

    Only the second is sign enough where some `channels`, such as the ring, have their own columns.
    """
    tag, unit = match_names(header.names, (_TAG, _UNIT))
    texts = {column: {*header.cells(column)} for column in rest if column not in numbers}
    naming = [
        c for c in texts if any(map(is_channel, texts[c])) and not all(map(is_unit, texts[c]))
    ]
    if (tag := tag if tag in naming or not naming else naming[0]) is None:
        return None
    values = [column for column in rest if _is_a_value(header.names[column])]
    if channels and not (naming and values):
        return None
    others = [column for column in numbers if column != tag and any(header.cells(column))]
    prefixed = [column for column in others if VALUE_WORD.search(header.names[column][:300])]
    if not values and len(values := prefixed if naming and prefixed else others) != 1:
        return None
    return Series(times, tuple(values), tag, unit or "", None)


@lru_cache(maxsize=16)
def _named_as_times(titles: tuple[str, ...]) -> list[int]:
    return [column for column, title in enumerate(titles) if _TIME_WORD.search(title[:300])]


def _counted_times(header: Header, kinds: dict[int, str]) -> list[int]:
    """Excel's day number or the time since 1970, as against how long something took."""
    named = (column for column in _named_as_times(header.titles) if column not in kinds)
    return [c for c in named if _A_MOMENT.fullmatch("".join(header.cells(c)[:1]).strip())]


def may_have_own_times(header: Header) -> bool:
    """Quick, since it is asked of every log."""
    clocks = sum(":" in cell for row in header.sample[:1] for cell in row)
    times = max(clocks, len(_named_as_times(header.titles)))
    return times > 1 and 4 * times >= len(header.names)


def _time_value_pairs(times: list[int], numbers: list[int]) -> list[tuple[int, int]]:
    """Where times and values stand side by side, pair after pair, behind any count of the rows."""
    times = sorted(times)
    for step in (1, -1) if len(times) > 1 else ():
        if [time + step for time in times] == [c for c in numbers if c >= times[0] + min(step, 0)]:
            return [(time, time + step) for time in times]
    return []


def _own_names(table: Table) -> list[str]:
    """What a table of one tag is called: its sheet, its file or its folder, less any date."""
    *folders, name = re.split(r"[/\\]", table.source.place)
    stem = re.sub(r"(\.[A-Za-z]{2,7})?(\.gz)?$", "", name, count=1)
    is_named = table.sheet and not re.fullmatch(r"(?i)(sheet|tabelle|工作表) ?\d*", table.sheet)
    names = [table.sheet or ""] * bool(is_named) + [stem, *folders[-1:]]
    return [_DATE_IN_NAME.sub("", name).strip("_- ") for name in names]


def has_blanks_for_unchanged(header: Header, loads: Sequence[int], channels: Sequence[int]) -> bool:
    """By the first rows of these columns, where a dead sensor would leave one long blank.

    Either no value is ever written twice running, or most rows hold only some of the loads.
    """
    last = max([0, *loads, *channels])
    rows = [row for row in header.sample if len(row) > last]
    if all(row[column].strip()[-1:].isdigit() for row in rows for column in loads):
        return False

    def cells(column: int) -> list[str]:
        texts = (row[column].strip() for row in rows)
        return ["" if text.casefold() == "null" else text for text in texts]

    repeats = any(a == b for c in channels for a, b in pairwise(filter(None, cells(c))))
    columns = [one for one in map(cells, loads if repeats else channels) if any(one)]
    partly = sum(any(row) and not all(row) for row in zip(*columns, strict=True))
    lacking = sum(not all(row) for row in zip(*columns, strict=True))
    resumptions = sum(bool(b and not a) for column in columns for a, b in pairwise(column))
    if repeats:
        return partly >= len(rows) / 2 and resumptions >= len(rows) / 20 + _FEW
    written_once = len(rows) >= _LEAST_ROWS and any(not any(column[1:]) for column in columns)
    return lacking >= _LEAST_LACKING * len(rows) and (
        min(partly, resumptions) >= _FEW or written_once
    )

"""A log's time column as seconds since 1970."""

import math
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from edge_runtime.common.arrays import Floats
from edge_runtime.common.dates import ANY_ORDER, readings
from edge_runtime.common.header import Header
from edge_runtime.common.text import plain_text

DAY_S = 86_400
TIME_NAMES = (
    *("time", "timestamp", "datetime", "date time", "date/time", "t_stamp", "TimeString", "date"),
    *("时间", "日期时间", "时间戳", "记录时间", "采集时间", "记录时刻", "记录日期", "日期"),
    *("Zeit", "Zeitstempel", "Datum/Zeit", "Uhrzeit", "Datum"),
)
COMPACT = re.compile(r"^((?:19|20)\d{6})[T _-]?(\d\d)(\d\d)(\d\d)(\.\d+)?(Z?)$")
_WITH_POINTS = re.compile(r"^(\S+[ _T])(\d\d)[.-](\d\d)[.-](\d\d)$")
_CLOCK = re.compile(
    r"(?i)(?P<date>.*?)(?:^|[\sT_,日-]|\s[-,]\s)\s*(?P<before>上午|下午)?\s*"
    r"(?P<h>\d{1,2})[:时](?P<m>\d{1,2})分?"
    r"(?::?(?P<s>\d{1,2})(?:[.,](?P<f>\d+)|[:;](?P<ms>\d{3}))?秒?)?"
    r"\s*(?P<after>[ap]\.?m\.?)?\s*(?P<zone>z|utc|gmt)?\s*"
    r"(?:(?P<sign>[+-])(?P<zh>\d{1,2}):?(?P<zm>\d\d)?)?\s*(?:cest|cet|mesz|mez|cst)?"
)
_YEAR_LAST = re.compile(r"^(\D+ \d\d?) (\d\d?:[\d:.]+) (?:(UTC|GMT\S*)|[A-Z]{2,5})? ?(\d{4})$")
STEP_BACK_S = 45.0  # under a minute, as a file for each minute holds both passes of its own
_EXCEL_DAYS_AT_1970 = 25_569
_UNDATED = -math.inf


class WrittenTime(NamedTuple):
    date: str  # as written; the whole cell where it has no clock
    second: float = math.nan  # of the day
    offset_s: float = math.nan  # from UTC, where one is written


@lru_cache(maxsize=1024)
def written_time(cell: str) -> WrittenTime:
    text = " ".join(plain_text(cell[:80]).rstrip("'").split())
    text = _WITH_POINTS.sub(r"\1\2:\3:\4", COMPACT.sub(r"\1 \2:\3:\4\5\6", text))
    text = _YEAR_LAST.sub(r"\1 \4 \2 \3", text).rstrip()  # as Java and C write it
    if not (found := _CLOCK.fullmatch(text)) or int(found["h"]) > 24 or int(found["m"]) >= 60:
        return WrittenTime(text)
    hour = int(found["h"])
    if half := found["after"] or found["before"]:
        hour = hour % 12 + 12 * (half[0] in "pP下")
    second = float(f"{found['s'] or 0}.{found['f'] or found['ms'] or 0}")
    offset_s = 0.0 if found["zone"] else math.nan
    if found["sign"]:
        offset_s = int(f"{found['sign']}60") * (60 * int(found["zh"]) + int(found["zm"] or 0))
    return WrittenTime(found["date"].strip(), 3600 * hour + 60 * int(found["m"]) + second, offset_s)


def time_kind(cells: Sequence[str]) -> str | None:
    """What most of the cells hold: "moment", "date" or "clock". None for anything else."""
    if all(math.isfinite(_count(cell)) or not cell.strip() for cell in cells[:5]):
        compact = bool(cells) and all(len(c.strip()) == 8 and readings(c) for c in cells[:5])
        return "date" if compact else None
    times = [written_time(cell) for cell in cells[:: len(cells) // 20 + 1]]
    seconds = [time.second for time in times if not math.isnan(time.second)]
    timed = 2 * len(seconds) > len(times)
    if 2 * sum(bool(readings(time.date)) for time in times) > len(times):
        return "moment" if timed and max(seconds) else "date"  # a workbook gives it as midnight
    return "clock" if timed else None


def with_other_half(header: Header, column: int | None) -> list[int]:
    """The time's column, if any, and where date and clock are apart the nearest with the other."""
    if column is None:
        return []
    lacking = {"date": "clock", "clock": "date"}.get(time_kind(header.cells(column)) or "")
    if lacking is None:
        return [column]
    nearest_first = sorted(range(len(header.names)), key=lambda other: abs(other - column))
    other = next((o for o in nearest_first[1:] if time_kind(header.cells(o)) == lacking), None)
    return [column] if other is None else [column, other]


def _count(cell: str) -> float:
    try:
        return math.nan if COMPACT.match(cell) else float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def is_newest_first(time_s: Floats) -> bool:
    steps_s = np.diff(time_s)
    return bool((steps_s < 0).sum() > 2 * (steps_s > 0).sum())


def repeated_after_s(zone: str, time_s: float) -> float:
    """How much later the clock shows this time again, as summer time ends. Mostly 0."""
    if not 0 <= time_s < 1e10:
        return 0.0
    moment = datetime.fromtimestamp(time_s, ZoneInfo(zone))
    return round(moment.replace(fold=1).timestamp() - time_s)


def is_second_pass(time_s: float, again_s: float, before_s: float) -> bool:
    """Whether a time that the clock shows twice is the later one, after a row at `before_s`."""
    return time_s < before_s - STEP_BACK_S <= again_s


class TimeReader:
    """Reads one file's times, part after part.

    `unit_s` is the unit of a plain count. `first_day` is for a clock that has no date beside it.
    `sparse` says that rows may be hours apart, so that their steps do not show Excel's days.
    With `first_pass`, the hour that summer time repeats is always read as its first pass.
    """

    def __init__(
        self,
        zone: str,
        date_order: str | None,
        unit_s: float = 1.0,
        first_day: int = 0,
        sparse: bool = False,
        first_pass: bool = False,
    ) -> None:
        self._zone, self._order, self._unit_s = ZoneInfo(zone), date_order, unit_s
        self._day, self._sparse, self._first_pass = first_day, sparse, first_pass
        self._last_second = self._last_s = math.nan
        self.is_dated = False  # then a clock with no date is what is left of a torn cell
        self.is_local = False  # it has met times with no zone
        self._excel_days: bool | None = None

    def resume(self, last_s: float) -> None:
        """Go on after a row of this time, as if the rows before it had been read."""
        moment = datetime.fromtimestamp(last_s, self._zone)
        local_s = last_s + (moment.utcoffset() or timedelta()).total_seconds()
        self._day, self._last_second = int(local_s // DAY_S), local_s % DAY_S
        self._last_s = last_s

    def seconds(self, cells: Sequence[str], other_half: Sequence[str] | None = None) -> Floats:
        """NaN where there is no time. `other_half` is the date's or clock's own column."""
        if other_half is not None:
            return self.from_parts(self.parts(cells), self.parts(other_half))
        counts = np.array([_count(cell) for cell in cells])
        if 2 * np.isfinite(counts).sum() > sum(map(bool, cells)):
            return self.from_counts(counts)
        return self.from_parts(self.parts(cells))

    def parts(self, cells: Sequence[str]) -> Floats:
        """A row for each cell: its day since 1970, its second of the day and its offset."""
        rows = [(self._day_of(date), *clock) for date, *clock in map(written_time, cells)]
        return np.array(rows, float).reshape(-1, 3)

    def _day_of(self, date: str) -> float:
        days = {} if ":" in date else readings(date)
        return days.get(self._order or "", days.get(ANY_ORDER, math.nan)) if date else _UNDATED

    def from_parts(self, parts: Floats, other_half: Floats | None = None) -> Floats:
        day, second, offset_s = parts.T.copy()
        if other_half is not None:
            has_clock = (day == _UNDATED) & ~np.isnan(second)
            clock, dated = (parts, other_half) if has_clock.any() else (other_half, parts)
            day, second, offset_s = dated[:, 0].copy(), clock[:, 1], clock[:, 2]
        undated = (day == _UNDATED) & ~np.isnan(second)
        if undated.any() and not self.is_dated and undated.sum() >= np.isfinite(day).sum():
            steps = np.diff(second[undated], prepend=self._last_second)
            midnights = np.cumsum((steps < -DAY_S / 2).astype(int) - (steps > DAY_S - 600))
            day[undated] = self._day + midnights
            self._day, self._last_second = int(day[undated][-1]), second[undated][-1]
        day[day == _UNDATED] = np.nan
        written_s = DAY_S * day + np.nan_to_num(second)  # Excel writes midnight as the bare date
        local = np.isnan(offset_s)
        time_s: Floats = written_s - offset_s
        time_s[local] = self.from_local(written_s[local])
        return time_s

    def from_counts(self, counts: Floats) -> Floats:
        counts = np.where(np.isfinite(counts), counts, np.nan)
        known = counts[~np.isnan(counts)]
        typical = float(np.median(known))
        if self._excel_days is None:
            steps = np.abs(np.diff(np.unique(known)))
            brief = bool(np.median(steps) < 0.005) if len(steps) else typical % 1 != 0
            self._excel_days = 30_000 < typical < 70_000 and (brief or self._sparse)
        if self._excel_days:
            local_s = (counts - _EXCEL_DAYS_AT_1970) * DAY_S
            # A day number is often cut to a few decimals, which leaves each second a little off.
            whole = np.nanmax(np.abs(local_s - local_s.round())) < 0.05
            return self.from_local(local_s.round(0 if whole else 3))
        per_second = next((10.0 ** (3 * n) for n in (3, 2, 1) if typical > 10 ** (8 + 3 * n)), None)
        return (
            counts / per_second if per_second else counts * (1 if typical > 5e8 else self._unit_s)
        )

    def from_local(self, local_s: Floats) -> Floats:
        if not len(local_s):
            return local_s
        offsets_s = set()
        if (last_s := local_s.max()) - (first_s := local_s.min()) < 2 * DAY_S:
            # No clock is changed and changed back so soon.
            offsets_s = {*self._offsets_s(first_s), *self._offsets_s(last_s)}
        time_s = local_s - min(offsets_s) if len(offsets_s) == 1 else self._by_quarter_hour(local_s)
        self._last_s = next((t for t in time_s[::-1] if not math.isnan(t)), self._last_s)
        self.is_local = True
        return time_s

    def _by_quarter_hour(self, local_s: Floats) -> Floats:
        by_row = np.floor(local_s / 900)  # no clock is changed within one
        firsts = np.flatnonzero(np.diff(by_row, prepend=np.nan))
        quarters, which = np.unique(by_row[firsts], return_inverse=True)
        offsets_s = np.array([self._offsets_s(900 * quarter) for quarter in quarters.tolist()])
        rows = np.diff(firsts, append=len(by_row))
        first_s, second_s = offsets_s.reshape(-1, 2)[which].T.repeat(rows, axis=1)
        time_s: Floats = local_s - first_s
        if not self._first_pass and (second_s < first_s).any():
            known = ~np.isnan(time_s)
            time_s[known] = self._by_pass(time_s[known], (local_s - second_s)[known])
        return time_s

    def _by_pass(self, time_s: Floats, again_s: Floats) -> Floats:
        """Of a time that the clock shows twice, the one that keeps the rows in order."""
        before_s, backwards = self._last_s, is_newest_first(time_s)
        if backwards and math.isnan(before_s):
            return self._by_pass(time_s[::-1], again_s[::-1])[::-1]
        for row in np.flatnonzero(again_s > time_s).tolist():
            before_s = time_s[row - 1] if row else before_s
            if (
                again_s[row] <= before_s + STEP_BACK_S
                if backwards
                else is_second_pass(time_s[row], again_s[row], before_s)
            ):
                time_s[row] = again_s[row]
        return time_s

    def _offsets_s(self, local_s: float) -> list[float]:
        if not 0 <= local_s < 1e10:
            return [0.0, 0.0]
        moment = datetime(1970, 1, 1) + timedelta(seconds=local_s)
        offsets = (self._zone.utcoffset(moment.replace(fold=fold)) for fold in (0, 1))
        return [(offset or timedelta()).total_seconds() for offset in offsets]

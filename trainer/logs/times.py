"""A log's time column as seconds since 1970."""

import math
import re
import unicodedata
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from edge_runtime.common.arrays import Flags, Floats
from trainer.logs.dates import ANY_ORDER, readings

DAY_S = 86_400
_EXCEL_DAYS_AT_1970 = 25_569
ISO = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$"
_ISO_FORM = "%Y-%m-%d %H:%M:%S%.f"
_CLOCK = (
    r"(?i)^(?<date>.*?)(?:^|[\sT_,日-]|\s[-,]\s)\s*(?<before>上午|下午)?\s*"
    r"(?<h>\d{1,2})[:时](?<m>\d{1,2})分?(?::?(?<s>\d{1,2})(?:[.,](?<f>\d+)|:(?<ms>\d{3}))?秒?)?"
    r"\s*(?<after>[ap]\.?m\.?)?\s*(?<zone>z|utc|gmt)?\s*"
    r"(?:(?<sign>[+-])(?<zh>\d{1,2}):?(?<zm>\d\d)?)?\s*(?<name>cest|cet|mesz|mez|cst)?$"
)
_COMPACT = r"^((?:19|20)\d{6})[T _-]?(\d\d)(\d\d)(\d\d)(\.\d+)?(Z?)$"
_WITH_POINTS = r"^(\S+[ _T])(\d\d)[.-](\d\d)[.-](\d\d)$"


def clock_parts(cells: pl.Series) -> pl.DataFrame:
    """`date` as written, `second` of the day, and the `offset` from UTC where one is written."""
    text = cells.str.strip_chars(" '\t")
    if text.str.contains(r"[^\x00-\x7f]").any():
        text = pl.Series([c and unicodedata.normalize("NFKC", c) for c in text], dtype=pl.String)
    text = text.str.replace(_COMPACT, "$1 $2:$3:$4$5$6").str.replace(_WITH_POINTS, "$1$2:$3:$4")
    groups = text.str.extract_groups(_CLOCK).struct.unnest().with_columns(text=text)

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False)

    half = pl.coalesce("after", "before").str.to_lowercase()
    hour = (
        pl.when(half.is_null())
        .then(number("h"))
        .otherwise(number("h") % 12 + 12 * half.str.contains("p|下").cast(pl.Float64))
    )
    fraction = ("0." + pl.coalesce("f", "ms")).cast(pl.Float64, strict=False).fill_null(0)
    second = 3600 * hour + 60 * number("m") + number("s").fill_null(0) + fraction
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset = sign * (3600 * number("zh") + 60 * number("zm").fill_null(0))
    return groups.select(
        date=pl.coalesce("date", "text").str.strip_chars(),
        second=pl.when((number("h") <= 24) & (number("m") < 60)).then(second),
        offset=pl.coalesce(offset, pl.when(pl.col("zone").is_not_null()).then(0.0)),
    )


class TimeReader:
    """Reads one file's times, part after part.

    `unit_s` is the unit of a plain count. `first_day` is for a clock that has no date beside it.
    """

    def __init__(
        self, zone: str, date_order: str | None, unit_s: float, first_day: int, windows: bool
    ) -> None:
        self._zone, self._order, self._unit_s = ZoneInfo(zone), date_order, unit_s
        self._day, self._windows = first_day, windows
        self._last_second = self._last_repeated_s = math.nan
        self._second_pass = False  # through the hour that is repeated when summer time ends
        self._excel_days: bool | None = None

    def seconds(self, cells: pl.Series, other_half: pl.Series | None = None) -> Floats:
        """NaN where there is no time. `other_half` is the date's or clock's own column."""
        if other_half is None and len(cells) and re.match(ISO, cells[0] or ""):
            moments = cells.str.to_datetime(_ISO_FORM, time_unit="us", strict=False, cache=False)
            if (
                not moments.has_nulls()
                and (local_us := moments.to_numpy().view(np.int64)).min() >= 0
            ):
                return self._from_local(local_us / 1e6)
        counts = cells.str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
        is_count = counts.is_finite().fill_null(False) & ~cells.str.contains(_COMPACT)
        if other_half is None and 2 * is_count.sum() > cells.count():
            return self._from_count(np.where(is_count.fill_null(False), counts, np.nan))
        parts = clock_parts(cells)
        if other_half is not None:
            other = clock_parts(other_half)
            clock, dated = (parts, other) if (parts["date"] == "").any() else (other, parts)
            parts = clock.with_columns(dated["date"])
        return self._from_parts(parts)

    def _from_parts(self, parts: pl.DataFrame) -> Floats:
        days = {}
        for text in parts["date"].drop_nulls().unique():
            found = readings(text)
            days[text] = float(found.get(ANY_ORDER, found.get(self._order or "", math.nan)))
        day = np.full(len(parts), np.nan)
        if days:
            day[:] = parts["date"].replace_strict(days, default=None, return_dtype=pl.Float64)
        second = parts["second"].to_numpy()
        undated = (parts["date"] == "").fill_null(False).to_numpy() & ~np.isnan(second)
        if undated.any():
            steps = np.diff(second[undated], prepend=self._last_second)
            midnights = np.cumsum((steps < -DAY_S / 2).astype(int) - (steps > DAY_S - 600))
            day[undated] = self._day + midnights
            self._day, self._last_second = int(day[undated][-1]), second[undated][-1]
        # Excel writes midnight as the bare date.
        written_s = DAY_S * day + np.nan_to_num(second)
        has_clock = parts["date"].str.contains(":").fill_null(False).to_numpy()
        written_s[has_clock] = np.nan
        offset_s = parts["offset"].to_numpy()
        local = np.isnan(offset_s)
        time_s: Floats = written_s - offset_s
        time_s[local] = self._from_local(written_s[local])
        return time_s

    def _from_count(self, counts: Floats) -> Floats:
        known = counts[~np.isnan(counts)]
        typical = float(np.median(known))
        if self._excel_days is None:
            steps = np.abs(np.diff(np.unique(known)))
            brief = bool(np.median(steps) < 0.005) if len(steps) else typical % 1 != 0
            self._excel_days = 30_000 < typical < 70_000 and (brief or self._windows)
        if self._excel_days:
            local_s = (counts - _EXCEL_DAYS_AT_1970) * DAY_S
            # A day number is often cut to a few decimals, which leaves each second a little off.
            whole = np.nanmax(np.abs(local_s - local_s.round())) < 0.05
            return self._from_local(local_s.round(0 if whole else 3))
        per_second = next((10.0 ** (3 * n) for n in (3, 2, 1) if typical > 10 ** (8 + 3 * n)), None)
        return (
            counts / per_second if per_second else counts * (1 if typical > 5e8 else self._unit_s)
        )

    def _from_local(self, local_s: Floats) -> Floats:
        quarters, which = np.unique(np.nan_to_num(np.floor(local_s / 900)), return_inverse=True)
        offsets_s = np.array([self._offsets_s(900 * quarter) for quarter in quarters.tolist()])
        first_s, second_s = offsets_s.reshape(-1, 2)[which].T
        time_s: Floats = local_s - first_s
        repeated: Flags = second_s < first_s
        for row in np.flatnonzero(repeated).tolist():
            step_s = local_s[row] - self._last_repeated_s
            self._second_pass = step_s < -600 or (self._second_pass and step_s < DAY_S)
            self._last_repeated_s = local_s[row]
            if self._second_pass:
                time_s[row] = local_s[row] - second_s[row]
        return time_s

    def _offsets_s(self, local_s: float) -> list[float]:
        if not 0 < local_s < 1e10:
            return [0.0, 0.0]
        moment = datetime(1970, 1, 1) + timedelta(seconds=local_s)
        offsets = (self._zone.utcoffset(moment.replace(fold=fold)) for fold in (0, 1))
        return [(offset or timedelta()).total_seconds() for offset in offsets]

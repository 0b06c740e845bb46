"""A column of times, read by the machine's rules but without a look at every cell."""

import re

import numpy as np
import polars as pl

from edge_runtime.common.arrays import Floats
from edge_runtime.common.times import COMPACT, TimeReader, written_time

_ISO = re.compile(r"\d{4}([-/])\d\d\1\d\d([ T])\d\d:\d\d:\d\d(\.\d+)?")
_AROUND_SECONDS = (
    r"^(.*\d(?::\d\d?:|分)|\S+[ _T]\d\d[.-]\d\d[.-]|\d{8}[T _-]?\d{4})(\d\d?(?:[.,]\d+)?)"
    r"(:\d{3}|[^\d:.,].*|)$"
)


def read_times(reader: TimeReader, cells: pl.Series, other_half: pl.Series | None = None) -> Floats:
    """As `TimeReader.seconds`."""
    if other_half is not None:
        return reader.from_parts(_parts(reader, cells), _parts(reader, other_half))
    if len(cells) and (iso := _ISO.fullmatch(cells[0] or "")):
        form = f"%Y{iso[1]}%m{iso[1]}%d{iso[2]}%H:%M:%S{'%.f' * bool(iso[3])}"
        moments = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        if not moments.has_nulls() and (local_us := moments.to_numpy().view(np.int64)).min() >= 0:
            return reader.from_local(local_us / 1e6)
    counts = cells.str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
    if 2 * counts.is_finite().sum() > cells.count():
        is_count = (counts.is_finite() & ~cells.str.contains(COMPACT.pattern)).fill_null(False)
        if 2 * is_count.sum() > cells.count():
            return reader.from_counts(np.where(is_count, counts, np.nan))
    return reader.from_parts(_parts(reader, cells))


def written_dates(cells: pl.Series) -> set[str]:
    """Less those that begin with their year, which leave no doubt."""
    cells = cells.filter(~cells.str.contains(r"^\d{4}[-/]"))
    return {written_time(c).date for c in _by_minute(cells)[0].unique()} if len(cells) else set()


def _parts(reader: TimeReader, cells: pl.Series) -> Floats:
    minutes, seconds = _by_minute(cells)
    runs = minutes.rle().struct.unnest()
    parts = np.repeat(reader.parts(runs["value"].to_list()), runs["len"].to_numpy(), axis=0)
    parts[:, 1] += seconds
    return parts


def _by_minute(cells: pl.Series) -> tuple[pl.Series, Floats]:
    """Each cell with its seconds set to zero, so that a minute's rows are alike; and these."""
    cells = cells.fill_null("")
    before, seconds, after = cells.str.extract_groups(_AROUND_SECONDS).struct.unnest()
    numbers = seconds.str.replace(",", ".").cast(pl.Float64, strict=False)
    minutes = (before + "00" + after).zip_with(numbers.is_not_null(), cells)
    return minutes, numbers.fill_null(0).to_numpy()

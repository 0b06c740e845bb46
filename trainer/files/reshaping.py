"""Makes samples of the values that a historian kept tag by tag, as a plain log in a temporary file.

There is a sample for each scan, at the pace of the busy tags, and each tag gives it its latest
value. How long that holds depends on how the tag is logged:

- One that is written again unchanged is logged by the clock, and its silence means that it was
  lost. It holds for three of its own intervals, as a controller's value does on the machine.
- One that never is, is logged on change, and its silence means that it stayed the same. It holds
  for a day. Should its sensor die, the check for stuck channels finds it.

Records are sorted by way of the temporary folder, a few hours at a time, so any number fits.
"""

import csv
import io
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from edge_runtime.boring.gaps import LONGEST_INTERVAL_S, SHORTEST_GAP_S
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.text import counted, is_unit
from edge_runtime.common.times import DAY_S
from trainer.files.table import Table
from trainer.files.tag_values import TagValues

_CHUNK_S = 4 * 3600
_SHORTEST_SCAN_S = 0.1
_HELD_INTERVALS = 3
_LONGEST_SILENCE_S = _HELD_INTERVALS * LONGEST_INTERVAL_S  # of all tags; longer is unrecorded time
_BUSY_SHARE = 0.1  # of the most values that any tag has
_LEAST_REPEATS, _LEAST_REPEAT_SHARE = 3, 0.02  # a restart, too, writes each tag again
_REGULAR_SHARE = 0.9
_CLASHES_TO_REFUSE = 30
_ZIGZAG = 3  # times as far from the value before as from the one before that

_STEP_S, _IS_REPEAT = pl.col("step_s"), pl.col("is_repeat")


class _Folder:
    """Goes when nothing refers to it any longer."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="tbm-trainer-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def open_samples(self) -> IO[bytes]:
        return (self.path / "samples.csv").open("rb")


@dataclass
class _Pace:
    scan_s: float
    first_s: float
    holds_s: dict[int, float]  # by tag
    on_change: bool  # some tag is


def reshaped(values: TagValues, time_name: str) -> tuple[Table, Event]:
    """The samples, and a note on them."""
    folder, first = _Folder(), values.layouts[0].table
    others = f" and {counted(len(values.layouts) - 1, 'other')}" * (len(values.layouts) > 1)
    place = first.place + others
    with tempfile.TemporaryDirectory(prefix="tbm-trainer-") as spill:
        chunks = _spilled(values, Path(spill))
        pace = _pace(map(_read, chunks), values)
        kept = values.kept
        with (path := folder.path / "samples.csv").open("wb") as file:
            file.write(_header(time_name, kept))
            samples = 0
            for frame in _samples(map(_read, chunks), pace, len(kept)):
                frame.write_csv(file, include_header=False)
                samples += len(frame)
    source = replace(
        first.source,
        place=f"{place} (as samples)",
        opener=folder.open_samples,
        size=path.stat().st_size,
        identity="reshaped "
        + " ".join(f"{one.table.source.identity} {one.table.sheet}" for one in values.layouts),
        kind="text",
        packed=False,
        is_reshaped=True,
    )
    kinds = " and ".join(dict.fromkeys(layout.kind for layout in values.layouts if layout.kind))
    held = "until it changes, or " * pace.on_change + "for three of its tag's own intervals"
    text = (
        f"{place}: with {kinds}, {counted(len(kept), 'tag')} gave {samples:,} samples, "
        f"{pace.scan_s:.3g} s apart. A value holds {held}."
    )
    return Table(source, None, "utf_8"), Event("logs_reshaped", "info", text)


def _spilled(records: Iterable[pl.DataFrame], folder: Path) -> list[list[Path]]:
    """The files that hold each few hours, in order of time."""
    chunks: dict[float, list[Path]] = {}
    for number, frame in enumerate(_gathered(records)):
        by_chunk = frame.with_columns(chunk=pl.col("time_s") // _CHUNK_S)
        for (chunk,), some in by_chunk.partition_by(
            "chunk", as_dict=True, include_key=False
        ).items():
            chunks.setdefault(chunk, []).append(path := folder / f"{number} {chunk}")
            some.write_ipc(path, compression="lz4")
    return [chunks[chunk] for chunk in sorted(chunks)]


def _gathered(frames: Iterable[pl.DataFrame], rows: int = 1_000_000) -> Iterator[pl.DataFrame]:
    held, count = [], 0
    for frame in frames:
        held.append(frame)
        if (count := count + len(frame)) > rows:
            yield pl.concat(held)
            held, count = [], 0
    if count:
        yield pl.concat(held)


def _read(paths: list[Path]) -> pl.DataFrame:
    frames = [pl.read_ipc(path.read_bytes()) for path in paths]
    return pl.concat(frames).sort("tag", "time_s", maintain_order=True)


def _pace(chunks: Iterable[pl.DataFrame], values: TagValues) -> _Pace:
    """Each tag's habits are measured in each chunk, and the middle one counts."""
    habits, first_s = [], np.inf
    for records in chunks:
        first_s = min(first_s, records["time_s"].to_numpy().min())
        steps = records.with_columns(
            step_s=pl.col("time_s").diff(),
            is_repeat=pl.col("value").eq_missing(pl.col("value").shift()),
            before=pl.col("table").shift(),
            zigzags=pl.col("value").diff().abs() > _ZIGZAG * pl.col("value").diff(2).abs(),
        ).filter(pl.col("tag") == pl.col("tag").shift())
        _refuse_two_machines(steps, values)
        habits.append(
            steps.filter(_STEP_S > 0)
            .group_by("tag")
            .agg(
                steps=pl.len(),
                repeats=_IS_REPEAT.sum(),
                regular=(1.5 * _STEP_S.median() >= _STEP_S).sum(),
                usual_s=_STEP_S.median(),
                again_s=_STEP_S.filter(_IS_REPEAT).quantile(0.9),
            )
        )
    if not habits:
        return _Pace(1.0, 0.0, {}, False)
    tags = pl.concat(habits).group_by("tag")
    habit = tags.agg(pl.sum("steps", "repeats", "regular"), pl.median("usual_s", "again_s"))
    count = pl.col("steps")
    is_clocked = pl.col("repeats") >= (_LEAST_REPEAT_SHARE * count).clip(_LEAST_REPEATS)
    # Beside tags that are logged by the clock, a steady beat shows that a noisy one is too.
    keeps_time = is_clocked.any() & (pl.col("regular") >= (_REGULAR_SHARE * count).clip(5))
    interval_s = pl.when(is_clocked).then("again_s").when(keeps_time).then("usual_s")
    holds = habit.select("tag", (_HELD_INTERVALS * interval_s).clip(SHORTEST_GAP_S)).drop_nulls()
    scan_s = habit.select(pl.col("usual_s").filter(count >= _BUSY_SHARE * count.max()).min()).item()
    scan_s = max(round(scan_s or 1.0, 3), _SHORTEST_SCAN_S)
    return _Pace(scan_s, first_s, dict(holds.iter_rows()), len(holds) < max(len(habit), 1))


def _refuse_two_machines(steps: pl.DataFrame, values: TagValues) -> None:
    """Exports may overlap, but then they agree."""
    places = [layout.table.place for layout in values.layouts]
    shared = steps.filter(_STEP_S == 0, pl.col("table") != pl.col("before"))
    if len(clashes := shared.filter(~_IS_REPEAT)) > max(_CLASHES_TO_REFUSE, len(shared) / 4):
        one, other = (places[clashes[column][0]] for column in ("before", "table"))
        raise UserError(
            f"{one} and {other} give one tag different values at the same times. They may be of "
            "two machines. Leave one out."
        )
    # Several values in a second are one signal's, unless they leap between two levels.
    shared = steps.filter(_STEP_S == 0, ~_IS_REPEAT)
    leaps, changes = shared.filter("zigzags"), steps.select((~_IS_REPEAT).sum()).item()
    if len(leaps) > max(_CLASHES_TO_REFUSE, 0.7 * len(shared), changes / 3) and not values.is_draft:
        raise UserError(
            f"{places[leaps['table'][0]]}: its tags have two different values for each time. It "
            "may hold two machines, or a mean and a peak. Export one of them, or choose its rows "
            'by a column under [log] in site.toml, as only = { "Column" = "value" }.'
        )


def _samples(chunks: Iterable[pl.DataFrame], pace: _Pace, tags: int) -> Iterator[pl.DataFrame]:
    # A quarter of a scan's grace keeps times that waver about the beat in their own scan.
    scan = ((pl.col("time_s") - pace.first_s) / pace.scan_s + 0.25).floor().alias("scan")
    latest: list[pl.DataFrame] = []
    for records in chunks:
        records = records.select("tag", "time_s", "value", scan)
        rows = records.group_by("scan").agg(pl.min("time_s")).sort("scan")
        if pace.on_change:
            rows = _with_silent_scans(rows, latest, pace.scan_s)
        records = pl.concat([*latest, records])
        by_tag = records.rename({"time_s": "since_s"}).partition_by("tag", as_dict=True)
        columns = []
        for tag in range(tags):
            own = by_tag.get((tag,), records.rename({"time_s": "since_s"}).clear())
            is_fresh = pl.col("time_s") - pl.col("since_s") <= pace.holds_s.get(tag, DAY_S)
            held = rows.lazy().join_asof(own.lazy(), on="scan", check_sortedness=False)
            columns.append(held.select(pl.when(is_fresh).then("value").alias(str(tag))))
        yield pl.concat([rows.select("time_s"), *pl.collect_all(columns)], how="horizontal")
        latest = [records.unique("tag", keep="last")]


def _with_silent_scans(
    rows: pl.DataFrame, latest: list[pl.DataFrame], scan_s: float
) -> pl.DataFrame:
    """Where nothing changed for a little while, the machine went on as it was."""
    last = [one.select(pl.max("scan", "time_s")) for one in latest]
    scans = (pl.col("scan").shift(-1) - pl.col("scan")).fill_null(1).clip(1)
    filled = pl.when(scans * scan_s <= _LONGEST_SILENCE_S).then(scans).otherwise(1)
    rows = pl.concat([*last, rows]).with_columns(later=pl.int_ranges(filled.cast(pl.Int64)))
    later = pl.col("later")
    moved = pl.col("scan") + later, pl.col("time_s") + later * scan_s
    return rows.explode("later").select(moved).slice(len(last))


def _header(time_name: str, kept: dict[str, str]) -> bytes:
    text = io.StringIO()
    units = [unit if is_unit(unit) else "" for unit in kept.values()]
    rows = [[time_name, *kept]] + [["", *units]] * any(units)
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()

"""Logs whose rows are already means: one metre record for each row."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edge_runtime.boring.records import Metre
from edge_runtime.boring.windows import by_ring, has_places, window_metres
from edge_runtime.common.arrays import Flags, Floats, Ints
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.text import quoted
from edge_runtime.site.config import Site
from trainer.logs.log_file import LogFile
from trainer.logs.order import fingerprints, role_columns
from trainer.rock.cells import LabelReader
from trainer.rock.columns import target_columns
from trainer.rock.labels import RockLog

MAX_WINDOW_ROWS = 200_000
RING_NAME = re.compile(
    r"(?i)[\W\d]*(ring|cycle|stroke(?=[\W_]*(no|nr|num|id))|hub(?=[\W_]*n))"
    r"[\W_]*(no|nr|num|number|nummer|id)?[\W_]*|.*(环号|环数|管片号码?|循环号)\W*"
)


@dataclass
class _FileRows:
    time_s: Floats
    values: Floats
    labels: list[tuple[str, dict[str, str]]]  # each row's place, and its cells by target


def window_drive(
    logs: Sequence[LogFile], site: Site, labels: bool, on_bytes: Callable[[int], object]
) -> tuple[list[Metre], list[Event], RockLog, list[str]]:
    """The last of these names each metre's file and row."""
    files: list[_FileRows] = []
    for log in logs:
        room = MAX_WINDOW_ROWS - sum(len(file.values) for file in files)
        files += _read(log, site, labels, on_bytes, room)
    if not files:
        return [], [], RockLog(), []
    files = _in_boring_order(files, site)
    time_s = np.concatenate([file.time_s for file in files])
    values = np.concatenate([file.values for file in files])
    origins = np.repeat(np.arange(len(files)), [len(file.values) for file in files])
    rows = np.flatnonzero(~_in_an_earlier_file(time_s, values, origins, site))
    repeats = len(values) - len(rows)
    # A row with no time stays behind the row above it.
    known = np.maximum.accumulate(np.where(np.isnan(time_s[rows]), 0, np.arange(len(rows))))
    if all(np.isfinite(file.time_s).any() for file in files):
        rows = rows[np.argsort(np.nan_to_num(time_s[rows][known]), kind="stable")]
    means, firsts = by_ring(site, values[rows])
    rows = rows[firsts]
    metres, findings = window_metres(site, means, time_s[rows])
    findings += _unheeded_rings(site, means)
    if repeats:
        text = f"{repeats:,} rows are in more than one file, and count once."
        findings.append(Event("rows_repeated", "info", text, {"rows": repeats}))

    cells = [row for file in files for row in file.labels]
    reader = LabelReader(site, [cell for _, row in cells for cell in row.values()])
    for number, row in enumerate(rows.tolist() if labels else ()):
        stretch = metres[number].stretch
        reader.add(*cells[row], stretch.from_m, stretch.to_m, number)
    return metres, findings, reader.rock_log(), [cells[row][0] for row in rows.tolist()]


def _unheeded_rings(site: Site, values: Floats) -> list[Event]:
    """Rows that are laid end to end lie wrongly if a column of ring numbers skips or repeats."""
    if has_places(site) or site.column_of("ring") is not None:
        return []
    for column, channel in enumerate(site.channels):
        steps = np.diff(values[:, column])
        if RING_NAME.fullmatch(channel.name) and len(odd := np.flatnonzero(np.abs(steps - 1) > 0)):
            text = (
                f"{quoted(channel.name)} goes from {values[odd[0], column]:g} to "
                f"{values[odd[0] + 1, column]:g}, so rings are missing or repeated, yet the rows "
                "were laid end to end. Give it the role ring in channels.csv."
            )
            return [Event("rings_missing", "warning", text)]
    return []


def _read(
    log: LogFile, site: Site, labels: bool, on_bytes: Callable[[int], object], room: int
) -> list[_FileRows]:
    targets = target_columns(site) if labels else {}
    parts: list[_FileRows] = []
    for rows in log.rows(on_bytes=on_bytes, labels=list(targets.values())):
        if (room := room - len(rows.values)) < 0:
            raise UserError(
                f"{log.place}: there are over {MAX_WINDOW_ROWS:,} rows, too many for strokes or "
                'rings. If they are samples, delete rows = "windows" from site.toml.'
            )
        texts = {
            target: series.fill_null("").to_list()
            for number, target in enumerate(targets, start=len(site.channels))
            if (series := rows.part.texts.get(number)) is not None
        }
        cells = [
            (f"{log.place}, row {line}", {target: column[row] for target, column in texts.items()})
            for row, line in enumerate(rows.part.lines.tolist())
        ]
        parts.append(_FileRows(rows.time_s, rows.values, cells))
    if not parts:
        return []
    time_s, values = (np.concatenate([getattr(p, n) for p in parts]) for n in ("time_s", "values"))
    return [_FileRows(time_s, values, [row for part in parts for row in part.labels])]


def _in_boring_order(files: list[_FileRows], site: Site) -> list[_FileRows]:
    """By time, else by chainage, else as their names sort."""
    chainage = site.column_of("chainage")
    measures = [[file.time_s for file in files]]
    if chainage is not None:
        measures.append([site.machine.forward * file.values[:, chainage] for file in files])
    for measure in measures:
        known = [values[~np.isnan(values)] for values in measure]
        if all(map(len, known)):
            return [files[n] for n in np.argsort([values[0] for values in known], kind="stable")]
    return files


def _in_an_earlier_file(time_s: Floats, values: Floats, origins: Ints, site: Site) -> Flags:
    """Within a file equal rows are all kept, as are rows of zeros that nothing else tells apart."""
    prints = fingerprints(values, role_columns(site))
    telling = (prints != 0) | ~np.isnan(time_s)
    pairs = np.column_stack([prints, np.nan_to_num(time_s)])
    _, firsts, which = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
    return np.asarray((origins[firsts[which.ravel()]] != origins) & telling)

"""Logs whose rows are already means: one metre record for each row, or for each ring."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edge_runtime.boring.records import Metre
from edge_runtime.common.arrays import Flags, Floats, Ints
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.header import Wanted
from edge_runtime.common.order import fingerprints
from edge_runtime.common.text import quoted
from edge_runtime.site.config import Site
from trainer.logs.log_file import LogFile, wanted_channels, work_out
from trainer.logs.log_set import LogSet
from trainer.logs.order import role_columns
from trainer.logs.rings import counts_rings, row_lengths_m, row_spans, with_ring
from trainer.logs.two_drives import refuse_two_drives
from trainer.logs.window_places import PLACE_ROLES, order_by_place
from trainer.logs.windows import by_ring, window_metres
from trainer.rock.cells import LabelReader
from trainer.rock.columns import target_columns
from trainer.rock.labels import RockLog

MAX_WINDOW_ROWS = 200_000
MAX_WINDOW_CELLS = 60_000_000  # before the rows that share a ring become one
_PLACE_ROLES = (*PLACE_ROLES, "ring")
_MOST_TOTALS, _FEW_TURNS = 10, 4


@dataclass
class _Rows:
    time_s: Floats
    values: Floats
    spans: Floats  # between its two ends, in metres or in rings; NaN where it has only one
    origins: Ints  # two columns: each row's file and line
    labels: np.ndarray  # a column of cells for each target

    def __getitem__(self, rows: Ints | Flags | slice) -> "_Rows":
        return _Rows(*(column[rows] for column in vars(self).values()))


def _joined(parts: Sequence[_Rows]) -> _Rows:
    return _Rows(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def window_drive(
    found: LogSet, site: Site, labels: bool, on_bytes: Callable[[int], object]
) -> tuple[list[Metre], list[Event], RockLog, list[str], Site]:
    """The last two name each metre's file and row, and are the site with any ring column found."""
    logs, given = [*found.logs, *found.sides], site
    targets = target_columns(site) if labels else {}
    site = with_ring(site, logs[0])
    wanted = wanted_channels(site)
    files: list[_Rows] = []
    for number, log in enumerate(logs):
        log.read_as(site, wanted)
        room = MAX_WINDOW_CELLS - sum(file.values.size for file in files)
        files.append(_read(log, number, site, list(targets.values()), on_bytes, room))
    files, sides = files[: len(found.logs)], files[len(found.logs) :]
    files, rivals = _without_rivals(files, logs, given)
    rows, findings = _in_boring_order([file for file in files if len(file.values)] or files, site)
    for log, side in zip(found.sides, sides, strict=True):
        _join(rows, side, log, site)
    work_out(site, rows.values)
    if site is not given and (column := site.column_of("ring")) is not None:
        if not counts_rings(rings := rows.values[:, column]):
            site, rows.values = given, rows.values[:, : len(given.channels)]
        elif (np.diff(rings) != 1).any():
            text = f"Rows were placed by the ring numbers in {quoted(site.channels[column].name)}."
            findings.append(Event("rings_used", "info", text))
    if np.isnan(rows.time_s).all() and (order := order_by_place(site, rows.values)) is not None:
        rows = rows[order]
        findings.append(Event("rows_sorted", "info", "The rows were put in order of their place."))
    means, firsts = by_ring(site, rows.values)
    if len(means) > MAX_WINDOW_ROWS:
        raise _too_many(logs[-1], f"{MAX_WINDOW_ROWS:,} rows")
    rows = rows[firsts]
    metres, told = window_metres(
        site, means, rows.time_s, row_lengths_m(rows.values, rows.spans, site)
    )

    places = [f"{logs[file].place}, row {line}" for file, line in rows.origins.tolist()]
    reader = LabelReader(given, [cell for cell in rows.labels.ravel() if cell])
    for number, cells in enumerate(rows.labels.tolist() if labels else ()):
        stretch = metres[number].stretch
        row = {key: cell for key, cell in zip(targets, cells, strict=True) if cell is not None}
        reader.add(places[number], row, stretch.from_m, stretch.to_m, number)
    return metres, told + rivals + findings, reader.rock_log(), places, site


def _too_many(log: LogFile, what: str) -> UserError:
    return UserError(
        f"{log.place}: there are over {what}, too many for strokes or rings. "
        'If they are samples, delete rows = "windows" from site.toml.'
    )


def _read(
    log: LogFile,
    number: int,
    site: Site,
    targets: list[Wanted],
    on_bytes: Callable[[int], object],
    room: int,
) -> _Rows:
    width, ring = len(site.channels), site.column_of("ring")
    no_labels = np.empty((0, len(targets)), object)
    no_origins = np.empty((0, 2), np.int64)
    parts = [_Rows(np.empty(0), np.empty((0, width)), np.empty(0), no_origins, no_labels)]
    for rows in log.rows(on_bytes=on_bytes, labels=targets):
        if (room := room - rows.values.size) < 0:
            raise _too_many(log, f"{MAX_WINDOW_CELLS:,} values")
        cells = np.empty((len(rows.values), len(targets)), object)
        for column in range(len(targets)):
            if (series := rows.part.texts.get(width + column)) is not None:
                cells[:, column] = series.fill_null("").to_list()
        origins = np.column_stack([np.full(len(cells), number), rows.part.lines])
        parts.append(_Rows(rows.time_s, rows.values, row_spans(rows.part, site), origins, cells))
    whole = _joined(parts)
    refuse_two_drives(log, _places(whole, site), whole.origins[:, 1])
    if (placed := np.isfinite(_places(whole, site)) | np.isfinite(whole.time_s)).any():
        end = int(np.flatnonzero(placed)[-1]) + 1
        if 0 < len(placed) - end <= _MOST_TOTALS and end > 3 and placed[:end].mean() > 0.9:
            log.tally.note("summary", len(placed) - end, int(whole.origins[end, 1]))
            whole = whole[:end]  # totals and the like, in any language or with no label
    order = (
        whole.time_s if ring is None or np.isfinite(whole.time_s).any() else whole.values[:, ring]
    )
    steps = np.diff(order[~np.isnan(order)])
    return whole[::-1] if (steps < 0).sum() > 2 * (steps > 0).sum() else whole  # newest first


def _places(rows: _Rows, site: Site) -> Floats:
    """As written, in the first of the columns that place a row."""
    columns = [c for c in map(site.column_of, _PLACE_ROLES) if c is not None]
    places = np.full(len(rows.values), np.nan)
    for column in columns:
        places = np.where(np.isnan(places), rows.values[:, column], places)
    return places


def _without_rivals(
    files: list[_Rows], logs: Sequence[LogFile], site: Site
) -> tuple[list[_Rows], list[Event]]:
    """A table with other values for an earlier one's places is of another drive, or a working."""
    kept, findings = [], []
    known: dict[complex, tuple[float, LogFile]] = {}
    for file, log in zip(files, logs, strict=False):
        keys = _places(file, site) + 1j * np.nan_to_num(file.time_s)
        keys, firsts = np.unique(keys, return_index=True)
        prints = fingerprints(file.values[firsts], role_columns(site)).tolist()
        own = {key: (one, log) for key, one in zip(keys.tolist(), prints, strict=True)}
        others = [known[key][1] for key in own if known.get(key, own[key])[0] != own[key][0]]
        if len(others) <= max(2, len(own) / 2):
            kept.append(file)
            known |= own
            continue
        text = f"{log.place}: it has other values for the same places as {others[0].place}."
        if log.table.source != others[0].table.source:
            raise UserError(f"{text} Give the logs of one drive, and each only once.")
        findings.append(Event("file_passed_over", "warning", f"Passed over {text}"))
    return kept, findings


def _in_boring_order(files: list[_Rows], site: Site) -> tuple[_Rows, list[Event]]:
    """Files go by time, else by place, else as their names sort. Rows go by time."""
    measures = [[file.time_s for file in files]]
    for role in _PLACE_ROLES:
        if (column := site.column_of(role)) is not None:
            forward = 1 if role == "ring" else site.machine.forward
            measures.append([forward * file.values[:, column] for file in files])
    for measure in measures:
        known = [values[~np.isnan(values)] for values in measure]
        if all(map(len, known)):
            files = [files[n] for n in np.argsort([np.median(v[:5]) for v in known], kind="stable")]
            break
    rows, findings = _joined(files), []
    if len(files) > 1 and (repeats := int((again := _in_an_earlier_file(rows, site)).sum())):
        text = f"{repeats:,} rows are in more than one file, and count once."
        findings.append(Event("rows_repeated", "info", text, {"rows": repeats}))
        rows = rows[~again]
    if all(np.isfinite(file.time_s).any() for file in files):
        # A row with no time stays behind the row above it.
        timed = np.where(np.isnan(rows.time_s), 0, np.arange(len(rows.time_s)))
        time_s = np.nan_to_num(rows.time_s[np.maximum.accumulate(timed)])
        by_time = rows[np.argsort(time_s, kind="stable")]
        # The night shift may be dated by the day on which it began.
        rows = rows if _turns(by_time, site) > _turns(rows, site) + _FEW_TURNS else by_time
    return rows, findings


def _turns(rows: _Rows, site: Site) -> int:
    """How often their places change direction."""
    places = _places(rows, site)
    steps = np.diff(places[np.isfinite(places)])
    return int(np.count_nonzero(np.diff(np.sign(steps[steps != 0]))))


def _in_an_earlier_file(rows: _Rows, site: Site) -> Flags:
    """Within a file equal rows are all kept, as are rows of zeros that nothing else tells apart."""
    prints, files = fingerprints(rows.values, role_columns(site)), rows.origins[:, 0]
    telling = (prints != 0) | ~np.isnan(rows.time_s)
    pairs = prints + 1j * np.nan_to_num(rows.time_s)
    _, firsts, which = np.unique(pairs, return_index=True, return_inverse=True)
    return np.asarray((files[firsts[which]] != files) & telling)


def _join(rows: _Rows, side: _Rows, log: LogFile, site: Site) -> None:
    """Each row takes the other log's columns from the one row that has its ring, or its time."""
    ring = site.column_of("ring")
    by_number = ring is not None and np.isfinite(side.values[:, ring]).any()
    ours, theirs = (one.values[:, ring] if by_number else one.time_s for one in (rows, side))
    keys, firsts, counts = np.unique(theirs, return_index=True, return_counts=True)
    if not len(shared := np.flatnonzero(np.isin(ours, keys[counts == 1]))):
        raise UserError(
            f"{log.place}: none of its rows can be told by its ring or time to belong to a row of "
            "the other logs, so its columns cannot be joined to them. Leave it out."
        )
    matching = side.values[firsts[np.searchsorted(keys, ours[shared])]]
    for column in log.own_columns():
        rows.values[shared, column] = matching[:, column]

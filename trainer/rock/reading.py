"""Reads the geologist's table of samples and mapping."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site
from edge_runtime.site.units import unit_key
from trainer.files.blocks import NotATable
from trainer.files.columns import ambiguous
from trainer.files.encodings import Encoding, rock_encoding
from trainer.files.header import Header, match_columns, nearest_names, quoted
from trainer.files.limits import MAX_ROCK_ROWS
from trainer.files.numbers import AmbiguousNumber
from trainer.files.rows import is_summary
from trainer.files.sources import find_sources
from trainer.files.table import Table, tables_of
from trainer.rock.cells import LabelReader, read_chainage
from trainer.rock.columns import WRONG_UNITS, named_columns, place_columns, target_columns
from trainer.rock.labels import CLASS_TARGET, Label, LeftOut, RockLog

_TOUCHING_M = 0.011  # intervals that overlap by less only meet
_LONGEST_CORE_M = 2.0  # shorter intervals are single tests, which may be repeated and differ
_SAME_VALUE = 0.2


def read_rock(path: Path, site: Site, targets: Collection[str] | None = None) -> RockLog:
    """From every sheet that has the columns. `targets` limits it to some of them."""
    tables = [
        table for source in find_sources([path])[0] for table in tables_of(source, _encoding(site))
    ]
    return read_rock_tables(str(path), tables, site, targets)


def _encoding(site: Site) -> Encoding:
    return rock_encoding(site.log.encoding, [name for name in named_columns(site).values() if name])


def read_rock_tables(
    place: str, tables: Sequence[Table], site: Site, targets: Collection[str] | None = None
) -> RockLog:
    rock, refusals, lacking = RockLog(), [], []
    for table in (replace(table, encoding=_encoding(site)) for table in tables):
        try:
            header, columns = _columns(table, site, targets)
        except NotATable as error:
            refusals.append(str(error))
            continue
        rock += _read_rows(table, header, columns, site)
        lacking.append(_lacking(table, header, columns, site, targets))
    if not lacking:
        raise UserError(max(refusals, key=len, default=f"{place}: there is no table in it."))
    if lacking_in_all := [
        text for key, text in lacking[0].items() if all(key in d for d in lacking)
    ]:
        raise UserError("\n".join([*lacking_in_all, "Correct the name under [rock] in site.toml."]))
    rock = without_contradictions(rock)
    if not rock.labels:
        first = [f"{out.place}: {out.reason}." for out in rock.left_out[:5]]
        raise UserError(
            "\n".join([f"{place}: it has no usable row. Fill in or correct it.", *first])
        )
    if len(lacking) > 1:
        text = f"{place}: rock was read from {len(lacking)} sheets or files."
        rock.findings.append(Event("rock_tables", "info", text))
    return rock


def _columns(
    table: Table, site: Site, targets: Collection[str] | None
) -> tuple[Header, dict[str, int]]:
    """The header, and the place in it of each key that it has."""
    sought = {k: c for k, c in target_columns(site).items() if targets is None or k in targets}
    wanted = place_columns(site) | sought
    header = table.header(list(wanted.values()))
    places = match_columns(header, list(wanted.values()))
    columns = {key: place for key, place in zip(wanted, places, strict=True) if place is not None}
    where, named = f"{table.place}, line {header.line}", named_columns(site)
    has_interval = {"from", "to"} <= columns.keys()
    if not has_interval and "chainage" not in columns:
        by_interval = named["from"] or named["to"] or columns.keys() & {"from", "to"}
        name = wanted[("to" if "from" in columns else "from") if by_interval else "chainage"].name
        raise NotATable(
            f"{where}: there is no column {quoted(name)}. {nearest_names(name, header)}. "
            "Name the chainage column, or from and to, under [rock] in site.toml."
        )
    if not columns.keys() & sought:
        name = next((named[key] for key in sought if named[key]), None) or next(iter(sought))
        raise NotATable(
            f"{where}: there is no column {quoted(name)}, nor any other rock property. "
            f"{nearest_names(name, header)}. Name them under [rock] in site.toml, as "
            f"{', '.join(sought)}."
        )
    for key, place in columns.items():
        unit, stated = wanted[key].unit, header.units[place]
        if unit_key(stated) in map(unit_key, WRONG_UNITS.get(unit, ())):
            raise UserError(
                f"{where}: {quoted(header.names[place])} is in {stated}. Convert it to {unit}."
            )
        if f"{header.names[place]}.1" in header.names:
            raise UserError(f"{where}: {quoted(header.names[place])} is there twice. Rename one.")
    return header, columns


def _lacking(
    table: Table, header: Header, found: dict[str, int], site: Site, targets: Collection[str] | None
) -> dict[str, str]:
    """By key, a sentence on each target that site.toml names and this table does not have."""
    return {
        key: f"{table.place}, line {header.line}: there is no column {quoted(name)}. "
        f"{nearest_names(name, header)}."
        for key in target_columns(site)
        if (name := named_columns(site)[key]) and key not in found and key in (targets or [key])
    }


def _read_rows(table: Table, header: Header, columns: dict[str, int], site: Site) -> RockLog:
    rows = list(islice(table.records(header), MAX_ROCK_ROWS + 1))
    if len(rows) > MAX_ROCK_ROWS:
        raise UserError(
            f"{table.place}: there are over {MAX_ROCK_ROWS:,} rows, too many for rock samples. "
            "If this is a log with rock columns, give it as DATA alone."
        )
    used = (row[place] for _, row in rows for place in columns.values() if place < len(row))
    reader = LabelReader(site, used, "." if header.separator == "," else None)
    for line, row in rows:
        place = f"{table.place}, row {line}"
        cells = {key: row[at].strip() if at < len(row) else "" for key, at in columns.items()}
        where = {key: cells.pop(key, "") for key in ("chainage", "from", "to")}
        if not any(cells.values()) or [c.strip() for c in row] == list(header.written):
            continue
        try:
            if is_summary(row):
                raise ValueError("it is a row of totals")
            if "".join(row[len(header.names) :]).strip() and header.separator in ", ":
                raise ValueError(
                    "it has more fields than the header, so its columns may be shifted"
                )
            reader.add(place, cells, *_extent(place, where, reader.mark))
        except ValueError as why:
            reader.left_out.append(LeftOut(place, "", str(why)))
    return reader.rock_log()


def _extent(place: str, where: dict[str, str], mark: str | None) -> tuple[float, float]:
    cells = [where["from"], where["to"]] if where["from"] and where["to"] else [where["chainage"]]
    if not cells[0]:
        one_end = where["from"] or where["to"]
        raise ValueError("its interval has only one end" if one_end else "it has no chainage")
    ends_m = []
    for cell in cells:
        try:
            ends_m.append(read_chainage(cell, mark))
        except AmbiguousNumber:
            raise ambiguous(place, "chainage", cell) from None
        except ValueError:
            raise ValueError(f"{quoted(cell)} is not a chainage") from None
    return ends_m[0], ends_m[-1]


def without_contradictions(rock: RockLog) -> RockLog:
    """Where two labels say different things of the same ground, neither can be trusted."""
    kept, left_out = {}, list(rock.left_out)
    for target, labels in rock.labels.items():
        rivals = _rivals(labels, target == CLASS_TARGET)
        for number, rival in sorted(rivals.items()):
            label, other = labels[number], labels[rival]
            reason = f"its {target} {label.value} contradicts {other.value} in {other.place}"
            left_out.append(LeftOut(label.place, target, reason))
        if len(rivals) < len(labels):
            kept[target] = [label for number, label in enumerate(labels) if number not in rivals]
    return RockLog(kept, left_out, rock.findings)


def _rivals(labels: list[Label], is_class: bool) -> dict[int, int]:
    """For each contradicted label, one that contradicts it."""
    least_m = 0.0 if is_class else _LONGEST_CORE_M
    rivals: dict[int, int] = {}
    points: dict[float, list[int]] = {}
    for number, label in enumerate(labels):
        if is_class and label.is_point:
            points.setdefault(label.from_m, []).append(number)
    for first, *others in points.values():
        if differing := [n for n in others if labels[n].value != labels[first].value]:
            rivals |= dict.fromkeys([first, *others], differing[0])
            rivals |= dict.fromkeys(differing, first)

    spans = sorted((x.from_m, n) for n, x in enumerate(labels) if x.to_m - x.from_m > least_m)
    starts_m, numbers = np.array([s for s, _ in spans]), np.array([n for _, n in spans], int)
    values = np.array([labels[number].value for number in numbers])
    values = np.unique(values, return_inverse=True)[1] if is_class else values
    rival_of = np.full(len(spans), -1)
    for at, number in enumerate(numbers.tolist()):
        later = slice(at + 1, np.searchsorted(starts_m, labels[number].to_m - _TOUCHING_M))
        if later.stop > later.start:
            apart = np.abs(values[later] - values[at])
            differs = apart > (0 if is_class else _SAME_VALUE * abs(values[at]))
            if differs.any():
                rival_of[later][differs] = number
                rival_of[at] = numbers[later][differs.argmax()]
    return rivals | {int(n): int(r) for n, r in zip(numbers, rival_of, strict=True) if r >= 0}

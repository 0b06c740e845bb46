"""Reads the geologist's table of samples and mapping."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import msgspec

from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.common.header import Header, match_columns, nearest_names
from edge_runtime.common.numbers import AmbiguousNumber, is_missing, read_number
from edge_runtime.common.text import code_pages, quoted, unit_key
from edge_runtime.site.baseline import Expected, expecting, joined
from edge_runtime.site.config import Site
from edge_runtime.site.rock_table import (
    LENGTH,
    RATE,
    SHARE,
    WRONG_UNITS,
    is_below_header,
    parts_of_one,
    read_extent,
    read_share,
    rock_column,
    with_usual_columns,
)
from trainer.files.columns import ambiguous
from trainer.files.rows import is_summary
from trainer.files.sources import find_sources
from trainer.files.table import Table, tables_of
from trainer.files.text import Encoding, NotATable
from trainer.rock.cells import LabelReader
from trainer.rock.columns import (
    class_columns,
    class_heading,
    columns_in,
    is_bare,
    is_vague,
    keys_for,
    named_columns,
    place_columns,
    property_columns,
)
from trainer.rock.combining import combined
from trainer.rock.drives import of_one_drive
from trainer.rock.labels import CLASS_TARGET, LeftOut, RockLog
from trainer.rock.lookalikes import holds_ratings, refuse_depths

MAX_ROCK_ROWS = 100_000
_ENDS = ("from", "to")
_BY_CLASS = "share of each class"  # in place of a key, where each class has a column
_TOTALS = "it is a row of totals"


def read_rock_files(
    paths: Sequence[Path], site: Site, targets: Collection[str] | None = None
) -> RockLog:
    """From every sheet that has the columns, added up. `targets` limits it to some of them."""
    return read_rock_tables({str(path): _tables(path, site) for path in paths}, site, targets)


def read_baseline(path: Path, site: Site) -> list[Expected]:
    """What the tender expects. A claim may rest on it, so no row is passed over."""
    rock = read_rock_files([path], site, [CLASS_TARGET, RATE])
    labels = rock.labels.get(CLASS_TARGET, [])
    faults = [f"{out.place}: {out.reason}." for out in rock.left_out if out.reason != _TOTALS]
    faults += [event.text for event in rock.findings if event.level != "info"]
    if not any(not label.is_point for label in labels):
        faults.append(f"{path}: the tender needs from, to and a class for each stretch.")
    if faults:
        raise UserError("\n".join([*faults[:5], "Correct the tender's table."]))
    return joined(
        [
            expecting(x.from_m, x.to_m, x.shares or ((str(x.value), 1.0),), x.advance_m_day)
            for x in labels
            if not x.is_point
        ]
    )


def _tables(path: Path, site: Site) -> list[Table]:
    sources = find_sources([path])[0]
    return [table for source in sources for table in tables_of(source, _encoding(site))]


def _encoding(site: Site) -> Encoding:
    """A rock table need not be saved as the logs are."""
    forced = site.log.encoding
    if forced and "utf" not in forced.casefold():
        return "gbk", forced
    return code_pages(name for name in named_columns(site).values() if name)


def read_rock_tables(
    files: Mapping[str, Sequence[Table]], site: Site, targets: Collection[str] | None = None
) -> RockLog:
    """Each of `files` must hold rock. A column that site.toml names must be in one of them."""
    if not files:
        return RockLog()
    keys = set(property_columns(site)) if targets is None else keys_for(targets)
    rock, lacking = RockLog(), []
    for place, tables in files.items():
        refusals = []
        for table in (replace(table, encoding=_encoding(site)) for table in tables):
            try:
                header, columns = _named_or_usual_columns(table, site, RATE in keys)
            except NotATable as error:
                refusals.append(str(error))
                continue
            lacking.append(_lacking(table, header, columns, site, keys))
            rock += _read_rows(table, header, columns, site, keys)
        if len(refusals) == len(tables):
            raise UserError(max(refusals, key=len, default=f"{place}: there is no table in it."))
    rock = combined(rock, site)
    needed = keys if targets is None else {*targets} - rock.labels.keys()
    absent = needed.intersection(*lacking)
    if missing := [text for key, text in lacking[0].items() if key in absent]:
        raise UserError("\n".join([*missing, "Correct the name under [rock] in site.toml."]))
    if not rock.labels and not rock.lithology:
        first = [f"{out.place}: {out.reason}." for out in rock.left_out[:5]]
        what = "row" if targets is None else " or ".join(key for key in targets if key != RATE)
        text = f"{', '.join(files)}: it has no usable {what}. Fill in or correct it."
        raise UserError("\n".join([text, *first]))
    if len(lacking) > 1:
        text = f"Rock was read from {len(lacking)} sheets or files: {', '.join(rock.files)}."
        rock.findings.append(Event("rock_tables", "info", text))
    return rock


def _named_or_usual_columns(
    table: Table, site: Site, is_tender: bool
) -> tuple[Header, dict[str, list[int]]]:
    try:
        return _columns(table, site, is_tender)
    except NotATable:
        with suppress(NotATable):
            usual = msgspec.structs.replace(site, rock=with_usual_columns(site.rock))
            return _columns(table, usual, is_tender)
        raise


def _columns(table: Table, site: Site, is_tender: bool) -> tuple[Header, dict[str, list[int]]]:
    """The header, and the place in it of each key that it has."""
    sought = property_columns(site)
    of_rows = {key: rock_column(key, None) for key in (SHARE, RATE, LENGTH)}
    wanted = place_columns(site) | sought | of_rows
    header = table.header(list(wanted.values()))
    columns = columns_in(header, wanted, is_tender)
    if not site.rock.ucs_mpa and holds_ratings(header, columns):
        del columns["ucs_mpa"]
    if not any(unit_key(header.units[at]) in ("", "m") for at in columns.get(LENGTH, ())):
        columns.pop(LENGTH, None)  # it is a specimen's
    for key in (key for key, places in columns.items() if not places):
        name = header.names[match_columns(header, [wanted[key]])[0] or 0]
        raise UserError(
            f"{table.place}, line {header.line}: {quoted(name)} is there twice. Rename one."
        )
    if "chainage" in columns:
        usual_ends = (key for key in _ENDS if key in columns and wanted[key].aliases)
        for key in [key for key in usual_ends if is_vague(header.titles[columns[key][0]])]:
            del columns[key]
    where, named = f"{table.place}, line {header.line}", named_columns(site)
    if "from" in columns and not named["from"] and is_bare(header.names[columns["from"][0]]):
        refuse_depths(where, header, columns["from"][0])
    has_interval = "from" in columns and not columns.keys().isdisjoint({"to", LENGTH})
    if not has_interval and "chainage" not in columns:
        by_interval = named["from"] or named["to"] or columns.keys() & {"from", "to"}
        name = wanted[("to" if "from" in columns else "from") if by_interval else "chainage"].name
        raise NotATable(
            f"{where}: there is no column {quoted(name)}. {nearest_names(name, header)}. "
            "Name the chainage column, or from and to, under [rock] in site.toml."
        )
    if CLASS_TARGET not in columns and (by_class := class_columns(header, site)):
        columns[_BY_CLASS] = by_class
    elif not columns.keys() & sought:
        name = next((named[key] for key in sought if named[key]), None) or CLASS_TARGET
        raise NotATable(
            f"{where}: there is no column {quoted(name)}, nor any other rock property. "
            f"{nearest_names(name, header)}. Name them under [rock] in site.toml, as "
            f"{', '.join(sought)}."
        )
    for key, (place, *_) in columns.items():
        unit, stated = wanted[key].unit if key in wanted else "", header.units[place]
        if unit_key(stated) in map(unit_key, WRONG_UNITS.get(unit, ())):
            raise UserError(
                f"{where}: {quoted(header.names[place])} is in {stated}. Convert it to {unit}."
            )
    return header, columns


def _lacking(
    table: Table, header: Header, found: dict[str, list[int]], site: Site, keys: set[str]
) -> dict[str, str]:
    """By key, a sentence on each target that site.toml names and this table does not have."""
    return {
        key: f"{table.place}, line {header.line}: there is no column {quoted(name)}. "
        f"{nearest_names(name, header)}."
        for key in property_columns(site)
        if (name := named_columns(site)[key]) and key not in found and key in keys
    }


def _read_rows(
    table: Table, header: Header, columns: dict[str, list[int]], site: Site, keys: set[str]
) -> RockLog:
    records = table.records(replace(header, lines_used=header.line - 1))
    rows = list(
        islice((one for one in records if is_below_header(header, *one)), MAX_ROCK_ROWS + 1)
    )
    if len(rows) > MAX_ROCK_ROWS:
        raise UserError(
            f"{table.place}: there are over {MAX_ROCK_ROWS:,} rows, too many for rock samples. "
            "If this is a log with rock columns, give it as DATA alone."
        )
    rows = of_one_drive(table.place, header, rows, site.log.only, columns)
    read = {at for key, places in columns.items() for at in places if key != RATE or key in keys}
    used = (row[at] for _, row in rows for at in read if at < len(row))
    reader = LabelReader(site, used, "." if header.separator == "," else None)
    above: dict[str, str] = {}
    has_stretches = False
    for line, row in rows:
        place = f"{table.place}, row {line}"
        cells = {key: _cell(row, places) for key, places in columns.items()}
        where = {key: cells.pop(key, "") for key in ("chainage", *_ENDS)}
        share, length = cells.pop(SHARE, ""), cells.pop(LENGTH, "")
        # Saved as text, an interval that is merged down its shares stands in the first row alone.
        where = above if (share or length) and above and not any(where.values()) else where
        above = where if share else {}
        if _BY_CLASS in cells:
            cells[CLASS_TARGET] = cells[_BY_CLASS]
        cells = {key: cell for key, cell in cells.items() if key in keys}
        if not any(cells.values()) or [c.strip() for c in row] == list(header.written):
            continue
        try:
            if is_summary(row):
                raise ValueError(_TOTALS)
            if "".join(row[len(header.names) :]).strip() and header.separator in ", ":
                raise ValueError(
                    "it has more fields than the header, so its columns may be shifted"
                )
            length_m = _length_m(length, reader.mark)
            from_m, to_m = _extent(place, where, reader.mark, site.machine.forward * length_m)
            has_stretches |= (whole_m := abs(to_m - from_m)) > 0
            if not share and 0 < length_m < 0.995 * whole_m:
                share, above = f"{length_m / whole_m:f}", where
            if _BY_CLASS in columns and CLASS_TARGET in cells:
                cells[CLASS_TARGET] = _as_shares(
                    row, columns[_BY_CLASS], header, reader.mark, whole_m
                )
            reader.add(place, cells | {SHARE: share}, from_m, to_m)
        except ValueError as why:
            reader.left_out.append(LeftOut(place, "", str(why)))
    filled = {at for _, row in rows for at, cell in enumerate(row) if cell.strip()}
    if not has_stretches:
        read -= {*columns.get(LENGTH, ())}
    unused = [name for at, name in enumerate(header.names) if name and at in filled - read]
    return reader.rock_log() + RockLog(files=[table.place], unused_columns=unused)


def _cell(row: list[str], places: list[int]) -> str:
    """A least and a greatest value make a range."""
    cells = [row[at].strip() if at < len(row) else "" for at in places]
    return cells[0] if len(cells) == 1 else " to ".join(c for c in cells if not is_missing(c))


def _length_m(cell: str, mark: str | None) -> float:
    with suppress(ValueError, AmbiguousNumber):
        return read_number(cell, mark, "m")
    return math.nan


def _as_shares(
    row: list[str], places: list[int], header: Header, mark: str | None, whole_m: float
) -> str:
    """As if they had been written in one cell. They may be lengths, which make up `whole_m`."""
    cells = {
        header.names[at]: row[at] for at in places if at < len(row) and not is_missing(row[at])
    }
    shares = [read_share(cell, mark or ".") for cell in cells.values()]
    if all(share is None for share in shares) and all(len(c.strip()) < 2 for c in cells.values()):
        return "-".join(map(class_heading, cells))  # they are ticked
    of_length = [share and share / (whole_m or math.inf) for share in shares]
    parts = parts_of_one([*shares, 0]) or parts_of_one([*of_length, 0]) or []
    percents = [f"{100 * part:f}" for part in parts] or cells.values()
    pairs = zip(percents, map(class_heading, cells), strict=False)
    return ", ".join(f"{percent.removesuffix('.000000')} % {name}" for percent, name in pairs)


def _extent(
    place: str, where: dict[str, str], mark: str | None, onward_m: float
) -> tuple[float, float]:
    cells = [where["from"], where["to"]] if where["from"] and where["to"] else [where["chainage"]]
    if not cells[0] and where["from"] and abs(onward_m) > 0:
        from_m = _extent(place, where | {"chainage": where["from"]}, mark, 0)[0]
        return from_m, round(from_m + onward_m, 6)
    if not cells[0]:
        one_end = where["from"] or where["to"]
        raise ValueError("its interval has only one end" if one_end else "it has no chainage")
    try:
        return read_extent(cells, mark)
    except AmbiguousNumber as cell:
        raise ambiguous(place, "chainage", str(cell)) from None
    except ValueError:
        raise ValueError(f"{' or '.join(map(quoted, cells))} is not a chainage") from None

"""The tender's expectation of the ground, from the site's folder or from a stick."""

from pathlib import Path

import msgspec

from edge_runtime.common.errors import UserError
from edge_runtime.common.header import find_header, match_columns, records
from edge_runtime.common.intervals import TOUCHING_M, innermost
from edge_runtime.common.numbers import AmbiguousNumber
from edge_runtime.common.text import quoted, unit_key
from edge_runtime.site.config import Site
from edge_runtime.site.files import read_text
from edge_runtime.site.rock_table import (
    WRONG_UNITS,
    read_chainage,
    read_class,
    rock_column,
    with_usual_columns,
)

USUAL_NAME = "baseline.csv"
DELIVERED_NAME = "baseline.json"  # in the state folder
_REMEDY = "Correct it, or send the baseline on a stick, which takes any rock table."


class Expected(msgspec.Struct, frozen=True, order=True):
    from_m: float  # chainage; never above `to_m`, whichever way the drive runs
    to_m: float
    rock_class: str  # the poorer, where the tender allows two


class Delivered(msgspec.Struct, frozen=True):
    machine: str
    made_s: float
    stretches: list[Expected]


def baseline_file(site: Site) -> Path | None:
    path = site.resolve(site.rock.baseline or USUAL_NAME)
    return path if site.rock.baseline or path.is_file() else None


def delivered_baseline(state_dir: Path) -> Delivered | None:
    try:
        return msgspec.json.decode((state_dir / DELIVERED_NAME).read_bytes(), type=Delivered)
    except (OSError, msgspec.DecodeError):
        return None


def load_baseline(site: Site, state_dir: Path | None = None) -> list[Expected]:
    """In order of chainage. One that came by stick stands over the site folder's."""
    if delivered := state_dir and delivered_baseline(state_dir):
        return delivered.stretches
    path = baseline_file(site)
    expected: list[Expected] = []
    for low_m, high_m, one, other in innermost(_rows(path, site) if path else []):
        if one != other and high_m - low_m > TOUCHING_M:
            where = f"from {low_m:.1f} to {high_m:.1f}"
            raise UserError(f"{path}: {where} it gives both {one} and {other}. Correct it.")
        expected.append(Expected(low_m, high_m, one))
    return joined(expected)


def joined(stretches: list[Expected]) -> list[Expected]:
    """In order, with neighbours of one class as one stretch."""
    result: list[Expected] = []
    for one in sorted(stretches):
        goes_on = result and (result[-1].to_m, result[-1].rock_class) == (
            one.from_m,
            one.rock_class,
        )
        result.append(Expected((result.pop() if goes_on else one).from_m, one.to_m, one.rock_class))
    return result


def _rows(path: Path, site: Site) -> list[tuple[float, float, str]]:
    lines = read_text(path, "Put it there, or correct rock.baseline in site.toml.").split("\n")
    for rock in (site.rock, with_usual_columns(site.rock)):
        names = {"from": rock.from_, "to": rock.to, "rock_class": rock.rock_class}
        wanted = [rock_column(key, name) for key, name in names.items()]
        header = find_header(str(path), lines, wanted)
        places = [at for at in match_columns(header, wanted) if at is not None] if header else []
        if header and len(places) == len(wanted):
            break
    else:
        columns = ", ".join(quoted(column.name) for column in wanted)
        raise UserError(f"{path}: on the machine it needs the columns {columns}. {_REMEDY}")
    if any(unit_key(header.units[at]) in WRONG_UNITS["m"] for at in places[:2]):
        raise UserError(f"{path}: its chainages must be in metres. {_REMEDY}")
    rows, mark = [], header.decimal_mark
    for index, row in records(lines, header.lines_used, header.separator):
        *ends, name = (row[at].strip() if at < len(row) else "" for at in places)
        if not name or tuple(cell.strip() for cell in row) == header.written:
            continue
        try:
            low_m, high_m = sorted(read_chainage(cell, mark) for cell in ends)
            rows.append((low_m, high_m, read_class(name, rock.classes)[1]))
        except (ValueError, AmbiguousNumber):
            cells = ", ".join(map(quoted, [*ends, name]))
            raise UserError(
                f"{path}, line {index + 1}: {cells} are not two chainages and one of the classes "
                f"{', '.join(rock.classes)}. {_REMEDY}"
            ) from None
    return rows

"""The tender's expectation of the ground, from the site's folder or from a stick."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edge_runtime.common.errors import UserError
from edge_runtime.common.header import find_header, match_columns, records
from edge_runtime.common.intervals import TOUCHING_M, Span, innermost
from edge_runtime.common.numbers import AmbiguousNumber
from edge_runtime.common.text import quoted, unit_key
from edge_runtime.site.config import Site
from edge_runtime.site.files import read_text
from edge_runtime.site.rock_table import (
    RATE,
    SHARE,
    WRONG_UNITS,
    Shares,
    added_shares,
    is_below_header,
    mean_rate_m_day,
    parts_of_one,
    read_class,
    read_class_shares,
    read_extent,
    read_rate_m_day,
    read_share,
    rock_column,
    with_usual_columns,
)

USUAL_NAME = "baseline.csv"
DELIVERED_NAME = "baseline.json"  # in the state folder
_REMEDY = "Correct it, or send the tender on a stick, which takes any rock table."


class Expected(msgspec.Struct, frozen=True, omit_defaults=True):
    from_m: float  # chainage; never above `to_m`, whichever way the drive runs
    to_m: float
    rock_class: str  # the poorest that the tender allows
    shares: Shares = ()  # where it expects several classes, and does not say where each lies
    advance_m_day: float | None = None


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
    if (path := baseline_file(site)) is None:
        return []
    by_ends: dict[Span, list[tuple[Expected, float | None]]] = {}
    for row, share in _rows(path, site):
        by_ends.setdefault((row.from_m, row.to_m), []).append((row, share))
    given = {ends: _as_one(rows, site.rock.classes) for ends, rows in by_ends.items()}
    expected: list[Expected] = []
    for low_m, high_m, spans in innermost(str(path), given):
        one, *others = sorted((x for span in spans for x in given[span]), key=_content)
        if others and _content(one)[:2] != _content(others[-1])[:2] and high_m - low_m > TOUCHING_M:
            raise UserError(
                f"{path}: from {low_m:.1f} to {high_m:.1f} it gives both {one.rock_class} and "
                f"{others[-1].rock_class}. Correct it, or give each a share, to add up to 100 %."
            )
        expected.append(replace(one, from_m=low_m, to_m=high_m))
    return joined(expected)


def _content(one: Expected) -> tuple[str, Shares, float]:
    return one.rock_class, one.shares, one.advance_m_day or math.inf


def _as_one(rows: list[tuple[Expected, float | None]], order: Sequence[str]) -> set[Expected]:
    """Rows of one interval are one record, where their shares make up the whole."""
    stretches = [row for row, _ in rows]
    if not (parts := parts_of_one([share for _, share in rows])):
        return set(stretches)
    shares = added_shares([one.rock_class for one in stretches], parts, order)
    rate = mean_rate_m_day([one.advance_m_day for one in stretches], parts)
    return {expecting(stretches[0].from_m, stretches[0].to_m, shares, rate)}


def expecting(from_m: float, to_m: float, shares: Shares, rate_m_day: float | None) -> Expected:
    return Expected(from_m, to_m, shares[-1][0], shares if len(shares) > 1 else (), rate_m_day)


def joined(stretches: list[Expected]) -> list[Expected]:
    """In order, with like neighbours as one stretch. Shares hold for their own stretch alone."""
    result: list[Expected] = []
    for one in sorted(stretches, key=lambda one: one.from_m):
        meets = result and result[-1].to_m == one.from_m and not one.shares
        goes_on = meets and _content(result[-1]) == _content(one)
        result.append(replace(one, from_m=result.pop().from_m) if goes_on else one)
    return result


def _rows(path: Path, site: Site) -> Iterator[tuple[Expected, float | None]]:
    """Each with its share, if it has one."""
    lines = read_text(path, "Put it there, or correct rock.baseline in site.toml.").split("\n")
    for rock in (site.rock, with_usual_columns(site.rock)):
        names = {"from": rock.from_, "to": rock.to, "rock_class": rock.rock_class}
        names |= {"chainage": rock.chainage, SHARE: None, RATE: None}
        wanted = [rock_column(key, name) for key, name in names.items()]
        header = find_header(str(path), lines, wanted)
        found = zip(names, match_columns(header, wanted) if header else (), strict=False)
        columns = {key: at for key, at in found if at is not None}
        ends = ["from", "to"] if columns.keys() >= {"from", "to"} else ["chainage"]
        if header and columns.keys() >= {*ends, "rock_class"}:
            break
    else:
        needed = ", ".join(quoted(column.name) for column in wanted[:3])
        raise UserError(f"{path}: on the machine it needs the columns {needed}. {_REMEDY}")
    if any(unit_key(header.units[columns[key]]) in WRONG_UNITS["m"] for key in ends):
        raise UserError(f"{path}: its chainages must be in metres. {_REMEDY}")
    mark = header.decimal_mark
    for index, row in records(lines, header.line - 1, header.separator):
        if not is_below_header(header, index + 1, row):
            continue
        cells = {key: row[at].strip() if at < len(row) else "" for key, at in columns.items()}
        if not (name := cells["rock_class"]) or tuple(map(str.strip, row)) == header.written:
            continue
        try:
            low_m, high_m = sorted(read_extent([cells[key] for key in ends], mark))
            if low_m == high_m and len(ends) == 1:
                raise ValueError(name)
            shares = read_class_shares(name, rock.classes)
            shares = shares or ((read_class(name, rock.classes)[1], 1.0),)
            rate = read_rate_m_day(cells.get(RATE, ""), mark)
            yield expecting(low_m, high_m, shares, rate), read_share(cells.get(SHARE, ""), mark)
        except (ValueError, AmbiguousNumber):
            raise UserError(
                f"{path}, line {index + 1}: {', '.join(map(quoted, cells.values()))} are not "
                f"chainages from and to, one of the classes {', '.join(rock.classes)}"
                f"{' and a rate' * (RATE in cells)}. {_REMEDY}"
            ) from None

"""Columns that change what a row's values mean: their quality, and whose machine they are."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from edge_runtime.common.errors import UserError
from edge_runtime.common.header import Header, Wanted, match_columns, nearest_names
from edge_runtime.common.numbers import is_missing
from edge_runtime.common.text import name_key, quoted

VALUE_WORD = re.compile(
    r"(?i)[\W_]*(?:(?:var|real|float|int|item|tag|num|mess)[_ ]?)?"
    r"(?:value ?y?|(?<![a-z])val|wert|valeur|valore?|[数测]?量?值)(?:\.\d+)?\W*$"
)
_QUALITY = re.compile(
    r"(?i)(?P<stem>.*?)[\W_]*(?:(?:opc|data|var)_?)?"
    r"(?:(?P<sure>quality(?:[ _]?(?:code|detail|flag))?|qualität|qualit[éà]|calidad|qc|质量[码戳]"
    r"|(?P<valid>valid(?:ity)?|gültig)|dataintegrity)|status(?:[ _]?code)?|state|质量|状态)"
    r"(?:\.\d+)?\W*"
)
_GOOD = re.compile(r"(?i)good.*|gut|好|192|0xc0")
_BAD = re.compile(
    r"(?i).*(bad|uncertain|invalid|error|fail|stale|timeout|question|schlecht|坏|无效).*"
    r"|false|[EUS]"  # FactoryTalk's letters for an error, uninitialised and stale
)
_OPC_GOOD = range(128, 256)
_MACHINE = re.compile(
    r"(?i)(machine|tbm|shield|rig|asset|device|equipment|maschine|macchina|máquina|tunnelier)"
    r"[\W_]*(name|id|no|nr|number|code)?\W*|(盾构机?|掘进机|设备|机器|tbm)(名称?|编?号)?|机号"
)
# A column that is named after the machine may hold its state, or a measurement.
_NO_MACHINE = re.compile(
    r"(?i)0|-.*|\d*[.,]\d*[1-9]\d*|on|off|true|false|ein|aus|(stop|run|bor|stand|idle|停机|掘进$).*"
)
_MOST_MACHINES = 8


def quality_columns(header: Header) -> dict[int | None, int]:
    """By the column that each is the quality of. Under None is one that is the whole row's."""
    found: dict[int | None, int] = {}
    for column, of, is_sure in _named_as_quality(header.names, header.titles):
        # A status may be the machine's own, such as 0 for stopped.
        if is_sure or any(_GOOD.fullmatch(cell.strip()) for cell in header.cells(column)):
            found.setdefault(of, column)
    return found


@lru_cache(maxsize=16)
def _named_as_quality(
    names: tuple[str, ...], titles: tuple[str, ...]
) -> list[tuple[int, int | None, bool]]:
    stems = {name_key(VALUE_WORD.sub("", title[:300])): n for n, title in enumerate(titles)}
    found: list[tuple[int, int | None, bool]] = []
    for column, title in enumerate(titles):
        if named := _QUALITY.fullmatch(title[:300]):
            stem, is_sure = name_key(named["stem"]), bool(named["sure"])
            if stem in stems and stem:
                found.append((column, stems[stem], is_sure))
            elif not stem:  # the name recurs beside each value, or is the row's
                recurs = f"{names[column]}.1" in names or names[column][-1].isdigit()
                found.append((column, column - 1 if recurs else None, is_sure))
    return sorted(found, key=lambda one: not one[2])


def holds_qualities(cells: Sequence[str]) -> bool:
    """As against the quality of the rock, which may be fair or poor."""
    codes = {cell.strip() for cell in cells} - {""}
    known = all(_GOOD.fullmatch(code) or _BAD.fullmatch(code) or code.isdigit() for code in codes)
    return known and any(map(_GOOD.fullmatch, codes))


class QualityCodes:
    """Tells bad values by their codes, on which historians do not agree.

    Classic OPC has 192 for good and 0 for bad; OPC UA and Wonderware have 0 for good. So where no
    classic code is seen, the commonest number is the good one.
    """

    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()

    def count(self, cells: Iterable[tuple[str, int]]) -> None:
        """Each cell with how often it was met."""
        for cell, count in cells:
            if (code := _code(cell)) is not None:
                self._counts[code] += count

    def bad_among(self, name: str, cells: Iterable[str]) -> list[str]:
        """`name` is the column's."""
        says_valid = (named := _QUALITY.fullmatch(name[:300])) and named["valid"]
        classic = [code for code in self._counts if code in _OPC_GOOD]
        good = {1.0} if says_valid else {*classic} or {n for n, _ in self._counts.most_common(1)}
        return [
            cell
            for cell in cells
            if (
                _BAD.fullmatch(cell.strip()[:60])
                if _code(cell) is None
                else _code(cell) not in good
            )
        ]


def _code(cell: str) -> float | None:
    with suppress(ValueError):
        return int(cell, 16) if "x" in cell else float(cell.replace(",", "."))
    return None


class MachineChoice:
    """Knows the rows that `log.only` chooses, and refuses a table that still has two machines."""

    def __init__(self, place: str, header: Header, only: Mapping[str, str]) -> None:
        self._place = place
        chosen = match_columns(header, [Wanted(name) for name in only]) if only else []
        found = zip(chosen, only.values(), strict=True)
        self.only = {header.names[at]: value for at, value in found if at is not None}
        self._seen: dict[str, dict[str, str]] = {
            name: {} for name in (*machine_columns(header.names), *self.only)
        }
        if len(self.only) < len(only) and len(self._seen) > len(self.only):
            name = next(name for name, at in zip(only, chosen, strict=True) if at is None)
            raise UserError(
                f"{place}: there is no column {quoted(name)}, which log.only names. "
                f"{nearest_names(name, header)}."
            )
        self.columns = list(self._seen)

    def chosen_among(self, name: str, cells: Iterable[str]) -> list[str]:
        """Of the cells of a column in `only`."""
        key = _key(self.only[name])
        return [cell for cell in cells if _key(cell) == key]

    def note(self, name: str, cells: Iterable[str]) -> None:
        """Cells of one of `columns`, in rows that are kept."""
        seen = self._seen[name]
        seen |= {_key(cell): cell.strip() for cell in cells if not is_missing(cell)}
        if 1 < len(seen) <= _MOST_MACHINES and not any(map(_NO_MACHINE.fullmatch, seen.values())):
            raise several_drives(self._place, name, list(seen.values()))


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name_key(name))


@lru_cache(maxsize=16)
def machine_columns(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if _MACHINE.fullmatch(name.strip()[:100])]


def several_drives(place: str, column: str, values: Sequence[str]) -> UserError:
    return UserError(
        f"{place}: it holds more than one machine or drive, since {quoted(column)} has "
        f"{' and '.join(map(quoted, values[:5]))}. Choose one under [log] in site.toml, as "
        f"only = {{ {quoted(column)} = {quoted(values[0])} }}, and give each its own site folder."
    )

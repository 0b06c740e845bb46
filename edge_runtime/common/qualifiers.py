"""Columns that change what a row's values mean: their quality, and whose machine they are."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

from edge_runtime.common.errors import UserError
from edge_runtime.common.header import Header, Wanted, looks_like_data, match_columns, nearest_names
from edge_runtime.common.numbers import is_missing
from edge_runtime.common.text import name_key, quoted

VALUE_WORD = re.compile(
    r"(?i)[\W_]*(?:(?:var|real|float|int|item|tag|num|mess)[_ ]?)?"
    r"(?:value ?y?|(?<![a-z])val|wert|valeur|valore?"
    r"|(?:[数测]?量?|参数|变量|测点|点位|当前|实时|历史|采[集样]|工程)值)(?:\.\d+)?\W*$"
)
_QUALITY = re.compile(
    r"(?i)(?P<stem>.*?)[\W_]*(?:(?:opc|data|var)_?)?"
    r"(?:(?P<sure>quality(?:[ _]?(?:code|detail|flag))?|qualität|qualit[éà]|calidad|qc|质量[码戳]"
    r"|(?P<valid>valid(?:ity)?|gültig|(?:is_?)?good)|dataintegrity)"
    r"|status(?:[ _]?code)?|sts_\d+|state|质量|状态)"
    r"(?:\.\d+)?\W*"
)
_GOOD = re.compile(r"(?i)good.*|gut|好|192|0xc0")
_BAD = re.compile(
    r"(?i).*(bad|uncertain|invalid|error|fail|stale|timeout|question|schlecht|坏|无效).*"
    r"|false|[EUS]"  # FactoryTalk's letters for an error, uninitialised and stale
)
_OPC_GOOD = range(128, 256)
_INITIAL = 133  # Wonderware's mark on the first value of an export, among its zeros
_MACHINE = re.compile(
    r"(?i)(machine|tbm|shield|rig|asset|device|equipment|maschine|macchina|máquina|tunnelier)"
    r"[\W_]*(name|id|no|nr|number|code)?\W*|(盾构机?|掘进机|设备|机器|tbm)(名称?|编?号)?|机号"
)
# A column that is named after the machine may hold its state, or a measurement.
_NO_MACHINE = re.compile(
    r"(?i)0|-.*|\d*[.,]\d*[1-9]\d*|on|off|true|false|ein|aus|(stop|run|bor|stand|idle|停机|掘进$).*"
)
# Only under such a name do numbers that take turns tell machines apart, and not parts of a second.
IDENTIFIER = re.compile(r"(?i:(.*[\W_])?(id|unit|source|plc|site|line))|.*[a-z]I[dD]|.*编号")
_MOST_MACHINES = 8
_LEAST_TURNS, _TURN_SHARE = 8, 0.4


def quality_columns(header: Header) -> dict[int | None, int]:
    """By the column that each is the quality of. Under None is one that is the whole row's."""
    found: dict[int | None, int] = {}
    for column, of, is_sure in _named_as_quality(header.names, header.titles):
        # A status may be the machine's own, such as 0 for stopped. Some are blank if good.
        cells = {cell.strip() for cell in header.cells(column)}
        is_quiet = "" in cells and all(map(_BAD.fullmatch, cells - {""}))
        if is_sure or is_quiet or any(map(_GOOD.fullmatch, cells)):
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


def plain_log_qualities(header: Header) -> dict[int | None, int]:
    """There a whole row's quality must show that it is not the rock's, such as fair or poor."""
    found = quality_columns(header)
    if None in found:
        codes = {cell.strip().casefold() for cell in header.cells(found[None])} - {""}
        good = {*filter(_GOOD.fullmatch, codes)}
        good |= codes & {"1", "true"} if _says_valid(header.names[found[None]]) else set()
        if not (good and all(_BAD.fullmatch(code) or code.isdigit() for code in codes - good)):
            del found[None]
    return found


def judged_channels(
    qualities: Mapping[int | None, int], places: Mapping[int, int]
) -> dict[int, list[int]]:
    """By a quality's column, the channels that it is of. `places` are their columns."""
    judged: dict[int, list[int]] = {}
    for channel, at in places.items():
        if (quality := qualities.get(at, qualities.get(None, at))) != at:
            judged.setdefault(quality, []).append(channel)
    return judged


def _says_valid(name: str) -> bool:
    return bool((named := _QUALITY.fullmatch(name[:300])) and named["valid"])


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
        codes = [code for code, _ in self._counts.most_common() if code != _INITIAL]
        classic = [code for code in codes if code in _OPC_GOOD]
        good = {1.0} if _says_valid(name) else {_INITIAL, *(classic or codes[:1])}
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
        key = machine_key(self.only[name])
        return [cell for cell in cells if machine_key(cell) == key]

    def note(self, name: str, cells: Iterable[str]) -> None:
        """Cells of one of `columns`, in rows that are kept."""
        seen = self._seen[name]
        seen |= {machine_key(cell): cell.strip() for cell in cells if not is_missing(cell)}
        if _may_be_machines(name, names := list(seen.values())):
            raise several_drives(self._place, name, names)


def _may_be_machines(column: str, names: Sequence[str]) -> bool:
    named = (name for name in names if not (name == "0" and IDENTIFIER.fullmatch(column[:100])))
    return 1 < len(names) <= _MOST_MACHINES and not any(map(_NO_MACHINE.fullmatch, named))


def refuse_rows_in_turn(place: str, columns: Iterable[tuple[str, Sequence[str]]]) -> None:
    """A state lasts. Names that take turns row by row tell machines apart, or a mean from a peak.

    Each column comes with its name, and its cells in order of time or place.
    """
    for column, cells in columns:
        if cells and (not looks_like_data(cells[0]) or IDENTIFIER.fullmatch(column[:100])):
            names = [name for name in dict.fromkeys(cells) if not is_missing(name)]
            turns = sum(a != b and bool(a and b) for a, b in pairwise(cells))
            take_turns = turns >= max(_TURN_SHARE * len(cells), _LEAST_TURNS)
            if take_turns and _may_be_machines(column, names):
                raise several_drives(place, column, names)


def refuse_shared_times(place: str, header: Header, time_columns: Sequence[int]) -> None:
    """By a log's first rows: where each time has several, and a column says which is which."""
    times = list(zip(*map(header.cells, time_columns), strict=False))
    if len(set(times)) <= (1 - _TURN_SHARE) * len(times):
        refuse_rows_in_turn(
            place, zip(header.names, zip(*header.sample, strict=False), strict=False)
        )


def machine_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name_key(name))


@lru_cache(maxsize=16)
def machine_columns(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if _MACHINE.fullmatch(name.strip()[:100])]


def several_drives(place: str, column: str, values: Sequence[str]) -> UserError:
    example = next(
        filter(re.compile("(?i)mean|av[eg]|steady|stable|均|稳").search, values), values[0]
    )
    return UserError(
        f"{place}: it holds more than one machine, drive or kind of row, since {quoted(column)} "
        f"has {' and '.join(map(quoted, values[:5]))}. Choose one under [log] in site.toml, as "
        f"only = {{ {quoted(column)} = {quoted(example)} }}. Give each drive its own site folder."
    )

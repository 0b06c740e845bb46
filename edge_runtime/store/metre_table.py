"""The table of metres: the same columns from the machine and from the office."""

import csv
import io
import math
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from edge_runtime.boring.records import CORE, INDICES, REMOVAL_RULES, Metre
from edge_runtime.models.estimate import Estimate, Interval

Cell = str | int | float | datetime | None

STANDARD_TARGETS = ("ucs_mpa", "jf_per_m")
_FIXED = ("chainage_m", "from_m", "to_m", "complete", "samples", *CORE, *INDICES, "weak_ground")
_MODEL = ("model", "familiar", "group", "rock_class", "expected_speed_mm_min")
_DETAIL = (
    "high_friction",
    "bored_m",
    "covered_m",
    "start_time",
    "end_time",
    *(f"{name}_sd" for name in CORE),
    *(f"removed_{rule}" for rule in REMOVAL_RULES),
)
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class MetreTable:
    """`targets` names a model's numeric targets. None leaves out every column of a model."""

    def __init__(self, time_zone: str, targets: Sequence[str] | None = None) -> None:
        self._zone = ZoneInfo(time_zone)
        self.columns = [*_FIXED, *_DETAIL]
        if targets is not None:
            names = list(dict.fromkeys([*STANDARD_TARGETS, *targets]))
            self.columns = [
                *_FIXED,
                *_MODEL,
                *(name + end for name in names for end in ("", "_low", "_high")),
                "expected_speed_mm_min_low",
                "expected_speed_mm_min_high",
                "rock_class_probability",
                "used_mapping",
                "used_fallback",
                *(f"{name}_withheld" for name in [*names, "rock_class"]),
                *_DETAIL,
            ]

    def row(self, metre: Metre, estimate: Estimate | None = None) -> list[Cell]:
        cells = self._measured(metre) | (_estimated(estimate) if estimate else {})
        return [plain_cell(cells.get(column)) for column in self.columns]

    def _measured(self, metre: Metre) -> dict[str, Cell]:
        stretch = metre.stretch
        return {
            "chainage_m": round(stretch.chainage_m, 6),
            "from_m": round(stretch.from_m, 6),
            "to_m": round(stretch.to_m, 6),
            "complete": int(stretch.complete),
            "samples": stretch.samples,
            **dict(zip(CORE, stretch.core.tolist(), strict=True)),
            **metre.indices,
            "weak_ground": int(metre.weak_ground),
            "high_friction": int(metre.high_friction),
            "bored_m": round(stretch.bored_m, 4),
            "covered_m": round(stretch.covered_m, 4),
            "start_time": self._local_time(stretch.start_s),
            "end_time": self._local_time(stretch.end_s),
            **{f"{n}_sd": sd for n, sd in zip(CORE, stretch.scatter.tolist(), strict=True)},
            **{
                f"removed_{rule}": count
                for rule, count in zip(REMOVAL_RULES, stretch.removed.tolist(), strict=True)
            },
        }

    def _local_time(self, time_s: float) -> datetime | None:
        """None for a time that only counts seconds from some start, and so has no date."""
        if not 5e8 < time_s < 1e10:
            return None
        moment = _EPOCH + timedelta(seconds=math.floor(time_s))
        return moment.astimezone(self._zone).replace(tzinfo=None)


def _estimated(estimate: Estimate) -> dict[str, Cell]:
    cells: dict[str, Cell] = {
        "model": estimate.model,
        "familiar": None if estimate.familiar is None else int(estimate.familiar),
        "group": estimate.group,
        "rock_class": estimate.rock_class,
        "rock_class_probability": estimate.class_probabilities.get(estimate.rock_class or ""),
        "used_mapping": int(estimate.used_mapping),
        "used_fallback": int(estimate.used_fallback),
    }
    intervals: dict[str, Interval | None] = {"expected_speed_mm_min": estimate.expected_speed}
    for name, interval in (intervals | estimate.numbers).items():
        if interval is not None:
            cells |= {name: interval.value, f"{name}_low": interval.low}
            cells[f"{name}_high"] = interval.high
    return cells | {f"{name}_withheld": why.text for name, why in estimate.withheld.items()}


def plain_cell(cell: Cell) -> Cell:
    """No value is None. Twelve digits keep all that was measured and drop the rounding noise."""
    if isinstance(cell, float):
        return float(f"{cell:.12g}") + 0.0 if math.isfinite(cell) else None
    return cell


def as_text(cell: Cell) -> Cell:
    """Excel runs a cell that looks like a formula, quoted or not. An apostrophe stops it."""
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return "'" + cell
    return cell


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write in place of `path`, which is kept as it was if the writing fails."""
    if path.exists() and not path.is_file() and not path.is_dir():  # such as /dev/stdout
        yield path
        return
    unfinished = path.with_name(f".{secrets.token_hex(6)}.unfinished")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield unfinished
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> int:
    """Returns the number of rows. Only text beyond ASCII needs the mark that tells Excel UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(as_text, columns))
    count = 0
    for row in rows:
        writer.writerow(map(as_text, row))
        count += 1
    whole = text.getvalue()
    with replacing(path) as target:
        target.write_bytes(whole.encode("ascii" if whole.isascii() else "utf-8-sig"))
    return count

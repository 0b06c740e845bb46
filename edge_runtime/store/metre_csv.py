"""Metres, with their estimates as shown, as CSV."""

from collections.abc import Sequence
from pathlib import Path

from edge_runtime.store.metre_table import MetreTable, write_csv
from edge_runtime.store.records import ShownMetre

_NOT_NUMBERS = ("rock_class", "group", "expected_speed_mm_min")


def write_metres(path: Path, time_zone: str, metres: Sequence[ShownMetre]) -> int:
    estimates = [shown.estimate for shown in metres if shown.estimate]
    named = dict.fromkeys(name for e in estimates for name in (*e.numbers, *e.withheld))
    targets = [name for name in named if name not in _NOT_NUMBERS]
    table = MetreTable(time_zone, targets if estimates else None)
    return write_csv(path, table.columns, (table.row(s.metre, s.estimate) for s in metres))

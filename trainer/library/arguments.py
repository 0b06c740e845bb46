"""What the Python interface takes and gives: paths in any usual form, and tables."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import polars as pl

OnePath: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = OnePath | Iterable[OnePath]


def as_paths(given: Paths | None) -> list[Path]:
    if isinstance(given, str | os.PathLike):
        return [Path(given)]
    return [Path(one) for one in given or ()]


def as_frame(
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    kinds: Mapping[str, Any] | None = None,
) -> "pl.DataFrame":
    """`kinds` gives a column its type even where it is all blank. Times keep their zone."""
    import polars as pl

    rows = list(rows)
    frame = pl.DataFrame(
        rows, list(columns), schema_overrides=kinds, orient="row", infer_schema_length=None
    )
    zone = next((cell.tzinfo for row in rows for cell in row if isinstance(cell, datetime)), UTC)
    return frame.with_columns(pl.selectors.datetime().dt.convert_time_zone(str(zone)))

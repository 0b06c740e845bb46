"""The [log] section of site.toml: how the site's logs are laid out."""

from typing import Annotated, Literal

from msgspec import Meta

from edge_runtime.site.sections import Positive, Section


class Log(Section, frozen=True):
    rows: Literal["samples", "windows"] = "samples"
    row_length_m: Positive | None = None
    encoding: str | None = None
    date_order: Literal["day-first", "month-first", "year-first"] | None = None
    interval_s: Annotated[float, Meta(ge=0.1, le=75)] | None = None
    blanks: Literal["missing", "unchanged"] | None = None  # None: as the first rows show
    only: dict[str, str] = {}  # by column: what it must hold for a row to count

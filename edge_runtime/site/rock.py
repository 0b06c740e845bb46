"""The [rock] section of site.toml: the site's classes, and the columns of its rock tables."""

import msgspec

from edge_runtime.site.sections import NotNegative, Section

STANDARD_CLASSES = ("I", "II", "III", "IV", "V")


class Rock(Section, frozen=True):
    """Column names in the rock file. None means the key itself, if the file has such a column."""

    chainage: str | None = None
    from_: str | None = msgspec.field(default=None, name="from")
    to: str | None = None
    ucs_mpa: str | None = None
    jf_per_m: str | None = None
    rock_class: str | None = None
    targets: dict[str, str] = {}  # further numeric targets: output name to column
    mapping_lag_m: NotNegative | None = None
    classes: tuple[str, ...] = STANDARD_CLASSES  # best first
    weak_from: str = "IV"
    baseline: str | None = None  # a rock table of what the tender expects

    @property
    def weak_classes(self) -> tuple[str, ...]:
        return self.classes[self.classes.index(self.weak_from) :]

"""The [rock] section of site.toml: the site's classes, and the columns of its rock tables."""

import math
import re
from itertools import pairwise

import msgspec

from edge_runtime.common.text import name_key
from edge_runtime.site.sections import NotNegative, Positive, Section

STANDARD_CLASSES = ("I", "II", "III", "IV", "V")
ROMAN_CLASSES = (*STANDARD_CLASSES, "VI")
MAX_CLASSES = 12

# The least value of each class from very good to poor, after Bieniawski and after Barton.
_STANDARD_LIMITS = {"rmr": (81.0, 61.0, 41.0, 21.0), "q": (40.0, 10.0, 4.0, 1.0)}
_POSSIBLE = {
    "ucs_mpa": (1e-3, 700.0),
    "jf_per_m": (0.0, 1000.0),
    "q": (1e-4, 3000.0),
    "point_load": (1e-3, 40.0),
    "schmidt": (1.0, 100.0),
}
_UP_TO_100 = re.compile(r"(?<![a-z])(rqd|rmr|gsi|tcr|scr|percent|pct)(?![a-z])|%")


class Rock(Section, frozen=True):
    """A column that is None is looked for under its key and its usual names."""

    chainage: str | None = None
    from_: str | None = msgspec.field(default=None, name="from")
    to: str | None = None
    ucs_mpa: str | None = None
    jf_per_m: str | None = None
    rock_class: str | None = None
    rmr: str | None = None
    q: str | None = None
    point_load: str | None = None
    schmidt: str | None = None
    lithology: str | None = None
    targets: dict[str, str] = {}  # further numeric targets: output name to column
    ranges: dict[str, tuple[float, float]] = {}  # by target: what it can be

    classes: tuple[str, ...] = STANDARD_CLASSES  # best first
    weak_from: str = "IV"
    rmr_limits: tuple[float, ...] = ()  # the least value of each class but the last
    q_limits: tuple[float, ...] = ()
    point_load_factor: Positive | None = None  # UCS over the index
    schmidt_factor: Positive | None = None
    mapping_lag_m: NotNegative | None = None
    baseline: str | None = None  # a rock table of what the tender expects
    support: dict[str, str] = {}  # by class, in the site's own words

    def __post_init__(self) -> None:
        keys = set(map(name_key, self.classes)) - {""}
        if not 2 <= len(keys) == len(self.classes) <= MAX_CLASSES:
            raise ValueError(f"classes must be 2 to {MAX_CLASSES} different names, best first")
        if self.weak_from not in self.classes[1:]:
            raise ValueError(
                f'weak_from is "{self.weak_from}". Set it to the first class that counts as weak, '
                f"one of: {', '.join(self.classes[1:])}"
            )
        for key, limits in {"rmr_limits": self.rmr_limits, "q_limits": self.q_limits}.items():
            falling = all(better > poorer for better, poorer in pairwise(limits))
            if limits and not (falling and len(limits) == len(self.classes) - 1):
                raise ValueError(
                    f"{key} must be {len(self.classes) - 1} falling numbers: the least value of "
                    f"each class from {self.classes[0]} to {self.classes[-2]}"
                )
        if unknown := [name for name in self.support if name not in self.classes]:
            raise ValueError(
                f'support names the class "{unknown[0]}". Use one of: {", ".join(self.classes)}'
            )
        for target, (low, high) in self.ranges.items():
            if not low < high:
                raise ValueError(f"ranges must give {target} its least value, then its greatest")

    @property
    def weak_classes(self) -> tuple[str, ...]:
        return self.classes[self.classes.index(self.weak_from) :]

    def range_of(self, target: str) -> tuple[float, float]:
        """What a measurement or an estimate of it can be."""
        if _UP_TO_100.search(f"{target} {self.targets.get(target, '')}".casefold()):
            return self.ranges.get(target, (0.0, 100.0))
        return self.ranges.get(target) or _POSSIBLE.get(target, (-math.inf, math.inf))

    def class_from(self, index: str, value: float) -> str:
        """`index` is "rmr" or "q". ValueError where the site's classes have no limits for it."""
        own = self.rmr_limits if index == "rmr" else self.q_limits
        if own:
            return self.classes[sum(value < least for least in own)]
        # The standard limits say nothing of other classes, such as a site's support types.
        name = STANDARD_CLASSES[sum(value < least for least in _STANDARD_LIMITS[index])]
        if len(self.classes) == len(STANDARD_CLASSES) and not {*self.classes} & {*STANDARD_CLASSES}:
            return self.classes[STANDARD_CLASSES.index(name)]
        if name in self.classes:
            return name
        raise ValueError(f"gives none of the site's classes until rock.{index}_limits is set")

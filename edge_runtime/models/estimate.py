"""What a model says of one metre."""

import msgspec

WEAK_CHANCE = "weak_chance"
STARTER_SERIAL = 0  # an estimate's `model` where the starter alone made it


class Interval(msgspec.Struct, frozen=True):
    """An estimate with its 80 % interval."""

    value: float
    low: float
    high: float


class Mapping(msgspec.Struct, frozen=True):
    """The geologist's latest mapped class, and how far behind this metre it ends."""

    rock_class: str
    behind_m: float
    class_changes: int = 0  # in the `span_m` before it: how often the ground changes hereabouts
    span_m: float = 0.0
    extent_m: float = 100.0  # of the mapped ground that it rests on; a lone point counts as 1
    # The first release's bundles take these: how far the ground had by then been weak, or not
    # weak, and the mapping before it, fading with distance.
    run_m: float = 0.0
    recent_weak_m: float = 0.0
    recent_good_m: float = 0.0
    recent_changes: float = 0.0


class Withheld(msgspec.Struct, frozen=True):
    code: str  # stable, and listed in docs/models.md
    text: str


class Estimate(msgspec.Struct, frozen=True):
    model: int  # the bundle's serial
    familiar: bool | None = None  # None where the inputs to judge it by are missing
    group: str | None = None  # a letter; A is the softest ground
    group_ranges: dict[str, tuple[float, float]] = {}  # the group's middle half
    numbers: dict[str, Interval] = {}  # by target, such as "ucs_mpa"
    rock_class: str | None = None  # steadied, so it may lag the likeliest
    class_probabilities: dict[str, float] = {}
    used_mapping: bool = False
    used_fallback: bool = False  # a dead sensor left only the core-channel model
    expected_speed: Interval | None = None  # mm/min
    withheld: dict[str, Withheld] = {}  # by target, "rock_class" among them
    weak_chance: float | None = None  # of a weak class; if None, withheld[WEAK_CHANCE] says why
    doubt: float = 0.0  # the evidence gathered against `rock_class`, for the next metre's use
    starter: bool = False  # the class and weak_chance are the starter's, not learned on this site

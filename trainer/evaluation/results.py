"""All that a training run found: the report's input, and the content of scores.json.

None means no value. Every score is from forward folds: tunnel later than the model was fitted on.
"""

import math
from typing import Literal

import msgspec

SCORES_FORMAT = 1


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


class NumberScore(msgspec.Struct, frozen=True, tag="number", tag_field="kind"):
    count: int
    mape_percent: float | None  # over the measured values that are not 0
    mae: float
    rmse: float
    r2: float | None
    coverage_percent: float | None  # of the 80 % interval, each calibrated on earlier errors only
    coverage_count: int = 0  # how many had an interval


class Bin(msgspec.Struct, frozen=True):
    """Rows with about the same stated probability, and how often it came true."""

    stated: float
    observed: float
    count: int


class ClassScore(msgspec.Struct, frozen=True, tag="class", tag_field="kind"):
    count: int
    log_loss: float
    accuracy: float  # 0 to 1, as are the rest
    macro_f1: float
    weak_balanced_accuracy: float | None  # weak is from the site's `rock.weak_from`
    weak_called_good: float | None  # the share of weak rock that was not called weak
    after_change_count: int  # rows just after a change of class
    after_change_log_loss: float | None
    after_change_accuracy: float | None
    confusion: list[list[int]]  # [mapped][estimated], by TargetResult.classes
    weak_brier: float = 0.0  # the mean squared error of the chance of weak rock
    confidence: float = 0.0  # the mean stated probability of the class shown
    changes: int = 0  # of the class shown, from row to row
    mapped_changes: int = 0
    class_bins: list[Bin] = []
    weak_bins: list[Bin] = []
    unanswered: int = 0  # of `count`, shown no class. They count as not right


Score = NumberScore | ClassScore


class MethodRow(msgspec.Struct, frozen=True):
    name: str  # as `--method` takes it
    description: str
    role: Literal["method", "baseline"]
    score: Score
    chosen: bool = False


class ForwardPoint(msgspec.Struct, frozen=True):
    bored_m: float
    chainage_m: float | None
    measured: float
    predicted: float
    low: float | None
    high: float | None
    converted: bool = False  # `measured` was worked out from another test


class LabelPoint(msgspec.Struct, frozen=True):
    """A label, at one of the places where it was matched with machine data."""

    bored_m: float
    chainage_m: float | None
    value: float | str
    converted: bool = False


class Comparison(msgspec.Struct, frozen=True):
    """This training against the model in the cab, on labels later than both."""

    outcome: Literal["better", "same", "worse", "unknown"]
    text: str
    new: Score | None = None
    current: Score | None = None


class TargetResult(msgspec.Struct, frozen=True, kw_only=True):
    name: str  # "ucs_mpa", "jf_per_m", "rock_class", "expected_speed_mm_min" or the site's own
    kind: Literal["number", "class"]
    use: bool  # False: the bundle withholds it
    won: bool = True  # it beat every baseline, other than one that is itself shipped
    verdict: str  # whole sentences: the error to expect, or why it is withheld
    label_count: int = 0
    method: str | None = None
    forced: bool = False
    fallback_method: str | None = None
    score: Score | None = None  # each fold by the method chosen from the folds before it
    score_with_mapping: ClassScore | None = None
    score_on_cores: NumberScore | None = None  # where some of `score` is on converted values
    baseline_on_cores: NumberScore | None = None
    # The best baselines, as names in `methods`.
    baseline: str | None = None
    baseline_with_mapping: str | None = None
    method_with_mapping: str | None = None  # None where the mapping did not help, and is not used
    further_count: int = 0  # labels from other drives that it was fitted on
    kept: bool = False  # the bundle carries the cab's model for this, and not this training's
    chance: float | None = None  # that unrelated labels would follow the machine data so closely
    methods: list[MethodRow] = []
    forward: list[ForwardPoint] = []  # the pairs behind a NumberScore
    classes: list[str] = []
    labels: list[LabelPoint] = []  # empty for expected speed
    comparison: Comparison | None = None
    weak_classes: list[str] = []

    def row(self, name: str | None) -> MethodRow | None:
        return next((row for row in self.methods if row.name == name), None)


class Group(msgspec.Struct, frozen=True):
    letter: str
    metres: int
    ranges: dict[str, tuple[float, float]]  # by target, between Grouping.percentiles
    samples: dict[str, int]  # by target


class Grouping(msgspec.Struct, frozen=True, kw_only=True):
    method: str  # "k-means" or "fcm"
    scaling: str  # "logistic" (after the z-score) or "z-score"
    inputs: list[str]
    percentiles: tuple[float, float]
    explained_variance: list[float]  # each component's share, of all of them
    components: int  # how many were kept
    silhouettes: dict[int, float]  # by number of groups
    groups: list[Group]
    letters_from: int | None = None  # the serial of the model whose letters were kept
    points: list[tuple[float, float, str]]  # first two components and letter; 2,000 at most


class StripRow(msgspec.Struct, frozen=True):
    """One metre as the bundle sees it. The bundle was fitted here, so this is no test of it."""

    bored_m: float
    chainage_m: float | None
    fpi: float | None
    tpi: float | None
    speed_mm_min: float | None
    weak_ground: bool | None
    high_friction: bool
    familiar: bool | None
    group: str | None
    rock_class: str | None
    numbers: dict[str, tuple[float, float, float]]  # value, low, high; expected speed too


class Dropped(msgspec.Struct, frozen=True):
    name: str  # a channel, or a label's file and row
    reason: str  # of a channel: "constant", "clock-like" or "missing"; of a label, its target
    text: str


class Results(msgspec.Struct, frozen=True, kw_only=True):
    format: int = SCORES_FORMAT
    machine: str
    serial: int
    signed: str  # when, in the site's time: the cab shows the model by this
    bundle_sha256: str
    seed: int
    data_files: list[str]
    metres: int  # that cut rock
    from_m: float | None  # chainage of the first and last of them
    to_m: float | None
    gap_m: float  # between a fold's training and its test, at most
    starter_fitted_here: bool = False  # so the scores of the class flatter it
    weak_ground_line: float | None = None  # the value to set, where good rock keeps being warned
    current_serial: int | None = None  # of the model in the cab, when given
    current_signed: str | None = None
    targets: dict[str, TargetResult]
    grouping: Grouping | None
    dropped_channels: list[Dropped]
    dropped_labels: list[Dropped]
    findings: list[str]
    warning_count: int = 0  # this many of `findings`, the first, are more than information
    rock_files: list[str] = []
    further_files: list[str] = []  # the logs and rock of other drives
    conversions: list[str] = []  # which values were worked out from an index, and how
    unused_columns: list[str] = []
    disagreements: list[str] = []  # between a cab note and a table, or two tables
    strip: list[StripRow] = []  # for the report only: scores.json leaves it empty

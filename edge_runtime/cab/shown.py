"""A metre as the cab may show it. Rounded here, once, so that the page and the registers agree."""

import math

import msgspec

from edge_runtime.boring.records import CORE, Metre
from edge_runtime.common.events import Event
from edge_runtime.models.estimate import WEAK_CHANCE, Estimate, Interval, Withheld


class ScreenRock(msgspec.Struct, frozen=True):
    model: str  # the serial, as text because it is a name
    familiar: bool | None
    numbers: dict[str, Interval] = {}
    rock_class: str | None = None
    class_probabilities: dict[str, float] = {}
    group: str | None = None
    group_ranges: dict[str, tuple[float, float]] = {}
    expected_speed: Interval | None = None
    used_mapping: bool = False
    used_fallback: bool = False
    withheld: dict[str, Withheld] = {}
    weak_chance: float | None = None
    starter: bool = False


class ScreenMetre(msgspec.Struct, frozen=True):
    from_m: float
    to_m: float
    covered_m: float
    complete: bool
    samples: int
    end_s: float
    measured: dict[str, float]  # the core channels and the indices
    weak_ground: bool | None
    high_friction: bool
    unusual: tuple[Event, ...]  # levels for which estimates are withheld
    rock: ScreenRock | None


def screen_metre(metre: Metre, estimate: Estimate | None) -> ScreenMetre:
    stretch = metre.stretch
    measured = dict(zip(CORE, stretch.core.tolist(), strict=True)) | metre.indices
    return ScreenMetre(
        from_m=round(stretch.from_m, 2),
        to_m=round(stretch.to_m, 2),
        covered_m=round(stretch.covered_m, 2),
        complete=stretch.complete,
        samples=stretch.samples,
        end_s=stretch.end_s,
        measured={name: _rounded(value, 3) for name, value in measured.items()},
        weak_ground=metre.weak_ground,
        high_friction=metre.high_friction,
        unusual=metre.unusual,
        rock=None if estimate is None else _screen_rock(estimate),
    )


def _screen_rock(estimate: Estimate) -> ScreenRock:
    if estimate.familiar is False:
        why = {name: why for name, why in estimate.withheld.items() if name == WEAK_CHANCE}
        return ScreenRock(str(estimate.model), False, withheld=why, starter=estimate.starter)
    speed = estimate.expected_speed
    return ScreenRock(
        model=str(estimate.model),
        familiar=estimate.familiar,
        numbers={name: _rounded_interval(found) for name, found in estimate.numbers.items()},
        rock_class=estimate.rock_class,
        class_probabilities={name: round(p, 2) for name, p in estimate.class_probabilities.items()},
        group=estimate.group,
        group_ranges={
            name: (_rounded(low, 2), _rounded(high, 2))
            for name, (low, high) in estimate.group_ranges.items()
        },
        expected_speed=None if speed is None else _rounded_interval(speed),
        used_mapping=estimate.used_mapping,
        used_fallback=estimate.used_fallback,
        withheld=estimate.withheld,
        weak_chance=None if estimate.weak_chance is None else round(estimate.weak_chance, 2),
        starter=estimate.starter,
    )


def _rounded_interval(found: Interval) -> Interval:
    return Interval(*(_rounded(number, 2) for number in (found.value, found.low, found.high)))


def _rounded(value: float, digits: int) -> float:
    """To that many digits, but no coarser than whole numbers and no finer than hundredths."""
    if not value or not math.isfinite(value):
        return value
    return round(value, min(max(digits - 1 - math.floor(math.log10(abs(value))), 0), 2))

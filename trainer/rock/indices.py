"""Rock class from RMR or Q, and UCS from the quick tests that stand in for a core."""

import math
from bisect import bisect_left, bisect_right
from statistics import fmean

import numpy as np
from msgspec.structs import replace

from edge_runtime.common.arrays import Floats
from edge_runtime.site.rock import Rock
from trainer.rock.columns import CLASS_INDICES, STAND_INS
from trainer.rock.labels import CLASS_TARGET, Conversion, Label, LeftOut, RockLog

_UCS = "ucs_mpa"
_SAME_PLACE_M = 0.5
_LEAST_PAIRS = 3
_LEAST_PAIRS_FOR_A_CURVE = 8
_CORE_SCATTER = 0.2  # of the logarithm, between cores of one rock
_WEIGHTS = (0.1, 0.5)  # the least and the most that a stand-in counts, beside a core
_UNTESTED_WEIGHT = 0.3


def converted(rock: RockLog, section: Rock) -> RockLog:
    """With its indices turned into labels. What was measured outright at a place stands."""
    result = replace(rock, indices={})
    for index in [key for key in CLASS_INDICES if key in rock.indices]:
        result += _classes(index, rock.indices[index], result.labels.get(CLASS_TARGET, []), section)
    cores = sorted(
        (label for label in rock.labels.get(_UCS, []) if not label.source and not label.between),
        key=lambda label: label.chainage_m,
    )
    for index in [key for key in STAND_INS if key in rock.indices]:
        result += _strengths(index, rock.indices[index], cores, section)
    return result


def _classes(index: str, values: list[Label], mapped: list[Label], section: Rock) -> RockLog:
    classed = {label.place for label in mapped}
    labels, left_out, name = [], [], CLASS_INDICES[index]
    for label in (label for label in values if label.place not in classed):
        low, high = map(float, label.between or (label.value, label.value))
        # A range that ends on a limit, such as Q 4-10, does not reach into the class above it.
        high = math.nextafter(high, low)
        try:
            ends = section.class_from(index, high), section.class_from(index, low)
        except ValueError as why:
            left_out.append(LeftOut(label.place, CLASS_TARGET, f"its {name} {why}"))
        else:
            between = ends if ends[0] != ends[1] else None
            labels.append(replace(label, value=ends[1], between=between, weight=1.0, source=index))
    if not labels:
        return RockLog(left_out=left_out)
    whose = "site's" if getattr(section, f"{index}_limits") else "standard"
    text = f"Classes worked out from {name}, by the {whose} limits: {len(labels):,}."
    conversion = Conversion(index, len(labels), text)
    return RockLog({CLASS_TARGET: labels}, left_out, conversions=[conversion])


def _strengths(index: str, tests: list[Label], cores: list[Label], section: Rock) -> RockLog:
    places_m = [core.chainage_m for core in cores]
    beside: dict[tuple[int, int], list[float]] = {}  # by the cores that lie there
    alone = []
    for test in tests:
        first = bisect_left(places_m, test.chainage_m - _SAME_PLACE_M)
        last = bisect_right(places_m, test.chainage_m + _SAME_PLACE_M)
        if first == last or test.between:
            alone.append(test)
        else:
            beside.setdefault((first, last), []).append(math.log(float(test.value)))
    pairs = np.array(
        [
            (fmean(logs), fmean(math.log(float(core.value)) for core in cores[first:last]))
            for (first, last), logs in beside.items()
        ]
    ).reshape(-1, 2)
    name, factor = STAND_INS[index], getattr(section, f"{index}_factor")
    if factor is not None:
        exponent, errors, fitted_on = 1.0, pairs[:, 1] - pairs[:, 0] - math.log(factor), 0
    elif len(pairs) >= _LEAST_PAIRS:
        (factor, exponent, errors), fitted_on = _fit(*pairs.T), len(pairs)
    else:
        reason = (
            f"its {name} cannot be converted: set rock.{index}_factor in site.toml, or test "
            f"{_LEAST_PAIRS} places both ways"
        )
        return RockLog(left_out=[LeftOut(test.place, _UCS, reason) for test in alone])
    weight = _UNTESTED_WEIGHT
    if len(errors) >= _LEAST_PAIRS:
        weight = float(np.clip(_CORE_SCATTER**2 / max(np.mean(errors**2), 1e-9), *_WEIGHTS))

    def ucs_mpa(value: float | str) -> float:
        return float(factor * max(float(value), 0.0) ** exponent)

    labels, left_out = [], []
    for test in alone:
        between = test.between and (ucs_mpa(test.between[0]), ucs_mpa(test.between[1]))
        label = replace(test, value=ucs_mpa(test.value), between=between, source=index)
        if float(label.value) <= section.range_of(_UCS)[1]:
            labels.append(replace(label, weight=weight * test.weight))
        else:
            left_out.append(LeftOut(test.place, _UCS, f"its {name} gives a UCS that no rock has"))
    if not labels:
        return RockLog(left_out=left_out)
    power = "" if exponent == 1 else f" to the power {exponent:.2f}"
    basis = f"fitted at {fitted_on} places that have a core too" if fitted_on else "the site's own"
    text = (
        f"UCS values converted from {name}: {len(labels):,}, as {factor:.3g} times its value"
        f"{power} ({basis}). Each counts as {weight:.1f} of a core."
    )
    conversion = Conversion(index, len(labels), text, factor, exponent, fitted_on)
    return RockLog({_UCS: labels}, left_out, conversions=[conversion])


def _fit(log_index: Floats, log_ucs: Floats) -> tuple[float, float, Floats]:
    """The factor, the exponent, and each place's error when it is left out of the fit.

    A curve is taken only where it is clearly better, as it often is for rebound.
    """
    count, ratios = len(log_index), log_ucs - log_index
    errors = (ratios - ratios.mean()) * count / (count - 1)
    spread = log_index - log_index.mean()
    if count >= _LEAST_PAIRS_FOR_A_CURVE and len(np.unique(log_index)) > 2:
        exponent, log_factor = np.polyfit(log_index, log_ucs, 1)
        leverage = 1 / count + spread**2 / (spread @ spread)
        curved = (log_ucs - log_factor - exponent * log_index) / (1 - leverage)
        if exponent > 0 and curved @ curved < 0.7 * (errors @ errors) - 1e-9:
            return math.exp(log_factor), float(exponent), curved
    return math.exp(ratios.mean()), 1.0, errors

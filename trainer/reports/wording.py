"""How targets and numbers are written for a geologist."""

import math

from trainer.evaluation.results import ClassScore, Score, TargetResult

SPEED = "expected_speed_mm_min"
NO_VALUE = "–"

_TITLES_AND_UNITS = {
    "ucs_mpa": ("Strength (UCS)", "MPa"),
    "jf_per_m": ("Joint frequency", "per m"),
    "rock_class": ("Rock class", ""),
    SPEED: ("Expected advance speed", "mm/min"),
}


def title(name: str) -> str:
    """A site's own target keeps the name that the site gave it."""
    return _TITLES_AND_UNITS.get(name, (name, ""))[0]


def title_with_unit(name: str) -> str:
    return ", ".join(filter(None, _TITLES_AND_UNITS.get(name, (name, ""))))


def fixed(value: float | None, decimals: int = 2, suffix: str = "") -> str:
    if value is None or not math.isfinite(value):
        return NO_VALUE
    return f"{value:z,.{decimals}f}{suffix}".replace("-", "−")


def amount(value: float | None) -> str:
    """Three significant figures, with no exponent."""
    if not value or not math.isfinite(value):
        return fixed(value, 0)
    return fixed(value, min(8, max(0, 2 - math.floor(math.log10(abs(value))))))


def share(value: float | None) -> str:
    return fixed(None if value is None else 100 * value, 0, "\N{NO-BREAK SPACE}%")


def headline(score: Score) -> str:
    """The one figure by which a score is set beside its baseline's."""
    if isinstance(score, ClassScore):
        return f"{fixed(100 * score.accuracy, 1)}\N{NO-BREAK SPACE}% right"
    if score.mape_percent is None:
        return f"{amount(score.mae)} off"
    return f"{fixed(score.mape_percent, 1)}\N{NO-BREAK SPACE}% off"


def stamp(target: TargetResult) -> str:
    if target.kept:
        return "Kept"
    if target.use:
        return "Use" if target.won else "No gain"
    return "Do not use" if target.label_count else "No estimate"

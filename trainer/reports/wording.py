"""How targets and numbers are written for a geologist."""

import math

from trainer.evaluation.results import Comparison, TargetResult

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


def outcome(comparison: Comparison) -> str:
    return {
        "better": "Better than the cab's model.",
        "same": "No clear change.",
        "worse": "Worse than the cab's model.",
        "unknown": "Not compared.",
    }[comparison.outcome]


def line_advice(line: float) -> str:
    return (
        "The mapping keeps finding good rock where the cab warns of weak ground. Set "
        f"weak_ground_line = {line:g} under [boring] in site.toml, here and on the machine, "
        "and train again."
    )


def stamp(target: TargetResult) -> str:
    if target.kept:
        return "Kept"
    if target.use:
        return "Use" if target.won else "No gain"
    return "Do not use" if target.label_count else "No estimate"

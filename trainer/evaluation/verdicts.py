"""A target's verdict, in plain sentences."""

from trainer.evaluation.gate import LEAST_GAIN, Verdict
from trainer.evaluation.results import ClassScore, NumberScore

_UNITS = {"ucs_mpa": " MPa", "jf_per_m": " per m", "expected_speed_mm_min": " mm/min"}

NO_LABELS = "The model was trained with no labels for this."
ONE_VALUE = "Every label was the same, so there was nothing to learn."
NO_BETTER_THAN_LAST_SAMPLE = (
    "On tunnel it had not seen, it did no better than repeating the last sample."
)
NO_BETTER_THAN_COMMONEST = (
    "On tunnel it had not seen, it was right less often than guessing the commonest class."
)
STARTER_STAYS = "The cab keeps the starter's class, which needs a recent mapping."
STARTER_OFF = (
    "The starter's class was clearly worse than the last mapping here, so the cab will show none."
)


def no_better_with_mapping(rival: str) -> str:
    return f"On tunnel it had not seen, and given the mapping, it did worse than {rival}."


def too_few(count: int) -> str:
    return (
        f"Too few labels to test an estimate: {count} matched the machine data. "
        "It takes about a dozen, spread along the drive."
    )


def no_skill(verdict: Verdict, is_class: bool) -> str:
    guess = "the commonest class" if is_class else "the median"
    if verdict.gain < LEAST_GAIN:
        return f"On tunnel it had not seen, the machine data did no better than guessing {guess}."
    return (
        f"The machine data did a little better than guessing {guess}, but that could be luck. "
        "More labels, in more kinds of ground, may settle it."
    )


def of_number(name: str, score: NumberScore, low: float, high: float, is_ratio: bool) -> str:
    """`low` and `high` are the interval of a middling estimate: as its shares, or in its unit."""
    unit = _UNITS.get(name, "")
    error = f"{score.mae:.3g}{unit}"
    if score.mape_percent is not None and is_ratio:
        error = f"{score.mape_percent:.0f} % ({error})"
    span = (
        f"{low - 1:+.0%} to {high - 1:+.0%}".replace("%", " %")
        if is_ratio
        else f"±{high:.3g}{unit}"
    )
    text = (
        f"On tunnel it had not seen, it was off by {error} on average, over {score.count:,} "
        f"values. The 80 % interval runs {span}"
    )
    if score.coverage_percent is None:
        return f"{text}; there were too few values to check it."
    return f"{text}, and such intervals held {score.coverage_percent:.0f} % of the later values."


def of_class(score: ClassScore, with_mapping: ClassScore, is_starter: bool) -> str:
    text = (
        f"On tunnel it had not seen, the class was right {_percent(score.accuracy)} of the time "
        f"from machine data alone, and {_percent(with_mapping.accuracy)} with the latest mapping."
    )
    if score.weak_called_good is None or with_mapping.weak_called_good is None:
        text += " It has not been tested in weak rock."
    else:
        text += (
            f" It called {_percent(score.weak_called_good)} of the weak rock good, or "
            f"{_percent(with_mapping.weak_called_good)} with the mapping."
        )
    if is_starter:
        text += (
            " Nothing learned here clearly beat the starter, so this is the starter, "
            "which may now give a class with no mapping too."
        )
    return text


def _percent(share: float) -> str:
    return f"{100 * share:.0f} %"

"""A target's verdict, in plain sentences: whether it won, against what, and on how many samples."""

from edge_runtime.models.manifest import EXPECTED_SPEED
from trainer.evaluation.baselines import FPI, beats
from trainer.evaluation.gate import LEAST_GAIN, Verdict
from trainer.evaluation.results import ClassScore, NumberScore, Score, TargetResult

_UNITS = {"ucs_mpa": " MPa", "jf_per_m": " per m", EXPECTED_SPEED: " mm/min"}
_BASELINES = {
    "median": "guessing the median",
    "commonest": "guessing the commonest class",
    "last-sample": "repeating the last sample",
    "last-mapping": "copying the last mapping",
    "last-metre": "repeating the last metre",
    FPI: "a regression on FPI",
}
_FEW = 10  # with fewer, a share says little

NO_LABELS = "There were no samples of this kind."
ONE_VALUE = "Every sample had the same value, so there was nothing to learn."
STARTER_STAYS = "The cab keeps the starter's class, which needs a recent mapping."
STARTER_OFF = (
    "The starter's class was clearly worse than the last mapping here, so the cab will show none."
)
STARTER_FITTED_HERE = (
    "The starter, which it builds on, was fitted on this very tunnel, so these scores flatter it."
)
_BY_FPI = "No method beat a plain regression on FPI, so that is the estimate."


def too_few(count: int) -> str:
    return (
        f"Too few samples to test an estimate: {count} matched the machine data. "
        "It takes about a dozen, spread along the drive."
    )


def no_skill(verdict: Verdict, result: TargetResult) -> str:
    assert result.score
    guess = _BASELINES["commonest" if result.kind == "class" else "median"]
    where = f"On {_counted(result.score, result.name)}, the machine data"
    if verdict.gain < LEAST_GAIN:
        return f"{where} did not clearly beat {guess}."
    return (
        f"{where} did a little better than {guess}, but that could be luck. "
        "More samples, in more kinds of ground, may settle it."
    )


def lost(score: Score, baseline: str, other: Score) -> str:
    return f"On {_counted(score)}, it {_against(score, baseline, other)}."


def compared(name: str, new: Score, current: Score) -> str:
    return (
        f"On the newest {_counted(new, name)}, this one was {_figure(new, 1)} "
        f"(the cab's: {_amount(current, 1)})."
    )


def in_shares(low: float, high: float) -> str:
    return f"from {_percent(1 - low)} below the estimate to {_percent(high - 1)} above"


def either_way(name: str, width: float) -> str:
    return f"{width:.3g}{_UNITS.get(name, '')} either side of the estimate"


def of_number(result: TargetResult, interval: str, only_converted: bool) -> str:
    score, baseline = result.score, result.row(result.baseline)
    assert isinstance(score, NumberScore) and baseline
    where, name = f"On {_counted(score, result.name)}", baseline.name
    if result.method == name:
        said = [f"{where}, nothing beat {_BASELINES[name]}, which was {_figure(score)}."]
    else:
        said = [_BY_FPI] * (result.method == FPI)
        said.append(f"{where}, it {_against(score, name, baseline.score)}.")
    if only_converted:
        said.append("All of those were converted from other tests: no core has tested it.")
    elif (cores := result.score_on_cores) and result.baseline_on_cores:
        said.append(
            f"{score.count - cores.count:,} of those were converted from other tests. On the "
            f"{_plural(cores.count, 'core')} alone, it "
            f"{_against(cores, name, result.baseline_on_cores)}{_caution(cores.count)}."
        )
    said.append(f"The 80 % range runs {interval},")
    if score.coverage_percent is None:
        return " ".join([*said, "but there were too few samples to check that."])
    count = score.coverage_count
    held = round(score.coverage_percent * count / 100)
    return " ".join([*said, f"and {held:,} of the last {count:,} fell in it{_caution(count)}."])


def of_class(result: TargetResult) -> str:
    alone, shown = result.score, result.score_with_mapping
    simple, best = result.row(result.baseline), result.row(result.baseline_with_mapping)
    assert isinstance(alone, ClassScore) and shown and simple and best
    said = [_BY_FPI] * (result.method == FPI)
    if result.method_with_mapping:
        said += [
            f"On {_counted(shown)}, with the mapping, it {_against(shown, best.name, best.score)}.",
            f"From machine data alone, it {_against(alone, simple.name, simple.score)}.",
        ]
    else:
        said += [
            f"On {_counted(shown)}, it {_against(shown, best.name, best.score)}.",
            "The mapping did not help it here, so it uses machine data alone.",
        ]
    if shown.unanswered:
        said.append(f"It gave no class at {shown.unanswered:,} of them, counted as not right.")
    if shown.weak_called_good is None:
        return " ".join([*said, "It has not been tested in weak rock."])
    return " ".join([*said, f"It missed {_percent(shown.weak_called_good)} of the weak rock."])


def _against(score: Score, baseline: str, other: Score) -> str:
    decimals = int(_figure(score) == _figure(other))
    outcome = "beat" if beats(score, other) else "did not beat"
    return (
        f"was {_figure(score, decimals)}, and {outcome} {_BASELINES[baseline]} "
        f"({_amount(other, decimals)})"
    )


def _figure(score: Score, decimals: int = 0) -> str:
    if isinstance(score, ClassScore):
        return f"right {_amount(score, decimals)} of the time"
    return f"off by {_amount(score, decimals)} on average"


def _amount(score: Score, decimals: int) -> str:
    if isinstance(score, ClassScore):
        return _percent(score.accuracy, decimals)
    if score.mape_percent is None:
        return f"{score.mae:.3g}"
    return _percent(score.mape_percent / 100, decimals)


def _counted(score: Score, name: str = "") -> str:
    if isinstance(score, ClassScore):
        return _plural(score.count, "mapped place")
    return _plural(score.count, "metre" if name == EXPECTED_SPEED else "sample")


def _caution(count: int) -> str:
    return ", but that is too few to rely on" * (count < _FEW)


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _percent(share: float, decimals: int = 0) -> str:
    return f"{100 * share:.{decimals}f} %"

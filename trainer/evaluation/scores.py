"""The figures by which estimates are judged, and intervals from forward errors."""

import math

import numpy as np
from numpy.typing import NDArray

from edge_runtime.common.arrays import Flags, Floats, Ints
from trainer.evaluation.results import Bin, ClassScore, NumberScore

INTERVAL_SHARE = 0.8
LEAST_ERRORS = 4
AFTER_CHANGE_M = 30.0
NO_CLASS = -1  # in place of a class, where none was shown. It is never right
_FEW_ERRORS = 25
_LEAST_PROBABILITY = 1e-3


def half_width(errors: Floats) -> float:
    """The conformal quantile. From few errors it is a lottery, so Student's t is then its floor."""
    count = len(errors)
    rank = min(math.ceil((count + 1) * INTERVAL_SHARE), count)
    width = float(np.sort(np.abs(errors))[rank - 1])
    if count < _FEW_ERRORS:
        from scipy.special import stdtrit  # slow to import, and the ground report does without

        spread = math.sqrt(float(np.mean(errors**2)))
        width = max(width, spread * float(stdtrit(count, (1 + INTERVAL_SHARE) / 2)))
    return width


def number_score(measured: Floats, answers: Floats) -> NumberScore:
    """`answers` holds the estimate, and its interval or NaN."""
    errors, low, high = answers[:, 0] - measured, answers[:, 1], answers[:, 2]
    nonzero, variance = measured != 0, float(measured.var())
    covered = ((low <= measured) & (measured <= high))[np.isfinite(low)]
    mape = _mean(np.abs(errors[nonzero] / measured[nonzero]) * 100)
    squared = float(np.mean(errors**2))
    r2 = 1 - squared / variance if variance > 1e-12 * float(np.mean(measured**2)) else None
    mae = float(np.abs(errors).mean())
    coverage = _mean(covered * 100.0)
    return NumberScore(len(errors), mape, mae, math.sqrt(squared), r2, coverage, len(covered))


def log_losses(mapped: Ints, answers: Floats) -> Floats:
    """`answers` holds the chosen class, and then each class's probability."""
    losses: Floats = -np.log(
        np.maximum(answers[np.arange(len(mapped)), mapped + 1], _LEAST_PROBABILITY)
    )
    return losses


def class_score(mapped: Ints, answers: Floats, weak: Flags, after_change: Flags) -> ClassScore:
    chosen, losses = answers[:, 0].astype(np.int64), log_losses(mapped, answers)
    answered, confusion = chosen != NO_CLASS, np.zeros((len(weak), len(weak)), np.int64)
    np.add.at(confusion, (mapped[answered], chosen[answered]), 1)
    seen = confusion.sum(axis=0) + np.bincount(mapped, minlength=len(weak))
    wrong_side = ~answered | (weak[chosen] != weak[mapped])
    called_good, called_weak = _mean(wrong_side[weak[mapped]]), _mean(wrong_side[~weak[mapped]])
    stated = answers[np.flatnonzero(answered), chosen[answered] + 1]
    weak_chance = answers[:, 1:] @ weak
    has_both = called_good is not None and called_weak is not None
    return ClassScore(
        count=len(mapped),
        log_loss=float(losses.mean()),
        accuracy=float((chosen == mapped).mean()),
        macro_f1=float((2 * confusion.diagonal()[seen > 0] / seen[seen > 0]).mean()),
        weak_balanced_accuracy=1 - ((called_good or 0) + (called_weak or 0)) / 2
        if has_both
        else None,
        weak_called_good=called_good,
        after_change_count=int(after_change.sum()),
        after_change_log_loss=_mean(losses[after_change]),
        after_change_accuracy=_mean((chosen == mapped)[after_change]),
        confusion=confusion.tolist(),
        weak_brier=float(np.mean((weak_chance - weak[mapped]) ** 2)),
        confidence=_mean(stated) or 0.0,
        changes=int(np.count_nonzero(np.diff(chosen[answered]))),
        mapped_changes=int(np.count_nonzero(np.diff(mapped))),
        class_bins=_bins(stated, (chosen == mapped)[answered]),
        weak_bins=_bins(weak_chance, weak[mapped]),
        unanswered=int((~answered).sum()),
    )


def _bins(stated: Floats, came_true: Flags) -> list[Bin]:
    fifths = (stated[:, None] >= np.arange(1, 5) / 5).sum(axis=1)
    return [
        Bin(float(stated[rows].mean()), float(came_true[rows].mean()), int(rows.sum()))
        for rows in (fifths == fifth for fifth in np.unique(fifths))
    ]


def just_after_change(mapped: Ints, bored_m: Floats) -> Flags:
    changes_m = np.where(np.diff(mapped, prepend=mapped[:1]) != 0, bored_m, -np.inf)
    flags: Flags = bored_m - np.maximum.accumulate(changes_m) < AFTER_CHANGE_M
    return flags


def _mean(values: NDArray[np.floating | np.bool_]) -> float | None:
    return float(values.mean()) if len(values) else None

"""Estimates against the mapping and the cores, beside the baselines that training uses.

Every mapped metre and every core counts, whether or not it has an estimate: `unanswered` says how
many have none, and those are never right. On a baseline's row, `beaten` says if the estimate won.
In `metres`, the column `tested` marks the rows that may be judged; baselines learn from any before.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from edge_runtime.boring.records import Metre
from edge_runtime.common.arrays import Floats, Ints
from edge_runtime.models.estimate import WEAK_CHANCE
from edge_runtime.site.config import Site
from trainer.evaluation.baselines import beats, simple_answers
from trainer.evaluation.results import NumberScore
from trainer.evaluation.scores import NO_CLASS, class_score, just_after_change, number_score
from trainer.reports.ground.pieces import POINT_REACH_M
from trainer.rock.labels import CLASS_TARGET, Label

_CLASS_FIGURES = ("accuracy", "after_change_accuracy", "weak_balanced_accuracy", "weak_called_good")
_NUMBER_FIGURES = ("mae", "mape", "within_interval")
_WEAK_FROM = {WEAK_CHANCE: 0.5, "weak_ground": 1}
_ESTIMATE = "estimate"


def class_scores(
    metres: pl.DataFrame, records: Sequence[Metre], mapping: Sequence[Label], site: Site
) -> pl.DataFrame:
    classes = site.rock.classes
    schema = _schema(["method"], _CLASS_FIGURES)
    known = metres.filter(pl.col("mapped").is_in(classes))
    if not (rows := known["tested"].to_numpy()).any():
        return pl.DataFrame(schema=schema)

    def places(column: str) -> Floats:
        return known[column].replace_strict(classes, range(len(classes)), default=None).to_numpy()

    mapped, first_weak = places("mapped").astype(np.int64), classes.index(site.rock.weak_from)
    answers = {_ESTIMATE: places("estimated")}
    for column, least in _WEAK_FROM.items():
        answers[column] = (known[column] >= least).cast(pl.Float64).to_numpy() + first_weak - 1
    ordered = [label for label in mapping if label.value in classes]
    pairs = _pairs(known, "mapped", records)
    baselines = simple_answers(CLASS_TARGET, pairs, ordered, site)
    best = _best_allowed(mapped, [metre for metre, _ in pairs], ordered, classes)[rows]
    after_change = just_after_change(mapped, known["bored_m"].to_numpy())[rows]
    weak, scores, table = np.arange(len(classes)) >= first_weak, {}, []
    for method, found in (answers | baselines).items():
        chosen = np.nan_to_num(found[rows], nan=NO_CLASS).astype(np.int64)
        truth = np.where(chosen == NO_CLASS, mapped[rows], chosen.clip(best, mapped[rows]))
        certain = np.column_stack([chosen, np.eye(len(classes))[chosen]])
        score = scores[method] = class_score(truth, certain, weak, after_change)
        figures = [getattr(score, name) for name in _CLASS_FIGURES]
        if method in _WEAK_FROM:  # these name no class
            figures[:2] = None, None
        says_something = score.unanswered < score.count and figures.count(None) < len(figures)
        if says_something or method == _ESTIMATE:
            beaten = int(beats(scores[_ESTIMATE], score)) if method in baselines else None
            table.append((method, score.count, score.unanswered, *figures, beaten))
    return pl.DataFrame(table, schema, orient="row")


def number_scores(
    metres: pl.DataFrame, records: Sequence[Metre], samples: pl.DataFrame, site: Site
) -> pl.DataFrame:
    """Against measurements alone: a converted value or a range is itself an estimate.

    An error needs an answer, so a baseline's is taken where the estimate has one too.
    """
    table: list[tuple[object, ...]] = []
    cores = samples.filter(kind="measured").select("target", "row", measured_value="value")
    for target in cores["target"].unique(maintain_order=True):
        if target not in metres.columns:
            continue
        known = cores.filter(target=target).join(metres, "row").sort("row")
        tested, measured = known["tested"].to_numpy(), known["measured_value"].to_numpy()
        own = known.select(target, f"{target}_low", f"{target}_high").to_numpy()
        count, rows = int(tested.sum()), tested & ~np.isnan(own[:, 0])
        if not rows.any():
            table += [(target, _ESTIMATE, count, count, None, None, 0.0, None)] * bool(count)
            continue
        score = number_score(measured[rows], own[rows])
        within = (score.coverage_percent or 0) / 100 * score.coverage_count / count
        table.append((target, _ESTIMATE, count, count - score.count, *_errors(score), within, None))
        baselines = simple_answers(target, _pairs(known, "measured_value", records), (), site)
        for method, values in baselines.items():
            if (both := rows & ~np.isnan(values)).any():
                other = number_score(measured[both], np.outer(values[both], [1, np.nan, np.nan]))
                unanswered, beaten = int(np.isnan(values[tested]).sum()), int(beats(score, other))
                table.append((target, method, count, unanswered, *_errors(other), None, beaten))
    return pl.DataFrame(table, _schema(["target", "method"], _NUMBER_FIGURES), orient="row")


def _schema(names: Sequence[str], figures: Sequence[str]) -> dict[str, type]:
    counts = {"count": int, "unanswered": int}
    return {**dict.fromkeys(names, str), **counts, **dict.fromkeys(figures, float), "beaten": int}


def _errors(score: NumberScore) -> tuple[float, float | None]:
    return score.mae, None if score.mape_percent is None else score.mape_percent / 100


def _best_allowed(
    mapped: Ints, metres: Sequence[Metre], mapping: Sequence[Label], classes: Sequence[str]
) -> Ints:
    """`mapped` holds the poorer end of a range such as "II-III". Either end is right."""
    best, at_m = mapped.copy(), np.array([metre.stretch.chainage_m for metre in metres])
    order = np.argsort(at_m)
    sorted_m = at_m[order]
    for label in (one for one in mapping if one.between):
        reach_m = POINT_REACH_M * label.is_point
        ends = np.searchsorted(sorted_m, [label.from_m - reach_m, label.to_m + reach_m])
        rows = order[slice(*ends)]
        rows = rows[mapped[rows] == classes.index(str(label.value))]
        best[rows] = classes.index(label.classes(classes)[0])
    return best


def _pairs(known: pl.DataFrame, column: str, records: Sequence[Metre]) -> list[tuple[Metre, Label]]:
    return [
        (records[row], Label(0, 0, value, ""))
        for row, value in known.select("row", column).iter_rows()
    ]

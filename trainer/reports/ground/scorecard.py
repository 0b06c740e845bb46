"""Estimates against the mapping and the cores, beside the baselines that training uses.

The methods of one table are all judged on the same rows: those for which each has an answer.
In `metres`, the column `tested` marks the rows that may be judged; baselines learn from any before.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from edge_runtime.boring.records import Metre
from edge_runtime.common.arrays import Flags, Floats
from edge_runtime.models.estimate import WEAK_CHANCE
from edge_runtime.site.config import Site
from trainer.evaluation.baselines import simple_answers
from trainer.evaluation.scores import class_score, just_after_change, number_score
from trainer.rock.labels import CLASS_TARGET, Label

_CLASS_FIGURES = ("accuracy", "after_change_accuracy", "weak_balanced_accuracy", "weak_called_good")
_NUMBER_FIGURES = ("mae", "mape", "within_interval")
_WEAK_FROM = {WEAK_CHANCE: 0.5, "weak_ground": 1}
_CUT_ROCK = pl.all_horizontal(pl.col("thrust_kn", "torque_knm", "rpm", "speed_mm_min") > 0)


def class_scores(
    metres: pl.DataFrame, records: Sequence[Metre], mapping: Sequence[Label], site: Site
) -> pl.DataFrame:
    classes = site.rock.classes
    schema = {"method": str, "count": int} | dict.fromkeys(_CLASS_FIGURES, float)
    known = metres.filter(_CUT_ROCK, pl.col("mapped").is_in(classes))
    if not known["tested"].any():
        return pl.DataFrame(schema=schema)

    def places(column: str) -> Floats:
        return known[column].replace_strict(classes, range(len(classes)), default=None).to_numpy()

    mapped, first_weak = places("mapped").astype(np.int64), classes.index(site.rock.weak_from)
    answers = {"estimate": places("estimated")}
    for column, least in _WEAK_FROM.items():
        answers[column] = (known[column] >= least).cast(pl.Float64).to_numpy() + first_weak - 1
    ordered = [label for label in mapping if label.value in classes]
    answers |= simple_answers(CLASS_TARGET, _pairs(known, "mapped", records), ordered, site)
    answers, rows = _common(answers, known["tested"].to_numpy())
    after_change = just_after_change(mapped, known["bored_m"].to_numpy())[rows]
    weak, table = np.arange(len(classes)) >= first_weak, []
    for method, chosen in answers.items():
        certain = np.column_stack([chosen[rows], np.eye(len(classes))[chosen[rows].astype(int)]])
        score = class_score(mapped[rows], certain, weak, after_change)
        figures = [getattr(score, name) for name in _CLASS_FIGURES]
        if method in _WEAK_FROM:  # these name no class
            figures[:2] = None, None
        if any(figure is not None for figure in figures):
            table.append((method, score.count, *figures))
    return pl.DataFrame(table, schema, orient="row")


def number_scores(
    metres: pl.DataFrame, records: Sequence[Metre], samples: pl.DataFrame, site: Site
) -> pl.DataFrame:
    """Against measurements alone: a converted value or a range is itself an estimate."""
    schema = {"target": str, "method": str, "count": int} | dict.fromkeys(_NUMBER_FIGURES, float)
    table = []
    cores = samples.filter(kind="measured").select("target", "row", measured_value="value")
    for target in cores["target"].unique(maintain_order=True):
        if target not in metres.columns:
            continue

        known = cores.filter(target=target).join(metres.filter(_CUT_ROCK), "row").sort("row")
        if not known.filter("tested")[target].count():
            continue
        measured = known["measured_value"].to_numpy()
        answers = {"estimate": known[target].to_numpy()}
        answers |= simple_answers(target, _pairs(known, "measured_value", records), (), site)
        answers, rows = _common(answers, known["tested"].to_numpy())
        interval = known.select(f"{target}_low", f"{target}_high").to_numpy()
        for method, values in answers.items():
            ends = interval if method == "estimate" else np.full_like(interval, np.nan)
            score = number_score(measured[rows], np.column_stack([values, ends])[rows])
            shares = [
                None if p is None else p / 100 for p in (score.mape_percent, score.coverage_percent)
            ]
            table.append((target, method, score.count, score.mae, *shares))
    return pl.DataFrame(table, schema, orient="row")


def _common(answers: dict[str, Floats], rows: Flags) -> tuple[dict[str, Floats], Flags]:
    """In order, each method that answers on some of the rows left, and the rows that all do."""
    kept = {}
    for method, values in answers.items():
        if (answered := rows & ~np.isnan(values)).any():
            kept[method], rows = values, answered
    return kept, rows


def _pairs(known: pl.DataFrame, column: str, records: Sequence[Metre]) -> list[tuple[Metre, Label]]:
    return [
        (records[row], Label(0, 0, value, ""))
        for row, value in known.select("row", column).iter_rows()
    ]

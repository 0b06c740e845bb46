import polars as pl
import pytest

from tests.support.drives import SITE, invent
from trainer.reports.ground.scorecard import class_scores, number_scores
from trainer.rock.labels import Label

RECORDS = invent(metres=90).drive().metres


def card(**columns):
    return pl.DataFrame({"row": range(90), "bored_m": range(1, 91), "tested": True, **columns})


def test_mapped_ground_with_no_class_is_not_right_and_its_weak_rock_is_missed():
    mapping = [Label(1000, 1060, "III", "", between=("II", "III")), Label(1060, 1090, "V", "")]
    metres = card(
        mapped=["III"] * 60 + ["V"] * 30,
        estimated=["II"] * 20 + ["III"] * 31 + ["IV"] * 9 + [None] * 30,
        weak_chance=[0.1] * 60 + [None] * 30,
        weak_ground=[0] * 60 + [1] * 30,
    )
    rows = {row["method"]: row for row in class_scores(metres, RECORDS, mapping, SITE).to_dicts()}
    own = rows["estimate"]
    assert (own["count"], own["unanswered"], own["weak_called_good"]) == (90, 30, 1)
    assert own["accuracy"] == pytest.approx(51 / 90)
    assert (rows["weak_ground"]["weak_called_good"], rows["weak_ground"]["beaten"]) == (0, None)
    assert (rows["last-mapping"]["accuracy"], rows["last-mapping"]["beaten"]) == (1 / 3, 1)


def test_a_core_with_no_estimate_is_counted_and_lies_in_no_range():
    estimates = pl.Series([100.0] * 60 + [None] * 30)
    metres = card(ucs_mpa=estimates, ucs_mpa_low=estimates - 20, ucs_mpa_high=estimates + 20)
    cores = pl.DataFrame(
        {"target": "ucs_mpa", "row": [5, 45, 55, 75], "value": 110.0, "kind": "measured"}
    )
    own, median, *_ = number_scores(metres, RECORDS, cores, SITE).to_dicts()
    assert (own["count"], own["unanswered"], own["within_interval"]) == (4, 1, 0.75)
    assert (own["mae"], median["mae"], median["beaten"]) == (10, 0, 0)

import numpy as np
import pytest

from tests.support.results import strip_row
from trainer.reports.training.strip import MOST_STEPS, Steps, chainage_ticks


def test_one_bad_metre_shows_in_twenty_kilometres():
    steps = Steps([strip_row(float(m), None) for m in range(20_000)])
    runs = steps.runs(["V" if m == 7777 else "II" for m in range(20_000)], ["II", "V"])
    ((start_m, width_m),) = runs["V"]
    assert start_m < 7777 < start_m + width_m
    assert width_m == pytest.approx(20_000 / MOST_STEPS, abs=1)


def test_no_line_crosses_unrecorded_ground_or_a_withheld_estimate():
    steps = Steps([strip_row(m, None) for m in (1.0, 2.0, 3.0, 50.0, 51.0)])
    places_m, heights = steps.outline([5.0, None, 6.0, 7.0, 8.0])
    np.testing.assert_equal(heights, [5, 5, np.nan, np.nan, 6, 6, np.nan, 7, 7, 8, 8])
    np.testing.assert_equal(places_m[5:8], [3.5, np.nan, 49.5])


@pytest.mark.parametrize("forward", [1, -1])
def test_ticks_stand_at_their_chainage_on_both_sides_of_a_break(forward):
    def chainage_m(bored_m):
        return 50_000 + forward * (bored_m + 30 + 9000 * (bored_m > 300))

    ticks = chainage_ticks(Steps([strip_row(m + 0.5, chainage_m(m + 0.5)) for m in range(600)]))
    assert ticks == [(bored_m, chainage_m(bored_m)) for bored_m in range(70, 600, 100)]

import math

import numpy as np
import pytest

from edge_runtime.boring.history import assess_against
from edge_runtime.common.errors import UserError
from edge_runtime.site.log import Log
from tests.support.machine import site_of
from trainer.logs.windows import window_metres

ROCK = (15000, 2500, 7, 56)
SITE = site_of(log=Log("windows", row_length_m=1.0))


def rows_of(cores):
    return np.array([[100 + i, 0, *c, c[3] / max(c[2], 1), 45] for i, c in enumerate(cores)], float)


def metres_of(cores):
    return window_metres(SITE, rows_of(cores))[0]


@pytest.mark.parametrize(
    ("ground", "weak_ground", "high_friction"),
    [
        ((12000, 2200, 7, 65), False, False),
        ((6000, 900, 5, 50), True, False),
        ((19000, 1150, 7, 7), False, False),  # hard rock has little torque for its thrust too
        ((19000, 1300, 7, 35), False, True),
    ],
)
def test_warnings_compare_with_this_drive(ground, weak_ground, high_friction):
    *before, last = metres_of([ROCK] * 10 + [ground])
    assert (last.weak_ground, last.high_friction) == (weak_ground, high_friction)
    assert not any(metre.weak_ground or metre.high_friction for metre in before)


def test_a_long_weak_zone_does_not_become_normal():
    assert metres_of([ROCK] * 500 + [(6000, 900, 5, 50)] * 400)[-1].weak_ground


def test_a_warning_ends_in_good_rock_although_the_usual_is_very_hard_rock():
    hard, weak, good = (17000, 2300, 6.8, 20), (6000, 900, 5, 50), (12500, 2100, 6.8, 65)
    warned = [metre.weak_ground for metre in metres_of([hard] * 15 + [weak] * 2 + [good] * 5)]
    assert warned == [False] * 15 + [True] * 2 + [False] * 5


def test_context_holds_only_earlier_metres():
    metres = metres_of([ROCK] * 20 + [(7500, 2500, 7, 28)] * 5 + [(1, 1, 1, 1)])
    assert all(math.isnan(value) for value in metres[0].context.values())
    context = metres[-1].context
    assert context["speed_mm_min_last"] == pytest.approx(28)
    assert context["thrust_kn_5m"] == pytest.approx(7500)
    assert context["thrust_kn_20m"] == pytest.approx(15000 * 0.5**0.25)
    assert context["thrust_kn_1km"] == pytest.approx(15000 * 0.5**0.2, rel=0.002)
    assert context["thrust_kn_drive"] == pytest.approx(15000, rel=0.01)


def test_a_window_is_judged_against_the_metres_behind_it():
    metres = metres_of([(10000 + 100 * i, 2500, 7, 56) for i in range(30)])
    stretches = [metre.stretch for metre in metres]
    windows = assess_against(SITE, stretches, [stretches[25], stretches[4]])
    assert [window.context for window in windows] == [metres[25].context, metres[4].context]


def test_a_window_row_that_did_not_bore_is_blank_and_forgotten():
    metres, findings = window_metres(SITE, rows_of([ROCK, (0, 1300, 1, 0), ROCK]))
    assert [metre.stretch.samples for metre in metres] == [1, 0, 1]
    assert np.isnan(metres[1].stretch.core).all()
    assert metres[2].context["speed_mm_min_last"] == pytest.approx(56)
    assert [metre.stretch.chainage_m for metre in metres] == [100, 101, 102]
    assert [finding.code for finding in findings] == ["rows_not_boring"]


def test_window_rows_need_a_position_and_the_right_direction():
    with pytest.raises(UserError, match="row_length_m"):
        window_metres(site_of(["chainage"], log=Log("windows")), rows_of([ROCK]))
    _, findings = window_metres(SITE, rows_of([ROCK] * 5)[::-1])
    assert [finding.code for finding in findings] == ["chainage_direction"]

import pytest

from edge_runtime.boring.progress import Timeline
from edge_runtime.boring.stops import Cause, Stops
from edge_runtime.boring.track import Span

H = 3600
# A regrip, a stop of 2 h, and 5 h with the logger off.
TIMELINE = Timeline(
    [
        (0, H, "steady"),
        (H, 1.1 * H, "regrip"),
        (1.1 * H, 2 * H, "steady"),
        (2 * H, 4 * H, "idle"),
        (4 * H, 5 * H, "steady"),
        (10 * H, 11 * H, "steady"),
    ]
)


def hours(*tables, unseen_m=0.0):
    unseen = [Span("unseen", 5, 5 + unseen_m, 5 * H, 10 * H, 0)] * bool(unseen_m)
    found = Stops(TIMELINE, unseen, *tables).hours_by_cause(0, 12 * H)
    assert (found.pop("boring"), found.pop("cycle")) == pytest.approx((3.9, 0.1))
    return found


@pytest.mark.parametrize(("unseen_m", "unrecorded_h"), [(0, 1), (0.1, 1), (12, 6)])
def test_time_with_the_logger_off_is_a_stop_unless_ground_was_bored(unseen_m, unrecorded_h):
    assert hours(unseen_m=unseen_m) == {"unexplained": 8 - unrecorded_h, "unrecorded": unrecorded_h}


def test_a_second_cause_splits_a_stop_and_a_later_table_overrules():
    cab = [Cause(3.5 * H, None, "belt"), Cause(2.2 * H, None, "bolts")]
    assert hours(cab) == {"bolts": 1.5, "belt": 0.5, "unexplained": 5, "unrecorded": 1}
    office = [Cause(1.95 * H, None, "ribs"), Cause(4.5 * H, 7 * H, "power")]
    assert hours(cab, office) == {"ribs": 2, "power": 2, "unexplained": 3, "unrecorded": 1}

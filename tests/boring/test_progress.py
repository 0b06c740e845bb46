import math
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from edge_runtime.boring.progress import Timeline, shift_bounds, shift_edges, utilisation
from edge_runtime.boring.records import Phase


def test_shifts_follow_the_wall_clock_through_summer_time():
    zone = ZoneInfo("Europe/Zurich")
    at_s = datetime(2026, 3, 29, 4, 30, tzinfo=zone).timestamp()
    start_s, end_s = shift_bounds(at_s, zone.key, 12, 6)
    assert datetime.fromtimestamp(start_s, zone) == datetime(2026, 3, 28, 18, tzinfo=zone)
    assert end_s - start_s == 11 * 3600
    edges_s = shift_edges(at_s - 86_400, at_s, zone.key, 12, 6)
    assert [(b - a) / 3600 for a, b in pairwise(edges_s)] == [12, 12, 11]


def test_time_is_shared_out_by_phase_and_counts_once():
    spans = [(0, 60, Phase.IDLE), (60, 90, Phase.STEADY), (80, 100, Phase.STEADY)]
    seconds = Timeline([*spans, (150, 170, Phase.UNKNOWN)]).seconds(40, 200)
    assert seconds == {"idle": 20, "steady": 40, "unknown": 20, "unrecorded": 80}
    assert utilisation(seconds) == pytest.approx(2 / 3)
    assert math.isnan(utilisation(Timeline([]).seconds(0, 10)))

import math
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.boring.progress import Progress, Timeline, shift_bounds, shift_edges, utilisation
from edge_runtime.boring.records import Phase
from tests.support.machine import ScriptedMachine, build, site_of


def progress_of(script):
    output = build(site_of(), *script.log())
    metres = [metre.stretch for metre in output.metres]
    return Progress(Timeline(output.spans), metres), metres[-1].bored_m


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
    assert Progress(Timeline([]), []).between(0, 10).bored_m == 0


def test_a_metre_is_shared_by_the_time_spent_cutting():
    script = ScriptedMachine(interval_s=2).start().bore(2.3).run(3000)
    change_s, first_m = script.clock_s, script.chainage_m
    progress, whole_m = progress_of(script.run(9000).bore(1.5))
    before, after = progress.between(0, change_s), progress.between(change_s, math.inf)
    assert after.bored_m == pytest.approx(script.chainage_m - first_m, abs=0.05)
    assert (before.from_bored_m, after.to_bored_m) == pytest.approx((0, whole_m))
    assert before.to_bored_m == pytest.approx(after.from_bored_m)
    assert progress.between(change_s, change_s + 5000) == (before.to_bored_m, before.to_bored_m, 0)


@pytest.mark.parametrize("unseen_m", [0.4, 3.0, 16.0])
def test_ground_that_was_not_recorded_belongs_to_no_period(unseen_m):
    script = ScriptedMachine(interval_s=2).start().bore(2.2)
    script.recording, off_s = False, script.clock_s
    script.bore(unseen_m)
    script.recording, on_s = True, script.clock_s
    progress, whole_m = progress_of(script.bore(5))
    (gap,) = progress.unrecorded
    assert (gap.from_s, gap.to_s) == pytest.approx((off_s, on_s), abs=5)
    assert gap.length_m == pytest.approx(unseen_m, abs=0.06)
    middle_s = (off_s + on_s) / 2
    before, after = progress.between(0, middle_s), progress.between(middle_s, math.inf)
    assert after.bored_m == pytest.approx(5, abs=0.06)
    assert after.to_bored_m - after.from_bored_m == pytest.approx(5, abs=min(unseen_m, 0.5))
    assert before.bored_m + gap.length_m + after.bored_m == pytest.approx(whole_m)


STROKES, STROKES_M = progress_of(ScriptedMachine(interval_s=5).strokes(3))


@given(st.lists(st.floats(1.5e9, 1.5e9 + 8000), max_size=6))
def test_periods_add_up_to_the_drive(changes_s):
    periods = pairwise([0, *sorted(changes_s), 2e9])
    assert sum(STROKES.between(*period).bored_m for period in periods) == pytest.approx(STROKES_M)

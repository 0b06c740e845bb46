import math
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.progress import Timeline
from edge_runtime.boring.track_building import track_of
from edge_runtime.cab.strip import live_track
from edge_runtime.live.state import LiveState
from tests.support.machine import ScriptedMachine, build, site_of


def track_to_face(script):
    direction = "increasing" if script.forward > 0 else "decreasing"
    builder = MetreBuilder(site_of(chainage_direction=direction))
    output = builder.feed(*script.log())
    face = builder.bored_m, builder.chainage_m
    live = LiveState(published_at_s=0, bored_m=face[0], chainage_m=face[1])
    return live_track(script.forward, [metre.stretch for metre in output.metres], live), face


def surveyed(step_m, forward=1, after_m=4.0):
    """The survey comes about 6.1 m into a drive that began at chainage 100."""
    script = ScriptedMachine(forward=forward, interval_s=2).start().bore(5.9).run(600)
    at_m = script.chainage_m
    script.chainage_m += forward * step_m
    return *track_to_face(script.bore(after_m)), at_m


@pytest.mark.parametrize("forward", [1, -1])
@pytest.mark.parametrize("step_m", [-3, -0.7, 0.6, 4])
@pytest.mark.parametrize("after_m", [0.2, 4.0])
def test_a_correction_is_found_where_it_was_made(forward, step_m, after_m):
    track, (face_bored_m, face_m), at_m = surveyed(step_m, forward, after_m)
    (found,) = track.corrections
    assert (found.from_m, found.to_m) == pytest.approx((at_m, at_m + forward * step_m), abs=0.08)
    before_m = track.chainage_at(found.bored_m - 0.1)
    assert before_m == pytest.approx(found.from_m - forward * 0.1)
    assert track.chainage_at(face_bored_m) == pytest.approx(face_m)
    assert track.bored_at(face_m) == pytest.approx(face_bored_m)


def test_a_repeated_chainage_means_the_latest_pass_that_had_been_bored():
    track, _, at_m = surveyed(-3)
    place_m = track.corrections[0].bored_m
    assert track.bored_at(at_m - 1) == pytest.approx(place_m + 2, abs=0.1)
    for known_m in (place_m, place_m + 0.5):
        ends_m = track.stretch_at(at_m - 2.8, at_m - 1, known_m)
        assert ends_m == pytest.approx((place_m - 2.8, place_m - 1), abs=0.1)


def test_a_skipped_chainage_still_has_a_place():
    track, _, at_m = surveyed(4)
    place_m = track.corrections[0].bored_m
    assert track.bored_at(at_m + 1) == track.bored_at(at_m + 3) == place_m
    assert track.stretch_at(at_m + 3, at_m + 1) == pytest.approx((place_m - 2, place_m))


@pytest.mark.parametrize("unseen_m", [0.4, 3.0, 16.0])
def test_an_outage_is_no_correction(unseen_m):
    script = ScriptedMachine(interval_s=2).start().bore(2.2)
    script.recording = False
    script.bore(unseen_m)
    script.recording = True
    track, (face_bored_m, face_m) = track_to_face(script.bore(5))
    assert track.corrections == []
    assert track.bored_at(face_m - 1) == pytest.approx(face_bored_m - 1)


def test_a_drive_with_no_chainage_yet_has_no_places():
    track = live_track(1, [], LiveState(published_at_s=0))
    assert math.isnan(track.chainage_at(0))
    assert math.isnan(track.bored_at(100))


def whole_track(script):
    output = build(site_of(), *script.log())
    metres = [metre.stretch for metre in output.metres]
    return track_of(1, metres, Timeline(output.spans)), metres[-1].bored_m


def test_a_metre_is_shared_by_the_time_spent_cutting():
    script = ScriptedMachine(interval_s=2).start().bore(2.3).run(3000)
    change_s, first_m = script.clock_s, script.chainage_m
    track, whole_m = whole_track(script.run(9000).bore(1.5))
    before, after = track.between(0, change_s), track.between(change_s, math.inf)
    assert after.bored_m == pytest.approx(script.chainage_m - first_m, abs=0.05)
    assert (before.from_bored_m, after.to_bored_m) == pytest.approx((0, whole_m))
    assert before.to_bored_m == pytest.approx(after.from_bored_m)
    assert track.between(change_s, change_s + 5000)[:3] == (before.to_bored_m, before.to_bored_m, 0)


@pytest.mark.parametrize("unseen_m", [0.4, 3.0, 16.0])
def test_ground_that_was_not_recorded_belongs_to_no_period(unseen_m):
    script = ScriptedMachine(interval_s=2).start().bore(2.2)
    script.recording, off_s = False, script.clock_s
    script.bore(unseen_m)
    script.recording, on_s = True, script.clock_s
    track, whole_m = whole_track(script.bore(5))
    (gap,) = track.unseen
    assert (gap.from_s, gap.to_s) == pytest.approx((off_s, on_s), abs=5)
    assert gap.length_m == pytest.approx(unseen_m, abs=0.06)
    middle_s = (off_s + on_s) / 2
    before, after = track.between(0, middle_s), track.between(middle_s, math.inf)
    assert after.bored_m == pytest.approx(5, abs=0.06)
    assert after.to_bored_m - after.from_bored_m == pytest.approx(5, abs=0.06)
    assert before.bored_m + gap.length_m + after.bored_m == pytest.approx(whole_m)


STROKES, STROKES_M = whole_track(ScriptedMachine(interval_s=5).strokes(3))


@given(st.lists(st.floats(1.5e9, 1.5e9 + 8000), max_size=6))
def test_periods_add_up_to_the_drive(changes_s):
    periods = pairwise([0, *sorted(changes_s), 2e9])
    assert sum(STROKES.between(*period).bored_m for period in periods) == pytest.approx(STROKES_M)

import math

import pytest

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.places import Places
from tests.support.machine import ScriptedMachine, site_of


def places_of(script):
    direction = "increasing" if script.forward > 0 else "decreasing"
    builder = MetreBuilder(site_of(chainage_direction=direction))
    output = builder.feed(*script.log())
    face = builder.bored_m, builder.chainage_m
    return Places(script.forward, [metre.stretch for metre in output.metres], face), face


def surveyed(step_m, forward=1, after_m=4.0):
    """The survey comes about 6.1 m into a drive that began at chainage 100."""
    script = ScriptedMachine(forward=forward, interval_s=2).start().bore(5.9).run(600)
    at_m = script.chainage_m
    script.chainage_m += forward * step_m
    return *places_of(script.bore(after_m)), at_m


@pytest.mark.parametrize("forward", [1, -1])
@pytest.mark.parametrize("step_m", [-3, -0.7, 0.6, 4])
@pytest.mark.parametrize("after_m", [0.2, 4.0])
def test_a_correction_is_found_where_it_was_made(forward, step_m, after_m):
    places, (face_bored_m, face_m), at_m = surveyed(step_m, forward, after_m)
    (found,) = places.corrections
    assert (found.from_m, found.to_m) == pytest.approx((at_m, at_m + forward * step_m), abs=0.08)
    before_m = places.chainage_at(found.bored_m - 0.1)
    assert before_m == pytest.approx(found.from_m - forward * 0.1)
    assert places.chainage_at(face_bored_m) == pytest.approx(face_m)
    assert places.bored_at(face_m) == pytest.approx(face_bored_m)


def test_a_repeated_chainage_means_the_latest_pass_that_had_been_bored():
    places, _, at_m = surveyed(-3)
    place_m = places.corrections[0].bored_m
    assert places.bored_at(at_m - 1) == pytest.approx(place_m + 2, abs=0.1)
    for known_m in (place_m, place_m + 0.5):
        ends_m = places.stretch_at(at_m - 2.8, at_m - 1, known_m)
        assert ends_m == pytest.approx((place_m - 2.8, place_m - 1), abs=0.1)


def test_a_skipped_chainage_still_has_a_place():
    places, _, at_m = surveyed(4)
    place_m = places.corrections[0].bored_m
    assert places.bored_at(at_m + 1) == places.bored_at(at_m + 3) == place_m
    assert places.stretch_at(at_m + 3, at_m + 1) == pytest.approx((place_m - 2, place_m))


@pytest.mark.parametrize("unseen_m", [0.4, 3.0, 16.0])
def test_an_outage_is_no_correction(unseen_m):
    script = ScriptedMachine(interval_s=2).start().bore(2.2)
    script.recording = False
    script.bore(unseen_m)
    script.recording = True
    places, (face_bored_m, face_m) = places_of(script.bore(5))
    assert places.corrections == []
    assert places.bored_at(face_m - 1) == pytest.approx(face_bored_m - 1)


def test_a_drive_with_no_chainage_yet_has_no_places():
    places = Places(1, [], (0.0, math.nan))
    assert math.isnan(places.chainage_at(0))
    assert math.isnan(places.bored_at(100))

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edge_runtime.models.mapping import MappedGround
from tests.support.drives import SITE

FALLING = replace(SITE, machine=replace(SITE.machine, chainage_direction="decreasing"))
MAPPED = [(0, 100, "III"), (100, 150, "IV"), (150, 200, "V"), (260, 260, "II")]


@pytest.mark.parametrize("forward", [1, -1])
@pytest.mark.parametrize(
    ("chainage_m", "expected"),
    [
        (29, None),
        (129, ("III", 30)),
        (130, ("IV", 30)),
        (250, ("V", 50)),
        (300, ("II", 40)),
        (470, None),
        (math.nan, None),
    ],
)
def test_takes_the_class_nearest_the_face_that_lies_the_lag_behind(forward, chainage_m, expected):
    mapped = [(forward * end, forward * start, name) for start, end, name in MAPPED]
    found = MappedGround(mapped, SITE if forward > 0 else FALLING).latest(forward * chainage_m, 30)
    assert (found and (found.rock_class, round(found.behind_m))) == expected


def test_a_later_entry_corrects_an_earlier_one():
    ground = MappedGround([(0, 100, "III"), (40, 60, "V")], SITE)
    assert [ground.latest(at, 0).rock_class for at in (30, 50, 70)] == ["III", "V", "III"]


def test_a_weak_run_goes_on_from_class_iv_into_v():
    found = MappedGround(MAPPED, SITE).latest(210, 30)
    assert found.run_m == pytest.approx(80)
    assert (found.class_changes, found.span_m) == (2, 180)
    assert 0.8 < found.recent_changes < 1
    assert 70 < found.recent_weak_m < 80 < found.recent_good_m < 100


@given(
    st.lists(st.tuples(st.integers(1, 90), st.sampled_from(["II", "III", "IV", "V"])), min_size=1),
    st.integers(0, 600),
)
def test_nothing_within_the_lag_changes_the_mapping(runs, face_m):
    mapped, start_m = [], 0
    for length_m, name in runs:
        mapped.append((start_m, start_m + length_m, name))
        start_m += length_m
    limit_m = face_m - 29.5
    known = [(start, min(end, limit_m), name) for start, end, name in mapped if start < limit_m]
    whole, in_part = (MappedGround(some, SITE).latest(face_m, 29.5) for some in (mapped, known))
    assert whole == in_part

"""A few rows of nonsense, as from a PLC that restarts, must leave no mark on what follows."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.machine import CHANNELS, COLUMN, ScriptedMachine, build, complete_metres, site_of

YEAR_S = 3.15e7
START_M = 3000.0
READINGS = st.floats(width=32) | st.sampled_from([0.0, 65535.0, -32768.0, 1e9, 1.5e16, -1.5e16])


def drive(forward):
    machine = ScriptedMachine(START_M, forward, interval_s=2, noise=0.02).strokes(3)
    direction = "increasing" if forward > 0 else "decreasing"
    return *machine.log(), direction


@given(
    forward=st.sampled_from([1, -1]),
    first=st.integers(300, 1500),
    rows=st.integers(1, 6),
    readings=st.dictionaries(st.sampled_from(sorted(COLUMN)), READINGS, min_size=1),
    clock_step_s=st.sampled_from([0.0, -3600.0, -1.5e9]),
    without=st.sampled_from([(), ("stroke",), ("stroke", "chainage")]),
)
@example(-1, 700, 5, {channel.name: 0.0 for channel in CHANNELS}, -1.5e9, ())
@example(-1, 700, 5, {channel.name: 0.0 for channel in CHANNELS}, YEAR_S, ())
@example(1, 850, 5, {"chainage": 0.0, "stroke": 0.0}, -3600.0, ())
@example(1, 700, 1, {"chainage": 1.5e16}, -3600.0, ())
@example(1, 700, 2, {"speed": 1.5e16}, 0.0, ("stroke",))
@example(1, 700, 1, {"stroke": 1e9}, -3600.0, ("chainage",))
@example(1, 700, 6, {"thrust": 3e5, "torque": 1.5e16}, 0.0, ())
@example(1, 300, 3, {"thrust": 1e-38}, 0.0, ())
@example(1, 167, 3, {"torque": 2e13, "speed": 0.0}, YEAR_S, ())
@pytest.mark.filterwarnings("error")
def test_garbage_invents_no_ground(forward, first, rows, readings, clock_step_s, without):
    time_s, values, direction = drive(forward)
    site = site_of(without, chainage_direction=direction)
    expected = complete_metres(build(site, time_s, values))[-1]
    time_s[first : first + rows] += clock_step_s
    for name, reading in readings.items():
        values[first : first + rows, COLUMN[name]] = reading
    found = complete_metres(build(site, time_s, values))[-1]
    assert found.bored_m == pytest.approx(expected.bored_m, abs=1.1)
    assert found.from_m == pytest.approx(expected.from_m, abs=1.1)
    assert found.core == pytest.approx(expected.core, rel=0.02)


SPELLS = st.tuples(
    st.sampled_from(sorted(COLUMN)),
    st.integers(0, 1500),
    st.integers(1, 1000),
    st.sampled_from([0.0, float("nan"), -1.0, 1e-6, 0.01, 0.25, 10.0, 1e9]),
)


@given(st.lists(SPELLS, min_size=1, max_size=5), st.sampled_from([(), ("stroke",), ("speed",)]))
@example([("torque", 0, 1000, 0.0)], ())
@example([("penetration", 0, 362, 0.0), ("speed", 0, 427, 0.0)], ())
@example([("rpm", 221, 775, 1e4), ("speed", 0, 554, 1000.0)], ("stroke",))
def test_after_spells_of_wrong_values_the_means_are_right_or_a_leap_is_named(spells, without):
    """A load that leaps to a new scale and stays there cannot show which scale was right."""
    time_s, values = ScriptedMachine(START_M, interval_s=2, noise=0.02).strokes(6).log()
    site = site_of(without)
    expected = complete_metres(build(site, time_s, values))[-1]
    for name, first, rows, factor in spells:
        values[first : first + rows, COLUMN[name]] *= factor
    found = complete_metres(build(site, time_s, values))[-1]
    assert found.from_m == expected.from_m
    assert found.bored_m == pytest.approx(expected.bored_m, abs=5)
    if {fault.code for fault in found.faults} != {"channel_leapt"}:
        assert found.core == pytest.approx(expected.core, rel=0.02)

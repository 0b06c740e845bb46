import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.machine import (
    COLUMN,
    ScriptedMachine,
    build,
    complete_metres,
    event_codes,
    site_of,
)

CHAINAGE = COLUMN["chainage"]


def labels(output):
    return [(metre.stretch.from_m, metre.stretch.complete) for metre in output.metres]


def starts(output):
    return [metre.from_m for metre in complete_metres(output)]


def test_counting_down_labels_metres_in_boring_order():
    log = ScriptedMachine(100.5, forward=-1).bore(2.0).log()
    output = build(site_of(chainage_direction="decreasing"), *log)
    assert labels(output) == [(101, False), (100, True), (99, False)]
    assert (output.metres[1].stretch.to_m, output.metres[1].stretch.chainage_m) == (99, 99.5)


@pytest.mark.parametrize("without", [[], ["stroke"]])
def test_a_chainage_that_sticks_and_jitters_is_smoothed(without):
    time_s, values = ScriptedMachine(1_013_184.5).bore(5.0).log()
    held = values[np.arange(len(values)) // 280 * 280, CHAINAGE]
    jitter = np.random.default_rng(0).choice([0, 0.004, -0.004], len(held), p=[0.9, 0.05, 0.05])
    values[:, CHAINAGE] = (held + jitter).astype(np.float32)
    metres = complete_metres(build(site_of(without), time_s, values))
    assert [metre.from_m - 1_013_184 for metre in metres] == [1, 2, 3, 4]
    assert [metre.samples for metre in metres] == pytest.approx([1071] * 4, rel=0.15)


def test_the_last_metre_is_partial_until_the_chainage_confirms_it():
    time_s, values = ScriptedMachine().bore(1.95).log()
    assert labels(build(site_of(), time_s, values))[-1] == (101, True)
    values[-250:, CHAINAGE] = values[-250, CHAINAGE]
    assert labels(build(site_of(), time_s, values))[-1] == (101, False)


def test_with_no_chainage_distance_counts_from_zero():
    output = build(site_of(["chainage"]), *ScriptedMachine().bore(2.5).log())
    assert labels(output) == [(0, True), (1, True), (2, False)]


def test_a_dead_stroke_sensor_leaves_speed_to_measure_by():
    time_s, values = ScriptedMachine().bore(3.5).log()
    values[:, COLUMN["stroke"]] = 0
    assert starts(build(site_of(), time_s, values)) == [100, 101, 102]


@pytest.mark.parametrize("rows", [1, 20, 200])
@pytest.mark.parametrize("wild_m", [0.0, 103.0, 1e6])
def test_a_wild_chainage_reading_moves_nothing(wild_m, rows):
    time_s, values = ScriptedMachine().bore(3.5).log()
    values[1500 : 1500 + rows, CHAINAGE] = wild_m
    output = build(site_of(), time_s, values)
    assert labels(output) == [(100, True), (101, True), (102, True), (103, False)]


@pytest.mark.parametrize("without", [[], ["stroke"]])
@pytest.mark.parametrize("loads", [(5000, 250), (15000, 2500)], ids=["free", "loaded"])
def test_a_pull_back_doubles_no_metre(loads, without):
    machine = ScriptedMachine().run(60, 0, 200, 7).bore(2.6)
    machine.run(360, speed=-250).run(600).run(900, *loads, 7, 100).bore(2.0)
    output = build(site_of(without), *machine.log())
    assert labels(output) == [(100, True), (101, True), (102, True), (103, True), (104, False)]
    assert output.metres[2].stretch.core[3] == pytest.approx(56, rel=0.03)


@pytest.mark.parametrize(
    ("shift_m", "expected"),
    [
        (0.3, [100, 101, 102, 103, 104]),
        (-0.3, [100, 101, 102, 103, 104]),
        (5.0, [100, 101, 108, 109]),
        (-3.0, [100, 101, 100, 101]),
    ],
)
@pytest.mark.parametrize("pause_s", [0, 900])
def test_a_survey_correction_changes_labels_but_not_distance(shift_m, expected, pause_s):
    machine = ScriptedMachine().bore(2.5)
    if pause_s:
        machine.regrip().run(pause_s)
    machine.chainage_m += shift_m
    output = build(site_of(), *machine.bore(3.0).log())
    assert starts(output) == expected
    assert output.metres[-1].stretch.bored_m == pytest.approx(5.5, abs=0.35)
    assert event_codes(output) == ["chainage_corrected"] * (abs(shift_m) > 0.5)


@pytest.mark.parametrize("without", [[], ["stroke"]])
@pytest.mark.parametrize(
    ("unseen_m", "expected"),
    [
        (0.04, [(100, True), (101, True), (102, True), (103, False)]),
        (0.25, [(100, True), (101, False), (102, True), (103, False)]),
        (7.0, [(100, True), (101, False), (108, False), (109, True), (110, False)]),
    ],
)
def test_an_outage_stays_a_gap(unseen_m, expected, without):
    machine = ScriptedMachine().bore(1.5)
    machine.recording = False
    machine.bore(unseen_m).recording = True
    output = build(site_of(without), *machine.bore(2.0).log())
    assert labels(output) == expected
    assert output.metres[-1].stretch.bored_m == pytest.approx(3.5 + unseen_m, abs=0.01)


@pytest.mark.parametrize("without", [["stroke"], ["stroke", "chainage"]])
def test_a_logger_that_records_only_the_pushes_adds_no_unseen_ground(without):
    machine = ScriptedMachine().bore(1.5)
    machine.clock_s += 400
    machine.run(60, (8000, 15000), (800, 2500), 7, (10, 56)).bore(1.5)
    output = build(site_of(without), *machine.log())
    assert "ground_unrecorded" not in event_codes(output)
    assert output.metres[-1].stretch.bored_m == pytest.approx(machine.chainage_m - 100, abs=0.02)


def test_an_outage_at_a_standstill_costs_nothing():
    machine = ScriptedMachine().bore(1.5).regrip()
    machine.clock_s += 365 * 86400
    assert starts(build(site_of(), *machine.bore(2.0).log())) == [100, 101, 102]


def test_a_clock_that_steps_back_costs_nothing():
    machine = ScriptedMachine().bore(1.5)
    machine.clock_s -= 3600
    assert starts(build(site_of(), *machine.bore(2.0).log())) == [100, 101, 102]


def test_a_long_walk_with_the_head_still_makes_no_metres():
    machine = ScriptedMachine().start().bore(1.3).run(1800, 5000, 0, 0, 100).bore(2.0)
    output = build(site_of(), *machine.log())
    assert [start for start, _ in labels(output)] == [100, 101, 104, 105, 106]
    assert starts(output) == [105]
    assert event_codes(output) == ["ground_uncut"]


MISHAPS = st.tuples(
    st.sampled_from(["regrip", "outage", "correction", "pull-back"]),
    st.floats(0.1, 3),
    st.floats(0.3, 2.5),
)


@settings(max_examples=60)
@given(st.lists(MISHAPS, max_size=5), st.sampled_from([1, -1]), st.integers(0, 99))
def test_no_mishap_doubles_or_invents_ground(mishaps, forward, seed):
    machine = ScriptedMachine(500.3, forward, interval_s=10, noise=0.03, seed=seed).bore(1.0)
    seen_m = 1.0
    for kind, size_m, then_m in mishaps:
        if kind == "regrip":
            machine.regrip()
        elif kind == "outage":
            machine.recording = False
            machine.bore(size_m + 0.5).recording = True
        elif kind == "correction":
            machine.chainage_m += (size_m + 0.7) * (-1) ** seed
        else:
            machine.run(size_m * 600, speed=-100).run(size_m * 600, 5000, 250, 7, 100)
        machine.bore(then_m)
        seen_m += then_m
    time_s, values = machine.log()
    values[:, CHAINAGE] += machine.random.normal(0, 0.01, len(values))
    direction = "increasing" if forward > 0 else "decreasing"
    output = build(site_of(chainage_direction=direction, diameter_m=7.9), time_s, values)

    metres = [metre.stretch for metre in output.metres]
    assert sum(s.covered_m for s in output.slices) == pytest.approx(seen_m, abs=0.08 * seen_m)
    assert all(metre.covered_m <= 1 + 1e-9 for metre in metres)
    assert (np.diff([metre.bored_m for metre in metres]) > 0).all()
    if all(kind != "correction" for kind, _, _ in mishaps):
        assert (forward * np.diff([metre.from_m for metre in metres]) >= 1).all()


def test_ground_bored_without_a_core_value_leaves_the_means_right():
    time_s, values = ScriptedMachine().bore(3.5).log()
    for channel, covered in (("torque", [100, 101, 102]), ("rpm", [100, 102])):
        lacking = values.copy()
        lacking[1300:1700, COLUMN[channel]] = np.nan
        output = build(site_of(), time_s, lacking)
        assert starts(output) == covered
        assert event_codes(output)[0] == "channel_no_value"
        assert output.metres[1].stretch.core == pytest.approx([15000, 2500, 7, 56, 8])


def test_ground_bored_in_an_outage_counts_though_the_chainage_comes_back_late():
    machine = ScriptedMachine(interval_s=5).bore(1.5)
    machine.recording = False
    machine.bore(6.0).regrip().recording = True
    time_s, values = machine.run(300).bore(2.0).log()
    back = int(np.argmax(np.diff(time_s))) + 1
    values[back : back + 40, CHAINAGE] = 0
    output = build(site_of(), time_s, values)
    assert event_codes(output) == ["ground_unrecorded"]
    assert output.metres[-1].stretch.bored_m == pytest.approx(9.5, abs=0.05)


def test_a_survey_after_an_outage_at_rest_is_no_ground_bored():
    machine = ScriptedMachine(interval_s=10).strokes(2)
    machine.clock_s += 100_000
    machine.run(600).chainage_m += 4
    assert event_codes(build(site_of(), *machine.strokes(2).log())) == ["chainage_corrected"]


def test_a_speed_that_keeps_its_last_value_at_rest_gains_no_ground():
    time_s, values = ScriptedMachine(interval_s=2, noise=0.03).strokes(5).log()
    speed = values[:, COLUMN["speed"]]
    speed[:] = speed[np.maximum.accumulate(np.where(speed > 0, range(len(speed)), 0))]
    output = build(site_of(["penetration"]), time_s, values)
    assert (starts(output), output.events) == (list(range(101, 109)), [])


def test_lone_strokes_far_apart_count_all_the_ground_between_them():
    machine = ScriptedMachine().bore(1.5)
    for _ in range(3):
        machine.recording = False
        machine.bore(12.0).recording = True
        machine.bore(1.0)
    last = build(site_of(), *machine.log()).metres[-1].stretch
    assert last.bored_m == pytest.approx(40.5, abs=0.1)

"""A metre is right, or it says that it is not. And a sound machine is never at fault."""

from datetime import UTC, datetime
from functools import cache
from itertools import product

import numpy as np
import pytest
from msgspec.structs import replace

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.faults import blamed_roles
from edge_runtime.boring.state import unpack
from edge_runtime.site.boring import Boring, Recalibration
from edge_runtime.sources.probe import judged
from tests.support.machine import COLUMN, ScriptedMachine, build, event_codes, site_of
from tests.support.mistakes import (
    GOOD,
    MISTAKES,
    ROLES,
    WEAK,
    good_then_weak,
    sized_site,
    spoiled,
    wrong_metres,
)
from trainer.logs.physics import judge


@cache
def sound(size, seed):
    time_s, values = good_then_weak(size, seed)
    return time_s, values, build(sized_site(size), time_s, values).metres


def faults_of(output):
    return [event for _, event in output.events if event.level == "fault"]


def machine(**more):
    return ScriptedMachine(**{"noise": 0.04, "interval_s": 2.0} | more)


@pytest.mark.parametrize("mistake", MISTAKES)
@pytest.mark.parametrize("role", ROLES)
def test_a_metre_is_right_or_says_that_it_is_not(role, mistake):
    for seed, size in enumerate([1.0, 0.6, 1.3, 1.0, 0.6, 1.3]):
        time_s, values, right = sound(size, seed)
        values = spoiled(values, role, mistake, seed)
        output = build(sized_site(size), time_s, values)
        assert not wrong_metres(output.metres, right), (seed, size)
        if mistake != "spiking":
            assert role in blamed_roles(faults_of(output)), (seed, size)
        # As the service feeds them, a few rows at a time.
        live = build(sized_site(size), time_s, values, cuts=range(3, len(time_s) * (not seed), 3))
        assert [m.fault for m in live.metres] == [m.fault for m in output.metres]


@pytest.mark.parametrize(
    ("role", "factor", "hint"),
    [
        ("thrust", 1000, "unit were N"),
        ("thrust", 1 / 9.81, "unit were t"),
        ("thrust", 0.021, "a current"),
        ("thrust", 1.8e19, "byte order"),
        ("thrust", 0, "reads 0"),
        ("torque", 1000, "unit were Nm"),
        ("torque", 0.001, "unit were MNm"),
        ("torque", 1 / 9.81, "unit were tm"),
    ],
)
def test_a_wiring_mistake_is_named_within_the_first_stroke(role, factor, hint):
    time_s, values = machine().start(**GOOD).bore(0.6, **GOOD).log()
    values[:, COLUMN[role]] *= factor
    faults = faults_of(build(sized_site(), time_s, values))
    assert {fault.details["channel"] for fault in faults} == {role}
    assert hint in faults[-1].text
    (probed,), _ = judged(sized_site(), values)
    assert (probed.details["channel"], hint in probed.text) == (role, True)


def test_swapped_loads_are_named_as_such():
    time_s, values = machine().start(**GOOD).bore(0.6, **GOOD).log()
    values[:, [2, 3]] = values[:, [3, 2]]
    assert faults_of(build(sized_site(), time_s, values))[-1].code == "channels_swapped"


@pytest.mark.parametrize("sizes", [True, False])
def test_a_torque_that_sticks_is_named_within_a_metre_and_silences_nothing(sizes):
    time_s, values = good_then_weak()
    first = int(np.argmax(values[:, 0] > 106.5))
    values[first:, COLUMN["torque"]] = 2900
    output = build(sized_site() if sizes else site_of(), time_s, values)
    later = [m for m in output.metres if m.stretch.from_m >= 106]
    assert all('"torque"' in m.fault and np.isnan(m.indices["tpi"]) for m in later)
    assert {m.weak_ground for m in later[2:]} == {True if sizes else None}
    assert not any(m.fault for m in output.metres[: -len(later)])


def test_a_steady_rpm_or_a_set_point_is_no_fault():
    time_s, values = good_then_weak()
    values[:, COLUMN["speed"]] = np.round(values[:, COLUMN["speed"]] / 50).clip(0, 1) * 58
    assert not faults_of(build(sized_site(without=["penetration"]), time_s, values))


@pytest.mark.parametrize("without", [(), ("stroke",), ("stroke", "chainage")])
def test_values_that_freeze_in_mid_stroke_are_a_gap(without):
    time_s, values = machine().strokes(4, **GOOD).log()
    at = int(np.argmax(values[:, 0] > 102.5))
    values = np.insert(values, at, np.tile(values[at], (3600, 1)), axis=0)
    output = build(sized_site(without=without), time_s[0] + 2.0 * np.arange(len(values)), values)
    sound = build(sized_site(without=without), *machine().strokes(4, **GOOD).log())
    assert output.metres[-1].stretch.bored_m == pytest.approx(
        sound.metres[-1].stretch.bored_m, abs=0.1
    )
    assert [fault.code for fault in faults_of(output)] == ["values_frozen"]


def test_a_corrected_unit_clears_its_fault_at_the_restart():
    time_s, values = machine().strokes(4, **GOOD).log()
    wrong = tuple(replace(c, unit="m/h") if c.role == "speed" else c for c in sized_site().channels)
    builder, half = MetreBuilder(replace(sized_site(), channels=wrong)), len(time_s) * 5 // 8
    builder.feed(time_s[:half], values[:half])
    assert "speed" in blamed_roles(builder.faults)
    builder = MetreBuilder(sized_site(), builder.snapshot())
    assert not builder.faults
    output = builder.feed(time_s[half:], values[half:])
    assert not faults_of(output)
    assert not output.metres[-1].fault


@pytest.mark.parametrize("boring_meanwhile", [False, True])
def test_a_chainage_that_is_out_after_a_stop_adds_no_distance(boring_meanwhile):
    scripted = machine().strokes(2, **GOOD)
    scripted.clock_s += 2 * 86_400
    time_s, values = scripted.strokes(3, **GOOD).log()
    back = int(np.argmax(np.diff(time_s))) + 1
    values[back : back + (500 if boring_meanwhile else 100), 0] += 300
    metres = build(sized_site(), time_s, values).metres
    assert max(metre.stretch.bored_m for metre in metres) == pytest.approx(9, abs=0.4)
    assert metres[-1].stretch.from_m == 109


def test_a_long_outage_is_added_once_the_chainage_has_held():
    scripted = machine().strokes(2, **GOOD)
    scripted.clock_s, scripted.chainage_m = scripted.clock_s + 9e5, scripted.chainage_m + 300
    output = build(sized_site(), *scripted.strokes(3, **GOOD).log())
    assert output.metres[-1].stretch.bored_m == pytest.approx(309, abs=0.4)
    assert event_codes(output) == ["ground_unrecorded"]


def test_a_chainage_fault_does_not_hide_weak_ground():
    time_s, values = machine().strokes(3, **GOOD).strokes(5, **WEAK).log()
    values[:, 0] = np.minimum(values[:, 0], 104)
    last = build(sized_site(), time_s, values).metres[-2]
    assert (last.weak_ground, '"chainage"' in last.fault) == (True, True)
    assert last.stretch.core[0] == pytest.approx(WEAK["thrust"], rel=0.02)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("retract_s", [20, 90, 240])
def test_a_double_shield_that_regrips_while_it_cuts(seed, retract_s):
    scripted = machine(seed=seed, interval_s=1 + seed).start(**GOOD)
    for _ in range(5):
        scripted.bore(1.3, **GOOD).run(retract_s, *GOOD.values(), retract=scripted.stroke_mm)
    for without in ((), ("chainage",)):
        output = build(sized_site(without=without), *scripted.bore(0.5, **GOOD).log())
        assert not faults_of(output)
        bored_m = scripted.chainage_m - 100.12
        assert output.metres[-1].stretch.bored_m == pytest.approx(bored_m, abs=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_a_noisy_chainage_that_changes_once_a_ring(seed):
    time_s, values = machine(seed=seed).strokes(6, **GOOD).log()
    starts = np.flatnonzero(np.diff(values[:, COLUMN["stroke"]] < 20.5, prepend=False))[::2]
    noise_m = np.random.default_rng(seed).normal(0, 0.002, len(time_s))
    bored_m = values[-1, 0] - 100.12
    values[:, 0] = (
        values[starts[np.searchsorted(starts, range(len(time_s)), "right") - 1], 0] + noise_m
    )
    output = build(sized_site(), time_s, values)
    assert output.events == []
    assert output.metres[-1].stretch.bored_m == pytest.approx(bored_m, abs=0.3)
    assert judge("log", sized_site(), output.metres, output.slices) == []


def test_a_declared_recalibration_is_applied():
    time_s, values = machine(interval_s=20).strokes(20, **GOOD).log()
    later = machine(interval_s=20, chainage_m=values[-1, 0], seed=1)
    later.clock_s = time_s[-1] + 86_400
    later_s, later_values = later.strokes(20, **GOOD).log()
    later_values[:, COLUMN["torque"]] *= 1.25
    log = np.append(time_s, later_s), np.vstack([values, later_values])
    since = datetime.fromtimestamp(time_s[-1] + 3600, UTC)
    site = sized_site(boring=Boring(recalibrations=(Recalibration("torque", since, 0.8),)))
    torques = [m.stretch.core[1] for m in build(site, *log).metres if m.stretch.complete]
    assert torques == pytest.approx([GOOD["torque"]] * len(torques), rel=0.04)


@pytest.mark.parametrize("without", [(), ("penetration",)])
@pytest.mark.parametrize("at_m", [1.03, 1.1, 1.17])
def test_a_sudden_change_of_rpm_is_no_fault(at_m, without):
    log = machine().start(**GOOD).bore(at_m, **GOOD).bore(0.5, 12_000, 2500, 1.6, 65).log()
    assert faults_of(build(site_of(without), *log)) == []
    assert not any(metre.fault for metre in build(site_of(without), *log).metres)


def test_a_chainage_that_sticks_in_mid_drive_costs_only_the_position():
    time_s, values = machine(interval_s=10).strokes(12, **GOOD).log()
    stuck_from = len(values) // 3
    values[stuck_from:, COLUMN["chainage"]] = values[stuck_from, COLUMN["chainage"]]
    output = build(sized_site(), time_s, values)
    (finding,) = judge("log", sized_site(), output.metres, output.slices)
    assert (finding.code, finding.level) == ("chainage_disagrees", "warning")


@pytest.mark.parametrize("rested_s", [100, 5000, 5333])
def test_a_wild_value_at_rest_is_called_as_soon_however_long_the_rest(rested_s):
    resting = machine().strokes(1)
    resting.run(rested_s + 1000)
    time_s, values = resting.log()
    values[time_s > time_s[-1] - 1000, COLUMN["thrust"]] = 1e12
    events = build(site_of(), time_s, values).events
    called_s, fault = next((at_s, event) for at_s, event in events if event.level == "fault")
    assert fault.details["channel"] == "thrust"
    assert 0 < called_s - (time_s[-1] - 1000) < 200


@pytest.mark.parametrize("factor", [3, 4])
def test_a_thrust_a_few_times_too_high_is_unusual_until_the_site_has_checked_it(factor):
    time_s, values = machine(interval_s=10).strokes(2, **GOOD).log()
    values[:, COLUMN["thrust"]] *= factor
    output = build(sized_site(), time_s, values)
    assert (faults_of(output), len(output.metres)) == ([], 4)
    for metre in output.metres:
        assert [one.details["channel"] for one in metre.unusual] == ["thrust"]
        assert metre.stretch.core[0] == pytest.approx(factor * GOOD["thrust"], rel=0.03)
    (told,) = judge("log", sized_site(), output.metres, output.slices)
    assert "boring.checked_levels" in told.text
    (probed,) = judged(sized_site(), values[values[:, COLUMN["torque"]] > 2800])[1]
    assert probed.details["channel"] == "thrust"
    checked = sized_site(boring=Boring(checked_levels=("thrust",)))
    assert not any(metre.unusual for metre in build(checked, time_s, values).metres)


def test_a_load_that_leaps_in_mid_stroke_is_at_fault_until_it_is_back():
    soil = {"thrust": 12_000, "torque": 2500, "rpm": 1.2, "speed": 45}
    time_s, values = machine().strokes(6, **soil).log()
    values[(values[:, 0] > 104.5) & (values[:, 0] < 108), COLUMN["thrust"]] *= 10
    output = build(site_of(type="soft-ground"), time_s, values)
    assert event_codes(output) == ["channel_leapt", "channels_agree"]
    assert [m.stretch.from_m for m in output.metres if m.fault] == [104, 105, 106, 107, 108]


@pytest.mark.parametrize("site", [sized_site(), site_of()])
@pytest.mark.parametrize("factor", [0, 0.001, 0.01])
@pytest.mark.parametrize("role", ["thrust", "torque"])
def test_a_load_that_was_wrong_at_the_launch_is_learned_afresh_once_mended(site, role, factor):
    scripted = machine(interval_s=5.0).strokes(2, **GOOD)
    mended = len(scripted.log()[0])
    time_s, values = scripted.strokes(12, **GOOD).log()
    values[:mended, COLUMN[role]] *= factor
    builder = MetreBuilder(site)
    metres = builder.feed(time_s, values).metres
    assert not any(m.fault or m.weak_ground or m.high_friction or m.unusual for m in metres[6:])
    learned = unpack(builder.snapshot(), site).learned
    assert getattr(learned.usual, role) == pytest.approx(GOOD[role], rel=0.2)
    assert learned.idle_knm > 100


def test_a_torque_that_was_far_too_low_from_the_launch_may_be_mended_in_mid_stroke():
    time_s, values = machine().strokes(4, **GOOD).log()
    values[values[:, 0] < 101.2, COLUMN["torque"]] *= 0.01
    last = build(site_of(), time_s, values).metres[-1]
    assert (last.fault, last.stretch.core[1]) == ("", pytest.approx(GOOD["torque"], rel=0.02))


def test_a_scale_of_1_settles_a_leap_to_the_right_level():
    time_s, values = machine().strokes(5, **GOOD).log()
    values[values[:, 0] < 101.2, COLUMN["thrust"]] *= 10
    builder, half = MetreBuilder(site_of()), len(time_s) // 2
    builder.feed(time_s[:half], values[:half])
    assert [fault.code for fault in builder.faults] == ["channel_leapt"]
    settled = site_of(boring=Boring(recalibrations=(Recalibration("thrust", 101.2, 1.0),)))
    builder = MetreBuilder(settled, builder.snapshot())
    assert not builder.feed(time_s[half:], values[half:]).metres[-1].fault


def test_a_dead_torque_is_cleared_in_weak_ground_too():
    time_s, values = machine().strokes(3, **GOOD).strokes(5, **WEAK).log()
    values[(values[:, 0] > 107.2) & (values[:, 0] < 108), COLUMN["torque"]] = 0
    metres = build(sized_site(), time_s, values).metres
    assert [m.stretch.from_m for m in metres if m.fault] == [
        107,
        108,
    ]


def test_a_load_with_no_value_costs_only_its_own_samples():
    time_s, values = machine().start(**GOOD).bore(3, **GOOD).log()
    values[(values[:, 0] > 101.2) & (values[:, 0] < 101.7), COLUMN["thrust"]] = np.nan
    output = build(sized_site(), time_s, values)
    assert event_codes(output) == ["channel_no_value", "channels_agree"]
    assert output.metres[1].stretch.core[0] == pytest.approx(GOOD["thrust"], rel=0.01)


@pytest.mark.parametrize("declared_first", [0, 1])
@pytest.mark.parametrize("date_first", [False, True])
def test_recalibrations_apply_in_the_order_in_which_they_happened(date_first, declared_first):
    time_s, values = machine(interval_s=10).strokes(5, **GOOD).log()
    date_m, place_m = (103, 106) if date_first else (106, 103)
    date = datetime.fromtimestamp(time_s[np.argmax(values[:, 0] > date_m)], UTC)
    both = Recalibration("thrust", date, 1.1), Recalibration("thrust", place_m, 0.9)
    site = sized_site(boring=Boring(recalibrations=both[:: 1 - 2 * declared_first]))
    values[5:7, 0] = 5000  # two wild readings reach nothing
    for cuts in ((), range(50, len(time_s), 50)):
        thrusts = [m.stretch.core[0] / 15_000 for m in build(site, time_s, values, cuts).metres]
        expected = [1, 1.1, 0.9] if date_first else [1, 0.9, 1.1]
        assert thrusts[1:8:3] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("interval_s", [1, 30])
def test_a_squeezed_push_up_to_the_face_is_no_fault_of_torque(interval_s):
    machine = ScriptedMachine(interval_s=interval_s, noise=0.03).strokes(3, **GOOD)
    machine.run(60, torque=200, rpm=5.4).run(120, 14_500, 200, 5.4, 52)
    output = build(sized_site(), *machine.bore(1.5, 16_500, 750, 5.4, 50).log())
    assert not [event for _, event in output.events if event.level == "fault"]
    assert output.metres[-1].high_friction


@pytest.mark.parametrize("without", [(), ("penetration",), ("speed",), ("chainage",)])
@pytest.mark.parametrize(
    ("roles", "factor"),
    [*product([["stroke"]], [10, 25.4]), *product([["speed", "penetration"]], [0, 0.06])],
)
def test_the_wrong_one_of_stroke_and_speed_is_named_and_adds_no_ground(roles, factor, without):
    scripted = machine().strokes(3, **GOOD)
    time_s, values = scripted.log()
    values[:, [COLUMN[role] for role in roles]] *= factor
    output = build(sized_site(without=without), time_s, values)
    assert blamed_roles(faults_of(output)) == set(roles)
    assert all(metre.fault for metre in output.metres)
    assert output.metres[-1].stretch.bored_m == pytest.approx(scripted.chainage_m - 100, abs=0.7)


@pytest.mark.parametrize("seed", range(4))
def test_a_load_with_its_words_swapped_stays_at_fault_though_some_values_fit(seed):
    time_s, values = good_then_weak(0.6, seed)
    words = values[2000:, COLUMN["torque"]].astype(np.float32).view(np.uint16).reshape(-1, 2)
    with np.errstate(invalid="ignore"):
        values[2000:, COLUMN["torque"]] = words[:, ::-1].copy().view(np.float32)[:, 0]
    assert event_codes(build(sized_site(0.6), time_s, values)).count("channels_agree") <= 1


def test_a_shield_whose_head_breaks_into_a_void_has_no_fault():
    log = machine().strokes(2, **GOOD).start(**GOOD).bore(0.8, **GOOD).bore(0.6, 14_000, 300).log()
    assert faults_of(build(sized_site(type="single-shield"), *log)) == []

import numpy as np
import pytest

from edge_runtime.boring.records import REMOVAL_RULES, Phase
from edge_runtime.boring.ticks import TICK_S
from edge_runtime.site.boring import Boring
from tests.support.machine import (
    COLUMN,
    ScriptedMachine,
    build,
    complete_metres,
    event_codes,
    site_of,
)


def removed(output):
    totals = sum(stretch.removed for stretch in output.slices)
    return dict(zip(REMOVAL_RULES, totals, strict=True))


def test_a_stroke_passes_through_every_phase_in_order():
    output = build(site_of(), *ScriptedMachine().strokes(1).log())
    assert [phase for _, phase in output.phase_changes] == [
        Phase.IDLE,
        Phase.FREE_SPIN,
        Phase.FREE_PUSH,
        Phase.RAMP_UP,
        Phase.STEADY,
        Phase.FREE_SPIN,
        Phase.REGRIP,
    ]
    assert output.events == []


@pytest.mark.parametrize("interval_s", [0.1, 1, 10, 60])
@pytest.mark.parametrize("size", [0.3, 1, 2])
def test_only_steady_boring_is_averaged_at_any_size_and_rate(size, interval_s):
    machine = ScriptedMachine(interval_s=interval_s, size=size, noise=0.02).strokes(3)
    output = build(site_of(), *machine.log())
    assert [metre.from_m for metre in complete_metres(output)] == [101, 102, 103, 104]
    for metre in output.metres:
        truth = [15000 * size**2, 2500 * size**3, 7 / size, 56, 8 * size]
        assert metre.stretch.core == pytest.approx(truth, rel=0.025)
    assert output.events == []


def test_a_log_that_begins_in_a_free_push_keeps_it_out():
    machine = ScriptedMachine().run(300, 5500, 250, 7, 70).bore(1.5)
    for metre in build(site_of(diameter_m=7.9), *machine.log()).metres:
        assert metre.stretch.core[:2] == pytest.approx([15000, 2500])


def test_very_hard_rock_at_7_mm_min_yields_metres_and_an_unbiased_speed():
    time_s, values = ScriptedMachine().strokes(2, thrust=19000, torque=1000, speed=7).log()
    speed = values[:, COLUMN["speed"]]
    jitter = np.random.default_rng(1).choice([-7, 0, 7], len(speed), p=[0.1, 0.8, 0.1])
    speed += np.where(speed == 7, jitter, 0)
    values[:, COLUMN["penetration"]] = speed / 7
    metres = complete_metres(build(site_of(), time_s, values))
    assert [metre.core[3] for metre in metres] == pytest.approx([7, 7], rel=0.03)


def test_the_published_rule_admits_the_free_push_and_drops_hard_rock():
    site = site_of(boring=Boring(rule="published-10-mm-min"))
    assert build(site, *ScriptedMachine().strokes(1).log()).metres[0].stretch.core[0] < 14500
    assert build(site, *ScriptedMachine().bore(1.2, speed=7).log()).metres == []


def test_a_head_that_turns_both_ways_gives_the_same_metres():
    time_s, values = ScriptedMachine(noise=0.03).strokes(3).log()
    reversing = values.copy()
    reversing[len(values) // 3 :, [COLUMN["torque"], COLUMN["rpm"]]] *= -1
    one, other = (build(site_of(), time_s, v).metres for v in (values, reversing))
    assert len(one) > 3
    for a, b in zip(one, other, strict=True):
        assert np.array_equal(a.stretch.core, b.stretch.core)
        assert np.array_equal(a.stretch.means, b.stretch.means)


def test_a_shield_whose_head_spins_in_soil_yields_metres():
    machine = ScriptedMachine(noise=0.03)
    for _ in range(4):
        machine.run(600).run(120, 0, 1300, 1).bore(1.2, 12000, 1850, 1, 30).run(900, retract=1200)
    metres = complete_metres(build(site_of(), *machine.log()))
    assert [metre.core[1] for metre in metres] == pytest.approx([1850] * 4, rel=0.01)


@pytest.mark.parametrize(
    "ground", [{"thrust": 5000, "torque": 600}, {"thrust": 19000, "torque": 600, "speed": 30}]
)
def test_a_fault_zone_and_a_squeeze_are_still_boring(ground):
    machine = ScriptedMachine(noise=0.05).strokes(2).strokes(3, **ground)
    metres = complete_metres(build(site_of(), *machine.log()))
    assert [metre.from_m for metre in metres] == list(range(101, 109))
    assert metres[-1].core[1] == pytest.approx(600, rel=0.02)


def test_winding_down_is_not_steady():
    machine = ScriptedMachine().start().bore(0.5).run(120, (15000, 5000), (2500, 400), 7, (56, 5))
    assert build(site_of(), *machine.log()).metres[0].stretch.core[0] > 14600


def test_a_jam_is_an_event_and_in_no_mean():
    machine = ScriptedMachine().start().bore(0.4).run(300, 19000, 3300, 7, 0).bore(1.0)
    output = build(site_of(), *machine.log())
    assert event_codes(output) == ["no_advance"]
    assert removed(output)["no_advance"] == pytest.approx(300, abs=TICK_S)
    assert output.metres[0].stretch.core[:2] == pytest.approx([15000, 2500])


@pytest.mark.parametrize("strokes_before", [0, 1])
def test_a_jam_that_stalls_the_head_is_no_advance_and_not_idle(strokes_before):
    machine = ScriptedMachine().strokes(strokes_before).run(60).run(200, 15000, 4200, 0, 0)
    output = build(site_of(diameter_m=7.9), *machine.log())
    assert (output.phase_changes[-1][1], event_codes(output)) == (Phase.STALLED, ["no_advance"])


def test_a_failed_start_that_shows_speed_but_gains_nothing_is_in_no_mean():
    machine = ScriptedMachine().strokes(1).run(300, 13500, 1200, 6, 7, gain=0.1).run(60).strokes(1)
    output = build(site_of(), *machine.log())
    assert event_codes(output) == ["no_advance"]
    assert [m.stretch.core[1] for m in output.metres] == pytest.approx([2500] * 4, rel=0.002)


def test_thresholds_can_be_overridden():
    log = ScriptedMachine().strokes(2).log()
    assert build(site_of(boring=Boring(min_cutting_torque_knm=3000)), *log).metres == []
    assert build(site_of(boring=Boring(min_thrust_kn=16000)), *log).metres == []
    assert build(site_of(boring=Boring(min_speed_mm_min=90)), *log).metres == []


def test_each_cleaning_rule_removes_its_samples_and_counts_them():
    time_s, values = ScriptedMachine(noise=0.001).bore(1.0).log()
    for row, channel, value in [
        (400, "thrust", -999),
        (405, "speed", -9999),
        (410, "torque", np.nan),
        (420, "thrust", 500_000),
        (430, "thrust", -5000),
        (440, "rpm", 0),
        (450, "speed", 0),
        (460, "torque", 9000),
        (470, "oil", -999),
        (480, "oil", 99),
        (490, "oil", 151),
        (500, "oil", np.inf),
        (510, "oil", 140),
    ]:
        values[row, COLUMN[channel]] = value
    output = build(site_of(), time_s, values)
    counts = removed(output)
    assert [counts[rule] for rule in REMOVAL_RULES[:4]] == [3, 2, 1, 0]
    assert 2 <= counts["three_sigma"] < 20
    metre = output.metres[0].stretch
    assert metre.core == pytest.approx([15000, 2500, 7, 56, 8], rel=2e-4)
    assert metre.scatter[1] == pytest.approx(2.5, rel=0.1)
    assert metre.means[COLUMN["oil"]] == pytest.approx(45, abs=1e-4)
    assert metre.counts[COLUMN["oil"]] == metre.samples - 5


@pytest.mark.parametrize("absent", ["speed", "penetration"])
def test_speed_or_penetration_is_derived_from_the_other(absent):
    output = build(site_of(without=[absent]), *ScriptedMachine().strokes(2).log())
    assert complete_metres(output)[0].core == pytest.approx([15000, 2500, 7, 56, 8], rel=0.002)


def test_a_pause_at_low_thrust_does_not_let_the_rest_of_the_start_into_the_mean():
    machine = ScriptedMachine().run(90, 6000, 900, 7, 25)
    for share in np.linspace(0.45, 1, 30):
        machine.run(4, 15_000 * share, 2900 * share, 7, 56 * share)
    phases = [phase for *_, phase in build(site_of(), *machine.bore(0.5).log()).spans]
    assert phases == [Phase.RAMP_UP, Phase.STEADY] * 2


def test_a_speed_that_lags_the_loads_by_a_minute_is_no_stall():
    time_s, values = ScriptedMachine().strokes(1).run(60).bore(1).log()
    for role in ("speed", "penetration", "stroke", "chainage"):
        values[50:, COLUMN[role]] = values[:-50, COLUMN[role]]
    assert event_codes(build(site_of(), time_s, values)) == []

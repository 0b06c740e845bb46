"""Bad ground must not look like good, nor good like bad."""

from itertools import groupby

import numpy as np
import pytest

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.history import assess_all, usual_of
from edge_runtime.site.boring import Boring
from edge_runtime.site.config import load_site
from tests.support.machine import COLUMN, ScriptedMachine, build, event_codes, site_of
from tests.support.mistakes import GOOD, WEAK, sized_site
from trainer.evaluation.samples import match
from trainer.logs.drive import read_drive
from trainer.rock.reading import read_rock_files

VOID = {"thrust": 6074.0, "torque": 239.0, "rpm": 2.0, "speed": 27.0}


def machine(interval_s=2.0):
    return ScriptedMachine(noise=0.04, interval_s=interval_s)


@pytest.mark.parametrize("site", [sized_site(), site_of(), sized_site(without=["chainage"])])
@pytest.mark.parametrize("in_mid_stroke", [True, False])
def test_advance_into_new_ground_with_next_to_no_torque_is_weak_ground(site, in_mid_stroke):
    scripted = machine().strokes(3, **GOOD)
    if in_mid_stroke:
        scripted.start(**GOOD).bore(0.5, **GOOD).bore(3.6, **VOID)
    else:
        scripted.strokes(2, **VOID)
    metres = build(site, *scripted.log()).metres
    assert [(m.weak_ground, m.fault) for m in metres[-3:]] == [(True, "")] * 3
    assert metres[-2].stretch.core[:2] == pytest.approx([6074, 239], rel=0.02)


def test_a_push_back_to_the_face_is_no_ground():
    scripted = machine().strokes(3, **GOOD).run(600, 3000, 200, 6.8, -150).run(300)
    metres = build(sized_site(), *scripted.run(1150, 5000, 250, 6.8, 72).strokes(2, **GOOD).log())
    assert not any(metre.weak_ground for metre in metres.metres)


def test_a_drive_that_begins_in_weak_ground_is_warned_where_the_sizes_are_known():
    log = machine().strokes(4, thrust=9000, torque=1700, rpm=4.7, speed=55).log()
    assert all(metre.weak_ground for metre in build(sized_site(), *log).metres)
    lowered = sized_site(boring=Boring(weak_ground_line=0.7))
    assert not any(metre.weak_ground for metre in build(lowered, *log).metres)


@pytest.mark.parametrize("site", [sized_site(), site_of()])
def test_good_rock_after_very_hard_rock_is_not_weak(site):
    scripted = machine(10).strokes(8, thrust=17_000, torque=2300, rpm=6.8, speed=20)
    assert not any(m.weak_ground for m in build(site, *scripted.strokes(4, **GOOD).log()).metres)


def test_a_seam_across_a_metre_boundary_is_on_record():
    seam = WEAK | {"thrust": 9000, "torque": 1150, "rpm": 6.8, "speed": 65}
    scripted = machine().start(**GOOD)
    scripted.bore(105.45 - scripted.chainage_m, **GOOD).bore(1.1, **seam).bore(3, **GOOD)
    metres = build(sized_site(), *scripted.log()).metres
    assert [metre.stretch.from_m for metre in metres if metre.weak_ground] == [106]


def test_a_seam_is_judged_by_a_models_usual_loads_in_the_office_as_on_the_machine():
    hard = GOOD | {"thrust": 19_000, "torque": 3600}
    site, seam = sized_site(), GOOD | {"thrust": 12_000, "torque": 1450}
    usual = usual_of(build(site, *machine().strokes(3, **hard).log()).metres)
    scripted = machine().start(**GOOD)
    scripted.bore(105.45 - scripted.chainage_m, **GOOD).bore(1.1, **seam).bore(3, **GOOD)
    alone, builder = build(site, *scripted.log()), MetreBuilder(site)
    builder.expect(usual)
    live = builder.feed(*scripted.log()).metres
    office = assess_all(site, [metre.stretch for metre in alone.metres], usual, alone.slices)
    warned = [
        [m.stretch.from_m for m in one if m.weak_ground] for one in (alone.metres, live, office)
    ]
    assert warned == [[], [106], [106]]


def alarms(metres):
    return [warned for warned, _ in groupby(bool(metre.weak_ground) for metre in metres)]


@pytest.mark.parametrize("site", [sized_site(), site_of()])
def test_ground_that_wavers_about_the_line_is_one_alarm(site):
    scripted = machine(5).strokes(5, **GOOD)
    for torque in (1300, 1600, 1320, 1650, 1300, 1600):  # the line lies at 1,450 kNm
        scripted.strokes(1, **GOOD | {"thrust": 10_000, "torque": torque})
    time_s, values = scripted.strokes(3, **GOOD).log()
    assert alarms(build(site, time_s, values).metres) == [False, True, False]
    builder, shown = MetreBuilder(site), []
    for rows in np.array_split(np.arange(len(time_s)), len(time_s) // 6):
        builder.feed(time_s[rows], values[rows])
        shown += filter(None, [builder.provisional()])
    assert alarms(shown) == [False, True, False]


def test_a_warning_stays_while_a_stuck_sensor_recovers():
    time_s, values = machine().strokes(3, **GOOD).strokes(4, **WEAK).log()
    stuck = (values[:, 0] > 107.5) & (values[:, 0] < 110)
    values[stuck, COLUMN["torque"]] = 911
    builder, codes = MetreBuilder(site_of()), []
    for rows in np.array_split(np.arange(len(time_s)), len(time_s) // 10):
        codes += event_codes(builder.feed(time_s[rows], values[rows]))
        assert builder.chainage_m < 107 or builder.provisional().weak_ground
    assert codes == ["channel_stuck", "channels_agree"]


@pytest.mark.parametrize("site", [sized_site(), site_of()])
@pytest.mark.parametrize("launch", [{"torque": 3600, "speed": 25}, {"thrust": 10_000}])
def test_odd_ground_at_the_launch_does_not_stay_the_usual(site, launch):
    metres = build(site, *machine(10).strokes(3, **GOOD | launch).strokes(9, **GOOD).log()).metres
    assert not any(m.weak_ground or m.high_friction or m.unusual for m in metres[13:])


def test_a_fast_collapse_is_no_walk():
    fast = {"thrust": 5000, "torque": 280, "rpm": 6.8, "speed": 95}
    metres = build(sized_site(), *machine(10).strokes(4, **GOOD).strokes(12, **fast).log()).metres
    assert len(metres) > 28 and all(metre.weak_ground for metre in metres[9:])


SQUEEZED = {"thrust": 24_000, "torque": 1500, "rpm": 4.8, "speed": 40}


@pytest.mark.parametrize("zone", [SQUEEZED, SQUEEZED | {"thrust": 38_000, "torque": 800}])
def test_a_squeeze_never_becomes_the_usual_and_is_no_fault(zone):
    metres = build(sized_site(), *machine(10).strokes(6, **GOOD).strokes(12, **zone).log()).metres
    assert {(m.high_friction, m.fault, m.unusual) for m in metres[12:]} == {(True, "", ())}


def test_the_usual_loads_of_a_model_warn_a_drive_that_begins_in_a_squeeze():
    usual = usual_of(build(sized_site(), *machine(10).strokes(4, **GOOD).log()).metres)
    time_s, values = machine(10).strokes(4, **SQUEEZED).log()
    builder = MetreBuilder(sized_site())
    builder.expect(usual)
    assert {metre.high_friction for metre in builder.feed(time_s, values).metres} == {True}
    assert not any(metre.high_friction for metre in build(sized_site(), time_s, values).metres)


@pytest.mark.parametrize(
    ("sizes", "key", "rock"),
    [
        ({"diameter_m": 3.0, "cutters": 22}, {"cutter_diameter_mm": 483}, (2860, 230, 15, 75)),
        ({"diameter_m": 6.3, "cutters": 40}, {"type": "gripper"}, (7000, 1800, 2.2, 60)),
    ],
)
def test_no_warning_is_given_or_denied_where_a_missing_key_decides_it(sizes, key, rock):
    log = machine(10).strokes(3, **dict(zip(GOOD, rock, strict=True))).log()
    assert {metre.weak_ground for metre in build(site_of(**sizes), *log).metres} == {None}
    assert {metre.weak_ground for metre in build(site_of(**sizes, **key), *log).metres} == {True}


CAVERN = {"thrust": 4000, "torque": 200, "rpm": 6.8, "speed": 150}


@pytest.mark.parametrize("without", [(), ("chainage",)])
def test_a_long_walk_is_warned_at_first_and_then_is_no_rock(without):
    scripted = machine(5).strokes(4, **GOOD).strokes(25, **CAVERN).strokes(3, **GOOD)
    output = build(sized_site(without=without), *scripted.log())
    assert 5 < sum(m.stretch.covered_m for m in output.metres if m.weak_ground) < 13
    assert output.metres[-1].weak_ground is False
    assert output.metres[-1].stretch.bored_m == pytest.approx(scripted.chainage_m - 100, rel=0.03)
    assert event_codes(output) == ["ground_uncut"]


def test_a_long_collapse_at_idle_torque_is_weak_ground_throughout():
    metres = build(sized_site(), *machine(10).strokes(4, **GOOD).strokes(15, **VOID).log()).metres
    assert all(metre.weak_ground and metre.stretch.complete for metre in metres[9:-1])
    assert len(metres) > 33


def test_a_stretch_declared_as_walked_counts_as_distance_and_as_no_rock():
    scripted = machine(10).strokes(3, **GOOD).strokes(4, **VOID).strokes(3, **GOOD)
    output = build(sized_site(boring=Boring(walked=((113.0, 105.3),))), *scripted.log())
    assert [m.stretch.from_m for m in output.metres] == [*range(100, 106), *range(113, 119)]
    assert not any(metre.weak_ground for metre in output.metres)
    ((_, walk),) = output.events
    assert (walk.code, walk.details["length_m"]) == ("ground_uncut", pytest.approx(7.7, abs=0.2))


def field_tunnel(folder):
    site = load_site(folder)
    drive = read_drive([folder / "cycles.csv"], site)
    labels = read_rock_files(list(folder.glob("rock-log*")), site).labels["rock_class"]
    return site, drive, match(labels, drive, site)[0]


@pytest.mark.parametrize("name", ["yinsong-cycles", "yinchuo-cycles"])
def test_field_rock_that_is_sound_is_seldom_warned(field_data, name):
    _, _, pairs = field_tunnel(field_data / name)
    sound = [metre for metre, label in pairs if label.value in ("II", "III")]
    assert np.mean([bool(metre.weak_ground) for metre in sound]) <= 0.03
    hard = [metre for metre in sound if metre.stretch.core[4] < 3.5]
    assert np.mean([metre.high_friction for metre in hard]) <= 0.03 or len(hard) < 30


def test_field_collapses_are_warned_and_so_is_a_drive_that_begins_in_class_v(field_data):
    site, drive, pairs = field_tunnel(field_data / "yinsong-cycles")
    warned_m = np.array([metre.stretch.chainage_m for metre in drive.metres if metre.weak_ground])
    zones = np.loadtxt(field_data / "yinsong-cycles/collapses.csv", delimiter=",", skiprows=1)
    assert sum(((low <= warned_m) & (warned_m <= high)).any() for high, low, _ in zones) >= 5
    for rock_class, run in groupby(pairs, lambda pair: pair[1].value):
        stretches = [metre.stretch for metre, _ in run]
        if rock_class == "V" and len(stretches) > 20:
            assert np.mean([bool(metre.weak_ground) for metre in assess_all(site, stretches)]) > 0.5


@pytest.mark.parametrize(
    "log",
    [
        *("yinsong-cycles/cycles.csv", "yinchuo-cycles/cycles.csv", "epb-rings/rings.csv"),
        *("yinsong-all-channels/cycles.csv", "yinsong-log/20171113.zip", "yinchuo-log/cycles.zip"),
    ],
)
def test_field_data_raises_no_fault(field_data, log):
    drive = read_drive([field_data / log], load_site((field_data / log).parent))
    assert [metre.fault for metre in drive.metres if metre.fault] == []
    assert [event.text for _, event in drive.events if event.level == "fault"] == []

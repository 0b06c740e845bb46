import zlib
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.records import Output
from edge_runtime.boring.stretches import around
from edge_runtime.common.errors import UserError
from edge_runtime.site.channels import Channel
from tests.support.machine import CHANNELS, COLUMN, ScriptedMachine, build, site_of
from tests.support.mistakes import GOOD, sized_site


def eventful_log():
    machine = ScriptedMachine(interval_s=2, noise=0.05).strokes(1)
    machine.start(speed=3).bore(0.3, speed=3).run(200, 19000, 3300, 7, 0)  # overfills the buffer
    machine.chainage_m -= 2
    machine.bore(1.2).recording = False
    machine.bore(1.4).recording = True
    time_s, values = machine.bore(0.8).log()
    values[machine.random.random(values.shape) < 0.01] = np.nan
    values[::37, COLUMN["oil"]] = -999
    return time_s, values


TIME_S, VALUES = eventful_log()
CUTS = st.lists(st.integers(0, len(TIME_S)), max_size=30).map(sorted)


def exactly(output):
    return msgspec.msgpack.encode(output, enc_hook=lambda array: array.tobytes())


WHOLE = exactly(build(site_of(), TIME_S, VALUES))


@given(CUTS)
def test_cutting_the_rows_into_any_batches_changes_nothing(cuts):
    assert exactly(build(site_of(), TIME_S, VALUES, cuts)) == WHOLE


def test_a_row_at_a_time_and_column_order_change_nothing():
    assert exactly(build(site_of(), TIME_S, VALUES, range(1, len(TIME_S)))) == WHOLE
    assert exactly(build(site_of(), TIME_S, np.asfortranarray(VALUES))) == WHOLE


@settings(max_examples=20)
@given(CUTS)
def test_restarting_from_a_snapshot_and_the_provisional_metre_change_nothing(cuts):
    builder, whole = MetreBuilder(site_of()), Output()
    for batch in zip(np.split(TIME_S, cuts), np.split(VALUES, cuts), strict=True):
        whole.extend(builder.feed(*batch))
        builder.provisional()
        builder = MetreBuilder(site_of(), builder.snapshot())
    whole.extend(builder.finish())
    assert exactly(whole) == WHOLE


@pytest.mark.parametrize("wild_s", [-1e18, -np.inf])
def test_a_time_too_large_to_count_seconds_in_does_not_hang_it(wild_s):
    time_s, values = ScriptedMachine().run(100).bore(0.5).log()
    time_s[50:60] = wild_s
    assert build(site_of(), time_s, values).metres[0].stretch.core[0] == pytest.approx(15_000)


def test_a_snapshot_is_taken_up_under_another_channel_list():
    time_s, values = ScriptedMachine().bore(1.0).log()
    builder = MetreBuilder(site_of())
    builder.feed(time_s[:600], values[:600])
    changed = msgspec.structs.replace(site_of(), channels=(Channel("new"), *CHANNELS))
    builder = MetreBuilder(changed, builder.snapshot())
    builder.feed(time_s[600:], np.insert(values[600:], 0, 3.0, axis=1))
    metre = builder.finish().metres[0].stretch
    assert metre.complete
    assert (metre.means[0], metre.means[-1]) == (3, 45)
    assert metre.counts[0] == len(time_s) - 600 < metre.counts[-1]


def test_a_snapshot_of_the_release_before_goes_on_in_mid_metre():
    time_s, values = ScriptedMachine(interval_s=2).strokes(6, **GOOD).log()
    stored = (Path(__file__).parent / "fixtures/snapshot-0.2.0.zlib").read_bytes()
    builder, row = MetreBuilder(sized_site(), zlib.decompress(stored)), 3924
    assert builder.provisional().stretch.core[0] == pytest.approx(GOOD["thrust"])
    output = builder.feed(time_s[row:], values[row:])
    output.extend(builder.finish())
    assert output.events == []
    expected = build(sized_site(), time_s, values).metres[6:]
    for found, right in zip(output.metres, expected, strict=True):
        ours, theirs = found.stretch, right.stretch
        assert (ours.metre, ours.from_m) == (theirs.metre, theirs.from_m)
        assert ours.bored_m == pytest.approx(theirs.bored_m, abs=0.02)
        assert ours.samples == pytest.approx(theirs.samples, rel=0.1)
        assert ours.core == pytest.approx(theirs.core, rel=0.01)
        assert found.context == pytest.approx(right.context, rel=0.011)


def test_a_metre_that_ends_in_a_replay_is_handed_out_with_the_next_samples():
    time_s, values = ScriptedMachine().bore(1.5).log()
    builder = MetreBuilder(site_of())
    builder.replay(time_s[:1200], values[:1200])
    builder = MetreBuilder(site_of(), builder.snapshot())
    assert len(builder.feed(time_s[1200:], values[1200:]).metres) == 1


def test_memory_is_bounded_however_long_a_slice_takes():
    builder = MetreBuilder(site_of())
    builder.feed(*ScriptedMachine(interval_s=0.1).bore(0.2, speed=3).log())
    assert len(builder.snapshot()) < 400_000
    assert builder.finish().slices[0].samples > 35_000


@given(arrays(np.float64, (40, len(CHANNELS)), elements=st.floats()), st.floats(-100, 100))
@pytest.mark.filterwarnings("error")
def test_garbage_amid_boring_neither_raises_nor_runs_away(garbage, dt_s):
    machine = ScriptedMachine(interval_s=5).bore(0.5)
    builder = MetreBuilder(site_of())
    builder.feed(*machine.log())
    builder.feed(machine.clock_s + dt_s * np.arange(1, 41), garbage)
    builder.provisional()
    assert builder.bored_m < 40 * 51  # each row may end a gap of unknown length


def test_the_provisional_metre_follows_the_face_and_holds_through_a_regrip():
    machine = ScriptedMachine().start().bore(1.3).bore(0.5, thrust=17000)
    builder = MetreBuilder(site_of())
    assert builder.provisional() is None
    time_s, values = machine.log()
    builder.feed(time_s, values)
    before = builder.provisional().stretch.core
    assert before[0] == pytest.approx(16000, rel=0.01)
    later_s, later = machine.regrip().start(thrust=17000).log()
    builder.feed(later_s[len(time_s) :], later[len(time_s) :])
    assert builder.provisional().stretch.core == pytest.approx(before, rel=0.03)


def test_a_rock_sample_takes_the_four_nearest_slices():
    log = ScriptedMachine().bore(2.0).bore(2.0, thrust=17000).log()
    slices = build(site_of(), *log).slices
    inside, astride, outside = around(slices, [101.1, 102.0, 110.0])
    assert (inside.from_m, inside.to_m, inside.core[0]) == (100.5, 101.5, pytest.approx(15000))
    assert astride.core[0] == pytest.approx(16000, rel=0.002)
    assert outside is None


def test_units_are_converted():
    site = site_of()
    channels = [Channel("thrust", "thrust", "MN") if c.role == "thrust" else c for c in CHANNELS]
    log = ScriptedMachine().bore(1.0).log()
    log[1][:, COLUMN["thrust"]] /= 1000
    output = build(msgspec.structs.replace(site, channels=tuple(channels)), *log)
    assert output.metres[0].stretch.core[0] == 15000


def test_a_missing_role_is_named():
    with pytest.raises(UserError, match="no channel has the role torque"):
        MetreBuilder(site_of(without=["torque"]))

import numpy as np
import pytest

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.site.log import Log
from tests.support.machine import COLUMN, ScriptedMachine, build, event_codes, site_of
from trainer.logs.consistency import scale_change
from trainer.logs.windows import window_metres


def window_faults(spoil):
    random = np.random.default_rng(0)
    rows = np.tile([0, 0, 15000, 2500, 7, 56, 8, 45.0], (100, 1))
    rows *= random.lognormal(0, 0.1, rows.shape)
    rows[:, 0], rows[:, 6] = np.arange(100), rows[:, 5] / rows[:, 4]
    spoil(rows)
    site = site_of(log=Log("windows"))
    stretches = [metre.stretch for metre in window_metres(site, rows)[0]]
    marked = [(stretch.chainage_m, stretch.faults[0]) for stretch in stretches if stretch.faults]
    change = scale_change(site, stretches)
    return marked or ([(change.details["chainage_m"], change)] if change else [])


def scaled(channel, factor, start=0):
    def spoil(rows):
        rows[start:, COLUMN[channel]] *= factor

    return spoil


@pytest.mark.parametrize("start", [0, 60])
@pytest.mark.parametrize(
    ("channel", "factor"),
    [("speed", 0.06), ("speed", 0.1), ("rpm", 170), ("torque", 1000), ("thrust", 0.001)],
)
def test_a_wrong_unit_or_a_change_of_scale_is_named(channel, factor, start):
    found = window_faults(scaled(channel, factor, start))
    assert {fault.details["channel"] for _, fault in found} == {channel}
    assert [at_m for at_m, _ in found] == list(range(start, 100))


def test_a_step_that_leaves_the_levels_possible_is_named_with_its_place_and_size():
    ((at_m, fault),) = window_faults(scaled("torque", 0.1, 60))
    assert (at_m, fault.details["channel"]) == (60, "torque")
    assert fault.details["factor"] == pytest.approx(0.1, rel=0.2)


@pytest.mark.parametrize(
    "factors",
    [[0.3, 0.1, 1, 1, 1], [1.25, 0.4, 1, 0.1, 0.1], [1.1, 0.9, 1, 0.1, 0.1]],
    ids=["fault zone", "very hard rock", "clogged cutters"],
)
def test_other_ground_is_not_a_change_of_scale(factors):
    def other_ground(rows):
        rows[60:, 2:7] *= factors

    assert window_faults(other_ground) == []


@pytest.mark.parametrize("places", [1, -1])
def test_shifted_addresses_raise_a_fault_within_minutes_and_mending_clears_it(places):
    time_s, values = ScriptedMachine(noise=0.03).bore(1.5).log()
    builder = MetreBuilder(site_of())
    builder.feed(time_s[:600], values[:600])
    assert builder.faults == ()
    output = builder.feed(time_s[600:700], np.roll(values[600:700], places, axis=1))
    assert builder.faults
    assert builder.faults[0].details["channel"] in COLUMN
    assert builder.faults[0] in [event for _, event in output.events]
    assert "channels_agree" in event_codes(builder.feed(time_s[700:], values[700:]))
    assert builder.faults == ()


def test_a_chainage_that_runs_the_other_way_is_named():
    output = build(site_of(), *ScriptedMachine(forward=-1).bore(6).log())
    assert "chainage_direction" in event_codes(output)


@pytest.mark.parametrize("factor", [0, 3.28, 0.001])
def test_a_chainage_that_does_not_follow_speed_is_named(factor):
    time_s, values = ScriptedMachine().bore(6).log()
    values[:, COLUMN["chainage"]] *= factor
    code = "chainage_disagrees" if factor else "channel_no_value"
    assert event_codes(build(site_of(), time_s, values)) == [code]


def test_a_torque_so_low_that_nothing_seems_cut_is_named():
    time_s, values = ScriptedMachine().bore(6).log()
    values[:, COLUMN["torque"]] /= 1000
    output = build(site_of(), time_s, values)
    assert event_codes(output) == ["channel_impossible"]
    assert all('"torque"' in metre.fault and metre.weak_ground is None for metre in output.metres)


@pytest.mark.parametrize("value", [0, np.nan, 2.7e23])
@pytest.mark.parametrize("channel", ["thrust", "torque", "rpm", "speed"])
def test_rows_that_lose_one_channel_name_it(channel, value):
    def spoil(rows):
        rows[80:, COLUMN[channel]] = value

    found = window_faults(spoil)
    assert [(at_m, f.details["channel"]) for at_m, f in found] == [
        (row, channel) for row in range(80, 100)
    ]


def test_rows_that_repeat_place_and_all_are_frozen():
    def spoil(rows):
        rows[41:50] = rows[40]
        rows[71] = rows[70]

    assert [fault.code for _, fault in window_faults(spoil)] == ["values_frozen"] * 9

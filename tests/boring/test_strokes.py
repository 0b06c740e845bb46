import numpy as np
import pytest
from msgspec.structs import replace
from python_calamine import CalamineWorkbook

import trainer
from edge_runtime.boring.strokes import strokes
from tests.support.logs import write_site
from tests.support.machine import COLUMN, ScriptedMachine, build
from tests.support.mistakes import GOOD, WEAK, sized_site

NGI_CHANNELS = """name,role,unit
Stroke number [-],ring,
tunnellength stroke start [m],from,m
tunnellength stroke end [m],to,m
Penetration [mm/rot] mean,penetration,mm/rev
Total advance force [kN] mean,thrust,kN
Torque cutterhead [MNm] mean,torque,MNm
rotations [rpm] mean,rpm,rpm
"""


@pytest.mark.parametrize("forward", [1, -1])
@pytest.mark.parametrize("cut_by", ["ring", "stroke", "stop"])
def test_each_stroke_has_its_own_ends_and_means(cut_by, forward):
    machine, rocks = ScriptedMachine(100.3, forward, 2.0, noise=0.02), [GOOD, WEAK, GOOD, WEAK]
    ends_m = [machine.strokes(1, **rock).chainage_m for rock in rocks]
    time_s, values = machine.log()
    direction = "increasing" if forward == 1 else "decreasing"
    site = sized_site(without=["stroke"] * (cut_by != "stroke"), chainage_direction=direction)
    if cut_by == "ring":
        site = replace(site, channels=(*site.channels[:-1], replace(site.channels[0], role="ring")))
        values[:, -1] = 70 + np.cumsum(np.diff(values[:, COLUMN["speed"]] > 0, prepend=0) > 0)
    output = build(site, time_s, values)
    cut = strokes(site, output.metres, output.slices)
    assert [stroke.number for stroke in cut] == [n + 70 * (cut_by == "ring") for n in (1, 2, 3, 4)]
    assert [stroke.metre.stretch.to_m for stroke in cut] == pytest.approx(ends_m, abs=0.15)
    thrusts = [stroke.metre.stretch.core[0] for stroke in cut]
    assert thrusts == pytest.approx([rock["thrust"] for rock in rocks], rel=0.01)


@pytest.mark.parametrize(
    ("name", "cutters", "diameter_m", "idle_knm", "band", "regular"),
    [
        ("A", 50, 7, 180, [0.35, 0.57], 473),
        ("B", 70, 10, 400, [0.45, 0.57], 546),
        ("C", 60, 9, 220, [0.53, 0.63], 491),
    ],
)
def test_the_published_strokes(
    field_data, tmp_path, name, cutters, diameter_m, idle_knm, band, regular
):
    path = field_data / f"ngi-strokes/TBM_{name}.xlsx"
    site = f"""cutters = {cutters}
        diameter_m = {diameter_m}
        cutter_diameter_mm = 482.6
        idle_torque_knm = {idle_knm}
        regular_torque_ratio = {band}
        [log]
        rows = "windows"
    """
    write_site(tmp_path, site, NGI_CHANNELS)
    table = trainer.metres(path, site=tmp_path, by="stroke")
    names, *rows = (
        CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    published = [row[names.index("torque ratio [-] mean")] for row in rows]
    assert table["torque_ratio"].to_list() == pytest.approx(published, rel=1e-3)
    assert (table["regular"].sum(), table["fault"].null_count()) == (regular, len(rows))


@pytest.mark.parametrize("interval_s", [1, 10, 60])
@pytest.mark.parametrize("wild", [0, 65535])
def test_a_ring_number_that_is_wild_for_two_samples_splits_no_ring(wild, interval_s):
    time_s, values = ScriptedMachine(interval_s=interval_s).strokes(3, **GOOD).log()
    site = sized_site()
    site = replace(site, channels=(*site.channels[:-1], replace(site.channels[0], role="ring")))
    values[:, -1] = 70 + np.cumsum(np.diff(values[:, COLUMN["speed"]] > 0, prepend=0) > 0)
    at = int(np.argmax((values[:, 0] > 102.7) & (time_s % 10 == 0)))
    values[at - 1 : at + 1, -1] = wild
    output = build(site, time_s, values)
    assert [one.number for one in strokes(site, output.metres, output.slices)] == [71, 72, 73]


def test_a_stroke_ends_where_an_outage_began():
    machine = ScriptedMachine(100.3, interval_s=5.0, noise=0.02).strokes(2, **GOOD)
    end_m, machine.recording = machine.chainage_m, False
    machine.strokes(2, **GOOD).recording = True
    output = build(sized_site(), *machine.strokes(1, **GOOD).log())
    _, before, after = (
        s.metre.stretch for s in strokes(sized_site(), output.metres, output.slices)
    )
    assert (before.to_m, after.to_m) == pytest.approx((end_m, machine.chainage_m), abs=0.05)
    assert (before.length_m, after.length_m) == pytest.approx((1.8, 1.75), abs=0.1)


def test_the_part_strokes_on_either_side_of_an_outage_are_two():
    machine = ScriptedMachine(interval_s=2.0).start(**GOOD).bore(0.6, **GOOD)
    machine.recording = False
    machine.bore(1.0, **GOOD).regrip().strokes(2, **GOOD).start(**WEAK).bore(0.9, **WEAK)
    machine.recording = True
    output = build(sized_site(), *machine.bore(0.7, **WEAK).log())
    cut = [one.metre.stretch for one in strokes(sized_site(), output.metres, output.slices)]
    assert [one.core[0] for one in cut] == pytest.approx([GOOD["thrust"], WEAK["thrust"]], rel=0.01)
    assert [one.length_m for one in cut] == pytest.approx([0.7, 0.7], abs=0.15)

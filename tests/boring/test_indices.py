import math

import pytest
from python_calamine import CalamineWorkbook

from edge_runtime.boring.indices import indices
from edge_runtime.site.sections import Machine


def test_the_check_case():
    machine = Machine(
        "x", diameter_m=7.93, cutters=56, cutter_diameter_mm=482.6, idle_torque_knm=200
    )
    expected = {"fpi": 31.25, "tpi": 312.5, "specific_energy_mj_m3": 40.04, "torque_ratio": 0.553}
    assert indices(machine, 14000, 2500, 8) == pytest.approx(expected, rel=1e-3)


def test_an_index_that_needs_a_missing_size_is_blank():
    found = indices(Machine("x", cutters=56), 14000, 2500, 8)
    assert [name for name, value in found.items() if not math.isnan(value)] == ["fpi", "tpi"]


@pytest.mark.parametrize(
    ("name", "diameter_m", "idle_knm", "band", "regular"),
    [
        ("A", 7, 180, (0.35, 0.57), [473, 464]),
        ("B", 10, 400, (0.45, 0.57), [546, 556]),
        ("C", 9, 220, (0.53, 0.63), [491, 469]),
    ],
)
def test_the_published_counts_of_regular_strokes(
    field_data, name, diameter_m, idle_knm, band, regular
):
    machine = Machine(
        name, diameter_m=diameter_m, cutter_diameter_mm=482.6, idle_torque_knm=idle_knm
    )
    workbook = CalamineWorkbook.from_path(field_data / "ngi-strokes" / f"TBM_{name}.xlsx")
    rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()[1:]
    counts = []
    for at in (3, 7):  # penetration, thrust and torque by mean, then by median
        ratios = [
            indices(machine, r[at + 1], 1000 * r[at + 2], r[at])["torque_ratio"] for r in rows
        ]
        counts.append(sum(band[0] <= ratio <= band[1] for ratio in ratios))
    assert counts == regular


@pytest.mark.parametrize("penetration_mm_rev", [1e-30, 1e6])
def test_a_penetration_that_no_cutter_makes_has_no_torque_ratio(penetration_mm_rev):
    machine = Machine("x", diameter_m=7.93, cutter_diameter_mm=482.6)
    assert math.isnan(indices(machine, 14000, 2500, penetration_mm_rev)["torque_ratio"])

"""Mapping and tenders as they are laid out on site."""

import pytest

from edge_runtime.common.errors import UserError
from edge_runtime.site.baseline import load_baseline
from tests.support.logs import write, write_site
from trainer.rock.reading import read_baseline, read_rock_files

PLAIN = [(2000, 2100, "II"), (2100, 2300, "IV")]
SHARED = [(2000, 2100, "II"), (2100, 2300, (("II", 0.9), ("IV", 0.1)))]


def labels(tmp_path, table, toml="", key="rock_class"):
    path = write(tmp_path / "rock.csv", table.replace("|", "\n"))
    rock = read_rock_files([path], write_site(tmp_path / "site", toml))
    assert not rock.left_out
    return sorted((x.from_m, x.to_m, x.shares or x.value) for x in rock.labels[key])


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("起讫里程,长度(m),围岩分类|DK2+000～DK2+100,100,Ⅱ级|DK2+100～DK2+300,200,Ⅳ级", PLAIN),
        ("Chainage,Class|Ch. 2000 - 2100,II|Ch. 2+100 to 2+300,Class IV - Poor rock", PLAIN),
        ("From,To,Class|Ch. 2+000,Ch. 2+100,II|Ch. 2+100,Ch. 2+300,IV", PLAIN),
        ("FROM (M),LENGTH (M),CLASS|2000,100,II|2100,200,IV", PLAIN),
        ("From,To,Class,Length|2000,2100,II,100|2100,2300,II,180|,,IV,20", SHARED),
        ("桩号,Ⅱ类(m),Ⅳ类(m)|2+000~2+100,100,0|2+100~2+300,180,20", SHARED),
        ("From,To,% II,% IV|2000,2100,100,|2100,2300,90,10", SHARED),
        ("From,To,Class|CH 2000,CH 2100,II|CH 2100,CH 2300,IV", PLAIN),
        ("From,To,II,III,IV|2000,2100,x,,|2100,2300,,,✓", PLAIN),
        ("From,To,Class|2000,2100,ll|2100,2300,lV", PLAIN),
        ("Probe hole,From,To,Class|P1,2000,2100,II|P2,2100,2300,IV", PLAIN),
        ("TBM,From,To,Class|A,2000,2100,II|B,2100,2300,IV", PLAIN),
    ],
)
def test_classes(tmp_path, table, expected):
    assert labels(tmp_path, table) == expected


@pytest.mark.parametrize(
    "table",
    [
        "Hole ID,From (m),To (m),Class|BH-1,0,12,II|BH-1,12,40,IV",
        "Borehole,Chainage,From,To,RMR|BH-1,2+050,85,92,70",
        "钻孔编号,起,止,围岩类别|ZK1,0,12,Ⅱ",
        "Sample,Depth (m),,UCS|,From,To,|a,10,10.3,55",
    ],
)
def test_depths_in_a_hole_are_no_chainages(tmp_path, table):
    with pytest.raises(UserError, match="seems to be a depth in a hole"):
        labels(tmp_path, table)


@pytest.mark.parametrize(
    ("heading", "toml"),
    [("Chainage from,Chainage to", ""), ("From,To", '[rock]\nfrom = "From"\nto = "To"')],
)
def test_a_holes_chainages_may_be_small(tmp_path, heading, toml):
    assert labels(tmp_path, f"Hole,{heading},Class|P1,0,30,II", toml) == [(0, 30, "II")]


@pytest.mark.parametrize(("heading", "is_read"), [("UCS", False), ("UCS (MPa)", True)])
def test_points_towards_rmr_are_no_strength(tmp_path, heading, is_read):
    table = f"Chainage,{heading},RMR\n2000,12,69\n2010,7,52\n2020,4,32"
    rock = read_rock_files([write(tmp_path / "rock.csv", table)], write_site(tmp_path / "site"))
    assert ("ucs_mpa" in rock.labels) == is_read == (not rock.unused_columns)


@pytest.mark.parametrize(
    "headings",
    ["设计围岩类别,实际围岩类别", "Class (predicted),Class (as built)", "Design class,Class"],
)
def test_one_table_may_hold_the_tender_and_the_mapping(tmp_path, headings):
    assert labels(tmp_path, f"From,To,{headings}|2000,2100,III,II|2100,2300,III,IV") == PLAIN
    tender = read_baseline(tmp_path / "rock.csv", write_site(tmp_path / "site"))
    assert {stretch.rock_class for stretch in tender} == {"III"}


def test_the_machine_too_takes_no_row_of_the_tender_for_its_header(tmp_path):
    site = write_site(tmp_path / "site")
    write(tmp_path / "site/baseline.csv", "From,To,Class\nCH 2000,CH 2100,II\nCH 2100,CH 2300,IV")
    assert [(one.from_m, one.to_m, one.rock_class) for one in load_baseline(site)] == PLAIN


def test_a_strength_with_its_spread(tmp_path):
    table = "桩号,饱和单轴抗压强度/MPa|2+010,120 ± 15|2+020,45 (30-60)"
    assert labels(tmp_path, table, key="ucs_mpa") == [(2010, 2010, 120), (2020, 2020, 45)]


def test_two_tubes_are_not_merged(tmp_path):
    table = "Tunnel,From,To,Class|North,2000,2100,II|,2100,2300,IV|South,2020,2060,V"
    with pytest.raises(UserError, match='"Tunnel" has "North" and "South"'):
        labels(tmp_path, table)
    assert labels(tmp_path, table, '[log]\nonly = { Tunnel = "North" }') == PLAIN

"""Mapping and tenders as they are laid out on site."""

import pytest

from edge_runtime.common.errors import UserError
from tests.support.logs import write, write_site
from trainer.rock.reading import read_rock_files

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
        ("TBM,From,To,Class|A,2000,2100,II|B,2100,2300,IV", PLAIN),
    ],
)
def test_classes(tmp_path, table, expected):
    assert labels(tmp_path, table) == expected


def test_a_strength_with_its_spread(tmp_path):
    table = "桩号,饱和单轴抗压强度/MPa|2+010,120 ± 15|2+020,45 (30-60)"
    assert labels(tmp_path, table, key="ucs_mpa") == [(2010, 2010, 120), (2020, 2020, 45)]


def test_two_tubes_are_not_merged(tmp_path):
    table = "Tunnel,From,To,Class|North,2000,2100,II|,2100,2300,IV|South,2020,2060,V"
    with pytest.raises(UserError, match='"Tunnel" has "North" and "South"'):
        labels(tmp_path, table)
    assert labels(tmp_path, table, '[log]\nonly = { Tunnel = "North" }') == PLAIN

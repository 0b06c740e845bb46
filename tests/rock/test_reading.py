import math

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.common.errors import UserError
from edge_runtime.common.numbers import read_number
from edge_runtime.site.rock_table import read_chainage, read_class
from tests.support.logs import read, write, write_site
from trainer.rock.cells import read_range
from trainer.rock.reading import read_rock_files


@pytest.mark.parametrize(
    ("cell", "metres"),
    [
        *(("SL10+560", 10560), ("SL 10 + 560", 10560), ("DK13+18", 13018)),
        *(
            ("DyK1013+184.2", 1013184.2),
            ("Ｋ１＋００５，５", 1005.5),
            ("-0+120", -120),
            ("12.5 m", 12.5),
        ),
    ],
)
def test_chainages(cell, metres):
    assert read_chainage(cell) == metres


@given(
    st.sampled_from(["", "K", "DK ", "DyK"]), st.sampled_from(["+", " + "]), st.integers(0, 10**8)
)
def test_any_chainage_in_kilometres_and_metres(prefix, plus, centimetres):
    kilometres, rest = divmod(centimetres, 100_000)
    assert read_chainage(f"{prefix}{kilometres}{plus}{rest / 100}") == centimetres / 100


@given(st.integers(-(10**10), 10**10), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_grouped_number(thousandths, marks):
    text = f"{thousandths / 1000:,.3f}".translate(str.maketrans(",.", marks))
    assert read_number(text, marks[1]) == thousandths / 1000


@pytest.mark.parametrize(
    ("cells", "name"),
    [
        (
            ["3", "3.0", "III", "iii", "Ⅲ", "Ⅲb", "IIIa", "Ⅲ级", "三类", "Class 3", "III-1", "3b"],
            "III",
        ),
        (["Ⅳ偏好", "Ⅳ偏差", "ＩＶ", "IV (poor)", "IV."], "IV"),
    ],
)
def test_classes(cells, name):
    assert {read_class(cell) for cell in cells} == {(name, name)}


@pytest.mark.parametrize(
    "cell", ["III-IV", "Ⅲ～Ⅳ", "III/IV", "3-4", "3.5", "Ⅲ至Ⅳ", "IV-III", "Ⅲb-Ⅳ级", "III to IV"]
)
def test_a_class_between_two(cell):
    assert read_class(cell) == ("III", "IV")


@pytest.mark.parametrize(
    ("classes", "cell", "ends"),
    [
        ("A B C D", "b", "B B"),
        ("A B C D", "Class C", "C C"),
        ("A B C D", "B/C", "B C"),
        ("II IIIa IIIb IV", "Ⅲb", "IIIb IIIb"),
        ("II IIIa IIIb IV", "Ⅲ", "IIIa IIIb"),
        ("1 2 3 4", "3.0", "3 3"),
        ("F1-a F1-b F2", "f1-B", "F1-b F1-b"),
    ],
)
def test_a_sites_own_classes(classes, cell, ends):
    assert read_class(cell, classes.split()) == tuple(ends.split())


@pytest.mark.parametrize("cell", ["no core", "-999", "三叠系", "Ignimbrite", "VI"])
def test_what_is_no_class(cell):
    with pytest.raises(ValueError, match="class"):
        read_class(cell)


@pytest.fixture
def site(tmp_path):
    return write_site(tmp_path)


def rock(tmp_path, site, text, encoding="utf-8"):
    return read_rock_files([write(tmp_path / "rock.csv", text, encoding)], site)


def values(log, target):
    return [(label.from_m, label.to_m, label.value) for label in log.labels[target]]


def left_out_rows(log):
    return sorted({int(out.place.rpartition(" ")[2]) for out in log.left_out})


def test_bad_values_are_left_out_by_row_and_the_rest_is_kept(tmp_path, site):
    log = rock(
        tmp_path,
        site,
        "Core tests\nChainage;UCS (MPa);jf_per_m\n1+201;120,5;3\n1+201;98 MPa;\n\n"
        "1202;>250;0\n1203;80-100;\n1204;no core;\nportal;70;\n1205;-999;\n;60;\n1206\n",
    )
    assert values(log, "ucs_mpa") == [
        (1201, 1201, 120.5),
        (1201, 1201, 98),
        (1202, 1202, 250),
        (1203, 1203, 90),
    ]
    assert [(x.between, x.weight) for x in log.labels["ucs_mpa"][1:]] == [
        (None, 1),
        ((250, math.inf), 0.5),
        ((80, 100), 0.5),
    ]
    assert values(log, "jf_per_m") == [(1201, 1201, 3), (1202, 1202, 0)]
    assert left_out_rows(log) == [8, 9, 10, 11]
    assert 'row 8: left out: "no core"' in log.all_findings()[0].text


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-16"])
def test_intervals_run_either_way_and_disputed_ground_goes(tmp_path, site, encoding):
    text = "from,to,rock_class\n-,-,\n10,0,Ⅲ\n10,20,Ⅳ偏好\n30,50,Ⅱ\n45,60,Ⅴ\n"
    text += "70,80,2\n75,90,II\n95,,I\n"
    log = rock(tmp_path, site, text, encoding)
    assert values(log, "rock_class") == [
        (0, 10, "III"),
        (10, 20, "IV"),
        (30, 45, "II"),
        (50, 60, "V"),
        (70, 75, "II"),
        (75, 90, "II"),
    ]
    assert left_out_rows(log) == [5, 6, 9]


def test_samples_outside_the_drive(tmp_path):
    site = write_site(tmp_path, '[log]\nrows = "windows"')
    rings = "chainage,thrust,torque,rpm,speed\n" + "".join(
        f"{1200 + ring},{15000 + ring},{2900 + ring},6.8,{65 + ring}\n" for ring in range(4)
    )
    metres = read(site, write(tmp_path / "log.csv", rings)).metres
    log = rock(tmp_path, site, "chainage,ucs_mpa\n1201.2,90\n5000,80\n").within(metres)
    assert (values(log, "ucs_mpa"), left_out_rows(log)) == ([(1201.2, 1201.2, 90)], [3])
    with pytest.raises(UserError, match="so is every other row"):
        rock(tmp_path, site, "chainage,ucs_mpa\n1.2012,90\n").within(metres)


def test_a_workbook_with_merged_cells_and_a_further_target(tmp_path):
    site = write_site(tmp_path, '[rock]\nrock_class = "等级"\ntargets = { cai = "Cerchar" }')
    with xlsxwriter.Workbook(tmp_path / "rock.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["from", "to", "Cerchar", "等级"], [0, 5, 1.234], [5, 9]]):
            sheet.write_row(number + 2, 1, row)
        sheet.merge_range(3, 4, 4, 4, "Ⅴ")
    log = read_rock_files([tmp_path / "rock.xlsx"], site)
    assert values(log, "rock_class") == [(0, 5, "V"), (5, 9, "V")]
    assert values(log, "cai") == [(0, 5, 1.234)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("chainage,ucs_mpa\n10,no core\n", "no usable row"),
        ("chainge,ucs_mpa\n10,50\n", 'nearest names are "chainge"'),
        ("chainage,strength\n10,50\n", "nor any other rock property"),
        ("chainage,UCS [psi]\n10,500\n", "is in psi"),
        ("chainage,ucs_mpa\nkm,MPa\n10,50\n", "is in km"),
        ("chainage,ucs_mpa\n10,95000\n20,81000\n30,90\n", "nor is most of that column"),
        ("chainage;ucs_mpa\n12.345;90\n", "thousands"),
        ("chainage,ucs_mpa,ucs_mpa\n10,50,60\n", "twice"),
    ],
)
def test_a_doubt_about_a_whole_column_is_refused(tmp_path, site, text, cause):
    with pytest.raises(UserError, match=cause):
        rock(tmp_path, site, text)


def test_a_sheet_that_would_not_fit_in_memory_is_refused(tmp_path, site):
    with xlsxwriter.Workbook(tmp_path / "rock.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["chainage", "ucs_mpa"])
        sheet.write(800_000, 9, 1)
    with pytest.raises(UserError, match="800,001 rows by 10 columns"):
        read_rock_files([tmp_path / "rock.xlsx"], site)


@pytest.mark.parametrize(
    ("classes", "kept", "told"),
    [
        ("II III Ill IV", "II III IV", 'row 4: left out: "Ill" in rock_class is none of'),
        ("soft hard Soft IV", "IV soft hard soft", 'classes = ["IV", "hard", "soft"]'),
    ],
)
def test_names_that_are_not_the_sites_classes_are_told(tmp_path, site, classes, kept, told):
    rows = "".join(f"{10 * row},{name}\n" for row, name in enumerate(classes.split()))
    log = rock(tmp_path, site, f"chainage,rock_class\n{rows}")
    assert [label.value for label in log.labels["rock_class"]] == kept.split()
    assert [told in finding.text for finding in log.all_findings()] == [True]


@pytest.mark.parametrize(
    ("cell", "ends"),
    [
        ("80–100 MPa", (80, 100)),
        ("80 to 100", (80, 100)),
        ("80～100", (80, 100)),
        ("≥ 250", (250, math.inf)),
        ("<25", (-math.inf, 25)),
        ("~90", (90, 90)),
        ("1e-1", (0.1, 0.1)),
    ],
)
def test_ranges(cell, ends):
    assert read_range(cell, ".", "MPa") == ends


@pytest.mark.parametrize("cell", ["100-80", "2027-05-10", "80/100", ">", "80-many"])
def test_what_is_no_range(cell):
    with pytest.raises(ValueError):
        read_range(cell, ".")


def test_lithology_is_carried_and_other_columns_are_listed(tmp_path, site):
    log = rock(
        tmp_path, site, "from,to,岩性,围岩等级,Water,Empty\n0,9,granite,II,dry,\n9,20,Granite,,,\n"
    )
    assert [(x.to_m, x.value) for x in log.lithology] == [(9, "granite"), (20, "granite")]
    assert list(log.labels) == ["rock_class"]
    assert "not used: Water." in log.all_findings()[0].text


def test_a_percentage_keeps_to_its_range(tmp_path):
    site = write_site(tmp_path, '[rock]\ntargets = { quality = "RQD" }')
    log = rock(tmp_path, site, "chainage,RQD\n1,85 %\n2,0\n3,120\n")
    assert (values(log, "quality"), left_out_rows(log)) == ([(1, 1, 85), (2, 2, 0)], [4])


def test_each_kind_of_row_that_is_left_out_is_told_once(tmp_path, site):
    rows = "".join(f"{n},core {n} lost\n" for n in range(30))
    log = rock(tmp_path, site, f"chainage,ucs_mpa\n40,80\n{rows}portal,70\n")
    lost, unplaced = (finding.text for finding in log.all_findings())
    assert "row 3: left out" in lost
    assert lost.endswith("Likewise 29 more.")
    assert "portal" in unplaced


def test_a_mapping_may_have_these_plain_headings(tmp_path, site):
    log = rock(tmp_path, site, "Start chainage,End chainage,Class\n10,20,III\n")
    assert values(log, "rock_class") == [(10, 20, "III")]


@pytest.mark.parametrize(
    "text",
    [
        "begin,end,class\n2000,2150,II\n2150,2400,IV\n",
        "Ch. From,Ch. To,Rock Mass Class\n2000,2150,II\n2150,2400,IV\n",
        "From,To,Q-Value\n2000,2150,15\n2150,2400,2\n",
        "Start Sta. (m),End Sta. (m),RMR (avg)\n2000,2150,70\n2150,2400,30\n",
        "PK inicio;PK fin;Clase\n2+000;2+150;II\n2+150;2+400;IV\n",
        "Chainage,Start,End,Class\n2000 to 2150,2025-01-03,2025-01-09,II\n2400-2150,,,IV\n",
        "Chainage,Start,End,Class\n2000-2150,1,100,II\n2150-2400,101,266,IV\n",
        "Chainage,,Class\nFrom,To,\n2000,2150,II\n2150,2400,IV\n",
        "from,to,RMR,,\n,,min,mean,max\n2000,2150,55,70,85\n2150,2400,18,30,42\n",
        "from,to,RMR,,\n,,min,mean,max\nm,m,-,-,-\n2000,2150,55,70,85\n2150,2400,18,30,42\n",
        "from,to,RMR_min,RMR_mean,RMR_max\n2000,2150,55,70,85\n2150,2400,18,30,42\n",
        "from,to,RMR min,RMR max\n2000,2150,62,75\n2150,2400,30,\n",
    ],
)
def test_usual_layouts_need_no_column_named(tmp_path, text):
    log = rock(tmp_path, write_site(tmp_path), text)
    found = [(x.from_m, x.to_m, x.shown) for x in log.labels["rock_class"]]
    assert (found, log.left_out) == ([(2000, 2150, "II"), (2150, 2400, "IV")], [])

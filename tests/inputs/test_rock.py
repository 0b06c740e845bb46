import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.common.errors import UserError
from tests.support.logs import as_text, read, write, write_site
from tests.support.machine import site_of
from trainer.files.numbers import read_number
from trainer.rock.cells import read_chainage, read_class
from trainer.rock.reading import read_rock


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
        (["Very poor"], "Very poor"),
        (["Ignimbrite "], "Ignimbrite"),
        (["三叠系"], "三叠系"),
    ],
)
def test_classes(cells, name):
    assert {read_class(cell) for cell in cells} == {name}


@pytest.mark.parametrize(
    "cell", ["III-IV", "Ⅲ～Ⅳ", "II/III", "3-4", "3.5", "Ⅲ至Ⅳ", "no core", "-999"]
)
def test_what_is_no_class(cell):
    with pytest.raises(ValueError, match="class"):
        read_class(cell)


def rock(tmp_path, site, text, encoding="utf-8"):
    return read_rock(write(tmp_path / "rock.csv", text, encoding), site)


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
    assert values(log, "ucs_mpa") == [(1201, 1201, 120.5), (1201, 1201, 98)]
    assert values(log, "jf_per_m") == [(1201, 1201, 3), (1202, 1202, 0)]
    assert left_out_rows(log) == [6, 7, 8, 9, 10, 11]
    assert 'row 6: left out: ">250"' in log.all_findings()[0].text


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-16"])
def test_intervals_run_either_way_and_contradictions_go(tmp_path, site, encoding):
    text = "from,to,rock_class\n-,-,\n10,0,Ⅲ\n10,20,Ⅳ偏好\n30,50,Ⅱ\n45,60,Ⅴ\n"
    text += "70,80,2\n75,90,II\n95,,I\n"
    log = rock(tmp_path, site, text, encoding)
    assert values(log, "rock_class") == [
        (0, 10, "III"),
        (10, 20, "IV"),
        (70, 80, "II"),
        (75, 90, "II"),
    ]
    assert left_out_rows(log) == [5, 6, 9]


def test_samples_outside_the_drive(tmp_path, site, rows):
    metres = read(site, write(tmp_path / "log.csv", as_text(rows))).metres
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
    log = read_rock(tmp_path / "rock.xlsx", site)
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
        read_rock(tmp_path / "rock.xlsx", site)


@pytest.mark.parametrize(
    ("classes", "told"),
    [("II III Ill IV", 1), ("II III III IV", 0), ("soft hard soft IV", 0)],
)
def test_a_stray_name_among_roman_classes_is_told(tmp_path, classes, told):
    rows = "".join(f"{10 * row},{name}\n" for row, name in enumerate(classes.split()))
    (tmp_path / "rock.csv").write_text(f"chainage,rock_class\n{rows}")
    findings = read_rock(tmp_path / "rock.csv", site_of()).all_findings()
    assert [('row 4: the class "Ill"' in finding.text) for finding in findings] == [True] * told

import csv

import pytest
from python_calamine import CalamineWorkbook

from edge_runtime.common.text import encoding_of
from edge_runtime.models.estimate import Estimate, Interval, Withheld
from edge_runtime.store.metre_table import MetreTable
from tests.support.logs import as_text, read, write
from trainer.files.writing import write_table


def test_a_row_with_an_estimate(tmp_path, site, rows):
    metre = read(site, write(tmp_path / "log.csv", as_text(rows))).metres[1]
    estimate = Estimate(
        7,
        familiar=False,
        numbers={"cai": Interval(2.0, 1.0, 3.0)},
        withheld={"ucs_mpa": Withheld("high_friction", "The shield is squeezed.")},
    )
    table = MetreTable("Asia/Shanghai", ["cai"])
    row = dict(zip(table.columns, table.row(metre, estimate), strict=True))
    assert table.columns[:5] == ["chainage_m", "from_m", "to_m", "complete", "samples"]
    assert [row[n] for n in ("model", "familiar", "cai_low", "ucs_mpa", "fpi")] == [
        7,
        0,
        1,
        None,
        None,
    ]
    assert row["ucs_mpa_withheld"] == "The shield is squeezed."
    assert f"{row['start_time']:%d %H}" == "15 07"


def test_text_stays_text_in_excel(tmp_path):
    columns, rows = ["=1+1", "围岩"], [["@SUM(A1)", -2.5], [" -x", None]]
    write_table(tmp_path / "t.csv", columns, rows)
    text = (tmp_path / "t.csv").read_text("utf-8")
    assert list(csv.reader(text.splitlines())) == [
        ["\ufeff'=1+1", "围岩"],
        ["'@SUM(A1)", "-2.5"],
        ["' -x", ""],
    ]
    write_table(tmp_path / "t.xlsx", columns, rows)
    sheet = CalamineWorkbook.from_path(tmp_path / "t.xlsx").get_sheet_by_index(
        0, load_merged_cells=False
    )
    assert sheet.to_python() == [columns, rows[0], [" -x", ""]]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_failed_write_keeps_the_old_table(tmp_path, name):
    old = write(tmp_path / name, "old")
    with pytest.raises(ZeroDivisionError):
        write_table(old, ["a"], ([1 / n] for n in (1, 0)))
    assert (old.read_text(), len(list(tmp_path.iterdir()))) == ("old", 1)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('name = "Bafo 👩‍🔧 ✅"\nrock_class = "围岩"', "utf-8"),
        ("name,role\nⅢ,≥250 ± 3 €™ Ω", "utf-8"),
        ('[machine]\nname = "引松"', "gbk"),
        ("name,role,unit\n总推进力,thrust,kN\n", "gbk"),
        ("name,role,unit\nÖldruck,,bar\nTemp,,°C\n", "cp1252"),
        ("name,role,unit\n推力,thrust,kN\n", "utf-16"),
    ],
)
def test_the_encoding_of_short_site_files(text, encoding):
    data = text.encode(encoding)
    assert data.decode(encoding_of(data)) == text

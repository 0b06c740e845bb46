"""A log as people save it gives the same metres as a clean one, or a message with the cause."""

import gzip
import zipfile

import polars as pl
import pytest
import xlsxwriter

from edge_runtime.common.errors import UserError
from edge_runtime.common.header import MAX_COLUMNS
from tests.support.logs import CHANNELS, HEADER, as_text, figures, read, said, write, write_site
from trainer.files.text import MAX_LINE_BYTES

UNITS = ["", "m", "mm", "kN", "kNm", "1/min", "mm/min", "mm/rev", "°C"]


def german(value):
    return f"{value:,.4f}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "tabs": lambda rows: as_text(rows, separator="\t"),
    "bars": lambda rows: as_text(rows, separator="|"),
    "spaces": lambda rows: as_text(rows, separator="  ", time=lambda t: t.isoformat()),
    "decimal commas": lambda r: as_text(
        r, separator=";", number=lambda v: str(v).replace(".", ",")
    ),
    "thousands points": lambda rows: as_text(rows, separator=";", number=german),
    "quoted thousands": lambda rows: as_text(rows, number=lambda v: f'"{v:,.4f}"'),
    "padded": lambda rows: as_text(rows, separator=" , "),
    "windows line ends": lambda rows: as_text(rows, end="\r\n"),
    "old mac line ends": lambda rows: as_text(rows, end="\r"),
    "doubled line ends": lambda rows: as_text(rows, end="\r\r\n"),
    "trailing separator": lambda rows: as_text(rows, end=",\n"),
    "title": lambda rows: "Report of the drive, thrust and torque\nsep=,\n\n" + as_text(rows),
    "units row": lambda rows: as_text([UNITS, *rows]),
    "units in names": lambda r: as_text(
        r, ["time", *map("{} [{}]".format, HEADER[1:-1], UNITS[1:]), "oil"]
    ),
    "case and width": lambda r: as_text(r, [" TIME", "Ｃｈａｉｎａｇｅ", "St roke", *HEADER[3:]]),
    "other order": lambda rows: as_text([row[::-1] for row in rows], HEADER[::-1]),
    "unnamed last field": lambda rows: as_text([[*row, 7.0] for row in rows]),
    "text column": lambda r: as_text([['"a, ""b""\nc"', *row] for row in r], ["remark", *HEADER]),
    "stray quote": lambda r: as_text([['12" pipe', *row] for row in r], ["remark", *HEADER]),
    "empty rows": lambda rows: as_text([*rows[:500], [], [""] * 9, *rows[500:], []]),
    "no last line end": lambda rows: as_text(rows).rstrip(),
    "cut-off last line": lambda rows: as_text(rows) + "2024-03-15 09:00:00,1203.6,20.0,15",
    "zeros after a power cut": lambda rows: as_text(rows) + "\0" * 4000,
    "header again": lambda rows: as_text(rows[:900]) + as_text(rows[900:]),
    "other columns midway": lambda rows: (
        as_text(rows[:900]) + as_text([[1.0, *row] for row in rows[900:]], ["new", *HEADER])
    ),
    "totals": lambda rows: as_text([*rows, ["Total", *[9.0] * 8]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(tmp_path, site, rows, clean, form):
    assert figures(read(site, write(tmp_path / "log.txt", FORMS[form](rows)))) == clean


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        *((e, ("总推进力", "油温")) for e in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gbk")),
        ("cp1252", ("thrust", "oil °C")),
        ("cp1252", ("Vorschubkraft", "Öltemperatur")),
        ("cp1251", ("Усилие подачи", "Температура масла")),
    ],
)
def test_encodings(tmp_path, rows, clean, encoding, names):
    channels = CHANNELS.replace("thrust,thrust", f"{names[0]},thrust").replace("oil", names[1])
    text = as_text(rows, [*HEADER[:3], names[0], *HEADER[4:-1], names[1]])
    site = write_site(tmp_path, channels=channels)
    assert figures(read(site, write(tmp_path / "log.csv", text, encoding))) == clean


def test_the_site_can_force_an_encoding(tmp_path, rows, clean):
    site = write_site(tmp_path, '[log]\nencoding = "shift_jis"', CHANNELS.replace("oil", "油温"))
    text = as_text(rows, [*HEADER[:-1], "油温"])
    assert figures(read(site, write(tmp_path / "log.csv", text, "shift_jis"))) == clean


def test_containers(tmp_path, site, rows, clean):
    text = as_text(rows).encode()
    write(tmp_path / "log.csv.gz", gzip.compress(text))
    with zipfile.ZipFile(tmp_path / "log.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("b/late.csv.gz", gzip.compress(as_text(rows[700:]).encode()))
        archive.writestr("early.CSV", as_text(rows[:800]))
        archive.writestr("__MACOSX/._early.csv", b"\0\5\26\7")
    pl.DataFrame(rows, HEADER, orient="row").write_parquet(tmp_path / "log [1].parquet")
    with xlsxwriter.Workbook(tmp_path / "log.xlsx", {"default_date_format": "d/m/yy h:mm"}) as book:
        book.add_worksheet("notes").write_row(0, 0, ["Written by", "the night shift"])
        sheet = book.add_worksheet()
        for number, row in enumerate([HEADER, *rows], start=2):
            sheet.write_row(number, 1, row)
    for name in ("log.csv.gz", "log.zip", "log [1].parquet", "log.xlsx"):
        assert figures(read(site, tmp_path / name)) == clean, name


def test_a_folder_may_hold_other_files(tmp_path, rows, clean):
    site = write_site(tmp_path)
    write(tmp_path / "2024/day.csv", as_text(rows))
    for name in ("Thumbs.db", ".DS_Store", "~$rock.xlsx", "photo.jpg"):
        write(tmp_path / name, bytes(range(256)))
    write(tmp_path / "rock.csv", "chainage,ucs_mpa\n1201.5,120\n")
    for name in ("baseline.csv", "report/ground.xlsx", "report/ground.json"):
        write(tmp_path / name, "from,to,rock_class\n1200,1300,V\n")
    write(tmp_path / "empty.csv", "")
    drive = read(site, tmp_path, labels=True)
    assert figures(drive) == clean
    assert "empty.csv: it is empty" in said(drive)
    assert [label.value for label in drive.labels.labels["ucs_mpa"]] == [120]


def test_missing_values_are_counted_and_in_no_mean(tmp_path, site, rows):
    for row, cell in zip(range(800, 810, 2), ["null", "#DIV/0!", -999.0, "", "oops"], strict=True):
        rows[row][3] = rows[row + 1][8] = cell
    drive = read(site, write(tmp_path / "log.csv", as_text(rows)))
    assert '"thrust" 5, "oil" 5' in said(drive)
    assert 'log.csv, line 810 ("oops")' in said(drive)
    assert sum(metre.stretch.removed[0] for metre in drive.metres) == 5
    assert [metre.stretch.means[8] for metre in drive.metres] == [45] * len(drive.metres)


def test_a_column_of_zeros_may_later_hold_a_fraction(tmp_path, site, rows):
    for number, row in enumerate(rows):
        row[8] = 0 if number < 1300 else 1.5
    drive = read(site, write(tmp_path / "log.csv", as_text(rows)))
    assert drive.metres[-1].stretch.means[8] == 1.5


def test_a_short_row_and_a_long_one_shift_no_column(tmp_path, site, rows):
    expected = figures(read(site, write(tmp_path / "a.csv", as_text(rows[:800] + rows[802:]))))
    del rows[800][2]
    rows[801].insert(2, 5.0)
    drive = read(site, write(tmp_path / "log.csv", as_text(rows)))
    assert figures(drive) == expected
    assert "too few fields: 2, first in" in said(drive)


def test_repeated_names_stay_apart(tmp_path, rows):
    site = write_site(tmp_path, channels=CHANNELS.replace("oil", "speed.1"))
    drive = read(site, write(tmp_path / "log.csv", as_text(rows, [*HEADER[:-1], "speed"])))
    assert drive.metres[1].stretch.means[[6, 8]] == pytest.approx([56, 45], rel=0.01)


def test_a_column_added_midway_is_blank_before(tmp_path, site, rows):
    write(tmp_path / "logs/1.csv", as_text([row[:-1] for row in rows[:1200]], HEADER[:-1]))
    write(tmp_path / "logs/2.csv", as_text(rows[1200:]))
    drive = read(site, tmp_path / "logs")
    assert [drive.metres[n].stretch.counts[8] > 0 for n in (0, -1)] == [False, True]
    assert '"oil" is missing from 1 of 2 files' in said(drive)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (
            lambda r: as_text(r, [n.replace("thrust", "trust") for n in HEADER]),
            'nearest names are "trust"',
        ),
        (
            lambda r: as_text([[u.replace("kNm", "MNm") for u in UNITS], *r]),
            "in MNm, but channels.csv",
        ),
        (lambda r: as_text(r, number=lambda v: f"{v:,}"), "do not have the header's|is not"),
        (lambda r: as_text([[*row[:3], "high", *row[4:]] for row in r]), '"high" in "thrust"'),
        (lambda r: as_text([[row[0], *[1] * 7, "1,234"] for row in r], separator=";"), "thousands"),
        (lambda r: as_text(r, header=None), "no row of column names"),
        (lambda r: as_text([]), "no rows"),
        (lambda r: bytes(range(256)) * 99, "not text"),
        (lambda r: gzip.compress(as_text(r).encode())[:30_000], "damaged"),
        (lambda r: b"PK\3\4" + bytes(99), "damaged"),
        (lambda r: as_text(r) + "9" * 3 * MAX_LINE_BYTES, "a line is longer"),
        (lambda r: "a," * (MAX_COLUMNS + 1), "more than 10,000 columns"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, site, rows, make, cause):
    with pytest.raises(UserError, match=rf"(?s)log\.csv.*({cause})"):
        read(site, write(tmp_path / "log.csv", make(rows)))


def test_a_zip_that_unpacks_beyond_reason_is_refused_unread(tmp_path, site):
    with zipfile.ZipFile(tmp_path / "log.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log.csv", "1,2\n")
        archive.filelist[0].file_size = 2_000_000_000
    with pytest.raises(UserError, match="unpacks to over"):
        read(site, tmp_path / "log.zip")


def test_a_stray_cell_far_out_in_a_sheet_is_refused(tmp_path, site):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        sheet.write(1_000_000, 16_000, 1)
    with pytest.raises(UserError, match="Delete stray cells"):
        read(site, tmp_path / "log.xlsx")


def test_a_sheet_past_the_limit_costs_only_itself(tmp_path, site, rows, clean):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        book.add_worksheet("scratch").write(1_000_000, 16_000, 1)
        book.get_worksheet_by_name("scratch").write(0, 0, "a")
        sheet = book.add_worksheet("log")
        for number, row in enumerate([HEADER, *([str(r[0]), *r[1:]] for r in rows)]):
            sheet.write_row(number, 0, row)
    drive = read(site, tmp_path / "log.xlsx")
    assert figures(drive) == clean
    assert 'sheet "scratch": it spans 1,000,001 rows' in said(drive)

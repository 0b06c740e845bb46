"""The ground report as it is printed, and as Excel opens it."""

import re
import tomllib
import zipfile
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from string import Formatter

import polars as pl
import pytest
from python_calamine import CalamineWorkbook

from edge_runtime.store.export import write_export
from edge_runtime.store.notes import Note
from tests.reports.sites import dated_rows, rock_table, row_drive
from tests.support.browser import chromium
from tests.support.recording import record
from tests.support.runs import drive_site, short_drive
from trainer.library.report import report
from trainer.reports.ground.words import chainage

TYPED = ['=HYPERLINK("http://localhost")', "<script>document.title='run'</script>", "$a$ {b} 涌水"]
PRINTABLE_PX = {"width": 688, "height": 1020}  # A4 less the margins


@pytest.fixture(scope="module")
def page():
    with chromium() as browser:
        page = browser.new_page(viewport=PRINTABLE_PX)
        page.emulate_media(media="print")
        yield page


def fits(page, out):
    page.set_content((out / "ground.html").read_text("utf-8"))
    assert page.evaluate("document.documentElement.scrollWidth") <= PRINTABLE_PX["width"]
    for part in page.locator("#summary, .strip").all():
        assert part.bounding_box()["height"] < PRINTABLE_PX["height"]
    assert page.locator("script, [src], a").count() == 0
    return page.inner_text("body")


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_full_report_fits_a4_in_either_language(tmp_path, page, language):
    names = list("ABCDEFGHJKLM")
    site = f"regular_torque_ratio = [0.55, 0.7]\n[rock]\nclasses = {names}\nweak_from = 'H'"
    log = row_drive(tmp_path, -1, weak=range(20, 90, 7), missing=range(5, 17), site=site)
    stretches = [(15 * n, 15 * n + 15, name) for n, name in enumerate(names)]
    rock = rock_table(tmp_path / "map.csv", [*stretches, (190, 195, "?")], -1)
    baseline = rock_table(tmp_path / "tender.csv", [(0, 200, "D")], -1)
    report(
        log, site=tmp_path, rock=rock, baseline=baseline, language=language, out=tmp_path / "out"
    )
    text = fits(page, tmp_path / "out")
    assert "5+000.0 – 4+800.0" in text
    assert not re.search(r"\b(None|nan)\b", page.inner_text("#summary"))
    if language == "zh":
        page.evaluate("document.querySelector('#remarks').remove()")
        assert set(re.findall("[a-z]{4,}", page.inner_text("body"))) == set()


@pytest.mark.parametrize("language", ["en", "zh"])
def test_page_one_holds_all_that_it_can_be_asked_to_say(tmp_path, page, language):
    log = dated_rows(tmp_path, datetime(2025, 3, 3), [20] * 60, site="end_chainage_m = 9000")
    rows = pl.read_csv(log)
    in_gaps = (pl.col("chainage") % 200).is_between(70, 130) & (pl.col("chainage") > 5600)
    rows.filter(~in_gaps).write_csv(log)
    stretches = [(40 * n, 40 * n + 40, ["I", "II", "III", "IV"][n % 4]) for n in range(28)]
    rock = rock_table(tmp_path / "map.csv", [*stretches, (1190, 1195, "?")])
    tender = rock_table(tmp_path / "tender.csv", [(0, 2000, "II"), (2000, 4000, "V")])
    causes = [f"2025-04-10 {n:02}:10,2025-04-10 {n:02}:50,{n} {'cause ' * 8}" for n in range(20)]
    (stops := tmp_path / "stops.csv").write_text("\n".join(["start,end,cause", *causes]))
    period = {"from_": "2025-04-07", "to": "2025-04-26", "language": language}
    found = report(
        log, site=tmp_path, rock=rock, baseline=tender, stops=stops, out=tmp_path, **period
    )
    fits(page, tmp_path)
    assert found["shared_m"] == 2 * 60 + 8
    assert all(found["forecast"][name] in page.inner_text("#summary") for name in ("p10", "p90"))


def test_a_period_with_no_boring_and_a_log_with_no_time_print(tmp_path, page):
    log = row_drive(tmp_path, missing=range(20, 60))
    report(log, site=tmp_path, from_="2025-03-18", to="2025-03-18", out=tmp_path / "idle")
    text = fits(page, tmp_path / "idle")
    assert "82.0 m, bored unrecorded at some time between 2025-03-17 19:00 and" in text
    assert "Not known" in text and "Nothing was bored" not in text
    report(row_drive(tmp_path, timed=False), site=tmp_path, out=tmp_path / "untimed")
    text = fits(page, tmp_path / "untimed")
    assert "The logs have no dates" in text
    assert "No class\t200.0" in text


def test_typed_text_stays_text_and_figures_are_numbers(tmp_path, page):
    site, out = drive_site(tmp_path / "site"), tmp_path / "out"
    time_s, values = short_drive()
    notes = [Note("remark", 101, 101, text=text, time_s=time_s[9]) for text in TYPED]
    record(site, tmp_path / "state", time_s, values, notes)
    write_export(tmp_path / "state", site, tmp_path / "stick")
    rock = tmp_path / "rock.csv"
    rock.write_text("from,to,rock_class,lithology\n100,102,III,<b>=1+1</b>\n")
    found = report(tmp_path / "stick", site=site.path, rock=rock, out=out)

    text = fits(page, out)
    assert all(typed in text for typed in [*TYPED, "<b>=1+1</b>"])
    book = CalamineWorkbook.from_path(out / "ground.xlsx")
    _, *rows = book.get_sheet_by_name("Notes from the cab", load_merged_cells=False).to_python()
    assert [row[-1] for row in rows] == TYPED
    assert rows[0][:2] == [datetime(2017, 7, 14, 2, 40, 10), 101]
    assert (
        book.get_sheet_by_name("Metres by day", load_merged_cells=False).to_python()[1][2]
        == found["bored_m"]
    )
    sources = book.get_sheet_by_name("Source files", load_merged_cells=False).to_python()
    assert [Path(row[0]).name for row in sources[1:3]] == ["records.tbmexport", "rock.csv"]
    with zipfile.ZipFile(out / "ground.xlsx") as parts:
        assert not any(re.search(b"<f>|<hyperlink", parts.read(name)) for name in parts.namelist())


def test_both_languages_take_the_same_values():
    words = tomllib.loads(files("trainer.reports.ground").joinpath("words.toml").read_text("utf-8"))
    for pair in (pair for section in words.values() for pair in section.values()):
        english, chinese = ({part[1] for part in Formatter().parse(text)} - {None} for text in pair)
        assert english == chinese, pair


@pytest.mark.parametrize(
    ("metres", "written"), [(12034.5, "12+034.5"), (999.96, "1+000.0"), (-7, "−0+007.0")]
)
def test_chainages_are_written_as_in_the_cab(metres, written):
    assert chainage(metres) == written

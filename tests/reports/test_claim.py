"""Days lost against the tender, on rows of 2 m whose hours are known by construction."""

import hashlib
from datetime import datetime, timedelta

import polars as pl
import pytest
from python_calamine import CalamineWorkbook

from tests.reports.sites import rock_table, row_drive
from trainer.library.report import report

START = datetime(2025, 3, 17)


def near(values):
    return pytest.approx(values, abs=1e-3)


@pytest.fixture
def claim(tmp_path):
    """48 m a day, but 12 in the class IV from 40 to 80 m, which runs from hour 20 to hour 100."""

    def made(rate="", missing=(), mapping=((40, 80, "IV"),), **options):
        log = row_drive(tmp_path, missing=missing)
        rows = pl.read_csv(log)
        steps = ((rows["chainage"] - 5000) // 2).to_list()
        times = [str(START + timedelta(hours=n + 3 * min(max(n - 20, 0), 20))) for n in steps]
        rows.with_columns(time=pl.Series(times)).write_csv(log)
        rock = rock_table(tmp_path / "map.csv", [(0, 40, "III"), *mapping, (80, 200, "III")])
        tender = tmp_path / "tender.csv"
        tender.write_text(f"from,to,rock_class,advance_m_day\n5000,5200,III,{rate}\n")
        return report(log, site=tmp_path, rock=rock, baseline=tender, **options)

    return made


@pytest.mark.parametrize(("rate", "against", "m_day"), [(20, "tender", 20), ("", "drive", 48)])
def test_days_lost_are_against_the_tenders_rate_or_else_the_drives(claim, rate, against, m_day):
    found = claim(rate)
    (row,) = found["worse_than_baseline"]
    assert (row["against"], row["against_m_day"], row["hours"]) == (against, m_day, 80)
    assert found["days_lost"] == row["days_lost"] == near(80 / 24 - 40 / m_day)
    assert not (row["began_before"] or row["goes_on"])


def test_ground_of_unknown_time_has_no_rate_and_loses_no_days(claim):
    found = claim(20, range(26, 45), [(40, 60, "IV"), (60, 80, "V")])
    partly, wholly = found["worse_than_baseline"]
    assert (partly["untimed_m"], partly["hours"], partly["advance_m_day"]) == (10, 20, None)
    assert found["days_lost"] == partly["days_lost"] == near(20 / 24 - 10 / 20)
    assert [wholly[n] for n in ("hours", "advance_m_day", "speed_mm_min", "days_lost")] == [
        None
    ] * 4
    assert [row["advance_m_day"] for row in found["classes"][2:5]] == [48, 12, None]


def test_a_period_has_its_own_hours_of_a_stretch_that_goes_on(claim):
    (row,) = claim(20, from_="2025-03-18 01:00", to="2025-03-19 01:00")["worse_than_baseline"]
    assert (row["length_m"], row["hours"], row["began_before"], row["goes_on"]) == (12, 24, 1, 1)
    assert (row["so_far_m"], row["so_far_days"]) == near((14, 29 / 24))
    standing = claim(20, from_="2025-03-18 01:00", to="2025-03-18 03:00")
    assert (standing["bored_m"], standing["days_lost"]) == near((0, 2 / 24))


def test_only_stops_that_are_not_the_grounds_are_taken_off(claim, tmp_path):
    (stops := tmp_path / "stops.csv").write_text(
        "start,end,cause\n2025-03-18 00:30,2025-03-18 03:30,Breakdown\n"
        "2025-03-18 04:30,2025-03-18 06:30,ground support\n"
    )
    found = claim(20, stops=stops)
    assert (found["other_stops_days"], found["days_lost"]) == near((3 / 24, 77 / 24 - 2))


def test_each_row_names_what_was_written_and_each_file_its_hash(claim, tmp_path):
    found = claim(mapping=[(40, 50, "III-IV"), (50, 70, "Ⅳ"), (76, 76, "V")], out=tmp_path / "out")
    told = [(r["written"], r["source"], r["points"]) for r in found["worse_than_baseline"]]
    assert told == [("III-IV; Ⅳ", "map.csv, row 3, 4", 0), ("V", "map.csv, row 5", 1)]
    assert found["worse_inferred_m"] == 10 + 9
    book = CalamineWorkbook.from_path(tmp_path / "out/ground.xlsx")
    _, *rows = book.get_sheet_by_name("Source files", load_merged_cells=False).to_python()
    paths = [
        tmp_path / n for n in ("log.csv", "map.csv", "tender.csv", "site.toml", "channels.csv")
    ]
    assert rows == [
        [str(path), path.stat().st_size, hashlib.sha256(path.read_bytes()).hexdigest()]
        for path in paths
    ]


def test_a_tenders_shares_count_by_length(tmp_path):
    tender = tmp_path / "tender.csv"
    tender.write_text("from,to,rock_class,share\n5000,5200,II,70 %\n5000,5200,IV,30 %\n")
    rock = rock_table(tmp_path / "map.csv", [(0, 100, "II"), (100, 190, "IV"), (190, 200, "V")])
    found = report(row_drive(tmp_path), site=tmp_path, rock=rock, baseline=tender)
    assert found["metres_by_class"]["baseline"] == near({"II": 140, "IV": 60})
    assert (found["worse_than_baseline_m"], found["better_than_baseline_m"]) == (10, 0)

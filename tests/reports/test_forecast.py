from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests.reports.sites import dated_rows, rock_table
from trainer.library.report import report
from trainer.reports.ground.arrival import arrival

START = datetime(2025, 3, 3)


def days_to(found, name="p50"):
    return (date.fromisoformat(found["forecast"][name]) - START.date()).days


@pytest.mark.parametrize("forward", [1, -1])
def test_an_even_drive_ends_on_its_day_and_a_walk_ahead_is_not_bored(tmp_path, forward):
    end = f"end_chainage_m = {5000 + forward * 2005}"
    log = dated_rows(tmp_path, START, [20] * 42, forward, end)
    found = report(log, site=tmp_path)
    assert [days_to(found, name) for name in ("p10", "p50", "p90")] == [100] * 3
    assert found["forecast"]["moved_days"] == {"p10": 0, "p50": 0, "p90": 0}
    walk = f"\n[boring]\nwalked = [[{5000 + forward * 1000}, {5000 + forward * 1200}]]"
    assert (
        days_to(report(dated_rows(tmp_path, START, [20] * 42, forward, end + walk), site=tmp_path))
        == 90
    )


def test_nothing_after_the_period_is_used(tmp_path):
    past, end = np.random.default_rng(0).choice([4, 20, 30], 50).tolist(), "end_chainage_m = 8000"
    to = START + timedelta(days=49.5)
    one, *others = (
        report(dated_rows(tmp_path, START, past + later, site=end), site=tmp_path, to=to)[
            "forecast"
        ]
        for later in ([], [60] * 30, [2] * 30)
    )
    assert others == [one, one]
    assert one["p10"] < one["p50"] < one["p90"]


@pytest.mark.parametrize(
    ("days", "end", "why"),
    [
        (27, "end_chainage_m = 9000", "few_weeks"),
        (30, "end_chainage_m = 5100", "reached"),
        (30, "", "no_end"),
    ],
)
def test_no_date_is_given_without_grounds(tmp_path, days, end, why):
    found = report(dated_rows(tmp_path, START, [20] * days, site=end), site=tmp_path)
    assert (found["forecast"], found["forecast_withheld"]) == (None, why)


@pytest.mark.parametrize(("ahead", "days"), [("III", 30), ("IV", 100)])
def test_the_classes_ahead_count_where_there_is_enough_mapping(tmp_path, ahead, days):
    log = dated_rows(tmp_path, START, ([20] * 10 + [6] * 10) * 3, site="end_chainage_m = 6380")
    met = [
        (260 * n + a, 260 * n + b, name)
        for n in range(3)
        for a, b, name in ((0, 200, "III"), (200, 260, "IV"))
    ]
    tender = rock_table(tmp_path / "tender.csv", [*met, (780, 2000, ahead)])
    found = report(log, site=tmp_path, baseline=tender, rock=rock_table(tmp_path / "a.csv", met))
    assert days_to(found) == pytest.approx(60 + days, abs=2)
    sparse = report(
        log, site=tmp_path, baseline=tender, rock=rock_table(tmp_path / "a.csv", met[:2])
    )
    assert not sparse["forecast"]["by_class"]
    assert days_to(sparse) == pytest.approx(60 + 600 / 13, abs=4)


def test_the_range_holds_most_dates_though_the_pace_drifts():
    rng, held = np.random.default_rng(1), []
    for _ in range(60):
        weekly_m = rng.gamma(6, 25, 150) * np.exp(np.cumsum(rng.normal(0, 0.1, 150)))
        bored_m, time_s = np.append(0, np.cumsum(weekly_m)), 7 * 86_400.0 * np.arange(151)
        end_m = 1.4 * bored_m[24]
        early, _, late = arrival(time_s[:25], bored_m[:25], end_m).days[:, -1]
        assert late / early < 3.6
        held.append(early <= np.interp(end_m, bored_m, time_s) / 86_400 - 7 * 24 <= late)
    assert np.mean(held) >= 0.7


def test_yinchuos_weeks_hold_only_their_own(field_data, tmp_path):
    folder = field_data / "yinchuo-cycles"
    (tender := tmp_path / "tender.csv").write_text("from,to,rock_class\n66200,59000,III\n")
    rows = pl.read_csv(folder / "cycles.csv", try_parse_dates=True)

    def week(first):
        last, rock = first + timedelta(days=6), folder / "rock-log.csv"
        return report(
            folder / "cycles.csv", site=folder, rock=rock, baseline=tender, from_=first, to=last
        )

    found = week(date(2020, 12, 7))
    seen = rows.filter(pl.col("Start").dt.date().is_between(date(2020, 12, 7), date(2020, 12, 13)))
    assert found["bored_m"] == pytest.approx(np.ptp(seen["Chainage"].to_numpy()))
    assert found["shared_m"] == pytest.approx(315.4 + 109.0, abs=0.1)
    (stretch,) = week(date(2021, 5, 10))["worse_than_baseline"]
    assert (stretch["hours"], stretch["began_before"], stretch["goes_on"]) == (168, 1, 1)

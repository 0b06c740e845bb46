from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from edge_runtime.common.errors import UserError
from edge_runtime.common.times import TimeReader
from tests.support.logs import (
    CHANNELS,
    HEADER,
    as_text,
    figures,
    log_rows,
    read,
    said,
    write,
    write_site,
)
from trainer.logs.logs import read_samples


def epoch(moment):
    return moment.replace(tzinfo=UTC).timestamp()


def spelt(form):
    return lambda moment: moment.strftime(form)


SPELLINGS = [
    *map(spelt, ["%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M:%S.000", "%d.%m.%Y %H:%M:%S"]),
    *map(spelt, ["%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d-%b-%y %H:%M:%S"]),
    *map(spelt, ["%Y%m%d%H%M%S", "%Y%m%d_%H%M%S", "%d.%m.%y %H:%M:%S", "%b %d %Y %H:%M:%S"]),
    lambda t: f"{t.year}年{t.month}月{t.day}日 {t.hour}:{t.minute:02}:{t.second:02}",
    lambda t: f"{t + timedelta(hours=5.5):%Y-%m-%dT%H:%M:%S}+05:30",
    lambda t: f"{t - timedelta(hours=8):%Y-%m-%d %H:%M:%S}-0800",
    lambda t: f"{epoch(t):.0f}",
    lambda t: f"{epoch(t) * 1000:.0f}",
    lambda t: f"{epoch(t) / 86400 + 25569:.8f}",
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings(tmp_path, site, rows, clean, spelling):
    assert figures(read(site, write(tmp_path / "log.csv", as_text(rows, time=spelling)))) == clean


@pytest.mark.parametrize("header", [["day", "time"], ["time", "clock"]])
def test_date_and_time_in_two_columns(tmp_path, site, rows, clean, header):
    text = as_text(rows, header + HEADER[1:], time=spelt("%Y-%m-%d,%H:%M:%S"))
    assert figures(read(site, write(tmp_path / "log.csv", text))) == clean


def test_a_bare_clock_takes_its_date_from_the_name(tmp_path, site, rows, clean):
    path = write(tmp_path / "tbm_20240314.csv", as_text(rows, time=spelt("%H:%M:%S")))
    assert figures(read(site, path)) == clean


def test_a_bare_clock_with_no_date_runs_evenly_from_midnight():
    time_s = TimeReader("Asia/Shanghai", None).seconds(["00:00:00", "00:14:59", "00:15:00"])
    assert np.diff(time_s).tolist() == [899, 1]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"])
def test_local_times_of_any_span_agree_with_the_calendar(zone):
    random, start_s = np.random.default_rng(0), epoch(datetime(2024, 1, 1))
    for first_s in start_s + 86_400 * np.arange(366):
        time_s = first_s + 600 * np.arange(random.integers(1, 400))
        local_s = [epoch(datetime.fromtimestamp(one, ZoneInfo(zone))) for one in time_s]
        assert TimeReader(zone, None).from_local(np.array(local_s)).tolist() == time_s.tolist()


def test_day_and_month_are_never_guessed(tmp_path, site):
    start = datetime(2024, 2, 1, 8)
    path = write(tmp_path / "log.csv", as_text(log_rows(start=start), time=spelt("%d/%m/%Y %X")))
    with pytest.raises(UserError, match=r'line 2: the date "01/02/2024" is ambiguous.*date_order'):
        read(site, path)
    told = write_site(tmp_path, '[log]\ndate_order = "day-first"')
    assert next(read_samples([path], told))[0][0] == epoch(start)
    assert next(read_samples([path.rename(tmp_path / "2024-02-01.csv")], site))[0][0] == epoch(
        start
    )


@pytest.mark.parametrize("form", ["%d/%m/%Y %X", "%m/%d/%Y %X"])
def test_a_midnight_tells_day_from_month(tmp_path, site, form):
    start = datetime(2024, 2, 1, 23, 30)
    path = write(tmp_path / "log.csv", as_text(log_rows(start=start), time=spelt(form)))
    assert next(read_samples([path], site))[0][0] == epoch(start)
    assert "were read" in said(read(site, path))


@pytest.mark.parametrize("start", [datetime(2024, 3, 31, 0, 30), datetime(2024, 10, 27, 0, 30)])
def test_summer_time(tmp_path, start):
    site, rows = write_site(tmp_path, 'time_zone = "Europe/Berlin"'), log_rows(start=start)

    def local(moment):
        return f"{moment.replace(tzinfo=UTC).astimezone(ZoneInfo('Europe/Berlin')):%F %X}"

    path = write(tmp_path / "log.csv", as_text(rows, time=local))
    time_s = np.concatenate([time_s for time_s, _ in read_samples([path], site)])
    assert time_s.tolist() == [epoch(row[0]) for row in rows]


def test_rows_may_share_a_second(tmp_path, site):
    rows = log_rows(1, 0.25)
    exact = write(tmp_path / "a.csv", as_text(rows, time=spelt("%F %X.%f")))
    whole = write(tmp_path / "b.csv", as_text(rows, time=spelt("%F %X")))
    assert figures(read(site, whole)) == figures(read(site, exact)) != []


def test_rows_may_come_once_a_minute_but_not_share_one(tmp_path, site, rows):
    minutes = spelt("%Y/%m/%d %H:%M")
    drive = read(site, write(tmp_path / "a.csv", as_text(log_rows(2, 60.0), time=minutes)))
    assert drive.metres[1].stretch.core[0] == pytest.approx(15_000, rel=0.03)
    for lossy in (minutes, lambda t: f"{epoch(t) * 1000:.2E}"):
        with pytest.raises(UserError, match="lost their seconds"):
            read(site, write(tmp_path / "b.csv", as_text(rows, time=lossy)))


def test_lost_seconds_are_seen_where_a_wide_logs_top_lies_within_one_minute(tmp_path, site):
    rows = [[*row, *[1234.56789012] * 300] for row in log_rows(1, 1.0)]
    header = [*HEADER, *(f"tag {n}" for n in range(300))]
    text = as_text(rows, header, time=spelt("%Y-%m-%d %H:%M:00"))
    with pytest.raises(UserError, match="lost their seconds"):
        read(site, write(tmp_path / "log.csv", text))


def test_a_time_column_need_not_be_listed(tmp_path, rows):
    site = write_site(tmp_path, channels=CHANNELS.replace("time,time,s\n", ""))
    path = write(tmp_path / "log.csv", as_text(rows, ["Timestamp", *HEADER[1:]]))
    assert next(read_samples([path], site))[0][1] == epoch(rows[1][0])

"""Files and rows in any order, overlaps, and the cache."""

import os
import random
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge_runtime.common.errors import UserError
from tests.support.logs import as_text, figures, log_rows, read, said, write, write_site
from trainer.logs import merge


@pytest.fixture(autouse=True)
def small_blocks_and_own_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(merge, "BLOCK_BYTES", 30_000)
    monkeypatch.setattr(merge, "_LEAST_BLOCK_BYTES", 5_000)
    monkeypatch.setenv("TBM_CACHE_DIR", str(tmp_path / "cache"))


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(1, 2300), max_size=4, unique=True), st.integers(0, 700), st.randoms())
def test_any_cut_into_overlapping_files(tmp_path_factory, site, rows, clean, cuts, overlap, dice):
    folder, starts = tmp_path_factory.mktemp("logs"), [0, *sorted(cuts)]
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
        write(folder / f"{dice.random()}-{start}.csv", as_text(rows[start : end + overlap]))
    assert figures(read(site, folder)) == clean


def test_one_file_fills_the_holes_of_another(tmp_path, site, rows, clean):
    first = write(tmp_path / "a.csv", as_text(rows[:600] + rows[900:]))
    drive = read(site, first, write(tmp_path / "b.csv", as_text(rows[550:950])))
    assert figures(drive) == clean
    assert "100 rows overlap" in said(drive)


DISORDERS = {
    "seconds": lambda r: [row for n in range(0, len(r), 7) for row in r[n : n + 7][::-1]],
    "newest first": lambda rows: rows[::-1],
    "shuffled": lambda rows: random.Random(1).sample(rows, len(rows)),
    "halves swapped": lambda rows: rows[1000:] + rows[:1000],
    "a stretch twice": lambda rows: rows[:1000] + rows[600:],
    "every row twice": lambda rows: [row for row in rows for _ in range(2)],
    "a wild year": lambda r: [*r[:700], [r[700][0].replace(year=2099), *r[700][1:]], *r[700:]],
}


@pytest.mark.parametrize("disorder", DISORDERS)
def test_rows_in_any_order(tmp_path, site, rows, clean, disorder):
    path = write(tmp_path / "log.csv", as_text(DISORDERS[disorder](rows)))
    assert figures(read(site, path)) == clean


@pytest.mark.parametrize("step", [timedelta(minutes=20), timedelta(days=4000)])
def test_a_clock_set_back_loses_no_row(tmp_path, site, rows, clean, step):
    for row in rows[1150:]:
        row[0] -= step
    drive = read(site, write(tmp_path / "log.csv", as_text(rows)))
    assert [row[:8] for row in figures(drive)] == [row[:8] for row in clean]
    assert "clock was set back" in said(drive)


def test_two_machines_in_one_folder_are_refused(tmp_path, site, rows):
    write(tmp_path / "logs/a.csv", as_text(rows))
    write(tmp_path / "logs/b.csv", as_text([[row[0], row[1] + 500, *row[2:]] for row in rows]))
    with pytest.raises(UserError, match="same times with different values"):
        read(site, tmp_path / "logs")


def days(folder, rows, count, overlap=0):
    for day in range(count):
        if not (path := folder / f"{day}.csv").exists():
            write(path, as_text(rows[300 * day : 300 * (day + 1) + overlap]))


def cached(site, folder):
    """The drive, how many logs were parsed for it, and a check that the cache changed nothing."""
    fresh = read(site, folder)
    drive = read(site, folder, use_cache=True)
    assert figures(drive) == figures(fresh)
    assert [s.bored_m for s in drive.slices] == [s.bored_m for s in fresh.slices]
    assert drive.findings[1:] == fresh.findings[1:]
    return drive.findings[0].details["parsed"]


@pytest.mark.parametrize(("overlap", "parsed"), [(0, 3), (40, 5)])
def test_a_retrain_parses_only_the_new_logs(tmp_path, site, overlap, parsed):
    rows, folder = log_rows(4), tmp_path / "logs"
    days(folder, rows, 12, overlap)
    assert cached(site, folder) == 12
    assert cached(site, folder) == 0
    days(folder, rows, 15, overlap)
    assert cached(site, folder) == parsed
    assert len(list(folder.iterdir())) == 15


def test_a_first_run_that_starts_again_knows_no_log_from_before(tmp_path, site, rows):
    write(tmp_path / "logs/1.csv", as_text(rows[:700]))
    write(tmp_path / "logs/2.csv", as_text(rows[700:1200]))
    write(tmp_path / "logs/3.csv", as_text(rows[1200:][::-1]))
    assert cached(site, tmp_path / "logs") == 3


def test_the_cache_is_never_stale(tmp_path, site, rows):
    folder = tmp_path / "logs"
    days(folder, rows, 7)
    cached(site, folder)
    path, before = folder / "2.csv", (folder / "2.csv").stat()
    path.write_text(path.read_text().replace(",45.0", ",47.0"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cached(site, folder) == 7
    with (folder / "6.csv").open("a") as today:
        today.write(as_text(rows[2100:], header=None))
    assert cached(site, folder) == 1
    (folder / "3.csv").unlink()
    cached(site, folder)
    assert cached(write_site(tmp_path, "[boring]\nsteady_after_s = 90"), folder) == 6


def test_a_damaged_or_unwritable_cache_only_costs_time(tmp_path, site, rows, monkeypatch):
    days(tmp_path / "logs", rows, 7)
    cached(site, tmp_path / "logs")
    for entry in (tmp_path / "cache").iterdir():
        entry.write_bytes(entry.read_bytes()[:-1] + b"?")
    assert cached(site, tmp_path / "logs") == 7
    monkeypatch.setenv("TBM_CACHE_DIR", str(tmp_path / "logs/0.csv/cache"))
    assert cached(site, tmp_path / "logs") == 7

"""Following a logger's files: each row once, with the values that the trainer reads."""

import contextlib
import errno
import math
import os
import threading
import time
import zlib
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from edge_runtime.site.config import load_site
from edge_runtime.sources.follow import in_place, log
from tests.sources.followed import FollowedFolder
from tests.support.plc import write_site
from tests.support.service import RunningService, stored_samples
from trainer.logs.logs import read_samples

CHANNELS = """\
name,role,unit
时间,time,s
推力,thrust,kN
torque,torque,kNm
rpm,rpm,rpm
speed,speed,mm/min
"""
HEADER = "时间,推力,torque,rpm,speed\n"
START_S = 1_710_458_000  # 2024-03-14 23:13:20 UTC


def lines(first, end, shift_s=0):
    """Row n has the thrust n."""
    moments = {n: datetime.fromtimestamp(START_S + n + shift_s, UTC) for n in range(first, end)}
    return "".join(f"{at:%Y-%m-%d %H:%M:%S},{n},2895.5,7,53.125\n" for n, at in moments.items())


@pytest.fixture
def rig(tmp_path):
    return FollowedFolder(tmp_path, CHANNELS)


def test_the_first_time_only_the_newest_file_is_read(rig):
    rig.write("9.csv", HEADER + lines(0, 5))
    rig.write("10.csv", HEADER + lines(5, 10), changed_s=time.time() - 60)
    rig.write("alarms.csv", "time,text\n2024-03-15 08:00:00,Belt stopped\n")
    assert rig.thrusts() == list(range(5, 10))
    assert rig.times_s == [START_S + n for n in range(5, 10)]
    assert rig.rows[0] == [START_S + 5, 5, 2895.5, 7, 53.125]


def test_a_newest_file_that_has_only_its_header_is_waited_for(rig):
    rig.write("a.csv", HEADER + lines(0, 5), changed_s=time.time() - 60)
    rig.write("b.csv", HEADER)
    assert rig.thrusts() == []
    rig.write("b.csv", lines(5, 7))
    assert rig.thrusts() == [5, 6]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_that_grows_byte_by_byte_gives_only_whole_rows(rig, encoding, line_end):
    for octet in (HEADER + lines(0, 3)).replace("\n", line_end).encode(encoding):
        rig.write("log.csv", bytes([octet]))
        rig.poll()
    assert rig.thrusts() == [0, 1, 2]
    assert [row[2:] for row in rig.rows] == [[2895.5, 7, 53.125]] * 3


@pytest.mark.parametrize("tear", [14, 25, 29])
@pytest.mark.parametrize("after", ["", "\n", "\0" * 50 + "\n"], ids=len)
def test_a_line_that_stays_torn_gives_no_row(rig, tear, after):
    rig.write("log.csv", HEADER + lines(0, 2) + lines(2, 3)[:tear] + after + lines(3, 6))
    assert rig.thrusts() == [0, 1, *[3] * bool(after), 4, 5]


def test_the_unended_line_of_a_finished_file_counts_but_for_its_last_cell(rig):
    rig.write("a.csv", HEADER + lines(0, 2)[:-3])
    assert rig.thrusts() == [0]
    rig.write("b.csv", HEADER + lines(2, 3))
    assert rig.thrusts() == [0, 1, 2]
    assert math.isnan(rig.rows[1][4])


def test_a_backlog_of_days_is_read_in_order_and_is_not_shown_as_the_present(rig):
    rig.write("03/9.csv", HEADER + lines(0, 5))
    rig.thrusts()
    rig.write("04/11.csv", HEADER + lines(3000, 3005))
    rig.write("04/10.csv", HEADER + lines(10, 3000))
    rig.write("03/9.csv", lines(5, 10))
    rig.restart()
    while rig.poll().rows:
        assert rig.last.backlog
    assert rig.thrusts() == list(range(3005))
    rig.write("04/11.csv", lines(3005, 3006))
    assert rig.poll().rows
    assert not rig.last.backlog


def test_rows_written_while_a_share_was_not_mounted_are_not_the_present(rig):
    path = rig.write("log.csv", HEADER + lines(0, 5))
    rig.thrusts()
    path.unlink()
    assert rig.poll().fault
    rig.write("log.csv", HEADER + lines(0, 10))
    assert rig.poll().backlog
    assert rig.thrusts() == list(range(10))


_STEPS = ["append", "tear", "poll", "restart", "new file", "rename", "copy", "window", "touch"]


@example(["restart", "poll", "copy", "rename"])
@example(["append", "rename", "append", "poll", "rename"])
@given(st.lists(st.sampled_from(_STEPS + ["append", "poll"] * 2), max_size=25))
def test_whatever_the_logger_does_no_row_is_lost_or_doubled(tmp_path_factory, steps):
    rig, name, end, torn = (
        FollowedFolder(tmp_path_factory.mktemp("follow"), CHANNELS),
        "0.csv",
        3,
        "",
    )
    rig.write(name, HEADER + lines(0, end))
    rig.thrusts()
    for number, step in enumerate([*steps, "append"], start=1):
        if step not in ("poll", "restart"):
            rig.write(name, torn)
            torn = ""
        if step == "new file":
            rig.write(name := f"{number}.csv", HEADER)
        elif step == "rename":
            (rig.folder / name).rename(rig.folder / f"old.csv.{number}")
            rig.write(name, HEADER)
        elif step == "copy":  # written again from the start, and seen half done
            whole = (rig.folder / name).read_bytes()
            rig.write(name, whole[: len(whole) // 2], "wb")
            rig.poll()
            rig.write(name, whole, "wb")
        elif step == "window":  # only the last few rows are kept
            rig.thrusts()
            rig.write(name, HEADER + lines(end - 2, end := end + 1), "wb")
        elif step == "touch":
            for path in rig.folder.iterdir():
                path.touch()
        elif step in ("append", "tear"):
            text, end = lines(end, end + 2), end + 2
            text, torn = (text[:-4], text[-4:]) if step == "tear" else (text, "")
            rig.write(name, text)
        else:
            rig.poll() if step == "poll" else rig.restart()
    assert rig.thrusts() == list(range(end))
    assert {row[4] for row in rig.rows} == {53.125}


def test_a_share_that_is_unmounted_and_returns_loses_nothing(rig):
    rig.write("a.csv", HEADER + lines(0, 3))
    rig.thrusts()
    rig.write("a.csv", lines(3, 6))
    away = rig.folder.rename(rig.folder.with_name("away"))
    assert rig.poll().fault.code == "folder_unreachable"
    rig.folder.mkdir()
    assert "mounted" in rig.poll().fault.text
    away.replace(rig.folder)
    assert rig.thrusts() == list(range(6))


def test_a_share_that_hangs_does_not_hold_the_poll(tmp_path, monkeypatch):
    rig, back, real = FollowedFolder(tmp_path, CHANNELS), threading.Event(), os.scandir
    rig.write("a.csv", HEADER + lines(0, 3))
    site = load_site(write_site(tmp_path / "site", CHANNELS, url=rig.site.plc.url, timeout_s=0.01))
    rig.site = site
    rig.restart()
    monkeypatch.setattr(os, "scandir", lambda path: back.wait() and real(path))
    assert [rig.poll().fault for _ in range(7)][-1].code == "folder_unreachable"
    back.set()
    while not rig.poll().rows:
        pass
    assert (len(rig.rows), rig.last.backlog) == (3, True)


def test_another_header_midway_holds_across_a_restart(rig):
    rig.write("a.csv", HEADER + lines(0, 2) + "时间;torque;推力;rpm;speed\n")
    assert rig.thrusts() == [0, 1]
    for n in (2, 3):
        rig.write("a.csv", f"2024-03-14 23:13:2{n};2895,5;{n};7;53,125\n")
        assert rig.thrusts() == list(range(n + 1))
        rig.restart()
    assert {row[2] for row in rig.rows} == {2895.5}


def test_rows_that_share_a_second_are_spread_and_one_written_twice_counts_once(rig):
    rig.write("a.csv", HEADER)
    for n in [*range(7), 6]:
        rig.write("a.csv", f"{START_S + n // 2},{n},1.5,7,53\n")
        rig.thrusts()
        rig.restart()
    assert rig.times_s == [START_S + n / 2 for n in range(7)]


def test_a_garbled_time_is_left_out_but_a_long_stop_is_not(rig):
    rig.write("a.csv", HEADER + lines(0, 2))
    for n, shift_s in ((2, 4e8), (3, 0), (4, 3e5), (5, 3e5)):
        rig.thrusts()
        rig.write("a.csv", lines(n, n + 1, shift_s))
    assert rig.thrusts() == [0, 1, 3, 4, 5]


def test_a_clock_that_is_set_back_loses_no_row(rig):
    rig.write("a.csv", HEADER + lines(0, 2) + lines(2, 4, -600))
    assert rig.thrusts() == [0, 1, 2, 3]
    rig.write("b.csv", HEADER)
    for n in range(4, 20):
        rig.write("b.csv", lines(n, n + 1, -4e8))
        rig.poll()
    assert rig.thrusts() == list(range(20))


def test_the_hour_that_summer_time_repeats_survives_a_restart(tmp_path):
    rig = FollowedFolder(tmp_path, CHANNELS, zone="Europe/Berlin")
    rig.write("a.csv", HEADER)
    for n, clock in enumerate(["01:59", "02:29", "02:59", "02:29", "02:59", "03:29"]):
        rig.restart()
        rig.write("a.csv", f"27.10.2024 {clock}:01,{n},1.5,7,53\n")
        rig.thrusts()
    assert np.diff(rig.times_s).tolist() == [1800] * 5


FORMS = {
    "semicolons": "Log of TBM 2\n\n时间;推力 [kN];TORQUE;rpm;speed;\n;kN;kNm;rpm;mm/min;\n"
    "14.03.2024 23:13:20;16.400,5;2.895;7,01;53 mm/min;\n\n14.03.2024 23:13:21;1;null;#N/A;;\n",
    "quotes": '"Time","推力","torque","rpm","speed"\n"3/14/2024 11:13:20 PM","16,400.5",1,2,off\n',
    "date and clock": "Date\t时间\t推力\ttorque\trpm\tspeed\n2024/3/14\t23:13:20\t1e4\t(5)\t7\t1\n",
    "clock alone": HEADER + "23:59:59,1,2,3,4\n00:00:00,5,6,7,8\n",
    "milliseconds": HEADER + "1710458000250,1,2,3,4\n1710458001250,5,6,7,8\n",
    "a row's quality": HEADER.replace("\n", ",Quality\n")
    + "".join(f"171045800{n},{n},2,3,4,{code}\n" for n, code in enumerate([192, 0, 192])),
    "a value's quality": HEADER.replace("rpm", "rpm,rpm quality")
    + "".join(f"171045800{n},1,2,3,{code},4\n" for n, code in enumerate(["Good", "Bad", "Good"])),
    "spaces": "时间  推力 torque rpm speed\n1710458000   1.5  2 3 4\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_numbers_and_times_are_those_that_the_trainer_reads(rig, form):
    path = rig.write("20240314.txt", FORMS[form], encoding="gbk")
    rig.poll()
    office = np.concatenate([values for _, values in read_samples([path], rig.site)])
    np.testing.assert_allclose(rig.rows, office, rtol=1e-7)
    assert rig.times_s == office[:, 0].tolist()


@pytest.mark.parametrize("date", ["03/04/2024", "04/03/2024"])
def test_the_files_own_age_tells_the_day_from_the_month(rig, date):
    noon_s = datetime(2024, 4, 3, 12, tzinfo=UTC).timestamp()
    rig.write("a.csv", f"{HEADER}{date} 12:00:00,1,2,3,4\n", changed_s=noon_s)
    assert rig.poll().times_s == [noon_s]


def test_a_date_that_reads_alike_both_ways_is_settled_by_the_next_day(rig):
    late_s = datetime(2024, 3, 3, 23, 59, 59, tzinfo=UTC).timestamp()
    rig.write("a.csv", f"{HEADER}03/03/2024 23:59:59,1,2,3,4\n")
    rig.poll()
    rig.write("a.csv", "03/04/2024 00:00:00,2,2,3,4\n")
    assert rig.poll().times_s == [late_s + 1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEADER.replace("torque", "torq") + lines(0, 2), 'nearest names are "torq"'),
        (HEADER.replace("推力", "推力 (MN)") + lines(0, 2), "in MN"),
        (HEADER + "03/04/2020 12:00:00,1,2,3,4\n", "date_order"),
        (HEADER + "12:00:00,1,2,3,4\n", "not a date and time"),
        (HEADER.replace(",", ";") + "1710458000;16.400;2;3;4\n", "thousands"),
        (HEADER + "".join(f"2024-03-14 12:0{n // 5},{n},2,3,4\n" for n in range(20)), "seconds"),
        (HEADER + lines(0, 1) + "9" * (log.PIECE_BYTES + 1), "longer than"),
    ],
    ids=len,
)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(rig, text, words):
    rig.write("a.csv", text)
    assert words in [rig.poll().fault for _ in range(20)][-1].text
    assert len(rig.rows) <= 1


_SCRAPS = [HEADER, lines(0, 1), *'1,.;"-: \n\r\0', "1e999", "9" * 30, "2024-", "nan", "24:00", "时"]


@given(st.lists(st.lists(st.sampled_from(_SCRAPS) | st.text(max_size=3)), max_size=4))
def test_rubbish_in_a_log_stops_neither_the_service_nor_the_next_file(tmp_path_factory, bursts):
    rig = FollowedFolder(tmp_path_factory.mktemp("rubbish"), CHANNELS)
    rig.write("a.csv", HEADER + f"{START_S},0,1.5,7,53\n")
    for scraps in bursts:
        rig.write("a.csv", "".join(scraps) + ",1,2,3,4\n")
        rig.poll()
        rig.restart()
    rig.write("b.csv", HEADER + lines(7, 9))
    for _ in range(4):
        rig.poll()
    assert rig.times_s[-2:] == [START_S + 7, START_S + 8]


def test_a_file_whose_name_is_in_a_code_page(rig):
    name = os.fsdecode("掘进.csv".encode("gbk"))
    rig.write(name, HEADER)
    assert b"no rows yet" in rig.poll().fault.text.encode()
    rig.write(name, lines(0, 2))
    assert rig.thrusts() == [0, 1]


def test_of_two_machines_in_one_log_the_site_must_choose_one(tmp_path):
    rows = (lines(n, n + 1).replace("\n", f",TBM {n % 2 + 1}\n") for n in range(6))
    rig = FollowedFolder(tmp_path, CHANNELS)
    rig.write("a.csv", HEADER.replace("\n", ",Machine\n") + "".join(rows))
    assert 'only = { "Machine" = "TBM 1" }' in rig.poll().fault.text
    rig = FollowedFolder(tmp_path, CHANNELS, more='[log]\nonly = { Machine = "tbm2" }')
    assert rig.thrusts() == [1, 3, 5]


def test_a_pattern_picks_one_loggers_files(tmp_path):
    rig = FollowedFolder(tmp_path, CHANNELS, "fast*.csv")
    rig.write("FAST-1.csv", HEADER + lines(0, 2))
    rig.write("slow-1.csv", HEADER + lines(50, 52))
    assert rig.thrusts() == [0, 1]


def test_probe_sees_the_last_row_of_a_long_file(rig):
    rig.write("a.csv", HEADER + lines(0, 30_000) + lines(30_000, 30_001)[:-5])
    assert rig.source.codec.decode(rig.source.latest().rows)[-1, 1] == 29_999


def test_probe_sees_the_first_row_of_a_newest_first_file(rig):
    rig.write("a.csv", HEADER + "".join(lines(n, n + 1) for n in reversed(range(1500))))
    assert rig.source.codec.decode(rig.source.latest().rows)[-1, 1] == 1499


def test_a_service_that_is_killed_in_a_backlog_stores_each_row_once(tmp_path):
    rig, state = (
        FollowedFolder(tmp_path, CHANNELS, more='[screen]\nlisten = "127.0.0.1:0"\n'),
        tmp_path / "state",
    )
    rig.write("a.csv", HEADER + lines(0, 20_000))
    with RunningService(rig.site.path, state) as service:
        service.wait_for_samples(1)
        service.kill()
        rig.write("b.csv", HEADER + lines(20_000, 20_500))
        service.start()
        service.wait_for_samples(20_500)
        service.wait_for_event("plc_no_new_rows")
        service.stop()
    assert stored_samples(state) == 20_500


@pytest.mark.parametrize("hole", [(0, 76), (23, 60), (23, 37), (5, 900)], ids=str)
@pytest.mark.parametrize("has_next_file", [False, True])
def test_zeros_that_a_share_shows_for_a_moment_are_waited_for(rig, hole, has_next_file):
    rig.write("a.csv", before := HEADER + lines(0, 2))
    rig.thrusts()
    new = bytearray(lines(2, 8).encode())
    new[slice(*hole)] = bytes(len(new[slice(*hole)]))
    rig.write("a.csv", bytes(new))
    if has_next_file:
        rig.write("b.csv", HEADER + lines(8, 10))
    assert [rig.poll().rows for _ in range(5)] == [b""] * 5
    rig.write("a.csv", before + lines(2, 8), "wb")
    assert rig.thrusts() == list(range(10 if has_next_file else 8))


@pytest.mark.parametrize("until", [21, 12], ids=["in a number", "in the time"])
def test_zeros_that_stay_join_no_two_rows_here_or_in_the_trainer(rig, until):
    text = HEADER + lines(100, 110) + lines(110, 111)[:22] + "\0" * 70 + lines(112, 200)[until:]
    path = rig.write("20240314.csv", text)
    office = np.concatenate([values for _, values in read_samples([path], rig.site)])
    assert rig.thrusts() == office[:, 1].tolist() == [*range(100, 110), *range(113, 200)]


def test_rows_that_are_all_padded_with_zeros_are_not_waited_for(rig):
    rig.write("a.csv", HEADER + lines(0, 1).replace("\n", "\0" * 20 + "\n"))
    rig.thrusts()
    rig.write("a.csv", lines(1, 2).replace("\n", "\0" * 20 + "\n"))
    assert rig.poll().rows


@pytest.fixture
def locked(monkeypatch):
    """The names of the files that a share refuses to open, as it does while Windows holds them."""
    names, real = set(), Path.open

    def opening(path, mode="r", *more, **options):
        if path.name in names and mode == "rb":
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY), str(path))
        return real(path, mode, *more, **options)

    monkeypatch.setattr(Path, "open", opening)
    return names


def test_a_locked_file_that_is_no_log_holds_nothing_up(rig, locked):
    locked.add("events.log")
    for n in range(3):
        rig.write("events.log", "started\n")
        rig.write(f"{n}.csv", HEADER + lines(n, n + 1))
        assert rig.poll().times_s == [START_S + n]


@pytest.mark.parametrize("name", ["1.csv", "2.csv"])
def test_a_log_that_is_locked_for_a_while_is_named_and_keeps_its_turn(rig, locked, name):
    rig.write("1.csv", HEADER + lines(0, 2))
    rig.thrusts()
    locked.add(name)
    rig.write("1.csv", lines(2, 4))
    rig.write("2.csv", HEADER + lines(4, 6))
    rig.write("3.csv", HEADER + lines(6, 8))
    assert f"{name} cannot be opened" in [rig.poll() for _ in range(9)][-1].fault.text
    locked.clear()
    assert rig.thrusts() == list(range(8))


def test_a_file_that_is_listed_with_a_stale_size_is_read(rig, monkeypatch):
    first, real = {}, os.scandir

    def as_at_first(entry):
        status = first.setdefault(entry.name, entry.stat())
        kind = {"is_dir": entry.is_dir, "is_file": entry.is_file}
        return SimpleNamespace(name=entry.name, path=entry.path, stat=lambda: status, **kind)

    @contextlib.contextmanager
    def stale(folder):
        with real(folder) as entries:
            yield list(map(as_at_first, entries))

    monkeypatch.setattr(os, "scandir", stale)
    for n, name in enumerate(["a.csv", "b.csv"]):
        for text in ("", HEADER, lines(2 * n, 2 * n + 1), lines(2 * n + 1, 2 * n + 2)):
            rig.write(name, text)
            rig.poll()
    assert rig.thrusts() == [0, 1, 2, 3]


def test_a_share_that_fails_to_mount_is_tried_within_systemds_start_limit(rig, monkeypatch):
    tries_s = []

    def failing(folder):
        tries_s.append(rig.now_s)
        raise OSError(errno.ENODEV, os.strerror(errno.ENODEV))  # as an automount answers

    rig.write("a.csv", HEADER + lines(0, 2))
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", failing)
        assert {rig.poll().fault.code for _ in range(30)} == {"folder_unreachable"}
    assert np.diff(tries_s).tolist() == [10, 10]
    assert rig.thrusts() == [0, 1]


@pytest.mark.parametrize("name", ["{number}.csv", "{minute}.csv"])
@pytest.mark.parametrize("mode", ["ab", "wb"])
@pytest.mark.parametrize("back_s", [60, 1800])
def test_a_file_a_minute_loses_no_row_when_the_clock_is_set_back(rig, name, mode, back_s):
    """With no chainage, and whether a name that comes again is added to or written over."""
    for number in range(8):
        shift_s = 40 - back_s * (number > 3)  # 40 s bring the start to a whole minute
        path = rig.folder / name.format(number=number, minute=number + shift_s // 60)
        header = HEADER * (mode == "wb" or not path.exists())
        rig.write(path.name, header + lines(60 * number, 60 * number + 60, shift_s), mode)
        rig.now_s += 60
        rig.catch_up()
    assert rig.thrusts() == list(range(480))


def test_old_files_that_are_copied_in_one_by_one_are_not_recorded(rig):
    rig.write("now.csv", HEADER + lines(5000, 5005))
    for n in range(30):
        rig.catch_up()
        rig.write(f"old/{n}.csv", HEADER + lines(60 * n, 60 * n + 60))
    rig.write("now.csv", lines(5005, 5006))
    assert rig.thrusts() == list(range(5000, 5006))


def test_a_newest_first_file_that_is_seen_half_written_gives_no_row_twice(rig):
    for end in range(60, 100, 3):
        whole = HEADER + "".join(reversed(lines(end - 60, end).splitlines(keepends=True)))
        for text in (whole[: len(whole) * (end > 60) // 2], whole):
            rig.write("a.csv", text, "wb")
            rig.catch_up()
        if end % 4 == 0:
            rig.restart()
    assert rig.thrusts() == list(range(99))


@pytest.mark.parametrize("order", [[3, 2, 1, 0], [2, 3, 0, 1]], ids=["newest first", "circular"])
def test_the_last_line_of_a_rewritten_file_needs_no_end(rig, order):
    rig.write("a.csv", HEADER + "".join(lines(n, n + 1) for n in order)[:-1])
    assert rig.thrusts() == [0, 1, 2, 3]
    assert {row[4] for row in rig.rows} == {53.125}


def test_the_place_that_an_earlier_release_stored_is_taken_up(rig):
    rig.write("a.csv", HEADER + lines(0, 5))
    start, line = len((HEADER + lines(0, 2)).encode()), lines(2, 3).encode()
    rig.bookmark = (
        f'{{"bookmark":[{start},{start + len(line)},{zlib.crc32(line)},0],"file_changed_s":1.0,'
        f'"time_s":{START_S + 2},"checksums":[1],"rows_before":1}}'
    )
    rig.restart()
    assert rig.thrusts() == [3, 4]


def test_a_rewritten_file_past_the_limit_is_refused(rig, monkeypatch):
    monkeypatch.setattr(in_place, "MOST_BYTES", 1000)
    rig.write("a.csv", HEADER + lines(50, 90) + lines(0, 50))
    assert "keep fewer rows" in rig.poll().fault.text

"""One table of loggers' habits. The machine that follows each and the trainer get the same rows."""

import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from tests.sources.followed import FollowedFolder
from tests.support.logs import said
from trainer.logs.drive import read_drive
from trainer.logs.logs import read_samples

CHANNELS = """\
name,role,unit
thrust,thrust,kN
torque,torque,kNm
rpm,rpm,rpm
speed,speed,mm/min
chainage,chainage,m
oil,,
"""
HEADER = "time,thrust,torque,rpm,speed,chainage,oil\n"
ZONE = "Europe/Berlin"
NOON_S = datetime(2024, 3, 14, 11, tzinfo=UTC).timestamp()
SUMMER_ENDS_S = datetime(2024, 10, 27, 1, tzinfo=UTC).timestamp()


class Row(NamedTuple):
    time_s: float  # by the logger's clock
    true_s: float
    number: int
    line: str

    def at(self, form):
        return on_the_clock(self.time_s, form)


@cache
def on_the_clock(time_s, form):
    return f"{datetime.fromtimestamp(time_s, ZoneInfo(ZONE)):{form}}"


class Logger(NamedTuple):
    files: Callable  # from the rows so far, the folder's texts by name
    rows: int = 200
    step_s: float = 1.0
    start_s: float = NOON_S
    burst: int = 7  # rows between two looks
    set_back: tuple[int, float] = (0, 0.0)  # from this row on, by so much
    keeps: int = 0  # only so many rows
    has_chainage: bool = True

    def history(self):
        for n in range(self.rows):
            true_s = self.start_s + n * self.step_s
            row = Row(true_s - self.set_back[1] * (n >= self.set_back[0]), true_s, n, "")
            along_m = f"{1200 + n * self.step_s / 1200:.4f}" * self.has_chainage
            yield row._replace(line=f"{row.at('%F %T')},{9000 + n // 3},2895,7,50,{along_m},{n}\n")


def text(rows, header=HEADER):
    return header + "".join(row.line for row in rows)


def one_file(arrange, header=HEADER):
    return lambda rows: {"log.csv": text(arrange(rows), header)}


def circular(rows, size=40):
    turn = len(rows) % size if len(rows) > size else 0
    return rows[len(rows) - turn :] + rows[-size : len(rows) - turn]


def as_s7(rows, size=40):
    """Records of one width, in a file that has its full length from the start."""
    lines = [row.line[:-1].ljust(70) + "\r\n" for row in circular(rows, size)]
    room = ["//END".ljust(70) + "\r\n"] + [" " * 70 + "\r\n"] * size
    return {"log.csv": HEADER + "".join((lines + room)[:size])}


def filling(room):
    return lambda rows: {"log.csv": (text(rows) + room * 12_000)[:12_000]}


def renumbered(rows):
    lines = (f"{n},{row.line}" for n, row in enumerate(rows[:-61:-1], start=1))
    return {"log.csv": f"No.,{HEADER}" + "".join(lines)}


def a_file_each(form, name):
    """`name` is given the file's number, the time in this form, and how often that was before."""

    def files(rows):
        groups, stamps = [], []
        for before, row in zip([None, *rows], rows, strict=False):
            if not before or before.at(f"{form}%z") != row.at(f"{form}%z"):
                groups.append((name(len(groups), row.at(form), stamps.count(row.at(form))), []))
                stamps.append(row.at(form))
            groups[-1][1].append(row)
        texts = {}
        for file, some in groups:
            texts[file] = text(some, texts.get(file, HEADER))
        return texts

    return files


def counted(number, stamp, again):
    return f"{number}.csv"


def stamped(number, stamp, again):
    return f"log {stamp}{' (2)' * again}.csv"


def appended(number, stamp, again):
    return f"log {stamp}.csv"


def late(rows):
    return [rows[n + (n % 7 == 2) - (n % 7 == 3)] for n in range(len(rows))]


def bursts_turned(rows):
    return rows[:1] + [row for n in range(0, len(rows), 7) for row in rows[n or 1 : n + 7][::-1]]


def repeating(rows):
    return rows[:105] + rows[40:105] * bool(rows[105:]) + rows[105:]


def garbled(rows):
    wild = [row._replace(line=row.line.replace("2024", "2099", 1)) for row in rows[50:51]]
    return rows[:50] + wild + rows[50:]


def with_a_copy(rows):
    return {"log.csv": text(rows)} | ({"log - Copy.csv": text(rows[:90])} if rows[100:] else {})


HOUR, MINUTE = "%d %H", "%d %H%M"
AUTUMN = {"rows": 264, "step_s": 30, "start_s": SUMMER_ENDS_S - 3720, "burst": 11}
NEAR_AUTUMN = {"rows": 210, "start_s": SUMMER_ENDS_S - 100}
SET_BACK = {"rows": 260, "step_s": 15, "burst": 5, "set_back": (128, 1800)}
LOGGERS = {
    "appends": Logger(one_file(list)),
    "keeps its last rows": Logger(one_file(lambda rows: rows[-60:]), keeps=60),
    "newest first": Logger(one_file(lambda rows: rows[::-1])),
    "newest first, row by row": Logger(one_file(lambda rows: rows[::-1]), rows=30, burst=1),
    "last rows, newest first": Logger(one_file(lambda rows: rows[:-61:-1]), keeps=60),
    "numbers them afresh": Logger(renumbered, keeps=60),
    "circular": Logger(one_file(circular), rows=210, keeps=40),
    "circular, row by row": Logger(one_file(circular), rows=90, burst=1, keeps=40),
    "an S7's data log": Logger(as_s7, rows=210, keeps=40),
    "fills blank lines": Logger(filling("\r\n")),
    "fills empty rows": Logger(filling(",,,,,,\n")),
    "fills zeros": Logger(filling("\0")),
    "appends bursts, each newest first": Logger(one_file(bursts_turned), rows=210),
    "heads its time with a unit": Logger(one_file(list, HEADER.replace("time", "time (s)"))),
    "five rows a second": Logger(one_file(list), step_s=0.2),
    "five a second, newest first": Logger(one_file(lambda rows: rows[::-1]), step_s=0.2),
    "five a second, circular": Logger(one_file(circular), rows=210, step_s=0.2, keeps=40),
    "writes some rows late": Logger(one_file(late), rows=210),
    "writes a stretch twice": Logger(one_file(repeating)),
    "garbles a year": Logger(one_file(garbled)),
    "is copied": Logger(with_a_copy),
    "summer ends in a file": Logger(one_file(list), **AUTUMN),
    "summer ends, newest first": Logger(one_file(lambda rows: rows[::-1]), **AUTUMN),
    "summer ends, last rows": Logger(one_file(lambda r: r[:-151:-1]), keeps=150, **NEAR_AUTUMN),
    "summer ends, hours counted": Logger(a_file_each(HOUR, counted), **AUTUMN),
    "summer ends, hours named": Logger(a_file_each(HOUR, stamped), **AUTUMN),
    "summer ends, an hour's file goes on": Logger(a_file_each(HOUR, appended), **AUTUMN),
    "summer ends, minutes counted": Logger(a_file_each(MINUTE, counted), **AUTUMN),
    "summer ends, minutes named": Logger(a_file_each(MINUTE, stamped), **AUTUMN),
    "summer ends, a minute's file goes on": Logger(
        a_file_each(MINUTE, appended), 730, 10, SUMMER_ENDS_S - 3660, 30
    ),
    "summer ends, no chainage": Logger(a_file_each(MINUTE, stamped), has_chainage=False, **AUTUMN),
    "set back in a file": Logger(one_file(list), **SET_BACK),
    "set back, newest first": Logger(one_file(lambda rows: rows[::-1]), **SET_BACK),
    "set back, minutes counted": Logger(a_file_each(MINUTE, counted), **SET_BACK),
    "set back, minutes named": Logger(a_file_each(MINUTE, stamped), **SET_BACK),
    "set back, no chainage": Logger(a_file_each(MINUTE, stamped), has_chainage=False, **SET_BACK),
    "set back, a minute's file goes on": Logger(a_file_each(MINUTE, appended), **SET_BACK),
    "set back mid-minute, its file goes on": Logger(
        a_file_each(MINUTE, appended), 260, 2, set_back=(130, 151)
    ),
    "set back from a file's first row": Logger(
        a_file_each(MINUTE, stamped), 159, 5, NOON_S + 54, 5, (99, 266)
    ),
    "set back to a file's last row": Logger(
        a_file_each(MINUTE, counted), 270, 5, NOON_S + 42, 5, (192, 163)
    ),
    "set back from a file's first row, and it goes on": Logger(
        a_file_each(MINUTE, appended), 245, 10, NOON_S + 57, 5, (122, 242)
    ),
    "set back, no chainage, its file goes on": Logger(
        a_file_each(MINUTE, appended), 257, 10, NOON_S + 22, 5, (179, 302), has_chainage=False
    ),
    "set back, circular": Logger(one_file(lambda r: circular(r, 200)), keeps=200, **SET_BACK),
}  # fmt: skip


def followed(place, logger, service):
    """The service may be restarted after each look, or be off for all but the first and last."""
    rig, rows, written = FollowedFolder(place, CHANNELS, zone=ZONE), list(logger.history()), {}
    for end in [1, *range(logger.burst, len(rows), logger.burst), len(rows)]:
        for name, now in logger.files(rows[:end]).items():
            if now != written.get(name):
                written[name] = now
                rig.write(name, now, "wb", changed_s=rows[end - 1].true_s)
        rig.now_s += logger.burst * logger.step_s
        if service != "off" or end in (1, len(rows)):
            # Each start opens every file, so among many files only some looks have one.
            if service == "off" or (service == "restarted" and end % (len(written) // 8 + 1) == 0):
                rig.restart()
            rig.catch_up()
    return rig, rows


def check(time_s, values, rows):
    assert [round(row[-1]) for row in values] == [row.number for row in rows]
    # Until a second has ended, the machine cannot know how many rows it will have.
    np.testing.assert_allclose(time_s[10:], [row.time_s for row in rows[10:]], rtol=0, atol=1e-3)


@pytest.mark.parametrize("service", ["running", "restarted", "off"])
@pytest.mark.parametrize("name", LOGGERS)
def test_the_machine_takes_each_row_once_in_order_and_at_its_time(tmp_path, name, service):
    logger = LOGGERS[name]
    rig, rows = followed(tmp_path, logger, service)
    if service == "off" and logger.keeps:
        rows = rows[:1] + rows[-logger.keeps :]
        assert [round(row[-1]) for row in rig.rows] == [row.number for row in rows]
    else:
        check(rig.times_s, rig.rows, rows)


@pytest.mark.parametrize("name", LOGGERS)
def test_so_does_the_trainer_from_a_copy_of_the_folder(tmp_path, name):
    logger, rig = LOGGERS[name], FollowedFolder(tmp_path, CHANNELS, zone=ZONE)
    rows = list(logger.history())
    for file, written in sorted(logger.files(rows).items()):
        rig.write(file, written)
    time_s, values = map(np.concatenate, zip(*read_samples([rig.folder], rig.site), strict=True))
    check(time_s, values, rows[-logger.keeps :])


def test_a_blank_is_the_last_value_where_the_site_says_so(tmp_path):
    rig = FollowedFolder(tmp_path, CHANNELS, more='[log]\nblanks = "unchanged"')
    rig.write("0.csv", HEADER + "2024-03-14 11:00:00,9000,2895,7,50,1200,40\n")
    rig.catch_up()
    for n in range(1, 30):
        oil = {10: "Bad", 20: 41}.get(n, "")
        line = f"2024-03-14 11:00:{n:02},{9000 + n if n % 3 else ''},,,,,{oil}\n"
        rig.write(f"{n // 12}.csv", HEADER * (n % 12 == 0) + line)
        if n % 7 == 0:
            rig.restart()
        rig.catch_up()
    offline = np.concatenate([values for _, values in read_samples([rig.folder], rig.site)])
    np.testing.assert_array_equal(rig.rows, offline)
    np.testing.assert_array_equal(offline[[9, 10, 19, 29], -1], [40, np.nan, np.nan, 41])


@pytest.mark.parametrize("form", ["Tag,Time,Value\nthrust,{},9000\n", "Time,thrust\n{},9000\n"])
def test_a_logger_that_writes_tag_by_tag_is_told_so(tmp_path, form):
    rig = FollowedFolder(tmp_path, CHANNELS)
    rig.write("log.csv", form.format("2024-03-14 11:00:00"))
    assert "a row or a file for each tag cannot be followed" in rig.poll().fault.text


@pytest.mark.parametrize(
    "name", ["summer ends, minutes named", "set back, a minute's file goes on"]
)
def test_the_metres_are_those_of_one_file_and_the_cache_keeps_them(tmp_path, monkeypatch, name):
    monkeypatch.setenv("TBM_CACHE_DIR", str(tmp_path / "cache"))
    rig, rows = FollowedFolder(tmp_path, CHANNELS, zone=ZONE), list(LOGGERS[name].history())
    whole = shutil.move(rig.write("whole.csv", text(rows)), tmp_path)
    for file, written in LOGGERS[name].files(rows).items():
        rig.write(file, written)
    one, first, again = (
        [(m.stretch.from_m, m.stretch.samples) for m in read_drive([path], rig.site).metres]
        for path in (tmp_path / whole, rig.folder, rig.folder)
    )
    assert len(one) > 2
    assert one == first == again
    assert ("clock was set back" in said(read_drive([rig.folder], rig.site))) == ("back" in name)


@pytest.mark.parametrize("files", [one_file(list), a_file_each(MINUTE, stamped)])
def test_a_log_that_begins_in_the_second_pass_of_an_hour(tmp_path, files):
    logger = Logger(files, 100, 10, SUMMER_ENDS_S + 3000)
    rig, rows = followed(tmp_path, logger, "running")
    check(rig.times_s, rig.rows, rows)
    check(*map(np.concatenate, zip(*read_samples([rig.folder], rig.site), strict=True)), rows)


@pytest.mark.parametrize(
    ("start_s", "zone", "told"), [(600, "", True), (-3700, "", False), (600, "%z", False)]
)
def test_the_trainer_says_where_nothing_shows_the_pass(tmp_path, start_s, zone, told):
    rig = FollowedFolder(tmp_path, CHANNELS, zone=ZONE)
    rows = Logger(list, 100, 10, SUMMER_ENDS_S + start_s).history()
    rows = [row._replace(line=row.at(f"%F %T{zone}") + row.line[19:]) for row in rows]
    for file, written in a_file_each(MINUTE, stamped)(rows).items():
        rig.write(file, written)
    assert ("may be an hour later" in said(read_drive([rig.folder], rig.site))) == told


def test_rows_that_are_taken_for_a_copy_are_told_of(tmp_path, caplog):
    rig, rows = FollowedFolder(tmp_path, CHANNELS, zone=ZONE), list(Logger(list, 900).history())
    for name, some in ("a", rows[800:850]), ("b", rows[:50]), ("c", rows[850:]):
        assert "passed over" not in caplog.text
        rig.write(f"{name}.csv", text(some))
        rig.catch_up()
    check(rig.times_s, rig.rows, rows[800:])
    assert "passed over as a copy" in caplog.text

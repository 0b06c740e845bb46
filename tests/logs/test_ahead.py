"""Files are read ahead in threads. Nothing may show it but the time."""

import threading
from contextlib import closing

import pytest

from edge_runtime.common.errors import UserError
from tests.support.logs import HEADER, as_text, figures, read, said, write
from trainer.files.ahead import ahead, begun_ahead


def days(folder, rows, count=4):
    size = len(rows) // count + 1
    for day in range(count):
        write(folder / f"{day}.csv", as_text(rows[day * size : (day + 1) * size]))
    return folder


def test_the_metres_are_the_same_and_are_cached(tmp_path, site, rows, clean):
    logs = days(tmp_path / "logs", rows)
    assert figures(read(site, logs, use_cache=True)) == clean
    assert figures(read(site, logs, use_cache=True)) == clean


def test_rows_out_of_order_start_it_again(tmp_path, site, rows, clean):
    assert figures(read(site, write(tmp_path / "log.csv", as_text(rows[::-1])))) == clean


def test_a_refusal_in_a_later_file_reaches_the_user(tmp_path, site, rows):
    logs = days(tmp_path / "logs", rows[:-600])
    write(logs / "9.csv", as_text(rows[-600:-300] + [[*row, 1.0] for row in rows[-300:]]))
    with pytest.raises(UserError, match=r"9\.csv, line 302"):
        read(site, logs)


def test_other_channels_are_not_read_at_a_standstill(tmp_path, site, rows, clean):
    rpm, speed = HEADER.index("rpm"), HEADER.index("speed")
    resting = [row for row in rows if not (row[rpm] or row[speed])]
    assert len(resting) > 10
    for row in resting:
        row[-1] = "asleep"
    drive = read(site, write(tmp_path / "log.csv", as_text(rows)))
    assert figures(drive) == clean
    assert "oil" not in said(drive)


@pytest.mark.parametrize(("early", "last"), [(True, 4), (False, 2)])
def test_only_the_next_two_files_are_begun_and_a_refusal_waits_its_turn(early, last):
    begun = []

    def file(number):
        begun.append(number)
        if number == 2:
            raise UserError("unfit")
        yield from [number] * 2 * number

    with closing(begun_ahead((file(number), early) for number in range(9))) as files:
        assert [list(next(files)), list(next(files))] == [[], [1, 1]]
        with pytest.raises(UserError, match="unfit"):
            list(next(files))
    assert sorted(begun) == list(range(last + 1))


def test_many_files_are_unzipped_by_the_same_few_threads():
    makers = [next(ahead(threading.current_thread() for _ in "12")) for _ in range(20)]
    assert threading.current_thread() not in makers
    assert len(set(makers)) <= 2

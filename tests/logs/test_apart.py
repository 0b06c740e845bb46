"""A long read leaves the metre code to a second process. Nothing may show it but the time."""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from edge_runtime.common.errors import UserError
from tests.support.logs import HEADER, as_text, figures, read, said, write
from trainer.files.ahead import SecondProcess, ahead, begun_ahead
from trainer.logs import sample_drive


@pytest.fixture(autouse=True)
def always_apart(monkeypatch, clean):
    monkeypatch.setattr(sample_drive, "_APART_FROM_BYTES", 0)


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


def dying(items):
    os.write(1, next(items))
    os._exit(3)


@pytest.mark.parametrize("written", [b"", pickle.dumps(bytes(1000))[:500]], ids=["none", "half"])
def test_a_second_process_that_dies_is_no_short_drive(written):
    with pytest.raises(UserError, match="status 3"), SecondProcess(__name__) as second:
        list(second.run(dying, iter([written, *[bytes(100_000)] * 500])))


def test_a_users_script_runs_once_beside_a_file_named_like_a_library(tmp_path, site, rows):
    logs = days(tmp_path / "logs", rows)
    write(tmp_path / "work" / "numpy.py", "raise SystemExit(9)")
    script = write(
        tmp_path / "script.py",
        "import trainer.logs.sample_drive as drive, trainer\n"
        "drive._APART_FROM_BYTES = 0\n"
        f"print(len(trainer.metres({str(logs)!r}, site={str(site.path)!r})))\n",
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path / "work", capture_output=True)
    assert (done.stdout.split(), done.stderr) == ([b"4"], b"")


@pytest.mark.parametrize(("argument", "status"), [("--help", 0), ("nonsense", 2)])
def test_the_command_ends_with_its_status_after_the_libraries_have_tidied_up(argument, status):
    program = (
        "import atexit, trainer.cli as cli\n"
        "commands = cli.commands\n"
        "cli.commands = lambda: (atexit.register(print, 'tidied', end=''), commands())\n"
        "cli.main()"
    )
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    command = [sys.executable, "-c", program, argument]
    done = subprocess.run(command, capture_output=True, env=environment)
    assert (done.returncode, done.stdout.endswith(b"tidied")) == (status, True)


def test_other_channels_are_not_read_at_a_standstill(tmp_path, site, rows, clean):
    rpm, speed = HEADER.index("rpm"), HEADER.index("speed")
    resting = [row for row in rows if not (row[rpm] or row[speed])]
    assert len(resting) > 10
    for row in resting:
        row[-1] = "asleep"
    drive = read(site, write(tmp_path / "log.csv", as_text(rows)))
    assert figures(drive) == clean
    assert "oil" not in said(drive)


def test_a_second_process_that_gets_no_work_is_ended_in_silence(capfd):
    with SecondProcess("numpy") as second:
        child = second.start()
    assert child.poll() is not None
    with SecondProcess("numpy") as second:
        child = second.start()
        child.stdin.close()  # as when the first process is killed
        assert child.wait() == 0
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("early", "last"), [(True, 3), (False, 2)])
def test_only_the_next_file_is_begun_and_its_refusal_waits_its_turn(early, last):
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

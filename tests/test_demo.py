import re
import shutil
import sqlite3
import subprocess
import sys
import urllib.request
from contextlib import closing

import pytest

from edge_runtime.common import lock
from edge_runtime.common.errors import UserError
from edge_runtime.store import schema
from edge_runtime.store.resume import find_start
from tests.support.recording import record
from tests.support.runs import drive_site, short_drive


def test_the_demo_serves_a_cab_page_with_estimates_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    arguments = [sys.executable, "-m", "trainer", "demo", "--metres", "3"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as demo:
        line = next(line for line in demo.stdout if line.startswith("The cab page"))
        with urllib.request.urlopen(line.split()[-1], timeout=60) as page:
            assert b"<html" in page.read()
        rest = demo.stdout.read()
    assert demo.returncode == 0
    assert len(re.findall(r"^\d+ to \d+ m, FPI \d+, UCS \d+ to \d+ MPa", rest, re.MULTILINE)) == 3
    assert list(tmp_path.iterdir()) == []


# The service's own tests need Linux. These two are what differs at a desk with Windows.


def test_a_folder_has_one_writer_at_a_time(tmp_path):
    with lock.holding(tmp_path):
        assert lock.is_held(tmp_path)
        with pytest.raises(UserError, match="already running"), lock.holding(tmp_path, 0):
            pass
    assert not lock.is_held(tmp_path)


def test_a_start_reads_the_log_that_a_kill_left(tmp_path):
    state, killed = tmp_path / "state", tmp_path / "killed"
    record(drive_site(tmp_path / "site"), state, *short_drive())
    with closing(sqlite3.connect(schema.database_path(state))) as db:
        with db:
            db.execute("INSERT INTO notes(drive, kind, text) VALUES (1, 'remark', 'in the log')")
        shutil.copytree(state, killed, ignore=shutil.ignore_patterns("*-shm"))
    assert [note.text for note in find_start(killed).notes] == ["in the log"]

"""Small logs with known answers, and the site folder to read them with."""

from datetime import datetime, timedelta
from functools import cache

import numpy as np
import pytest

from edge_runtime.site.config import load_site
from tests.support.machine import ScriptedMachine
from trainer.logs.drive import read_drive

HEADER = ["time", "chainage", "stroke", "thrust", "torque", "rpm", "speed", "penetration", "oil"]
CHANNELS = """name,role,unit
time,time,s
chainage,chainage,m
stroke,stroke,mm
thrust,thrust,kN
torque,torque,kNm
rpm,rpm,rpm
speed,speed,mm/min
penetration,penetration,mm/rev
oil,,
"""
START = datetime(2024, 3, 14, 23, 20)


def write_site(folder, toml="", channels=CHANNELS):
    """`toml` follows the machine's name, so it can add to [machine], then open other sections."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "site.toml").write_text(f'[machine]\nname = "test"\n{toml}\n', "utf-8")
    (folder / "channels.csv").write_text(channels, "utf-8")
    return load_site(folder)


@cache
def _strokes(count, interval_s, forward):
    machine = ScriptedMachine(1200.0, forward, interval_s, noise=0.02).strokes(count)
    time_s, values = machine.log()
    return time_s - time_s[0], values.round(4)


def log_rows(strokes=2, interval_s=2.0, start=START, forward=1):
    """Each row is a datetime and eight floats. Boring is at 15,000 kN and 56 mm/min."""
    time_s, values = _strokes(strokes, interval_s, forward)
    moments = [start + timedelta(seconds=round(t, 3)) for t in time_s.tolist()]
    return [[moment, *row] for moment, row in zip(moments, values.tolist(), strict=True)]


def as_text(rows, header=HEADER, separator=",", time=str, number=str, end="\n"):
    def cell(value):
        return {datetime: time, float: number}.get(type(value), str)(value)

    lines = [header] * bool(header) + [[cell(value) for value in row] for row in rows]
    return "".join(separator.join(line) + end for line in lines)


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
    return path


def read(site, *paths, **options):
    return read_drive(paths, site, **{"use_cache": False} | options)


def figures(drive, times=True):
    """All that matters of each metre, to compare two drives by."""
    rows = [
        [s.from_m, s.covered_m, s.samples, *s.core, *s.means[1:], s.start_s * times]
        for s in (metre.stretch for metre in drive.metres)
    ]
    return np.nan_to_num(np.array(rows), nan=-1).round(5).tolist()


def said(drive):
    return "\n".join(finding.text for finding in drive.findings)


@pytest.fixture
def site(tmp_path):
    return write_site(tmp_path / "site")


@pytest.fixture
def rows():
    return log_rows()


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    """The figures of `rows`, saved plainly."""
    folder = tmp_path_factory.mktemp("clean")
    drive = read(write_site(folder), write(folder / "log.csv", as_text(log_rows())))
    assert [m.stretch.from_m for m in drive.metres if m.stretch.complete][:2] == [1201, 1202]
    assert drive.metres[1].stretch.core[0] == pytest.approx(15_000, rel=0.01)
    return figures(drive)

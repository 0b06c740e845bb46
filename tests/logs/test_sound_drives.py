"""What happens on a real drive must not be taken for a wrong unit."""

from datetime import timedelta

import numpy as np
import pytest

from edge_runtime.common.errors import UserError
from tests.support.logs import CHANNELS, START, as_text, log_rows, read, said, write, write_site
from tests.support.machine import ScriptedMachine


def machine():
    return ScriptedMachine(1200.0, interval_s=5.0, noise=0.02)


def rows_of(scripted):
    time_s, values = scripted.log()
    moments = (START + timedelta(seconds=t) for t in (time_s - time_s[0]).tolist())
    return [[moment, *row] for moment, row in zip(moments, values.tolist(), strict=True)]


def drive_of(folder, site, rows):
    return read(site, write(folder / "log.csv", as_text(rows)))


def test_hours_of_walking_between_two_headings(tmp_path, site):
    walked = machine().strokes(6).run(18_000, 12_000, 200, 7, 60).regrip().strokes(6)
    drive = drive_of(tmp_path, site, rows_of(walked))
    assert drive.metres[-1].stretch.chainage_m == pytest.approx(walked.chainage_m, abs=1)


def test_a_chainage_that_moves_once_a_stroke(tmp_path, site, rows):
    for row in rows:
        row[1] = row[1] // 1.8 * 1.8
    slices = drive_of(tmp_path, site, rows).slices
    assert sum(part.covered_m for part in slices) == pytest.approx(3.5, abs=0.2)


def test_a_penetration_that_reads_zero_in_every_free_push(tmp_path, site):
    rows = log_rows(6)
    sound = drive_of(tmp_path, site, rows)
    for row in rows:
        row[7] *= row[4] > 400
    assert len(drive_of(tmp_path, site, rows).metres) == len(sound.metres)


def test_metres_of_a_bad_penetration_cost_only_themselves(tmp_path, site):
    rows = rows_of(machine().strokes(12))
    for row in rows:
        row[7] *= 2 if 1208 < row[1] < 1211 else 1
    drive = drive_of(tmp_path, site, rows)
    lost = set(range(1200, 1221)) - {m.stretch.from_m for m in drive.metres if not m.fault}
    assert {1208, 1209, 1210} <= lost <= {1207, 1208, 1209, 1210, 1211}
    assert '"penetration"' in said(drive)


@pytest.mark.parametrize("odd", [range(100, 110), range(292, 300), range(150, 300)])
def test_a_patch_of_odd_cycles_is_marked_but_a_lasting_change_is_refused(tmp_path, odd):
    header = ["chainage", "thrust", "torque", "rpm", "speed", "penetration"]
    lines = [line for line in CHANNELS.splitlines(True) if line.split(",")[0] in ["name", *header]]
    site = write_site(tmp_path, '[log]\nrows = "windows"', "".join(lines))
    cycles = [[100 + n, 9000, 2000, 5, 50, 25 if n in odd else 10] for n in range(300)]
    path = write(tmp_path / "cycles.csv", as_text(cycles, header))
    if len(odd) > 10:
        with pytest.raises(UserError, match='"penetration"'):
            read(site, path)
    else:
        drive = read(site, path)
        assert np.flatnonzero([bool(m.fault) for m in drive.metres]).tolist() == list(odd)
        assert f"marks {len(odd)} of 300 rows" in said(drive)

"""A machine that is more than one device: logs joined by time, and channels worked out."""

from datetime import timedelta

import numpy as np
import pytest

from edge_runtime.common.errors import UserError
from tests.support.logs import CHANNELS, HEADER, as_text, figures, read, said, write, write_site
from trainer.logs.logs import read_samples

GUIDANCE = ["Zeit", "chainage", "oil"]


def apart(folder, rows, guidance=None):
    """The loads in two files, and the chainage and oil in two others that are cut elsewhere."""
    loads = [[row[0], *row[2:-1]] for row in rows]
    guidance = [[*row[:2], row[-1]] for row in guidance or rows]
    for name, part in (("plc/1.csv", loads[:900]), ("plc/2.csv", loads[900:])):
        write(folder / "logs" / name, as_text(part, [HEADER[0], *HEADER[2:-1]]))
    half = len(guidance) // 3
    for name, part in (("a.csv", guidance[:half]), ("b.csv", guidance[half:])):
        write(folder / "logs" / name, as_text(part, GUIDANCE, separator=";"))
    return folder / "logs"


def test_logs_with_different_columns_give_the_metres_of_one(tmp_path, site, rows, clean):
    drive = read(site, apart(tmp_path, rows))
    assert figures(drive) == clean
    assert "joined from" in said(drive)
    assert [finding for finding in drive.findings if finding.level != "info"] == []


def test_a_sample_takes_the_latest_row_until_it_is_stale(tmp_path, site, rows):
    slow = [row for n, row in enumerate(rows) if n % 5 == 2 and not 500 < n < 700]
    values = np.concatenate([v for _, v in read_samples([apart(tmp_path, rows, slow)], site)])
    assert values[402:408, 1].tolist() == [rows[402][1]] * 5 + [rows[407][1]]
    assert np.flatnonzero(np.isnan(values[:, 1])).tolist() == [0, 1, *range(513, 702)]
    assert values[:, 3].tolist() == [row[3] for row in rows]


def test_a_change_in_the_other_devices_log_reaches_past_the_cache(tmp_path, site, rows, clean):
    further = [[row[0], row[1] + 50, *row[2:]] for row in rows]
    assert figures(read(site, apart(tmp_path, rows, further), use_cache=True))[0][0] == 1250
    write(tmp_path / "logs/a.csv", as_text([[*row[:2], row[-1]] for row in rows], GUIDANCE))
    (tmp_path / "logs/b.csv").unlink()
    for _ in range(2):
        assert figures(read(site, tmp_path / "logs", use_cache=True)) == clean


def test_logs_that_share_no_time_are_refused(tmp_path, site, rows):
    late = [[row[0] + timedelta(hours=8), *row[1:]] for row in rows]
    with pytest.raises(UserError, match=r"a\.csv.*shares no time"):
        read(site, apart(tmp_path, rows, late))


def test_a_day_that_lacks_a_load_is_no_other_device(tmp_path, site, rows):
    write(tmp_path / "logs/1.csv", as_text(rows[:900]))
    write(tmp_path / "logs/2.csv", as_text(rows[900:], [n.replace("st", "s") for n in HEADER]))
    with pytest.raises(UserError, match=r'2\.csv.*no column "thrust"'):
        read(site, tmp_path / "logs")


@pytest.mark.parametrize("toml", ["", '[log]\nrows = "windows"'])
def test_a_channel_is_worked_out_unless_only_its_result_is_logged(tmp_path, rows, toml):
    channels = CHANNELS.replace("unit", "unit,formula").replace(",kN\n", ",kN,(A + B) * 4\n")
    site = write_site(tmp_path / "worked", toml, channels + "A,ignore,bar\nB,ignore,bar\n")
    whole = write(tmp_path / "whole.csv", as_text(rows))
    groups = [[*row[:3], row[3] / 8, row[3] / 8, *row[4:]] for row in rows]
    names = [*HEADER[:3], "A", "B", *HEADER[4:]]

    def thrusts(site, path):
        return [metre.stretch.core[0] for metre in read(site, path, core_only=True).metres]

    expected = pytest.approx(thrusts(write_site(tmp_path, toml), whole), nan_ok=True)
    assert thrusts(site, write(tmp_path / "groups.csv", as_text(groups, names))) == expected
    assert thrusts(site, whole) == expected
    names[4] = "C"
    with pytest.raises(UserError, match='no column "B"'):
        read(site, write(tmp_path / "groups.csv", as_text(groups, names)))

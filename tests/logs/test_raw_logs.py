import numpy as np
import pytest
from click.testing import CliRunner

from edge_runtime.store.export import write_export
from tests.support.plc import CHANNELS
from tests.support.recording import record
from tests.support.runs import drive_site, short_drive, stored_metres
from trainer.cli import commands
from trainer.logs.drive import read_drive

MIDNIGHT_S = 1_700_006_400.0


def run(*words):
    return CliRunner().invoke(commands, ["samples", *map(str, words)])


def test_raw_samples_come_back_as_daily_logs_that_give_the_machines_metres(tmp_path):
    site = drive_site(tmp_path / "site", CHANNELS + "=油温,,,16,float32\n")
    time_s, values = short_drive(length_m=3.3)
    time_s += MIDNIGHT_S - 500 - time_s[0]
    values = np.column_stack([time_s, values[:, 1:], np.full(len(values), 12.3)])
    values[0, -1] = np.nan
    for part, stick in ((slice(700), "a"), (slice(700, None), "b")):
        record(site, tmp_path / "state", time_s[part], values[part])
        write_export(tmp_path / "state", site, tmp_path / stick)

    assert run(tmp_path / "b", tmp_path / "a", "--out", tmp_path / "logs").exit_code == 0
    first, second = sorted((tmp_path / "logs").iterdir())
    assert (first.name, second.name) == (
        "0001-drive-1-2023-11-14.csv",
        "0002-drive-1-2023-11-15.csv",
    )
    header, *rows = first.read_text("utf-8-sig").splitlines()
    assert header == "time,chainage,stroke,thrust,torque,rpm,speed,'=油温"
    assert len(rows) == 500 and rows[0].startswith("2023-11-14T23:51:40.000Z,")
    assert [row.rpartition(",")[2] for row in rows[:2]] == ["", "12.3"]
    office = read_drive([tmp_path / "logs"], site).metres
    machine = stored_metres(tmp_path / "state")
    assert len(machine) == 3
    for ours, shown in zip(office, machine, strict=False):
        assert ours.stretch.core == pytest.approx(shown.metre.stretch.core, rel=1e-6)
        assert ours.stretch.means[-1] == pytest.approx(12.3)


def test_it_overwrites_nothing_and_needs_an_export(tmp_path):
    (tmp_path / "notes.csv").write_text("a,b\n1,2\n")
    assert "not empty" in run(tmp_path, "--out", tmp_path).stderr
    assert "no machine export" in run(tmp_path, "--out", tmp_path / "logs").stderr

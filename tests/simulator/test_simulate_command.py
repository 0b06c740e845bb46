import zipfile

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from edge_runtime.site.config import load_site
from trainer.cli import commands
from trainer.simulator.drive import SimulatedDrive


def simulate(folder, *options):
    return CliRunner().invoke(commands, ["simulate", "--out", str(folder), *options])


def test_the_files_hold_the_drive_one_day_each(tmp_path):
    result = simulate(tmp_path, "--seed", "3", "--length-m", "60", "--interval-s", "30")
    assert result.exit_code == 0, result.output
    drive, site = SimulatedDrive(3, 60, interval_s=30), load_site(tmp_path)
    assert site.channels == drive.site.channels
    assert site.machine == drive.site.machine
    assert pl.read_csv(tmp_path / "rock.csv").equals(drive.rock_samples())
    assert len(pl.read_csv(tmp_path / "truth.csv")) == 60
    logs = {p.stem: pl.read_csv(p) for p in sorted((tmp_path / "logs").iterdir())}
    assert len(logs) > 1
    for name, log in logs.items():
        assert {f"simulated-{time[:10]}" for time in log["time"]} == {name}
    written = pl.concat(logs.values()).drop("time").to_numpy()
    values = np.vstack([values for _, values in drive.batches()])
    np.testing.assert_array_equal(written.astype(np.float32), values[:, 1:])


def test_a_second_run_replaces_the_logs_of_the_first(tmp_path):
    simulate(tmp_path, "--length-m", "60", "--interval-s", "60")
    simulate(tmp_path, "--length-m", "2", "--log-format", "zip", "--rock-samples", "0")
    (log,) = (tmp_path / "logs").iterdir()
    assert zipfile.ZipFile(log).read(f"{log.stem}.csv").startswith(b"time,chainage,")
    assert pl.read_csv(tmp_path / "rock.csv").is_empty()


@pytest.mark.parametrize("name", ["site.toml", "channels.csv", "rock.csv"])
def test_a_real_site_is_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("real")
    result = simulate(tmp_path, "--length-m", "2")
    assert result.exit_code == 1
    assert name in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["real"]


@pytest.mark.parametrize("length", ["0", "nan", "1e9"])
def test_a_senseless_length_is_refused(tmp_path, length):
    result = simulate(tmp_path, "--length-m", length)
    assert result.exit_code == 2
    assert "--length-m" in result.stderr

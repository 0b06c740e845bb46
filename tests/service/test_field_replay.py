"""A real log, over Modbus, through the real service."""

import shutil
import subprocess
import sys

import pytest

from edge_runtime.site.config import load_site
from tests.support.plc import free_port
from tests.support.runs import rows_of
from tests.support.service import RunningService
from trainer.logs.logs import read_samples
from trainer.simulator.replay import Replay

PUBLISHED = {
    "thrust_kn": 16_400,
    "torque_knm": 2_895,
    "rpm": 7.01,
    "speed_mm_min": 53.1,
    "penetration_mm_rev": 7.58,
}


def test_the_live_run_gives_the_known_metre_and_the_same_table_as_the_office(field_data, tmp_path):
    source = field_data / "yinsong-log"
    log = source / "20171113.zip"
    shutil.copyfile(source / "channels.csv", tmp_path / "channels.csv")
    text = (source / "site.toml").read_text(encoding="utf-8")
    text = text.replace(":5020", f":{free_port()}").replace(":8080", ":0")
    text = text.replace("poll_interval_s = 1.0", "poll_interval_s = 0.002")
    (tmp_path / "site.toml").write_text(text, encoding="utf-8")
    site = load_site(tmp_path)
    samples = list(read_samples([log], site))

    with Replay(site, samples), RunningService(site.path, tmp_path / "state") as service:
        count = sum(len(times_s) for times_s, _ in samples)
        for share in (0.25, 0.5, 0.75, 1):
            service.wait_for_samples(share * count)
        service.command("export", "--out", tmp_path / "running.csv")
        service.stop()
        service.command("export", "--out", tmp_path / "stopped.csv")
    command = ["metres", log, "--site", site.path, "--out", tmp_path / "office.csv"]
    subprocess.run([sys.executable, "-m", "trainer", *command], check=True)

    live, office = rows_of(tmp_path / "running.csv"), rows_of(tmp_path / "office.csv")
    assert live == rows_of(tmp_path / "stopped.csv")
    assert [row["complete"] for row in live] == ["0", "1", "0"]
    assert (live[1]["from_m"], live[1]["to_m"]) == ("53207.0", "53206.0")
    assert {name: float(live[1][name]) for name in PUBLISHED} == pytest.approx(PUBLISHED, rel=0.02)
    for ours, theirs in zip(live, office, strict=True):
        for name, cell in theirs.items():  # the machine's table has its estimates as well
            if cell != ours[name]:
                assert float(ours[name]) == pytest.approx(float(cell), rel=1e-5), name

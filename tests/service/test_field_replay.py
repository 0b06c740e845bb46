"""A real log, through each source and the real service, beside the office's reading of it."""

import contextlib
import csv
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.records import Output
from edge_runtime.site.config import load_site
from edge_runtime.sources.follow import Follower
from tests.sources.peers.controllers import CONTROLLERS
from tests.support.plc import free_port
from tests.support.runs import rows_of
from tests.support.service import RunningService
from trainer.logs.logs import read_samples
from trainer.simulator.replay import Replay

LOG = "20171113.zip"
PUBLISHED = {
    "thrust_kn": 16_400,
    "torque_knm": 2_895,
    "rpm": 7.01,
    "speed_mm_min": 53.1,
    "penetration_mm_rev": 7.58,
}


@pytest.fixture(scope="module")
def yinsong(field_data):
    return field_data / "yinsong-log"


@pytest.fixture(scope="module")
def samples(yinsong):
    batches = read_samples([yinsong / LOG], load_site(yinsong))
    return tuple(map(np.concatenate, zip(*batches, strict=True)))


@pytest.fixture(scope="module")
def office(yinsong, tmp_path_factory):
    path = tmp_path_factory.mktemp("office") / "metres.csv"
    command = ["metres", yinsong / LOG, "--site", yinsong, "--out", path]
    subprocess.run([sys.executable, "-m", "trainer", *command], check=True)
    return rows_of(path)


def lines_of(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read(archive.namelist()[0]).splitlines(keepends=True)


def site_at(url, yinsong, folder):
    text = (yinsong / "site.toml").read_text(encoding="utf-8")
    text = text.replace("tcp://127.0.0.1:5020", url).replace(":8080", ":0")
    text = text.replace("poll_interval_s = 1.0", "poll_interval_s = 0.002\ntimeout_s = 5")
    (folder / "site.toml").write_text(text, encoding="utf-8")
    if not (folder / "channels.csv").exists():
        shutil.copyfile(yinsong / "channels.csv", folder / "channels.csv")
    return load_site(folder)


@contextlib.contextmanager
def playing(source, yinsong, samples, folder):
    """Gives the site, while its source plays the log."""
    if source == "modbus":
        site = site_at(f"tcp://127.0.0.1:{free_port()}", yinsong, folder)
        with Replay(site, [samples]):
            yield site
    elif source in ("follow", "newest first"):
        (folder / "logs").mkdir()
        header, *lines = lines_of(yinsong / LOG)
        rows = b"".join(lines if source == "follow" else lines[::-1])
        (folder / "logs/log.csv").write_bytes(header + rows)
        yield site_at((folder / "logs").as_uri(), yinsong, folder)
    else:  # the channels that have a role, so that a poll is one request and can step the log on
        listed = rows_of(yinsong / "channels.csv")
        columns = [n for n, row in enumerate(listed) if row["role"] not in ("", "ignore")]
        rows = iter(samples[1][:, columns].tolist())
        with CONTROLLERS[source](folder, [listed[n]["type"] for n in columns]) as peer:
            with (folder / "channels.csv").open("w", encoding="utf-8") as file:
                table = csv.DictWriter(file, listed[0])
                table.writeheader()
                for column, address in zip(columns, peer.addresses, strict=True):
                    table.writerow(listed[column] | {"address": address})

            def step(request):
                if peer.reads_values(request) and (row := next(rows, None)):
                    peer.show(row)

            peer.relay.on_request = step
            yield site_at(peer.url, yinsong, folder)


@pytest.mark.parametrize("source", ["modbus", "follow", "newest first", "s7", "opcua", "slmp"])
def test_the_live_run_gives_the_known_metre_and_the_same_table_as_the_office(
    source, yinsong, samples, office, tmp_path
):
    with (
        playing(source, yinsong, samples, tmp_path) as site,
        RunningService(site.path, tmp_path / "state") as service,
    ):
        for tenths in range(1, 11):
            service.wait_for_samples(len(samples[0]) * tenths / 10)
        service.command("export", "--out", tmp_path / "running.csv")
        service.stop()
        service.command("export", "--out", tmp_path / "stopped.csv")

    live = rows_of(tmp_path / "running.csv")
    assert live == rows_of(tmp_path / "stopped.csv")
    assert [row["complete"] for row in live] == ["0", "1", "0"]
    assert (live[1]["from_m"], live[1]["to_m"]) == ("53207.0", "53206.0")
    assert {name: float(live[1][name]) for name in PUBLISHED} == pytest.approx(PUBLISHED, rel=0.02)
    for ours, theirs in zip(live, office, strict=True):
        for name, cell in theirs.items():  # the machine's table has its estimates as well
            if cell != ours[name]:
                last_digit = 10 ** -len(cell.partition(".")[2])  # a tie may round either way
                near = pytest.approx(float(cell), rel=1e-5, abs=min(1.01 * last_digit, 1e-3))
                assert float(ours[name]) == near, name


def test_a_logger_that_rewrites_its_last_60_rows_newest_first_gives_the_known_metre(
    yinsong, samples, tmp_path
):
    header, *lines = lines_of(yinsong / LOG)
    (path := tmp_path / "logs/last.csv").parent.mkdir()
    site, end = site_at(path.parent.as_uri(), yinsong, tmp_path), 0
    source = Follower(site.only(""), lambda: end)
    builder, output, times_s = MetreBuilder(site), Output(), []
    for end in range(1, len(lines) + 37, 37):
        path.write_bytes(header + b"".join(lines[:end][:-61:-1]))
        for reading in filter(lambda reading: reading.rows, [source.poll() for _ in range(2)]):
            times_s += reading.times_s
            output.extend(
                builder.feed(np.array(reading.times_s), source.codec.decode(reading.rows))
            )
    output.extend(builder.finish())
    assert times_s == samples[0].tolist()
    (whole,) = [metre.stretch for metre in output.metres if metre.stretch.complete]
    assert (whole.from_m, whole.to_m) == (53207, 53206)
    assert list(whole.core) == pytest.approx(list(PUBLISHED.values()), rel=0.02)

import contextlib
import math
import re
import subprocess
import sys
import time

import numpy as np
import pytest
from msgspec.structs import replace

from edge_runtime.common.errors import UserError
from edge_runtime.site.config import load_site
from edge_runtime.site.endpoints import parse_plc_url
from edge_runtime.site.registers import Place
from edge_runtime.sources.modbus.device import modbus_device
from edge_runtime.sources.source import ready_source
from tests.support.plc import START_S, MockPlc, free_url, polled_values, serial_cable, write_site
from trainer.simulator.replay import Replay

ROWS = np.column_stack([START_S + np.arange(300), np.arange(1800.0).reshape(300, 6)])


def site_in(folder, **settings):
    """A poll of it is three requests."""
    return load_site(write_site(folder, **({"max_registers": 6, "timeout_s": 10} | settings)))


def poll(site, times):
    with contextlib.closing(ready_source(site, "")) as poller:
        return [polled_values(poller) for _ in range(times)]


@pytest.mark.parametrize("scheme", ["tcp", "rtu-over-tcp"])
def test_each_poll_gets_the_next_whole_row_and_the_last_one_stays(tmp_path, scheme):
    site = site_in(tmp_path, url=free_url(scheme))
    with Replay(site, [(part[:, 0], part) for part in np.split(ROWS, [1, 1, 100])]) as replay:
        assert poll(site, 299) == ROWS[:299].tolist()
        assert not replay.finished.is_set()
        assert poll(site, 3) == [ROWS[-1].tolist()] * 3
        assert (replay.finished.is_set(), replay.rows_served) == (True, 300)


@pytest.mark.parametrize("requests_made", [0, 1, 2])
def test_a_poll_that_is_broken_off_uses_up_no_row(tmp_path, requests_made):
    site = site_in(tmp_path)
    with MockPlc(site, ROWS):
        rows = poll(site, 2)
        for _ in range(2):
            with contextlib.closing(modbus_device(site.plc)) as link:
                for block in ready_source(site, "").plan[:requests_made]:
                    link.read(block.place)
        assert rows + poll(site, 2) == ROWS[:4].tolist()


@pytest.mark.parametrize("scheme", ["tcp", "rtu-over-tcp"])
def test_a_power_cycle_skips_no_row(tmp_path, scheme):
    site = site_in(tmp_path, url=free_url(scheme), timeout_s=2)  # RTU then waits that long
    with MockPlc(site, ROWS) as plc, contextlib.closing(ready_source(site, "")) as poller:
        rows = [polled_values(poller)]
        plc.stop()
        assert not poller.poll().rows
        plc.start()
        assert [*rows, polled_values(poller), polled_values(poller)] == ROWS[:3].tolist()


def test_a_second_client_tears_no_row(tmp_path):
    site = site_in(tmp_path)
    with MockPlc(site, ROWS), contextlib.closing(modbus_device(site.plc)) as link:
        link.read(Place("holding", 0, 6))
        poll(site, 5)
        assert np.frombuffer(link.read(Place("holding", 6, 2)), ">f4") == ROWS[0, 2]


def test_a_client_that_reads_one_channel_still_moves_on(tmp_path):
    site = site_in(tmp_path)
    with MockPlc(site, ROWS), contextlib.closing(modbus_device(site.plc)) as link:
        replies = b"".join(link.read(Place("holding", 8, 2)) for _ in range(4))
    assert np.frombuffer(replies, ">f4").tolist() == ROWS[:4, 3].tolist()


def test_with_a_speed_the_clock_picks_the_row(tmp_path, monkeypatch):
    site, now_s = site_in(tmp_path), [50.0]
    clock = type("Clock", (), {"monotonic": staticmethod(lambda: now_s[0])})
    monkeypatch.setattr("trainer.simulator.replay.time", clock)
    with MockPlc(site, ROWS, speed=10):
        for now_s[0], row in (60.0, 0), (60.05, 0), (60.15, 1), (62.05, 20), (99.0, 299):
            assert poll(site, 1) == [ROWS[row].tolist()]


def test_integers_with_no_value_send_their_marker_or_hold(tmp_path):
    channels = (
        "name,role,address,type,missing\n"
        "marked,,0,int16,-32768\nbare,,1,int16,\nbeat,heartbeat,2,uint16,\n"
    )
    site = site_in(tmp_path, channels=channels)
    with MockPlc(site, [[5, 5, math.nan], [math.nan] * 3]) as plc:
        assert poll(site, 2) == [[5, 5, 0], [None, 5, 1]]
        assert plc.memories[0].held_channels == {"bare"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-t 4:float -B -r 3", ["-1234.5"]),
        ("-t 4:float -r 5", ["0.25"]),
        ("-t 4:hex -r 1 -c 2", ["0x0000", "0x0201"]),
        ("-t 3 -r 8", ["123"]),
        ("-t 0 -r 9 -c 4", ["0", "1", "0", "1"]),
        ("-t 1 -r 2", ["1"]),
    ],
)
def test_mbpoll_reads_what_the_log_holds(tmp_path, options, expected):
    channels = (
        "name,address,type,bit,byte_order,scale\n"
        "low,40002,,0,,\nhigh,40002,,9,,\nbig,40003,float32,,,\nswapped,40005,float32,,CDAB,\n"
        "tenths,30008,int16,,,0.1\ncoil,10,,,,\nnext coil,12,,,,\ndiscrete,10002,,,,\n"
    )
    site = site_in(tmp_path, channels=channels, addressing="4xxxx")
    port = str(parse_plc_url(site.plc.url).port)
    with MockPlc(site, [[1, 1, -1234.5, 0.25, 12.3, 1, 1, 1]]):
        command = ["mbpoll", "-1", "-o", "10", "-p", port, *options.split(), "127.0.0.1"]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.findall(r"^\[\d+\]:\s+(\S+)", output, re.MULTILINE) == expected


def test_a_write_is_refused(tmp_path):
    site = site_in(tmp_path)
    with MockPlc(site, ROWS):
        command = ["mbpoll", "-o", "10", "-p", str(parse_plc_url(site.plc.url).port)]
        result = subprocess.run([*command, "127.0.0.1", "5"], capture_output=True, text=True)
    assert "Illegal function" in result.stderr


def test_it_serves_a_serial_line(tmp_path):
    with serial_cable(tmp_path) as (near, far):
        site = site_in(tmp_path, url=f"rtu://{near}?baud=115200")
        with MockPlc(replace(site, plc=replace(site.plc, url=f"rtu://{far}")), ROWS):
            assert poll(site, 5) == ROWS[:5].tolist()


def test_a_port_in_use_is_named(tmp_path):
    site = site_in(tmp_path)
    with MockPlc(site, ROWS), pytest.raises(UserError, match=site.plc.url):
        MockPlc(site, ROWS).start()


def test_the_command_says_when_it_is_ready_and_when_the_log_ends(tmp_path):
    site = site_in(tmp_path)
    lines = [",".join(channel.name for channel in site.channels)]
    for row in ROWS[:20]:
        moment = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(row[0]))
        lines.append(",".join([moment, *map(str, row[1:])]))
    (tmp_path / "log.csv").write_text("\n".join(lines) + "\n")
    command = [sys.executable, "-m", "trainer", "replay", tmp_path / "log.csv", "--site", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as replay:
        try:
            assert site.plc.url in replay.stdout.readline()
            assert poll(site, 21) == [*ROWS[:20].tolist(), ROWS[19].tolist()]
            assert "End of the log, after 20 rows" in replay.stdout.readline()
        finally:
            replay.kill()

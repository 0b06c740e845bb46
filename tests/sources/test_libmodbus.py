"""The client against libmodbus, over TCP and over a serial line."""

import contextlib
import itertools
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.plc import free_port, polled_values, serial_cable

CHANNELS = """\
name,address,table,type,bit,byte_order,scale
first,1,,uint16,,,
pair,11,,uint32,,,
tenths,200,,int16,,,0.5
bit 3,21,,,3,,
bit 1,21,,,1,,
float,301,,float32,,,
swapped,303,,float32,,CDAB,
last,400,,uint16,,,
past the end,401,,uint16,,,
input,6,input,uint16,,,
coil on,10,coil,,,,
coil off,11,coil,,,,
far coil,100,coil,,,,
discrete off,5,discrete,,,,
discrete on,16,discrete,,,,
"""
VALUES = [1000, 1010 * 65536 + 1011, 599.5, 1, 0, -1234.5, -1234.5, 1399, None, 2005, 1, 0, 1, 0, 1]
SETTINGS = {"addressing": "one-based", "device_id": 7}


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    if not Path("/usr/include/modbus/modbus.h").exists():
        pytest.skip("install libmodbus-dev")
    program = tmp_path_factory.mktemp("libmodbus") / "server"
    source = Path(__file__).parents[1] / "support" / "libmodbus_server.c"
    subprocess.run(["cc", source, "-I/usr/include/modbus", "-lmodbus", "-o", program], check=True)

    @contextlib.contextmanager
    def running(*arguments):
        with subprocess.Popen([program, *map(str, arguments)], stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout.readline() == b"ready\n"
                yield
            finally:
                server.kill()

    return running


def test_the_first_poll_after_each_power_cycle_reads_all_four_tables(serve, open_poller):
    port = free_port()
    poller = open_poller(CHANNELS, url=f"tcp://127.0.0.1:{port}", **SETTINGS)
    for _ in range(2):
        assert poller.poll().fault.code == "plc_unreachable"
        with serve("tcp", port):
            assert polled_values(poller) == VALUES
            assert poller.refused == ("past the end",)


def test_a_serial_adapter_may_be_unplugged_and_plugged_in_again(serve, open_poller, tmp_path):
    poller = open_poller(CHANNELS, url=f"rtu://{tmp_path}/near?baud=115200", **SETTINGS)
    for _ in range(2):
        with serial_cable(tmp_path) as (_, far), serve("rtu", far):
            assert polled_values(poller) == VALUES
        assert not poller.poll().rows


def test_a_silent_serial_line_times_out_while_the_clock_runs_back(
    open_poller, tmp_path, monkeypatch
):
    with serial_cable(tmp_path) as (near, _), monkeypatch.context() as patch:
        poller = open_poller(CHANNELS, url=f"rtu://{near}?baud=115200", timeout_s=0.05, **SETTINGS)
        moments = itertools.islice(itertools.count(1e9, -3600), 100)
        patch.setattr(time, "time", lambda: next(moments))
        assert poller.poll().fault.code == "plc_no_reply"

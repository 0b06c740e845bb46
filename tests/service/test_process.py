"""The service as systemd and the machine's network see it."""

import os
import re
import signal
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from edge_runtime.common.events import Event
from edge_runtime.site.endpoints import parse_listen
from edge_runtime.store.inbox import post_event
from tests.support.plc import MockPlc
from tests.support.programs import need
from tests.support.runs import (
    drive_site,
    in_namespaces,
    install_model,
    short_drive,
    stored_metres,
)
from tests.support.service import PATIENCE_S, RunningService, stored_events, stored_samples

TIME_S, VALUES = short_drive(length_m=1.3)

# tbm-edge, with a method that misbehaves while a file exists.
SABOTAGED = """
import pathlib, sys, time
from edge_runtime.cab.server import CabServer
from edge_runtime.sources.poller import Poller
from edge_runtime.store.database import Database
switch, sound = pathlib.Path(sys.argv.pop(1)), {method}
def sabotaged(*arguments):
    while switch.exists():
        {misdeed}
    return sound(*arguments)
{method} = sabotaged
from edge_runtime.cli import main
main()
"""


def sabotaged(site, tmp_path, method, misdeed, **more):
    program = "-c", SABOTAGED.format(method=method, misdeed=misdeed), str(tmp_path / "switch")
    return RunningService(site.path, tmp_path / "state", program=program, **more)


def test_the_polling_loop_itself_feeds_the_watchdog_even_with_the_plc_off(tmp_path):
    site, name = drive_site(tmp_path / "site"), f"tbm-edge-test-{os.getpid()}"
    env = os.environ | {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "1000000"}
    hang = "switch.with_name('hung').touch(); time.sleep(0.05)"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(PATIENCE_S)
        with sabotaged(site, tmp_path, "Poller.poll", hang, env=env) as service:
            assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", *[b"WATCHDOG=1"] * 2]
            (tmp_path / "switch").touch()
            service.wait((tmp_path / "hung").exists)
            systemd.settimeout(1.5)
            with pytest.raises(TimeoutError):
                for _ in range(20):  # those sent before the hang
                    systemd.recv(99)
            assert service.api("site"), "the other threads live on"
            (tmp_path / "switch").unlink()
            systemd.settimeout(PATIENCE_S)
            assert systemd.recv(99) == b"WATCHDOG=1"


@pytest.mark.parametrize("method", ["Poller.poll", "Database.commit"])
def test_it_does_not_live_on_without_its_loop_or_its_writer(tmp_path, method):
    site = drive_site(tmp_path / "site")
    time_s, values = short_drive(strokes=20)
    with MockPlc(site, values, time_s), sabotaged(site, tmp_path, method, "1 / 0") as service:
        service.wait_for_samples(10)
        (tmp_path / "switch").touch()
        assert service.process.wait(PATIENCE_S) == 1
    assert "ZeroDivisionError" in service.log


def test_a_taken_port_costs_no_recording_under_systemd_and_is_an_error_by_hand(tmp_path):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    env = os.environ | {"NOTIFY_SOCKET": str(tmp_path / "systemd")}
    service = RunningService(site.path, state, env)
    with MockPlc(site, VALUES, TIME_S), ExitStack() as running:
        with socket.create_server(parse_listen(site.screen.listen)):
            by_hand = service.command("run", check=False)
            assert by_hand.returncode == 1 and "screen.listen" in by_hand.stderr
            service.launch()
            running.callback(service.kill)
            service.wait_for_samples(len(TIME_S))
            service.wait(lambda: "already in use" in service.command("status").stdout)
        service.wait_for_screen()
        service.wait(lambda: not service.api("now")["notices"])
    assert [event.code for event in stored_events(state)].count("cannot_listen") == 1


def test_a_screen_that_dies_comes_back(tmp_path):
    site = drive_site(tmp_path / "site")
    (tmp_path / "switch").touch()
    with sabotaged(site, tmp_path, "CabServer._serve", "switch.unlink(); 1 / 0") as service:
        service.wait(lambda: service.log.count("The cab screen is at") == 2)
        assert service.api("site")["name"] == "test"
    assert "ZeroDivisionError" in service.log


def test_polling_goes_on_while_the_disk_hangs(tmp_path):
    site = drive_site(tmp_path / "site", poll_interval_s=0.1)
    time_s = TIME_S[0] + (TIME_S - TIME_S[0]) / 10
    with (
        MockPlc(site, VALUES, time_s) as plc,
        sabotaged(site, tmp_path, "Database.commit", "time.sleep(0.05)") as service,
    ):
        service.wait_for_event("plc_live")
        (tmp_path / "switch").touch()
        polled = plc.rows_served + 80
        service.wait(lambda: plc.rows_served >= polled)
        assert stored_samples(service.state_dir) < polled - 20
        (tmp_path / "switch").unlink()
        service.wait_for_samples(polled)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_keeps_every_sample_and_leaves_one_whole_file(tmp_path, number):
    site, state = drive_site(tmp_path / "site"), tmp_path / "state"
    post_event(state, Event("usb_nothing", "info", "Posted while it was down."))
    with MockPlc(site, VALUES, TIME_S) as plc, RunningService(site.path, state) as service:
        service.wait_for_event("usb_nothing")
        service.process.send_signal(number)
        assert service.process.wait(PATIENCE_S) == 0
    assert stored_samples(state) == plc.rows_served
    assert stored_events(state)[-1].code == "service_stopped"
    assert [path.name for path in state.glob("*.sqlite*")] == ["tbm-edge.sqlite"]


def reaches_only_the_plc(folder):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    site, state, trace = drive_site(folder / "site"), folder / "state", folder / "trace"
    install_model(site, state)
    (folder / "home").mkdir()
    env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home")}  # no CI, no telemetry switch
    strace = [
        "strace",
        "-D",
        "-f",
        "-qq",
        "--seccomp-bpf",
        "-o",
        trace,
        "-e",
        "trace=connect,socket",
    ]
    with MockPlc(site, VALUES, TIME_S), RunningService(site.path, state, env, strace) as service:
        service.wait_for_event("plc_frozen")
        assert service.api("now")
        loaded = Path(f"/proc/{service.process.pid}/maps").read_text()
        service.stop()
    assert stored_metres(state)[0].estimate.numbers
    assert "onnxruntime" in loaded and not re.search("/(sklearn|scipy|pandas|polars)/", loaded)
    calls = trace.read_text()
    plc = f'sin_port=htons({site.plc.url.rpartition(":")[2]}), sin_addr=inet_addr("127.0.0.1")'
    connections = re.findall(r"connect\(.*", calls)
    assert connections and all(plc in call for call in connections), connections
    assert not re.search("AF_INET6?, SOCK_DGRAM", calls)
    assert not list((folder / "home").iterdir())


def test_it_connects_only_to_the_plc_and_loads_nothing_of_the_office(tmp_path):
    need("ip", "strace")
    in_namespaces(reaches_only_the_plc, tmp_path, ["--net"])

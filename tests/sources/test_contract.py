"""What every source must do, each against a server from another implementation."""

import contextlib
import itertools
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from edge_runtime.cli import main
from edge_runtime.site.config import load_site
from edge_runtime.site.endpoints import parse_plc_url
from edge_runtime.sources.health import LinkHealth
from edge_runtime.sources.source import ready_source
from tests.sources.peers.controllers import CONTROLLERS, SOURCES
from tests.sources.peers.sandbox import forbidden_in_probe
from tests.support.plc import START_S
from tests.support.service import RunningService

CHANNELS = [
    {"name": "time", "role": "time", "unit": "s"},
    {"name": "chainage", "role": "chainage", "unit": "m"},
    {"name": "thrust", "role": "thrust", "unit": "kN"},
    {"name": "torque", "role": "torque", "unit": "kNm"},
    {"name": "rpm", "role": "rpm", "unit": "rpm"},
    {"name": "speed", "role": "speed", "unit": "mm/min"},
    {"name": "roll", "missing": -999},
]
TYPES = ["uint32", "float64", "float32", "int32", "float32", "uint16", "int16"]
VALUES = [53207.421, 16400.5, 2895, 7.0, 53, -12]
_seconds = itertools.count(int(START_S))


@pytest.fixture(scope="module", params=SOURCES)
def running(request, tmp_path_factory):
    with SOURCES[request.param](tmp_path_factory.mktemp(request.param), TYPES) as peer:
        yield peer


@pytest.fixture
def peer(running):
    running.site(CHANNELS)
    running.silence(False)
    tick(running)
    return running


def tick(peer, values=VALUES):
    row = [next(_seconds), *values]
    peer.show(row)
    return row


class Watched:
    """A source with its health, polled once a second by a clock of its own."""

    def __init__(self, site):
        self.source, self.now_s = ready_source(site, ""), 0.0
        self.health = LinkHealth(self.source.site, self.now_s)

    def poll(self):
        """The newest values, or None."""
        reading, self.now_s = self.source.poll(), self.now_s + 1
        self.health.note(reading, self.now_s)
        return self.source.codec.decode(reading.rows)[-1].tolist() if reading.rows else None

    def until(self, state, step=lambda: None):
        for _ in range(30):
            step()
            values = self.poll()
            if self.health.state(self.now_s) in state.split():
                return values
        pytest.fail(f"never {state}: {self.health.fault(self.now_s)}")

    def live(self, peer):
        shown = []
        return self.until("live", lambda: shown.append(tick(peer))), shown[-1]

    @property
    def fault(self):
        return self.health.fault(self.now_s)

    def close(self):
        self.source.close()


def watching(peer, channels=CHANNELS, **plc):
    return contextlib.closing(Watched(peer.site(channels, **plc)))


def run(peer, *words):
    places = ["--site", peer.folder / "site"] + ["--state", peer.folder] * (words[0] != "check")
    return CliRunner().invoke(main, list(map(str, [*words, *places])))


def test_each_value_arrives_as_it_is_held_and_a_marker_is_no_value(peer):
    with watching(peer) as watched:
        read, shown = watched.live(peer)
        assert read == shown
        tick(peer, [*VALUES[:-1], -999])
        assert np.isnan(watched.poll()).tolist() == [False] * 6 + [True]


def test_off_and_back_again(peer):
    with watching(peer) as before, watching(peer) as meanwhile:
        before.live(peer)
        peer.stop()
        try:
            for watched in (before, meanwhile):
                assert [watched.poll(), watched.poll(), watched.until("quiet")] == [None] * 3
                assert watched.fault.code.endswith("_unreachable")
                assert peer.url.removeprefix("file://") in watched.fault.text
            probed = run(peer, "probe")
            assert (probed.exit_code, probed.stderr) == (1, f"Error: {meanwhile.fault.text}\n")
            assert run(peer, "check").exit_code == 0
        finally:
            peer.start()
        for watched in (before, meanwhile):
            read, shown = watched.live(peer)
            assert read == shown
            watched.close()


def test_silent_and_back_again(peer):
    with watching(peer, timeout_s=0.4) as watched:
        watched.live(peer)
        peer.silence(True)
        for _ in range(2):  # on the open connection, then on a new one
            tick(peer)
            began_s = time.monotonic()
            assert watched.poll() is None
            assert time.monotonic() - began_s < 3.5  # every library's own wait is longer
        assert watched.until("quiet frozen") is None
        assert watched.fault.code in ("plc_no_reply", "plc_no_new_rows")
        peer.silence(False)
        read, shown = watched.live(peer)
        assert read == shown


def test_frozen_and_back_again(peer):
    with watching(peer) as watched:
        last, _ = watched.live(peer)
        watched.until("frozen", lambda: peer.show(last))
        assert "values are old" in watched.fault.text
        watched.live(peer)


def test_one_bad_address_costs_only_its_channel(peer):
    channels = [*CHANNELS, {"name": "gone", "address": peer.bad_address, "type": "float32"}]
    with watching(peer, channels) as watched:
        read, shown = watched.live(peer)
        assert read[:-1] == shown
        assert np.isnan(read[-1])
        assert watched.source.refused == ("gone",)
    lines = {line.split()[-1]: line for line in run(peer, "probe").stdout.splitlines() if line}
    assert "REFUSED" in lines["gone"]
    assert "16400.5  kN      ok" in lines["(thrust)"]


def test_the_library_does_nothing_that_the_units_sandbox_forbids(peer, tmp_path):
    assert forbidden_in_probe(peer.site(CHANNELS), tmp_path / "state") == []


def test_the_service_records_and_reports_and_never_writes(peer, tmp_path):
    channels = [*CHANNELS, {"name": "gone", "address": peer.bad_address, "type": "float32"}]
    site = peer.site(channels, poll_interval_s=0.05)
    assert "in order" in run(peer, "check").stdout
    assert "16400.5" in run(peer, "probe", "thrust").stdout
    run(peer, "probe", "--browse")
    with RunningService(site.path, tmp_path / "state") as service:

        def shown():
            tick(peer)
            channels = service.api("diagnostics")["channels"]
            return (channels[2][0], channels[-1]) == (16400.5, [None, "refused"])

        service.wait(shown, "a value in Diagnostics")
        service.wait_for_samples(1)
        assert "gone" in service.wait_for_event("channels_refused").text
        service.wait(lambda: "gone" in service.command("status", check=False).stdout, "status")
        service.stop()
    if isinstance(peer, tuple(CONTROLLERS.values())):
        services = peer.services()  # of every test so far, outages and searches included
        assert "read" in services
        assert set(services) <= peer.harmless


@pytest.mark.parametrize("name", ["siemens-s7", "opc-ua", "mitsubishi-slmp", "logger-files"])
def test_each_ready_folder_passes_the_check_and_stays_on_this_pc(name):
    folder = Path(__file__).parents[2] / "firmware_config" / name
    result = CliRunner().invoke(main, ["check", "--site", str(folder)])
    assert result.exit_code == 0, result.output
    assert parse_plc_url(load_site(folder).plc.url).host in ("127.0.0.1", "")


@pytest.mark.parametrize(
    ("name", "library"), [("s7", "snap7"), ("opcua", "asyncua"), ("slmp", "slmp")]
)
def test_a_missing_library_is_named_with_its_install_command(tmp_path, name, library):
    site = CONTROLLERS[name](tmp_path, TYPES).site(CHANNELS)
    script = f"import sys; sys.modules['{library}'] = None; import edge_runtime.__main__"
    words = [sys.executable, "-c", script, "check", "--site", site.path]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 1
    assert f'pip install "tbm-edge[{name}]"' in done.stderr
    assert "Traceback" not in done.stderr

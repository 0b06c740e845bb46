"""A PLC for tests, inside the test's own process.

site = load_site(write_site(tmp_path))       # or your own, with url = free_url()
with MockPlc(site, values, time_s) as plc:   # values[n, channels]; one whole row a poll
    plc.finished.wait(30)                    # the last row is being served, and it stays
    plc.stop(); plc.start()                  # a power cycle; the rows go on where they were
    plc.mode = "silent"                      # or "garbage", "short", "slow", "normal"
    plc.refuse("thrust")                     # by channel name; refuse() lifts it
"""

import contextlib
import os
import random
import socket
import subprocess
import time

import numpy as np

from edge_runtime.site.registers import place_of
from trainer.simulator.replay import Replay, _address_bits
from trainer.simulator.replay_server import ReadServer

START_S = 1_700_000_000.0

CHANNELS = """\
name,role,unit,address,type
time,time,s,0,uint32
chainage,chainage,m,2,float64
stroke,stroke,mm,6,float32
thrust,thrust,kN,8,float32
torque,torque,kNm,10,float32
rpm,rpm,rpm,12,float32
speed,speed,mm/min,14,float32
"""

# Below the ports that the system hands out, and apart from those of pytest's other workers, so that
# none is taken between being chosen and being used, or while its server is off.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_ports = iter(range(20_000 + _WORKER, 32_768, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))))


def free_port():
    for port in _ports:
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("No port is free.")


def free_url(scheme="tcp"):
    return f"{scheme}://127.0.0.1:{free_port()}"


def write_site(folder, channels=CHANNELS, more="", **plc):
    """Write a site folder, and return its site.toml. Keywords are keys of [plc]."""
    keys = {"url": free_url(), "addressing": "zero-based"} | plc
    lines = "".join(f"{key} = {value!r}\n" for key, value in keys.items())
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "channels.csv").write_text(channels, encoding="utf-8")
    path = folder / "site.toml"
    path.write_text(f'[machine]\nname = "test"\n\n[plc]\n{lines}\n{more}', encoding="utf-8")
    return path


class _FaultyServer(ReadServer):
    def __init__(self, url, plc):
        super().__init__(url, plc.open_session)
        self._plc = plc
        self._random = random.Random(0)

    def _converse(self, receive, send):
        def faulty_receive():
            # A request that is spoilt here never reaches the log, so it uses up no row.
            while (request := receive()) and self._plc.mode in ("silent", "garbage"):
                if self._plc.mode == "garbage":
                    send(self._random.randbytes(self._random.randint(1, 300)))
            return request

        super()._converse(faulty_receive, send)


class MockPlc(Replay):
    """The time channel is filled from `time_s`, which is one row a second unless it is given."""

    def __init__(self, site, values, time_s=None, speed=None):
        values = np.asarray(values, float)
        time_s = START_S + np.arange(len(values)) if time_s is None else np.asarray(time_s, float)
        super().__init__(site, [(time_s, values)], speed)
        self._site = site
        self._server = _FaultyServer(site.plc.url, self)
        self._all_wanted = dict(self._wanted)
        self._refused = []
        self.mode = "normal"
        self.slow_s = 0.3  # for each request, in the mode "slow"
        self.requests = 0

    def refuse(self, *names):
        channels = [channel for channel in self._site.channels if channel.name in names]
        self._refused = [place_of(channel, self._site.plc.addressing) for channel in channels]
        wanted = dict(self._all_wanted)
        for place in self._refused:
            wanted[place.table] &= ~_address_bits(place)
        self._wanted = wanted

    def open_session(self):
        answer = super().open_session()

        def faulty_answer(place):
            self.requests += 1
            if self.mode == "short":
                return b""
            if self.mode == "slow":
                time.sleep(self.slow_s)
            for refused in self._refused:
                if refused.table == place.table and _address_bits(refused) & _address_bits(place):
                    return None
            return answer(place)

        return faulty_answer


def polled_values(poller):
    """One poll, which must give a row, as a list with None for no value."""
    reading = poller.poll()
    assert reading.rows, reading.fault
    return [None if np.isnan(v) else v for v in poller.codec.decode(reading.rows)[0].tolist()]


@contextlib.contextmanager
def serial_cable(folder):
    """The paths of two serial ports that are joined to each other."""
    ends = [folder / "near", folder / "far"]
    with subprocess.Popen(["socat", *(f"pty,raw,echo=0,link={end}" for end in ends)]) as socat:
        try:
            while not all(end.exists() for end in ends):
                assert socat.poll() is None
                time.sleep(0.01)
            yield ends
        finally:
            socat.terminate()

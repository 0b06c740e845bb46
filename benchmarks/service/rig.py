"""What every measurement needs: a simulated site with a trained model, a PLC, and viewers."""

import contextlib
import http.client
import itertools
import json
import multiprocessing
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from edge_runtime.models.bundle import read_bundle, write_bundle
from edge_runtime.models.keys import load_signing_key
from edge_runtime.site.config import load_site
from tests.support.plc import free_port
from tests.support.service import RunningService
from trainer.simulator.drive import SITE_TOML, SimulatedDrive
from trainer.simulator.replay import Replay

FASTEST_S = 0.002
TRAINING_M = 600
_ASKS_BETWEEN_HISTORIES = 5
_BROWSER_HEADERS = {
    "Connection": "keep-alive",
    "sec-ch-ua-platform": '"Linux"',
    "User-Agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko)",
    "sec-ch-ua": '"Chromium";v="140", "Not=A?Brand";v="24"',
    "sec-ch-ua-mobile": "?0",
    "Accept": "*/*",
    "Sec-Fetch-Site": "same-origin",
    "Sec-Fetch-Mode": "cors",
    "Sec-Fetch-Dest": "empty",
    "Accept-Encoding": "gzip, deflate, br, zstd",
    "Accept-Language": "en-US,en;q=0.9",
}


def tool(package, *words):
    done = subprocess.run(
        [sys.executable, "-m", package, *map(str, words)], capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)


def simulated_samples():
    """A 1 Hz drive that is longer than any run, made as it is asked for."""
    return SimulatedDrive(seed=1, length_m=2000, interval_s=1).batches()


def first_samples(samples, count):
    """In memory, so that the PLC never stops to simulate."""
    batches = []
    for time_s, values in samples:
        batches.append((time_s[:count], values[:count]))
        if (count := count - len(time_s)) <= 0:
            break
    return batches


class Rig:
    def __init__(self, work):
        self.work, self.folder = work, work / "site"
        self._bundle = work / "trained" / "model.tbmmodel"
        self._key = self.folder / "keys" / "site.key"
        if not self._bundle.exists():
            print(f"Training a model on {TRAINING_M} simulated metres...", file=sys.stderr)
            shutil.rmtree(self.folder, ignore_errors=True)
            tool("trainer", "simulate", "--out", self.folder, "--length-m", TRAINING_M)
            tool("trainer", "keygen", "--out", self._key.parent)
            inputs = [
                self.folder / "logs",
                "--site",
                self.folder,
                "--rock",
                self.folder / "rock.csv",
            ]
            tool("trainer", "train", *inputs, "--key", self._key, "--out", self._bundle.parent)

    def site(self, interval_s):
        """On ports that are free now."""
        text = re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda _: str(free_port()), SITE_TOML)
        text = text.replace("poll_interval_s = 1.0", f"poll_interval_s = {interval_s}")
        (self.folder / "site.toml").write_text(text, "utf-8")
        return load_site(self.folder)

    def new_state(self, name="state"):
        state = self.work / name
        shutil.rmtree(state, ignore_errors=True)
        self.install_model(state)
        return state

    def sign_afresh(self, path):
        """So that it is always newer than the model in place. Returns its serial."""
        manifest, files = read_bundle(self._bundle, None)
        manifest = replace(manifest, serial=time.time_ns() // 1_000_000)
        write_bundle(path, manifest, files, load_signing_key(self._key))
        return manifest.serial

    def install_model(self, state):
        path = self.work / "newest.tbmmodel"
        serial = self.sign_afresh(path)
        tool("edge_runtime", "model", "install", path, "--site", self.folder, "--state", state)
        return serial

    @contextlib.contextmanager
    def service(self, site, state):
        with RunningService(site.path, state) as service:
            service.wait(lambda: service.api("now")["model"], "the model")
            yield service
            service.stop()


class WatchedPlc(Replay):
    """Notes when each poll begins: the PLC is the one witness that the service cannot sway."""

    def __init__(self, site, samples):
        super().__init__(site, samples)
        self.polls_at_s = []

    def _begin_poll(self, opening, reconnected):
        self.polls_at_s.append(time.monotonic())
        return super()._begin_poll(opening, reconnected)

    def wait_for_polls(self, count, process):
        while len(self.polls_at_s) < count:
            if process.poll() is not None:
                raise SystemExit(f"{process.args} ended early.")
            if self.error:
                raise self.error
            time.sleep(0.01)


def _view(url, with_history):
    """Asks as the overview does; `with_history` also opens the whole drive every ten seconds."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)

    def get(path):
        connection.request("GET", path, headers=_BROWSER_HEADERS | {"Referer": url})
        reply = connection.getresponse()
        body = reply.read()
        assert reply.status == 200, body
        return json.loads(body)

    get("/api/site")
    stored_key = None
    for ask in itertools.count():
        now = get("/api/now")
        if (key := (now["revision"], int(now["bored_m"]))) != stored_key:
            stored_key = key
            get(f"/api/strip?from_m={now['bored_m'] - 50:.2f}")
        if with_history and ask % _ASKS_BETWEEN_HISTORIES == 0:
            for path in ("/api/strip", "/api/shift", "/api/diagnostics"):
                get(path)
        time.sleep(now["ask_again_s"])


@contextlib.contextmanager
def viewers(url, count, with_history=False):
    context = multiprocessing.get_context("fork")
    processes = [context.Process(target=_view, args=(url, with_history)) for _ in range(count)]
    for process in processes:
        process.start()
    try:
        yield
        if not all(process.is_alive() for process in processes):
            raise SystemExit("A viewer failed, as told above.")
    finally:
        for process in processes:
            process.kill()
            process.join()


def cpu_s(pid):
    """Of all its threads, user and system, from the clock that clock_getcpuclockid(3) gives."""
    return time.clock_gettime((~pid << 3) | 2)


def resident_mib(pid):
    """Its own memory, swapped out or not, and the pages of files that it has mapped."""
    status = Path(f"/proc/{pid}/status").read_text()
    mib = {name: int(kib) / 1024 for name, kib in re.findall(r"(\w+):\s+(\d+) kB", status)}
    return mib["RssAnon"] + mib["RssShmem"] + mib["VmSwap"], mib["RssFile"]


def verdict(met):
    return "met" if met else "NOT MET"

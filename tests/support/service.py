"""The real service, `tbm-edge run`, as a process of its own.

site = load_site(service_site(tmp_path / "site"))   # free ports; keywords are keys of [plc]
with MockPlc(site, values, time_s) as plc, RunningService(site.path, tmp_path / "state") as service:
    service.url                                      # the cab page, once it answers
    service.wait_for_samples(len(values))            # committed
    service.kill(); service.start()                  # SIGKILL; stop() is SIGTERM
    service.command("export", "--out", path)         # any tbm-edge command on this site and state
"""

import json
import re
import subprocess
import sys
import time
import urllib.request

from edge_runtime.common.errors import UserError
from edge_runtime.store import connection, reading
from tests.support.plc import CHANNELS, free_port, write_site

PATIENCE_S = 90


def service_site(folder, channels=CHANNELS, more="", **plc):
    """Write a site folder whose PLC and screen have free ports, and return its site.toml."""
    screen = f'[screen]\nlisten = "127.0.0.1:{free_port()}"\n\n'
    return write_site(folder, channels, screen + more, **{"poll_interval_s": 0.002} | plc)


def wait_until(condition, what="", patience_s=PATIENCE_S):
    """The first true value of `condition()`."""
    deadline_s = time.monotonic() + patience_s
    while not (found := condition()):
        assert time.monotonic() < deadline_s, f"timed out waiting for {what or condition}"
        time.sleep(0.02)
    return found


def stored_samples(state_dir):
    """The number of the next sample to be committed."""
    try:
        with connection.connect(state_dir) as db:
            query = "SELECT first + count FROM {} ORDER BY first DESC LIMIT 1"
            ends = [db.execute(query.format(table)).fetchone() for table in ("fresh", "packs")]
    except UserError:
        return 0
    return max((end[0] for end in ends if end), default=0)


def stored_events(state_dir):
    """Oldest first."""
    try:
        with connection.connect(state_dir) as db:
            return [event for _, event in reversed(reading.events(db, 10_000))]
    except UserError:
        return []


class RunningService:
    def __init__(self, site_path, state_dir, env=None, prefix=(), program=("-m", "edge_runtime")):
        self.site_path, self.state_dir = site_path, state_dir
        self.log_path = site_path.parent / f"{state_dir.name}.log"
        self._env, self._prefix, self._program = env, prefix, program
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Returns once the service has its ports."""
        self.launch()
        self.wait_for_screen()

    def launch(self):
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*self._prefix, *self._arguments("run")], stdout=log, stderr=log, env=self._env
            )

    def wait_for_screen(self):
        self.url = self.wait(lambda: re.search(r"is at (http\S+/)", self.log), "the start")[1]

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE_S) == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self.log_path.read_text(encoding="utf-8")

    def wait(self, condition, what=""):
        """As `wait_until`, but fails at once if the service ends."""

        def checked():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_until(checked, what)

    def wait_for_samples(self, count):
        self.wait(lambda: stored_samples(self.state_dir) >= count, f"{count} samples")

    def wait_for_event(self, code, count=1):
        """The `count`th stored event with this code."""

        def found():
            return [e for e in stored_events(self.state_dir) if e.code == code][count - 1 :]

        return self.wait(found, code)[0]

    def command(self, *words, check=True):
        done = subprocess.run(
            self._arguments(*words), capture_output=True, text=True, timeout=PATIENCE_S
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def api(self, path, body=None):
        """GET /api/PATH, or POST `body` as the page would."""
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "Origin": self.url.rstrip("/")}
        request = urllib.request.Request(f"{self.url}api/{path}", data, headers)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(request, timeout=PATIENCE_S) as reply:
            return json.load(reply)

    def _arguments(self, *words):
        places = ["--site", self.site_path, "--state", self.state_dir]
        return [sys.executable, *self._program, *map(str, (*words, *places))]

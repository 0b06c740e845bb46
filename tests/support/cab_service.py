"""The real service with a model, some metres behind it, and a PLC that goes on boring."""

import contextlib
import signal

import numpy as np

from edge_runtime.models.install import install_file
from edge_runtime.models.installed import InstalledModels
from edge_runtime.models.keys import generate_keys, load_signing_key
from edge_runtime.site.config import load_site
from tests.support.bundles import write_small_bundle
from tests.support.machine import ScriptedMachine
from tests.support.plc import MockPlc, free_port
from tests.support.recording import record
from tests.support.service import RunningService, service_site

ROCK = {"thrust": 12_000.0, "torque": 2300.0, "rpm": 6.0, "speed": 48.0}

# The service, but its polling loop sticks for as long as the file `hang` is in the state folder.
_CAN_HANG = """
import pathlib, sys, time
from edge_runtime.cli import main
from edge_runtime.sources.poller import Poller

def poll(self, sound=Poller.poll, flag=pathlib.Path(sys.argv[-1], "hang")):
    while flag.exists():
        time.sleep(0.05)
    return sound(self)

Poller.poll = poll
main()
"""


@contextlib.contextmanager
def boring_machine(folder, poll_interval_s):
    """Gives the service, the PLC and the panel's port."""
    key_path, _ = generate_keys(folder)
    panel_port, state_dir = free_port(), folder / "state"
    more = f"[models]\ntrusted_keys = ['site.pub']\n[panel]\nlisten = '127.0.0.1:{panel_port}'\n"
    site = load_site(service_site(folder, more=more, poll_interval_s=poll_interval_s))
    bundle = write_small_bundle(folder / "model.tbmmodel", site, load_signing_key(key_path))
    install_file(InstalledModels(state_dir), bundle, site)
    script = ScriptedMachine(noise=0.04).strokes(3, **ROCK).start(**ROCK).bore(0.1, **ROCK)
    recorded = len(script.log()[0])
    time_s, values = script.bore(5, **ROCK).log()
    values = np.column_stack([time_s, values[:, :6]])
    record(site, state_dir, time_s[:recorded], values[:recorded], rows_a_commit=2000)
    with (
        MockPlc(site, values[recorded:], time_s[recorded:]) as plc,
        RunningService(site.path, state_dir, program=("-c", _CAN_HANG)) as service,
    ):
        yield service, plc, panel_port


def mishaps(service, plc):
    """By name: how to cause it, how to end it, and the condition that the page must show."""
    hang, sound_session = service.state_dir / "hang", plc.open_session

    def freeze():
        answers = {}

        def frozen_session():
            answer = sound_session()
            return lambda place: answers.get(place) or answers.setdefault(place, answer(place))

        reopen(frozen_session)

    def reopen(open_session):
        plc.stop()
        plc._server._open_session = open_session
        plc.start()

    def mode(name):
        return lambda: setattr(plc, "mode", name)

    def send(number):
        return lambda: service.process.send_signal(number)

    return {
        "PLC off": (plc.stop, plc.start, "no_plc"),
        "PLC silent": (mode("silent"), mode("normal"), "no_plc"),
        "PLC frozen": (freeze, lambda: reopen(sound_session), "frozen"),
        "loop hung": (hang.touch, hang.unlink, "hung"),
        "SIGSTOP": (send(signal.SIGSTOP), send(signal.SIGCONT), "down"),
        "SIGKILL": (service.kill, service.start, "down"),
    }

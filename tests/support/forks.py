"""Real tbm-edge commands in processes that start in milliseconds, for killing by the hundred.

A parent with everything imported forks each one. A child can be told to SIGKILL itself a given
number of calls into a given function. Packs and checkpoints are made small, so that they are many.
"""

import importlib
import json
import os
import signal
import subprocess
import sys
import traceback
from pathlib import Path


class Forks:
    def __init__(self, log_path):
        with log_path.open("ab") as log:
            self._parent = subprocess.Popen(
                [sys.executable, "-m", __name__],
                cwd=Path(__file__).parents[2],
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self._children = set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pid in list(self._children):
            self.kill(pid)
        self._parent.communicate()

    def start(self, *words, die_in=None, after_calls=0):
        """`die_in` is "module:function". Returns the child's pid."""
        pid = self._ask(["start", list(map(str, words)), die_in, after_calls])
        self._children.add(pid)
        return pid

    def ended(self, pid, wait=False):
        """Its exit status, negative for a signal. None while it runs."""
        status = self._ask(["wait", pid, wait])
        if status is not None:
            self._children.discard(pid)
        return status

    def kill(self, pid, number=signal.SIGKILL):
        os.kill(pid, number)
        return self.ended(pid, wait=True)

    def _ask(self, message):
        print(json.dumps(message), file=self._parent.stdin, flush=True)
        return json.loads(self._parent.stdout.readline())


def _doom(place, calls):
    module_name, path = place.split(":")
    *owners, name = path.split(".")
    owner = importlib.import_module(module_name)
    for part in owners:
        owner = getattr(owner, part)
    function, left = getattr(owner, name), [calls]

    def count(*_):
        left[0] -= 1
        if left[0] < 0:
            os.kill(os.getpid(), signal.SIGKILL)

    def doomed(*args, **kwargs):
        sys.setprofile(count)
        try:
            return function(*args, **kwargs)
        finally:
            sys.setprofile(None)

    setattr(owner, name, doomed)


def _child(main, words, die_in, after_calls):
    status = 1
    try:
        os.dup2(2, 1)
        if die_in:
            _doom(die_in, after_calls)
        main(words)
    except SystemExit as end:
        status = end.code
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _serve():
    from edge_runtime.cli import main
    from edge_runtime.models import install
    from edge_runtime.service import recorder
    from edge_runtime.store import raw

    for name in (
        "service.service",
        "models.inference",
        "store.export",
        "cab.routes",
        "cab.serving",
    ):
        importlib.import_module(f"edge_runtime.{name}")
    raw.PACK_SAMPLES, recorder.CHECKPOINT_SAMPLES = 40, 70
    install.run_trial = lambda *_: None  # it writes nothing, and takes a second
    for line in sys.stdin:
        action, *details = json.loads(line)
        if action == "wait":
            pid, status = os.waitpid(details[0], 0 if details[1] else os.WNOHANG)
            answer = os.waitstatus_to_exitcode(status) if pid else None
        elif not (answer := os.fork()):
            _child(main, *details)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _serve()

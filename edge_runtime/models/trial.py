"""Run a bundle on its reference vectors in a child process, where a crash or hang harms nothing."""

import os
import pickle
import subprocess
import sys

from edge_runtime.common.errors import UserError
from edge_runtime.models.bundle import Bundle
from edge_runtime.models.refusal import ModelRefused
from edge_runtime.site.config import Site

TRIAL_LIMIT_S = 300.0
_NICENESS = 5  # polling goes first, but a busy PC must not starve a sound model out of its trial


def run_trial(bundle: Bundle, source: str, site: Site, limit_s: float = TRIAL_LIMIT_S) -> None:
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps((bundle, site)),
            capture_output=True,
            timeout=limit_s,
        )
    except subprocess.TimeoutExpired:
        cause = f"no answer within {limit_s:g} s"
    else:
        if child.returncode == 0:
            return
        said = child.stdout.decode(errors="replace").strip().rstrip(".")
        cause = said or f"it crashed with status {child.returncode}"
    raise ModelRefused(
        "failed_trial",
        source,
        f"the model failed its trial run on this PC ({cause}). "
        "Check that the office and the machine run the same release, and train it again.",
    )


def _try_model() -> int:
    if sys.platform != "win32":
        os.nice(max(_NICENESS - os.nice(0), 0))
    from edge_runtime.models.inference import Model

    bundle, site = pickle.load(sys.stdin.buffer)  # written by run_trial, never by a stick
    try:
        Model(bundle.manifest, bundle.files, site).check_references()
    except Exception as error:  # onnxruntime's errors share no narrower base
        said = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        sys.stdout.buffer.write(said[:500].encode(errors="replace"))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(_try_model())

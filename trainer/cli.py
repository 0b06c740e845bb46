"""The `tbm-trainer` command."""

import gc
import os
from importlib.util import find_spec

import click

from edge_runtime.common.collection import seldom_collected
from edge_runtime.common.command_line import PackageCommands

_SECTIONS = {
    "Every week": ("report", "train", "stick", "metres", "predict"),
    "Setting a site up": ("init", "keygen", "kit"),
    "Trying it out": ("demo", "simulate", "replay"),
}


@click.group("tbm-trainer", cls=PackageCommands, package="trainer.commands", sections=_SECTIONS)
@click.version_option(package_name="tbm-edge")
def commands() -> None:
    """Turn logs and rock samples into reports and a signed model. Runs in the site office."""


def main() -> None:
    if find_spec("sklearn") is None:
        raise SystemExit(
            "Error: this is the machine's install, which has no trainer. "
            "Install the package again with its [trainer] extra."
        )
    # Nothing here gains by its threads, which spin as they start and slow the imports.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with seldom_collected():  # imports make as many objects as a drive does
        try:
            commands()
        finally:
            gc.freeze()  # or the exit would search them all, several times

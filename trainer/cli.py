"""The `tbm-trainer` command."""

import atexit
import os
import sys
from contextlib import suppress
from importlib.util import find_spec

import click

from edge_runtime.common.collection import seldom_collected
from edge_runtime.common.command_line import PackageCommands


@click.group("tbm-trainer", cls=PackageCommands, package="trainer.commands")
@click.version_option(package_name="tbm-edge")
def commands() -> None:
    """Turn logs and rock samples into a signed model. Runs in the site office."""


def main() -> None:
    if find_spec("sklearn") is None:
        raise SystemExit(
            "Error: this is the machine's install, which has no trainer. "
            "Install the package again with its [trainer] extra."
        )
    # Nothing here gains by its threads, which spin as they start and slow the imports.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    ends: list[SystemExit] = []
    atexit.register(_end_at_once, ends)  # before the libraries' handlers, so it runs after them
    with seldom_collected():  # imports make as many objects as a drive does
        try:
            commands()
        except SystemExit as end:
            ends.append(end)
            raise


def _end_at_once(ends: list[SystemExit]) -> None:
    """Or the user would wait while Python takes apart every library, and the drive."""
    with suppress(OSError):  # output that cannot be written is for Python to report
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        if ends and isinstance(status := ends[0].code, int):
            os._exit(status)

"""The `tbm-trainer` command."""

import atexit
import gc
from importlib.util import find_spec

import click

from edge_runtime.common.command_line import PackageCommands
from trainer.library.collection import seldom_collected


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
    atexit.register(gc.freeze)  # or Python would search every library for garbage as it ends
    with seldom_collected():  # imports make as many objects as a drive does
        commands()

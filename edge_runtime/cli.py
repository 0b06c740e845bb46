"""The `tbm-edge` command."""

import click

from edge_runtime.common.command_line import PackageCommands


@click.group("tbm-edge", cls=PackageCommands, package="edge_runtime.commands")
@click.version_option(package_name="tbm-edge")
def main() -> None:
    """Tell the crew what rock the machine is in. Runs on the machine's PC."""

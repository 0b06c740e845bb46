"""The `tbm-edge` command."""

import click

from edge_runtime.common.command_line import PackageCommands

_SECTIONS = {
    "Commissioning": ("check", "probe", "status"),
    "During the drive": ("chainage", "export", "model", "usb", "new-drive"),
}


@click.group("tbm-edge", cls=PackageCommands, package="edge_runtime.commands", sections=_SECTIONS)
@click.version_option(package_name="tbm-edge")
def main() -> None:
    """Tell the crew what rock the machine is in. Runs on the machine's PC."""

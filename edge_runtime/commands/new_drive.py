"""`tbm-edge new-drive`"""

from pathlib import Path

import click

from edge_runtime.common.command_line import site_option, state_option


@click.command("new-drive")
@site_option
@state_option
def command(site_path: Path, state_dir: Path) -> None:
    """Start a new drive on this machine, and keep the old one."""
    from edge_runtime.service.requests import start_new_drive
    from edge_runtime.site.config import load_site

    click.echo(start_new_drive(load_site(site_path), state_dir).text)

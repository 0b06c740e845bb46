"""`tbm-edge recover`"""

from pathlib import Path

import click

from edge_runtime.common.command_line import site_option, state_option


@click.command("recover")
@site_option
@state_option
def command(site_path: Path, state_dir: Path) -> None:
    """Bring back what can be read from a damaged database. The service may keep running."""
    from edge_runtime.service.requests import recover
    from edge_runtime.site.config import load_site

    click.echo(recover(load_site(site_path), state_dir).text)

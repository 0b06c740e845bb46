"""tbm-edge probe."""

from pathlib import Path

import click

from edge_runtime.common.command_line import site_option


@click.command()
@click.argument("channel", required=False)
@site_option
def command(channel: str | None, site_path: Path) -> None:
    """Read the PLC once and show each channel's value.

    With CHANNEL, a name or a role, show that one under every byte order and at the neighbouring
    addresses. Nothing is written to the PLC.
    """
    from edge_runtime.site.config import load_site
    from edge_runtime.sources.probe import candidate_lines, value_lines

    site = load_site(site_path)
    click.echo("\n".join(value_lines(site) if channel is None else candidate_lines(site, channel)))

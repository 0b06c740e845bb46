"""tbm-edge probe."""

from pathlib import Path

import click

from edge_runtime.common.command_line import site_option, state_option


@click.command()
@click.argument("channel", required=False)
@click.option(
    "--browse",
    metavar="[NODE]",
    is_flag=False,
    flag_value="",
    help="List the nodes of an OPC UA server, from its root or from NODE.",
)
@site_option
@state_option
def command(channel: str | None, browse: str | None, site_path: Path, state_dir: Path) -> None:
    """Read each source once and show each channel's value.

    With CHANNEL, a name or a role, show that one under every byte order and at the neighbouring
    addresses. Nothing is written to the PLC.
    """
    from edge_runtime.site.config import load_site
    from edge_runtime.sources import probe

    site = load_site(site_path)
    if browse is not None:
        lines = probe.browse_lines(site, state_dir, browse)
    elif channel is not None:
        lines = probe.candidate_lines(site, state_dir, channel)
    else:
        lines = probe.value_lines(site, state_dir)
    click.echo("\n".join(lines))

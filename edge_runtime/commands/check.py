"""tbm-edge check."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_runtime.common.command_line import site_option

if TYPE_CHECKING:
    from edge_runtime.site.config import Site


@click.command()
@site_option
def command(site_path: Path) -> None:
    """Check the site files and keys, and print the request plan. Connects to nothing."""
    from edge_runtime.boring.builder import MetreBuilder
    from edge_runtime.models.keys import load_trusted_keys
    from edge_runtime.site.config import load_site
    from edge_runtime.sources.modbus.plan import plan_lines

    site = load_site(site_path)
    click.echo(f"Machine {site.machine.name}: {len(site.channels)} channels")
    for channel in site.channels:
        if channel.role not in ("", "ignore"):
            unit = f" ({channel.unit})" if channel.unit else ""
            click.echo(f"  {channel.role:<12}{channel.name}{unit}")
    if site.plc:
        click.echo("\n" + "\n".join(plan_lines(site)))
        site = site.as_polled()
    if site.plc or site.log.rows == "samples":
        MetreBuilder(site)  # refuses a site that lacks a role which metres need
    if site.models.trusted_keys:
        click.echo(f"\nTrusted keys: {len(load_trusted_keys(site))}")
    click.echo("".join(f"\nNote: {note}" for note in _notes(site)))
    click.echo("\nThe site files are in order." + (" Next: tbm-edge probe" if site.plc else ""))


def _notes(site: "Site") -> Iterator[str]:
    """What is allowed, but costs something that the electrician may not expect."""
    if site.plc is None:
        yield "there is no [plc] section, so this site serves the trainer only."
        return
    roles, machine = {channel.role for channel in site.channels}, site.machine
    if not roles & {"time", "heartbeat"}:
        yield "no time or heartbeat channel is polled, so a frozen PLC cannot be noticed."
    if "chainage" not in roles:
        yield "no chainage channel is polled, so metres are counted from the start of the drive."
    sizes = ("diameter_m", "cutters", "cutter_diameter_mm")
    if lacking := [f"machine.{key}" for key in sizes if getattr(machine, key) is None]:
        yield f"without {', '.join(lacking)}, some indices stay blank."
    if not site.models.trusted_keys:
        yield "models.trusted_keys is empty, so no model can be installed."

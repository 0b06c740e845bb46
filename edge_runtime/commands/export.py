"""`tbm-edge export`"""

from pathlib import Path

import click

from edge_runtime.common.command_line import site_option, state_option


@click.command("export")
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A CSV file."
)
@click.option("--drive", type=int, help="An earlier drive, by its number in `tbm-edge status`.")
@site_option
@state_option
def command(out: Path, drive: int | None, site_path: Path, state_dir: Path) -> None:
    """Write the metres and their estimates as CSV, whether or not the service runs."""
    from edge_runtime.service.metres_table import export_metres
    from edge_runtime.site.config import load_site

    count = export_metres(load_site(site_path), state_dir, out, drive)
    click.echo(f"{out}: {count} metres.", err=True)

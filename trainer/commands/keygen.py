"""`tbm-trainer keygen`"""

from pathlib import Path

import click


@click.command("keygen")
@click.option(
    "--out",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder for site.key and site.pub.",
)
def command(folder: Path) -> None:
    """Make the key that signs this site's models. Never overwrites one."""
    from edge_runtime.models.keys import generate_keys

    private_path, public_path = generate_keys(folder)
    click.echo(f"{private_path} signs models. Keep it in the office, and keep a backup.")
    click.echo(f"{public_path} goes to the machine: name it in site.toml, in models.trusted_keys.")

"""`tbm-trainer kit`"""

import re
from pathlib import Path

import click


@click.command("kit")
@click.option(
    "--out",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="A new folder, such as one on a stick.",
)
@click.option(
    "--site",
    "site_path",
    type=click.Path(path_type=Path),
    help="Site files for a first install: site.toml, with its channels and public keys.",
)
@click.option(
    "--python",
    "pythons",
    multiple=True,
    default=("3.11", "3.12", "3.13", "3.14"),
    show_default=True,
    help="The PC's Python, for a smaller kit: 3.11 on Debian 12, 3.13 on Debian 13.",
)
def command(folder: Path, site_path: Path | None, pythons: tuple[str, ...]) -> None:
    """Build the kit that installs or upgrades the machine's PC with no network."""
    from edge_runtime.site.config import load_site
    from trainer.kit.build import build_kit

    if not all(re.fullmatch(r"3\.\d+", python) for python in pythons):
        raise click.BadParameter("write it like 3.12.", param_hint="--python")
    site = load_site(site_path) if site_path else None
    if site:
        site.required_plc()
    build_kit(folder, site, pythons, click.echo)
    click.echo(f"The kit is in {folder}. Its README.txt says what the PC needs.")
    click.echo("On the PC, in that folder: sudo sh install.sh")
    for plc in site.all_sources.values() if site else ():
        if plc.password_file:
            click.echo(f"The kit holds no password: type it into {plc.password_file} on the PC.")
    if site and not site.models.trusted_keys:
        click.echo(
            f"Warning: {site.path} has no models.trusted_keys, so the machine will record but "
            "refuse every stick. Add site.pub there and build the kit again.",
            err=True,
        )

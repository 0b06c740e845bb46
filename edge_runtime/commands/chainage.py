"""`tbm-edge chainage`"""

from pathlib import Path

import click

from edge_runtime.common.command_line import site_option, state_option


@click.command("chainage", context_settings={"ignore_unknown_options": True})  # such as -12.5
@click.argument("chainage")
@site_option
@state_option
def command(chainage: str, site_path: Path, state_dir: Path) -> None:
    """Say where the face is now, on a machine with no chainage signal.

    CHAINAGE is in metres, as 53207.4 or K53+207.4. Enter it at the start of the drive and after
    each survey. The stroke counts on from there.
    """
    from edge_runtime.common.errors import UserError
    from edge_runtime.common.numbers import AmbiguousNumber
    from edge_runtime.service.requests import enter_chainage
    from edge_runtime.site.config import load_site
    from edge_runtime.site.rock_table import read_chainage

    try:
        chainage_m = read_chainage(chainage, None if "," in chainage else ".")
    except (ValueError, AmbiguousNumber):
        raise UserError(
            f"{chainage!r:.40} is not a chainage. Write it in metres, as 53207.4 or K53+207.4."
        ) from None
    click.echo(enter_chainage(load_site(site_path), state_dir, chainage_m).text)

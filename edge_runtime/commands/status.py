"""`tbm-edge status`"""

from pathlib import Path

import click

from edge_runtime.common.command_line import site_option, state_option


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="For scripts.")
@click.option("--check", is_flag=True, help="Exit with 3 unless it records and has no fault.")
@site_option
@state_option
def command(as_json: bool, check: bool, site_path: Path, state_dir: Path) -> None:
    """Say how the service, the PLC, the recording and the model stand."""
    import msgspec

    from edge_runtime.service.status import gather_status, in_words
    from edge_runtime.site.config import load_site

    site = load_site(site_path)
    status = gather_status(site, state_dir)
    click.echo(msgspec.json.encode(status) if as_json else in_words(status, site))
    if check and not status.ok:
        raise SystemExit(3)

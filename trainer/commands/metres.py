"""tbm-trainer metres."""

from pathlib import Path
from typing import Literal

import click

from edge_runtime.common.command_line import no_cache_option, site_option


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@site_option
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="A .csv or .xlsx file to write."
)
@click.option(
    "--rock",
    type=click.Path(path_type=Path),
    multiple=True,
    help="Add the class mapped in this table.",
)
@click.option(
    "--by",
    type=click.Choice(["metre", "stroke"]),
    default="metre",
    show_default=True,
    help="One row for each metre, or for each stroke or ring.",
)
@click.option("--all-channels", is_flag=True, help="Add the mean of every other channel.")
@no_cache_option
def command(
    data: tuple[Path, ...],
    site_path: Path,
    out: Path,
    rock: tuple[Path, ...],
    by: Literal["metre", "stroke"],
    all_channels: bool,
    no_cache: bool,
) -> None:
    """Turn logs, zips, folders and machine exports into a table of metres."""
    from edge_runtime.site.site_file import read_site_file, site_file_at
    from trainer.library.metres import metres

    table = metres(
        data,
        site=site_path,
        rock=rock,
        by=by,
        all_channels=all_channels,
        out=out,
        cache=not no_cache,
        verbose=True,
    )
    complete = table["complete"].to_list().count(1)
    windows = by == "metre" and read_site_file(site_file_at(site_path)).log.rows == "windows"
    what = "rows" if windows else f"{by}s"
    click.echo(f"Wrote {len(table):,} {what}, {complete:,} of them complete, to {out}.")

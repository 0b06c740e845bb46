"""tbm-trainer report."""

from pathlib import Path
from typing import Any

import click

from edge_runtime.common.command_line import no_cache_option, site_option

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("data", nargs=-1, required=True, type=_PATH)
@site_option
@click.option("--rock", type=_PATH, multiple=True, help="Mapping and samples. Several add up.")
@click.option(
    "--baseline", type=_PATH, help="The tender's classes, as a rock table. Default: the site's own."
)
@click.option("--stops", type=_PATH, multiple=True, help="A table of stops: start, end and cause.")
@click.option("--model", type=_PATH, help="Estimate by this model, not the cab's or the starter.")
@click.option("--from", "from_", metavar="WHEN", help='2025-03-17, or "2025-03-17 06:00".')
@click.option("--to", metavar="WHEN", help="Likewise. A date with no time includes that day.")
@click.option(
    "--language",
    type=click.Choice(["en", "zh"], case_sensitive=False),
    default="en",
    show_default=True,
)
@click.option("--shift-hours", type=int, metavar="HOURS", help="6, 8, 12 or 24. Default: 12.")
@click.option("--shift-start", type=int, metavar="HOUR", help="When a shift begins. Default: 6.")
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for ground.html, ground.xlsx and ground.json.",
)
@no_cache_option
def command(
    data: tuple[Path, ...], site_path: Path, out: Path, no_cache: bool, **options: Any
) -> None:
    """Write the ground report: progress, lost time, the tender and the end date."""
    from trainer.library.report import PAGE_NAME, report

    given = {name: value for name, value in options.items() if value is not None}
    figures = report(data, site=site_path, out=out, cache=not no_cache, verbose=True, **given)
    told = f"{figures['bored_m']:,.1f} m bored"
    if figures["shared_m"]:
        shared = f"{figures['shared_m']:,.1f} m in gaps that reach outside the period"
        told = f"{told} (and {shared})" if figures["bored_m"] else f"Bored: not known ({shared})"
    if figures["compared_with_baseline_m"]:
        told += f", {figures['worse_than_baseline_m']:,.1f} m mapped worse than the tender"
    if forecast := figures["forecast"]:
        told += ". Breakthrough about {p50}, likely between {p10} and {p90}".format(**forecast)
    click.echo(f"{told}. Open {out / PAGE_NAME}; the workbook and the JSON lie beside it.")

"""tbm-trainer predict."""

from pathlib import Path

import click

from edge_runtime.common.command_line import no_cache_option, site_option

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("bundle", metavar="MODEL")
@click.argument("data", nargs=-1, required=True, type=_PATH)
@site_option
@click.option(
    "--rock",
    type=_PATH,
    multiple=True,
    help="The geologist's mapping. A row uses only what lies well behind it.",
)
@click.option("--out", required=True, type=_PATH, help="A .csv or .xlsx file to write.")
@no_cache_option
def command(
    bundle: str,
    data: tuple[Path, ...],
    site_path: Path,
    rock: tuple[Path, ...],
    out: Path,
    no_cache: bool,
) -> None:
    """Run a model over logs, by the same code as on the machine. MODEL may be `starter`."""
    from trainer.library.predict import predict

    table = predict(
        bundle, data, site=site_path, rock=rock, out=out, cache=not no_cache, verbose=True
    )
    told = f"{table['familiar'].to_list().count(0):,} are unfamiliar ground"
    if rock:
        told += f", and {table['used_mapping'].to_list().count(1):,} used the mapping"
    if table["weak_chance"].is_null().all() and len(why := table["weak_chance_withheld"].mode()):
        click.echo(f"No row has a weak_chance. {why[0]}", err=True)
    click.echo(f"Wrote {len(table):,} rows to {out}: {told}.")

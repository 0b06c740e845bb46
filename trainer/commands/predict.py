"""tbm-trainer predict."""

from pathlib import Path

import click

from edge_runtime.common.command_line import site_option

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("bundle", type=_PATH)
@click.argument("data", nargs=-1, required=True, type=_PATH)
@site_option
@click.option(
    "--rock", type=_PATH, help="The geologist's mapping. A row uses only what lies well behind it."
)
@click.option("--out", required=True, type=_PATH, help="A .csv or .xlsx file to write.")
@click.option("--no-cache", is_flag=True, help="Parse every log afresh, and keep nothing.")
def command(
    bundle: Path,
    data: tuple[Path, ...],
    site_path: Path,
    rock: Path | None,
    out: Path,
    no_cache: bool,
) -> None:
    """Run a model over logs, by the same code as on the machine."""
    from edge_runtime.models.manifest import ROCK_CLASS
    from edge_runtime.site.config import load_site
    from edge_runtime.store.metre_table import MetreTable
    from trainer.evaluation.prediction import load_model, predict
    from trainer.files.writing import check_table_path, write_table
    from trainer.logs.drive import read_drive
    from trainer.logs.findings import echo
    from trainer.rock.reading import read_rock

    site = load_site(site_path)
    check_table_path(
        out, [bundle, *data, site.resolve(site.machine.channels), *filter(None, [rock])]
    )
    model = load_model(bundle, site)
    mapping = []
    if rock and ROCK_CLASS in model.manifest.parts:
        mapped = read_rock(rock, site, targets=[ROCK_CLASS])
        echo(mapped.all_findings())
        mapping = mapped.labels[ROCK_CLASS]
    elif rock:
        click.echo(f"Note: this model gives no rock class, so {rock} is not read.", err=True)
    drive = read_drive(data, site, progress=True, use_cache=not no_cache)
    check_table_path(out, drive.files)
    echo(drive.findings)
    estimates = list(predict(model, drive.metres, site, mapping))
    table = MetreTable(site.machine.time_zone, model.manifest.targets)
    count = write_table(out, table.columns, map(table.row, drive.metres, estimates))
    unfamiliar = sum(estimate.familiar is False for estimate in estimates)
    told = f"{unfamiliar:,} are unfamiliar ground"
    if mapping:
        told += f", and {sum(estimate.used_mapping for estimate in estimates):,} used the mapping"
    click.echo(f"Wrote {count:,} rows to {out}: {told}.")

"""tbm-trainer samples."""

from pathlib import Path

import click


@click.command()
@click.argument("exports", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new folder for the logs.",
)
def command(exports: tuple[Path, ...], out: Path) -> None:
    """Write the raw samples in machine exports as CSV logs, one for each day."""
    from trainer.logs.raw_logs import write_raw_logs

    files = 0
    for path, rows in write_raw_logs(exports, out):
        click.echo(f"Wrote {rows:,} samples to {path}.")
        files += 1
    if not files:
        click.echo("These exports hold no raw samples.")

"""`tbm-trainer starter`"""

from pathlib import Path

import click

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command("starter")
@click.option(
    "--field-data",
    type=_FOLDER,
    required=True,
    envvar="TBM_FIELD_DATA",
    show_envvar=True,
    help="The folder that holds yinsong-cycles and yinchuo-cycles.",
)
@click.option("--out", type=_FOLDER, help="A folder. Without it, the package's own is rewritten.")
def command(field_data: Path, out: Path | None) -> None:
    """For developers: fit the starter model that ships in the package."""
    from edge_runtime.common.durable import write_durably
    from edge_runtime.models.starter import FOLDER
    from trainer.export.starter import ROCK_FILES, fit_starter, read_tunnel, starter_files

    tunnels, folder = [read_tunnel(field_data, name) for name in ROCK_FILES], out or FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in starter_files(fit_starter(tunnels)).items():
        write_durably(folder / name, content)
    click.echo(f"Fitted on {sum(len(one.steps) for one in tunnels):,} cycles. Wrote {folder}.")

"""`tbm-trainer experiments`"""

from pathlib import Path

import click

from trainer.experiments import PARTS


@click.command(
    "experiments",
    epilog="\b\nParts:\n" + "\n".join(f"  {name}: {text}" for name, text in PARTS.items()),
)
@click.option(
    "--field-data",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="TBM_FIELD_DATA",
    show_envvar=True,
    help="The folder that holds yinsong-all-channels and epb-rings.",
)
@click.option(
    "--part",
    "parts",
    type=click.Choice(list(PARTS), case_sensitive=False),
    multiple=True,
    help="Run only this part. May be repeated.",
)
@click.option("--quick", is_flag=True, help="One short drive and few repeats, for a first look.")
def command(field_data: Path | None, parts: tuple[str, ...], quick: bool) -> None:
    """Repeat the papers' own experiments, and print their tables as Markdown."""
    from trainer.experiments.runner import Experiments

    if "rings" in parts and field_data is None:
        raise click.UsageError("The rings are field data. Give --field-data FOLDER.")
    chosen = parts or [name for name in PARTS if field_data or name != "rings"]
    experiments = Experiments(field_data, quick)
    click.echo(f"{experiments.introduction()}\n")
    for number, name in enumerate(chosen, start=1):
        click.echo(f"{number} of {len(chosen)}: {PARTS[name]}", err=True)
        click.echo(experiments.run(name).markdown())

"""tbm-trainer train."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from edge_runtime.common.command_line import site_option

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("data", nargs=-1, required=True, type=_PATH)
@site_option
@click.option("--rock", type=_PATH, help="The geologist's samples and mapping, if not in DATA.")
@click.option("--key", required=True, type=_PATH, help="site.key, from `tbm-trainer keygen`.")
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for model.tbmmodel, report.html and scores.json.",
)
@click.option("--current", type=_PATH, help="The model now in the cab, to compare with.")
@click.option(
    "--method",
    "methods",
    multiple=True,
    metavar="[TARGET=]METHOD",
    help="Use this method, such as pca-forest or ucs_mpa=ridge. May be repeated.",
)
@click.option(
    "--groups",
    "clustering",
    type=click.Choice(["k-means", "fcm"]),
    default="k-means",
    show_default=True,
    help="How the groups are found.",
)
@click.option(
    "--group-scaling",
    type=click.Choice(["logistic", "z-score"]),
    default="logistic",
    show_default=True,
    help="The z-score and then the logistic step, or the z-score alone.",
)
@click.option(
    "--group-inputs",
    type=click.Choice(["auto", "all", "core"]),
    default="auto",
    show_default=True,
    help="auto takes all channels if their groups differ in hardness, else the core channels.",
)
@click.option(
    "--percentiles",
    type=(click.FloatRange(0, 100), click.FloatRange(0, 100)),
    default=(25, 75),
    show_default=True,
    metavar="LOW HIGH",
    help="The ends of a group's range.",
)
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True)
@click.option("--no-cache", is_flag=True, help="Parse every log afresh, and keep nothing.")
def command(
    data: tuple[Path, ...],
    site_path: Path,
    rock: Path | None,
    key: Path,
    out: Path,
    current: Path | None,
    methods: tuple[str, ...],
    clustering: Any,
    group_scaling: Any,
    group_inputs: Any,
    percentiles: tuple[float, float],
    seed: int,
    no_cache: bool,
) -> None:
    """Test every method on later tunnel, and sign the simplest that is as good as the best."""
    from edge_runtime.models.keys import load_signing_key
    from edge_runtime.site.config import load_site
    from trainer.evaluation.forcing import forced_methods
    from trainer.evaluation.grouping import GroupOptions
    from trainer.evaluation.prediction import load_model
    from trainer.library.model_folder import MODEL_NAME, REPORT_NAME, check_folder, write_folder
    from trainer.library.training import Options, train
    from trainer.logs.drive import read_drive
    from trainer.logs.findings import echo
    from trainer.reports.wording import standing, title
    from trainer.rock.reading import read_rock

    if not percentiles[0] < percentiles[1]:
        raise click.BadParameter("LOW must be below HIGH.", param_hint="--percentiles")
    # Whatever can be refused is refused before the logs are read, which may take minutes.
    site, signing_key = load_site(site_path), load_signing_key(key)
    check_folder(out)
    options = Options(
        forced_methods(methods, site),
        group_scaling,
        GroupOptions(clustering, group_inputs, percentiles),
        seed,
        load_model(current, site) if current else None,
    )
    given = read_rock(rock, site) if rock else None
    drive = read_drive(data, site, labels=rock is None, progress=True, use_cache=not no_cache)
    labels = (given + drive.labels if given else drive.labels).within(drive.metres)
    echo([*drive.findings, *labels.all_findings()])
    with _progress() as progress:
        bundle, results = train(drive, labels, site, options, progress)
    write_folder(out, bundle, results, signing_key)

    if unfit := [one.name for one in results.dropped_channels if one.reason == "clock-like"]:
        click.echo(f"Left out as clock-like: {', '.join(unfit)}.")
    for target in results.targets.values():
        method = f" ({target.method})" if target.use else ""
        against = f" {target.comparison.text}" if target.comparison else ""
        click.echo(f"{title(target.name)}: {standing(target)}{method}. {target.verdict}{against}")
    click.echo(f"Wrote model {results.serial} to {out / MODEL_NAME}. Read {out / REPORT_NAME}.")


@contextmanager
def _progress() -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal; elsewhere, a line for each step."""
    with click.progressbar(length=100, label="Training", file=sys.stderr) as bar:
        told = set()

        def show(doing: str, share: float) -> None:
            bar.label = doing
            bar.update(round(100 * share) - bar.pos)
            if not sys.stderr.isatty() and doing not in told:
                told.add(doing)
                click.echo(f"{share:4.0%} {doing}", err=True)

        yield show

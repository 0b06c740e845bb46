"""tbm-trainer train."""

from pathlib import Path
from typing import Any

import click

from edge_runtime.common.command_line import no_cache_option, site_option

_PATH = click.Path(path_type=Path)
_PAPERS = ("method", "groups", "group_scaling", "group_inputs", "percentiles", "seed")


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [one for one in self.get_params(ctx) if isinstance(one, click.Option)]
        for heading, of_papers in (("Options", False), ("To try the papers' methods", True)):
            own = (one for one in options if (one.name in _PAPERS) == of_papers)
            with formatter.section(heading):
                formatter.write_dl([row for one in own if (row := one.get_help_record(ctx))])


@click.command(cls=_Command)
@click.argument("data", nargs=-1, required=True, type=_PATH)
@site_option
@click.option(
    "--rock",
    type=_PATH,
    multiple=True,
    help="The geologist's samples and mapping, if not in DATA. Several add up.",
)
@click.option("--key", required=True, type=_PATH, help="site.key, from `tbm-trainer keygen`.")
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for model.tbmmodel, report.html and scores.json.",
)
@click.option("--current", type=_PATH, help="The model now in the cab, to compare with.")
@click.option(
    "--keep",
    multiple=True,
    metavar="TARGET",
    help="Keep the cab's model for this target, such as ucs_mpa. May be repeated.",
)
@click.option("--regroup", is_flag=True, help="Find groups afresh, and not keep the cab's letters.")
@click.option(
    "--also",
    type=(_PATH, _PATH),
    multiple=True,
    metavar="SITE DATA",
    help="An earlier drive or a sister machine: its site folder, and its logs and rock table. "
    "Repeat it for more files or drives.",
)
@click.option(
    "--method",
    multiple=True,
    metavar="[TARGET=]METHOD",
    help="Use this method, such as pca-forest or ucs_mpa=ridge. May be repeated.",
)
@click.option(
    "--groups",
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
@click.option(
    "--seed",
    type=click.IntRange(0, 2**31 - 1),
    default=0,
    show_default=True,
    help="The same data and seed give the same model.",
)
@no_cache_option
def command(
    data: tuple[Path, ...], site_path: Path, out: Path, no_cache: bool, **options: Any
) -> None:
    """Make a model for the cab from logs and rock samples, with its training report.

    DATA is log files, folders of them, or a stick from the machine.
    """
    from trainer.library.train import MODEL_NAME, REPORT_NAME, train
    from trainer.reports.wording import line_advice, outcome, stamp, title

    results = train(data, site=site_path, out=out, cache=not no_cache, verbose=True, **options)
    if unfit := [one.name for one in results.dropped_channels if one.reason == "clock-like"]:
        click.echo(f"Left out as clock-like: {', '.join(unfit)}.")
    for target in results.targets.values():
        against = f" {outcome(one)} {one.text}" if (one := target.comparison) else ""
        click.echo(f"{title(target.name)}: {stamp(target)}. {target.verdict}{against}")
    if results.weak_ground_line:
        click.echo(line_advice(results.weak_ground_line))
    click.echo(
        f"Wrote the model of {results.signed} (serial {results.serial}) to {out / MODEL_NAME}. "
        f"Read {out / REPORT_NAME}."
    )

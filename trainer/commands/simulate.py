"""`tbm-trainer simulate`"""

import math
from pathlib import Path

import click

from trainer.simulator.scenarios import SCENARIOS


def _a_number(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise click.BadParameter("nan is not a number.")
    return value


@click.command(
    "simulate",
    epilog="\b\nScenarios:\n" + "\n".join(f"  {n}: {s.summary}" for n, s in SCENARIOS.items()),
)
@click.option(
    "--out",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder for site.toml, channels.csv, logs/, rock.csv and truth.csv.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option(
    "--length-m",
    type=click.FloatRange(1, 100_000),
    callback=_a_number,
    default=1000,
    show_default=True,
    help="How far to bore.",
)
@click.option(
    "--scenario",
    type=click.Choice(list(SCENARIOS), case_sensitive=False),
    default="default",
    show_default=True,
)
@click.option(
    "--interval-s",
    type=click.FloatRange(0.1, 60),
    callback=_a_number,
    help="Time between log rows. Default: 1 s up to 100 m, then longer, to keep the logs small.",
)
@click.option(
    "--rock-samples",
    type=click.IntRange(0, 100_000),
    help="How many. Default: one in 18 m, and closer on a drive under 1 km.",
)
@click.option(
    "--log-format",
    type=click.Choice(["csv", "zip"], case_sensitive=False),
    default="csv",
    show_default=True,
    help="zip holds the same CSV in a third of the space, and takes longer.",
)
def command(
    folder: Path,
    seed: int,
    length_m: float,
    scenario: str,
    interval_s: float | None,
    rock_samples: int | None,
    log_format: str,
) -> None:
    """Write a simulated drive: a site, its logs, rock samples and the true rock."""
    from rich.console import Console
    from rich.progress import Progress

    from trainer.simulator.drive import SimulatedDrive
    from trainer.simulator.files import write_logs, write_site

    drive = SimulatedDrive(seed, length_m, scenario, interval_s, rock_samples)
    write_site(drive, folder)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Boring", total=length_m)
        rows = write_logs(
            drive,
            folder / "logs",
            zipped=log_format == "zip",
            on_progress=lambda bored_m: progress.update(task, completed=bored_m),
        )
    click.echo(
        f"Simulated {length_m:g} m in {folder}: {rows:,} rows of {len(drive.site.channels)} "
        f"channels, {drive.interval_s:g} s apart, and {len(drive.rock_samples())} rock samples."
    )

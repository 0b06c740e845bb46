import sys
import tempfile
from pathlib import Path

import click

from benchmarks.service import cpu, delays, growth, long_drive, memory
from benchmarks.service.rig import Rig

ROWS = ("cpu", "memory", "growth", "polls", "start", "resume", "stick")


@click.command(context_settings={"show_default": True})
@click.argument("rows", nargs=-1, type=click.Choice(ROWS))
@click.option("--cpu-seconds", default=120, help="At each of three rates.")
@click.option("--memory-samples", default=1_000_000, type=click.IntRange(10_000, 3_000_000))
@click.option("--growth-samples", default=86_400, type=click.IntRange(1000, 1_000_000))
@click.option("--polls-seconds", default=600)
@click.option("--stored-m", default=20_000, help="The drive in the database, for polls and start.")
@click.option(
    "--work",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder on a real disk, in which the model and the long drives are kept for next time.",
)
def main(rows, cpu_seconds, memory_samples, growth_samples, polls_seconds, stored_m, work):
    """Measure the real service on a simulated drive of 276 channels: every row, or those named.

    All of them take over an hour, half of it for memory. Needs Linux, cc and libmodbus-dev.
    """
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        rig = Rig((work or Path(scratch)).resolve())
        measures = {
            "cpu": lambda: cpu.measure(rig, cpu_seconds),
            "memory": lambda: memory.measure(rig, memory_samples),
            "growth": lambda: growth.measure(rig, growth_samples),
            "polls": lambda: long_drive.measure_polls(rig, stored_m, polls_seconds),
            "start": lambda: long_drive.measure_start(rig, stored_m),
            "resume": delays.measure_resume,
            "stick": lambda: delays.measure_stick(rig),
        }
        for row in rows or ROWS:
            measures[row]()


main()

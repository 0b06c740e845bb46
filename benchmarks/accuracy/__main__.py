"""Prints the accuracy figures: python -m benchmarks.accuracy [PART]..."""

import os
from pathlib import Path

import click

from benchmarks.accuracy import classes, field, simulated

FIELD = {
    "classes": classes.forward,
    "transfer": classes.transfer,
    "leak": field.leak,
    "speed": field.speed,
}
SIMULATED = {
    "strength": simulated.strength,
    "simulated-classes": simulated.classes,
    "unrelated": simulated.unrelated,
    "causality": simulated.causality,
    "fcm": simulated.fcm,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice([*FIELD, *SIMULATED]))
def main(parts):
    """With no PARTS, runs them all. The field ones read the folder named by TBM_FIELD_DATA."""
    folder = os.environ.get("TBM_FIELD_DATA")
    for part in parts or [*FIELD, *SIMULATED]:
        if part in SIMULATED:
            source, lines = "simulated", SIMULATED[part]()
        else:
            source = "field"
            lines = FIELD[part](Path(folder)) if folder else ["not run: set TBM_FIELD_DATA"]
        for line in lines:
            click.echo(f"[{source}] {part}: {line}")


if __name__ == "__main__":
    main()

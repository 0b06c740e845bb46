"""Shows how much of the logs has been read."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_LINE_EVERY_S = 5.0


@contextmanager
def reading_progress(total_bytes: int, shown: bool) -> Iterator[Callable[[int], object]]:
    """Gives a function to call with each count of bytes. Off a terminal, a line now and then."""
    if not shown or not total_bytes:
        yield lambda count: None
    elif sys.stderr.isatty():
        with click.progressbar(length=total_bytes, label="Reading logs", file=sys.stderr) as bar:
            yield bar.update
            bar.update(total_bytes)
    else:
        done, told_s = 0, time.monotonic()

        def advance(count: int) -> None:
            nonlocal done, told_s
            done += count
            if time.monotonic() - told_s > _LINE_EVERY_S:
                told_s = time.monotonic()
                click.echo(f"Reading logs: {min(done / total_bytes, 0.99):.0%}", err=True)

        yield advance

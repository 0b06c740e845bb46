"""tbm-trainer replay."""

import contextlib
import time
from pathlib import Path

import click

from edge_runtime.common.command_line import site_option


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=click.Path(path_type=Path))
@site_option
@click.option(
    "--speed",
    type=click.FloatRange(min=0, min_open=True),
    help="Play by the clock, this many times as fast. Without it: the next row for each poll.",
)
def command(logs: tuple[Path, ...], site_path: Path, speed: float | None) -> None:
    """Serve a log as a Modbus PLC, at the site's plc.url."""
    from edge_runtime.site.config import load_site
    from trainer.logs.logs import read_samples
    from trainer.simulator.replay import Replay

    site = load_site(site_path)
    replay = Replay(site, read_samples(list(logs), site), speed)
    with replay, contextlib.suppress(KeyboardInterrupt):
        pace = "the next row for each poll" if speed is None else f"at {speed:g} times real time"
        urls = " and ".join(replay.urls)
        click.echo(f"Ready: serving the log at {urls}, {pace}. Ctrl+C stops it.")
        while not replay.finished.wait(0.5):  # on Windows an endless wait would ignore Ctrl+C
            pass
        if replay.error:
            raise replay.error
        if held := sorted(name for memory in replay.memories for name in memory.held_channels):
            click.echo(
                f"Warning: {', '.join(held)} repeated an earlier value where the log had none that "
                "fits the register. Check their type and scale, or give them a missing marker.",
                err=True,
            )
        click.echo(
            f"End of the log, after {replay.rows_served:,} rows. "
            "The last row stays, so the PLC now looks frozen."
        )
        while True:
            time.sleep(60)

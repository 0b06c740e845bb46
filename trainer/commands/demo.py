"""`tbm-trainer demo`"""

import click


@click.command("demo")
@click.option(
    "--metres",
    type=click.IntRange(min=1),
    help="Stop after this many metres have arrived. Default: run until Ctrl-C.",
)
def command(metres: int | None) -> None:
    """Run the whole chain on a simulated machine, and show its cab screen."""
    import signal
    from contextlib import suppress

    from trainer.simulator.demo import run_demo

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the service is stopped too
    with suppress(KeyboardInterrupt):
        run_demo(metres)

"""`tbm-edge run`"""

import os
from pathlib import Path

import click

from edge_runtime.common.command_line import site_option, state_option


@click.command("run")
@site_option
@state_option
def command(site_path: Path, state_dir: Path) -> None:
    """Poll the PLC, record, estimate the rock and serve the cab screen, until stopped."""
    # numpy's BLAS would start a thread for each core, and nothing here multiplies matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import logging

    from edge_runtime.service.journal import log
    from edge_runtime.service.service import run_service
    from edge_runtime.site.config import load_site

    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    run_service(load_site(site_path), state_dir)

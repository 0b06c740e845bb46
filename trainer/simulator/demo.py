"""The whole chain on a simulated machine, by the same commands that a site would use."""

import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from edge_runtime.common import lock
from edge_runtime.common.errors import UserError
from edge_runtime.site.config import load_site
from edge_runtime.store import connection
from edge_runtime.store.metre_rows import metres_after
from edge_runtime.store.records import ShownMetre
from trainer.simulator.drive import SimulatedDrive
from trainer.simulator.replay import Replay

_INTERVAL_S = 10.0  # between rows, of which a metre has about 190
_POLL_INTERVAL_S = 0.02  # the PLC serves a row for each poll, so a metre takes about 4 s
_STOPPED_WITHIN_S = 15.0
_LIVE_SEED, _LIVE_LENGTH_M = 2, 5000
_STEPS = {
    "Simulating 800 m of tunnel": (
        "tbm-trainer simulate --out . --length-m 800 --rock-samples 160 --interval-s 20"
    ),
    "Making a signing key": "tbm-trainer keygen --out keys",
    "Training and signing a model": (
        "tbm-trainer train logs --site . --rock rock.csv --key keys/site.key --out model"
    ),
    "Installing it": "tbm-edge model install model/model.tbmmodel --site . --state state",
}
_RUN = "tbm-edge run --site . --state state"
_PACKAGES = {"tbm-trainer": "trainer", "tbm-edge": "edge_runtime"}


def run_demo(metres: int | None) -> None:
    """Until that many metres have arrived, or the tunnel ends. Leaves nothing behind."""
    with tempfile.TemporaryDirectory(prefix="tbm-demo-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        for number, (title, line) in enumerate(_STEPS.items(), start=1):
            _announce(number, title, line)
            if subprocess.run(_arguments(line), cwd=folder, check=False).returncode:
                raise UserError(f"The demo stopped at `{line}`, as told above.")
        _announce(len(_STEPS) + 1, "Boring a tunnel that the model has not seen", _RUN)
        screen = _speed_up_on_free_ports(folder / "site.toml")
        live = SimulatedDrive(
            _LIVE_SEED, max(_LIVE_LENGTH_M, (metres or 0) + 2), interval_s=_INTERVAL_S
        )
        with Replay(load_site(folder), live.batches()) as plc, _service(folder) as service:
            for count, shown in enumerate(_arrivals(folder / "state", service, plc), start=1):
                if count == 1:
                    click.secho(f"\nThe cab page: http://{screen}/", bold=True)
                    click.echo(f"The training report: {(folder / 'model/report.html').as_uri()}")
                    click.echo("Everything here is simulated. Press Ctrl-C to stop.\n")
                click.echo(_in_words(shown))
                if count == metres:
                    return


def _announce(number: int, title: str, line: str) -> None:
    click.secho(f"[{number}/{len(_STEPS) + 1}] {title}", bold=True)
    click.secho(f"$ {line}", dim=True)


def _arguments(line: str) -> list[str]:
    program, *words = line.split()
    return [sys.executable, "-m", _PACKAGES[program], *words]


def _free_address(usual: str) -> str:
    host, port = usual.split(":")
    try:
        probe = socket.create_server((host, int(port)))
    except OSError:
        probe = socket.create_server((host, 0))
    with probe:
        return f"{host}:{probe.getsockname()[1]}"


def _speed_up_on_free_ports(site_path: Path) -> str:
    """Gives the screen's address."""
    site = load_site(site_path)
    plc, screen = site.required_plc(), _free_address(site.screen.listen)
    site_path.write_text(
        site_path.read_text("utf-8")
        .replace(plc.url, f"tcp://{_free_address('127.0.0.1:0')}")
        .replace(site.screen.listen, screen)
        .replace(f"interval_s = {plc.poll_interval_s}", f"interval_s = {_POLL_INTERVAL_S}"),
        "utf-8",
    )
    return screen


@contextmanager
def _service(folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    with (
        (folder / "service.log").open("wb") as log,
        subprocess.Popen(_arguments(_RUN), cwd=folder, stderr=log) as service,
    ):
        try:
            yield service
        finally:
            service.terminate()
            # On Windows that ends a launcher, and the service holds its files a moment longer.
            with suppress(UserError), lock.holding(folder / "state", _STOPPED_WITHIN_S):
                pass


def _arrivals(state: Path, service: subprocess.Popen[bytes], plc: Replay) -> Iterator[ShownMetre]:
    last = -1
    while not plc.finished.wait(0.25):
        if service.poll() is not None:
            told = (state.parent / "service.log").read_text("utf-8", "replace")
            raise UserError(f"The service stopped:\n{told}")
        new = []
        with suppress(UserError), connection.connect(state) as db:  # it may still be starting
            new = metres_after(db, 1, last)
        for shown in new:
            last = shown.metre.stretch.metre
            yield shown


def _in_words(shown: ShownMetre) -> str:
    stretch, estimate = shown.metre.stretch, shown.estimate
    words = [
        f"{stretch.from_m:.0f} to {stretch.to_m:.0f} m",
        f"FPI {shown.metre.indices['fpi']:.0f}",
    ]
    if estimate and estimate.familiar is False:
        words.append("unfamiliar ground")
    elif estimate:
        if ucs := estimate.numbers.get("ucs_mpa"):
            words.append(f"UCS {ucs.low:.0f} to {ucs.high:.0f} MPa")
        if estimate.rock_class:
            words.append(f"class {estimate.rock_class}")
    if shown.metre.weak_ground:
        words.append("WEAK GROUND")
    return ", ".join(words)

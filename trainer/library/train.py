"""From logs and rock tables to a signed model, its report and its scores."""

import dataclasses
import hashlib
import secrets
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace
from nacl.signing import SigningKey

from edge_runtime.common.collection import seldom_collected
from edge_runtime.common.errors import UserError
from edge_runtime.models.bundle import SUFFIX, Bundle, write_bundle
from edge_runtime.models.inference import Model
from edge_runtime.models.keys import load_signing_key
from edge_runtime.models.manifest import EXPECTED_SPEED, ROCK_CLASS
from edge_runtime.site.config import Site, load_site
from trainer.evaluation.further import LabelledDrive, check_further
from trainer.evaluation.grouping import GroupInputs, GroupOptions
from trainer.evaluation.prediction import load_model
from trainer.evaluation.results import Results
from trainer.evaluation.targets import forced_methods, numeric_targets
from trainer.library.arguments import OnePath, Paths, as_paths
from trainer.library.training import Options, Progress, train_drive
from trainer.logs.drive import read_drive
from trainer.logs.findings import echo
from trainer.methods.groups import Clustering, Scaling
from trainer.reports.training.render import write_report
from trainer.rock.combining import combined
from trainer.rock.reading import read_rock_files

MODEL_NAME, REPORT_NAME, SCORES_NAME = f"model{SUFFIX}", "report.html", "scores.json"
_NAMES = (REPORT_NAME, SCORES_NAME, MODEL_NAME)  # the report is the likeliest to be held open


@seldom_collected()
def train(
    data: Paths,
    *,
    site: OnePath,
    key: OnePath,
    out: OnePath,
    rock: Paths = (),
    current: OnePath | None = None,
    keep: str | Sequence[str] = (),
    regroup: bool = False,
    also: Iterable[tuple[OnePath, Paths]] = (),
    method: str | Sequence[str] = (),
    groups: Clustering = "k-means",
    group_scaling: Scaling = "logistic",
    group_inputs: GroupInputs = "auto",
    percentiles: tuple[float, float] = (25.0, 75.0),
    seed: int = 0,
    cache: bool = True,
    verbose: bool = False,
) -> Results:
    """Writes model.tbmmodel, report.html and scores.json into `out`, and returns the scores.

    The options are those of `tbm-trainer train`; `also` holds pairs of a site and its data. With
    `verbose`, progress and what was found in the files go to stderr.
    """
    # Whatever can be refused is refused before the logs are read, which may take minutes.
    if not 0 <= percentiles[0] < percentiles[1] <= 100:
        raise UserError("--percentiles: LOW must be below HIGH, and both from 0 to 100.")
    config, signing_key, folder = load_site(Path(site)), load_signing_key(Path(key)), Path(out)
    for path in (folder / name for name in _NAMES):
        if path.is_dir():
            raise UserError(f"{path}: a folder is in the way. Move it, or give --out another name.")
    in_cab = load_model(Path(current), config) if current else None
    kept = _kept_targets(_as_list(keep), in_cab, config)
    options = Options(
        forced_methods(_as_list(method), config),
        group_scaling,
        GroupOptions(groups, group_inputs, percentiles),
        seed,
        in_cab,
        kept,
        regroup,
    )
    others = _other_drives(also, config)
    own = _read(config, as_paths(data), as_paths(rock), cache, verbose)
    further = [_read(other, paths, [], cache, verbose) for other, paths in others]
    for one in further:
        if not one.rock.labels:
            raise UserError(
                f"--also {one.site.path}: no rock was found among its data. "
                "Give its rock table too, with a second --also for the same site."
            )
    options = dataclasses.replace(options, further=further)
    with _progress(verbose) as progress:
        bundle, results = train_drive(own.drive, own.rock, config, options, progress)
    return write_folder(folder, bundle, results, signing_key)


def _as_list(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given))


def _kept_targets(names: list[str], in_cab: Model | None, site: Site) -> list[str]:
    if names and in_cab is None:
        raise UserError("--keep needs --current, the model now in the cab.")
    targets = (*numeric_targets(site), ROCK_CLASS, EXPECTED_SPEED)
    shown = [name for name in targets if in_cab and name in in_cab.manifest.parts]
    if unknown := [name for name in names if name not in shown]:
        raise UserError(
            f"--keep {unknown[0]}: the model in the cab gives no such estimate. "
            f"Choose from {', '.join(shown)}."
        )
    return names


def _other_drives(
    also: Iterable[tuple[OnePath, Paths]], site: Site
) -> list[tuple[Site, list[Path]]]:
    """What is given with one site file is one drive."""
    drives: dict[Path, tuple[Site, list[Path]]] = {}
    for site_path, paths in also:
        other = load_site(Path(site_path))
        check_further(other, site)
        drives.setdefault(other.path.resolve(), (other, []))[1].extend(as_paths(paths))
    return list(drives.values())


def _read(
    site: Site, data: list[Path], rock_files: list[Path], cache: bool, verbose: bool
) -> LabelledDrive:
    given = read_rock_files(rock_files, site)
    drive = read_drive(data, site, labels=not rock_files, progress=verbose, use_cache=cache)
    labels = combined(given + drive.labels, site).within(drive.metres)
    if verbose:
        echo([*drive.findings, *labels.all_findings()])
    return LabelledDrive(drive, labels, site)


def write_folder(folder: Path, bundle: Bundle, results: Results, key: SigningKey) -> Results:
    """All three files are made aside first, so a failure leaves the earlier three as they were."""
    folder.mkdir(parents=True, exist_ok=True)
    # Not in a temporary folder: on Windows, what is made in one stays its maker's alone.
    mark = secrets.token_hex(6)
    aside = {name: folder / f".unfinished-{mark}-{name}" for name in _NAMES}
    try:
        write_bundle(aside[MODEL_NAME], bundle.manifest, bundle.files, key)
        digest = hashlib.sha256(aside[MODEL_NAME].read_bytes()).hexdigest()
        results = replace(results, bundle_sha256=digest)
        write_report(results, aside[REPORT_NAME])
        results = replace(results, strip=[])
        aside[SCORES_NAME].write_bytes(msgspec.json.format(msgspec.json.encode(results), indent=1))
        for name, path in aside.items():
            path.replace(folder / name)
    finally:
        for path in aside.values():
            path.unlink(missing_ok=True)
    return results


@contextmanager
def _progress(verbose: bool) -> Iterator[Progress]:
    """A bar on a terminal; elsewhere, a line for each step."""
    if verbose and sys.stderr.isatty():
        with click.progressbar(length=100, file=sys.stderr) as bar:

            def move(doing: str, share: float) -> None:
                bar.label = doing
                bar.update(max(round(100 * share) - bar.pos, 0))

            yield move
        return
    told = set()

    def tell(doing: str, share: float) -> None:
        if verbose and doing not in told:
            told.add(doing)
            click.echo(f"{share:4.0%} {doing}", err=True)

    yield tell

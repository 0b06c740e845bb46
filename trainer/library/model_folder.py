"""Writes what a training made: the signed bundle, the report and the scores."""

import hashlib
import tempfile
from pathlib import Path

import msgspec
from msgspec.structs import replace
from nacl.signing import SigningKey

from edge_runtime.common.errors import UserError
from edge_runtime.models.bundle import SUFFIX, Bundle, write_bundle
from trainer.evaluation.results import Results
from trainer.reports.training.render import write_report

MODEL_NAME, REPORT_NAME, SCORES_NAME = f"model{SUFFIX}", "report.html", "scores.json"
_NAMES = (REPORT_NAME, SCORES_NAME, MODEL_NAME)  # the report is the likeliest to be held open


def check_folder(folder: Path) -> None:
    """Refuse before the work is done, not after."""
    for path in (folder / name for name in _NAMES):
        if path.is_dir():
            raise UserError(f"{path}: a folder is in the way. Move it, or give --out another name.")


def write_folder(folder: Path, bundle: Bundle, results: Results, key: SigningKey) -> None:
    """All three are made aside first, so a failure leaves the earlier three as they were."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as name:
        aside = Path(name)
        write_bundle(aside / MODEL_NAME, bundle.manifest, bundle.files, key)
        digest = hashlib.sha256((aside / MODEL_NAME).read_bytes()).hexdigest()
        results = replace(results, bundle_sha256=digest)
        write_report(results, aside / REPORT_NAME)
        scores = msgspec.json.encode(replace(results, strip=[]))
        (aside / SCORES_NAME).write_bytes(msgspec.json.format(scores, indent=1))
        for file in _NAMES:
            (aside / file).replace(folder / file)

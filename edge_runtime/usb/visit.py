"""Deal with a mounted stick: first its model and tender, then its collect request.

Anyone can plug in a stick, so no link on it is followed, only plain files are opened, and
nothing is written to it without a trusted request.
"""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from nacl.signing import VerifyKey

from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.models.bundle import MAX_BUNDLE_BYTES, SUFFIX
from edge_runtime.models.install import Candidate, install, verify
from edge_runtime.models.installed import InstalledModels
from edge_runtime.models.keys import load_trusted_keys
from edge_runtime.models.refusal import ModelRefused
from edge_runtime.site.config import Site
from edge_runtime.usb import baseline, layout, messages

MAX_MODELS = 16


def visit(volumes: Sequence[Path], site: Site, state_dir: Path) -> Iterator[Event]:
    """`volumes` are the tops of the stick's partitions. Yields each result as it comes."""
    models, baselines = (
        list(islice((path for top in volumes for path in _files_on(top, suffix)), MAX_MODELS + 1))
        for suffix in (SUFFIX, baseline.SUFFIX)
    )
    requests = [top for top in volumes if _has_request(top)]
    if not (models or baselines or requests):
        yield messages.NOTHING
        return
    try:
        keys = load_trusted_keys(site)
    except UserError as error:
        if not models:
            raise
        yield messages.model_refused(ModelRefused("no_keys", _name_of(models[0]), str(error)))
        return
    if len(models) > MAX_MODELS:
        yield messages.failed(f"The most is {MAX_MODELS}.", "too_many")
    else:
        yield from _take_model(models, site, state_dir, keys)
    if baselines:
        yield from _take_baselines(baselines, site, state_dir, keys)
    for top in requests:
        yield from _collect(top, site, state_dir, keys)


def _files_on(top: Path, suffix: str) -> Iterator[Path]:
    """Where `tbm-trainer stick` puts such a file, and where a person would drop one."""
    for folder in (top, top / layout.FOLDER):
        if folder == top or _is_real_folder(folder):
            for path in sorted(folder.iterdir()):
                # macOS leaves a "._" twin beside each file.
                if path.suffix.lower() == suffix and not path.name.startswith("."):
                    yield path


def _has_request(top: Path) -> bool:
    return _is_real_folder(top / layout.FOLDER) and os.path.lexists(top / layout.COLLECT_REQUEST)


def _is_real_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def _read_plain_file(path: Path, limit_bytes: int) -> bytes:
    """Reads one byte past the limit, so that the caller sees a file that is too large."""
    if not stat.S_ISREG(path.lstat().st_mode):
        raise OSError(errno.EINVAL, "it is not a plain file", str(path))
    with path.open("rb") as file:
        return file.read(limit_bytes + 1)


def _take_model(
    paths: Sequence[Path], site: Site, state_dir: Path, keys: Sequence[VerifyKey]
) -> Iterator[Event]:
    """One stick may serve several machines: the newest model that is for this one counts."""
    newest: Candidate | None = None
    refusals: list[Event] = []
    for path in paths:
        try:
            candidate = _verify_file(path, site, keys)
        except ModelRefused as refusal:
            refusals.append(messages.model_refused(refusal))
            continue
        if newest is None or candidate.serial > newest.serial:
            newest = candidate
    ours = [event for event in refusals if event.details["reason"] != "other_machine"]
    yield from ours if ours or newest else refusals
    if newest:
        try:
            yield install(InstalledModels(state_dir), newest, site, "stick")
        except ModelRefused as refusal:
            yield messages.model_refused(refusal)
        except UserError as error:
            yield messages.failed(str(error))


def _take_baselines(
    paths: Sequence[Path], site: Site, state_dir: Path, keys: Sequence[VerifyKey]
) -> list[Event]:
    told = []
    for path in paths:
        try:
            data = _read_plain_file(path, baseline.MAX_BASELINE_BYTES)
        except OSError:
            data = b""  # which is refused as damaged
        told.append(baseline.take_baseline(data, site, state_dir, keys))
    return [event for event in told if event] or [messages.failed(reason="other_machine")]


def _name_of(path: Path) -> str:
    return path.name.encode(errors="replace").decode()  # a name need not be valid UTF-8


def _verify_file(path: Path, site: Site, keys: Sequence[VerifyKey]) -> Candidate:
    name = _name_of(path)
    try:
        data = _read_plain_file(path, MAX_BUNDLE_BYTES)
    except OSError as error:
        raise ModelRefused(
            "unreadable",
            name,
            f"the file cannot be read ({error.strerror}). Plug the stick in again, or use another.",
        ) from error
    return verify(data, name, site, keys)


def _collect(top: Path, site: Site, state_dir: Path, keys: Sequence[VerifyKey]) -> Iterator[Event]:
    try:
        request = _read_plain_file(top / layout.COLLECT_REQUEST, layout.MAX_REQUEST_BYTES)
    except OSError:
        request = b""
    if not layout.is_trusted_request(request, keys):
        yield messages.REQUEST_REFUSED
        return
    yield messages.EXPORTING
    from edge_runtime.store.export import write_export

    folder = top / layout.EXPORTS
    try:
        _refuse_links(folder)
        folder.mkdir(exist_ok=True)
        summary = write_export(state_dir, site, folder)
    except (OSError, UserError) as error:
        yield messages.export_failed(error)
    else:
        yield messages.exported(summary.metres, summary.bytes)


def _refuse_links(folder: Path) -> None:
    """A link would let the stick choose where on this PC the export is written."""
    pending = [folder] if os.path.lexists(folder) else []
    while pending:
        mode = (path := pending.pop()).lstat().st_mode
        if stat.S_ISDIR(mode):
            pending.extend(path.iterdir())
        elif not stat.S_ISREG(mode):
            raise UserError(f"{layout.EXPORTS} holds a link or special file. Use a FAT32 stick.")

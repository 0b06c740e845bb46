"""Put a kit together. kit.json lists each file's hash, and is written last."""

import hashlib
import importlib.metadata
import json
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath

from edge_runtime.common.durable import write_durably
from edge_runtime.common.errors import UserError
from edge_runtime.models.keys import load_trusted_keys
from edge_runtime.site.baseline import USUAL_NAME, baseline_file
from edge_runtime.site.config import Site
from trainer.kit.wheels import download_wheels, pack_runtime


def build_kit(
    folder: Path, site: Site | None, pythons: Sequence[str], say: Callable[[str], None]
) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder}: this folder is not empty. Name a new one for the kit.")
    files = _installer_files() | (_site_files(site) if site else {})
    with tempfile.TemporaryDirectory() as scratch:
        for python in pythons:
            say(f"Fetching the wheels for Python {python}")
            download_wheels(_shipped("systemd") / "requirements.txt", python, Path(scratch))
        pack_runtime(Path(scratch))
        files |= {f"wheels/{path.name}": path.read_bytes() for path in Path(scratch).iterdir()}
    listing = {
        "version": importlib.metadata.version("tbm-edge"),
        "pythons": list(pythons),
        "files": {name: hashlib.sha256(data).hexdigest() for name, data in sorted(files.items())},
    }
    try:
        for name, data in (files | {"kit.json": json.dumps(listing, indent=1).encode()}).items():
            write_durably(folder / name, data)
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)  # it was empty, and must be for the next try
        raise


def _shipped(name: str) -> Path:
    """A wheel carries these folders inside this package; a checkout has them at its top."""
    here = Path(__file__).resolve().parent
    return here / name if (here / name).is_dir() else here.parents[1] / name


def _installer_files() -> dict[str, bytes]:
    systemd = _shipped("systemd")
    paths = {
        path.relative_to(systemd).as_posix(): path
        for path in systemd.rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
    paths |= {f"docs/{path.name}": path for path in _shipped("docs").glob("*.md")}
    # Read as text, since git on Windows adds carriage returns, which sh does not forgive.
    return {name: path.read_text("utf-8").encode() for name, path in paths.items()}


def _site_files(site: Site) -> dict[str, bytes]:
    """Only the files that the machine needs, so that a private key or a password stays behind."""
    if site.models.trusted_keys:
        load_trusted_keys(site)
    files = {"site/site.toml": site.path.read_bytes()}
    baseline = [site.rock.baseline or USUAL_NAME] if baseline_file(site) else []
    for name in (site.machine.channels, *baseline, *site.models.trusted_keys):
        path = PurePosixPath(name)
        if PureWindowsPath(name).anchor or ".." in path.parts or "\\" in name:
            raise UserError(
                f'{site.path}: the machine would not find "{name}". Put the file beside site.toml, '
                f'and write only "{PureWindowsPath(name).name}".'
            )
        files[f"site/{path}"] = site.resolve(name).read_bytes()
    return files

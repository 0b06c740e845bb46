"""Prepare a USB stick for the machine. What is on it already stays, earlier exports included."""

import hashlib
import re
from pathlib import Path

from nacl.signing import SigningKey

from edge_runtime.common.durable import write_durably
from edge_runtime.models.bundle import SUFFIX, copy_bundle, open_bundle
from edge_runtime.models.manifest import Manifest
from edge_runtime.usb import layout
from edge_runtime.usb.request import sign_request


def put_model(stick: Path, bundle_path: Path) -> Manifest:
    """Replaces the stick's model for the same machine, and leaves other machines' alone."""
    data = copy_bundle(bundle_path)
    manifest = open_bundle(data, str(bundle_path), None).manifest
    _write(stick / layout.FOLDER / _file_name(manifest.machine), data)
    return manifest


def put_collect_request(stick: Path, key: SigningKey) -> None:
    _write(stick / layout.COLLECT_REQUEST, sign_request(key))


def _file_name(machine: str) -> str:
    """The hash keeps apart names that FAT would merge, or that have no Latin letters."""
    readable = "-".join(re.findall("[A-Za-z0-9]+", machine))[:40]
    return f"{readable or 'model'}-{hashlib.sha256(machine.encode()).hexdigest()[:6]}{SUFFIX}"


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_durably(path, data)

"""Prepare a USB stick for the machine. What is on it already stays, earlier exports included."""

import hashlib
from pathlib import Path

from nacl.signing import SigningKey

from edge_runtime.common.durable import write_durably
from edge_runtime.models.bundle import SUFFIX, copy_bundle, open_bundle
from edge_runtime.models.manifest import Manifest
from edge_runtime.site.baseline import Delivered
from edge_runtime.store.export_format import file_stem
from edge_runtime.usb import layout
from edge_runtime.usb.baseline import SUFFIX as BASELINE_SUFFIX
from edge_runtime.usb.baseline import sign_baseline


def put_model(stick: Path, bundle_path: Path) -> Manifest:
    """Replaces the stick's model for the same machine, and leaves other machines' alone."""
    data = copy_bundle(bundle_path)
    manifest = open_bundle(data, str(bundle_path), None).manifest
    write_durably(_place(stick, manifest.machine, SUFFIX), data)
    return manifest


def put_collect_request(stick: Path, key: SigningKey) -> None:
    write_durably(stick / layout.COLLECT_REQUEST, layout.sign_request(key))


def put_baseline(stick: Path, baseline: Delivered, key: SigningKey) -> None:
    path = _place(stick, baseline.machine, BASELINE_SUFFIX)
    write_durably(path, sign_baseline(baseline, key))


def _place(stick: Path, machine: str, suffix: str) -> Path:
    """The hash keeps apart names that FAT would merge."""
    mark = hashlib.sha256(machine.encode()).hexdigest()[:6]
    folder = stick / layout.FOLDER
    return next(folder.glob(f"*-{mark}{suffix}"), folder / f"{file_stem(machine)}-{mark}{suffix}")

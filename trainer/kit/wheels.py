"""Every wheel that the machine needs, whatever system the office runs."""

import base64
import hashlib
import importlib.metadata
import subprocess
import sys
import zipfile
from pathlib import Path

import edge_runtime
from edge_runtime.common.errors import UserError

# pip takes only the tags that it is given. Debian 12 has glibc 2.36.
_PLATFORMS = ("manylinux2014_x86_64", *(f"manylinux_2_{n}_x86_64" for n in range(36, 4, -1)))
_WHEEL = "Wheel-Version: 1.0\nGenerator: tbm-trainer\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def download_wheels(requirements: Path, python: str, folder: Path) -> None:
    """The pins are complete, and pip would judge dependencies by this PC: hence --no-deps."""
    done = subprocess.run(
        [
            sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check",
            "--no-deps", "--only-binary=:all:", "--implementation=cp",
            f"--python-version={python}", f"--abi=cp{python.replace('.', '')}",
            *(f"--platform={platform}" for platform in _PLATFORMS),
            "--requirement", str(requirements), "--dest", str(folder),
        ],
        capture_output=True,
        text=True,
        errors="replace",
    )  # fmt: skip
    if done.returncode:
        said = "\n".join(done.stderr.strip().splitlines()[-3:])
        raise UserError(
            f"The wheels for Python {python} could not be fetched. pip said:\n{said}\n"
            "Building a kit needs a package index: check this PC's connection and free space."
        )


def pack_runtime(folder: Path) -> None:
    """Make a wheel of the `edge_runtime` that is running, so machine and office are one release.

    An installed package has no sources to build from, and no index need hold this one.
    """
    distribution = importlib.metadata.distribution("tbm-edge")
    package = Path(edge_runtime.__file__).parent
    entries = {
        path.relative_to(package.parent).as_posix(): path.read_bytes()
        for path in sorted(package.rglob("*"))
        if path.is_file() and "__pycache__" not in path.relative_to(package).parts
    }
    stem = f"tbm_edge-{distribution.version}"
    scripts = f"[console_scripts]\ntbm-edge={distribution.entry_points['tbm-edge'].value}\n"
    entries |= {
        f"{stem}.dist-info/METADATA": (distribution.read_text("METADATA") or "").encode(),
        f"{stem}.dist-info/entry_points.txt": scripts.encode(),
    }
    write_wheel(folder, stem, entries)


def write_wheel(folder: Path, stem: str, entries: dict[str, bytes]) -> None:
    """`stem` is NAME-VERSION. Adds the WHEEL and RECORD files."""
    entries = entries | {f"{stem}.dist-info/WHEEL": _WHEEL.encode()}
    record_name = f"{stem}.dist-info/RECORD"
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in entries.items()]
    entries[record_name] = "".join([*record, f"{record_name},,\n"]).encode()
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in entries.items():
            wheel.writestr(name, data)


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()

"""Files that are whole or absent after a power cut, and that the service's user can use."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

UNFINISHED_SUFFIX = ".unfinished"


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """An empty file to write in place of `path`, which is kept as it was if the writing fails.

    Afterwards the data and its name are on the device.
    """
    if path.exists() and not path.is_file() and not path.is_dir():  # such as a pipe
        yield path
        return
    real = path.resolve() if path.is_symlink() else path
    unfinished = real.with_name(f".{secrets.token_hex(6)}{UNFINISHED_SUFFIX}")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        unfinished.touch(mode, exist_ok=False)
        yield unfinished
        with unfinished.open("r+b") as file:
            os.fsync(file.fileno())
        unfinished.replace(real)
    except OSError as error:
        if error.filename not in (None, str(unfinished)):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        with suppress(OSError):
            unfinished.unlink()
    sync_folder(real.parent)


def write_durably(path: Path, data: bytes, mode: int = 0o666) -> None:
    with replacing(path, mode) as unfinished:
        unfinished.write_bytes(data)


def sync_folder(folder: Path) -> None:
    """Make new, renamed and deleted names last. Windows cannot open a folder to do so."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def as_owner_of(folder: Path) -> Iterator[None]:
    """Let root act as the folder's owner, so that the service can use whatever root leaves there.

    This holds for the whole process. Import first: the owner may be unable to read root's Python.
    """
    if sys.platform == "win32" or os.geteuid() != 0 or not folder.exists():
        yield
        return
    owner, group = folder.stat(), os.getegid()
    os.setegid(owner.st_gid)
    os.seteuid(owner.st_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)

"""Files that are whole or absent after a power cut, and that the service's user can use."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

UNFINISHED_SUFFIX = ".unfinished"


def write_durably(path: Path, data: bytes) -> None:
    """Replace `path` in one step. On return the data and its name are on the device."""
    unfinished = path.with_name(f".{secrets.token_hex(6)}{UNFINISHED_SUFFIX}")
    try:
        with unfinished.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        if unfinished.exists():
            unfinished.unlink()
    sync_folder(path.parent)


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

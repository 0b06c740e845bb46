"""One writer for a folder. The lock is on the folder itself, and dies with its process."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_runtime.common.errors import UserError

_PATIENCE_S = 1.0  # `is_held` takes the lock for a moment
_IN_USE = (
    "another tbm-edge service is already running on this folder. "
    "Stop it first (`systemctl stop tbm-edge`), or give this one another --state."
)


@contextmanager
def holding(
    folder: Path, patience_s: float = _PATIENCE_S, refusal: str = _IN_USE
) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        deadline_s = time.monotonic() + patience_s
        while not _take(descriptor, exclusive=True):
            if time.monotonic() > deadline_s:
                raise UserError(f"{folder}: {refusal}")
            time.sleep(0.02)
        yield
    finally:
        os.close(descriptor)


def is_held(folder: Path) -> bool:
    if not folder.exists():
        return False
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        return not _take(descriptor, exclusive=False)
    finally:
        os.close(descriptor)


def _take(descriptor: int, exclusive: bool) -> bool:
    import fcntl  # here, so that the office can import this package on Windows

    try:
        fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

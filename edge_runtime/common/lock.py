"""One writer for a folder. The lock dies with its process.

It is on the folder itself, so it needs no room on a full disk and leaves no file that only root
can open. Windows cannot open a folder, so there it is on a file inside.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import lock_descriptor

from edge_runtime.common.errors import UserError

_PATIENCE_S = 1.0  # `is_held` takes the lock for a moment
_RETRY_S = 0.02
_IN_USE = (
    "another tbm-edge service is already running on this folder. "
    "Stop it first (`systemctl stop tbm-edge`), or give this one another --state."
)


@contextmanager
def holding(
    folder: Path, patience_s: float = _PATIENCE_S, refusal: str = _IN_USE
) -> Iterator[None]:
    with _trying(folder, patience_s) as taken:
        if not taken:
            raise UserError(f"{folder}: {refusal}")
        yield


def is_held(folder: Path) -> bool:
    if not folder.exists():
        return False
    with _trying(folder, _RETRY_S) as taken:  # once more, in case another was only asking too
        return not taken


@contextmanager
def _trying(folder: Path, patience_s: float) -> Iterator[bool]:
    if sys.platform == "win32":
        descriptor = os.open(folder / "lock", os.O_RDWR | os.O_CREAT)
    else:
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        deadline_s = time.monotonic() + patience_s
        while not (taken := lock_descriptor(descriptor, blocking=False)):
            if time.monotonic() > deadline_s:
                break
            time.sleep(_RETRY_S)
        yield taken
    finally:
        os.close(descriptor)

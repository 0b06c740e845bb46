"""The text files in a logger's folder, and which of them have changed."""

import errno
import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

_LOG_NAME = re.compile(r"\.(csv|tsv|txt|log|dat|asc)(\.\d+)?$", re.IGNORECASE)
_LISTING_SHARE = 0.02  # of the time; a share with years of files is slow to list
_LONGEST_PAUSE_S = 10.0
_OF_ONE_FILE = (errno.ENOENT, errno.EACCES, errno.EPERM, errno.EBUSY, errno.ETXTBSY)
WATCHED_FILES = 5

Listed = dict[str, tuple[float, int]]  # each file's time of change and size


class Listing:
    def __init__(self, path: Path, clock: Callable[[], float]) -> None:
        """The last part of `path` may be a file's name, or a pattern of names."""
        is_pattern = "*" in path.name or _LOG_NAME.search(path.name)
        self.path, self.pattern = (path.parent, path.name) if is_pattern else (path, "")
        self.files: Listed = {}
        self._clock, self._due_s = clock, -math.inf
        # Windows lists a file that is open with the size it had at first. Only opening it tells.
        self._watched: list[str] = []

    @property
    def is_due(self) -> bool:
        return self._clock() >= self._due_s

    def changes(self) -> list[str]:
        """Since the last call, the latest first. Raises OSError if the folder cannot be read."""
        began_s, known = self._clock(), self.files
        files = dict(self._walk(str(self.path)))
        for name in filter(files.__contains__, self._watched):
            with suppress(OSError), Path(name).open("rb", buffering=0) as file:
                files[name] = files[name][0], file.seek(0, 2)
        changed = [name for name in files if files[name] != known.get(name)]
        changed.sort(key=lambda name: (files[name][0], name), reverse=True)
        self._watched = list(dict.fromkeys(changed[:WATCHED_FILES] + self._watched))[:WATCHED_FILES]
        pause_s = min((self._clock() - began_s) / _LISTING_SHARE, _LONGEST_PAUSE_S)
        self.files, self._due_s = files, began_s + pause_s
        return changed

    def again(self, name: str, at_once: bool = False) -> None:
        """Count it as changed the next time."""
        if name in self.files:
            self.files[name] = self.files[name][0], -1
        self._due_s = -math.inf if at_once else self._due_s

    def _walk(self, folder: str) -> Iterator[tuple[str, tuple[float, int]]]:
        with os.scandir(folder) as entries:
            for entry in entries:
                try:
                    if entry.name.startswith((".", "~$")):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        yield from self._walk(entry.path)
                    elif self._is_wanted(entry.name) and entry.is_file():
                        status = entry.stat()
                        yield entry.path, (status.st_mtime, status.st_size)
                except OSError as error:
                    if error.errno not in _OF_ONE_FILE:
                        raise

    def _is_wanted(self, name: str) -> bool:
        if self.pattern:
            return fnmatch(name.casefold(), self.pattern.casefold())
        return _LOG_NAME.search(name) is not None

"""Getting away from a program that holds a read open.

SQLite cannot empty its log while a reader's view is older than it, and no reader can be made to
let go. So the log may grow for a while, and then the recording moves to a copy of the database.
The reader keeps the old files, which have no name any more and go when it does.
"""

import contextlib
import os
import shutil
import sqlite3
import struct
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from edge_runtime.common.durable import replacing
from edge_runtime.common.events import Event
from edge_runtime.store import schema

NOTICE = Event(
    "log_held",
    "warning",
    "Another program holds the database open for reading, which uses up the disk. Recording goes "
    "on. Close that program.",
)
HELD_BYTES = 6e6  # SQLite empties the log at about 4 MB
LONGEST_LOG_BYTES = 16e6
_LONGEST_LOG_SHARE = 0.25  # of a large database, so that copying stays a small part of the writing
_PAGES_AT_ONCE = 256
_BETWEEN_MOVES_S = 10.0


class LongReader:
    def __init__(self, path: Path) -> None:
        self._path, self._log = path, schema.log_path(path)
        self._left_behind: list[IO[bytes]] = []
        self._next_move_s = 0.0
        self.is_there = False

    def must_be_left(self, db: sqlite3.Connection) -> bool:
        """Brings `is_there` up to date."""
        self._left_behind = [file for file in self._left_behind if not _closed_if_unused(file)]
        log_bytes, is_held = self._log.stat().st_size, False
        if log_bytes > HELD_BYTES:
            _, pages, written_back = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            is_held = written_back < pages
        self.is_there = is_held or bool(self._left_behind)
        if not is_held or time.monotonic() < self._next_move_s:
            return False
        size_bytes = db.execute("PRAGMA page_count").fetchone()[0] * schema.PAGE_BYTES
        spare_bytes = shutil.disk_usage(self._path.parent).free - size_bytes
        longest_bytes = max(LONGEST_LOG_BYTES, _LONGEST_LOG_SHARE * size_bytes)
        return 0 < spare_bytes < 2 * log_bytes or (spare_bytes > 0 and log_bytes > longest_bytes)

    def leave(
        self, db: sqlite3.Connection, between: Callable[[], None], close: Callable[[], None]
    ) -> None:
        """`between` may commit on `db` during the copying: SQLite adds that to the copy.

        The old log holds nothing that the copy lacks, so a power cut that leaves the two together
        does no harm.
        """

        def progress(status: int, *_: int) -> None:
            if status != sqlite3.SQLITE_DONE:
                between()

        try:
            with contextlib.ExitStack() as until_whole:
                with replacing(self._path) as copy_path:
                    shutil.copymode(self._path, copy_path)
                    with contextlib.closing(sqlite3.connect(copy_path)) as copy:
                        copy.execute("PRAGMA journal_mode = OFF")
                        db.backup(copy, pages=_PAGES_AT_ONCE, progress=progress)
                    close()
                    # No reader may open the copy while the old log still has its name.
                    _lock_whole(until_whole.enter_context(copy_path.open("r+b")))
                    old = self._path.open("r+b")
                self._left_behind.append(old)
                for suffix in ("-wal", "-shm"):
                    Path(f"{self._path}{suffix}").unlink(missing_ok=True)
        finally:
            self._next_move_s = time.monotonic() + _BETWEEN_MOVES_S


def _lock_whole(file: IO[bytes]) -> None:
    """Raises OSError while SQLite has it open. Unlike lockf, this counts our own threads too."""
    import fcntl  # here, so that the office can import this package on Windows

    whole = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
    fcntl.fcntl(file, fcntl.F_OFD_SETLK, whole)


def _closed_if_unused(file: IO[bytes]) -> bool:
    with contextlib.suppress(OSError):
        _lock_whole(file)
        file.close()
    return file.closed

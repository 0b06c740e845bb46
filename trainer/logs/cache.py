"""Keeps what was made from logs, so that a weekly retrain parses only the new ones.

An entry's name is a hash of all that it depends on: the program, the site and the files. Nothing
is ever stale, only unused. A cache that cannot be read or written costs time and nothing else.
"""

import hashlib
import os
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import platformdirs
import polars as pl

import edge_runtime
from edge_runtime.common.arrays import pack_array, unpack_array
from edge_runtime.site.config import Site

T = TypeVar("T")

MOST_BYTES = 4_000_000_000
_MOST_AGE_S = 90 * 86_400
_SUFFIX = ".tbmcache"


@cache
def _program() -> str:
    digest = hashlib.sha256(f"{np.__version__} {pl.__version__}".encode())
    runtime = Path(edge_runtime.__file__).parent
    trainer = Path(__file__).parent.parent
    folders = [trainer / name for name in ("files", "logs", "rock")]
    folders += [runtime / name for name in ("common", "site", "boring")]
    for path in (path for folder in folders for path in sorted(folder.rglob("*.py"))):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class Cache:
    def __init__(self, site: Site, enabled: bool = True) -> None:
        folder = os.environ.get("TBM_CACHE_DIR") or platformdirs.user_cache_dir(
            "tbm-trainer", False
        )
        self._folder, self._enabled = Path(folder), enabled
        settings = [site.machine, site.log, site.boring, site.rock, site.channels, site.plc]
        self._salt = hashlib.sha256(_program().encode() + msgspec.json.encode(settings)).digest()

    def _path(self, key: str) -> Path:
        digest = hashlib.sha256(self._salt + key.encode(errors="surrogatepass"))
        return self._folder / (digest.hexdigest()[:40] + _SUFFIX)

    def get(self, key: str, kind: type[T]) -> T | None:
        if self._enabled:
            with suppress(OSError, msgspec.DecodeError):
                data = memoryview((path := self._path(key)).read_bytes())
                if data[:4] == zlib.crc32(data[4:]).to_bytes(4):
                    with suppress(OSError):
                        path.touch()
                    return msgspec.msgpack.decode(data[4:], type=kind, dec_hook=unpack_array)
        return None

    def put(self, key: str, value: Any) -> None:
        if not self._enabled:
            return
        try:
            data = msgspec.msgpack.encode(value, enc_hook=pack_array)
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # No need to wait for the disk: the checksum tells an entry that was cut short.
            self._path(key).write_bytes(zlib.crc32(data).to_bytes(4) + data)
        except (OSError, UnicodeError):
            with suppress(OSError):
                self._path(key).unlink()

    def prune(self) -> None:
        """Drop the entries that have gone longest unused."""
        with suppress(OSError):
            entries = [(path.stat(), path) for path in self._folder.glob(f"*{_SUFFIX}")]
            total = 0
            for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
                total += status.st_size
                if total > MOST_BYTES or time.time() - status.st_mtime > _MOST_AGE_S:
                    path.unlink()

"""The files behind a ground report, so that the other side of a claim can check its own copies."""

import hashlib
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

import polars as pl

from edge_runtime.store.export_format import RECORDS_NAME, SUFFIX
from trainer.logs.cache import Cache

_CACHED_FROM_BYTES = 1_000_000  # a year of logs would take minutes to hash again each week


def source_table(paths: Iterable[Path], cache: Cache) -> pl.DataFrame:
    """Of an export only the records are read, and not the raw samples."""
    read = (
        path.with_name(RECORDS_NAME) if fnmatch(path.name.lower(), f"samples-*{SUFFIX}") else path
        for path in paths
    )
    rows = [
        (str(path).encode(errors="replace").decode(), path.stat().st_size, _sha256(path, cache))
        for path in dict.fromkeys(read)
    ]
    return pl.DataFrame(rows, {"file": str, "bytes": int, "sha256": str}, orient="row")


def _sha256(path: Path, cache: Cache) -> str:
    status = path.stat()
    key = f"sha256|{path.resolve()}|{status.st_size}|{status.st_mtime_ns}|{status.st_ctime_ns}"
    if (digest := cache.get(key, str)) is None:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if status.st_size >= _CACHED_FROM_BYTES:
            cache.put(key, digest)
    return digest

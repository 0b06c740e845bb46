"""Raw samples in the database: reading them back, packing the fresh ones, pruning the oldest."""

import heapq
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from edge_runtime.store import schema
from edge_runtime.store.packing import Run, joined, pack, unpack

PACK_SAMPLES = 1024
DEFAULT_DISK_SHARE = 0.25
_NEARLY_FULL_SHARE = 0.05
_NEARLY_FULL_BYTES = 500e6
_SPARE_BYTES = 2e6  # kept free inside the file while the disk is nearly full
_LEAST_RAW_BYTES = 4e6  # what a disk that others have filled still leaves
_PRUNED_AT_ONCE = 8


def stored_runs(db: sqlite3.Connection, table: str, first: int) -> Iterator[Run]:
    """The rows of `packs` or `fresh` that hold sample number `first` or a later one."""
    rows = db.execute(
        f"SELECT * FROM {table} WHERE first >= "
        f"coalesce((SELECT max(first) FROM {table} WHERE first <= ?), 0) ORDER BY first",
        (first,),
    )
    return (run for run in map(Run._make, rows) if run.end > first)


def runs_from(db: sqlite3.Connection, first: int) -> Iterator[Run]:
    """The samples from number `first` on, unpacked and in order."""
    packs = map(unpack, stored_runs(db, "packs", first))
    fresh = joined(list(stored_runs(db, "fresh", first)), PACK_SAMPLES)
    for run in heapq.merge(packs, fresh):
        if run.end > first:  # a recovery can bring the same samples both packed and fresh
            yield run.part(first, run.end)
            first = run.end


def packs_between(db: sqlite3.Connection, first: int, end: int) -> Iterator[Run]:
    """The samples with these numbers, packed and in order."""
    fresh = map(pack, joined(list(stored_runs(db, "fresh", first)), PACK_SAMPLES))
    for run in heapq.merge(stored_runs(db, "packs", first), fresh):
        if max(run.first, first) >= end:
            return
        if run.end > first:
            is_wanted_whole = first <= run.first and run.end <= end
            yield run if is_wanted_whole else pack(unpack(run).part(first, end))
            first = run.end


def pack_fresh(db: sqlite3.Connection) -> None:
    runs = joined(list(stored_runs(db, "fresh", 0)), PACK_SAMPLES)
    db.executemany("INSERT OR IGNORE INTO packs VALUES (?, ?, ?, ?, ?)", map(pack, runs))
    db.execute("DELETE FROM fresh")


def raw_bytes(db: sqlite3.Connection) -> int:
    size: int = db.execute("SELECT coalesce(max(raw_bytes), 0) FROM store").fetchone()[0]
    return size


def budget_bytes(state_dir: Path, budget_mb: float | None) -> float:
    if budget_mb is None:
        return DEFAULT_DISK_SHARE * shutil.disk_usage(state_dir).total
    return budget_mb * 1e6


def prune(db: sqlite3.Connection, state_dir: Path, budget_mb: float | None, keep_from: int) -> bool:
    """Delete a few of the oldest packs, if need be. True if more may have to go.

    Samples from number `keep_from` on stay, because a restart replays them.
    """
    disk = shutil.disk_usage(state_dir)
    nearly_full = disk.free < min(_NEARLY_FULL_SHARE * disk.total, _NEARLY_FULL_BYTES)
    budget = budget_bytes(state_dir, budget_mb)
    for _ in range(_PRUNED_AT_ONCE):
        spare_bytes = db.execute("PRAGMA freelist_count").fetchone()[0] * schema.PAGE_BYTES
        cramped = nearly_full and spare_bytes < _SPARE_BYTES
        if raw_bytes(db) <= (min(budget, _LEAST_RAW_BYTES) if cramped else budget):
            return False
        deleted = db.execute(
            "DELETE FROM packs WHERE first = (SELECT min(first) FROM packs) AND first + count <= ?",
            (keep_from,),
        )
        if not deleted.rowcount:
            return False
    return True

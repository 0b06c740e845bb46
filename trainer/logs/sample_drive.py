"""Logs of samples to metres, carrying on from where an earlier run got to."""

import hashlib
import math
from collections.abc import Iterator
from functools import partial
from importlib import import_module

import numpy as np

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.site.config import Site
from trainer.files.ahead import SecondProcess
from trainer.logs.cache import Cache
from trainer.logs.checkpoints import Checkpoint, Samples, filled
from trainer.logs.log_file import core_columns, is_moving
from trainer.logs.logs import SampleLog, by_start, merged_samples
from trainer.logs.merge import Boundary, TimedRows
from trainer.logs.progress import reading_progress

_FILES_A_CHECKPOINT = 10
_APART_FROM_BYTES = 100_000_000  # less is read in the time that a second process takes to start


def metre_process(likely_bytes: int) -> SecondProcess:
    """For `build_metres`. Where it may well be needed, it starts while the files are surveyed."""
    process = SecondProcess(filled.__module__)
    if likely_bytes > _APART_FROM_BYTES:
        process.start()
    return process


def build_metres(
    logs: list[SampleLog],
    sides: list[SampleLog],
    site: Site,
    cache: Cache,
    progress: bool,
    second: SecondProcess,
) -> Checkpoint:
    """The drive's end, with all that came before it. Raises Disorder, as `streamed` does."""
    logs = by_start(logs)
    keys, whole = _keys(logs, sides), Checkpoint()
    for last in _resume(logs, keys, cache):
        whole.take(last)
    unfinished = [log for log in logs[: last.files] if log.extent.end_s >= last.until_s]
    to_parse = unfinished + logs[last.files :]
    total_bytes = sum(log.file.table.source.size for log in to_parse)
    build = partial(filled, MetreBuilder(site, last.snapshot))
    with reading_progress(total_bytes, progress) as advance:
        merged = merged_samples(to_parse, sides, site, last.until_s, advance, "while moving")
        items = _with_checkpoints(merged, site, last, len(logs), len(logs) - len(to_parse))
        apart = total_bytes > _APART_FROM_BYTES
        for made in second.run(build, items, _load_models) if apart else build(items):
            if made.files:
                cache.put(keys[made.files], made)
            whole.take(made)
    return whole


def _load_models() -> None:
    """Every command but `init` goes on to run a model on the drive."""
    import_module("edge_runtime.models.inference")


def _with_checkpoints(
    merged: Iterator[TimedRows | Boundary], site: Site, last: Checkpoint, logs: int, skipped: int
) -> Iterator[Samples | Checkpoint]:
    columns, before, repeats = core_columns(site), (last.files, last.until_s), 0
    for item in merged:
        if isinstance(item, TimedRows):
            yield _packed(item, site, columns)
            continue
        files, repeats = skipped + item.files, repeats + item.repeats
        # The newest files are the ones that change: today's is still being written.
        if files > last.files and (files % _FILES_A_CHECKPOINT == 0 or files > logs - 3):
            yield Checkpoint(files, item.until_s, before, repeats)
            before, repeats = (files, item.until_s), 0
    yield Checkpoint(repeats=repeats)


def _packed(rows: TimedRows, site: Site, columns: list[int]) -> Samples:
    if len(columns) == len(site.channels):
        return Samples(rows.time_s, rows.values)
    moving = is_moving(site, rows.values)
    with np.errstate(over="ignore"):
        while_moving = rows.values[moving].astype(np.float32, order="C")
    return Samples(rows.time_s, rows.values[:, columns], (columns, moving, while_moving))


def _keys(logs: list[SampleLog], sides: list[SampleLog]) -> list[str]:
    """In the cache, of the checkpoint after each number of files."""
    keys, digest, waiting = [""], hashlib.sha256(), by_start(sides)
    starts_s = [log.extent.start_s for log in logs[1:]]
    for log, next_s in zip(logs, [*starts_s, math.inf], strict=True):
        # What a checkpoint holds also rests on each other device's log that had begun by then.
        begun = [side for side in waiting if side.extent.start_s <= next_s]
        del waiting[: len(begun)]
        for one in (log, *begun):
            facts = f"{one.key} {one.extent.start_s} {one.extent.rough}\n"
            digest.update(facts.encode(errors="surrogatepass"))
        keys.append(f"checkpoint {digest.hexdigest()}")
    return keys


def _resume(logs: list[SampleLog], keys: list[str], cache: Cache) -> list[Checkpoint]:
    """In order, up to the latest checkpoint that the files bear out."""
    for files in range(len(logs), 0, -1):
        last = cache.get(keys[files], Checkpoint)
        if last is None or (files < len(logs) and logs[files].extent.start_s < last.until_s):
            continue
        chain = [last]
        while count := chain[-1].before[0]:
            earlier = cache.get(keys[count], Checkpoint)
            if earlier is None or earlier.until_s != chain[-1].before[1]:
                break
            earlier.snapshot = None
            chain.append(earlier)
        else:
            return chain[::-1]
    return [Checkpoint()]

"""Logs of samples to metres, carrying on from where an earlier run got to."""

import hashlib
import math
from functools import partial

import msgspec
from msgspec.structs import replace

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.records import Output
from edge_runtime.boring.stretches import labelled
from edge_runtime.site.config import Site
from trainer.logs.cache import Cache
from trainer.logs.logs import SampleLog, by_start, merged_samples
from trainer.logs.merge import TimedRows
from trainer.logs.progress import reading_progress

_FILES_A_CHECKPOINT = 10


class Checkpoint(msgspec.Struct):
    """What came of the rows since the checkpoint before, and how the metre code then stood."""

    files: int = 0  # none at the drive's end, from which nothing goes on
    until_s: float = -math.inf
    before: tuple[int, float] = (0, -math.inf)  # `files` and `until_s` of that checkpoint
    repeats: int = 0
    output: Output = msgspec.field(default_factory=Output)
    chainage_m: float = math.nan
    snapshot: bytes | None = None

    def take(self, later: "Checkpoint") -> None:
        self.output.extend(later.output)
        self.repeats, self.chainage_m = self.repeats + later.repeats, later.chainage_m


def build_metres(
    logs: list[SampleLog],
    sides: list[SampleLog],
    site: Site,
    cache: Cache,
    progress: bool,
) -> Checkpoint:
    """The drive's end, with all that came before it. Raises Disorder, as `streamed` does."""
    logs = by_start(logs)
    keys, whole = _keys(logs, sides), Checkpoint()
    for last in _resume(logs, keys, cache):
        whole.take(last)
    unfinished = [log for log in logs[: last.files] if log.extent.end_s >= last.until_s]
    to_parse = unfinished + logs[last.files :]
    total_bytes = sum(log.file.table.source.size for log in to_parse)
    builder, made = MetreBuilder(site, last.snapshot), Checkpoint(before=(last.files, last.until_s))
    with reading_progress(total_bytes, progress) as advance:
        for item in merged_samples(to_parse, sides, site, last.until_s, advance, "while moving"):
            if isinstance(item, TimedRows):
                made.output.extend(builder.feed(item.time_s, item.values))
                continue
            files = len(logs) - len(to_parse) + item.files
            made.repeats += item.repeats
            # The newest files are the ones that change: today's is still being written.
            if files > last.files and (files % _FILES_A_CHECKPOINT == 0 or files > len(logs) - 3):
                made.files, made.until_s, made.snapshot = files, item.until_s, builder.snapshot()
                cache.put(keys[files], made)
                whole.take(made)
                made = Checkpoint(before=(files, item.until_s))
    made.output.extend(builder.finish())
    made.chainage_m = builder.chainage_m
    whole.take(made)
    if (start_m := (built := whole.output).start_m) is not None:
        label = partial(labelled, forward=site.machine.forward, start_m=start_m)
        built.slices = list(map(label, built.slices))
        built.metres = [replace(one, stretch=label(one.stretch)) for one in built.metres]
    return whole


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

"""Logs of samples to metres, carrying on from where an earlier run got to."""

import hashlib
import math
from dataclasses import dataclass, field

import msgspec

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.records import Metre, Output, Phase, Stretch
from edge_runtime.common.events import Event
from edge_runtime.site.config import Site
from trainer.files.ahead import ahead
from trainer.logs.cache import Cache
from trainer.logs.logs import SampleLog, by_start, merged_samples
from trainer.logs.merge import TimedRows
from trainer.logs.order import Disorder
from trainer.logs.progress import reading_progress

_FILES_A_CHECKPOINT = 10


class Milestone(msgspec.Struct):
    """What came of the rows since the checkpoint before, and how the metre code then stood."""

    files: int = 0
    until_s: float = -math.inf
    before: tuple[int, float] = (0, -math.inf)  # `files` and `until_s` of that checkpoint
    snapshot: bytes | None = None
    slices: list[Stretch] = []
    metres: list[Metre] = []
    events: list[tuple[float, Event]] = []
    phases: list[tuple[float, float, Phase]] = []
    repeats: int = 0

    def take(self, output: Output) -> None:
        self.slices += output.slices
        self.metres += output.metres
        self.events += output.events
        self.phases += output.spans


@dataclass
class Built:
    slices: list[Stretch] = field(default_factory=list)
    metres: list[Metre] = field(default_factory=list)
    events: list[tuple[float, Event]] = field(default_factory=list)
    phases: list[tuple[float, float, Phase]] = field(default_factory=list)  # start, end, phase
    repeats: int = 0
    last_chainage_m: float = math.nan

    def take(self, checkpoint: Milestone) -> None:
        self.slices += checkpoint.slices
        self.metres += checkpoint.metres
        self.events += checkpoint.events
        self.phases += checkpoint.phases
        self.repeats += checkpoint.repeats


def build_metres(
    logs: list[SampleLog], sides: list[SampleLog], site: Site, cache: Cache, progress: bool
) -> Built:
    try:
        return _build(by_start(logs), sides, site, cache, progress)
    except Disorder:
        # Rare, so it is cheaper to start again than to look through every file beforehand.
        for log in logs + sides:
            log.look_through()
        return _build(by_start(logs), sides, site, cache, progress)


def _build(
    logs: list[SampleLog], sides: list[SampleLog], site: Site, cache: Cache, progress: bool
) -> Built:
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
    built = Built()
    last = _resume(logs, keys, cache, built)
    unfinished = [log for log in logs[: last.files] if log.extent.end_s >= last.until_s]
    to_parse = unfinished + logs[last.files :]
    skipped = len(logs) - len(to_parse)

    builder = MetreBuilder(site, last.snapshot)
    current = Milestone(before=(last.files, last.until_s))
    with reading_progress(sum(log.file.table.source.size for log in to_parse), progress) as advance:
        for item in ahead(merged_samples(to_parse, sides, site, last.until_s, advance)):
            if isinstance(item, TimedRows):
                current.take(builder.feed(*item))
                continue
            current.repeats += item.repeats
            files = skipped + item.files
            # The newest files are the ones that change: today's is still being written.
            if files > last.files and (files % _FILES_A_CHECKPOINT == 0 or files > len(logs) - 3):
                current.files, current.until_s = files, item.until_s
                current.snapshot = builder.snapshot()
                cache.put(keys[files], current)
                built.take(current)
                current = Milestone(before=(files, item.until_s))
    built.last_chainage_m = builder.chainage_m
    current.take(builder.finish())
    built.take(current)
    return built


def _resume(logs: list[SampleLog], keys: list[str], cache: Cache, built: Built) -> Milestone:
    """The latest checkpoint that the files bear out. What came before it is added to `built`."""
    for files in range(len(logs), 0, -1):
        last = cache.get(keys[files], Milestone)
        if last is None or (files < len(logs) and logs[files].extent.start_s < last.until_s):
            continue
        chain = [last]
        while count := chain[-1].before[0]:
            earlier = cache.get(keys[count], Milestone)
            if earlier is None or earlier.until_s != chain[-1].before[1]:
                break
            earlier.snapshot = None
            chain.append(earlier)
        else:
            for checkpoint in reversed(chain):
                built.take(checkpoint)
            return last
    return Milestone()

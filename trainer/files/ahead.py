"""Lets unzipping, parsing and the metre code each work on its own rows at the same time."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
# Given a thread for each file, glibc would keep a block's memory in each of dozens of arenas.
_THREADS = 2
_AHEAD = ThreadPoolExecutor(_THREADS)


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, each made in another thread while the last is used. None must not be one."""
    coming = _AHEAD.submit(next, items, None)
    try:
        while (item := coming.result()) is not None:
            coming = _AHEAD.submit(next, items, None)
            yield item
    finally:
        wait([coming])


def begun_ahead(streams: Iterator[tuple[Iterator[T], bool]]) -> Generator[Iterator[T], None, None]:
    """The same streams. One marked True makes its first item in a thread, during those before."""
    with ThreadPoolExecutor(_THREADS) as pool:
        begun: deque[Iterator[T]] = deque()
        for stream, early in streams:
            first = pool.submit(list, islice(stream, 1)) if early else None
            begun.append(_resumed(first, stream) if first else stream)
            if len(begun) > _THREADS:
                yield begun.popleft()
        yield from begun


def _resumed(first: Future[list[T]], rest: Iterator[T]) -> Iterator[T]:
    if first.result():
        yield first.result().pop()  # and is not kept for as long as the stream lasts
        yield from rest

"""Lets unzipping, parsing and the metre code each work on its own rows at the same time."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_AHEAD = 4
_SWITCH_S = 0.0002


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, made in another thread a few steps early. None must not be among them."""
    # The parser needs the interpreter only for moments, but by default waits 5 ms for each.
    usual_switch_s = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_S)
    pool = ThreadPoolExecutor(1)
    try:
        coming = [pool.submit(next, items, None) for _ in range(_AHEAD)]
        while (item := coming.pop(0).result()) is not None:
            coming.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
        sys.setswitchinterval(usual_switch_s)

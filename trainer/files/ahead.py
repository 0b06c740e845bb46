"""Lets unzipping, parsing and the metre code each work on its own rows at the same time."""

import gc
import os
import pickle
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from subprocess import PIPE, Popen
from typing import IO, Any, TypeVar

from edge_runtime.common.collection import seldom_collected
from edge_runtime.common.errors import UserError

T = TypeVar("T")
R = TypeVar("R")
_WAITING_BYTES = 12_000_000  # enough to go on making items while the other process starts


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, each made in another thread while the last is used. None must not be one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def apart(function: Callable[[Iterator[T]], Iterator[R]], items: Iterator[T]) -> Iterator[R]:
    """As `function(items)`, but in a process of its own, while this one makes the items.

    Threads would take turns at the interpreter, and `multiprocessing` would run the user's script
    a second time.
    """
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
    with (
        Popen(command, stdin=PIPE, stdout=PIPE, env=environment) as child,
        ThreadPoolExecutor(1) as pool,
    ):
        assert child.stdin and child.stdout
        sending = pool.submit(_send, chain([function], items), child.stdin)
        try:
            yield from _received(child.stdout)
        except BaseException as error:
            child.kill()
            if isinstance(error, pickle.UnpicklingError):  # it ended in mid-item
                raise _ended(child.wait()) from error
            raise
        sending.result()
    if child.returncode:
        raise _ended(child.returncode)


def _ended(status: int) -> UserError:
    return UserError(
        f"The trainer's second process ended with status {status}. If the PC ran out of memory, "
        "close other programs and try again."
    )


def _send(items: Iterable[object], pipe: IO[bytes]) -> None:
    """A broken pipe means that the other process has ended, and its status tells why."""
    waiting: deque[tuple[Future[int], int]] = deque()
    with suppress(BrokenPipeError), pipe, ThreadPoolExecutor(1) as pool:
        for item in items:
            data = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
            waiting.append((pool.submit(pipe.write, data), len(data)))
            while sum(size for _, size in waiting) > _WAITING_BYTES:
                waiting.popleft()[0].result()


def _received(pipe: IO[bytes]) -> Iterator[Any]:
    with suppress(EOFError):
        while True:
            yield pickle.load(pipe)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to answer
    received = _received(sys.stdin.buffer)
    with seldom_collected(), suppress(pickle.UnpicklingError):  # the parent was ended in mid-item
        _send(next(received)(received), sys.stdout.buffer)
    gc.freeze()  # the parent waits for its end

"""Lets unzipping, parsing and the metre code each work on its own rows at the same time."""

import os
import pickle
import signal
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from importlib import import_module
from itertools import chain, islice, pairwise
from subprocess import PIPE, Popen
from typing import IO, Any, TypeVar

from edge_runtime.common.collection import seldom_collected
from edge_runtime.common.errors import UserError

T = TypeVar("T")
R = TypeVar("R")
# Given a thread for each file, glibc would keep a block's memory in each of dozens of arenas.
_AHEAD = ThreadPoolExecutor(2)
_WAITING_BYTES = 2_000_000  # with more, the reading threads would crowd the other process out
_PIPE_BYTES = 1 << 20  # Linux's 64 kB leave the other process waiting for each turn of the writer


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
    """The same streams. One marked True makes its first item in a thread, during the one before."""
    with ThreadPoolExecutor(2) as pool:
        begun = (
            _resumed(pool.submit(list, islice(stream, 1)), stream) if early else stream
            for stream, early in streams
        )
        for stream, _ in pairwise(chain(begun, [iter([])])):
            yield stream


def _resumed(first: Future[list[T]], rest: Iterator[T]) -> Iterator[T]:
    if first.result():
        yield first.result().pop()  # and is not kept for as long as the stream lasts
        yield from rest


class SecondProcess(ExitStack):
    """Works on items while this process makes them.

    Threads would take turns at the interpreter, and `multiprocessing` would run the user's script
    a second time.
    """

    def __init__(self, module: str) -> None:
        super().__init__()
        self._module = module
        self._ready: Popen[bytes] | None = None

    def start(self) -> Popen[bytes]:
        """Called early, it lets the other process load its module before there is work."""
        if self._ready is None:
            command = [sys.executable, "-P", "-m", __name__, self._module]
            own = {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
            self._ready = Popen(command, stdin=PIPE, stdout=PIPE, env=os.environ | own)
            self.callback(self.enter_context(self._ready).kill)
        return self._ready

    def run(
        self,
        function: Callable[[Iterator[T]], Iterator[R]],
        items: Iterator[T],
        meanwhile: Callable[[], object] = lambda: None,
    ) -> Iterator[R]:
        """As `function(items)`. `meanwhile` fills the wait for the last ones, and may fail."""
        child, self._ready = self.start(), None
        assert child.stdin and child.stdout
        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(_send, chain([function], items), child.stdin)
            pool.submit(lambda: sending.exception() or meanwhile())
            try:
                yield from _received(child.stdout)
            except BaseException as error:
                child.kill()
                if isinstance(error, pickle.UnpicklingError):  # it ended in mid-item
                    raise _ended(child.wait()) from error
                raise
            sending.result()
        if child.wait():
            raise _ended(child.returncode)


def _ended(status: int) -> UserError:
    return UserError(
        f"The trainer's second process ended with status {status}. If the PC ran out of memory, "
        "close other programs and try again."
    )


def _send(items: Iterable[object], pipe: IO[bytes]) -> None:
    """A broken pipe means that the other process has ended, and its status tells why."""
    if sys.platform == "linux":
        import fcntl

        with suppress(PermissionError):  # the user's pipes have a quota
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    waiting: deque[tuple[Future[int], int]] = deque()
    with suppress(BrokenPipeError), pipe, ThreadPoolExecutor(1) as pool:
        for item in items:
            data = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
            waiting.append((pool.submit(pipe.write, data), len(data)))
            while len(waiting) > 1 and sum(size for _, size in waiting) > _WAITING_BYTES:
                waiting.popleft()[0].result()


def _received(pipe: IO[bytes]) -> Iterator[Any]:
    with suppress(EOFError):
        while True:
            yield pickle.load(pipe)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to answer
    # The parent may be ended before it has sent any work, or in mid-item.
    with seldom_collected(), suppress(StopIteration, pickle.UnpicklingError):
        import_module(sys.argv[1])
        received = _received(sys.stdin.buffer)
        _send(next(received)(received), sys.stdout.buffer)
    os._exit(0)  # all is sent, and the parent need not wait while Python tidies up

"""The thread that keeps looking after the inbox, the model, the servers, memory and pulse.json."""

import ctypes
import gc
import itertools
import math
import os
import platform
import threading
import time
from collections.abc import Callable
from pathlib import Path

from edge_runtime.common.events import Event
from edge_runtime.live.state import LiveState
from edge_runtime.service.estimator import Estimator
from edge_runtime.service.loop import PollingLoop
from edge_runtime.service.servers import Servers
from edge_runtime.store import damage
from edge_runtime.store.inbox import Request, take_messages
from edge_runtime.store.status_file import REPORT_EVERY_S, LoopReport, write_report
from edge_runtime.store.writer import Writer

_TURN_S = 2.0  # waking alone costs a tenth of a poll
_BUSY_TURN_S = 0.5  # after a change, since one message seldom comes alone
_BUSY_FOR_S = 2.5  # a time stamp is coarse, so a second change may leave it as it is
_FULL_LOOK_S = 60.0  # whether or not a folder seems changed
_FREEZE_TURN = 3
_RELEASE_TURNS = 30
_M_MMAP_THRESHOLD, _LARGE_BYTES = -3, 512 * 1024  # mallopt(3)
_M_ARENA_MAX = -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def spare_memory() -> None:
    """A pack's buffers go back to the system once freed, and threads reuse each other's memory."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def keep_house(
    state_dir: Path,
    loop: PollingLoop,
    estimator: Estimator,
    servers: Servers,
    take: Callable[[Event | Request], None],
    writer: Writer,
) -> None:
    """For ever. At 1 Hz a full look costs as much as a poll, so most turns take only a glance."""
    folders = [str(state_dir), str(state_dir / "inbox"), str(state_dir / "models")]
    seen_stamps: list[int] = []
    damaged: list[Event] = []
    changed_at_s = looked_at_s = -math.inf
    # Loading a model takes seconds, and must not look like a hang.
    threading.Thread(target=_write_reports, args=(state_dir, loop, servers), daemon=True).start()
    for turn in itertools.count():
        now_s = time.monotonic()
        servers.tend(now_s)
        if (stamps := list(map(_changed_ns, folders))) != seen_stamps:
            seen_stamps, changed_at_s = stamps, now_s
        is_busy = now_s - changed_at_s < _BUSY_FOR_S
        if is_busy or estimator.fault or now_s - looked_at_s >= _FULL_LOOK_S:
            looked_at_s = now_s
            estimator.look_for_model()
            for message in take_messages(state_dir):
                take(message)
            damaged = list(map(damage.damage_event, damage.unrecovered_folders(state_dir)[-1:]))
        lasting = (*servers.faults, *writer.notices)
        for fault in lasting:
            if fault not in loop.notices:
                take(fault)
        loop.notices = (*damaged, *lasting)
        if turn == _FREEZE_TURN:
            gc.freeze()  # walking the libraries' objects would cost a poll, and they never go
        elif _GLIBC and turn % _RELEASE_TURNS == 0:
            _GLIBC.malloc_trim(0)  # it would hold on to the most that each thread has ever needed
        time.sleep(_BUSY_TURN_S if is_busy else _TURN_S)


def _write_reports(state_dir: Path, loop: PollingLoop, servers: Servers) -> None:
    while True:
        write_report(state_dir, _report(loop.live, servers.screen_url))
        time.sleep(REPORT_EVERY_S)


def _changed_ns(folder: str) -> int:
    try:
        return os.stat(folder).st_mtime_ns  # noqa: PTH116
    except OSError:
        return 0


def _faults(live: LiveState) -> list[Event]:
    faults = live.link_fault, live.recording_fault, live.model_fault, *live.channel_faults
    return [fault for fault in (*faults, *live.notices) if fault]


def _report(live: LiveState, screen_url: str) -> LoopReport:
    return LoopReport(
        at_s=live.published_at_s,
        pid=os.getpid(),
        screen=screen_url,
        link=live.link,
        phase=live.phase.value,
        model=live.model_serial,
        faults=_faults(live),
        polls=live.timing.polls,
        lost_polls=live.timing.lost,
        missed_polls=live.timing.missed,
    )

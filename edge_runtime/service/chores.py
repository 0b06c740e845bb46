"""The thread that looks at the state folder each second: the inbox, the model, and the pulse."""

import gc
import itertools
import os
import time
from collections.abc import Callable
from pathlib import Path

from edge_runtime.cab.live import LiveState
from edge_runtime.events import Event
from edge_runtime.service.estimator import Estimator
from edge_runtime.service.loop import PollingLoop
from edge_runtime.store import damage
from edge_runtime.store.inbox import Request, take_messages
from edge_runtime.store.pulse import Pulse, write_pulse

_TURN_S = 1.0
_PULSE_TURNS = 5
_FULL_LOOK_TURNS = 30  # whether or not a folder seems changed
_LOOKS_AFTER_CHANGE = 3  # a time stamp is coarse, so a second change may leave it as it is
_FREEZE_TURN = 2


def do_chores(
    state_dir: Path,
    loop: PollingLoop,
    estimator: Estimator,
    screen_url: str,
    take: Callable[[Event | Request], None],
) -> None:
    """For ever. At 1 Hz a full look costs as much as a poll, so most turns take only a glance."""
    folders = [str(state_dir), str(state_dir / "inbox"), str(state_dir / "models")]
    seen_stamps: list[int] = []
    seen_standing: tuple[object, ...] = ()
    look_turn = 0  # the next on which to look in full
    changed_turn = 0
    for turn in itertools.count():
        if (stamps := list(map(_changed_ns, folders))) != seen_stamps:
            seen_stamps, look_turn, changed_turn = stamps, turn, turn
        if turn >= look_turn or estimator.fault:
            settled = turn - changed_turn >= _LOOKS_AFTER_CHANGE - 1
            look_turn = turn + (_FULL_LOOK_TURNS if settled else 1)
            estimator.look_for_model()
            for message in take_messages(state_dir):
                take(message)
            unrecovered = damage.unrecovered_folders(state_dir)
            loop.notices = tuple(map(damage.damage_event, unrecovered[-1:]))
        live = loop.live
        standing = live.link, live.phase, live.model_serial, live.timing.lost, _faults(live)
        if turn % _PULSE_TURNS == 0 or standing != seen_standing:
            seen_standing = standing
            write_pulse(state_dir, _pulse(live, screen_url))
        if turn == 0:
            estimator.warm_up()
        elif turn == _FREEZE_TURN:
            gc.freeze()  # walking the libraries' objects would cost a poll, and they never go
        time.sleep(_TURN_S)


def _changed_ns(folder: str) -> int:
    try:
        return os.stat(folder).st_mtime_ns  # noqa: PTH116
    except OSError:
        return 0


def _faults(live: LiveState) -> list[Event]:
    faults = live.link_fault, live.recording_fault, live.model_fault, *live.channel_faults
    return [fault for fault in (*faults, *live.notices) if fault]


def _pulse(live: LiveState, screen_url: str) -> Pulse:
    return Pulse(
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

"""STATE/pulse.json: how the running service stands, for `tbm-edge status`."""

import contextlib
import os
from pathlib import Path

import msgspec

from edge_runtime.common.events import Event

REPORT_EVERY_S = 2.0
_NAME = "pulse.json"
_BLOCK_BYTES = 4096


class LoopReport(msgspec.Struct, frozen=True):
    at_s: float  # the monotonic clock, when the polling loop last reported
    pid: int
    screen: str
    link: str
    phase: str
    model: int | None
    faults: list[Event]
    polls: int
    lost_polls: int
    missed_polls: int


def write_report(state_dir: Path, report: LoopReport) -> None:
    """Written over in place, which needs no room on a full disk and no flush to the device."""
    with contextlib.suppress(OSError):
        descriptor = os.open(state_dir / _NAME, os.O_WRONLY | os.O_CREAT, 0o666)
        with os.fdopen(descriptor, "wb") as file:
            size = max(os.fstat(descriptor).st_size, _BLOCK_BYTES)
            file.write(msgspec.json.encode(report).ljust(size))


def read_report(state_dir: Path) -> LoopReport | None:
    for _ in range(3):  # it may be half written
        with contextlib.suppress(FileNotFoundError, ValueError):
            return msgspec.json.decode((state_dir / _NAME).read_bytes(), type=LoopReport)
    return None

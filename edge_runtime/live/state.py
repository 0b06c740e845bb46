"""What the polling loop hands to the screen and the panel registers.

Every `*_at_s` is `time.monotonic()`. The readers work out ages themselves, so a loop that hangs
and publishes nothing more is noticed.
"""

import math
import time

import msgspec

from edge_runtime.boring.records import Metre, Phase
from edge_runtime.common.arrays import Floats
from edge_runtime.common.events import Event
from edge_runtime.models.estimate import Estimate
from edge_runtime.sources.health import LinkState


class PollTiming(msgspec.Struct, frozen=True):
    """Since the service started."""

    polls: int = 0
    lost: int = 0  # gave no row
    missed: int = 0  # were never sent, because the loop ran late
    last_s: float = math.nan  # how long a poll took
    longest_s: float = math.nan


class LiveState(msgspec.Struct, frozen=True, kw_only=True, eq=False):
    published_at_s: float  # must be renewed at least once a second, however slow the polling
    link: LinkState = "connecting"
    link_fault: Event | None = None
    frozen_at_s: float = math.inf  # when it will be, if its clock or heartbeat moves no more
    timing: PollTiming = PollTiming()

    sample_at_s: float | None = None  # when the latest row arrived
    time_s: float = math.nan  # its sample time
    values: Floats | None = None  # of a recent row, in their own units; never changed afterwards
    refused: tuple[str, ...] = ()
    stale: tuple[str, ...] | None = None  # channels whose source is down; None with one source
    clock_offset_s: float = math.nan  # sample time less the monotonic clock, samples or none

    phase: Phase = Phase.UNKNOWN
    chainage_m: float = math.nan
    unconfirmed_m: float = math.nan  # the chainage that the PLC sends, while the face has another
    bored_m: float = 0.0
    channel_faults: tuple[Event, ...] = ()
    provisional: Metre | None = None  # the last metre of boring, up to the face
    estimate: Estimate | None = None  # of `provisional`

    model_serial: int | None = None  # of the model that is running
    model_classes: tuple[str, ...] = ()
    model_loading: bool = False  # at the start, until it is known whether there is one
    model_fault: Event | None = None  # while the installed model cannot be loaded or run

    recording_fault: Event | None = None  # while nothing is being stored, as on a full disk
    notices: tuple[Event, ...] = ()  # whatever else still holds, such as a database set aside
    recent_events: tuple[tuple[float, Event], ...] = ()  # with when each came; oldest first
    revision: int = 0  # rises once a metre or a note is committed

    def sample_time_s(self, at_s: float) -> float:
        """Of a moment on the monotonic clock. It runs on while the PLC is off."""
        offset_s = self.clock_offset_s
        if math.isnan(offset_s) and self.sample_at_s is not None:
            offset_s = self.time_s - self.sample_at_s
        return at_s + (offset_s if 0 <= at_s + offset_s < 1e11 else time.time() - time.monotonic())

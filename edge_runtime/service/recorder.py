"""From polled rows to batches for the writer: samples, and all that the metre code makes of them.

A slice or a metre travels in one batch with the samples behind it and with a checkpoint. So after
any stop, the stored samples past the stored checkpoint lead to nothing that is not yet stored.
"""

import math
import time

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.records import Metre, Output
from edge_runtime.common.arrays import Floats
from edge_runtime.common.events import Event
from edge_runtime.models.trail import Trail
from edge_runtime.service.clock import SampleClock
from edge_runtime.service.estimator import Estimator
from edge_runtime.service.journal import Journal
from edge_runtime.service.phase_log import PhaseLog
from edge_runtime.site.config import Site
from edge_runtime.sources.rows import Codec
from edge_runtime.store.batch import Batch
from edge_runtime.store.inbox import Request
from edge_runtime.store.packing import TIME, Run
from edge_runtime.store.records import Checkpoint, DriveKey, Setup, ShownMetre, setup_id

_BACKLOG_S = 60.0
CHECKPOINT_SAMPLES = 2000  # the most that a start has to replay
_FARTHEST_M = 1e7

_SETUP_CHANGED = Event(
    "setup_changed",
    "info",
    "The channels or the machine's settings have changed. Earlier data keeps its own.",
)

_WARNINGS = {"weak_ground": "weak ground", "high_friction": "high friction"}


def chainage_refusal(site: Site, chainage_m: float) -> Event | None:
    """Why it cannot be entered. `site` is as polled."""
    if (column := site.column_of("chainage")) is not None:
        text = (
            f"The chainage comes from the channel {site.channels[column].name}, so none can be "
            "entered. Correct it in the guidance system, or take the role from that channel."
        )
    elif not abs(chainage_m) < _FARTHEST_M:
        text = f"{chainage_m:g} m is no chainage. Write it in metres, as 53207.4."
    else:
        return None
    return Event("chainage_refused", "warning", text)


class Recorder:
    _warnings: set[str]  # those on the screen now
    _usual: dict[str, float] | None  # what the builder was last told to expect

    def __init__(
        self, site: Site, stored: Checkpoint, estimator: Estimator, journal: Journal
    ) -> None:
        self._site, self._codec = site.as_polled(), Codec(site.channels)
        self._estimator, self._journal = estimator, journal
        self._checkpoint = replace(stored, setup=setup_id(Setup.of(site).json()))
        if stored.setup != self._checkpoint.setup:
            stored = replace(stored, last_row=b"")
        self._clock = SampleClock(self._site, stored)
        self.next_sample = self._batch_first = stored.next_sample
        self.trail = stored.trail
        self.bookmark = self._stored_bookmark = stored.bookmark  # of a followed log
        self.values: Floats | None = None  # of the last sample fed
        self.fed_at_s = -math.inf  # by the monotonic clock
        self._unfed_times_s: list[float] = []
        self._unfed_rows: list[bytes] = []
        self._batch, self._batch_data = Batch(), bytearray()
        self.checkpoint_due = True
        self._begin(MetreBuilder(self._site, stored.builder or None))
        if stored.builder and stored.setup != self._checkpoint.setup:
            self.tell(_SETUP_CHANGED)

    @property
    def time_s(self) -> float:
        """Of the last sample. NaN before the first of all."""
        return self._clock.time_s

    @property
    def clock_offset_s(self) -> float:
        return self._clock.offset_s

    @property
    def drive(self) -> int:
        return self._checkpoint.drive.id

    @property
    def has_news(self) -> bool:
        """Whether something waits that is worth a commit of its own."""
        return bool(self._batch.slices or self._journal.unstored or self.checkpoint_due)

    def tell(self, event: Event, limited: bool = False) -> None:
        # Sample time runs on while the PLC is off.
        time_s = max(time.monotonic() + self._clock.offset_s, self.time_s)
        if limited:
            self._journal.add_limited(event, time_s, time.monotonic())
        else:
            self._journal.add(event, time_s)

    def add(self, row: bytes, now_s: float, own_time_s: float | None = None) -> bool:
        """False if the row is no new sample."""
        time_s = self._clock.stamp(row, now_s, own_time_s)
        if time_s is None:
            return False
        self._unfed_times_s.append(time_s)
        self._unfed_rows.append(row)
        self._batch_data += TIME.pack(time_s)
        self._batch_data += row
        self.next_sample += 1
        return True

    def feed(self) -> None:
        """Bring the builder up to the last sample. Several at once cost less than one by one."""
        times_s = self._unfed_times_s
        if not times_s:
            return
        values = self._codec.decode(b"".join(self._unfed_rows))
        self._unfed_times_s, self._unfed_rows, self.values = [], [], values[-1]
        self.fed_at_s = time.monotonic()
        if times_s[-1] - times_s[0] > _BACKLOG_S:  # it may hold whole metres
            self._estimator.wait_for_first_look()
        if not self._estimator.loading and (usual := self._estimator.usual) != self._usual:
            self.builder.expect(usual)
            self._usual, self.checkpoint_due = usual, True
        output = self.builder.feed(np.array(times_s), values)
        first = self.next_sample - len(times_s)
        self._batch.phases |= self._phase_log.follow(first, times_s, output.phase_changes)
        self._keep(output)

    def carry_out(self, request: Request) -> Event:
        """A new drive or a chainage. The answer goes on record with the request's token."""
        self.feed()
        if request.chainage_m is None:
            answer = self._new_drive()
        else:
            answer = self._enter_chainage(request.chainage_m)
        self.tell(replace(answer, details=answer.details | {"request": request.token}))
        return answer

    def _enter_chainage(self, chainage_m: float) -> Event:
        if refusal := chainage_refusal(self._site, chainage_m):
            return refusal
        self._keep(self.builder.enter_chainage(chainage_m))
        self.checkpoint_due = True  # replaying the samples would not bring it back
        text = f"The chainage of the face was entered as {chainage_m:.12g} m."
        details: dict[str, str | float] = {
            "chainage_m": chainage_m,
            "bored_m": self.builder.bored_m,
        }
        return Event("chainage_entered", "info", text, details)

    def _new_drive(self) -> Event:
        """End the drive with its metre in progress, and begin the next with nothing behind it."""
        self._keep(self.builder.finish())
        self.trail = Trail()
        self._seal()
        self._checkpoint = replace(self._checkpoint, drive=DriveKey(self.drive + 1))
        self._begin(MetreBuilder(self._site))
        self._estimator.use_notes([])
        text = f"Drive {self.drive} has begun. The drive before it is kept."
        return Event("new_drive", "info", text, {"drive": self.drive})

    def take_batch(self) -> Batch:
        self.feed()
        self._seal()
        batch, self._batch = self._batch, Batch()
        if self.bookmark != self._stored_bookmark:
            batch.bookmark = self._stored_bookmark = self.bookmark
        overdue = self.next_sample - self._checkpoint.next_sample >= CHECKPOINT_SAMPLES
        if batch.slices or batch.metres or overdue or self.checkpoint_due:
            self.checkpoint_due = False
            batch.checkpoint = self._checkpoint = replace(
                self._checkpoint,
                next_sample=self.next_sample,
                builder=self.builder.snapshot(),
                last_time_s=None if math.isnan(self.time_s) else self.time_s,
                last_row=self._clock.row,
                anchor=self._clock.anchor,
                bookmark=self.bookmark,
                trail=self.trail,
            )
        return batch

    def note_warnings(self, shown: Metre | None) -> None:
        """Whatever warns the operator goes on record, once as it begins."""
        held = {code for code in _WARNINGS if getattr(shown, code, False)}
        for code in sorted(held - self._warnings):
            chainage_m = round(self.builder.chainage_m, 2)
            text = f"The operator was warned of {_WARNINGS[code]} at chainage {chainage_m}."
            event = Event(code, "warning", text, {"chainage_m": chainage_m})
            self._journal.add_limited(event, self.time_s, self.time_s)
        self._warnings = held

    def _begin(self, builder: MetreBuilder) -> None:
        self.builder, self.checkpoint_due = builder, True
        self._warnings, self._usual = set(), None
        interval_s = self._site.plc.poll_interval_s if self._site.plc else 1.0
        self._phase_log = PhaseLog(self.drive, builder.phase, self.time_s, interval_s)

    def _keep(self, output: Output) -> None:
        drive, setup = self.drive, self._checkpoint.setup
        for stretch in output.slices:
            self._batch.slices.append((drive, setup, stretch))
        for metre in output.metres:
            self._estimator.wait_for_first_look()
            estimate = self._estimator.estimate(metre, self.trail)
            self.trail = self.trail.after(metre, estimate)
            shown = ShownMetre(metre, estimate, bool(metre.fault))
            self._batch.metres.append((drive, setup, shown))
        if output.start_m is not None:
            self._batch.starts.append((drive, self._site.machine.forward, output.start_m))
            self.checkpoint_due = True
        for time_s, event in output.events:
            self._journal.add_limited(event, time_s, time_s)

    def _seal(self) -> None:
        """Put the samples and events so far under the present drive."""
        if count := self.next_sample - self._batch_first:
            data, self._batch_data = bytes(self._batch_data), bytearray()
            run = Run(self._batch_first, count, self.drive, self._checkpoint.setup, data)
            self._batch.runs.append(run)
            self._batch_first = self.next_sample
        while self._journal.unstored:
            self._batch.events.append((self.drive, *self._journal.unstored.popleft()))

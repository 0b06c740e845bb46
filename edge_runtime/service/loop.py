"""The polling loop. It alone feeds the watchdog.

It waits for [plc]; for the disk, when rows come faster than real time; and at the start for the
model, if a metre ends before that has loaded.
"""

import queue
import time
from collections.abc import Callable
from contextlib import closing

from edge_runtime.boring.records import Metre, Phase
from edge_runtime.boring.ticks import TICK_S
from edge_runtime.common.events import Event
from edge_runtime.live.state import LiveState
from edge_runtime.models.estimate import Estimate
from edge_runtime.service.estimator import Estimator
from edge_runtime.service.gathering import Gatherer
from edge_runtime.service.journal import Journal
from edge_runtime.service.pacing import CommitPace
from edge_runtime.service.recorder import Recorder
from edge_runtime.service.watchdog import Watchdog
from edge_runtime.store.writer import Writer

Tasks = queue.SimpleQueue[Callable[[], object]]  # what other threads ask the loop to do

_SOONEST_PUBLISH_S = 0.45
_LATEST_PUBLISH_S = 1.05  # just over the usual interval, so that the poll's own wake-up does it
_FEED_S = 1.5  # two rows cost no more to work through than one
_PROVISIONAL_S = 0.8 * TICK_S  # the face moves once a tick
_RIDES_ALONG_S = 0.15  # with a poll that is due this soon, which saves waking up for it


class PollingLoop:
    def __init__(
        self,
        gatherer: Gatherer,
        tasks: Tasks,
        recorder: Recorder,
        estimator: Estimator,
        journal: Journal,
        writer: Writer,
    ) -> None:
        self._tasks, self._recorder, self._estimator = tasks, recorder, estimator
        self._journal, self._writer = journal, writer
        self._gatherer, lead = gatherer, gatherer.lead
        self._health, self._schedule = lead.health, lead.schedule
        self._pace = CommitPace(lead.source.plc.poll_interval_s, recorder.time_s)
        self._watchdog = Watchdog()
        self._provisional: tuple[Metre | None, Estimate | None] = None, None
        self._provisional_basis: tuple[object, ...] = ()
        self._provisional_bored_m = self._provisional_at_s = 0.0
        self.notices: tuple[Event, ...] = ()
        self.live = LiveState(published_at_s=time.monotonic(), model_loading=True)
        self.stopping = False

    def run(self, after_first_poll: Callable[[], None], check_threads: Callable[[], None]) -> None:
        """Until `stopping`. `check_threads` raises if a thread that the service needs has died."""
        self._hand_over()
        self._watchdog.send("READY=1")
        with closing(self._gatherer):
            self._gatherer.start()
            self._poll()
            after_first_poll()
            has_changed = True
            while not self.stopping:
                if time.monotonic() >= self._schedule.due_s:
                    self._poll()
                    has_changed = True
                now_s = time.monotonic()
                if now_s >= self._publish_due_s(has_changed):
                    check_threads()
                    self._publish(now_s)
                    self._watchdog.feed(now_s)
                    has_changed = False
                if now_s >= self._pace.due_s or self._recorder.has_news:
                    self._hand_over()
                publish_s = self._publish_due_s(has_changed)
                if self._schedule.due_s < publish_s + _RIDES_ALONG_S:
                    publish_s = self._schedule.due_s
                dues_s = self._schedule.due_s, publish_s, self._pace.due_s
                has_changed |= self._rest_until(min(dues_s))
        self._watchdog.send("STOPPING=1")

    def _poll(self) -> None:
        if wait := self._pace.wait_before_poll(self._writer.next_unstored, time.monotonic()):
            self._writer.wait_for(*wait)
        samples = self._gatherer.poll()
        now_s = time.monotonic()
        self._recorder.bookmark = self._gatherer.bookmark
        for row, own_time_s in samples:
            if self._recorder.add(row, now_s, own_time_s):
                self._pace.sampled(self._recorder.time_s, now_s)

    def _hand_over(self) -> None:
        self._writer.submit(self._recorder.take_batch())
        self._pace.handed_over(self._recorder.next_sample)

    def _rest_until(self, due_s: float) -> bool:
        """True if a task cut the rest short."""
        try:
            task = self._tasks.get(timeout=max(due_s - time.monotonic(), 0.0))
        except queue.Empty:
            return False
        task()
        return True

    def _publish_due_s(self, has_changed: bool) -> float:
        return self.live.published_at_s + (_SOONEST_PUBLISH_S if has_changed else _LATEST_PUBLISH_S)

    def _publish(self, now_s: float) -> None:
        recorder, estimator, writer = self._recorder, self._estimator, self._writer
        if now_s - recorder.fed_at_s >= _FEED_S or recorder.builder.phase is Phase.UNKNOWN:
            recorder.feed()
        for event in self._gatherer.news(now_s):
            recorder.tell(event, limited=True)
        if writer.wants_checkpoint:
            writer.wants_checkpoint, recorder.checkpoint_due = False, True
        loading = estimator.loading  # before the model, which may arrive meanwhile
        builder, model = recorder.builder, estimator.model
        self._refresh_provisional(now_s)
        self.live = LiveState(
            published_at_s=now_s,
            link=self._health.state(now_s),
            link_fault=self._health.fault(now_s),
            frozen_at_s=self._health.frozen_at_s,
            timing=self._schedule.timing,
            sample_at_s=self._health.answered_s,
            time_s=recorder.time_s,
            clock_offset_s=recorder.clock_offset_s,
            values=recorder.values,
            refused=self._gatherer.refused,
            stale=self._gatherer.stale(now_s),
            phase=builder.phase,
            chainage_m=builder.chainage_m,
            unconfirmed_m=builder.unconfirmed_m,
            bored_m=builder.bored_m,
            channel_faults=builder.faults,
            provisional=self._provisional[0],
            estimate=self._provisional[1],
            model_serial=model.serial if model else None,
            model_classes=tuple(model.manifest.classes) if model else (),
            model_loading=loading and model is None,
            model_fault=estimator.fault,
            recording_fault=writer.fault,
            notices=(*self.notices, *self._gatherer.notices),
            recent_events=self._journal.recent,
            revision=writer.revision,
        )

    def _refresh_provisional(self, now_s: float) -> None:
        """Every few seconds while the face moves, and at once for a new model, note or fault."""
        builder = self._recorder.builder
        basis = builder, self._estimator.model, self._writer.revision, builder.faults
        stale = builder.bored_m != self._provisional_bored_m
        if basis != self._provisional_basis or (
            stale and now_s - self._provisional_at_s >= _PROVISIONAL_S
        ):
            self._provisional_basis, self._provisional_at_s = basis, now_s
            self._provisional_bored_m = builder.bored_m
            metre = builder.provisional()
            estimate = self._estimator.estimate(metre, self._recorder.trail) if metre else None
            self._provisional = metre, estimate
            self._recorder.note_warnings(metre)

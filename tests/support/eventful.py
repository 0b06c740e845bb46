"""Seeded drives with outages, surveys, walks, stops, new drives and clock changes.

They are recorded by the service's own parts, with notes typed on the way as the cab takes them.
"""

import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge_runtime.cab.note_entry import NoteEntry, checked_note
from edge_runtime.cab.strip import DriveView
from edge_runtime.live.state import LiveState
from edge_runtime.service.estimator import Estimator
from edge_runtime.service.journal import Journal
from edge_runtime.service.recorder import Recorder
from edge_runtime.site.config import Site, load_site
from edge_runtime.sources.rows import Codec
from edge_runtime.store import connection
from edge_runtime.store.database import Database
from edge_runtime.store.inbox import Request
from edge_runtime.store.resume import find_start
from tests.support.machine import ScriptedMachine
from tests.support.service import service_site

SPEED_MM_MIN = 80.0
HAPPENINGS = ("outage", "logger_off", "stop", "survey", "walk", "clock", "new_drive")
_ODDS = (0.35, 0.12, 0.13, 0.17, 0.07, 0.09, 0.07)


@dataclass
class Eventful:
    site: Site
    state: Path
    live: LiveState | None = None  # at the end
    happened: list = field(default_factory=list)
    first_s: float = 0.0  # all sample times lie between these
    last_s: float = 0.0
    bored_m: float = 0.0  # truly, on all drives, without the walks
    unseen_m: float = 0.0
    walked_m: float = 0.0
    notes: dict = field(default_factory=dict)  # by id: its drive, and its true distances bored


def eventful_drive(folder, seed, steps=8, happenings=HAPPENINGS):
    random = np.random.default_rng(seed)
    forward = int(random.choice([1, -1]))
    machine = ScriptedMachine(5000.3, forward, interval_s=5, noise=0.02, seed=seed)
    machine.clock_s = 1.75e9 + random.integers(86_400)
    odds = np.array([_ODDS[HAPPENINGS.index(name)] for name in happenings])
    script = _Script(machine, random)
    happened = random.choice(happenings, steps, p=odds / odds.sum()).tolist()
    script.bore(random.uniform(2, 4))
    for name in happened:
        getattr(script, name)()
        script.bore(random.uniform(2.5, 5))
        script.type_mapping()
    script.rest(600)

    path = service_site(folder / "site", more=f"[boring]\nwalked = {script.walks}\n")
    if forward < 0:
        turned = '[machine]\nchainage_direction = "decreasing"'
        path.write_text(path.read_text().replace("[machine]", turned))
    made = Eventful(load_site(path), folder / "state", happened=happened)
    time_s, values = machine.log()
    made.first_s, made.last_s = time_s.min() - 5, time_s.max()
    made.bored_m, made.unseen_m, made.walked_m = script.bored_m, script.unseen_m, script.walked_m
    _record(made, np.column_stack([time_s, values[:, :6]]), script.actions)
    return made


class _Script:
    def __init__(self, machine, random):
        self.machine, self.random = machine, random
        self.bored_m = self.unseen_m = self.walked_m = 0.0
        self.face_m = self.pass_from_m = 0.0  # on this drive, and where its chainage last jumped
        self.cutting, self.walks, self.actions = False, [], []

    def _moving(self, act):
        before_m = self.machine.chainage_m
        act()
        self.face_m += (moved_m := abs(self.machine.chainage_m - before_m))
        return moved_m

    def _after_this_row(self, action):
        self.actions.append((len(self.machine.log()[0]), action))

    def bore(self, length_m):
        def strokes(machine=self.machine, left_m=length_m):
            while left_m > 0.02:
                if machine.stroke_mm > 1750:
                    machine.regrip()
                    self.cutting = False
                if not self.cutting:
                    machine.run(60, torque=200, rpm=7)
                    machine.run(60, (9000, 15000), (1200, 2500), 7, (40, SPEED_MM_MIN))
                    self.cutting = True
                step_m = min(left_m, 1.82 - machine.stroke_mm / 1000)
                machine.bore(step_m, speed=SPEED_MM_MIN)
                left_m -= step_m

        self.bored_m += (moved_m := self._moving(strokes))
        return moved_m

    def rest(self, seconds):
        self.machine.run(seconds)
        self.cutting = False

    def stop(self):
        self.rest(self.random.uniform(700, 9000))

    def logger_off(self):
        self.rest(60)
        self.machine.clock_s += self.random.integers(600, 40_000)
        self.rest(60)

    def outage(self):
        self.machine.recording = False
        self.unseen_m += self.bore(
            self.random.choice([0.3, 2, 8, 16, 40]) * self.random.uniform(1, 1.3)
        )
        if at_rest := self.random.random() < 0.4:
            self.rest(300)
        self.machine.recording = True
        if at_rest:
            self.rest(300)
            self._type("cutters_changed", 0, 0)

    def survey(self):
        self.rest(700)
        self.machine.chainage_m += self.random.choice([-1, 1]) * self.random.uniform(0.7, 4)
        self.pass_from_m = self.face_m
        self.rest(300)

    def walk(self):
        self.rest(300)
        from_m = float(self.machine.chainage_m)
        for _ in range(self.random.integers(3, 8)):
            self.machine.regrip()
            self.walked_m += self._moving(lambda: self.machine.run(600, 3000, 200, 7, 150))
        self.walks.append([from_m, float(self.machine.chainage_m)])
        self.machine.regrip()

    def clock(self):
        self.rest(300)
        self.machine.clock_s += self.random.choice([-3600, 3600])
        self.rest(300)

    def new_drive(self):
        self.rest(600)
        self._after_this_row(None)
        self.machine.chainage_m += self.machine.forward * 1000
        self.machine.clock_s += 7200
        self.face_m = self.pass_from_m = 0.0
        self.rest(600)

    def type_mapping(self):
        behind_m = np.sort(self.random.uniform(0.3, self.face_m - self.pass_from_m - 0.3, 2))
        if behind_m[1] - behind_m[0] > 0.3:
            self._type("mapping", behind_m[1], behind_m[0], rock_class="IV")

    def _type(self, kind, *behind_m, **more):
        machine = self.machine
        ends_m = (round(float(machine.chainage_m - machine.forward * m), 2) for m in behind_m)
        self._after_this_row(
            (NoteEntry(kind, *ends_m, **more), [self.face_m - m for m in behind_m])
        )


def _record(made, values, actions):
    site, state = made.site, made.state
    state.mkdir()
    start = find_start(state)
    estimator = Estimator(site, state, lambda event: None)
    estimator.look_for_model()
    recorder = Recorder(site, start.checkpoint, estimator, Journal())
    rows = np.frombuffer(Codec(site.channels).encode(values), np.uint8).reshape(len(values), -1)

    def live():
        builder, now_s = recorder.builder, time.monotonic()
        moment = LiveState(published_at_s=now_s, sample_at_s=now_s, time_s=recorder.time_s)
        shown = ("phase", "bored_m", "chainage_m", "unconfirmed_m")
        moment = replace(moment, **{name: getattr(builder, name) for name in shown})
        return replace(moment, link="live", provisional=builder.provisional())

    with closing(Database(state, site, start.checkpoint)) as database:
        database.commit(recorder.take_batch())
        done = 0
        for end, action in [*actions, (len(rows), ())]:
            for number in range(done, end):
                recorder.add(rows[number].tobytes(), float(number))
            done = end
            if action is None:
                recorder.carry_out(Request("new_drive"))
            database.commit(recorder.take_batch())
            if action:
                with connection.connect(state) as db:
                    view = DriveView(db, site, live())
                    note = checked_note(action[0], site, live(), view.track, view.history)
                made.notes[database.add_note(note)] = recorder.drive, action[1]
    made.live = live()

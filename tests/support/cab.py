"""The real cab servers over a real database, with a scripted polling loop.

with Cab(tmp_path, metres=80) as cab:
    cab.enter("weak")          # any name in SCENES
    cab.set(phase=Phase.IDLE)  # or any field of LiveState
"""

import contextlib
import http.client
import json
import math
import re
import sqlite3
import subprocess
import threading
import time

import numpy as np
from msgspec.structs import replace

from edge_runtime.boring.indices import indices
from edge_runtime.boring.records import Metre, Phase, Stretch
from edge_runtime.cab.panel import PanelServer
from edge_runtime.cab.server import CabServer
from edge_runtime.common.errors import UserError
from edge_runtime.common.events import Event
from edge_runtime.live.state import LiveState, PollTiming
from edge_runtime.models.estimate import Estimate, Interval, Withheld
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.site.plc import Plc
from edge_runtime.site.sections import Machine, Panel, Screen
from edge_runtime.store import schema
from edge_runtime.store.metre_rows import insert_metre
from edge_runtime.store.migrations import create_tables
from edge_runtime.store.note_rows import add_note
from edge_runtime.store.records import ShownMetre
from edge_runtime.usb import messages

SERIAL = 1_767_225_600_123
START_M = 12_000.0
START_S = 1_767_247_200.0  # 2026-01-01 06:00 UTC, the start of a shift
METRE_S = 1800.0  # of which the last two thirds are spent boring
MARKUP = '<img src=x onerror="window.ran=1">'
CHANNELS = (
    Channel("thrust", "thrust", "kN", 0, type="float32"),
    Channel("torque", "torque", "kNm", 2, type="float32"),
    Channel("oil_temperature", "", "°C", 4, type="float32", max=90),
    Channel("sump_level", "", "m", 6, type="float32"),
    Channel(MARKUP, "", "", 8, type="float32"),
    Channel("ring"),
)


def site_of(forward=1, listen="127.0.0.1:0", parts=(), **more):
    direction = "increasing" if forward > 0 else "decreasing"
    return Site(
        machine=Machine("TBM 2", "", direction, "UTC", 7.93, 56, 483, 200, parts=dict(parts)),
        plc=Plc("zero-based"),
        screen=Screen(listen),
        panel=Panel("127.0.0.1:0"),
        channels=CHANNELS,
        **more,
    )


def hardness(number):
    return math.exp(0.3 * math.sin(number / 9) + 0.05 * math.sin(number * 1.7))


def metre_of(number, tpi=300.0, tpi_before=300.0, forward=1, weak=False, friction=False):
    """The metre that ends `number + 1` m into the drive."""
    core = np.array([15_000.0, 2400.0, 6.5, 6.5 * 2400 / tpi, 2400 / tpi])
    ends_m = (START_M + forward * number, START_M + forward * (number + 1))
    times_s = (START_S + number * METRE_S, START_S + (number + 1) * METRE_S - 1)
    stretch = Stretch(
        *(number, number + 1.0, *ends_m, 1.0, 1.0, *times_s, 1100),
        *(core, core / 10, np.zeros(0), np.zeros(0, int), np.zeros(6, int)),
    )
    context = {"torque_knm_5m": 8 * tpi_before, "penetration_mm_rev_5m": 8.0, "tpi_drive": 300.0}
    found = indices(site_of().machine, *core[[0, 1, 4]].tolist())
    return Metre(stretch, found, weak, friction, context, weak_below_tpi=150.0)


def estimate_of(hard=1.0, **changes):
    def around(value, spread):
        return Interval(value, value / spread, value * spread)

    rock_class = "II" if hard > 1.2 else "III" if hard > 0.8 else "IV"
    estimate = Estimate(
        model=SERIAL,
        familiar=True,
        group="C" if hard > 1.1 else "B" if hard > 0.85 else "A",
        group_ranges={"ucs_mpa": (101.0, 139.0)},
        numbers={"ucs_mpa": around(118.4 * hard, 1.25), "jf_per_m": around(4.23 / hard, 1.4)},
        rock_class=rock_class,
        class_probabilities={rock_class: 0.72, "V": 0.28},
        expected_speed=around(50.3 / hard, 1.12),
        weak_chance=0.28 if hard > 0.8 else 0.94,
    )
    return replace(estimate, **changes)


def withholding(code, *names):
    whole = estimate_of()
    return estimate_of(
        numbers={name: found for name, found in whole.numbers.items() if name not in names},
        rock_class=None if "rock_class" in names else whole.rock_class,
        withheld=dict.fromkeys(names, Withheld(code, f"Withheld for {code}.")),
    )


def by_starter(**answers):
    """Text is the code of the reason why there is no answer."""
    withheld = {name: Withheld(why, why) for name, why in answers.items() if isinstance(why, str)}
    chance = None if "weak_chance" in withheld else answers["weak_chance"]
    return Estimate(0, withheld=withheld, weak_chance=chance, starter=True)


def fault(code, **details):
    return Event(code, "fault", f"Something is wrong ({code}). Check the cable.", details)


ASTRAY = fault("chainage_astray", channel="oil_temperature", roles="chainage")
_SOON_S = time.monotonic() + 86_400  # so that it has not grown old, however slow the tests
_NO_MODEL = {"model_serial": None, "estimate": None}
_SQUEEZED = {
    "provisional": metre_of(0, friction=True),
    "estimate": withholding("high_friction", "ucs_mpa", "rock_class"),
}
SCENES = {
    "live": {},
    "harder": {"provisional": metre_of(0, 420), "estimate": estimate_of(1.4)},
    "softer": {"provisional": metre_of(0, 210), "estimate": estimate_of(0.7)},
    "stopped": {"phase": Phase.REGRIP},
    "stalled": {"phase": Phase.STALLED},
    "waiting": {"provisional": None, "estimate": None},
    "weak": {"provisional": metre_of(0, 120, weak=True), "estimate": estimate_of(0.4)},
    "high_friction": _SQUEEZED,
    "unfamiliar": {"estimate": estimate_of(familiar=False)},
    "withheld": {"estimate": withholding("no_skill", "ucs_mpa", "jf_per_m", "rock_class")},
    "no_model": _NO_MODEL,
    "starter": _NO_MODEL | {"estimate": by_starter(weak_chance=0.12, rock_class="no_mapping")},
    "starter_silent": _NO_MODEL | {"estimate": by_starter(weak_chance="no_sizes")},
    "jam": {
        "provisional": metre_of(0, 120, weak=True, friction=True),
        "estimate": estimate_of(0.4),
        "phase": Phase.STALLED,
    },
    "model_loading": _NO_MODEL | {"model_loading": True},
    "model_failed": _NO_MODEL | {"model_fault": fault("model_failed", cause="bad checksum")},
    "connecting": {"link": "connecting"},
    "no_plc": {"link": "quiet", "link_fault": fault("plc_no_reply", url="tcp://127.0.0.1:502")},
    "frozen": {"link": "frozen", "link_fault": fault("plc_frozen", channel="time")},
    "channel_fault": {"channel_faults": (fault("speed_disagrees", channel="rpm", roles="rpm"),)},
    "position_fault": {"channel_faults": (ASTRAY,)},
    "hung": {"published_at_s": -100.0, "sample_at_s": -100.0},
    "everything": {
        "provisional": metre_of(0, 120, weak=True, friction=True),
        "estimate": estimate_of(familiar=False),
        "recording_fault": fault("disk_full"),
        "model_fault": fault("model_failed", cause="a long cause " * 30),
        "notices": (
            fault("database_damaged", folder="/var/lib/tbm-edge/damaged-1"),
            fault("channels_refused", channels=f"sump_level, {MARKUP}"),
        ),
        "refused": ("sump_level", MARKUP),
        "recent_events": ((_SOON_S, messages.READING), (_SOON_S, messages.REQUEST_REFUSED)),
    },
}


class Cab(contextlib.AbstractContextManager):
    def __init__(self, folder, metres=60, site=None):
        self.site, self.folder = site or site_of(), folder
        self.db = sqlite3.connect(schema.database_path(folder), check_same_thread=False)
        create_tables(self.db)
        self.db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF")
        self._writing = threading.Lock()
        self.metres = self.revision = 0
        self.drive, self.start_m, self.start_s = 1, START_M, START_S  # of the drive's metre 0
        self.entered = []
        self.changes, self.stores_notes = {}, True
        self.bore(metres)
        self.screen = CabServer(self.site, folder, self.live, self.submit_note, self.entered.append)
        self.panel = PanelServer(self.site, folder, self.live)

    def __enter__(self):
        self.screen.start()
        self.panel.start()
        return self

    def __exit__(self, *_):
        self.screen.stop()
        self.panel.stop()
        self.db.close()

    def enter(self, scene):
        self.changes = dict(SCENES[scene])

    def set(self, **changes):
        self.changes = self.changes | changes

    def live(self):
        now_s, bored_m = time.monotonic(), self.metres + 0.37
        state = LiveState(
            published_at_s=now_s,
            link="live",
            timing=PollTiming(86_400, 3, 0, 0.0042, 0.031),
            sample_at_s=now_s,
            time_s=self.start_s + (self.metres + 0.5) * METRE_S,
            values=np.array([15_012.5, 2391.25, 95.0, np.nan, 1.0, np.nan]),
            phase=Phase.STEADY,
            chainage_m=self.start_m + self.site.machine.forward * bored_m,
            bored_m=bored_m,
            provisional=metre_of(0, 312),
            estimate=estimate_of(),
            model_serial=SERIAL,
            model_classes=("II", "III", "IV", "V"),
            revision=self.revision,
        )
        return replace(state, **self.changes)

    def bore(self, count, channel_fault=False, familiar=True, estimate=None, **flags):
        by_m, by_s = self.start_m - START_M, self.start_s - START_S
        for number in range(self.metres, self.metres + count):
            hard = hardness(number) * (0.4 if flags.get("weak") else 1)
            metre = metre_of(number, 300 * hard, forward=self.site.machine.forward, **flags)
            was = metre.stretch
            moved = replace(was, from_m=was.from_m + by_m, to_m=was.to_m + by_m)
            moved = replace(moved, start_s=was.start_s + by_s, end_s=was.end_s + by_s)
            shown = estimate or estimate_of(hard, familiar=familiar)
            self.store(ShownMetre(replace(metre, stretch=moved), shown, channel_fault))
        self.metres += count
        self.commit()

    def survey(self, step_m):
        self.start_m += step_m
        self.commit()

    def new_drive(self, start_m):
        self.start_s += self.metres * METRE_S
        self.drive, self.start_m, self.metres = self.drive + 1, start_m, 0
        self.insert("drives", id=self.drive)
        self.commit()

    def store(self, shown):
        stretch = shown.metre.stretch
        with self._writing:
            insert_metre(self.db, self.drive, 1, shown)
        cutting_s = stretch.start_s + METRE_S / 3
        self.spend("idle", stretch.start_s, cutting_s)
        self.spend("steady", cutting_s, stretch.start_s + METRE_S)

    def spend(self, phase, start_s, end_s):
        self.insert("phases", drive=self.drive, phase=phase, start_s=start_s, end_s=end_s)

    def tell(self, event, time_s):
        said = {"code": event.code, "level": event.level, "text": event.text}
        self.insert("events", drive=1, time_s=time_s, details=json.dumps(event.details), **said)
        self.commit()

    def submit_note(self, note):
        if not self.stores_notes:
            raise UserError("The disk is full.")
        if note.time_s is None:
            note = replace(note, time_s=self.live().time_s)
        with self._writing:
            number = add_note(self.db, note, self.drive)
        self.commit()
        return number

    def insert(self, table, **cells):
        names, marks = ", ".join(cells), ", ".join("?" * len(cells))
        with self._writing:
            statement = f"INSERT INTO {table}({names}) VALUES ({marks})"
            return self.db.execute(statement, list(cells.values())).lastrowid

    def commit(self):
        with self._writing:
            self.db.commit()
            self.revision += 1

    def request(self, path, body=None, headers=None):
        """The response, with its JSON as `.json`. A body makes it a POST."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.screen.port)) as link:
            posts = {} if body is None else {"Content-Type": "application/json"}
            body = json.dumps(body) if isinstance(body, dict) else body
            link.request("POST" if posts else "GET", path, body, posts | (headers or {}))
            response = link.getresponse()
            content = response.read()
        is_json = response.headers["content-type"] == "application/json"
        response.json = json.loads(content) if is_json else None
        return response

    def get(self, path):
        response = self.request(f"/api/{path}")
        assert response.status == 200, response.json
        return response.json


def mbpoll(port, *options, write=()):
    command = ["mbpoll", "-m", "tcp", "-p", str(port), "-0", "-1", "-o", "10", *options]
    return subprocess.run([*command, "127.0.0.1", *write], capture_output=True, text=True)


def read_panel(port, first, count, kind="4", unit=1):
    """By address, as mbpoll reads them. The kind "4:int" joins two registers, high word first."""
    done = mbpoll(port, "-a", str(unit), "-t", kind, "-B", "-r", str(first), "-c", str(count))
    assert done.returncode == 0, done.stderr
    return {int(at): int(value) for at, value in re.findall(r"\[(\d+)\]:\s+(-?\d+)", done.stdout)}

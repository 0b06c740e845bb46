"""A recorded week: a jam, an outage, survey corrections, a stop with the power off, a new drive."""

import time

import numpy as np

from edge_runtime.service.requests import start_new_drive
from edge_runtime.site.config import load_site
from tests.support.machine import ScriptedMachine
from tests.support.recording import record
from tests.support.service import service_site

DAY_S, HOUR_S = 86_400, 3600
WEAK = {"thrust": 6000.0, "torque": 700.0, "rpm": 5.0, "speed": 50.0}
SIZES = "diameter_m = 7.9\ncutters = 56\n\n[plc]"


def record_week(folder):
    """Gives the site, the state folder, and the length bored by the time of each sample.

    The week begins at a change of shift, and ends before now.
    """
    path, state_dir = service_site(folder, poll_interval_s=1), folder / "state"
    path.write_text(path.read_text().replace("[plc]", SIZES))
    site, start_s = load_site(path), (time.time() // DAY_S - 8) * DAY_S + 6 * HOUR_S
    script = ScriptedMachine(12_000.3, interval_s=10, noise=0.03)
    script.clock_s = start_s

    def rest_until(day, hour):
        script.run(start_s + day * DAY_S + (hour - 6) * HOUR_S - script.clock_s)

    def unrecorded(action):
        script.recording = False
        action()
        script.recording = True

    script.strokes(6), rest_until(0, 17.6), script.strokes(5), rest_until(1, 9)
    script.strokes(2).strokes(2, **WEAK).start(**WEAK).bore(0.5, **WEAK)
    script.run(600, 22_000, 700, 5).regrip().strokes(2), rest_until(2, 8)
    script.chainage_m -= 3
    script.strokes(4), rest_until(2, 12)
    unrecorded(lambda: (script.strokes(9), rest_until(2, 21)))
    script.strokes(4)
    unrecorded(lambda: rest_until(4, 10))
    script.run(600)
    script.chainage_m += 4
    script.strokes(4), rest_until(5, 7), script.strokes(3)
    second_s, script.chainage_m = script.clock_s, 500.6
    rest_until(5, 14), script.strokes(7), rest_until(6, 8), script.strokes(3)

    time_s, values = script.log()
    rows, first = np.column_stack([time_s, values[:, :6]]), time_s <= second_s
    record(site, state_dir, time_s[first], rows[first], rows_a_commit=5000)
    start_new_drive(site, state_dir)
    record(site, state_dir, time_s[~first], rows[~first], rows_a_commit=5000)
    return site, state_dir, time_s, np.cumsum(values[:, 5]) * script.interval_s / 60_000

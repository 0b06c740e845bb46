"""Fill a state folder as the service would, inside the test's process and with no PLC.

Channels need addresses, as in tests.support.plc. A second call goes on where the first ended.
"""

import time
from contextlib import closing

import numpy as np

from edge_runtime.service.estimator import Estimator
from edge_runtime.service.journal import Journal
from edge_runtime.service.recorder import Recorder
from edge_runtime.sources.rows import Codec
from edge_runtime.store.database import Database
from edge_runtime.store.resume import find_start


def record(site, state_dir, time_s, values, notes=(), rows_a_commit=200):
    """The time channel, if the site has one, is filled from `time_s`."""
    state_dir.mkdir(parents=True, exist_ok=True)
    start, codec = find_start(state_dir), Codec(site.channels)
    estimator = Estimator(site, state_dir, lambda event: None)
    estimator.look_for_model()
    estimator.use_notes(start.notes)
    recorder = Recorder(site, start.checkpoint, estimator, Journal())
    values = np.array(values, float)
    if (column := site.column_of("time")) is not None:
        values[:, column] = time_s
    rows = np.frombuffer(codec.encode(values), np.uint8).reshape(len(values), -1)
    now_s = time.monotonic() + np.asarray(time_s) - time_s[0]
    with closing(Database(state_dir, site, start.checkpoint)) as database:
        database.commit(recorder.take_batch())
        for first in range(0, len(rows), rows_a_commit):
            part = slice(first, first + rows_a_commit)
            for row, polled_s in zip(rows[part], now_s[part].tolist(), strict=True):
                recorder.add(row.tobytes(), polled_s)
            database.commit(recorder.take_batch())
            while database.untidy:
                database.tidy()
        for note in notes:
            database.add_note(note)

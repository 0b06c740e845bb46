"""A machine with few channels, so that the emulated PC can poll it quickly."""

import numpy as np

from tests.support.machine import ScriptedMachine
from tests.support.plc import write_site


def write_small_site(folder, poll_interval_s=0.1):
    """The long timeout keeps a busy host from costing rows that a cut would be blamed for."""
    return write_site(
        folder,
        more='[models]\ntrusted_keys = ["site.pub"]\n',
        url="tcp://127.0.0.1:5020",
        poll_interval_s=poll_interval_s,
        timeout_s=10,
    )


def scripted_log(strokes):
    time_s, values = ScriptedMachine(noise=0.03).strokes(strokes, rpm=12.0, speed=180.0).log()
    return time_s, np.column_stack([time_s, values[:, :6]])  # from chainage to speed

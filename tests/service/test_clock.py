import numpy as np
import pytest

from edge_runtime.service.clock import SampleClock, anchor_for
from edge_runtime.sources.rows import Codec
from edge_runtime.store.records import Checkpoint, ClockAnchor, DriveKey
from tests.support.plc import CHANNELS
from tests.support.runs import drive_site

T = 1_800_000_000.0


def stored(last_time_s=None, anchor=None):
    return Checkpoint("uid", 0, DriveKey(1), 1, 0, b"", last_time_s, b"", anchor)


def stamps(site, polls):
    """`polls` are the PC's time, the first channel's value, and the thrust."""
    clock, codec = SampleClock(site, stored()), Codec(site.channels)
    return [
        clock.stamp(codec.encode(np.array([[first, 0, 0, thrust, 0, 0, 0]])), now_s)
        for now_s, first, thrust in polls
    ]


@pytest.mark.parametrize(
    ("polls", "expected"),
    [
        ([(0, T, 1), (0.002, T + 1, 2), (0.004, T + 14, 3)], [0, 1, 14]),
        ([(0, T, 1), (0.1, T, 2), (0.9, T, 3), (1.0, T + 1, 4)], [0, 0.1, 0.9, 1]),
        ([(0, T, 1), (0.1, T, 1), (0.2, T + 1, 1)], [0, None, 1]),
        ([(0, T, 1), (1, T, 2), (2, T, 3), (3, T + 3, 4)], [0, 0.999, None, 3]),
        ([(0, T, 1), (1, np.nan, 2), (2, np.nan, 3), (3, T + 3, 4)], [0, 1, 2, 3]),
        ([(0, T, 1), (1, np.nan, 1), (2, np.nan, 1)], [0, 1, 2]),
        ([(0, T, 1), (1, T - 1, 2), (2, T + 1, 3)], [0, 0.0001, 1]),
        ([(0, T, 1), (1, T - 3600, 2)], [0, -3600]),
    ],
    ids=[
        "replay",
        "within a second",
        "repeat",
        "stuck",
        "unread",
        "unread, at rest",
        "synchronised",
        "set back",
    ],
)
def test_the_plcs_clock_gives_sample_time(tmp_path, polls, expected):
    found = [None if s is None else s - T for s in stamps(drive_site(tmp_path), polls)]
    assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("role", "repeat_counts"), [("heartbeat", False), ("", True)])
def test_without_it_the_monotonic_clock_does(tmp_path, role, repeat_counts):
    site = drive_site(tmp_path, CHANNELS.replace("time,time,s", f"beat,{role},"))
    first, repeat, third = stamps(site, [(10, 1, 5), (10.5, 1, 5), (11.25, 2, 5)])
    assert third - first == pytest.approx(1.25)
    assert (repeat is not None) == repeat_counts


@pytest.mark.parametrize(
    ("boot", "wall_s", "expected_s"),
    [
        ("same", T + 4e7, T + 7),
        ("next", T + 600, T + 600),
        ("next", T - 3600, T + 50),
        ("next", 50, T + 50),
        ("next", T - 4e7, T - 4e7),
    ],
    ids=["restart", "reboot", "an hour back", "1970", "a wrong year put right"],
)
def test_where_sample_time_goes_on_after_a_start(boot, wall_s, expected_s):
    before = stored(T, ClockAnchor("same", T - 43))
    assert anchor_for(before, boot, now_s=50, wall_s=wall_s).offset_s + 50 == expected_s

import math

import numpy as np
import pytest

from edge_runtime.common.events import Event
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.site.plc import Plc
from edge_runtime.site.sections import Machine
from edge_runtime.sources.health import LinkHealth
from edge_runtime.sources.rows import Codec
from edge_runtime.sources.source import Reading

CHANNELS = (
    Channel("clock", "time", "s", address=0, type="uint32"),
    Channel("beat", "heartbeat", address=2, type="uint16"),
)
LOST = Reading(fault=Event("plc_unreachable", "fault", "The cable is out."))


def health_at(interval_s):
    plc = Plc("zero-based", poll_interval_s=interval_s)
    return LinkHealth(Site(machine=Machine("test"), plc=plc, channels=CHANNELS), now_s=0)


def row(clock, beat):
    return Reading(Codec(CHANNELS).encode(np.floor([[clock, beat]])))


@pytest.mark.parametrize("interval_s", [0.002, 0.1, 1])
@pytest.mark.parametrize("stuck", ["clock", "beat"])
def test_a_frozen_value_is_noticed_within_three_seconds_and_not_before(interval_s, stuck):
    health, states = health_at(interval_s), {}
    for now_s in np.arange(0, 7 + interval_s / 2, interval_s):
        values = {"clock": now_s, "beat": now_s} | {stuck: min(now_s, 4)}
        health.note(row(**values), now_s)
        states.setdefault(health.state(now_s), now_s)
    assert list(states) == ["live", "frozen"]
    assert 6 < states["frozen"] <= 7
    assert health.fault(7).details == {"channel": stuck}
    health.note(row(8, 8), 8)
    assert (health.state(8), health.fault(8)) == ("live", None)


def test_a_refused_heartbeat_is_not_a_frozen_one():
    health = health_at(1)
    for now_s in range(10):
        health.note(row(now_s, math.nan), now_s)
    assert health.state(9) == "live"


def test_one_lost_poll_is_no_alarm_but_three_seconds_are():
    health = health_at(1)
    health.note(row(0, 0), 0)
    health.note(LOST, 2)
    assert (health.state(2), health.fault(2)) == ("live", None)
    assert (health.state(3), health.fault(3)) == ("quiet", LOST.fault)


def test_an_outage_does_not_count_as_time_frozen():
    health = health_at(1)
    health.note(row(0, 1), 0)
    health.note(LOST, 1)
    health.note(row(60, 1), 60)
    assert health.state(60) == "live"


def test_a_long_interval_is_quiet_only_once_a_row_is_overdue():
    health = health_at(60)
    assert health.state(0.5) == "connecting"
    health.note(row(0, 0), 1)
    assert health.state(61) == "live"
    assert health.fault(63).code == "plc_quiet"


def test_a_log_that_comes_back_with_no_new_row_is_not_live():
    health = health_at(1)
    health.note(row(0, 0)._replace(times_s=[0.0]), 0)
    health.note(LOST, 1)
    health.note(Reading(), 3600)
    assert health.state(3600) == "frozen"

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edge_runtime.boring.builder import MetreBuilder
from edge_runtime.boring.records import Phase
from edge_runtime.cab.present import VISIT_SHOWN_S, present
from edge_runtime.common.events import Event
from edge_runtime.live.state import LiveState, PollTiming
from edge_runtime.models.estimate import Interval
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import Site
from edge_runtime.site.plc import Plc
from edge_runtime.site.sections import Machine
from edge_runtime.sources.health import LinkHealth
from edge_runtime.sources.rows import Codec
from edge_runtime.sources.source import Reading
from edge_runtime.usb import messages
from tests.support import machine
from tests.support.cab import SCENES, SERIAL, estimate_of, metre_of, withholding

PLC = Plc("zero-based")
LIVE = LiveState(
    published_at_s=0.0,
    sample_at_s=0.0,
    link="live",
    phase=Phase.STEADY,
    chainage_m=100.0,
    provisional=metre_of(0),
    estimate=estimate_of(),
    model_serial=SERIAL,
)
HEADLINE_OF = {"harder": "live", "softer": "live", "stalled": "stopped", "everything": "weak"}
HEADLINE_OF |= {"starter": "no_model", "starter_silent": "no_model", "jam": "weak"}
WITHDRAWING = ("connecting", "no_plc", "frozen", "channel_fault", "hung")


def at(now_s=0.0, plc=PLC, **changes):
    return present(replace(LIVE, **changes), plc, now_s)


@pytest.mark.parametrize("scene", SCENES)
def test_each_state_has_its_headline_and_only_faults_withdraw_values(scene):
    moment = at(**SCENES[scene])
    assert moment.standing == HEADLINE_OF.get(scene, scene)
    assert (moment.provisional is None) == (scene in (*WITHDRAWING, "waiting"))
    assert math.isnan(moment.chainage_m) == (scene in (*WITHDRAWING, "position_fault"))


@given(
    interval_s=st.floats(0.002, 60),
    timeout_s=st.floats(0.01, 10),
    silent_s=st.floats(3.6, 1e7),
)
def test_a_loop_that_publishes_nothing_loses_its_estimate(interval_s, timeout_s, silent_s):
    plc = replace(PLC, poll_interval_s=interval_s, timeout_s=timeout_s)
    moment = at(silent_s, plc)
    assert moment.provisional is None
    assert moment.standing == "hung" or silent_s < timeout_s + 1.5


def test_a_loop_that_runs_but_gets_no_rows_is_not_believed_to_be_live():
    assert at(2.9, published_at_s=2.9).standing == "live"
    assert at(3.0, published_at_s=3.0).standing == "no_plc"


def test_slow_polling_is_live_between_its_polls_and_during_them():
    plc = replace(PLC, poll_interval_s=60)
    assert at(59, plc, published_at_s=58.5).standing == "live"
    slow = PollTiming(last_s=6.0)
    assert at(60, plc, published_at_s=54, timing=slow).standing == "live"
    assert at(60, plc, published_at_s=50, timing=slow).standing == "hung"


@given(
    interval_s=st.sampled_from([0.1, 0.25, 0.5, 1.0]),
    fails_at_s=st.floats(4, 6),
    first_ask_s=st.floats(1, 3),
    freezes=st.booleans(),
)
def test_a_viewer_that_asks_when_told_learns_of_a_failed_plc_in_time(
    interval_s, fails_at_s, first_ask_s, freezes
):
    plc = replace(PLC, poll_interval_s=interval_s)
    clock = (Channel("clock", "time", "s", address=0, type="uint32"),)
    health = LinkHealth(Site(machine=Machine("test"), plc=plc, channels=clock), now_s=0)
    polls, polled_s, now_s, asks = 0, 0.0, first_ask_s, 0
    while True:
        while (due_s := polls * interval_s) <= now_s and (freezes or due_s < fails_at_s):
            polls, polled_s, tick = polls + 1, due_s, int(min(due_s, fails_at_s) + 0.01)
            health.note(Reading(Codec(clock).encode(np.array([[tick]]))), polled_s)
        link = {"link": health.state(polled_s), "frozen_at_s": health.frozen_at_s}
        moment = at(now_s, plc, published_at_s=now_s, sample_at_s=polled_s, **link)
        if moment.provisional is None:
            break
        now_s, asks = now_s + moment.ask_again_s, asks + 1
    assert moment.standing == ("frozen" if freezes else "no_plc")
    assert fails_at_s < now_s < fails_at_s + (4.25 if freezes else 3.25)
    assert asks < now_s


def test_a_core_channel_with_no_value_withdraws_the_estimate_before_it_is_named():
    moment = at(phase=Phase.UNKNOWN)
    assert (moment.standing, moment.provisional) == ("channel_fault", None)


def test_unfamiliar_ground_shows_measurements_but_no_estimate():
    shown = at(estimate=estimate_of(familiar=False)).provisional
    assert shown.measured["tpi"] == 300
    rock = shown.rock
    assert (rock.numbers, rock.rock_class, rock.group, rock.expected_speed) == ({}, *[None] * 3)


def test_a_stop_does_not_hide_weak_ground():
    moment = at(phase=Phase.IDLE, **SCENES["weak"])
    assert moment.conditions == ["weak", "stopped"]


@pytest.mark.parametrize(
    ("scene", "held"),
    [("position_fault", ["weak", "position_fault"]), ("channel_fault", ["channel_fault", "weak"])],
)
def test_a_fault_does_not_hide_weak_ground(scene, held):
    moment = at(**SCENES[scene], **SCENES["weak"])
    assert (moment.conditions, moment.causes) == (held, SCENES[scene]["channel_faults"])


def test_a_model_of_classes_alone_is_live():
    assert at(estimate=withholding("no_labels", "ucs_mpa", "jf_per_m")).standing == "live"
    assert at(estimate=withholding("missing_input", "ucs_mpa")).standing == "withheld"


@pytest.mark.parametrize(
    ("tpi", "before", "trend", "percent"),
    [(350, 300, "steady", 17), (361, 300, "harder", 20), (249, 300, "softer", -17)],
)
def test_the_trend_compares_with_the_metres_before(tpi, before, trend, percent):
    moment = at(provisional=metre_of(0, tpi, before))
    assert (moment.trend, moment.change_percent) == (trend, percent)


def test_the_first_metre_has_no_trend():
    assert at(provisional=metre_of(0, 300, math.nan)).trend is None


def test_soft_rock_is_not_rounded_to_nothing():
    soft = estimate_of(numbers={"ucs_mpa": Interval(0.456, 0.213, 12.6)})
    assert at(estimate=soft).provisional.rock.numbers["ucs_mpa"] == Interval(0.46, 0.21, 13)


def test_the_provisional_values_do_not_jump_at_a_regrip():
    script = machine.ScriptedMachine(noise=0.03).strokes(4)
    settled = len(script.log()[0]) - 300
    time_s, values = script.strokes(1).log()
    builder, shown, phases = MetreBuilder(machine.site_of()), [], set()
    builder.feed(time_s[:settled], values[:settled])
    for row in range(settled, len(time_s), 3):
        builder.feed(time_s[row : row + 3], values[row : row + 3])
        moment = at(phase=builder.phase, provisional=builder.provisional())
        phases.add(moment.phase)
        shown.append(moment.provisional.measured["tpi"])
        assert moment.trend == "steady"
    assert {Phase.REGRIP, Phase.FREE_PUSH, Phase.RAMP_UP} <= phases
    assert max(shown) / min(shown) < 1.02


def test_a_visit_shows_its_results_and_ends_with_the_word_on_pulling():
    installed = Event("model_installed", "info", "Installed.")
    other = Event("plc_live", "info", "The PLC answers.")

    def visit(*events, age_s=0.0):
        recent = tuple((-age_s, event) for event in events)
        return [event.code for event in at(recent_events=recent).visit]

    first = (messages.READING, other, installed)
    whole = (*first, messages.EXPORTING, messages.exported(5, 1000), messages.CAN_PULL)
    assert visit(*first) == ["model_installed", "usb_reading"]
    assert visit(*whole[:-1]) == ["model_installed", "usb_exported", "usb_exporting"]
    assert visit(*whole) == ["model_installed", "usb_exported", "usb_can_pull"]
    assert visit(*whole, messages.READING) == ["usb_reading"]
    assert visit(*whole, installed) == ["model_installed"]
    assert visit(*whole, age_s=VISIT_SHOWN_S) == []
    assert visit(*whole[:4], age_s=VISIT_SHOWN_S) == ["model_installed", "usb_exporting"]
    # `tbm-edge usb` on a folder never says that the stick can be pulled.
    assert visit(*whole[:-1], age_s=60) == ["model_installed", "usb_exported"]

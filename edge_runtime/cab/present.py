"""The present moment, as both the page and the panel registers tell it."""

import math

import msgspec
from msgspec.structs import replace

from edge_runtime.boring.records import Phase
from edge_runtime.cab.shown import ScreenMetre, screen_metre
from edge_runtime.common.events import Event
from edge_runtime.live.state import LiveState
from edge_runtime.live.validity import (
    Condition,
    Trend,
    conditions,
    doubt_at_s,
    is_trusted,
    resistance_ratio,
    trend,
)
from edge_runtime.site.plc import Plc

VISIT_SHOWN_S = 600.0
LONGEST_WAIT_S = 2.0
_SHORTEST_WAIT_S = 0.2
_RECOVERY_WAIT_S = 0.7
_PUBLISH_LAG_S = 0.1
_LONGEST_VISIT_S = 4 * 3600.0  # the time limit of the USB unit
_WINDING_UP_S = 60.0  # from a result to the word on pulling, which `tbm-edge usb` never gives
_VISIT_CODES = ("model_installed", "model_unchanged", "model_rolled_back", "model_refused")
_BUSY_CODES = ("usb_reading", "usb_exporting")


class Present(msgspec.Struct, frozen=True, kw_only=True):
    """NaN and None mean no value. Whatever a fault withdraws is absent, not flagged."""

    standing: Condition
    conditions: list[Condition]
    causes: tuple[Event, ...]
    time_s: float
    sample_age_s: float
    ask_again_s: float
    bored_m: float
    revision: int
    model: str | None
    model_loading: bool
    classes: tuple[str, ...]
    model_fault: Event | None
    recording_fault: Event | None
    notices: tuple[Event, ...]
    refused: tuple[str, ...]
    visit: list[Event]
    phase: Phase | None = None
    chainage_m: float = math.nan
    unconfirmed_m: float = math.nan
    provisional: ScreenMetre | None = None
    trend: Trend | None = None
    change_percent: float = math.nan
    weak_below_tpi: float = math.nan


def present(live: LiveState, plc: Plc, now_s: float) -> Present:
    held = conditions(live, plc, now_s)
    causes: tuple[Event, ...] = ()
    if held[0] is Condition.CHANNEL_FAULT or Condition.POSITION_FAULT in held:
        causes = live.channel_faults
    elif held[0] in (Condition.NO_PLC, Condition.FROZEN) and live.link_fault:
        causes = (live.link_fault,)
    age_s = math.nan if live.sample_at_s is None else max(now_s - live.sample_at_s, 0.0)
    moment = Present(
        standing=held[0],
        conditions=held,
        causes=causes,
        time_s=round(live.sample_time_s(now_s), 1),
        sample_age_s=round(age_s, 1),
        ask_again_s=_ask_again_s(held, doubt_at_s(live, plc) - now_s),
        bored_m=round(live.bored_m, 3),
        revision=live.revision,
        model=None if live.model_serial is None else str(live.model_serial),
        model_loading=live.model_loading,
        classes=live.model_classes
        or tuple(live.estimate.class_probabilities if live.estimate else ()),
        model_fault=live.model_fault,
        recording_fault=live.recording_fault,
        notices=live.notices,
        refused=live.refused,
        visit=_latest_visit(live.recent_events, now_s),
    )
    if not is_trusted(held[0]):
        return moment
    moment = replace(moment, phase=live.phase)
    if Condition.POSITION_FAULT not in held:
        face_m, unconfirmed_m = round(live.chainage_m, 2), round(live.unconfirmed_m, 2)
        moment = replace(moment, chainage_m=face_m, unconfirmed_m=unconfirmed_m)
    if (metre := live.provisional) is None:
        return moment
    ratio = resistance_ratio(metre)
    return replace(
        moment,
        provisional=screen_metre(metre, live.estimate),
        trend=trend(ratio),
        change_percent=round(100 * (ratio - 1), 0),
        weak_below_tpi=round(metre.weak_below_tpi, 2),
    )


def _ask_again_s(held: list[Condition], until_doubt_s: float) -> float:
    """Seldom while all is well, and just when a fault that may have begun would be called."""
    if not is_trusted(held[0]) or Condition.MODEL_LOADING in held:
        return _RECOVERY_WAIT_S
    return round(min(max(until_doubt_s + _PUBLISH_LAG_S, _SHORTEST_WAIT_S), LONGEST_WAIT_S), 2)


def _latest_visit(events: tuple[tuple[float, Event], ...], now_s: float) -> list[Event]:
    """What came of the last stick, or change of model. A stick at work is shown until it ends."""
    visit: list[Event] = []
    last_s, at_work = -math.inf, False
    for at_s, event in events:
        if not (event.code.startswith(("usb_", "baseline_")) or event.code in _VISIT_CODES):
            continue
        under_way = at_work or at_s - last_s < _WINDING_UP_S
        under_way &= any(told.code in _BUSY_CODES for told in visit)
        if event.code == "usb_reading" or not under_way:
            visit = []
        if event.code in (*_BUSY_CODES, "usb_can_pull", "usb_pulled_early"):
            visit = [told for told in visit if told.code not in _BUSY_CODES]
        # The word on pulling the stick comes last.
        visit = sorted([*visit, event], key=lambda told: told.code in _BUSY_CODES)
        last_s, at_work = at_s, event.code in _BUSY_CODES
    if now_s - last_s >= (_LONGEST_VISIT_S if at_work else VISIT_SHOWN_S):
        return []
    winding_up = at_work or now_s - last_s < _WINDING_UP_S
    return [told for told in visit if winding_up or told.code not in _BUSY_CODES]

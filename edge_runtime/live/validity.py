"""Whether the latest values may be shown, and if not, why. The page and the registers both ask."""

import math
from enum import StrEnum
from typing import Literal

from edge_runtime.boring.faults import POSITION_ROLES, blamed_roles, loads_at_fault
from edge_runtime.boring.records import Metre, Phase
from edge_runtime.live.state import LiveState
from edge_runtime.models.estimate import STARTER_SERIAL, Estimate
from edge_runtime.site.plc import Plc
from edge_runtime.sources.health import QUIET_AFTER_S

HUNG_AFTER_S = 2.5  # the loop publishes each second
_SILENT_AFTER_S = 3.5  # values are withdrawn by then, even while a long timeout excuses the loop
TREND_FACTOR = 1.2

Trend = Literal["softer", "steady", "harder"]


class Condition(StrEnum):
    """In order of precedence."""

    HUNG = "hung"
    CONNECTING = "connecting"
    NO_PLC = "no_plc"
    FROZEN = "frozen"
    CHANNEL_FAULT = "channel_fault"
    WEAK = "weak"
    HIGH_FRICTION = "high_friction"
    POSITION_FAULT = "position_fault"  # the ground can still be judged, but not placed
    UNFAMILIAR = "unfamiliar"
    STOPPED = "stopped"
    WAITING = "waiting"
    MODEL_FAILED = "model_failed"
    MODEL_LOADING = "model_loading"
    NO_MODEL = "no_model"
    WITHHELD = "withheld"
    LIVE = "live"


_WITHDRAWING = frozenset(list(Condition)[: list(Condition).index(Condition.WEAK)])
# Decided in training, or by the site, so no news in the cab.
_LASTING_REASONS = ("no_labels", "no_skill", "no_mapping", "no_sizes", "soft_ground")


def link_condition(live: LiveState, plc: Plc, now_s: float) -> Condition | None:
    """None while fresh samples arrive. A loop that is stuck cannot report it, so ages decide."""
    silent_s = now_s - _silent_from_s(live, plc)
    # A poll of a dead PLC holds the loop for one timeout.
    if silent_s >= max(HUNG_AFTER_S, plc.connect_pause_s + plc.timeout_s + 1.5):
        return Condition.HUNG
    if live.link == "frozen":
        return Condition.FROZEN
    if live.link == "quiet" or now_s >= _quiet_at_s(live, plc):
        return Condition.NO_PLC
    if live.link == "connecting" or live.sample_at_s is None:
        return Condition.CONNECTING
    return None


def doubt_at_s(live: LiveState, plc: Plc) -> float:
    """When the values will be withdrawn, should the PLC or the loop have failed just now."""
    return min(_quiet_at_s(live, plc), live.frozen_at_s)


def _silent_from_s(live: LiveState, plc: Plc) -> float:
    # Over a slow serial line a sound poll takes seconds.
    usual_s = live.timing.last_s if live.timing.last_s < plc.poll_interval_s else 0.0
    return live.published_at_s + usual_s


def _quiet_at_s(live: LiveState, plc: Plc) -> float:
    due_s = math.inf if live.sample_at_s is None else live.sample_at_s + plc.poll_interval_s
    return min(due_s + QUIET_AFTER_S, _silent_from_s(live, plc) + _SILENT_AFTER_S)


def conditions(live: LiveState, plc: Plc, now_s: float) -> list[Condition]:
    """All that hold, in order of precedence: the first is the headline."""
    if broken := link_condition(live, plc, now_s):
        return [broken]
    metre, estimate = live.provisional, live.estimate
    if live.phase is Phase.UNKNOWN:
        return [Condition.CHANNEL_FAULT]
    if loads_at_fault(live.channel_faults):  # the other loads may still show weak ground
        return [Condition.CHANNEL_FAULT, *([Condition.WEAK] if metre and metre.weak_ground else [])]
    lacks_model = live.model_serial is None and live.model_fault is None
    holds = {
        Condition.WEAK: metre is not None and metre.weak_ground,
        Condition.HIGH_FRICTION: metre is not None and metre.high_friction,
        Condition.POSITION_FAULT: position_at_fault(live),
        Condition.UNFAMILIAR: estimate is not None and estimate.familiar is False,
        Condition.STOPPED: live.phase not in (Phase.STEADY, Phase.RAMP_UP),
        Condition.WAITING: metre is None,
        Condition.MODEL_FAILED: live.model_fault is not None,
        Condition.MODEL_LOADING: lacks_model and live.model_loading,
        Condition.NO_MODEL: lacks_model and not live.model_loading,
        Condition.WITHHELD: estimate is not None and _is_withheld(estimate),
    }
    return [condition for condition, held in holds.items() if held] or [Condition.LIVE]


def position_at_fault(live: LiveState) -> bool:
    return bool(blamed_roles(live.channel_faults) & POSITION_ROLES)


def is_trusted(condition: Condition) -> bool:
    """Whether anything that is worked out from the samples may be shown."""
    return condition not in _WITHDRAWING


def _is_withheld(estimate: Estimate) -> bool:
    if estimate.model == STARTER_SERIAL:  # which is told as having no model
        return False
    if not estimate.numbers and estimate.rock_class is None:
        return bool(estimate.withheld)
    return any(why.code not in _LASTING_REASONS for why in estimate.withheld.values())


def resistance_ratio(metre: Metre) -> float:
    """The TPI of this metre over that of the 5 m before it; NaN at the start of a drive.

    Unlike the FPI, the TPI barely follows how hard the operator pushes, or friction on the shield.
    """
    context = metre.context
    before = context.get("torque_knm_5m", math.nan) / context.get("penetration_mm_rev_5m", math.nan)
    return metre.indices["tpi"] / before


def trend(ratio: float) -> Trend | None:
    if math.isnan(ratio):
        return None
    if ratio >= TREND_FACTOR:
        return "harder"
    return "softer" if ratio <= 1 / TREND_FACTOR else "steady"

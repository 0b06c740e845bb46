"""The one rule for what counts as a gap in the recording."""

SHORTEST_GAP_S = 15.0
LAG_S = 60.0  # a logger may scan or average a channel over this long
LONGEST_INTERVAL_S = 75.0  # samples further apart than this are never taken as the usual rate
_GAP_INTERVALS = 3


def is_gap(step_s: float, interval_s: float) -> bool:
    """Whether samples this far apart leave time unrecorded. A step back, or NaN, does too."""
    return not (0 <= step_s <= SHORTEST_GAP_S or 0 <= step_s <= _GAP_INTERVALS * interval_s)


def next_interval_s(step_s: float, interval_s: float) -> float:
    """The usual time between samples, once this step has been seen."""
    if not step_s > 0:
        return interval_s
    change_s = min(step_s, LONGEST_INTERVAL_S) - interval_s
    return interval_s + (change_s if abs(change_s) < 0.01 else 0.3 * change_s)

"""The [boring] section of site.toml."""

from typing import Literal

from edge_runtime.site.sections import NotNegative, Positive, Section


class Boring(Section, frozen=True):
    """Overrides for the phase rules. Left out, each threshold is learned or suits any machine."""

    rule: Literal["phases", "published-10-mm-min"] = "phases"
    min_speed_mm_min: Positive = 1.0
    min_rpm: Positive = 0.1
    min_thrust_kn: NotNegative | None = None
    min_cutting_torque_knm: NotNegative | None = None
    steady_after_s: Positive = 45.0

"""The [boring] section of site.toml."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec

from edge_runtime.site.sections import NotNegative, Positive, Section

Chainage = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]


class Recalibration(Section, frozen=True):
    """From a date or a chainage on, a channel's readings are multiplied by `scale`."""

    channel: str  # its name or role
    since: Any = msgspec.field(name="from")  # held as an ISO date and time, or as a chainage
    scale: Positive

    def __post_init__(self) -> None:
        if isinstance(self.since, bool) or not isinstance(self.since, int | float):
            try:
                moment = datetime.fromisoformat(str(self.since))
            except ValueError:
                raise ValueError(
                    "from must be a date and time, such as 2024-03-10 06:00:00, or a chainage"
                ) from None
            msgspec.structs.force_setattr(self, "since", moment.isoformat())


class Boring(Section, frozen=True):
    """Overrides for the phase rules. Left out, each threshold is learned or suits any machine."""

    rule: Literal["phases", "published-10-mm-min"] = "phases"
    min_speed_mm_min: Positive = 1.0
    min_rpm: Positive = 0.1
    min_thrust_kn: NotNegative | None = None
    min_cutting_torque_knm: NotNegative | None = None
    steady_after_s: Positive = 45.0
    weak_ground_line: Positive = 1.0  # multiplies the line: lower it in rock that is soft but sound
    recalibrations: tuple[Recalibration, ...] = ()
    walked: tuple[tuple[Chainage, Chainage], ...] = ()  # where the machine crossed, and cut no rock
    checked_levels: tuple[Literal["thrust", "torque", "speed"], ...] = ()  # unusual, but right

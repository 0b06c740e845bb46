"""The plain sections of site.toml, with their defaults and bounds."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from edge_runtime.common.text import name_key

Positive = Annotated[float, Meta(gt=0, le=1e9)]
NotNegative = Annotated[float, Meta(ge=0, le=1e9)]

MOST_PARTS, MOST_CAUSES = 6, 16  # what the cab's screen has room for
DEFAULT_CAUSES = (
    "ground_support",
    "bad_ground",
    "cutter_change",
    "maintenance",
    "breakdown",
    "muck_haulage",
    "services",
    "survey_probing",
    "shift_change",
    "other",
)
_SUMS = ("boring", "cycle", "unexplained", "unrecorded")  # they stand beside the causes


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Machine(Section, frozen=True):
    name: Annotated[str, Meta(pattern=r"\S", max_length=200)]
    channels: str = "channels.csv"
    chainage_direction: Literal["increasing", "decreasing"] = "increasing"
    time_zone: str = "UTC"
    diameter_m: Annotated[float, Meta(ge=0.3, le=25)] | None = None
    cutters: Annotated[int, Meta(ge=1, le=1000)] | None = None
    cutter_diameter_mm: Annotated[float, Meta(ge=100, le=1000)] | None = None
    idle_torque_knm: NotNegative | None = None
    type: Literal["gripper", "single-shield", "double-shield", "soft-ground"] | None = None
    regular_torque_ratio: tuple[Positive, Positive] | None = None  # the band of regular advance
    end_chainage_m: Annotated[float, Meta(ge=-1e9, le=1e9)] | None = None
    parts: dict[str, Annotated[float, Meta(ge=0, le=1000)]] = {}  # metres behind the face

    def __post_init__(self) -> None:
        if len(self.parts) > MOST_PARTS:
            raise ValueError(f"parts has {len(self.parts)} entries. Keep {MOST_PARTS} at most")
        if not all(name.strip() for name in self.parts):
            raise ValueError("parts has one with no name. Write each as grippers = 14")

    @property
    def forward(self) -> int:
        """+1 where chainage counts up as the machine advances, -1 where it counts down."""
        return 1 if self.chainage_direction == "increasing" else -1


class StopCauses(Section, frozen=True):
    causes: tuple[str, ...] = DEFAULT_CAUSES
    ground_causes: tuple[str, ...] = ("ground_support", "bad_ground")  # those due to the ground

    def __post_init__(self) -> None:
        keys = set(map(name_key, self.causes)) - {""}
        if not 0 < len(keys) == len(self.causes) <= MOST_CAUSES or max(map(len, self.causes)) > 40:
            raise ValueError(
                f"causes must be 1 to {MOST_CAUSES} different names of up to 40 characters"
            )
        if taken := keys.intersection(_SUMS):
            raise ValueError(f'causes has "{min(taken)}", which names a sum of hours. Rename it')
        if unknown := set(self.ground_causes) - {*self.causes, *DEFAULT_CAUSES}:
            raise ValueError(f'ground_causes has "{min(unknown)}". Add it to causes too')


class Screen(Section, frozen=True):
    listen: str = "127.0.0.1:8080"


class Panel(Section, frozen=True):
    listen: str | None = None


class Models(Section, frozen=True):
    trusted_keys: tuple[str, ...] = ()


class Storage(Section, frozen=True):
    raw_budget_mb: Positive | None = None  # None: a safe share of the disk

"""The plain sections of site.toml, with their defaults and bounds."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Positive = Annotated[float, Meta(gt=0, le=1e9)]
NotNegative = Annotated[float, Meta(ge=0, le=1e9)]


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

    @property
    def forward(self) -> int:
        """+1 where chainage counts up as the machine advances, -1 where it counts down."""
        return 1 if self.chainage_direction == "increasing" else -1


class Screen(Section, frozen=True):
    listen: str = "127.0.0.1:8080"


class Panel(Section, frozen=True):
    listen: str | None = None


class Models(Section, frozen=True):
    trusted_keys: tuple[str, ...] = ()


class Storage(Section, frozen=True):
    raw_budget_mb: Positive | None = None  # None: a safe share of the disk
